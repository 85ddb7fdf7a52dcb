//! The checks on a run that could finish: all that the client asked is answered exactly once, and
//! the exit code agrees with the answers.

use std::collections::{BTreeMap, BTreeSet};

use bingo_core::config::Format;
use bingo_core::frame::{Event, Frame, SessionState, TurnStatus};
use serde::Deserialize;
use serde_json::Value;

use super::output::messages;
use crate::mcp::UNSET_VARIABLE;
use crate::world::STATUS_LINE_START;
use crate::{Action, Fault, Plan, Run, Surface};

pub(super) fn check(plan: &Plan, run: &Run) {
    assert!(
        run.code != Some(1)
            || plan.surface == Surface::Terminal
            || run.stderr.contains("[error] code=")
            || (plan.run.as_claude && run.stderr.contains("code=INTERRUPTED")),
        "the run failed in silence"
    );
    check_tasks(run);
    check_unset_variable(plan, run);
    match plan.surface {
        Surface::Print => check_print(plan, run),
        Surface::Host => check_host(plan, run),
        Surface::Rpc | Surface::Acp => check_rpc(plan, run),
        Surface::Terminal => check_terminal(run),
    }
}

fn check_unset_variable(plan: &Plan, run: &Run) {
    let is_text = plan.surface == Surface::Print && plan.run.format == Format::Text;
    // A frame that the journal could not take is not shown.
    let is_stored = run.fault != Some(Fault::JournalFails);
    if is_text && is_stored && run.has_found_unset_early && !run.requests.is_empty() {
        let warning = format!("the variable {UNSET_VARIABLE} is not set");
        assert_eq!(run.stderr.matches(&warning).count(), 1, "{}", run.stderr);
    }
}

/// The JSON lines that bingo read. `None` if the client sent raw bytes, since it would take bingo's
/// own parser to say what those are owed.
fn sent_lines(plan: &Plan, run: &Run) -> Option<Vec<Value>> {
    let is_raw = |action: &Action| matches!(action, Action::Bytes(_));
    if plan.actions.iter().any(is_raw) {
        return None;
    }
    let lines = run.client.sent.iter();
    let parsed = lines.filter_map(|line| serde_json::from_slice(line).ok());
    Some(parsed.collect())
}

fn of_type<'a>(lines: &'a [Value], kind: &str) -> Vec<&'a Value> {
    lines.iter().filter(|line| line["type"] == kind).collect()
}

/// The `result` lines of stream-json, each checked to agree with itself.
fn checked_results(run: &Run) -> Vec<&Value> {
    let results = of_type(run.lines(), "result");
    for result in &results {
        assert!(
            (result["subtype"] == "success") != (result["is_error"] == true),
            "subtype and is_error disagree"
        );
    }
    results
}

fn check_print(plan: &Plan, run: &Run) {
    if plan.run.format == Format::StreamJson {
        assert_eq!(checked_results(run).len(), 1, "there is exactly one result");
        // The ends of background commands may follow it.
        let last = run
            .lines()
            .iter()
            .rfind(|line| line["subtype"] != "task_notification");
        let last = last.expect("the result is a line");
        assert_eq!(
            last["is_error"],
            run.code != Some(0),
            "the last line and the exit code disagree"
        );
    }
    if run.code == Some(0) {
        if !plan.options.no_session_persistence
            && let Some(turn) = &run.state.last_turn
        {
            assert_eq!(turn.status, TurnStatus::Completed);
        }
        if plan.run.format == Format::Text {
            let ends_in_one_newline = run.stdout.ends_with('\n') && !run.stdout.ends_with("\n\n");
            assert!(
                !run.stdout.trim().is_empty() && ends_in_one_newline,
                "a success with no answer"
            );
        }
    } else if run.fault.is_none() {
        assert_eq!(run.code, Some(1), "nothing interrupted the run");
    }
}

fn check_terminal(run: &Run) {
    assert!(
        run.code == Some(0) || run.fault.is_some(),
        "the conversation ended with {:?}",
        run.code
    );
    assert!(
        !run.stderr.contains(STATUS_LINE_START),
        "the status line was left on the screen"
    );
}

/// Each control request gets one response, and in stream-json each prompt gets one result.
fn check_host(plan: &Plan, run: &Run) {
    let sent = sent_lines(plan, run);
    if let Some(sent) = &sent {
        let asked = sorted_ids(sent, "control_request", "/request_id");
        let answered = sorted_ids(run.lines(), "control_response", "/response/request_id");
        assert!(
            asked == answered,
            "the control requests {asked:?} got the responses {answered:?}"
        );
    }
    if plan.run.format != Format::StreamJson {
        return;
    }
    let results = checked_results(run);
    if let Some(sent) = &sent {
        check_prompts(run, &of_type(sent, "user"), &results);
    }
    check_host_exit_code(plan, run, &results);
}

/// A prompt has one result, unless it joined another's turn or was cancelled.
fn check_prompts(run: &Run, prompts: &[&Value], results: &[&Value]) {
    let responses = of_type(run.lines(), "control_response");
    let lists = responses
        .iter()
        .filter_map(|it| it["response"]["response"]["cancelled"].as_array());
    let cancelled = Vec::from_iter(lists.flatten());
    let journaled = run.journals.values().flatten();
    let joined = BTreeSet::from_iter(journaled.filter_map(|frame| match &frame.event {
        Event::ItemCompleted { item, .. } | Event::ItemStarted { item, .. } if item.round > 0 => {
            item.meta["uuid"].as_str()
        }
        _ => None,
    }));
    // A frame that is written may still be lost with its session, and never shown.
    let may_be_unseen = run.fault == Some(Fault::JournalFails);
    for uuid in prompts.iter().map(|it| &it["uuid"]) {
        let answers = results
            .iter()
            .filter(|it| it["user_message_uuid"] == *uuid)
            .count();
        let has_joined = uuid.as_str().is_some_and(|it| joined.contains(it));
        let fates = answers + usize::from(has_joined) + usize::from(cancelled.contains(&uuid));
        assert!(
            fates == 1 || (may_be_unseen && has_joined && fates == 2),
            "{uuid} got {answers} results, and has joined a turn: {has_joined}"
        );
    }
    // A session that cannot be opened says so in a result, with or without a prompt.
    let unasked = results.iter().filter(|it| {
        it["user_message_uuid"].is_null() && it["origin"]["kind"] != "task-notification"
    });
    assert!(
        unasked.count() <= usize::from(may_be_unseen),
        "a result is no prompt's"
    );
}

/// The Python SDK waits for the end of each task that it was told of.
fn check_tasks(run: &Run) {
    let ids = |subtype: &str| {
        let lines = run.lines().iter().filter(|line| line["subtype"] == subtype);
        sorted_ids(&Vec::from_iter(lines.cloned()), "system", "/task_id")
    };
    assert_eq!(ids("task_started"), ids("task_notification"));
}

/// What `pointer` leads to in each line of this type.
fn sorted_ids(lines: &[Value], kind: &str, pointer: &str) -> Vec<String> {
    let mut ids: Vec<String> = of_type(lines, kind)
        .into_iter()
        .filter_map(|line| line.pointer(pointer))
        .map(Value::to_string)
        .collect();
    ids.sort();
    ids
}

/// 1 if any turn failed or stdin was cut short, else 130 if the last was interrupted, else 0. As
/// `bingo-claude`, only the last turn counts unless a signal stopped the run, and an interrupt is 1
/// too.
fn check_host_exit_code(plan: &Plan, run: &Run, mut results: &[&Value]) {
    if plan.run.as_claude {
        let any_failed = results.iter().any(|it| it["error_code"].is_string());
        if any_failed && run.fault == Some(Fault::Signal) && run.code == Some(1) {
            return;
        }
        results = &results[results.len().saturating_sub(1)..];
    }
    let has_failed = run.fault == Some(Fault::JournalFails)
        || run.stderr.contains("stdin ended inside a line")
        || results
            .iter()
            .any(|result| result["error_code"].is_string());
    let was_interrupted = results.last().is_some_and(|last| last["is_error"] == true);
    let expected = if has_failed || (was_interrupted && plan.run.as_claude) {
        1
    } else if was_interrupted {
        130
    } else {
        0
    };
    // A signal between turns leaves no result to show for it.
    assert!(
        run.code == Some(expected)
            || ((expected == 0 || plan.run.as_claude) && was_stopped_by_signal(run)),
        "the exit code is {:?}",
        run.code
    );
}

fn was_stopped_by_signal(run: &Run) -> bool {
    run.fault == Some(Fault::Signal) && run.code == Some(130)
}

/// Nothing that a session does ends the server, and each request gets one response.
fn check_rpc(plan: &Plan, run: &Run) {
    assert!(
        run.code == Some(0) || was_stopped_by_signal(run) || run.lines().is_empty(),
        "the server ended with {:?}",
        run.code
    );
    let Some(sent) = sent_lines(plan, run) else {
        return;
    };
    if plan.surface == Surface::Acp {
        super::editor::check(run, &sent);
    }
    let mut requests = messages(&sent);
    requests.retain(|it| it["method"].is_string() && !it["id"].is_null());
    let received = messages(run.lines());
    let mut acks_owed: BTreeMap<&str, usize> = BTreeMap::new();
    for request in &requests {
        let response = only_response(request, &received);
        if let Some(intent) = request["params"]["intent"].as_str()
            && response["result"].is_object()
        {
            *acks_owed.entry(intent).or_default() += 1;
        }
    }
    if run.fault != Some(Fault::JournalFails) {
        check_acks(run, &requests, &acks_owed);
    }
    let opens = requests
        .iter()
        .filter(|request| request["params"]["selector"]["kind"] == "byKey");
    if opens.count() > 1 {
        check_snapshots(&received);
    }
}

fn only_response<'a>(request: &Value, received: &[&'a Value]) -> &'a Value {
    let mut responses = received.to_vec();
    responses.retain(|message| message["id"] == request["id"] && message["method"].is_null());
    assert_eq!(responses.len(), 1, "{request} is not answered once");
    responses[0]
}

/// An intent is acknowledged once for each time that it was accepted.
fn check_acks(run: &Run, requests: &[&Value], acks_owed: &BTreeMap<&str, usize>) {
    // By session and seq, so that a frame that is shown twice counts once.
    let events: BTreeMap<(&String, u64), &Event> = run
        .shown
        .iter()
        .map(|frame| ((&frame.session, frame.seq), &frame.event))
        .collect();
    // A replay may also show the acknowledgements of an earlier run.
    let has_replayed = requests
        .iter()
        .any(|request| request["method"] == "session/events");
    for (&intent, &owed) in acks_owed {
        let acks = events.values().filter(
            |event| matches!(event, Event::IntentAck { intent: acked, .. } if acked == intent),
        );
        let count = acks.count();
        assert!(
            count == owed || (has_replayed && count > owed),
            "{intent} was sent {owed} times and acknowledged {count} times"
        );
    }
}

/// A snapshot, folded with the frames after it, equals the next snapshot, unless the session was
/// closed in between.
fn check_snapshots(received: &[&Value]) {
    let mut folded: Option<SessionState> = None;
    for message in received {
        if let Ok(snapshot) = SessionState::deserialize(&message["result"]["snapshot"]) {
            if let Some(folded) = &folded {
                assert!(
                    folded.closed || *folded == snapshot,
                    "the fold differs from the snapshot:\n{folded:?}\n{snapshot:?}"
                );
            }
            folded = Some(snapshot);
        } else if let Some(state) = &mut folded
            && let Ok(frame) = Frame::deserialize(&message["params"])
            && frame.session == state.summary.id
        {
            state.apply(&frame);
        }
    }
}
