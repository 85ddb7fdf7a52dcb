//! Everything that the core does differently when bingo is started as `claude` or `bingo-claude`.

use crate::config::{Environment, Format, Options, Run};

/// The SDKs never pass `--print`.
pub(crate) fn adjust(run: &mut Run) {
    run.print |= run.as_claude && run.hosted;
}

/// `--output-format json` is the `result` line alone, not frames.
pub(crate) fn json_is_the_result(run: &Run) -> bool {
    run.as_claude && run.format == Format::Json
}

/// `--continue` with no history is no error.
pub(crate) fn continues_afresh(run: &Run) -> bool {
    run.as_claude
}

/// A hosted run's exit code follows its last result, not all of them.
pub(crate) fn ends_as_last_result(run: &Run) -> bool {
    run.as_claude
}

/// A host is told of tasks and of a change of mode, and is spared what a subagent says on its way.
pub(crate) fn has_all_lines(run: &Run) -> bool {
    run.as_claude
}

/// The end of a background task starts a turn.
pub(crate) fn takes_task_turns(run: &Run) -> bool {
    run.as_claude && run.hosted
}

/// An editor switches to plan mode and back at will.
pub(crate) fn offers_plans_from_the_start(run: &Run) -> bool {
    run.as_claude && run.host_answers
}

/// A host that asks is told whether the session is at work.
pub(crate) fn reports_activity(run: &Run, environment: &Environment) -> bool {
    run.as_claude && environment.is_on("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS") == Ok(true)
}

/// A host's `/clear` and `/compact` are [commands](super::command), and not prompts.
pub(crate) fn takes_commands(run: &Run, options: &Options) -> bool {
    run.as_claude && run.hosted && !options.disable_slash_commands
}
