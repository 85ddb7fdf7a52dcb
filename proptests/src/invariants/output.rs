//! The checks on stdout, stderr and the exit code.

use bingo_core::config::Format;
use serde_json::Value;

use crate::model::random::{BROKEN, ESCAPE};
use crate::{Fault, Plan, Run, Surface};

/// Batches, taken apart.
pub(super) fn messages(lines: &[Value]) -> Vec<&Value> {
    lines
        .iter()
        .flat_map(|line| {
            line.as_array()
                .map_or(std::slice::from_ref(line), Vec::as_slice)
        })
        .collect()
}

fn is_control(line: &Value) -> bool {
    line["type"]
        .as_str()
        .is_some_and(|kind| kind.starts_with("control_"))
}

/// stdout holds only what its format allows.
pub(super) fn check_shape(plan: &Plan, run: &Run) {
    if plan.surface == Surface::Terminal {
        return assert!(
            !(run.stdout.clone() + &run.stderr).contains(ESCAPE),
            "a control character reached the terminal"
        );
    }
    let is_diagnostic = |line: &str| {
        (line.starts_with("[error] code=") || line.starts_with("[notice] code="))
            && !line.contains(char::is_control)
    };
    assert!(
        run.stderr.lines().all(is_diagnostic),
        "stderr has a line of another kind: {}",
        run.stderr
    );
    let controls = run.lines().iter().filter(|line| is_control(line)).count();
    let allows = |line: &Value| match plan.run.format {
        _ if plan.surface == Surface::Rpc => messages(std::slice::from_ref(line))
            .iter()
            .all(|message| message["jsonrpc"] == "2.0"),
        _ if is_control(line) => plan.surface == Surface::Host,
        Format::Json => run.shown.len() == run.lines().len() - controls,
        _ => {
            matches!(
                line["type"].as_str(),
                Some("system" | "assistant" | "user" | "result" | "stream_event")
            ) && line["session_id"].is_string()
        }
    };
    if plan.run.format == Format::Text && plan.surface != Surface::Rpc {
        assert!(
            !run.stdout.contains(BROKEN) || !plan.steps.is_empty(),
            "half a reply reached stdout"
        );
        let has_failed = plan.surface == Surface::Print
            && matches!(run.code, Some(1 | 130))
            && !run.was_forced
            && run.fault != Some(Fault::TwoSignals);
        return assert!(
            !has_failed || run.stdout.is_empty(),
            "a failed run wrote an answer"
        );
    }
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
        run.lines().iter().all(allows),
        "stdout has a line of another kind: {}",
        run.stdout
    );
    assert!(
        run.fault != Some(Fault::StdoutFails) || run.code == Some(1),
        "stdout failed, and the run did not"
    );
}
