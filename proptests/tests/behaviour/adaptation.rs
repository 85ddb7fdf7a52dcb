//! What each server needs back, and what bingo learns from its refusals.

use bingo_core::config::Options;
use bingo_proptests::model::{Api, Step, refuse, say};
use bingo_proptests::{Plan, Run, fuzz};
use serde_json::{Value, json};

use crate::support::{read, with_server};

const CUT_OFF: &str = "max_tokens: 32000 > 8192, which is the maximum";

fn raw(events: &[Value]) -> Step {
    let lines = events.iter().map(|event| format!("data: {event}\n\n"));
    Step::Raw((lines.collect::<String>() + "data: [DONE]\n\n").into())
}

/// A call on Chat Completions, with these fields on the delta and on the call.
fn calling(mut delta: Value, mut call: Value, counted: u64) -> Step {
    call["function"] = json!({"name": "Read", "arguments": r#"{"file_path": "notes.txt"}"#});
    delta["tool_calls"] = json!([call]);
    let usage = json!({"prompt_tokens": counted});
    raw(&[json!({"choices": [{"delta": delta}], "usage": usage})])
}

fn chat(model: &str, steps: impl IntoIterator<Item = Step>) -> Plan {
    let choose = |options: &mut Options| options.model = Some(model.into());
    Plan::print().on(Api::Chat).with(choose).model(steps)
}

/// The last request's messages that hold calls.
fn callers(run: &Run) -> Vec<&Value> {
    let messages = run
        .requests
        .last()
        .and_then(|it| it.json["messages"].as_array());
    messages
        .into_iter()
        .flatten()
        .filter(|it| it["tool_calls"].is_array())
        .collect()
}

fn reasoning(run: &Run) -> Vec<&Value> {
    callers(run)
        .into_iter()
        .map(|it| &it["reasoning_content"])
        .collect()
}

#[test]
fn deepseek_gets_reasoning_with_every_call_and_another_model_gets_none() {
    let thinking = |text: Value| calling(json!({"reasoning_content": text}), json!({}), 100);
    let run = chat(
        "deepseek-v4-pro",
        [json!("hm"), json!(""), Value::Null].map(thinking),
    )
    .run();
    assert_eq!(reasoning(&run), ["hm", "", " "]);
    let other = chat("other", []).run_later_on(run.disk);
    assert!(reasoning(&other).iter().all(|it| it.is_null()));
    let asks = refuse(400, "`reasoning_content` must be passed back");
    assert_eq!(
        reasoning(&chat("renamed", [asks]).run_on(other.disk)),
        ["hm", " ", " "]
    );
}

#[test]
fn the_rounds_that_a_compaction_keeps_keep_what_deepseek_demands() {
    let round = |counted| {
        calling(
            json!({"reasoning_content": "hm ".repeat(99)}),
            json!({}),
            counted,
        )
    };
    let run = chat("deepseek-v4-pro", [9, 9, 9, 9, 9, 9, 900_000].map(round)).run();
    assert!(run.state.compacted.is_some());
    assert_eq!(*reasoning(&run)[0], "hm ".repeat(99));
}

#[test]
fn a_signature_goes_back_only_to_the_model_that_takes_it() {
    let signed = || {
        calling(
            json!({}),
            json!({"extra_content": {"google": {"thought_signature": "s"}}}),
            9,
        )
    };
    let sent = |run: &Run| {
        callers(run)[0]["tool_calls"][0]["extra_content"]["google"]["thought_signature"].clone()
    };
    let run = chat("gemini-3", [signed()]).run();
    assert_eq!(sent(&run), "s");
    assert!(sent(&chat("other", []).run_later_on(run.disk)).is_null());
    for steps in [
        [signed(), refuse(400, "Corrupted thought signature.")],
        [
            read("notes.txt"),
            refuse(400, "missing a thought_signature"),
        ],
    ] {
        assert_eq!(
            sent(&chat("gemini-3", steps).run()),
            "skip_thought_signature_validator"
        );
    }
}

#[test]
fn the_default_output_limit_is_the_models_own_until_the_server_names_another() {
    let limits = |plan: Plan| {
        Vec::from_iter(
            plan.run()
                .requests
                .iter()
                .map(|it| it.json["max_tokens"].clone()),
        )
    };
    let plan = Plan::print().model([refuse(400, CUT_OFF), read("notes.txt")]);
    assert_eq!(limits(plan.clone()), [128_000, 8192, 8192]);
    assert_eq!(
        limits(plan.with(|options| options.max_tokens = Some(9000))),
        [9000]
    );
}

#[test]
fn a_tool_whose_schema_is_refused_is_left_out_and_said() {
    let plan = with_server(Plan::print(), &json!({"command": "modern-server"}));
    let last = plan.run().requests[0].tools.len() - 1;
    for message in [
        &format!("tools.{last}.custom.input_schema: invalid"),
        "Invalid schema for function 'mcp__side__note'",
    ] {
        let run = plan.clone().model([refuse(400, message), say("a")]).run();
        assert_eq!((run.code, run.requests[1].tools.len()), (Some(0), last));
        assert!(run.stderr.contains("mcp__side__note is left out"));
    }
}

#[test]
fn a_server_that_repeats_its_complaint_ends_the_turn() {
    for message in [
        CUT_OFF,
        "use /v1/responses",
        "missing reasoning_content",
        "missing a thought_signature",
        "invalid thought signature",
        "tools.0.custom.input_schema",
        "try again in 1e9999.h",
    ] {
        fuzz::refusal(400, message);
        fuzz::refusal(429, message);
    }
}

#[test]
fn claude_is_asked_to_cache_through_chat_completions() {
    let is_marked = |model| chat(model, []).run().requests[0].json["cache_control"].is_object();
    assert!(is_marked("anthropic/claude-opus-5.6") && !is_marked("qwen/qwen3"));
}

#[test]
fn commentary_is_no_answer() {
    let reply = |messages: &[(&str, &str)]| {
        let item = |(phase, text): &(&str, &str)| {
            json!({
                "type": "message",
                "phase": phase,
                "content": [{"text": text}],
            })
        };
        let response = json!({"output": Vec::from_iter(messages.iter().map(item))});
        raw(&[json!({"type": "response.completed", "response": response})])
    };
    let steps = [
        reply(&[("commentary", "a")]),
        reply(&[("commentary", "b"), ("final_answer", "c")]),
    ];
    let run = Plan::print().on(Api::Responses).model(steps).run();
    assert_eq!(
        (run.stdout.as_str(), run.requests[1].assistant.as_str()),
        ("c\n", "a\n")
    );
}

#[test]
fn ollama_is_caught_dropping_the_conversation() {
    let is_said = |counts: [u64; 3]| {
        let step = |counted| {
            let function = json!({"name": "Read", "arguments": r#"{"file_path": "long"}"#});
            let choice = json!({"delta": {"tool_calls": [{"function": function}]}});
            let usage = json!({"prompt_tokens": counted});
            raw(&[json!({"choices": [choice], "usage": usage, "system_fingerprint": "fp_ollama"})])
        };
        let plan = chat("qwen3", counts.map(step)).with_files(&[("long", &"word ".repeat(300))]);
        plan.run().stderr.matches("OLLAMA_CONTEXT_LENGTH").count()
    };
    assert_eq!(
        [[2000, 2400, 2800], [2000, 2400, 2400], [100; 3]].map(is_said),
        [0, 1, 1]
    );
}
