//! The checks on what an editor is shown, since it can take nothing back.

use std::collections::BTreeSet;

use bingo_core::frame::{Event, TurnStatus};
use serde_json::Value;

use super::output::messages;
use crate::Run;

/// `sent` has the lines that bingo read.
pub(super) fn check(run: &Run, sent: &[Value]) {
    let received = messages(run.lines());
    check_calls(&received);
    let prompts = sent.iter().filter(|it| it["method"] == "session/prompt");
    let is_success = |prompt: &&Value| {
        let mut responses = received.iter().filter(|it| it["id"] == prompt["id"]);
        responses.any(|it| it["result"]["stopReason"] == "end_turn")
    };
    let completed = run.frames().iter().filter(|frame| {
        matches!(
            &frame.event,
            Event::TurnCompleted {
                status: TurnStatus::Completed,
                ..
            }
        )
    });
    assert!(
        run.journals.is_empty() || prompts.filter(is_success).count() <= completed.count(),
        "a prompt has ended well, and its turn has not"
    );
}

/// A call is announced before anything else is said of it, and has ended when its prompt is
/// answered.
fn check_calls(received: &[&Value]) {
    let mut open = BTreeSet::new();
    let mut is_known = false;
    for message in received {
        is_known |= message["result"]["sessionId"].is_string()
            || message["result"]["sessions"][0].is_object();
        assert!(
            is_known || message["method"].is_null(),
            "{message} is about an unknown session"
        );
        let update = &message["params"]["update"];
        let asked = message["params"]["toolCall"]["toolCallId"].as_str();
        if let Some(id) = update["toolCallId"].as_str().or(asked) {
            let was_open = !open.insert(id);
            assert!(
                was_open || update["sessionUpdate"] == "tool_call",
                "{id} is not open"
            );
            if update["status"] == "completed" || update["status"] == "failed" {
                open.remove(id);
            }
        }
        assert!(
            message["result"]["stopReason"].is_null() || open.is_empty(),
            "{open:?} are left open"
        );
    }
}
