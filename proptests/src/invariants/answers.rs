//! The checks on answers and the exit code.

use std::collections::BTreeMap;

use bingo_core::config::Format;
use bingo_core::frame::{Event, Frame, SessionState, TurnStatus};
use serde_json::Value;

use super::output::messages;
use crate::{Action, Fault, Plan, Run, Surface};

/// Everything that was asked is answered exactly once, and the exit code agrees with the answers.
pub(super) fn check_answers(plan: &Plan, run: &Run) {
    let is_raw = plan
        .actions
        .iter()
        .any(|action| matches!(action, Action::Bytes(_)));
    let sent: Vec<Value> = run
        .client
        .sent
        .iter()
        .filter(|_| !is_raw)
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect();
    let was_signalled = run.fault == Some(Fault::Signal);
    assert!(
        run.code != Some(1)
            || plan.surface == Surface::Terminal
            || run.stderr.contains("[error] code="),
        "the run failed in silence"
    );
    match plan.surface {
        Surface::Print => check_print(plan, run),
        Surface::Host => check_host(plan, run, &sent, is_raw),
        Surface::Rpc => {
            assert!(
                run.code == Some(0)
                    || was_signalled && run.code == Some(130)
                    || run.lines().is_empty(),
                "the server ended with {:?}",
                run.code
            );
            check_rpc(run, &sent);
        }
        Surface::Terminal => {
            assert!(
                run.code == Some(0) || run.fault.is_some(),
                "the conversation ended with {:?}",
                run.code
            );
            assert!(
                !run.stderr.contains("\x1b[?7l"),
                "the status line was left on the screen"
            );
        }
    }
}

fn results(run: &Run) -> Vec<&Value> {
    let results: Vec<&Value> = run
        .lines()
        .iter()
        .filter(|line| line["type"] == "result")
        .collect();
    assert!(
        results
            .iter()
            .all(|result| (result["subtype"] == "success") != (result["is_error"] == true)),
        "subtype and is_error disagree"
    );
    results
}

fn check_print(plan: &Plan, run: &Run) {
    if plan.run.format == Format::StreamJson {
        let last = run
            .lines()
            .last()
            .filter(|_| results(run).len() == 1)
            .expect("there is exactly one result");
        assert_eq!(
            last["is_error"],
            run.code != Some(0),
            "the last line and the exit code disagree"
        );
    }
    if run.code == Some(0) {
        assert_eq!(
            run.state
                .last_turn
                .clone()
                .map(|turn| turn.status)
                .filter(|_| !plan.options.no_session_persistence)
                .unwrap_or(TurnStatus::Completed),
            TurnStatus::Completed
        );
        assert!(
            plan.run.format != Format::Text
                || !run.stdout.trim().is_empty()
                    && run.stdout.ends_with('\n')
                    && !run.stdout.ends_with("\n\n"),
            "a success with no answer"
        );
    } else if run.fault.is_none() {
        assert_eq!(run.code, Some(1), "nothing interrupted the run");
    }
}

fn check_host(plan: &Plan, run: &Run, sent: &[Value], is_raw: bool) {
    let ids = |lines: &[Value], kind: &str, pointer: &str| {
        let mut ids: Vec<String> = lines
            .iter()
            .filter(|line| line["type"] == kind)
            .filter_map(|line| Some(line.pointer(pointer)?.to_string()))
            .collect();
        ids.sort();
        ids
    };
    let (asked, answered) = (
        ids(sent, "control_request", "/request_id"),
        ids(run.lines(), "control_response", "/response/request_id"),
    );
    assert!(
        is_raw || asked == answered,
        "the control requests {asked:?} got the responses {answered:?}"
    );
    if plan.run.format == Format::StreamJson {
        let (results, prompts) = (
            results(run),
            sent.iter().filter(|line| line["type"] == "user").count(),
        );
        let did_not_open =
            run.fault == Some(Fault::JournalFails) && (prompts, results.len()) == (0, 1);
        assert!(
            is_raw || results.len() == prompts || did_not_open,
            "{prompts} prompts got {} results",
            results.len()
        );
        let has_failed = results
            .iter()
            .any(|result| result["error_code"].is_string())
            || run.fault == Some(Fault::JournalFails);
        let was_interrupted = results.last().is_some_and(|last| last["is_error"] == true);
        let expected = if has_failed {
            1
        } else if was_interrupted {
            130
        } else {
            0
        };
        assert!(
            run.code == Some(expected)
                || run.fault == Some(Fault::Signal) && (expected, run.code) == (0, Some(130)),
            "the exit code is {:?}",
            run.code
        );
    }
}

fn check_rpc(run: &Run, sent: &[Value]) {
    let (requests, received) = (messages(sent), messages(run.lines()));
    let mut acks_owed: BTreeMap<&str, usize> = BTreeMap::new();
    for request in &requests {
        let responses: Vec<&&Value> = received
            .iter()
            .filter(|message| message["id"] == request["id"])
            .collect();
        assert_eq!(responses.len(), 1, "{request} is not answered once");
        if let (Some(intent), true) = (
            request["params"]["intent"].as_str(),
            responses[0]["result"].is_object(),
        ) {
            *acks_owed.entry(intent).or_default() += 1;
        }
    }
    let acks: BTreeMap<(&String, u64), &Event> = run
        .shown
        .iter()
        .map(|frame| ((&frame.session, frame.seq), &frame.event))
        .collect();
    let has_replayed = requests
        .iter()
        .any(|request| request["method"] == "session/events");
    for (intent, owed) in acks_owed
        .into_iter()
        .filter(|_| run.fault != Some(Fault::JournalFails))
    {
        let count = acks
            .values()
            .filter(
                |event| matches!(event, Event::IntentAck { intent: acked, .. } if acked == intent),
            )
            .count();
        assert!(
            count == owed || has_replayed && count > owed,
            "{intent} was sent {owed} times and acknowledged {count} times"
        );
    }
    if requests
        .iter()
        .filter(|request| request["params"]["selector"]["kind"] == "byKey")
        .count()
        > 1
    {
        check_snapshots(&received);
    }
}

/// A snapshot, folded with the frames after it, equals every later snapshot.
fn check_snapshots(received: &[&Value]) {
    let mut folded: Option<SessionState> = None;
    for message in received {
        if let Ok(snapshot) =
            serde_json::from_value::<SessionState>(message["result"]["snapshot"].clone())
        {
            assert!(
                folded
                    .as_ref()
                    .is_none_or(|folded| folded.closed || *folded == snapshot),
                "the fold differs from the snapshot:\n{folded:?}\n{snapshot:?}"
            );
            folded = Some(snapshot);
        } else if let (Some(state), Ok(frame)) = (
            &mut folded,
            serde_json::from_value::<Frame>(message["params"].clone()),
        ) && frame.session == state.summary.id
        {
            state.apply(&frame);
        }
    }
}
