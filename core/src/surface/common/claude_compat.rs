//! Everything that the core does differently when bingo is started as `claude` or `bingo-claude`.

use crate::config::{Format, Run};
use crate::surface::{FAILED, SUCCEEDED};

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
pub(crate) fn hosted_exit_code(run: &Run, last: u8) -> Option<u8> {
    run.as_claude
        .then_some(if last == SUCCEEDED { SUCCEEDED } else { FAILED })
}
