//! Claude Code's settings files. The keys in [`KEYS`] mean what bingo's own do, and any other is
//! passed over and said. So the provider and the model never come from here.

use super::PassedOver;
use crate::config::Environment;
use crate::io::FileKind;
use crate::lookup::{Results, Suspend};
use crate::permission::Mode;
use crate::permission::rule::{Base, Rule};
use crate::prelude::*;
use crate::project::{Gated, Layout, Origin};
use crate::settings::document::{self, Found};
use crate::settings::keys::fits;
use crate::settings::layers::Setting;
use crate::settings::{Layers, policy};
use crate::tool;
use crate::util::path;

/// Each key that counts, the form of its value, and whether it needs trust.
const KEYS: &[(&str, Form, bool)] = &[
    ("permissions/deny", Form::Rules, false),
    ("permissions/ask", Form::Rules, false),
    ("disabledMcpjsonServers", Form::Texts, false),
    ("permissions/allow", Form::Rules, true),
    ("permissions/defaultMode", Form::Mode, true),
    ("permissions/additionalDirectories", Form::Texts, true),
    ("env/*", Form::Variable, true),
    ("hooks/*", Form::List, true),
    ("disableAllHooks", Form::Flag, true),
];
/// The keys that hold others.
const GROUPS: [&str; 3] = ["permissions", "env", "hooks"];
/// Codex's settings, which may hold restrictions that are lost here.
const UNREAD: [&str; 2] = ["config.toml", "hooks.json"];

#[derive(Clone, Copy)]
enum Form {
    Rules,
    Texts,
    Mode,
    Variable,
    List,
    Flag,
}

/// One settings file, while it is read.
pub(super) struct File<'a> {
    pub layers: &'a mut Layers,
    pub home: Option<&'a str>,
    /// Stands for the secrets in it, which the core does not see.
    pub digest: &'a str,
    /// Whether a nearer file of its name counts, so that only its restrictions do.
    pub is_farther: bool,
}

pub(super) fn needs_trust(setting: &Setting) -> bool {
    let row = KEYS
        .iter()
        .find(|(pattern, ..)| fits(pattern, &setting.key));
    row.is_none_or(|(_, _, needs_trust)| *needs_trust)
}

/// Adds the home's file, then the project's, then the local ones.
pub(super) fn add(
    results: &Results,
    environment: &Environment,
    cwd: &str,
    layers: &mut Layers,
) -> Result<(), Suspend> {
    let layout = layers.foreign.layout.clone();
    let in_project = |name: &str, is_read: bool| {
        let directories = layout.furnished.iter().filter(|_| is_read);
        let file = |it: &String| {
            let folder = layout.folder(it, ".claude")?;
            Some((Origin::Project(it.clone()), path::join(&folder, name)))
        };
        directories.filter_map(file).collect::<Vec<_>>()
    };
    let in_home = layout.claude_home.iter();
    let groups = [
        Vec::from_iter(in_home.map(|it| (Origin::Home, path::join(it, "settings.json")))),
        in_project("settings.json", layout.reads_project),
        in_project("settings.local.json", layout.reads_local),
    ];
    for group in groups {
        let mut files = Vec::new();
        for (origin, path) in group {
            files.extend(read(results, &path, &[], layers)?.map(|found| (origin, path, found)));
        }
        let count = files.len();
        for (at, (origin, path, Found { value, digest })) in files.into_iter().enumerate() {
            let base = match &origin {
                Origin::Project(directory) => directory,
                _ => cwd,
            };
            let mut document = Setting::document(&path, base, value);
            document.origin = Some(origin);
            let home = policy::resolve_home(results, environment)?;
            let mut file = File {
                layers,
                home: home.as_deref(),
                digest: &digest,
                is_farther: at + 1 < count,
            };
            file.add_fields(document);
        }
    }
    note_unread(results, &layout, layers)
}

/// `None` if the file is missing, or cannot be decoded, which is then said.
pub(super) fn read(
    results: &Results,
    path: &str,
    secrets: &[&str],
    layers: &mut Layers,
) -> Result<Option<Found>, Suspend> {
    match document::found_withholding(results, path, secrets) {
        Err(Suspend::Fail(error)) => {
            let why = error.message.trim_start_matches(&format!("{path}: "));
            let entry = PassedOver::new(path, "the whole file", why);
            layers.foreign.passed_over.push(entry);
            Ok(None)
        }
        other => other,
    }
}

fn note_unread(results: &Results, layout: &Layout, layers: &mut Layers) -> Result<(), Suspend> {
    let directories = layout.furnished.iter().filter(|_| layout.reads_project);
    let folders = directories.filter_map(|it| layout.folder(it, ".codex"));
    let folders = layout.codex_home.clone().into_iter().chain(folders);
    let files = folders.flat_map(|folder| UNREAD.map(|name| path::join(&folder, name)));
    let files: Vec<String> = files.collect();
    if files.is_empty() || layout.is_bare {
        return Ok(());
    }
    for (file, found) in files.iter().zip(results.resolve_each(files.clone())?) {
        if found.is_some_and(|it| it.kind == FileKind::File) {
            let entry = PassedOver::new(file, "the whole file", "bingo does not read it");
            layers.foreign.passed_over.push(entry);
        }
    }
    Ok(())
}

impl File<'_> {
    /// Adds each field of a whole document, or of one of [`GROUPS`].
    pub(super) fn add_fields(&mut self, mut group: Setting) {
        let fields = match group.value.take() {
            Value::Object(fields) => fields,
            Value::Null => return,
            _ if group.key.is_empty() => {
                let entry = PassedOver::new(&group.source, "the whole file", "it is no object");
                return self.layers.foreign.passed_over.push(entry);
            }
            _ => return self.pass_over(&group, "it must be an object"),
        };
        for (name, value) in fields {
            let mut field = group.clone();
            field.key.push(name);
            field.value = value;
            field.normalize();
            if GROUPS.iter().any(|group| fits(group, &field.key)) {
                self.add_fields(field);
            } else if !field.value.is_null() && field.value != json!([]) && field.key != ["$schema"]
            {
                self.add(field);
            }
        }
    }

    fn add(&mut self, mut setting: Setting) {
        let is_plugins = matches!(setting.origin, Some(Origin::Plugin(_)));
        if self.layers.foreign.layout.is_bare && !is_plugins && !setting.is_restricting_list() {
            return;
        }
        let row = KEYS
            .iter()
            .find(|(pattern, ..)| fits(pattern, &setting.key));
        let Some(&(_, form, needs_trust)) = row else {
            self.layers.note_style(&setting);
            return self.pass_over(&setting, "bingo has no use for that here");
        };
        if let Err(why) = self.check(&mut setting, form) {
            return self.pass_over(&setting, &why);
        }
        if needs_trust {
            self.note_gated(&setting);
            if self.is_farther {
                return self.pass_over(&setting, "a nearer file takes its place");
            }
        }
        if matches!(form, Form::Rules) && setting.origin == Some(Origin::Home) {
            self.add_anchored(&mut setting);
        }
        self.layers.settings.push(setting);
    }

    /// In the home's file `x` starts from the session's directory, and `/x` from the one that holds
    /// `.claude`. So the rules with a slash become a setting of their own.
    fn add_anchored(&mut self, setting: &mut Setting) {
        let is_anchored = |rule: &mut Value| {
            let parts = rule.as_str().and_then(|it| it.split_once('('));
            parts.is_some_and(|(_, content)| content.trim_start().starts_with('/'))
        };
        let rules = setting.value.as_array_mut().into_iter();
        let anchored = Vec::from_iter(rules.flat_map(|it| it.extract_if(.., is_anchored)));
        if !anchored.is_empty() {
            let holder = path::ancestors(&setting.source).nth(2).unwrap_or("/");
            self.layers.settings.push(Setting {
                value: anchored.into(),
                base: holder.into(),
                ..setting.clone()
            });
        }
    }

    /// Takes the entries out of a list that are wrong, and fails if the whole value is.
    fn check(&mut self, setting: &mut Setting, form: Form) -> Result<(), String> {
        let value = &setting.value;
        let expect = |is_right: bool, wanted: &str| match is_right {
            true => Ok(()),
            false => Err(format!("it must be {wanted}")),
        };
        match form {
            Form::Rules | Form::Texts => {
                self.check_list(setting, form);
                Ok(())
            }
            Form::Mode => match Mode::parse(value.as_str().unwrap_or_default()) {
                Ok(_) => Ok(()),
                Err(error) => Err(error.message),
            },
            Form::Variable => {
                let name = &setting.key[1];
                expect(
                    !name.is_empty() && !name.contains(['=', '\0']),
                    "a variable's name",
                )?;
                expect(value.is_string(), "text")
            }
            Form::List => expect(value.is_array(), "a list"),
            Form::Flag => expect(value.is_boolean(), "true or false"),
        }
    }

    /// One entry in place of a list is a list of one, since it may be a restriction.
    fn check_list(&mut self, setting: &mut Setting, form: Form) {
        let mut entries = match setting.value.take() {
            Value::Array(entries) => entries,
            one => vec![one],
        };
        let base = Base {
            directory: &setting.base,
            home: self.home,
            tools: &tool::names(),
        };
        entries.retain(|entry| {
            let why = match (entry.as_str(), form) {
                (None, _) => format!("{entry} is not text"),
                (Some(text), Form::Rules) => match Rule::parse(text, base) {
                    Ok(_) => return true,
                    Err(error) => error.message,
                },
                _ => return true,
            };
            let what = format!("an entry of {}", setting.key.join("."));
            let entry = PassedOver::new(&setting.source, &what, &why);
            self.layers.foreign.passed_over.push(entry);
            false
        });
        setting.value = entries.into();
    }

    /// Each entry of a list is an item of its own, so that to take one out does not end the trust.
    fn note_gated(&mut self, setting: &Setting) {
        let Some(origin) = &setting.origin else {
            return;
        };
        let mut shown = setting.shown();
        let is_secret = shown != setting.value;
        shown.sort_all_objects();
        let entries = shown
            .as_array()
            .map_or(core::slice::from_ref(&shown), Vec::as_slice);
        for entry in entries {
            let text = format!("{}: {} = {entry}", setting.source, setting.key.join("."));
            let mut item = Gated::new(origin, text);
            if is_secret {
                item.hidden = self.digest.into();
            }
            self.layers.foreign.gated.push(item);
        }
    }

    fn pass_over(&mut self, setting: &Setting, why: &str) {
        self.layers
            .foreign
            .passed_over
            .push(PassedOver::key(setting, why));
    }
}
