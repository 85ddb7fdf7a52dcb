//! Questions to a host, its answers, and the rules that they cannot get round.

use bingo_core::frame::Body;
use bingo_core::io::Op;
use bingo_proptests::model::{call, say};
use bingo_proptests::{Action, Disk, Plan, Run, Verdict};
use serde_json::{Value, json};

use crate::support::{bash, control, line, lines, tool_results};

/// The questions about calls that the host was asked.
fn questions(run: &Run) -> Vec<&Value> {
    run.lines()
        .iter()
        .filter(|line| line["request"]["subtype"] == "can_use_tool")
        .collect()
}

/// The model runs two commands. The host allows the first, with these updates, and then hangs up.
fn allow_first_with(updates: Value) -> Run {
    let steps = ["touch a", "touch b"].map(|command| call("Bash", json!({"command": command})));
    let plan = Plan::hosted().model(steps.into_iter().chain([say("done")]));
    // The answer needs the id of the question, so a first run tells what it will be.
    let dry_run = plan.clone().client(Verdict::Ignore, [Action::Prompt]).run();
    let answer = line(json!({
        "type": "control_response",
        "response": {
            "subtype": "success",
            "request_id": questions(&dry_run)[0]["request_id"],
            "response": {"behavior": "allow", "updatedPermissions": updates},
        },
    }));
    plan.client(Verdict::Ignore, [Action::Prompt, answer]).run()
}

/// An entry of `updatedPermissions`.
fn allow_touch() -> Value {
    let rule = json!({"toolName": "Bash", "ruleContent": "touch:*"});
    json!({"type": "addRules", "behavior": "allow", "rules": [rule]})
}

#[test]
fn an_interrupt_withdraws_the_open_question() {
    let run = Plan::hosted()
        .model([bash("touch x")])
        .client(Verdict::Ignore, [Action::Prompt, Action::Interrupt])
        .run();
    assert_eq!(
        lines(&run, "control_cancel_request")[0]["request_id"],
        lines(&run, "control_request")[0]["request_id"]
    );
    assert_eq!((run.code, run.spawned), (Some(130), vec![]));
}

#[test]
fn a_hosts_new_input_is_checked_against_the_deny_rules_and_journaled() {
    let plan = Plan::hosted()
        .model([bash("touch x")])
        .client(Verdict::Swap, [Action::Prompt]);
    let run = plan.run();
    assert_eq!(run.spawned, ["rm x"]);
    assert!(run.state.items.iter().any(
        |item| matches!(&item.body, Body::ToolCall { input, .. } if input["command"] == "rm x")
    ));
    let denying = plan.with(|options| options.disallowed_tools = vec!["Bash(rm:*)".into()]);
    assert_eq!(denying.run().spawned, [""; 0]);
}

#[test]
fn a_denial_with_interrupt_ends_the_turn_before_another_request() {
    let run = Plan::hosted()
        .model([bash("touch x")])
        .client(Verdict::DenyAndInterrupt, [Action::Prompt])
        .run();
    assert_eq!((run.code, run.requests.len()), (Some(130), 1));
}

#[test]
fn bypass_needs_leave_from_the_start() {
    let request = control(json!({"subtype": "set_permission_mode", "mode": "bypassPermissions"}));
    let mut plan = Plan::hosted().client(Verdict::Ignore, [request]);
    assert_eq!(plan.run().lines()[0]["response"]["subtype"], "error");
    plan.options.allow_bypass = true;
    assert_eq!(plan.run().lines()[0]["response"]["subtype"], "success");
}

#[test]
fn updated_permissions_hold_for_the_next_call_and_are_journaled() {
    let run = allow_first_with(json!([allow_touch()]));
    assert_eq!(run.spawned, ["touch a", "touch b"]);
    assert_eq!(questions(&run).len(), 1);
    let rules = run
        .state
        .config
        .kernel
        .session_rules
        .expect("the session's rules");
    assert_eq!(rules.allow, ["Bash(touch:*)"]);
}

#[test]
fn updated_permissions_apply_all_or_not_at_all() {
    for bad in [
        json!({"type": "setMode", "mode": "bypassPermissions"}),
        json!({"type": "makeCoffee"}),
    ] {
        let run = allow_first_with(json!([allow_touch(), bad]));
        assert_eq!(run.spawned, ["touch a"]);
        assert!(
            run.stderr.contains("updatedPermissions are passed over"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn settings_do_not_change_the_tools_of_a_resumed_session() {
    let first = Plan::print()
        .with(|options| options.tools = Some("Read,Write".into()))
        .run();
    let settings = json!({"permissions": {"allow": ["Bash"], "deny": ["Write"]}}).to_string();
    let next = Plan::print()
        .bypassing()
        .model([call("Write", json!({"file_path": "a", "content": ""}))])
        .with(|options| options.settings.push(settings))
        .run_on(first.disk);
    assert_eq!(next.requests[0].prefix_hash, first.requests[0].prefix_hash);
    assert!(next.written.is_empty());
}

#[test]
fn a_runtime_that_cannot_read_the_settings_runs_nothing_without_them() {
    let plan = Plan::print().bypassing().model([bash("rm x")]);
    let bare = Disk {
        lacks: |op| matches!(op, Op::Decode { .. }),
        ..Disk::default()
    };
    assert_eq!(plan.run_on(bare.clone()).spawned, ["rm x"]);
    for path in [
        "/home/.config/bingo/settings.json",
        "/project/.bingo/settings.json",
    ] {
        let mut disk = bare.clone();
        disk.files.insert(
            path.into(),
            r#"{"permissions": {"deny": ["Bash(rm:*)"]}}"#.into(),
        );
        let run = plan.run_on(disk);
        assert_eq!((run.code, run.requests.len()), (Some(1), 0));
        assert!(run.stderr.contains(path), "{}", run.stderr);
    }
}

#[test]
fn git_is_free_only_once_its_repository_is_known_to_name_no_program() {
    let steps = ["git status", "git -C vendor diff", "git -C stuck log"].map(bash);
    let run = Plan::print().model(steps).run();
    assert_eq!(run.spawned, ["git status"]);
    let told = tool_results(&run);
    assert!(told[1].contains("sets diff.external"), "{told:?}");
    assert!(told[2].contains("cannot be checked"), "{told:?}");
    assert!((10_000..20_000).contains(&run.elapsed_ms));
}

#[test]
fn a_runtime_that_cannot_list_a_directory_asks_about_globs() {
    let plan = Plan::print().model(["cat notes.txt", "cat *.txt"].map(bash));
    assert_eq!(plan.run().spawned.len(), 2);
    let older = Disk {
        lacks: |op| matches!(op, Op::Scan(_)),
        ..Disk::default()
    };
    assert_eq!(plan.run_on(older).spawned, ["cat notes.txt"]);
}

#[test]
fn a_denial_tells_the_model_which_commands_are_allowed() {
    let run = Plan::print()
        .with(|options| options.allowed_tools = vec!["Bash(make test:*),Read".into()])
        .model([bash("npm test")])
        .run();
    let told = tool_results(&run)[0];
    assert!(told.ends_with("allow: Bash(make test:*)."), "{told}");
}
