//! The host protocol's own rules: how long a line may be, and how a session is ended.

use bingo_core::frame::{InterruptReason, TurnStatus};
use bingo_proptests::model::Ending;
use bingo_proptests::{Action, Disk, Plan, Verdict};
use serde_json::json;

use crate::support::{ending, line, read};

#[test]
fn a_line_over_the_limit_is_refused_and_the_next_is_read() {
    let huge = line(json!({
        "request": {"subtype": "x".repeat(33 << 20)},
        "request_id": "big",
        "type": "control_request",
    }));
    let run = Plan::hosted()
        .client(Verdict::Ignore, [huge, Action::Prompt])
        .run();
    let response = &run.lines()[0]["response"];
    assert_eq!(response["request_id"], "big");
    assert_eq!(response["subtype"], "error");
    assert_eq!((run.code, run.requests.len()), (Some(0), 1));
}

#[test]
fn no_line_to_a_host_passes_a_mebibyte() {
    let prompt = line(json!({"type": "user", "message": {"content": "\u{1}".repeat(1 << 20)}}));
    let mut plan = Plan::hosted()
        .model([read("picture.png")])
        .client(Verdict::Ignore, [prompt]);
    plan.run.replay_user_messages = true;
    let mut disk = Disk::default();
    disk.files
        .insert("/project/picture.png".into(), b"\0IEND".repeat(1 << 19));
    let run = plan.run_on(disk);
    assert_eq!(run.code, Some(0));
    assert!(run.stdout.lines().all(|line| line.len() < 1 << 20));
}

#[test]
fn end_session_stops_the_turn_and_reads_no_more() {
    let end = line(json!({
        "type": "control_request",
        "request_id": "bye",
        "request": {"subtype": "end_session"},
    }));
    let run = Plan::hosted()
        .model([ending("and", Ending::Stall)])
        .client(Verdict::Ignore, [Action::Prompt, end, Action::Prompt])
        .run();
    let response = run
        .lines()
        .iter()
        .find(|line| line["response"]["request_id"] == "bye");
    assert_eq!(
        response.map(|line| &line["response"]["subtype"]),
        Some(&json!("success"))
    );
    assert_eq!((run.code, run.requests.len()), (Some(130), 1));
    assert_eq!(
        run.state.last_turn.map(|turn| turn.status),
        Some(TurnStatus::Interrupted {
            reason: InterruptReason::Shutdown
        })
    );
}
