//! What a list says of one session, from a quick pass over its journal.
//!
//! Nearly all of a journal is items, and a list wants only the first. So a line is told by the type
//! of its event, and most are never parsed.

use memchr::memmem;

use crate::frame::{Body, Event, Frame, Item, Part, SessionState};
use crate::io::Time;
use crate::journal::changes::Changes;
use crate::kernel::message::{Filter, Listed};
use crate::model::Usd;
use crate::prelude::*;
use crate::util::text::{head, one_line};

const PROMPT_BYTES: usize = 200;
/// The starts of the types of the events that say nothing about a session as a whole.
const PASSED_OVER: [&str; 6] = [
    "item",
    "turnUsage",
    "turnRetrying",
    "int",
    "queue",
    "compacted",
];

/// `None` if the filter takes none of its summaries. A damaged line is passed over, so that its
/// journal can still be found and deleted.
pub(crate) fn of_journal(id: &str, journal: &[u8], filter: Option<&Filter>) -> Option<Listed> {
    let (mut state, mut listed) = (SessionState::default(), Listed::default());
    let (mut is_wanted, mut costs) = (false, Costs::default());
    // The `turnUsage` lines of the last turn, which count only if that has no end.
    let mut rounds = Vec::new();
    let (mut start, mut last) = (0, &journal[..0]);
    for end in memchr::memchr_iter(b'\n', journal).chain([journal.len()]) {
        let line = &journal[start..end];
        start = end + 1;
        last = if line.ends_with(b"}") { line } else { last };
        let kind = event_type(line);
        if kind.starts_with(b"configChanged") {
            follow_model(line, &mut state);
            continue;
        }
        if kind.starts_with(b"turnUsage") {
            rounds.push(line);
        }
        let may_be_first_prompt =
            listed.first_prompt.is_none() && kind.starts_with(b"itemCompleted");
        if !may_be_first_prompt && PASSED_OVER.iter().any(|it| kind.starts_with(it.as_bytes())) {
            continue;
        }
        let Ok(frame) = serde_json::from_slice::<Frame>(line) else {
            continue;
        };
        costs.observe(&frame.event);
        match &frame.event {
            Event::SessionUpdated { summary } => {
                is_wanted |= filter.is_none_or(|it| it.takes(summary));
            }
            Event::TurnCompleted { .. } => rounds.clear(),
            Event::ItemCompleted { item } if listed.first_prompt.is_none() => {
                listed.first_prompt = prompt_line(item);
            }
            _ => {}
        }
        state.absorb(frame);
        state.items.clear();
    }
    listed.summary = state.summary;
    for frame in rounds.into_iter().flat_map(serde_json::from_slice::<Frame>) {
        if let Event::TurnUsage { usage, .. } = frame.event {
            listed.summary.usage.add(usage);
        }
    }
    listed.summary.id = id.into();
    // A journal that ends in a turn is as likely to have lost its process.
    listed.summary.busy = false;
    listed.summary.updated_at = time_of(last).unwrap_or(listed.summary.updated_at);
    listed.last_turn = state.last_turn;
    listed.is_unfinished = state.turn.is_some();
    listed.cost_usd = costs.total().to_number();
    is_wanted.then_some(listed)
}

/// What a session has cost. A turn says so at its end, and a job as it goes, even if it is killed.
#[derive(Default)]
struct Costs {
    of_turns: Usd,
    /// By the id of the job's prompt.
    of_jobs: BTreeMap<String, Usd>,
    /// That of the latest turn.
    prompt: String,
}

impl Costs {
    fn observe(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { inputs, .. } => {
                self.prompt = inputs.first().cloned().unwrap_or_default();
            }
            Event::JobUpdated(progress) => {
                let cost = Usd::from_number(progress.cost_usd.as_ref());
                self.of_jobs.insert(self.prompt.clone(), cost);
            }
            Event::TurnCompleted { cost_usd, .. } if !self.of_jobs.contains_key(&self.prompt) => {
                self.of_turns.add(Usd::from_number(cost_usd.as_ref()));
            }
            _ => {}
        }
    }

    fn total(mut self) -> Usd {
        for cost in self.of_jobs.into_values() {
            self.of_turns.add(cost);
        }
        self.of_turns
    }
}

/// The files in a record of changes.
pub(crate) fn files(record: &[u8]) -> Vec<String> {
    Changes::read(record)
        .paths()
        .into_iter()
        .map(String::from)
        .collect()
}

/// A line from where bingo writes its event's type. It is empty for one that is laid out otherwise.
fn event_type(line: &[u8]) -> &[u8] {
    const BEFORE: &[u8] = br#","event":{"type":""#;
    let found = memmem::find(&line[..line.len().min(400)], BEFORE);
    found.map_or(&[], |at| &line[at + BEFORE.len()..])
}

fn time_of(line: &[u8]) -> Option<Time> {
    #[derive(Deserialize)]
    struct Stamped {
        ts: Time,
    }
    Some(serde_json::from_slice::<Stamped>(line).ok()?.ts)
}

/// Reads a `configChanged` without its system prompt and its tools, which are large.
fn follow_model(line: &[u8], state: &mut SessionState) {
    #[derive(Deserialize)]
    struct Line {
        event: Changed,
    }
    #[derive(Deserialize)]
    struct Changed {
        config: Config,
    }
    #[derive(Deserialize)]
    struct Config {
        kernel: Choice,
    }
    #[derive(Deserialize)]
    struct Choice {
        provider: Option<String>,
        model: Option<String>,
    }
    if let Ok(frame) = serde_json::from_slice::<Line>(line) {
        let Choice { provider, model } = frame.event.config.kernel;
        state.summary.follow(provider.as_deref(), model.as_deref());
    }
}

/// The start of a prompt as it was typed, on one line. `None` for any other item.
pub(crate) fn prompt_line(item: &Item) -> Option<String> {
    let Body::User { parts, .. } = &item.body else {
        return None;
    };
    let typed = item.meta["typed"].as_str();
    Some(one_line(&head(
        &typed.map_or_else(|| Part::join(parts), String::from),
        PROMPT_BYTES,
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_listed_with_the_model_that_it_last_had() {
        let time = "2026-01-01T00:00:00.000Z";
        let summary = json!({
            "id": "s",
            "cwd": "/",
            "model": "first",
            "createdAt": time,
            "updatedAt": time,
            "usage": crate::frame::Usage::default(),
            "busy": false,
        });
        let events = [
            json!({"type": "sessionUpdated", "summary": summary}),
            json!({"type": "configChanged", "config": {"kernel": {"model": "second"}}}),
        ];
        let line = |event| {
            format!(
                "{}\n",
                json!({"seq": 1, "ts": time, "session": "s", "event": event})
            )
        };
        let listed = of_journal("s", events.map(line).concat().as_bytes(), None).unwrap();
        assert_eq!(listed.summary.model.as_deref(), Some("second"));
    }
}
