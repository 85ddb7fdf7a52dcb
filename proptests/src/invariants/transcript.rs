//! The checks on what `bingo-claude` keeps for the SDKs: a transcript says what the journal does.

use bingo_core::frame::{Body, Item, Part, SessionState, Status};
use serde_json::Value;

use crate::bytes::lines;
use crate::{Fault, Plan, Run};

/// Where the simulated project's are.
pub(crate) const FOLDER: &str = "/home/.claude/projects/-project";

pub(super) fn check(plan: &Plan, run: &Run) {
    let files = Vec::from_iter(
        run.disk
            .files
            .iter()
            .filter(|(path, _)| path.starts_with(FOLDER)),
    );
    if !plan.run.as_claude || plan.surface.is_server() {
        return assert!(files.is_empty(), "plain bingo has written a transcript");
    }
    if !plan.run.mirror {
        return;
    }
    for line in run
        .lines()
        .iter()
        .filter(|it| it["type"] == "transcript_mirror")
    {
        let entry = &line["entries"][0];
        let file = files.iter().find(|(path, _)| line["filePath"] == **path);
        let written = file
            .map(|(_, bytes)| String::from_utf8_lossy(bytes))
            .unwrap_or_default();
        assert!(
            entry["uuid"]
                .as_str()
                .is_none_or(|uuid| written.contains(uuid)),
            "{entry} is mirrored before it is written"
        );
    }
}

/// For a second run, which has mended whatever the first left unwritten.
pub(super) fn check_agrees(first: &Run, next: &Run) {
    let Some(bytes) = next
        .disk
        .files
        .get(&format!("{FOLDER}/{}.jsonl", next.state.summary.id))
    else {
        return;
    };
    let entries = lines(bytes).filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let messages = Vec::from_iter(entries.filter(|it| it["uuid"].is_string()));
    for pair in messages.windows(2) {
        assert_eq!(
            pair[1]["parentUuid"], pair[0]["uuid"],
            "the chain is broken"
        );
    }
    // A power cut takes from the journal alone, so a call may get a second result there.
    if first.fault == Some(Fault::PowerCut) {
        return;
    }
    let blocks = |kind: &str| {
        let first = messages.iter().map(|it| &it["message"]["content"][0]);
        first.filter(|block| block["type"] == kind).count()
    };
    let calls = next
        .state
        .items
        .iter()
        .filter(|it| matches!(it.body, Body::ToolCall { .. }))
        .count();
    assert_eq!((blocks("tool_use"), blocks("tool_result")), (calls, calls));
}

/// For a session that has been resumed from its transcript alone.
pub(crate) fn check_carried_over(before: &SessionState, after: &SessionState) {
    let said = |state: &SessionState| {
        // A transcript does not say that an answer was cut short.
        let is_sent = |it: &&Item| {
            it.status == Status::Completed || matches!(it.body, Body::Assistant { .. })
        };
        let sent = state.items.iter().filter(is_sent);
        Vec::from_iter(sent.filter_map(|item| match &item.body {
            Body::User { parts, .. } => Some(parts.clone()),
            Body::Assistant { text, .. } if !text.is_empty() => {
                Some(vec![Part::Text { text: text.clone() }])
            }
            Body::ToolCall {
                output: Some(output),
                ..
            } => Some(output.parts.clone()),
            _ => None,
        }))
    };
    let texts = |state| {
        let is_text = |it: &Part| matches!(it, Part::Text { text } if !text.trim().is_empty());
        Vec::from_iter(said(state).into_iter().flatten().filter(is_text))
    };
    assert!(
        before.compacted.is_some() || texts(after).starts_with(&texts(before)),
        "the transcript has lost something:\n{:?}\n{:?}",
        texts(before),
        texts(after),
    );
}
