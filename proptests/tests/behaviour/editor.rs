//! `bingo acp`, as an editor sees it.

use bingo_proptests::model::{Api, Ending, Step, call, refuse, say};
use bingo_proptests::{Action, Plan, Run, SESSION, Surface, Verdict, fuzz};
use serde_json::{Value, json};

use crate::support::{
    agent, bash, ending, field, line, note, read, sent, tool_results, with_server,
};

/// An editor that sends one prompt, to a model that takes these steps.
fn editor(verdict: Verdict, steps: impl IntoIterator<Item = Step>) -> Plan {
    Plan::new(Surface::Acp)
        .model(steps)
        .client(verdict, [Action::Prompt])
}

/// A request about the session, whose id is its method.
fn request(method: &str, mut params: Value) -> Action {
    params["sessionId"] = SESSION.into();
    line(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}))
}

fn response<'a>(run: &'a Run, method: &str) -> &'a Value {
    run.lines()
        .iter()
        .rfind(|it| it["id"] == method)
        .expect("it is answered")
}

fn updates<'a>(run: &'a Run, kind: &str) -> Vec<&'a Value> {
    let all = run.lines().iter().map(|it| &it["params"]["update"]);
    all.filter(|it| it["sessionUpdate"] == kind).collect()
}

fn text(run: &Run, kind: &str) -> String {
    updates(run, kind)
        .iter()
        .filter_map(|it| it["content"]["text"].as_str())
        .collect()
}

fn stop_reasons(run: &Run) -> Vec<&str> {
    run.lines()
        .iter()
        .filter_map(|it| it["result"]["stopReason"].as_str())
        .collect()
}

fn asked<'a>(run: &'a Run, method: &str) -> Vec<&'a Value> {
    run.lines()
        .iter()
        .filter(|it| it["method"] == method)
        .map(|it| &it["params"])
        .collect()
}

#[test]
fn an_answer_is_streamed_once_and_replayed_by_a_later_process() {
    let plan = editor(Verdict::Deny, [read("notes.txt"), say("all well")]);
    let first = plan.run();
    assert_eq!(
        (text(&first, "agent_message_chunk"), stop_reasons(&first)),
        ("all well".into(), vec!["end_turn"])
    );
    assert_eq!(text(&first, "user_message_chunk"), "");
    assert_eq!(updates(&first, "usage_update").len(), 2);

    let later = Plan::new(Surface::Acp).run_later_on(first.disk);
    assert!(text(&later, "user_message_chunk").starts_with("prompt "));
    assert_eq!(text(&later, "agent_message_chunk"), "all well");
    let call = updates(&later, "tool_call")[0];
    assert_eq!(
        (&call["kind"], &call["status"]),
        (&json!("read"), &json!("completed"))
    );
    assert_eq!(call["locations"], json!([{"path": "/project/notes.txt"}]));
}

#[test]
fn a_session_of_the_command_line_is_carried_on() {
    let failed = Plan::print().model([refuse(400, "no")]).run();
    let run = editor(Verdict::Deny, [say("now")]).run_later_on(failed.disk);
    assert_eq!(
        (run.journals.len(), text(&run, "user_message_chunk")),
        (1, "go".into())
    );
    assert_eq!(stop_reasons(&run), ["end_turn"]);
}

#[test]
fn only_a_selected_allow_runs_a_tool() {
    for (verdict, runs, reason) in [
        (Verdict::Allow, 1, "end_turn"),
        (Verdict::Deny, 0, "end_turn"),
        (Verdict::Malformed, 0, "end_turn"),
        (Verdict::DenyAndInterrupt, 0, "cancelled"),
        (Verdict::Ignore, 0, "cancelled"),
    ] {
        let run = editor(verdict, [bash("touch x"), say("done")]).run();
        assert_eq!(
            (run.spawned.len(), stop_reasons(&run)),
            (runs, vec![reason]),
            "{verdict:?}"
        );
    }
}

#[test]
fn allowing_always_asks_once() {
    let run = editor(
        Verdict::Allow,
        [bash("touch x"), bash("touch x"), say("done")],
    )
    .run();
    let questions = asked(&run, "session/request_permission");
    assert_eq!((questions.len(), run.spawned.len()), (1, 2));
    assert!(
        questions[0]["options"][1]["name"]
            .as_str()
            .unwrap()
            .contains("Bash(touch")
    );
}

#[test]
fn a_subagent_shows_its_calls_and_questions_and_not_its_words() {
    let run = editor(
        Verdict::Allow,
        [agent("p"), bash("touch x"), say("inner"), say("outer")],
    )
    .run();
    assert_eq!(
        field(&updates(&run, "tool_call"), "kind"),
        ["think", "execute"]
    );
    assert_eq!(
        asked(&run, "session/request_permission")[0]["sessionId"],
        run.state.summary.id
    );
    assert_eq!(text(&run, "agent_message_chunk"), "outer");
}

#[test]
fn an_edit_is_two_texts_and_a_todo_list_is_a_plan() {
    let write = |path, content| call("Write", json!({"file_path": path, "content": content}));
    let todos = json!({"todos": [{"content": "a", "status": "pending", "activeForm": "b"}]});
    let steps = [
        write("new.txt", "one\n"),
        write("new.txt", "two\n"),
        call("TodoWrite", todos),
        say("done"),
    ];
    let run = editor(Verdict::Allow, steps).run();
    let questions = asked(&run, "session/request_permission");
    let diffs = Vec::from_iter(questions.iter().map(|it| &it["toolCall"]["content"][0]));
    assert_eq!(field(&diffs, "oldText"), [&Value::Null, &json!("one\n")]);
    assert_eq!(field(&diffs, "newText"), ["one\n", "two\n"]);
    let entries = json!([{"content": "a", "priority": "medium", "status": "pending"}]);
    assert_eq!(updates(&run, "plan")[0]["entries"], entries);
}

#[test]
fn a_patch_says_what_it_deletes_and_moves() {
    let patch = "*** Begin Patch\n*** Delete File: a\n*** Update File: b\n*** Move to: c\n@@\n-x\n+y\n*** End Patch";
    let plan = editor(
        Verdict::Deny,
        [call("apply_patch", json!({"input": patch})), say("done")],
    );
    let run = plan
        .on(Api::Responses)
        .with_files(&[("a", "x\n"), ("b", "x\n")])
        .run();
    let call = &asked(&run, "session/request_permission")[0]["toolCall"];
    assert_eq!(
        call["title"],
        "Delete /project/a, Edit /project/c, Move /project/b to /project/c"
    );
    assert_eq!(call["content"][0]["content"]["text"], "Delete /project/a");
    assert_eq!(
        call["content"][1],
        json!({"type": "diff", "path": "/project/c", "oldText": "x", "newText": "y"})
    );
}

#[test]
fn the_default_effort_beats_the_settings() {
    let choose = request(
        "session/set_config_option",
        json!({"configId": "effort", "value": "default"}),
    );
    let plan =
        Plan::new(Surface::Acp).with(|it| it.settings.push(json!({"effort": "high"}).to_string()));
    let run = plan.client(Verdict::Deny, [choose]).run();
    let options = &response(&run, "session/set_config_option")["result"]["configOptions"];
    assert_eq!(options[2]["currentValue"], "default");
}

#[test]
fn each_end_of_a_turn_has_its_stop_reason_or_error() {
    let looping = editor(Verdict::Deny, [read("notes.txt"), read("notes.txt")]);
    let limited = looping.clone().with(|it| it.max_turns = Some(1));
    assert_eq!(stop_reasons(&limited.run()), ["max_turn_requests"]);
    let spent = looping.priced().with(|it| it.max_budget_usd = Some(0.0001));
    assert_eq!(stop_reasons(&spent.run()), ["max_tokens"]);
    for (status, code) in [(401, -32000), (400, -32603)] {
        let run = editor(Verdict::Deny, [refuse(status, "no")]).run();
        assert_eq!(run.lines().last().unwrap()["error"]["code"], code);
    }
}

#[test]
fn a_retried_answer_goes_on_under_a_new_message() {
    let mut plan = editor(Verdict::Deny, [ending("half", Ending::Cut), say("whole")]);
    plan.outwaits_timers = true;
    let run = plan.run();
    let messages = field(&updates(&run, "agent_message_chunk"), "messageId");
    assert_ne!(messages.first(), messages.last());
    assert_eq!(stop_reasons(&run), ["end_turn"]);
}

#[test]
fn a_cancel_ends_the_running_prompt_and_no_later_one() {
    let actions = [
        Action::Interrupt,
        Action::Prompt,
        Action::Prompt,
        Action::Interrupt,
    ];
    let run = editor(Verdict::Ignore, [bash("touch x"), say("next")])
        .client(Verdict::Ignore, actions)
        .run();
    assert_eq!(stop_reasons(&run), ["cancelled", "end_turn"]);
}

#[test]
fn mentions_and_selections_reach_the_model() {
    let blocks = json!([
        {"type": "text", "text": "see"},
        {"type": "resource_link", "uri": "file:///project/a%20b.txt", "name": "a b.txt"},
        {"type": "resource", "resource": {"uri": "file:///project/c#L1", "text": "unsaved"}},
    ]);
    let prompt = request("session/prompt", json!({"prompt": blocks}));
    let run = Plan::new(Surface::Acp)
        .client(Verdict::Deny, [prompt])
        .run();
    for words in ["see /project/a b.txt", "file:///project/c#L1", "unsaved"] {
        assert!(sent(&run).contains(words), "{words}");
    }
}

#[test]
fn the_setters_take_only_what_was_offered() {
    let actions = [
        request("session/set_mode", json!({"modeId": "bypassPermissions"})),
        request(
            "session/set_config_option",
            json!({"configId": "mode", "value": "dontAsk"}),
        ),
        Action::Prompt,
    ];
    let run = editor(Verdict::Allow, [bash("touch x"), say("done")])
        .client(Verdict::Allow, actions)
        .run();
    assert_eq!(response(&run, "session/set_mode")["error"]["code"], -32602);
    assert_eq!(
        field(&updates(&run, "current_mode_update"), "currentModeId"),
        ["dontAsk"]
    );
    assert!(run.spawned.is_empty() && asked(&run, "session/request_permission").is_empty());
}

#[test]
fn a_form_goes_only_to_an_editor_that_takes_forms() {
    for takes_forms in [true, false] {
        let plan = editor(Verdict::Allow, [note("ask"), say("done")]).bypassing();
        let mut plan = with_server(plan, &json!({"command": "legacy-server"}));
        plan.run.host_answers = takes_forms;
        let run = plan.run();
        assert_eq!(
            asked(&run, "elicitation/create").len(),
            usize::from(takes_forms)
        );
        assert_eq!(tool_results(&run)[0].contains("main"), takes_forms);
    }
}

#[test]
fn a_deleted_session_is_gone() {
    let place = json!({"cwd": "/project", "mcpServers": []});
    let actions = [
        Action::Prompt,
        request("session/delete", json!({})),
        request("session/load", place),
    ];
    let run = Plan::new(Surface::Acp).client(Verdict::Deny, actions).run();
    assert_eq!(response(&run, "session/load")["error"]["code"], -32002);
    assert!(run.journals.is_empty());
}

#[test]
fn no_line_ends_the_agent() {
    fuzz::acp_lines(b"{\n[]\n[1]\n{\"id\":7,\"result\":1}\n{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"session/prompt\"}\n\xff");
}

#[test]
fn a_session_that_is_loaded_again_shows_its_subagents_open_calls() {
    let load = request("session/load", json!({"cwd": "/project", "mcpServers": []}));
    let run = Plan::new(Surface::Acp)
        .model([agent("dig"), bash("touch a")])
        .client(Verdict::Ignore, [Action::Prompt, load, Action::Interrupt])
        .run();
    let mut calls = updates(&run, "tool_call");
    calls.retain(|it| it["rawInput"]["command"] == "touch a");
    assert_eq!(field(&calls, "status"), ["pending", "pending"]);
}
