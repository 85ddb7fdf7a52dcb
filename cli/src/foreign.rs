//! Claude Code's flags that bingo lacks.

/// What bingo does with a flag of Claude Code's that it does not have.
pub(crate) enum Foreign {
    /// bingo does that anyway.
    Satisfied,
    Hint,
    Refused(&'static str),
}

/// Each with whether it takes a value.
pub(crate) const FOREIGN: [(&str, bool, Foreign); 16] = [
    (
        "--managed-settings",
        true,
        Foreign::Refused("use --settings"),
    ),
    ("--await-initialize", false, Foreign::Satisfied),
    ("--initialize-fields", true, Foreign::Satisfied),
    ("--betas", true, Foreign::Hint),
    ("--task-budget", true, Foreign::Hint),
    ("--thinking-display", true, Foreign::Hint),
    ("--include-hook-events", false, Foreign::Hint),
    ("--debug-to-stderr", false, Foreign::Hint),
    ("--debug-file", true, Foreign::Hint),
    ("--disable-slash-commands", false, Foreign::Satisfied),
    (
        "--max-budget-usd",
        true,
        Foreign::Refused(
            "bingo prices nothing, so it cannot keep a cost cap; use --max-total-tokens",
        ),
    ),
    (
        "--plugin-dir",
        true,
        Foreign::Refused("bingo has no plugins, and one may hold hooks that guard the run"),
    ),
    (
        "--agent",
        true,
        Foreign::Refused("use --system-prompt and --tools"),
    ),
    (
        "--resume-session-at",
        true,
        Foreign::Refused("a session resumes only from its end"),
    ),
    (
        "--resume-drops-turn",
        true,
        Foreign::Refused("a session resumes only from its end"),
    ),
    (
        "--session-mirror",
        false,
        Foreign::Refused("bingo cannot mirror its journal to the host"),
    ),
];
