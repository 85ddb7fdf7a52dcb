//! The flags of Claude Code that bingo does not have. Programs written for Claude Code pass them,
//! so each is known here, and is refused only if the run would not do what was asked.

use Treatment::{Hint, Refused, Satisfied};

/// One such flag, and what to do with it.
pub(crate) struct ForeignFlag {
    name: &'static str,
    /// The value is never used, but must not be taken for the prompt.
    pub takes_value: bool,
    pub treatment: Treatment,
}

pub(crate) enum Treatment {
    /// bingo does that anyway, so nothing is said.
    Satisfied,
    /// The run is right without it, so it is passed over with a notice.
    Hint,
    /// The run is refused, with this reason or advice.
    Refused(&'static str),
}

const FOREIGN_FLAGS: &[ForeignFlag] = &[
    switch("--await-initialize", Satisfied),
    option("--initialize-fields", Satisfied),
    option("--betas", Hint),
    option("--task-budget", Hint),
    option("--thinking-display", Hint),
    switch("--include-hook-events", Hint),
    switch("--debug-to-stderr", Hint),
    option("--debug-file", Hint),
    option("--managed-settings", Refused("use --settings")),
];

/// Looks a flag up by its long name, dashes included.
pub(crate) fn find(name: &str) -> Option<&'static ForeignFlag> {
    FOREIGN_FLAGS.iter().find(|flag| flag.name == name)
}

/// A flag that stands alone.
const fn switch(name: &'static str, treatment: Treatment) -> ForeignFlag {
    ForeignFlag {
        name,
        takes_value: false,
        treatment,
    }
}

/// A flag that takes a value.
const fn option(name: &'static str, treatment: Treatment) -> ForeignFlag {
    ForeignFlag {
        name,
        takes_value: true,
        treatment,
    }
}
