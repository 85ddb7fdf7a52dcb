//! What becomes of a reply that is cut short, refused, empty or typed.

use bingo_core::frame::Code;
use bingo_proptests::model::{Api, Ending, call, refuse, say};
use bingo_proptests::{Action, Plan, Verdict};
use serde_json::json;

use crate::support::{ending, failure};

#[test]
fn a_cut_answer_is_joined_on_every_api_but_not_for_ever() {
    for api in Api::ALL {
        let cut = |times| {
            let mut steps = vec![ending("ab ", Ending::TokenLimit); times];
            steps.push(say("c"));
            Plan::print().on(api).model(steps).run()
        };
        assert_eq!(cut(3).stdout, "ab ab ab c\n");
        assert_eq!(failure(&cut(4)), Some(Code::TurnBudgetExhausted));
    }
}

#[test]
fn an_answer_that_fills_the_output_limit_is_continued_whatever_the_server_calls_it() {
    let plan = Plan::print()
        .model([say("a"), refuse(401, "no")])
        .with(|options| options.max_tokens = Some(20));
    assert_eq!(plan.run().requests.len(), 2);
}

#[test]
fn a_refusal_or_an_empty_reply_is_no_success() {
    for api in Api::ALL {
        let refusing = Plan::print().on(api).model([ending("no", Ending::Refusal)]);
        assert_eq!(failure(&refusing.run()), Some(Code::ModelRefused));
        let empty = Plan::print().on(api).model([say(""), say("\n")]);
        assert_eq!(failure(&empty.run()), Some(Code::ServerError));
    }
}

#[test]
fn the_start_of_an_interrupted_answer_is_kept() {
    let plan = Plan::hosted().model([ending("so far", Ending::Stall)]);
    let run = plan
        .client(
            Verdict::Ignore,
            [Action::Prompt, Action::Interrupt, Action::Prompt],
        )
        .run();
    assert_eq!(run.requests[1].assistant, "so far\n");
}

#[test]
fn a_typed_answer_keeps_a_field_called_value() {
    let run = Plan::print()
        .model([call("StructuredOutput", json!({"valid": true, "value": 3}))])
        .with(|options| options.json_schema = Some("{}".into()))
        .run();
    assert_eq!(run.stdout, "{\"valid\":true,\"value\":3}\n");
}
