//! What a simulated run leaves behind.

use std::collections::BTreeMap;

use bingo_core::frame::{Event, Frame, SessionState};
use serde::Deserialize;
use serde_json::Value;

use crate::client::Client;
use crate::model::Request;
use crate::world::simulate;
use crate::{Action, Dice, Disk, Fault, JOURNALS, Plan, Surface, invariants};

/// All that can be seen of a run that has ended.
#[derive(Default)]
pub struct Run {
    /// `None` after a crash.
    pub code: Option<u8>,
    pub stdout: String,
    pub stderr: String,
    pub disk: Disk,
    pub requests: Vec<Request>,
    /// The commands that were started, and the files that were written.
    pub spawned: Vec<String>,
    pub written: Vec<String>,
    pub elapsed_ms: u64,
    pub effects_hash: u64,
    pub(crate) client: Client,
    /// The mishap, if the run lasted long enough to meet it.
    pub(crate) fault: Option<Fault>,
    /// Whether it exited without waiting for everything to close.
    pub(crate) was_forced: bool,
    pub(crate) dice: Dice,
    /// The frames of each journal, by its path. A torn last line is left out.
    pub journals: BTreeMap<String, Vec<Frame>>,
    /// The fold of the journal that is no subagent's.
    pub state: SessionState,
    /// The frames on stdout.
    pub shown: Vec<Frame>,
}

impl Run {
    /// Reads the journals and stdout, once the run has ended.
    pub(crate) fn parse_output(&mut self) {
        for (path, bytes) in self
            .disk
            .files
            .iter()
            .filter(|(path, _)| path.starts_with(JOURNALS))
        {
            let frames = bytes
                .split(|&byte| byte == b'\n')
                .skip(1)
                .filter_map(|line| serde_json::from_slice(line).ok());
            self.journals.insert(path.clone(), frames.collect());
        }
        let mut state = SessionState::default();
        self.frames().iter().for_each(|frame| state.apply(frame));
        let candidates = self
            .lines()
            .iter()
            .map(|line| line.get("params").unwrap_or(line))
            .filter(|line| line["seq"].is_number());
        (self.shown, self.state) = (
            candidates
                .filter_map(|line| Frame::deserialize(line).ok())
                .collect(),
            state,
        );
    }

    /// The frames of the session that is no subagent.
    pub fn frames(&self) -> &[Frame] {
        let is_root = |frame: &Frame| matches!(&frame.event, Event::SessionUpdated { summary, .. } if summary.parent.is_none());
        self.journals
            .values()
            .find(|frames| frames.first().is_some_and(is_root))
            .map_or(&[], Vec::as_slice)
    }

    /// The JSON lines of stdout.
    pub fn lines(&self) -> &[Value] {
        &self.client.received
    }

    /// All that was written, anywhere.
    pub(crate) fn all_output(&self) -> String {
        let files = self
            .disk
            .files
            .iter()
            .map(|(path, bytes)| format!("\n--- {path}\n{}", String::from_utf8_lossy(bytes)));
        format!(
            "exit {:?}\n--- stdout\n{}\n--- stderr\n{}{}",
            self.code,
            self.stdout,
            self.stderr,
            files.collect::<String>()
        )
    }

    /// Runs again on whatever reached the disk, perhaps with another API, and checks what must
    /// survive.
    pub fn resume(&self, earlier: &Plan) -> Run {
        let mut dice = self.dice.clone();
        let api = if dice.one_in(4) {
            dice.pick(&crate::model::Api::ALL)
        } else {
            earlier.api
        };
        let actions = if earlier.surface == Surface::Rpc {
            vec![Action::Prompt; 3]
        } else {
            vec![Action::Prompt]
        };
        let next = simulate(
            &Plan {
                api,
                actions,
                fault: None,
                steps: Vec::new(),
                ..earlier.clone()
            },
            dice,
            self.disk.clone(),
            3,
            1000,
        );
        invariants::check_restart(self, &next);
        next
    }
}
