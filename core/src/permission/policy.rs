//! What the user has permitted: a mode, three lists of rules, and the working directories.
//!
//! The settings build a [`Policy`], and a session's [`Permissions`](super::Permissions) amend it.
//! It answers what can be answered without the file system; the [`Gate`](super::Gate) does the
//! rest.

use super::Use;
use super::rule::{PathPattern, Rule, command_rules, path_rules, whole_tool};
use crate::frame::Error;
use crate::io::Sandbox;
use crate::prelude::*;
use crate::sandbox::{Confinement, Places};
use crate::util::path;
use crate::util::text::head;

/// About how many bytes of rules a denial quotes.
const ADVICE_BYTES: usize = 600;

/// What runs without an allow rule. Deny and ask rules hold in every mode.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Mode {
    /// Reading in the working directories. The rest is asked.
    #[default]
    Default,
    /// Editing there too, except for the files that could widen what later calls may do.
    AcceptEdits,
    /// As `Default`, and edits and commands are asked even if a rule allows them.
    Plan,
    /// As `Default`, but the kernel turns each question into a denial.
    DontAsk,
    /// Everything.
    Bypass,
}

impl Mode {
    /// Claude Code's spellings. Where a mode has two, the first is the one that is shown.
    const NAMES: [(&str, Mode); 6] = [
        ("default", Mode::Default),
        ("acceptEdits", Mode::AcceptEdits),
        ("plan", Mode::Plan),
        ("dontAsk", Mode::DontAsk),
        ("bypassPermissions", Mode::Bypass),
        ("manual", Mode::Default),
    ];

    pub(crate) fn parse(name: &str) -> Result<Mode, Error> {
        match Mode::NAMES.iter().find(|(known, _)| *known == name) {
            Some((_, mode)) => Ok(*mode),
            None => Err(Error::invalid(format!(
                "there is no permission mode {name}: choose default, acceptEdits, plan, dontAsk \
                 or bypassPermissions"
            ))),
        }
    }

    /// The spelling for journals and hosts.
    pub(crate) fn name(self) -> &'static str {
        Mode::NAMES
            .iter()
            .find(|(_, mode)| *mode == self)
            .map_or("default", |(name, _)| name)
    }
}

/// All that the gate judges a call by, besides where its paths lead.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    /// Decides what no rule covers.
    pub mode: Mode,
    /// Whether the session may switch to `bypassPermissions` later.
    pub may_bypass: bool,
    /// The folder of MCP servers' tokens, which no file tool may open, whatever the rules say.
    pub token_store: Option<String>,
    /// What runs without a question, unless one of the next two lists covers it.
    pub allow: Vec<Rule>,
    /// What always needs approval.
    pub ask: Vec<Rule>,
    /// What never runs.
    pub deny: Vec<Rule>,
    /// The session's directory, with its symlinks followed. Relative paths start here.
    pub cwd: String,
    /// The working directories besides `cwd`. They are compared with real paths as they stand.
    pub directories: Vec<String>,
    /// A private directory, for the output of background commands and the temporary files of
    /// confined ones. It may be read. `None` until one is needed.
    pub scratch: Option<String>,
    /// The real paths of the skills' own folders, which may be read too.
    pub skill_folders: Vec<String>,
    /// What `~` stands for, if `HOME` is set.
    pub home: Option<String>,
    /// Files and directories that `acceptEdits` does not cover, besides those that are known by
    /// their names. They are absolute, and their symlinks are not followed.
    pub protected: Vec<String>,
    /// How the OS confines shell commands, if it does.
    pub confinement: Option<Confinement>,
}

impl Policy {
    /// Whether the tool with these names is denied outright, and so is not offered to the model.
    pub(crate) fn hides(&self, names: &[&str]) -> bool {
        whole_tool(&self.deny, names).is_some()
    }

    /// What the model could run instead of a shell line that is refused, in a few hundred bytes.
    pub(crate) fn shell_advice(&self) -> String {
        let mut advice = String::from(
            "Lines that only look at the project, such as `ls`, `cat`, `grep` and `git diff`, \
             need no approval if their words are spelled out.",
        );
        let mut rules = command_rules(&self.allow).map(|(rule, _)| rule.text.as_str());
        if self.mode == Mode::Plan {
            return advice;
        }
        let mut listed = Vec::new();
        let mut bytes = 0;
        while bytes < ADVICE_BYTES
            && let Some(rule) = rules.next()
        {
            listed.push(head(rule, ADVICE_BYTES / 4));
            bytes += rule.len();
        }
        if !listed.is_empty() {
            advice += &format!(
                " Nor do the commands that these allow: {}",
                listed.join(", ")
            );
            match rules.count() {
                0 => advice.push('.'),
                more => advice += &format!(", and {more} more."),
            }
        }
        advice
    }

    /// What a shell command is confined to, if it is confined.
    pub(crate) fn sandbox(&self) -> Option<Sandbox> {
        Some(self.confinement.as_ref()?.sandbox(&self.places()))
    }

    /// The directories that a sandbox is made for. Only with one is there sure to be a scratch.
    pub(crate) fn places(&self) -> Places<'_> {
        Places {
            working: self.working_directories().map(String::as_str).collect(),
            scratch: self.scratch.as_deref().unwrap_or("/dev/null"),
        }
    }

    /// Whether the sandbox lets nothing in the project change.
    pub(super) fn is_read_only(&self) -> bool {
        self.confinement.as_ref().is_some_and(|it| it.is_read_only)
    }

    /// Whether the mode or a rule allows any call of the tool with these names. The caller must
    /// have looked at the restrictions.
    pub(super) fn allows_whole(&self, names: &[&str]) -> bool {
        self.mode == Mode::Bypass || whole_tool(&self.allow, names).is_some()
    }

    /// Whether a deny or an ask rule covers every call of a tool.
    pub(crate) fn restricts_whole(&self, names: &[&str]) -> bool {
        whole_tool(&self.deny, names).is_some() || whole_tool(&self.ask, names).is_some()
    }

    pub(super) fn holds_tokens(&self, real: &str) -> bool {
        self.token_store
            .as_ref()
            .is_some_and(|it| path::below(it, real).is_some())
    }

    pub(crate) fn denies_any(&self) -> bool {
        !self.deny.is_empty()
    }

    /// Where reading needs no rule: the session's directory, and then each one that was added.
    pub(crate) fn working_directories(&self) -> impl Iterator<Item = &String> {
        [&self.cwd].into_iter().chain(&self.directories)
    }

    /// Whether any deny or ask rule is about a path. If none is, much work can be skipped.
    pub(super) fn restricts_paths(&self) -> bool {
        self.restricted_paths().next().is_some()
    }

    /// Whether there may be a file whose contents the model must not see unasked.
    pub(super) fn hides_files(&self) -> bool {
        self.restricts_whole(&["Read"])
            || self
                .restricted_paths()
                .any(|(rule, _)| Use::Read.is_restricted_by(rule))
    }

    /// The directories in which the restrictions on paths start, each once.
    pub(crate) fn restricted_anchors(&self) -> Vec<String> {
        let anchors = self.restricted_paths().map(|(_, it)| it.anchor.clone());
        anchors.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(super) fn restricted_paths(&self) -> impl Iterator<Item = (&Rule, &PathPattern)> {
        path_rules(&self.deny).chain(path_rules(&self.ask))
    }
}
