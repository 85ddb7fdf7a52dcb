//! Appends to the transcripts of a session and of its subagents.
//!
//! An entry is a line of `stream-json` with its place in the chain, so the same encoder makes both.

use super::{Position, subagent_path};
use crate::frame::{Body, Compacted, Event, Frame, Item, Part, SessionState, Summary};
use crate::io::Time;
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::project::built_in::GENERAL;
use crate::surface::claude::lines::{SessionEncoder, SizeLimit};
use crate::surface::claude::uuids;
use crate::surface::{Console, Cx};
use crate::tool::AGENT;
use crate::util::json::{push_json_line, to_json};

/// Follows the frames of one session and its subagents.
pub(crate) struct Writer {
    root: String,
    /// By session.
    files: BTreeMap<String, File>,
    /// The `seq` up to which the root's frames were in the state that it started from.
    caught_up: u64,
    title: Option<String>,
    /// The id and the `subagent_type` of each `Agent` call, by its session and item, until its
    /// subagent appears.
    calls: BTreeMap<(String, String), (String, Value)>,
}

struct File {
    path: String,
    /// Every entry's `sessionId`.
    name: String,
    /// `--session-mirror`.
    is_mirrored: bool,
    encoder: SessionEncoder,
    position: Position,
}

impl Writer {
    /// Adds what the transcript lacks of a session that has just opened. `None` if it keeps none.
    pub(crate) fn start(cx: &mut Cx, session: &str, is_mirrored: bool) -> Option<Writer> {
        let (place, state) = (cx.kernel.copy(session)?, cx.kernel.state(session).ok()?);
        let summary = &state.summary;
        let mut file = File {
            path: place.path.clone(),
            name: summary.key.as_ref().unwrap_or(&summary.id).clone(),
            is_mirrored,
            encoder: encoder(summary, is_mirrored),
            position: Position::deserialize(&place.note).ok()?,
        };
        file.catch_up(cx.console, state);
        if !file.position.has_title {
            file.add_title(cx.console, summary);
        }
        Some(Writer {
            root: session.into(),
            files: [(session.into(), file)].into(),
            caught_up: state.seq,
            title: summary.title.clone(),
            calls: BTreeMap::new(),
        })
    }

    pub(crate) fn observe(&mut self, cx: &mut Cx, frame: &Frame) {
        let is_root = frame.session == self.root;
        if is_root && frame.seq <= self.caught_up {
            return;
        }
        self.follow_subagents(cx.console, frame);
        let Some(file) = self.files.get_mut(&frame.session) else {
            return;
        };
        match &frame.event {
            Event::SessionUpdated { summary } if is_root && summary.title != self.title => {
                self.title.clone_from(&summary.title);
                file.add_title(cx.console, summary);
            }
            Event::ConfigChanged { config } if let Some(model) = &config.kernel.model => {
                file.encoder.model.clone_from(model);
            }
            Event::Compacted(compacted)
                if is_root && let Ok(state) = cx.kernel.state(&self.root) =>
            {
                file.add_summary(cx.console, state, compacted);
            }
            event => file.encode(cx.console, event, frame.ts),
        }
    }

    fn follow_subagents(&mut self, console: &mut Console, frame: &Frame) {
        match &frame.event {
            Event::ItemUpdated { item }
                if let Body::ToolCall {
                    call_id,
                    name,
                    input,
                    ..
                } = &item.body
                    && canonical_name(name) == AGENT.name =>
            {
                let call = (call_id.clone(), input["subagent_type"].clone());
                self.calls
                    .insert((frame.session.clone(), item.id.clone()), call);
            }
            Event::SessionUpdated { summary } => drop(self.add_subagent(console, summary)),
            Event::SessionClosed { .. } => drop(self.files.remove(&frame.session)),
            _ => {}
        }
    }

    fn add_subagent(&mut self, console: &mut Console, summary: &Summary) -> Option<()> {
        let (parent, root) = (summary.parent.clone()?, self.files.get(&self.root)?);
        let (call_id, kind) = self.calls.remove(&(parent.session, parent.item?))?;
        let mut file = File {
            path: subagent_path(&root.path, &summary.id),
            name: root.name.clone(),
            is_mirrored: root.is_mirrored,
            encoder: encoder(summary, root.is_mirrored),
            position: Position::default(),
        };
        let mut meta = json!({"agentType": kind.as_str().unwrap_or(GENERAL), "toolUseId": call_id});
        let meta_path = format!("{}.meta.json", file.path.trim_end_matches(".jsonl"));
        console.file(&meta_path).extend(to_json(&meta));
        meta["type"] = "agent_metadata".into();
        file.mirror(console, meta);
        file.encoder.parent_call = Some(call_id);
        self.files.insert(summary.id.clone(), file);
        Some(())
    }
}

fn encoder(summary: &Summary, is_mirrored: bool) -> SessionEncoder {
    let mut encoder = SessionEncoder::default();
    encoder.session.clone_from(&summary.id);
    encoder.cwd.clone_from(&summary.cwd);
    encoder.model = summary.model.clone().unwrap_or_default();
    encoder.is_transcript = true;
    encoder.size_limit = if is_mirrored {
        SizeLimit::Line
    } else {
        SizeLimit::Unlimited
    };
    encoder
}

impl File {
    /// Gives the encoder the items that it lacks, in the order in which their frames would come.
    fn catch_up(&mut self, console: &mut Console, state: &SessionState) {
        let lacking = self
            .position
            .lacks_from
            .and_then(|from| state.items.get(from..));
        let is_same_reply = |one: &Item, other: &Item| {
            one.is_reply()
                && other.is_reply()
                && (&one.turn, one.round) == (&other.turn, other.round)
        };
        for items in lacking.unwrap_or_default().chunk_by(is_same_reply) {
            let time = items[0].started_at;
            let mut results = Vec::new();
            for item in items.iter().cloned().map(Box::new) {
                if let Some(compacted) = state.compacted.as_ref().filter(|it| it.summary == item.id)
                {
                    self.add_summary(console, state, compacted);
                } else if matches!(item.body, Body::ToolCall { .. }) {
                    results.push(Event::ItemCompleted { item: item.clone() });
                    self.encode(console, &Event::ItemStarted { item }, time);
                } else {
                    self.encode(console, &Event::ItemCompleted { item }, time);
                }
            }
            for line in self.encoder.end_reply(None) {
                self.add_message(console, line, time);
            }
            for result in results {
                self.encode(console, &result, time);
            }
        }
    }

    fn encode(&mut self, console: &mut Console, event: &Event, time: Time) {
        for line in self.encoder.lines(event, false) {
            self.add_message(console, line, time);
        }
    }

    /// The chain goes on through it, so that a host still shows the whole conversation.
    fn add_summary(&mut self, console: &mut Console, state: &SessionState, compacted: &Compacted) {
        let ends = state
            .position(&compacted.boundary)
            .zip(state.position(&compacted.summary));
        let Some([_, spared @ .., item]) = ends.and_then(|(from, to)| state.items.get(from..=to))
        else {
            return;
        };
        let Body::Compaction { summary, .. } = &item.body else {
            return;
        };
        let older = compacted.kept.iter().filter_map(|id| state.position(id));
        let kept = older.map(|at| &state.items[at]).chain(spared);
        let carried = item.meta["carried"].as_str().unwrap_or_default();
        let text = format!(
            "A summary of the earlier part of this conversation:\n\n{summary}\n\n{carried}"
        );
        let line = json!({
            "type": "user",
            "uuid": uuids::of_item("", item),
            "message": {
                "role": "user",
                "content": self.encoder.size_limit.content(&[Part::text(text.trim_end())]),
            },
            "isMeta": true,
            "isCompactSummary": true,
            "keptUuids": Value::from_iter(kept.map(|it| uuids::of_item("", it))),
        });
        self.add_message(console, line, item.started_at);
    }

    fn add_message(&mut self, console: &mut Console, mut line: Value, time: Time) {
        let uuid = String::from(line["uuid"].as_str().unwrap_or_default());
        if self.position.has.remove(&uuid) {
            return;
        }
        if let Some(fields) = line.as_object_mut() {
            fields.remove("parent_tool_use_id");
        }
        line["parentUuid"] = json!(self.position.last.replace(uuid));
        line["isSidechain"] = self.encoder.parent_call.is_some().into();
        line["cwd"] = self.encoder.cwd.as_str().into();
        line["timestamp"] = json!(time);
        self.add(console, line);
    }

    fn add_title(&mut self, console: &mut Console, summary: &Summary) {
        if let Some(title) = &summary.title {
            self.add(
                console,
                json!({"type": "custom-title", "customTitle": title}),
            );
        }
    }

    fn add(&mut self, console: &mut Console, mut entry: Value) {
        entry["sessionId"] = self.name.as_str().into();
        let bytes = console.file(&self.path);
        if core::mem::take(&mut self.position.is_torn) {
            bytes.push(b'\n');
        }
        push_json_line(bytes, &entry);
        self.mirror(console, entry);
    }

    /// One entry a line, since each may fill one.
    fn mirror(&self, console: &mut Console, entry: Value) {
        if self.is_mirrored {
            console.json(
                &json!({"type": "transcript_mirror", "filePath": self.path, "entries": [entry]}),
            );
        }
    }
}
