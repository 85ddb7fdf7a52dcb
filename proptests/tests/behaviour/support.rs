//! What the tests of several topics share.

use bingo_core::frame::{Code, TurnStatus};
use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call};
use bingo_proptests::{Action, Plan, Run};
use serde_json::{Value, json};

pub(crate) fn bash(command: &str) -> Step {
    call("Bash", json!({"command": command}))
}

pub(crate) fn ending(text: &str, ending: Ending) -> Step {
    Step::Reply(Reply::say(text), ending)
}

pub(crate) fn failure(run: &Run) -> Option<Code> {
    if let TurnStatus::Failed { error } = &run.state.last_turn.as_ref()?.status {
        Some(error.code)
    } else {
        None
    }
}

pub(crate) fn tool_results(run: &Run) -> Vec<&str> {
    run.requests.last().map_or(Vec::new(), |request| {
        request
            .results
            .iter()
            .map(|result| result.text.as_str())
            .collect()
    })
}

pub(crate) fn lines<'a>(run: &'a Run, kind: &str) -> Vec<&'a Value> {
    run.lines()
        .iter()
        .filter(|line| line["type"] == kind)
        .collect()
}

pub(crate) fn line(message: Value) -> Action {
    Action::Bytes(format!("{message}\n").into())
}

pub(crate) fn control(request: Value) -> Action {
    line(json!({"type": "control_request", "request_id": "r", "request": request}))
}

pub(crate) fn with_hook(plan: Plan, point: &str, command: &str) -> Plan {
    plan.with(|options| {
        options.settings.push(
            json!({"hooks": {point: [{"hooks": [{"type": "command", "command": command}]}]}})
                .to_string(),
        )
    })
}

pub(crate) fn with_server(plan: Plan, server: serde_json::Value) -> Plan {
    plan.with(|options| {
        options
            .mcp_config
            .push(json!({"mcpServers": {"side": server}}).to_string())
    })
}
