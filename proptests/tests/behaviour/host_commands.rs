//! What a host changes while its session runs: `/clear`, `/compact`, settings and servers.

use bingo_proptests::model::{call, say};
use bingo_proptests::{Action, Plan, Run, Verdict};
use serde_json::{Value, json};

use crate::support::{
    bash, control, field, lines, prompt, prompt_with, responses, sent, system_lines, tool_results,
};

fn hosted(plan: Plan, actions: impl IntoIterator<Item = Action>) -> Run {
    plan.as_claude().client(Verdict::Ignore, actions).run()
}

fn apply(settings: &Value) -> Action {
    control(json!({"subtype": "apply_flag_settings", "settings": settings}))
}

fn set_servers(servers: &Value) -> Action {
    control(json!({"subtype": "mcp_set_servers", "servers": servers}))
}

#[test]
fn clear_starts_another_session_under_the_same_rules() {
    let plan = Plan::hosted()
        .bypassing()
        .model([say("one"), bash("touch a")]);
    let deny = apply(&json!({"permissions": {"deny": ["Bash(touch:*)"]}}));
    let run = hosted(plan, [deny, prompt("old"), prompt("/clear"), prompt("new")]);
    let sessions = field(&lines(&run, "result"), "session_id");
    assert!(sessions[0] != sessions[1] && sessions[1] == sessions[2]);
    assert_eq!(
        lines(&run, "conversation_reset")[0]["session_id"],
        *sessions[0]
    );
    assert_eq!(run.requests[1].user, "new\n");
    assert!(run.spawned.is_empty());
}

#[test]
fn compact_summarises_now_with_its_instructions() {
    let plan = Plan::hosted().model([say("first answer"), say("the gist")]);
    let run = hosted(
        plan,
        [prompt("a"), prompt("/compact be brief"), prompt("b")],
    );
    assert!(run.requests[1].user.contains("be brief"));
    let boundary = system_lines(&run, "compact_boundary")[0];
    assert_eq!(boundary["compact_metadata"]["trigger"], "manual");
    assert!(sent(&run).contains("the gist") && !sent(&run).contains("first answer"));
}

#[test]
fn a_command_is_a_prompt_if_it_is_verbatim_or_bingo_runs_under_its_own_name() {
    let verbatim = prompt_with("/clear", json!({"client_composed": true}));
    let plain = Plan::hosted().client(Verdict::Ignore, [prompt("/clear")]);
    for run in [hosted(Plan::hosted(), [verbatim]), plain.run()] {
        assert_eq!(run.requests[0].user, "/clear\n");
    }
}

#[test]
fn a_setting_binds_the_next_call_until_null_takes_it_back() {
    let steps = [bash("touch a"), say("no"), bash("touch b")];
    let actions = [
        apply(&json!({"permissions": {"deny": ["Bash"]}})),
        prompt("one"),
        apply(&json!({"permissions": null})),
        prompt("two"),
    ];
    let run = hosted(Plan::hosted().bypassing().model(steps), actions);
    assert_eq!(run.spawned, ["touch b"]);
}

#[test]
fn a_setting_that_cannot_be_kept_is_refused_by_name() {
    let wrong = apply(&json!({"permissions": {"deny": ["Bash(rm"]}}));
    let run = hosted(Plan::hosted(), [wrong, prompt("go")]);
    assert!(responses(&run)[0].to_string().contains("Bash(rm"));
    assert_eq!(run.code, Some(0));
}

#[test]
fn a_hosts_servers_come_and_go_between_requests() {
    let steps = [say("none"), call("mcp__side__note", json!({}))];
    let actions = [
        prompt("one"),
        set_servers(&json!({"side": {"command": "modern-server"}, "bad": 7})),
        prompt("two"),
        set_servers(&json!({})),
        prompt("three"),
    ];
    let run = hosted(Plan::hosted().bypassing().model(steps), actions);
    let changes = responses(&run);
    assert!(changes[0]["added"] == json!(["side"]) && changes[0]["errors"]["bad"].is_string());
    assert_eq!(changes[1]["removed"], json!(["side"]));
    assert_eq!(tool_results(&run), ["noted 漢"]);
    assert!(!run.requests[3].tools.contains(&"mcp__side__note".into()));
}
