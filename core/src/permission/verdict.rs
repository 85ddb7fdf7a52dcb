use super::ShellLine;
use super::rule::Rule;
use crate::prelude::*;

/// What a call would touch.
pub(crate) enum Access {
    /// Nothing outside the session. The value is what a rule may name in parentheses.
    Free(Option<String>),
    Path(String, Use),
    Shell(ShellLine),
    /// An MCP tool, with the other names that a rule may know it by.
    External(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    Read,
    Write,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Allow,
    /// `rule` would allow the same call from now on. A question that a rule demands has none.
    Ask {
        reason: String,
        rule: Option<String>,
    },
    Deny {
        reason: String,
    },
}

impl Verdict {
    pub(super) fn denied_by(rule: &str) -> Verdict {
        Verdict::Deny {
            reason: format!("the rule {rule} denies it"),
        }
    }

    pub(super) fn asked_by(rule: &str) -> Verdict {
        Verdict::Ask {
            reason: format!("the rule {rule} asks first"),
            rule: None,
        }
    }
}

impl Use {
    fn tools(self) -> &'static [&'static str] {
        match self {
            Use::Read => &["Read", "Glob", "Grep"],
            Use::Write => &["Edit", "Write"],
        }
    }

    /// What may not be read may not be written.
    pub(super) fn is_restricted_by(self, rule: &Rule) -> bool {
        rule.names(Use::Read.tools()) || rule.names(self.tools())
    }

    /// What may be written may be read.
    pub(super) fn is_allowed_by(self, rule: &Rule) -> bool {
        rule.names(Use::Write.tools()) || rule.names(self.tools())
    }
}
