//! Compares a session's journal with its transcript, as the session opens.
//!
//! The journal stays up to the last entry of the transcript's chain that it knows. If the chain
//! goes on from there, the session went on elsewhere, and the transcript wins. If it does not, the
//! journal may be ahead, and the writer catches up.

use super::import::{Import, is_prompt};
use super::read::{Entry, Transcript};
use super::{Position, path, subagent_path};
use crate::config::Run;
use crate::frame::{Error, Item};
use crate::journal;
use crate::kernel::{Comparison, CopyPlace, IMPORTED, Stored};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::surface::claude::uuids;
use crate::util::text::head;

/// Hosts match this.
const REJECTED: &str = "Resume rejected by --resume-drops-turn:";

pub(crate) fn compare(results: &Results, run: &Run, stored: Stored) -> Result<Comparison, Suspend> {
    let summary = &stored.state.summary;
    let name = summary.key.as_ref().unwrap_or(&summary.id);
    let source = match (run.fork, run.latest) {
        (true, true) => None,
        (true, false) => run.resume.as_ref().or(run.key.as_ref()),
        // A session that has just got a random id has no transcript.
        (false, _) => Some(name).filter(|_| summary.key.is_some() || stored.state.seq > 0),
    };
    let path_of = |name: &String| path(stored.environment, stored.cwd, name);
    let bytes = match source.and_then(path_of) {
        Some(source) => journal::contents(results, &source)?,
        None => None,
    };
    let transcript = Transcript::read(bytes.unwrap_or_default());
    let (mut found, mut position) = differences(&transcript, run, &stored.state.items)?;
    if run.fork {
        position = Position {
            lacks_from: Some(0),
            ..Position::default()
        };
    }
    found.place = path_of(name).map(|path| CopyPlace {
        path,
        of_subagent: subagent_path,
        note: json!(position),
    });
    Ok(found)
}

fn differences(
    transcript: &Transcript,
    run: &Run,
    items: &[Item],
) -> Result<(Comparison, Position), Error> {
    let last = last_entry(transcript, run)?;
    let mut chain = transcript.chain(last);
    let (mut kept, known) = shared_start(&chain, items);
    // What a job has done, only its journal can tell.
    if run.job.is_some() {
        chain.truncate(known);
    }
    let mut position = Position {
        last: chain.last().and_then(|it| it.uuid.clone()),
        has_title: transcript
            .entries
            .iter()
            .any(|it| it.kind == "custom-title"),
        is_torn: transcript.is_torn,
        ..Position::default()
    };
    let mut found = Comparison::default();
    let mut import = Import::default();
    if known < chain.len() {
        let end = last.filter(|_| run.resume_at.is_some());
        import = Import::with_results(
            &transcript.entries[..end.map_or(transcript.entries.len(), |at| at + 1)],
        );
        let entries = match since_summary(&chain, known) {
            Some(entries) => {
                kept = 0;
                entries
            }
            None => chain[known..].into(),
        };
        for entry in entries {
            import.add(entry);
        }
    }
    // If the journal has it all, the transcript's faults cost nothing.
    if known < chain.len() || items.is_empty() {
        found.warnings = warnings(transcript, &chain[known..], &import);
    }
    if run.resume_at.is_some() || !import.items.is_empty() {
        found.kept = Some(kept);
        found.added = import.items;
    } else {
        let from = start_of_last_reply(&items[..kept]);
        let recent = items[from..kept].iter().flat_map(uuids_of);
        position.has = recent
            .filter(|it| transcript.places.contains_key(it))
            .collect();
        position.lacks_from = Some(from);
    }
    Ok((found, position))
}

/// Where the history is to end.
fn last_entry(transcript: &Transcript, run: &Run) -> Result<Option<usize>, Error> {
    let Some(uuid) = &run.resume_at else {
        return Ok(transcript.last_message());
    };
    let Some(&at) = transcript.places.get(uuid) else {
        let why = format!(
            "--resume-session-at: the transcript has no entry {}",
            head(uuid, 200)
        );
        return Err(Error::invalid(why));
    };
    if let Some(declared) = &run.drops_turn {
        check_dropped(transcript, at, declared)?;
    }
    Ok(Some(at))
}

/// All that follows the entry at `at` must be the turn of the prompt `declared`.
fn check_dropped(transcript: &Transcript, at: usize, declared: &str) -> Result<(), Error> {
    let kept = transcript.chain(Some(at));
    let now = transcript.chain(transcript.last_message());
    let shared = kept
        .iter()
        .zip(&now)
        .take_while(|(one, other)| one.uuid == other.uuid);
    let after = now[shared.count()..].iter();
    let mut dropped = after.filter(|it| it.is_message() && !it.is_meta());
    let first = dropped
        .next()
        .filter(|it| it.uuid.as_deref() != Some(declared) || !is_prompt(it));
    match first.or_else(|| dropped.find(|it| is_prompt(it))) {
        Some(stray) => Err(Error::invalid(format!(
            "{REJECTED} the entry {} would be dropped, and is no part of the turn of {}",
            head(stray.uuid.as_deref().unwrap_or_default(), 200),
            head(declared, 200),
        ))),
        None => Ok(()),
    }
}

fn uuids_of(item: &Item) -> [String; 2] {
    [uuids::of_item("", item), uuids::of_result("", item)]
}

/// How many items, and how many entries, there are up to the last that both have.
fn shared_start(chain: &[&Entry], items: &[Item]) -> (usize, usize) {
    if chain.is_empty() {
        return (0, 0);
    }
    let mut counts = BTreeMap::new();
    for (at, item) in items.iter().enumerate() {
        counts.extend(uuids_of(item).map(|uuid| (uuid, at + 1)));
    }
    let mut shared = (0, 0);
    for (at, entry) in chain.iter().enumerate() {
        // Results come as their calls end, which need not be in order.
        if let Some(&count) = entry.uuid.as_ref().and_then(|uuid| counts.get(uuid)) {
            shared = (count.max(shared.0), at + 1);
        }
    }
    shared
}

/// If bingo has summarised the chain after its first `known` entries, all that the model is sent.
fn since_summary<'a>(chain: &[&'a Entry<'a>], known: usize) -> Option<Vec<&'a Entry<'a>>> {
    let at = chain.iter().rposition(|it| it.kept_uuids.is_some());
    let (before, [summary, after @ ..]) = chain.split_at(at.filter(|&at| at >= known)?) else {
        return None;
    };
    let kept = summary.kept_uuids.as_ref()?;
    let is_kept = |it: &&&Entry| it.uuid.as_ref().is_some_and(|uuid| kept.contains(uuid));
    let entries = [summary].into_iter().chain(before.iter().filter(is_kept));
    Some(entries.chain(after).copied().collect())
}

/// A transcript gets a reply's calls before their results, so it may end between the two. What came
/// from it, it has.
fn start_of_last_reply(items: &[Item]) -> usize {
    let is_earlier = |item: &Item| {
        let is_same = |last: &Item| (&item.turn, item.round) == (&last.turn, last.round);
        item.meta[IMPORTED] == true || !items.last().is_some_and(is_same)
    };
    items.iter().rposition(is_earlier).map_or(0, |at| at + 1)
}

fn warnings(transcript: &Transcript, entries: &[&Entry], import: &Import) -> Vec<String> {
    let mut warnings = Vec::new();
    if transcript.damaged > 0 {
        let count = transcript.damaged;
        warnings.push(format!(
            "{count} of the transcript's lines cannot be read, and are passed over"
        ));
    }
    if entries.first().is_some_and(|it| it.is_orphan()) {
        warnings
            .push("an entry of the transcript is missing, so the history starts after it".into());
    }
    if !import.left_out.is_empty() {
        let kinds = Vec::from_iter(import.left_out.iter().take(10).map(String::as_str)).join(", ");
        warnings.push(format!(
            "the model is not sent these blocks of the transcript: {kinds}"
        ));
    }
    warnings
}
