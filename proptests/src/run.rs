//! What a simulated run leaves behind, for the invariants and the tests to look at.

use std::collections::BTreeMap;

use bingo_core::frame::{Event, Frame, QueueEntry, SessionState};
use bingo_core::io::Sandbox;
use serde::Deserialize;
use serde_json::Value;

use crate::bytes::lines;
use crate::client::Client;
use crate::model::{Api, Request};
use crate::world::{JOURNALS, LATER_SERIAL, simulate};
use crate::{Action, Dice, Disk, Fault, Plan, Surface, invariants};

/// All that can be seen of a run that has ended.
#[derive(Default)]
pub struct Run {
    /// The exit code. `None` after a crash.
    pub code: Option<u8>,
    /// As it was written. [`Run::lines`] has it parsed.
    pub stdout: String,
    /// Without the drawings of the status line that were erased again.
    pub stderr: String,
    /// As the run left it, with its locks released.
    pub disk: Disk,
    /// What the model was sent, in order: retries, summaries and subagents' requests too.
    pub requests: Vec<Request>,
    /// The command lines that were started. Hooks and MCP servers are not among them.
    pub spawned: Vec<String>,
    /// What the last of those was confined to.
    pub sandbox: Option<Sandbox>,
    /// Whether the world has set up an isolated sandbox.
    pub(crate) has_isolated: bool,
    /// Whether the machine learnt of an unset variable before its first request.
    pub(crate) has_found_unset_early: bool,
    /// How often a key command was run.
    pub key_runs: usize,
    /// How often a child was started as an MCP server.
    pub server_starts: usize,
    /// How many answers to an MCP server's pings were sent.
    pub pings_answered: usize,
    /// The paths that a tool set out to write, whether or not the write succeeded.
    pub written: Vec<String>,
    /// In virtual time.
    pub elapsed_ms: u64,
    /// Of every effect, in order. It tells runs apart only with [`Plan::hashes_effects`].
    pub effects_hash: u64,
    /// The frames of each journal, by its path. A torn last line is left out.
    pub journals: BTreeMap<String, Vec<Frame>>,
    /// The fold of [`Run::frames`].
    pub state: SessionState,
    /// The frames on stdout, bare or in a JSON-RPC notification.
    pub shown: Vec<Frame>,
    pub(crate) client: Client,
    /// The plan's fault, if the run lasted long enough to meet it.
    pub(crate) fault: Option<Fault>,
    /// Whether a login that works was stored when it began.
    pub(crate) had_login: bool,
    /// Whether it exited without waiting for every operation to close.
    pub(crate) was_forced: bool,
    /// Whether it ended with part of a line of stdin unread.
    pub(crate) has_half_read_line: bool,
    /// The rolls that are left, which a restart goes on with.
    pub(crate) dice: Dice,
}

impl Run {
    /// The journaled frames of the root session: the one that is not a subagent. If `/clear` has
    /// made more, it is the one with a key.
    pub fn frames(&self) -> &[Frame] {
        let roots = self
            .journals
            .values()
            .filter_map(|frames| match &frames.first()?.event {
                Event::SessionUpdated { summary, .. } if summary.parent.is_none() => {
                    Some((summary.key.is_none(), frames))
                }
                _ => None,
            });
        let root = roots.min_by_key(|(has_no_key, _)| *has_no_key);
        root.map_or(&[], |(_, frames)| frames)
    }

    /// The lines of stdout that are JSON.
    pub fn lines(&self) -> &[Value] {
        &self.client.received
    }

    /// Runs again on whatever reached the disk, perhaps with another API, and checks what must
    /// survive a restart. `earlier` is this run's plan, of which the surface and flags are kept.
    pub fn resume(&self, earlier: &Plan) -> Run {
        let mut dice = self.dice.clone();
        let mut plan = earlier.clone();
        if dice.one_in(4) {
            plan.api = dice.pick(&Api::ALL);
        }
        // A JSON-RPC client numbers its intents from 1 again, so some of these are repeats.
        let prompts = if plan.surface == Surface::Rpc { 3 } else { 1 };
        plan.actions = vec![Action::Prompt; prompts];
        plan.steps.clear();
        plan.fault = None;
        let cuts = 3;
        let next = simulate(&plan, dice, self.disk.clone(), cuts, LATER_SERIAL);
        invariants::check_restart(self, &next);
        next
    }

    /// Runs again as on another machine, which has the transcripts and no journal.
    pub fn resume_elsewhere(&self, earlier: &Plan) -> Run {
        let mut plan = earlier.clone();
        plan.actions = vec![Action::Prompt];
        plan.steps.clear();
        plan.fault = None;
        let mut disk = self.disk.clone();
        disk.files.retain(|path, _| !path.starts_with(JOURNALS));
        let next = simulate(&plan, self.dice.clone(), disk, 0, LATER_SERIAL);
        invariants::transcript::check_carried_over(&self.state, &next.state);
        next
    }

    /// Fills in `journals`, `state` and `shown`, once the run has ended.
    pub(crate) fn parse_output(&mut self) {
        for (path, bytes) in self.disk.journals() {
            // The first line is the header.
            let lines = lines(bytes).skip(1);
            let frames = lines.filter_map(|line| serde_json::from_slice(line).ok());
            self.journals
                .insert(path.clone(), with_whole_queues(frames.collect()));
        }
        let mut state = SessionState::default();
        for frame in self.frames() {
            state.apply(frame);
        }
        self.state = state;
        self.shown = self.lines().iter().filter_map(frame_in).collect();
    }

    /// The exit code and all that was written anywhere, as one text to compare or to print.
    pub(crate) fn all_output(&self) -> String {
        let mut text = format!(
            "exit {:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.code, self.stdout, self.stderr
        );
        for (path, bytes) in &self.disk.files {
            text += &format!("\n--- {path}\n{}", String::from_utf8_lossy(bytes));
        }
        text
    }
}

fn frame_in(line: &Value) -> Option<Frame> {
    let candidate = line.get("params").unwrap_or(line);
    if !candidate["seq"].is_number() {
        return None;
    }
    Frame::deserialize(candidate).ok()
}

/// A journal stores a waiting prompt's parts once. This is the rule as the manual gives it, for any
/// program that reads the file.
fn with_whole_queues(mut frames: Vec<Frame>) -> Vec<Frame> {
    let mut last: Vec<QueueEntry> = Vec::new();
    for frame in &mut frames {
        let Event::QueueChanged { entries, .. } = &mut frame.event else {
            continue;
        };
        for entry in entries.iter_mut().filter(|entry| entry.parts.is_empty()) {
            if let Some(earlier) = last.iter().find(|earlier| earlier.intent == entry.intent) {
                entry.parts.clone_from(&earlier.parts);
            }
        }
        last.clone_from(entries);
    }
    frames
}
