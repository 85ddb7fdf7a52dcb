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

pub(super) struct Reporter {
    /// What the host was last told. `None` if it has not asked to be.
    told: Option<Activity>,
    /// Whether only the SDK has asked, which then hides the lines from its caller.
    is_for_sdk: bool,
}

impl Reporter {
    pub(super) fn new(cx: &Cx, run: &Run) -> Reporter {
        let is_for_all = compat::reports_activity(run, cx.kernel.environment());
        let is_for_sdk = compat::reports_activity_to_sdk(run, cx.kernel.environment());
        Reporter {
            told: (is_for_all || is_for_sdk).then_some(Activity::Idle),
            is_for_sdk: !is_for_all,
        }
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.told.is_some()
    }

    /// Writes a line if this is news.
    pub(super) fn report(&mut self, cx: &mut Cx, view: &mut View, state: Activity) {
        if let Some(told) = self.told.as_mut().filter(|told| **told != state) {
            *told = state;
            let mut line =
                json!({"type": "system", "subtype": "session_state_changed", "state": state});
            if self.is_for_sdk {
                line["sdk_host_only"] = true.into();
            }
            view.add_line(cx, line);
        }
    }
}
