//! Everything that the core does differently when bingo is started as `claude` or `bingo-claude`.

use crate::config::{Environment, Format, Options, Run};
use crate::frame::{Code, Error};
use crate::prelude::*;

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

/// An SDK that asks is told the same, so that it keeps stdin open for a turn that is still to come.
pub(crate) fn reports_activity_to_sdk(run: &Run, environment: &Environment) -> bool {
    run.as_claude && environment.is_on("CLAUDE_CODE_SDK_READS_SESSION_STATE") == Ok(true)
}

/// Editors know a session that is missing by these words.
pub(crate) fn reword(run: &Run, mut error: Error) -> Error {
    if run.as_claude && error.code == Code::SessionNotFound {
        error.message = format!("No conversation found with session ID: {}", error.message);
    }
    error
}

/// A host's `/clear` and `/compact` are [commands](super::command), and not prompts.
pub(crate) fn takes_commands(run: &Run, options: &Options) -> bool {
    run.as_claude && run.hosted && !options.disable_slash_commands
}

/// A session has a [transcript](super::transcript) beside its journal.
pub(crate) fn keeps_transcripts(run: &Run) -> bool {
    run.as_claude
}

/// What is wrong with the flags about a transcript, if anything.
pub(crate) fn transcript_mistake(run: &Run, options: &Options) -> Option<&'static str> {
    let mistake = if run.resume_at.is_some() && !run.as_claude {
        "--resume-session-at names an entry of a transcript, which only bingo-claude keeps"
    } else if run.mirror && !run.as_claude {
        "--session-mirror repeats a transcript, which only bingo-claude keeps"
    } else if run.resume_at.is_some() && (run.resume.is_none() || run.job.is_some()) {
        "--resume-session-at needs --resume, and does not go with --job"
    } else if run.drops_turn.is_some() && run.resume_at.is_none() {
        "--resume-drops-turn needs --resume-session-at"
    } else if run.mirror && run.format != Format::StreamJson {
        "--session-mirror needs --output-format stream-json"
    } else if run.mirror && options.no_session_persistence {
        "--session-mirror needs the transcript that --no-session-persistence would not keep"
    } else {
        return None;
    };
    Some(mistake)
}
