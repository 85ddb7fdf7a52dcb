//! `system/session_state_changed`, by which an editor knows that nothing more will come unasked.

use crate::config::Run;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::claude::compat;
use crate::surface::common::view::View;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Activity {
    Idle,
    /// A prompt is owed a result, or a turn or a subagent runs.
    Running,
    /// A question waits for the host.
    RequiresAction,
}

/// What the host was last told. `None` if it has not asked to be.
pub(super) struct Reporter(Option<Activity>);

impl Reporter {
    pub(super) fn new(cx: &Cx, run: &Run) -> Reporter {
        Reporter(compat::reports_activity(run, cx.kernel.environment()).then_some(Activity::Idle))
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// Writes a line if this is news.
    pub(super) fn report(&mut self, cx: &mut Cx, view: &mut View, state: Activity) {
        if let Some(told) = self.0.as_mut().filter(|told| **told != state) {
            *told = state;
            let line =
                json!({"type": "system", "subtype": "session_state_changed", "state": state});
            view.add_line(cx, line);
        }
    }
}
