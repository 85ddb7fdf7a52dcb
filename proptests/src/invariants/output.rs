//! The checks on the form of stdout and stderr: each holds only what its surface and format allow,
//! even if the run was cut short.

use bingo_core::config::Format;
use serde_json::Value;

use crate::model::random::{BROKEN, ESCAPE};
use crate::{Fault, Plan, Run, Surface};

pub(super) fn check(plan: &Plan, run: &Run) {
    if plan.surface == Surface::Terminal {
        assert!(
            !format!("{}{}", run.stdout, run.stderr).contains(ESCAPE),
            "a control character reached the terminal"
        );
        return;
    }
    assert!(
        run.stderr.lines().all(is_diagnostic),
        "stderr has a line of another kind: {}",
        run.stderr
    );
    if plan.run.format == Format::Text && !plan.surface.is_server() {
        check_text(plan, run);
    } else {
        check_json_lines(plan, run);
    }
}

/// As text, stdout is the answer or nothing.
fn check_text(plan: &Plan, run: &Run) {
    // A host's hook may be told of an error, which quotes a refusal.
    let is_answer = |line: &&str| !line.starts_with(r#"{"type":"control_"#);
    let mut answers = run.stdout.lines().filter(is_answer);
    // A script may say anything, so the word means a broken reply only from the random model.
    assert!(
        !answers.any(|it| it.contains(BROKEN)) || !plan.steps.is_empty(),
        "half a reply reached stdout"
    );
    let has_failed = plan.surface == Surface::Print
        && matches!(run.code, Some(1 | 130))
        && !run.was_forced
        && run.fault != Some(Fault::TwoSignals);
    assert!(
        !has_failed || run.stdout.is_empty(),
        "a failed run wrote an answer"
    );
}

fn check_json_lines(plan: &Plan, run: &Run) {
    // JSON allows these in a string, but some readers split lines at them.
    assert!(
        !run.stdout.contains(['\u{2028}', '\u{2029}']),
        "a line separator is not escaped"
    );
    assert_eq!(
        run.stdout.lines().count(),
        run.lines().len(),
        "stdout has a line that is not JSON"
    );
    assert!(
        has_only_its_protocol(plan, run),
        "stdout has a line of another kind: {}",
        run.stdout
    );
    assert!(
        run.fault != Some(Fault::StdoutFails) || run.code == Some(1),
        "stdout failed, and the run did not"
    );
}

fn has_only_its_protocol(plan: &Plan, run: &Run) -> bool {
    if plan.surface.is_server() {
        let messages = messages(run.lines());
        return messages.iter().all(|message| message["jsonrpc"] == "2.0");
    }
    let (controls, others): (Vec<&Value>, Vec<&Value>) =
        run.lines().iter().partition(|line| is_control(line));
    if !controls.is_empty() && plan.surface != Surface::Host {
        return false;
    }
    match plan.run.format {
        // Every other line is a frame.
        Format::Json => others.is_empty() || others.len() == run.shown.len(),
        _ => others
            .into_iter()
            .all(|line| is_stream_json(line) || is_claudes_own(plan, line)),
    }
}

/// JSON-RPC lines, with each batch taken apart.
pub(super) fn messages(lines: &[Value]) -> Vec<&Value> {
    let mut messages = Vec::new();
    for line in lines {
        match line {
            Value::Array(batch) => messages.extend(batch),
            message => messages.push(message),
        }
    }
    messages
}

fn is_diagnostic(line: &str) -> bool {
    (line.starts_with("[error] code=") || line.starts_with("[notice] code="))
        && !line.contains(char::is_control)
}

fn is_control(line: &Value) -> bool {
    line["type"]
        .as_str()
        .is_some_and(|kind| kind.starts_with("control_"))
}

fn is_claudes_own(plan: &Plan, line: &Value) -> bool {
    (plan.run.as_claude && line["type"] == "conversation_reset")
        || (plan.run.mirror && line["type"] == "transcript_mirror")
}

fn is_stream_json(line: &Value) -> bool {
    let is_known = matches!(
        line["type"].as_str(),
        Some("system" | "assistant" | "user" | "result" | "stream_event")
    );
    is_known && line["session_id"].is_string()
}
