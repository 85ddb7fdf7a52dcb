//! Subagents and background commands as tasks: one end each, and what the model is told of it.

use bingo_proptests::model::{Step, call, say};
use bingo_proptests::{Action, Plan, Run, Verdict};
use serde_json::{Value, json};

use crate::support::{agent, bash, field, lines, sent, system_lines, tool_results};

fn in_background(command: &str) -> Step {
    call(
        "Bash",
        json!({"command": command, "run_in_background": true}),
    )
}

fn background_agent() -> Step {
    let task = json!({"description": "d", "prompt": "dig", "run_in_background": true});
    call("Agent", task)
}

fn hosted(steps: impl IntoIterator<Item = Step>, then: &[Action]) -> Run {
    let actions = [&[Action::Prompt], then].concat();
    let plan = Plan::hosted().as_claude().bypassing().model(steps);
    plan.client(Verdict::Ignore, actions).run()
}

fn statuses(run: &Run) -> Vec<&Value> {
    field(&system_lines(run, "task_notification"), "status")
}

#[test]
fn a_command_ends_as_its_exit_code_says_and_the_model_is_told() {
    for (command, status) in [("say hi", "completed"), ("mkdir x", "failed")] {
        let run = hosted([in_background(command), bash("sleep 1")], &[]);
        assert_eq!(statuses(&run), [status]);
        let id = &system_lines(&run, "task_started")[0]["task_id"];
        let told = &run.requests.last().unwrap().user;
        assert!(told.contains(id.as_str().unwrap()), "{told}");
    }
}

#[test]
fn a_command_that_is_stopped_or_left_running_starts_no_turn() {
    for then in [&[Action::StopTask][..], &[]] {
        let run = hosted([in_background("sleep 1")], then);
        assert_eq!(statuses(&run), ["stopped"]);
        assert_eq!((lines(&run, "result").len(), run.code), (1, Some(0)));
    }
}

#[test]
fn a_background_subagent_outlives_its_turn_and_its_answer_starts_another() {
    // The subagent's request is the third, and its command ends only by its timeout.
    let steps = [
        background_agent(),
        say("started"),
        bash("sleep 1"),
        say("gold"),
    ];
    let run = hosted(steps, &[]);
    let results = lines(&run, "result");
    assert_eq!(results[0]["result"], "started");
    assert_eq!(results[1]["origin"]["kind"], "task-notification");
    assert_eq!(
        system_lines(&run, "task_notification")[0]["summary"],
        "gold"
    );
    assert!(sent(&run).contains("gold"));
}

#[test]
fn an_interrupt_stops_a_subagent() {
    let run = hosted([agent("dig"), bash("sleep 1")], &[Action::Interrupt]);
    assert_eq!(statuses(&run), ["stopped"]);
}

#[test]
fn where_no_turn_could_follow_a_subagent_stays_in_the_foreground() {
    let run = Plan::print().model([background_agent(), say("gold")]).run();
    assert_eq!(tool_results(&run), ["gold"]);
}

#[test]
fn a_task_that_a_turns_last_call_starts_is_reported_before_the_result() {
    // The first waits for a scratch directory, so only the second starts as the turn ends.
    let steps = [in_background("sleep 1"), in_background("sleep 2")];
    let plan = Plan::hosted().as_claude().bypassing().model(steps);
    let plan = plan.with(|it| it.max_turns = Some(2));
    let run = plan.client(Verdict::Ignore, [Action::Prompt]).run();
    let place =
        |key: &str, value: &str| run.lines().iter().rposition(|it| it[key] == value).unwrap();
    assert!(place("subtype", "task_started") < place("type", "result"));
}
