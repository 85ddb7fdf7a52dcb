//! What the tests of several topics share: steps for the model, actions for the client, changes to
//! a plan, and ways to read a run.

use bingo_core::frame::{Code, TurnStatus};
use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call};
use bingo_proptests::{Action, Plan, Run};
use serde_json::{Value, json};

/// The model runs a command. The simulator's `children.rs` says how each first word behaves.
pub(crate) fn bash(command: &str) -> Step {
    call("Bash", json!({"command": command}))
}

/// The model reads a file of the default disk, such as `notes.txt` or `picture.png`.
pub(crate) fn read(path: &str) -> Step {
    call("Read", json!({"file_path": path}))
}

/// The model calls the simulated server's tool. The simulator's `mcp.rs` lists what `then` may be.
pub(crate) fn note(then: &str) -> Step {
    call("mcp__side__note", json!({"then": then}))
}

/// The model starts a subagent, whose requests take the next steps of the same script.
pub(crate) fn agent(prompt: &str) -> Step {
    call("Agent", json!({"description": "d", "prompt": prompt}))
}

/// The model says `text`, and its stream then ends in this way.
pub(crate) fn ending(text: &str, ending: Ending) -> Step {
    Step::Reply(Reply::say(text), ending)
}

/// The client sends exactly this message.
pub(crate) fn line(message: Value) -> Action {
    Action::Bytes(format!("{message}\n").into())
}

/// The host sends a prompt whose text is also its `uuid`.
pub(crate) fn prompt(text: &str) -> Action {
    prompt_with(text, json!({}))
}

/// The same, as a line that has these fields too.
pub(crate) fn prompt_with(text: &str, mut fields: Value) -> Action {
    fields["type"] = "user".into();
    fields["uuid"] = text.into();
    fields["message"] = json!({"role": "user", "content": text});
    line(fields)
}

/// The host sends a control request.
pub(crate) fn control(request: Value) -> Action {
    line(json!({"type": "control_request", "request_id": "r", "request": request}))
}

/// Adds an MCP server called `side`, so that its tool is `mcp__side__note`.
pub(crate) fn with_server(mut plan: Plan, server: &Value) -> Plan {
    let config = json!({"mcpServers": {"side": server}});
    plan.options.mcp_config.push(config.to_string());
    plan
}

/// Why the last turn failed. `None` if it did not, or if there was no turn.
pub(crate) fn failure(run: &Run) -> Option<Code> {
    match &run.state.last_turn.as_ref()?.status {
        TurnStatus::Failed { error } => Some(error.code),
        _ => None,
    }
}

/// What the last request told the model of each of its calls, oldest first.
pub(crate) fn tool_results(run: &Run) -> Vec<&str> {
    let Some(request) = run.requests.last() else {
        return Vec::new();
    };
    let texts = request.results.iter().map(|result| result.text.as_str());
    texts.collect()
}

/// The lines of stdout whose `type` is `kind`.
pub(crate) fn lines<'a>(run: &'a Run, kind: &str) -> Vec<&'a Value> {
    run.lines()
        .iter()
        .filter(|line| line["type"] == kind)
        .collect()
}

/// The `system` lines of this `subtype`.
pub(crate) fn system_lines<'a>(run: &'a Run, subtype: &str) -> Vec<&'a Value> {
    let mut all = lines(run, "system");
    all.retain(|line| line["subtype"] == subtype);
    all
}

/// One field of each line.
pub(crate) fn field<'a>(lines: &[&'a Value], name: &str) -> Vec<&'a Value> {
    lines.iter().map(|line| &line[name]).collect()
}

/// The body of each control response, or its error.
pub(crate) fn responses(run: &Run) -> Vec<&Value> {
    let bodies = field(&lines(run, "control_response"), "response").into_iter();
    bodies
        .map(|it| it.get("error").unwrap_or(&it["response"]))
        .collect()
}

/// The system prompt of the last request, and then its conversation.
pub(crate) fn sent(run: &Run) -> String {
    let last = run.requests.last();
    last.map_or(String::new(), |it| it.system.clone() + &it.pieces.concat())
}
