//! What the gate is asked, an [`Access`], and what it answers, a [`Verdict`].

use super::ShellLine;
use super::rule::Rule;
use crate::prelude::*;

/// What a call would touch. Besides the tool's name, this is all that the gate knows of a call.
pub(crate) enum Access {
    /// Nothing outside the session, so it runs unless a rule restricts it. The value is what a rule
    /// may name in parentheses, as in `Agent(reviewer)`.
    Free(Option<String>),
    /// A file, or a directory to search. The path is absolute, and its symlinks are not followed.
    Path(String, Use),
    /// The files that a patch writes or deletes. Each is judged as an edit.
    Patch {
        paths: BTreeSet<String>,
        /// Whether it also does what `Write` does.
        creates: bool,
    },
    /// One host on the network, or for a search whichever the provider turns to.
    Web(Option<String>),
    /// Whatever the commands of a line of bash touch.
    Shell(ShellLine),
    /// An MCP tool, with the other names that a rule may know it by. What it touches cannot be
    /// known, so it is asked unless the whole tool is allowed.
    External(Vec<String>),
    /// An MCP server's resources, with the names by which a rule may restrict that server.
    Resources(Vec<String>),
    /// The end of plan mode, which only the user can allow.
    Plan,
}

/// The tool whose name holds for any patch, even one that comes as a command.
pub(crate) const PATCH_TOOL: &str = "apply_patch";
/// The tools besides `Edit` and `Write` that change files. A path rule that names one restricts
/// every tool, and allows only that one.
pub(super) const OTHER_EDITORS: [&str; 2] = ["NotebookEdit", PATCH_TOOL];

impl Access {
    /// The paths that it names itself.
    pub(crate) fn paths(&self) -> Vec<&String> {
        match self {
            Access::Path(path, _) => vec![path],
            Access::Patch { paths, .. } => paths.iter().collect(),
            _ => Vec::new(),
        }
    }
}

/// What is done with a path.
///
/// A path rule is about the use, and not about the one tool that it names: `Read(.env)` holds for
/// `Grep` and for `cat < .env` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    /// Its contents, or the names under it, reach the model.
    Read,
    /// It is created, changed or replaced.
    Write,
}

impl Use {
    /// The tool whose name stands for this use as a whole, and in a rule that a question offers.
    pub(super) fn main_tool(self) -> &'static str {
        match self {
            Use::Read => "Read",
            Use::Write => "Edit",
        }
    }

    /// The tools whose path rules are about this use.
    fn tools(self) -> &'static [&'static str] {
        match self {
            Use::Read => &["Read", "Glob", "Grep"],
            Use::Write => &["Edit", "Write"],
        }
    }

    /// What may not be read may not be written: whether an edit matches tells what a file holds.
    pub(super) fn is_restricted_by(self, rule: &Rule) -> bool {
        rule.names(Use::Read.tools())
            || (self == Use::Write && (rule.names(self.tools()) || rule.names(&OTHER_EDITORS)))
    }

    /// What may be written may be read, since an edit starts from what is there.
    pub(super) fn is_allowed_by(self, rule: &Rule) -> bool {
        rule.names(Use::Write.tools()) || rule.names(self.tools())
    }
}

/// The gate's answer. A `reason` is a clause, to go into a sentence for a person or the model.
#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    /// The call runs without a question.
    Allow,
    /// The call runs only if someone approves it.
    Ask {
        reason: String,
        /// A rule that would allow the same call from now on, to offer with the question.
        ///
        /// `None` where no allow rule could help, because a restriction or plan mode demands the
        /// question. A hook's approval does not settle such a question either.
        rule: Option<String>,
    },
    /// The call does not run, whatever a person, a host or a hook says.
    Deny { reason: String },
}

impl Verdict {
    pub(super) fn denied_by(rule: &Rule) -> Verdict {
        Verdict::Deny {
            reason: format!("the rule {} denies it", rule.text),
        }
    }

    /// The verdict on two things together. A question gives both reasons, and offers the first's
    /// rule.
    pub(super) fn and(self, other: Verdict) -> Verdict {
        match (self, other) {
            (denial @ Verdict::Deny { .. }, _) | (_, denial @ Verdict::Deny { .. }) => denial,
            (Verdict::Allow, verdict) | (verdict, Verdict::Allow) => verdict,
            (
                Verdict::Ask { mut reason, rule },
                Verdict::Ask {
                    reason: more,
                    rule: its_rule,
                },
            ) => {
                if !reason.ends_with(&more) {
                    reason += &format!("; {more}");
                }
                Verdict::Ask {
                    reason,
                    rule: its_rule.and(rule),
                }
            }
        }
    }

    pub(super) fn asked_by(rule: &Rule) -> Verdict {
        Verdict::Ask {
            reason: format!("the rule {} asks first", rule.text),
            rule: None,
        }
    }
}

/// What the model is told of a call that was refused.
pub(crate) fn denial(reason: &str, advice: Option<&str>) -> String {
    match advice {
        Some(advice) => format!("Permission denied: {reason}. {advice}"),
        None => format!("Permission denied: {reason}."),
    }
}
