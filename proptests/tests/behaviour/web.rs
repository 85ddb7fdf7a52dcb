//! `WebFetch` and `WebSearch`. The simulator's `site.rs` has the pages.

use bingo_proptests::Plan;
use bingo_proptests::model::{Api, Step, call, say};
use serde_json::{Value, json};

use crate::support::tool_results;

fn fetch(page: &str) -> Plan {
    Plan::print().model([call(
        "WebFetch",
        json!({"url": format!("http://site.test:8/{page}")}),
    )])
}

fn allowing(plan: Plan, rule: &str) -> Plan {
    plan.with(|options| options.allowed_tools = vec![rule.into()])
}

#[test]
fn a_fetch_gives_the_text_or_says_why_not() {
    for (page, words) in [
        ("page", "converted: on the web"),
        ("moved", "on the web"),
        ("away", "with http://site.test@other.test/text"),
        ("round", "more than 10 times"),
        ("stall", "over 30 s"),
        ("cut", "Cannot fetch"),
        ("archive", "application/zip"),
        ("absent", "status 404"),
    ] {
        let run = allowing(fetch(page), "WebFetch(domain:site.test)").run();
        assert!(
            tool_results(&run)[0].contains(words),
            "{:?}",
            tool_results(&run)
        );
    }
}

#[test]
fn a_fetch_needs_a_rule_for_its_host_and_bypassing_does_not_open_a_sandbox() {
    let is_fetched = |plan: Plan| tool_results(&plan.run())[0] == "on the web";
    assert!(is_fetched(fetch("text").bypassing()));
    assert!(!is_fetched(allowing(
        fetch("text"),
        "WebFetch(domain:test)"
    )));
    let confined = fetch("text")
        .bypassing()
        .with(|it| it.sandbox = Some("workspace".into()));
    assert!(!is_fetched(confined.clone()) && is_fetched(allowing(confined, "WebFetch")));
}

fn stream(events: &[Value]) -> Step {
    Step::Raw(String::from_iter(events.iter().map(|it| format!("data: {it}\n\n"))).into())
}

#[test]
fn a_search_is_a_request_of_its_own_whose_tokens_count() {
    let page = json!({"url": "https://a.test", "title": "A"});
    let usage = json!({"input_tokens": 5000});
    let start = |block| json!({"type": "content_block_start", "index": 0, "content_block": block});
    let messages = stream(&[
        start(json!({"type": "web_search_tool_result", "content": [page]})),
        start(json!({"type": "text", "text": "found"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
    ]);
    let message = json!({"type": "message", "content": [{"text": "found", "annotations": [page]}]});
    let response = json!({"output": [{"type": "web_search_call"}, message], "usage": usage});
    let responses = stream(&[json!({"type": "response.completed", "response": response})]);
    for (api, reply) in [(Api::Anthropic, messages), (Api::Responses, responses)] {
        let steps = [call("WebSearch", json!({"query": "q"})), reply];
        let plan = Plan::print().on(api).bypassing().model(steps);
        let run = plan.run();
        assert_eq!(run.requests[1].tools, ["web_search"]);
        assert_eq!(
            tool_results(&run),
            ["found\n\nSources:\n- A https://a.test"]
        );
        assert_eq!(run.state.summary.usage.input_tokens, 5200);
        assert_eq!(
            plan.with(|it| it.max_total_tokens = Some(5000)).run().code,
            Some(1)
        );
    }
}

#[test]
fn a_search_that_did_not_run_or_cannot_keep_to_its_domains_is_an_error() {
    let told = |input| {
        let steps = [call("WebSearch", input), say("from memory")];
        tool_results(
            &Plan::print()
                .on(Api::Responses)
                .bypassing()
                .model(steps)
                .run(),
        )
        .concat()
    };
    assert!(told(json!({"query": "q"})).contains("without searching"));
    assert!(told(json!({"query": "q", "blocked_domains": ["a"]})).contains("cannot block"));
}
