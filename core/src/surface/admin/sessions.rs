//! `bingo sessions`: lists and transcripts, for a person or for `cut`.

use super::Printout;
use crate::config::Environment;
use crate::frame::{Body, Item, Part, SessionState, TurnStatus};
use crate::journal::{self, id_of};
use crate::kernel::{Listed, overview};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::tool;
use crate::util::path;
use crate::util::text::{head, one_line};

/// `bingo sessions list`.
pub(super) fn list_sessions(sessions: Vec<Listed>, json: bool) -> Printout {
    if json {
        Printout::Rows(sessions.into_iter().map(json_row).collect())
    } else {
        Printout::Text(sessions.iter().map(session_row).collect())
    }
}

fn json_row(listed: Listed) -> Value {
    let mut row = json!(listed.summary);
    let more = [
        ("lastTurn", json!(listed.last_turn)),
        ("unfinished", listed.is_unfinished.into()),
        ("costUsd", json!(listed.cost_usd)),
        ("filesChanged", listed.files.into()),
    ];
    for (key, value) in more.into_iter().filter(|(_, value)| !value.is_null()) {
        row[key] = value;
    }
    row
}

/// How a session's last turn ended, in a word, and why.
fn outcome(listed: &Listed) -> (&'static str, String) {
    match listed.last_turn.as_ref().map(|turn| &turn.status) {
        _ if listed.is_unfinished => (
            "unfinished",
            "it is running, or its process was killed".into(),
        ),
        None => ("-", String::new()),
        Some(TurnStatus::Completed) => ("completed", String::new()),
        Some(TurnStatus::Failed { error }) => {
            ("failed", format!("{}: {}", error.code, error.message))
        }
        Some(TurnStatus::Interrupted { reason }) => (
            "interrupted",
            json!(reason).as_str().unwrap_or_default().into(),
        ),
        Some(TurnStatus::Unknown) => ("unknown", String::new()),
    }
}

fn files(listed: &Listed) -> Vec<&str> {
    listed
        .files
        .iter()
        .map(|file| path::shown(&listed.summary.cwd, file))
        .collect()
}

/// Tabs part the cells and none holds a tab, so that `cut` can read the table.
fn session_row(listed: &Listed) -> String {
    let summary = &listed.summary;
    let about = summary.title.as_deref().or(listed.first_prompt.as_deref());
    let (ending, why) = outcome(listed);
    let or_dash = |text: &str| String::from(head(if text.is_empty() { "-" } else { text }, 200));
    let cost = listed
        .cost_usd
        .as_ref()
        .map(|dollars| format!("${dollars}"));
    let cells = [
        &summary.id,
        &summary.updated_at.to_string(),
        &summary.cwd,
        summary.key.as_deref().unwrap_or("-"),
        &head(about.unwrap_or_default(), 60),
        ending,
        &or_dash(&why),
        &summary.usage.total().to_string(),
        cost.as_deref().unwrap_or("-"),
        &or_dash(&files(listed).join(", ")),
    ];
    cells.map(one_line).join("\t") + "\n"
}

/// `bingo sessions delete` and `bingo sessions prune`.
pub(super) fn list_deleted(sessions: &[String]) -> Printout {
    let lines = sessions.iter().map(|id| format!("deleted {id}\n"));
    Printout::Text(lines.collect())
}

/// `bingo sessions show`. It takes no lock, so it can show a session that another run has open.
pub(super) fn show_session(
    results: &Results,
    environment: &Environment,
    name: &str,
    json: bool,
) -> Result<Printout, Suspend> {
    let (store, id) = (journal::store(environment)?, id_of(name));
    let path = store.journal(&id);
    let bytes = journal::contents(results, &path)?.ok_or_else(|| journal::not_found(name))?;
    if json {
        let mut frames = Vec::new();
        journal::read(&path, bytes, |line| frames.push(line.shown()))?;
        return Ok(Printout::Frames(frames));
    }
    let record = journal::contents(results, &store.changes(&id))?.unwrap_or_default();
    let mut state = SessionState::default();
    journal::read(&path, bytes, |line| state.absorb(line.frame))?;
    let mut entries: Vec<String> = state.items.iter().filter_map(transcript_entry).collect();
    if let Some(mut listed) = overview::of_journal(&id, bytes, None) {
        listed.files = overview::files(record);
        entries.push(footer(&listed));
    }
    Ok(Printout::Text(entries.join("\n")))
}

/// What goes under a transcript.
fn footer(listed: &Listed) -> String {
    let (ending, why) = outcome(listed);
    let mut lines = vec![
        format!("Last turn: {ending} {why}"),
        format!("Tokens: {}", listed.summary.usage.total()),
    ];
    lines.extend(
        listed
            .cost_usd
            .iter()
            .map(|dollars| format!("Cost: ${dollars}")),
    );
    lines.extend(files(listed).iter().map(|file| format!("Changed: {file}")));
    lines.iter().map(|line| one_line(line) + "\n").collect()
}

/// An item as a paragraph for a person. `None` for what a transcript leaves out, such as reasoning.
fn transcript_entry(item: &Item) -> Option<String> {
    let entry = match &item.body {
        Body::User { parts, .. } => format!("> {}", Part::join(parts).replace('\n', "\n> ")),
        Body::Assistant { text } if !text.trim().is_empty() => text.trim().into(),
        Body::ToolCall {
            name,
            input,
            output,
            ..
        } => {
            let result = match output {
                Some(output) => one_line(&head(&Part::join(&output.parts), 160)),
                None => String::new(),
            };
            format!("* {}\n  {result}", tool::summary(name, input))
        }
        Body::Compaction { summary, .. } => format!("[The conversation was summarised]\n{summary}"),
        Body::Interruption { marker } => marker.clone(),
        _ => return None,
    };
    Some(entry + "\n")
}
