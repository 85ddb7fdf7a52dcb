//! Prompts that come while a turn runs: those that wait, join it, or end it.

use bingo_proptests::model::{Ending, say};
use bingo_proptests::{Action, Fault, Plan, Run, Surface, Verdict};
use serde_json::json;

use crate::support::{agent, bash, control, ending, field, lines, prompt, prompt_with, responses};

/// The host's actions come while the first call is still running.
fn during_a_call(actions: impl IntoIterator<Item = Action>) -> Run {
    Plan::hosted()
        .bypassing()
        .model([bash("sleep 1")])
        .client(
            Verdict::Ignore,
            [prompt("first")].into_iter().chain(actions),
        )
        .run()
}

fn with_priority(text: &str, priority: &str) -> Action {
    prompt_with(text, json!({"priority": priority}))
}

fn answered(run: &Run) -> Vec<&serde_json::Value> {
    field(&lines(run, "result"), "user_message_uuid")
}

#[test]
fn next_joins_the_turn_after_the_results_and_later_waits() {
    let run = during_a_call([
        prompt("plain"),
        with_priority("one", "next"),
        with_priority("two", "next"),
    ]);
    assert_eq!(run.requests[1].user, "first\none\ntwo\n");
    assert!(run.requests[1].pieces.last().unwrap().contains("two"));
    assert_eq!(answered(&run), ["first", "plain"]);
}

#[test]
fn now_ends_the_turn_and_goes_before_those_that_wait() {
    let run = during_a_call([prompt("plain"), with_priority("urgent", "now")]);
    assert_eq!(answered(&run), ["first", "urgent", "plain"]);
    assert_eq!(
        field(&lines(&run, "result"), "is_error"),
        [true, false, false]
    );
}

#[test]
fn a_journal_that_fails_in_a_turn_that_went_first_gives_each_prompt_one_result() {
    let actions = [
        prompt("first"),
        prompt("plain"),
        with_priority("urgent", "now"),
    ];
    let plan = Plan::hosted()
        .bypassing()
        .model([bash("sleep 1")])
        .client(Verdict::Ignore, actions);
    let runs = (0..150).map(|steps| plan.clone().injecting(Fault::JournalFails, steps).run());
    let failed_in_urgent = Vec::from_iter(runs.filter(|run| {
        let results = lines(run, "result");
        results.len() > 1 && results[1]["error_code"] == "STORAGE"
    }));
    assert!(failed_in_urgent.iter().all(|run| answered(run).len() <= 3));
    assert!(
        failed_in_urgent
            .iter()
            .any(|run| answered(run) == ["first", "urgent", "plain"])
    );
}

#[test]
fn a_subagent_never_gets_what_steers_its_parent() {
    let run = Plan::hosted()
        .bypassing()
        .model([agent("dig"), bash("sleep 1"), say("dug")])
        .client(
            Verdict::Ignore,
            [prompt("first"), with_priority("one", "next")],
        )
        .run();
    assert_eq!(run.requests[2].user, "dig\n");
    assert_eq!(run.requests[3].user, "first\none\n");
}

#[test]
fn a_prompt_that_asks_nothing_joins_the_history_with_no_request() {
    let note = prompt_with("note", json!({"shouldQuery": false}));
    let run = Plan::hosted()
        .client(Verdict::Ignore, [note, prompt("go")])
        .run();
    assert_eq!(field(&lines(&run, "result"), "num_turns"), [0, 1]);
    assert_eq!(run.requests[0].user, "note\ngo\n");
}

#[test]
fn an_interrupt_may_drop_the_prompts_that_wait() {
    let interrupt = control(json!({"subtype": "interrupt", "cancel_queued": true}));
    let run = during_a_call([prompt("plain"), interrupt]);
    assert_eq!(responses(&run)[0]["cancelled"], json!(["plain"]));
    assert_eq!(answered(&run), ["first"]);
}

#[test]
fn a_refused_prompt_waits_for_the_result_of_a_turn_that_went_ahead_of_it() {
    let interrupt = control(json!({"subtype": "interrupt", "cancel_queued": true}));
    let waiting = [prompt("first"), prompt("plain"), prompt(" ")];
    let run = Plan::hosted()
        .bypassing()
        .model([bash("sleep 1"), bash("sleep 2")])
        .client(
            Verdict::Ignore,
            waiting
                .into_iter()
                .chain([with_priority("urgent", "now"), interrupt]),
        )
        .run();
    assert_eq!(answered(&run), ["first", "urgent", " "]);
}

#[test]
fn a_json_rpc_client_steers_too() {
    // The simulated client's `Steer` takes turns at `next`, `now` and `next`.
    let actions = [Action::Prompt, Action::Steer, Action::Steer, Action::Steer];
    let run = Plan::new(Surface::Rpc)
        .model([ending("and", Ending::Stall)])
        .client(Verdict::Ignore, actions)
        .run();
    assert!(run.stdout.contains(r#""kind":"interrupted""#));
    assert!(run.requests.last().unwrap().user.contains("prompt 4"));
}
