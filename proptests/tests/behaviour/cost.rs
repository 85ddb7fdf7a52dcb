//! What a run costs, and a budget in dollars.

use bingo_core::frame::Code;
use bingo_proptests::model::{Api, Ending, Step};
use bingo_proptests::{Action, Plan, Run, Verdict};
use serde_json::{Value, json};

use crate::support::{agent, control, ending, failure, lines, read};

fn within(plan: Plan, dollars: f64) -> Plan {
    plan.with(|options| options.max_budget_usd = Some(dollars))
}

fn results(run: &Run, field: &str) -> Vec<Value> {
    lines(run, "result")
        .iter()
        .map(|line| line[field].clone())
        .collect()
}

#[test]
fn the_cost_adds_up_over_turns_and_subagents_on_every_api() {
    for api in Api::ALL {
        let plan = Plan::hosted().on(api).priced().model([agent("a")]);
        let run = plan
            .client(Verdict::Ignore, [Action::Prompt, Action::Prompt])
            .run();
        assert_eq!(results(&run, "total_cost_usd"), [0.0024, 0.0032]);
    }
}

#[test]
fn a_budget_that_is_just_reached_stops_the_turn_and_the_next_run_has_its_own() {
    let plan = within(Plan::hosted().priced(), 0.0024).client(Verdict::Ignore, [Action::Prompt]);
    let run = plan.clone().model(vec![read("notes.txt"); 9]).run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::TurnBudgetExhausted), 3)
    );
    assert_eq!(results(&run, "subtype"), ["error_max_budget_usd"]);
    assert_eq!(plan.run_later_on(run.disk).code, Some(0));
}

#[test]
fn a_budget_that_could_not_be_kept_sends_nothing() {
    let plan = within(Plan::print().priced(), 1.0);
    let run = plan
        .with(|options| options.fallback_model = Some("other".into()))
        .run();
    assert!(run.journals.is_empty() && run.stderr.contains(r#"{"prices": {"other""#));

    let change = control(json!({"subtype": "set_model", "model": "other"}));
    let plan = within(Plan::hosted().priced(), 1.0);
    let run = plan.client(Verdict::Ignore, [change, Action::Prompt]).run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::InvalidInput), 0)
    );
}

#[test]
fn a_reported_cost_beats_a_price_and_a_reply_with_no_usage_is_not_free() {
    let cost = |usage: Value| {
        let chunk = json!({"choices": [{"delta": {"content": "a"}}], "usage": usage});
        let reply = Step::Raw(format!("data: {chunk}\n\ndata: [DONE]\n\n").into());
        let plan = Plan::hosted().on(Api::Chat).priced().model([reply]);
        let run = plan.client(Verdict::Ignore, [Action::Prompt]).run();
        results(&run, "total_cost_usd")[0].as_f64().unwrap()
    };
    assert_eq!(cost(json!({"prompt_tokens": 5, "cost": 0.5})), 0.5);
    assert!(cost(Value::Null) > 0.001);
}

#[test]
fn a_reply_that_breaks_is_paid_for() {
    let plan = within(Plan::print().priced(), 0.0005);
    let run = plan.model(vec![ending("and", Ending::Cut); 5]).run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::TurnBudgetExhausted), 2)
    );
}
