//! All the settings as one flat list, in which each value remembers where it came from.
//!
//! Documents are not merged. Each is cut into the values that [`keys`] knows, and those are
//! appended, lowest layer first. A reader takes the last value of a key, or all of them where lists
//! add up, and an error can always name the file at fault.

use core::fmt::Display;

use super::keys::{self, fits};
use super::{Foreign, Notice, misplaced};
use crate::frame::Error;
use crate::model::provider::Named;
use crate::prelude::*;
use crate::project::Origin;
use crate::util::json::with_whole_numbers;
use crate::util::text::head;

/// A style's name is repeated in a line of every turn.
const STYLE_BYTES: usize = 256;

/// One value from one source.
#[derive(Clone)]
pub(crate) struct Setting {
    /// The path to the value in its document. It is empty only before the document is cut up.
    pub key: Vec<String>,
    pub value: Value,
    /// The file or the flag, as messages name it.
    pub source: String,
    /// The directory that a relative path in the value starts from.
    pub base: String,
    /// Whether a project's files gave it, which anyone may have written.
    pub(super) is_from_project: bool,
    /// Whose it is, if it is from a file that was written for another agent.
    pub origin: Option<Origin>,
}

impl Setting {
    /// A whole document of the user's own, for [`Layers::add`] to cut up.
    pub(super) fn document(source: &str, base: &str, value: Value) -> Setting {
        Setting {
            key: Vec::new(),
            value,
            source: source.into(),
            base: base.into(),
            is_from_project: false,
            origin: None,
        }
    }

    /// An error that names the source and the key.
    pub(super) fn error(&self, why: impl Display) -> Error {
        Error::invalid(format!("{}: {}: {why}", self.source, self.key.join(".")))
    }

    /// Like [`Setting::error`], for a mistake that does not stop the run.
    pub(super) fn notice(&self, code: &'static str, why: impl Display) -> Notice {
        (code, self.error(why).message)
    }

    /// The strings of a value that is a list.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let list = self.value.as_array().into_iter().flatten();
        list.filter_map(Value::as_str)
    }

    pub(super) fn is_mcp_server(&self) -> bool {
        fits("mcpServers/*", &self.key)
    }

    pub(super) fn is_restricting_list(&self) -> bool {
        fits("permissions/deny", &self.key) || fits("permissions/ask", &self.key)
    }

    /// The value as it may be printed, without its secrets.
    pub(crate) fn shown(&self) -> Value {
        match keys::find(&self.key) {
            Some(spec) => spec.secrecy.redact(&self.value),
            None => self.value.clone(),
        }
    }

    /// Rewrites the short forms: `"sandbox": "off"`, and a number or a boolean as a variable.
    pub(super) fn normalize(&mut self) {
        if fits("sandbox", &self.key) && self.value.is_string() {
            self.key.push("mode".into());
        }
        if fits("env/*", &self.key) && (self.value.is_number() || self.value.is_boolean()) {
            self.value = self.value.to_string().into();
        }
    }
}

/// Every setting that applies. [`Layers::gather`] makes it.
#[derive(Default)]
pub(crate) struct Layers {
    /// Lowest layer first.
    pub settings: Vec<Setting>,
    /// What was passed over, and why.
    pub notices: Vec<Notice>,
    /// A hash of the project's files, which `bingo trust` records. `None` if it has none.
    pub project_digest: Option<String>,
    /// What other agents' files add, besides settings.
    pub foreign: Foreign,
    /// Claude Code's `outputStyle`. It is passed over, but hosts tell by it which files were read.
    pub output_style: Option<String>,
}

impl Layers {
    /// Adds a document that is written for bingo alone. Unlike in a list of servers that other
    /// programs read too, a restriction in a server's entry is then meant for bingo.
    pub(super) fn add_own(&mut self, document: Setting) -> Result<(), Error> {
        misplaced::refuse_server_restriction(&document)?;
        self.add(document)
    }

    /// Adds a value if its key is a setting, and otherwise the settings inside it.
    ///
    /// A value of the wrong type is an error. An unknown key only gets a notice, since the file may
    /// be meant for another version too, unless it holds a [restriction](misplaced).
    pub(super) fn add(&mut self, mut setting: Setting) -> Result<(), Error> {
        setting.normalize();
        if setting.value.is_null() || fits("$schema", &setting.key) {
            return Ok(());
        }
        if fits("sandbox/network", &setting.key) && setting.value.is_object() {
            let why = "it takes only true or false, so the network stays closed";
            self.notices.push(setting.notice("UNKNOWN_SETTING", why));
        } else if let Some(spec) = keys::find(&setting.key) {
            setting.value = with_whole_numbers(setting.value);
            (spec.check)(&setting.value).map_err(|error| setting.error(error))?;
            self.settings.push(setting);
        } else if keys::leads_to_settings(&setting.key) {
            self.add_fields(setting)?;
        } else {
            misplaced::refuse_restriction(&setting)?;
            self.note_style(&setting);
            let text = format!(
                "{}: {} is not a setting, so it is passed over",
                setting.source,
                setting.key.join(".")
            );
            self.notices.push(("UNKNOWN_SETTING", text));
        }
        Ok(())
    }

    pub(super) fn note_style(&mut self, setting: &Setting) {
        if let Some(style) = setting
            .value
            .as_str()
            .filter(|_| setting.key == ["outputStyle"])
        {
            self.output_style = Some(head(style, STYLE_BYTES).into());
        }
    }

    /// Adds each field of a whole document, or of a group such as `permissions`.
    fn add_fields(&mut self, mut group: Setting) -> Result<(), Error> {
        let Value::Object(fields) = group.value.take() else {
            return Err(if group.key.is_empty() {
                Error::invalid(format!("{}: settings must be a JSON object", group.source))
            } else {
                group.error("it must be an object")
            });
        };
        for (name, value) in fields {
            let mut field = group.clone();
            field.key.push(name);
            field.value = value;
            self.add(field)?;
        }
        Ok(())
    }

    /// The settings that fit a pattern such as `hooks/*`, lowest layer first.
    pub(crate) fn all<'a>(
        &'a self,
        pattern: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a Setting> {
        self.settings
            .iter()
            .filter(move |setting| fits(pattern, &setting.key))
    }

    /// The setting that wins: the one from the highest layer.
    pub(crate) fn last<'a>(&'a self, key: &'a str) -> Option<&'a Setting> {
        self.all(key).next_back()
    }

    /// The winning value of a key that holds a string.
    pub(crate) fn text<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.last(key)?.value.as_str()
    }

    /// The winning value of a key that holds a count.
    pub(crate) fn number(&self, key: &str) -> Option<u64> {
        self.last(key)?.value.as_u64()
    }

    /// The settings that no higher layer replaces. Lists add up, so none of them is replaced.
    pub(crate) fn effective(&self) -> impl Iterator<Item = &Setting> {
        let is_replaced = |at: usize, setting: &Setting| {
            self.settings[at + 1..]
                .iter()
                .any(|higher| higher.key == setting.key)
        };
        self.settings
            .iter()
            .enumerate()
            .filter(move |(at, setting)| setting.value.is_array() || !is_replaced(*at, setting))
            .map(|(_, setting)| setting)
    }

    /// The entries of `providers`, merged field by field over the layers.
    pub(crate) fn providers(&self) -> BTreeMap<String, Named> {
        let mut merged = json!({});
        for setting in &self.settings {
            if setting.key[0] != "providers" {
                continue;
            }
            let mut field = &mut merged;
            for part in &setting.key[1..] {
                field = &mut field[part];
            }
            *field = setting.value.clone();
        }
        BTreeMap::deserialize(merged).unwrap_or_default()
    }
}
