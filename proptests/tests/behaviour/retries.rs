//! Requests that fail: when they are sent again, and what is changed first.

use bingo_core::frame::Code;
use bingo_core::script::Reply;
use bingo_proptests::model::{Api, Ending, Step, refuse, say};
use bingo_proptests::{Disk, Fault, Plan, Run};
use serde_json::json;

use crate::support::{ending, failure, read, tool_results};

#[test]
fn retries_back_off_and_end() {
    let run = Plan::print().model(vec![refuse(500, "down"); 9]).run();
    assert_eq!(
        (run.requests.len(), failure(&run)),
        (7, Some(Code::ServerError))
    );
    assert!(
        (17_625..=23_500).contains(&run.elapsed_ms),
        "{} ms",
        run.elapsed_ms
    );
}

#[test]
fn silence_is_given_up_after_five_minutes() {
    let run = Plan::print()
        .model([ending("and", Ending::Stall)])
        .with(|options| options.max_retries = Some(0))
        .run();
    assert_eq!(
        (run.elapsed_ms, failure(&run)),
        (300_000, Some(Code::Timeout))
    );
}

/// One try at a reply that starts, and then repeats `filler` for ever.
fn kept_alive(api: Api, filler: &'static str) -> Plan {
    Plan::print()
        .on(api)
        .model([ending("and", Ending::KeepAlive(filler))])
        .with(|options| options.max_retries = Some(0))
}

#[test]
fn keep_alives_stretch_a_silence_to_three_timeouts() {
    for api in Api::ALL {
        let empty_event = match api {
            Api::Anthropic => "data: {\"type\":\"message_delta\",\"delta\":{}}\n\n",
            Api::Chat => "data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n",
            Api::Responses => "data: {\"type\":\"response.in_progress\"}\n\n",
        };
        let ping = "event: ping\ndata: {\"type\":\"ping\"}\n\n";
        for filler in [ping, ": wait\n\n", "\n", " ", empty_event] {
            let run = kept_alive(api, filler).run();
            let outcome = (run.elapsed_ms, failure(&run));
            assert_eq!(outcome, (900_000, Some(Code::Timeout)), "{api:?} {filler}");
            assert!(run.stderr.contains("nothing but keep-alives for 900 s"));
        }
    }
}

#[test]
fn a_reply_that_grows_slowly_is_not_silent() {
    for filler in [
        "data: {\"choices\":[{\"delta\":{\"content\":\"on\"}}]}\n\n",
        "data: {\"choices\":[{\"delta\":{\"reasoning_details\":[{\"data\":\"x\"}]}}]}\n\n",
    ] {
        let mut plan = kept_alive(Api::Chat, filler);
        plan.options.timeout_ms = Some(3_600_000);
        assert_eq!(plan.run().elapsed_ms, 3_600_000, "{filler}");
    }
}

#[test]
fn the_fallback_model_serves_one_turn() {
    let run = Plan::print()
        .model(vec![refuse(529, "Overloaded"); 3])
        .with(|options| options.fallback_model = Some("spare".into()))
        .run();
    let requests = run.requests.iter();
    let is_spare: Vec<bool> = requests.map(|it| it.json["model"] == "spare").collect();
    assert_eq!(is_spare, [false, false, false, true]);
    assert_eq!(run.state.summary.model.as_deref(), Some("claude-opus-5-5"));
}

#[test]
fn a_refused_image_is_dropped_once() {
    let refusal = || refuse(400, "could not process image");
    let once = [read("picture.png"), refusal(), say("fine")];
    let run = Plan::print().model(once).run();
    assert_eq!(run.code, Some(0));
    assert!(run.stderr.contains("IMAGE_DROPPED"));
    assert!(tool_results(&run)[0].contains("left out"));

    let twice = [read("picture.png"), refusal(), refusal()];
    let run = Plan::print().model(twice).run();
    assert_eq!(failure(&run), Some(Code::ProviderUnavailable));
}

#[test]
fn an_image_is_dropped_though_the_error_speaks_of_thinking_too() {
    let refusal = refuse(400, "k2-thinking does not support image input");
    let run = Plan::print()
        .model([read("picture.png"), refusal, say("fine")])
        .run();
    assert_eq!(run.stdout, "fine\n");
}

#[test]
fn an_output_limit_that_does_not_fit_the_window_is_lowered() {
    let refusal = refuse(
        400,
        "maximum context length is 32768 tokens (1500 in the messages, 32000 in the completion)",
    );
    let run = Plan::print().model([refusal, say("fine")]).run();
    assert_eq!(
        (run.stdout.as_str(), &run.requests[1].json["max_tokens"]),
        ("fine\n", &json!(6556))
    );
}

/// The disk after a crash at each step of a turn that a fallback model takes over.
fn crashes_in_a_fallback() -> impl Iterator<Item = Run> {
    let mut steps = vec![refuse(529, "Overloaded"); 3];
    steps.push(say("from the spare"));
    let plan = Plan::print().model(steps).with(|options| {
        options.model = Some("usual".into());
        options.fallback_model = Some("spare".into());
    });
    let crashes = (0..200).map(move |steps| plan.clone().injecting(Fault::Crash, steps).run());
    crashes.filter(|run| run.state.summary.model.as_deref() == Some("spare"))
}

#[test]
fn the_fallback_model_does_not_outlive_a_turn_that_was_lost() {
    assert!(crashes_in_a_fallback().count() > 0);
    for lost in crashes_in_a_fallback() {
        let next = Plan::print().run_later_on(lost.disk);
        assert_eq!(next.requests[0].json["model"], "usual");
        assert_eq!(next.state.config.kernel.model.as_deref(), Some("usual"));
    }
}

#[test]
fn a_model_that_is_chosen_after_a_fallback_outlives_a_turn_that_was_lost() {
    let disk = crashes_in_a_fallback().next().expect("such a crash").disk;
    let choosing = Plan::print().with(|options| options.model = Some("chosen".into()));
    for steps in 0..100 {
        let plan = choosing.clone().injecting(Fault::Crash, steps);
        let lost = plan.run_later_on(disk.clone());
        if lost.state.summary.model.as_deref() == Some("chosen") {
            let next = Plan::print().run_later_on(lost.disk);
            assert_eq!(
                next.requests[0].json["model"], "chosen",
                "after {steps} steps"
            );
        }
    }
}

/// A session whose one reply came with thinking.
fn after_thinking() -> Disk {
    let mut reply = Reply::say("noted");
    reply.thinking = "a private plan".into();
    Plan::print()
        .model([Step::Reply(reply, Ending::Whole)])
        .run()
        .disk
}

fn sends_thinking(run: &Run) -> Vec<bool> {
    let requests = run.requests.iter();
    requests
        .map(|request| request.json.to_string().contains("a private plan"))
        .collect()
}

#[test]
fn thinking_that_was_not_to_blame_is_sent_again() {
    let refusal = refuse(
        400,
        "This model does not support the reasoning effort 'max'.",
    );
    let refused = Plan::print()
        .model(vec![refusal; 3])
        .run_later_on(after_thinking());
    assert_eq!(failure(&refused), Some(Code::ProviderUnavailable));
    assert_eq!(sends_thinking(&refused), [true, false]);
    assert!(!refused.stderr.contains("THINKING_DROPPED"));
    assert_eq!(
        sends_thinking(&Plan::print().run_later_on(refused.disk)),
        [true]
    );
}

#[test]
fn thinking_that_was_to_blame_is_left_out_for_good() {
    let steps = [
        refuse(400, "invalid signature in thinking block"),
        refuse(500, "down"),
        say("ok"),
    ];
    let cured = Plan::print().model(steps).run_later_on(after_thinking());
    assert_eq!(sends_thinking(&cured), [true, false, false]);
    assert!(cured.stderr.contains("THINKING_DROPPED"));
    assert_eq!(
        sends_thinking(&Plan::print().run_later_on(cured.disk)),
        [false]
    );
}

#[test]
fn an_image_that_was_not_to_blame_is_sent_again() {
    let refusal = || refuse(400, "could not process image");
    let refused = Plan::print()
        .model([read("picture.png"), refusal(), refusal()])
        .run();
    assert!(tool_results(&refused)[0].contains("left out"));
    let next = Plan::print().run_later_on(refused.disk);
    assert!(!tool_results(&next)[0].contains("left out"));
}

#[test]
fn a_rate_limit_is_outlasted_for_minutes_and_no_longer() {
    let limited = |message: &str| Plan::print().model(vec![refuse(429, message); 12]).run();
    let run = limited("slow down");
    assert_eq!(
        (run.requests.len(), failure(&run)),
        (11, Some(Code::RateLimited))
    );
    assert!(
        (115_000..=160_000).contains(&run.elapsed_ms),
        "{}",
        run.elapsed_ms
    );
    assert_eq!(limited("try again in 10m1s").requests.len(), 1);
    assert_eq!(
        limited("exceeded your current quota, quotaId: RequestsPerDay")
            .requests
            .len(),
        1
    );
    assert_eq!(
        limited("exceeded your current quota, quotaId: RequestsPerMinute")
            .requests
            .len(),
        11
    );
    let run = Plan::print().model([refuse(429, "try again in 9m")]).run();
    assert!(run.code == Some(0) && run.elapsed_ms >= 540_000);
}
