//! What a JSON-RPC client's intents come to: answers to questions, and those that are sent twice.

use bingo_core::frame::{Ack, Event};
use bingo_proptests::model::{Step, call};
use bingo_proptests::{Action, Plan, Run, Surface, Verdict};
use serde_json::{Value, json};

use crate::support::{bash, line};

/// A call about the session of `earlier`. Every run of a plan gives it the same id.
fn request(earlier: &Run, method: &str, mut params: Value) -> Action {
    params["session"] = earlier.state.summary.id.as_str().into();
    params["intent"] = "mine".into();
    line(json!({"jsonrpc": "2.0", "id": "r", "method": method, "params": params}))
}

fn client(steps: &[Step], actions: impl IntoIterator<Item = Action>) -> Plan {
    Plan::new(Surface::Rpc)
        .model(steps.to_vec())
        .client(Verdict::Ignore, actions)
}

fn is_rejected(run: &Run) -> bool {
    let outcome = run.shown.iter().find_map(|frame| match &frame.event {
        Event::IntentAck {
            intent, outcome, ..
        } if intent == "mine" => Some(outcome),
        _ => None,
    });
    matches!(outcome.expect("it is acknowledged"), Ack::Rejected { .. })
}

#[test]
fn an_intent_that_was_rejected_stays_so_after_a_restart() {
    let earlier = client(&[], [Action::Prompt]).run();
    let submit = |text| {
        request(
            &earlier,
            "session/submit",
            json!({"input": {"kind": "text", "text": text}}),
        )
    };
    let first = client(&[], [Action::Prompt, submit(" ")]).run();
    let next = client(&[], [Action::Prompt, submit("go")]).run_on(first.disk.clone());
    assert!(is_rejected(&first) && is_rejected(&next) && next.requests.is_empty());
}

#[test]
fn a_choice_names_one_of_the_options() {
    let question = json!({"question": "Tea?", "options": [{"label": "yes"}, {"label": "no"}]});
    let steps = [call("AskUserQuestion", json!({"questions": [question]}))];
    let asked = client(&steps, [Action::Prompt]).run();
    let mut events = asked
        .lines()
        .iter()
        .map(|it| &it["params"]["event"]["interaction"]);
    let question = events.find(|it| it.is_object()).unwrap();
    let option = |at: usize| &question["kind"]["options"][at]["id"];
    let rejects = |ids: Value| {
        let params =
            json!({"interaction": question["id"], "answer": {"kind": "choice", "ids": ids}});
        is_rejected(
            &client(
                &steps,
                [Action::Prompt, request(&asked, "session/answer", params)],
            )
            .run(),
        )
    };
    assert!(!rejects(json!([option(1)])));
    assert!(
        rejects(json!(["none"])) && rejects(json!([option(0), option(1)])) && rejects(json!([]))
    );
}

#[test]
fn a_call_that_no_hook_can_change_is_not_journaled_again_for_its_question() {
    let run = client(&[bash("touch a")], [Action::Prompt]).run();
    let events = || run.frames().iter().map(|it| &it.event);
    assert!(events().any(|it| matches!(it, Event::InteractionOpened { .. })));
    assert!(!events().any(|it| matches!(it, Event::ItemUpdated { .. })));
}
