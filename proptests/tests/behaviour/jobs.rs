//! `--job`, and carrying an unfinished turn on. The simulation kills jobs at random.

use bingo_core::config::Format;
use bingo_core::frame::Code;
use bingo_proptests::model::{Ending, call, refuse, say};
use bingo_proptests::{Action, Disk, Fault, Plan, Run, Surface, Verdict};
use serde_json::json;

use crate::support::{agent, ending, failure, line, lines, read, sent, system_lines};

fn job(key: &str) -> Plan {
    let mut plan = Plan::print();
    plan.run.job = Some(key.into());
    plan
}

/// The first run that is killed after it has made this many requests.
fn killed_after(plan: &Plan, requests: usize, disk: &Disk) -> Run {
    let killed = (0..).map(|steps| {
        plan.clone()
            .injecting(Fault::Crash, steps)
            .run_on(disk.clone())
    });
    killed
        .into_iter()
        .find(|run| run.requests.len() == requests)
        .expect("the search goes on until it finds one")
}

#[test]
fn what_a_killed_subagent_spent_counts_in_the_next_attempt() {
    let steps = [
        agent("look"),
        read("notes.txt"),
        read("notes.txt"),
        read("notes.txt"),
    ];
    let plan = job("a").priced().model(steps);
    let disk = killed_after(&plan, 4, &Disk::default()).disk;
    let within = |tokens| {
        job("a")
            .with(|it| it.max_total_tokens = Some(tokens))
            .run_on(disk.clone())
    };
    assert_eq!(failure(&within(300)), Some(Code::TurnBudgetExhausted));
    assert_eq!(within(400).code, Some(0));
    let mut poor = job("a")
        .priced()
        .with(|it| it.max_budget_usd = Some(0.0001));
    poor.run.format = Format::StreamJson;
    let run = poor.run_on(disk);
    assert!(
        run.requests.is_empty() && lines(&run, "result")[0]["subtype"] == "error_max_budget_usd"
    );
}

#[test]
fn a_job_that_was_killed_in_its_stop_hook_is_not_asked_again() {
    let hooks =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "hook-hang"}]}]}});
    let plan = job("a")
        .model([say("the answer")])
        .with(|it| it.settings = vec![hooks.to_string()]);
    let killed = (0..).map(|steps| plan.clone().injecting(Fault::Crash, steps).run());
    let has_answered = |run: &Run| format!("{:?}", run.frames()).contains("answered: true");
    let next = job("a").run_on(killed.into_iter().find(has_answered).unwrap().disk);
    assert_eq!(
        (next.stdout.as_str(), next.requests.len()),
        ("the answer\n", 0)
    );
    assert_eq!(
        sent(&Plan::print().run_on(next.disk))
            .matches("the answer")
            .count(),
        1
    );
}

#[test]
fn half_an_answer_is_asked_for_whole() {
    let first = job("a")
        .model([ending("half", Ending::TokenLimit), refuse(400, "no")])
        .run();
    let next = job("a").model([say("whole")]).run_on(first.disk);
    assert!(next.stdout == "whole\n" && sent(&next).contains("final answer whole"));
}

#[test]
fn a_job_is_carried_on_after_a_later_one_of_its_session() {
    let failed = job("a").model([refuse(400, "no")]).run();
    let later = job("b").model([say("second")]).run_on(failed.disk);
    let again = job("a").model([say("first")]).run_on(later.disk);
    assert!(again.stdout == "first\n" && sent(&again).contains("before the last 1 of"));
    assert_eq!(job("b").run_on(again.disk).stdout, "second\n");
}

#[test]
fn a_completed_job_refuses_another_prompt_and_a_schema_that_it_never_had() {
    let disk = job("a").run().disk;
    let mut other = job("a");
    other.run.images = vec!["picture.png".into()];
    let typed = job("a").with(|it| it.json_schema = Some("{}".into()));
    for plan in [other, typed] {
        let run = plan.run_on(disk.clone());
        assert!(
            run.stderr.contains("INVALID_INPUT msg=the job a ") && run.disk.files == disk.files
        );
    }
}

#[test]
fn a_completed_job_refuses_a_schema_that_its_answer_does_not_fit() {
    let typed = job("a").with(|it| it.json_schema = Some(r#"{"type":"object"}"#.into()));
    let answer = call("StructuredOutput", json!({"valid": true}));
    let mut disk = typed.clone().model([answer]).run().disk;
    assert_eq!(typed.run_on(disk.clone()).code, Some(0));
    // The simulator's validator looks only at the value.
    for bytes in disk.files.values_mut() {
        *bytes = String::from_utf8_lossy(bytes)
            .replace(r#""valid":true"#, r#""valid":false"#)
            .into();
    }
    assert!(
        typed
            .run_on(disk)
            .stderr
            .contains("does not fit this schema")
    );
}

#[test]
fn replies_that_break_use_up_a_jobs_tokens() {
    let plan = job("a")
        .with(|it| it.max_total_tokens = Some(150))
        .model(vec![ending("half", Ending::Cut); 9]);
    let first = plan.run();
    assert_eq!(first.requests.len(), 2);
    let next = plan.run_on(first.disk);
    assert!(next.requests.is_empty() && failure(&next) == Some(Code::TurnBudgetExhausted));
}

#[test]
fn a_client_carries_a_failed_turn_on_once() {
    let failed = Plan::print().model([refuse(400, "no")]).run();
    let carry_on = |intent: &str| {
        let params = json!({"session": failed.state.summary.id, "intent": intent});
        line(json!({"jsonrpc": "2.0", "method": "session/continue", "params": params}))
    };
    let actions = [Action::Ask, carry_on("a"), carry_on("a"), carry_on("b")];
    let run = Plan::new(Surface::Rpc)
        .client(Verdict::Ignore, actions)
        .run_on(failed.disk.clone());
    assert_eq!((run.requests.len(), failure(&run)), (1, None));
    assert!(run.requests[0].pieces == failed.requests[0].pieces && run.stdout.contains("rejected"));
}

#[test]
fn a_job_that_took_two_attempts_is_shown_again_with_its_model_and_no_open_task() {
    let start = call(
        "Bash",
        json!({"command": "sleep 1", "run_in_background": true}),
    );
    let mut plan = job("a").as_claude().bypassing().model([start]);
    plan.run.format = Format::StreamJson;
    let first = job("a").model([refuse(401, "no")]).run();
    let second = plan.run_on(first.disk);
    assert_eq!(system_lines(&second, "task_started").len(), 1);
    let again = plan.run_on(second.disk.clone());
    assert!(again.requests.is_empty() && system_lines(&again, "task_started").is_empty());
    let message = |run| &lines(run, "assistant")[0]["message"];
    assert_eq!(message(&again), message(&second));
}
