//! The host's prompts that are owed a `result`, from their lines until they have it.
//!
//! They keep their order, but for one with a priority. The kernel decides where that goes.

use super::message::Content;
use crate::frame::{Error, Part};
use crate::kernel::{Action, NOTE, Priority, VERBATIM};
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::claude::command::Command;
use crate::surface::claude::lines::Label;
use crate::surface::common::client::SessionClient;

/// Every change to the kernel's queue journals all of it, so only this many prompts are sent on.
/// The rest wait here.
const QUEUED_PROMPTS: usize = 32;
/// For the same reason, no prompt is sent on while more than this waits in the kernel's queue.
const QUEUED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Prompts(VecDeque<Prompt>);

pub(super) struct Prompt {
    pub label: Label,
    pub state: State,
}

pub(super) enum State {
    /// It waits for room in the kernel's queue.
    Unsent(Content),
    /// It waits until all before it is over. Later prompts wait for it.
    Command(Command),
    /// It is running, or in the kernel's queue.
    Sent { intent: String, bytes: usize },
    /// It gets no turn, and its error waits for the results before it.
    Refused(Error),
}

impl Prompts {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One with a priority goes ahead of those that have not been sent on, but not of a command.
    pub(super) fn add(&mut self, label: Label, state: State) {
        let after_commands = self
            .0
            .iter()
            .rposition(|it| matches!(it.state, State::Command(_)));
        let start = after_commands.map_or(0, |at| at + 1);
        let waits = |it: &Prompt| matches!(it.state, State::Unsent(_)) && !it.has_priority();
        let prompt = Prompt { label, state };
        let first_waiting = prompt
            .has_priority()
            .then(|| self.0.range(start..).position(waits));
        let at = first_waiting
            .flatten()
            .map_or(self.0.len(), |at| start + at);
        self.0.insert(at, prompt);
    }

    pub(super) fn pop(&mut self) -> Option<Prompt> {
        self.0.pop_front()
    }

    /// Removes the one that was sent as this intent, wherever its priority has left it.
    pub(super) fn take(&mut self, intent: &str) -> Option<Prompt> {
        let at = self.0.iter().position(|it| it.is(intent))?;
        self.0.remove(at)
    }

    /// The first, if it is a command.
    pub(super) fn command(&mut self) -> Option<&mut Prompt> {
        self.0
            .front_mut()
            .filter(|it| matches!(it.state, State::Command(_)))
    }

    /// Takes the kernel's refusal of one.
    pub(super) fn reject(&mut self, intent: &str, error: Error) {
        if let Some(prompt) = self.0.iter_mut().find(|it| it.is(intent)) {
            prompt.state = State::Refused(error);
        }
    }

    /// A refused prompt that has reached the front. So a refusal keeps its place among the results.
    pub(super) fn pop_refused(&mut self) -> Option<(Label, Error)> {
        let State::Refused(error) = &self.0.front()?.state else {
            return None;
        };
        let error = error.clone();
        Some((self.0.pop_front()?.label, error))
    }

    /// The uuids of those whose turns have not begun. With `drops`, they are forgotten.
    pub(super) fn waiting(&mut self, cx: &Cx, session: &str, drops: bool) -> Vec<String> {
        let queue = cx.kernel.state(session).map_or(&[][..], |it| &it.queue);
        let waits = |prompt: &Prompt| {
            matches!(prompt.state, State::Unsent(_) | State::Command(_))
                || queue.iter().any(|it| prompt.is(&it.intent))
        };
        let waiting = self.0.iter().filter(|it| waits(it));
        let uuids = waiting.filter_map(|it| it.label.uuid.clone()).collect();
        self.0.retain(|it| !(drops && waits(it)));
        uuids
    }

    /// Sends the first unsent prompt to the kernel if there is room, and says whether it did.
    pub(super) fn submit_next(&mut self, cx: &mut Cx, client: &mut SessionClient) -> bool {
        // The first that was sent is running, so it takes no room in the queue.
        let mut is_behind_running = false;
        let mut queued_bytes = 0;
        for (at, prompt) in self.0.iter_mut().enumerate() {
            let has_room = at < QUEUED_PROMPTS && queued_bytes <= QUEUED_BYTES;
            match prompt.state {
                State::Sent { bytes, .. } if is_behind_running => queued_bytes += bytes,
                State::Sent { .. } => is_behind_running = true,
                State::Refused(_) => {}
                State::Command(_) => break,
                State::Unsent(_) if !has_room && !prompt.has_priority() => break,
                State::Unsent(_) => {
                    prompt.submit(cx, client);
                    return true;
                }
            }
        }
        false
    }
}

impl Prompt {
    /// Whether it was sent as this intent.
    fn is(&self, wanted: &str) -> bool {
        matches!(&self.state, State::Sent { intent, .. } if intent == wanted)
    }

    fn has_priority(&self) -> bool {
        matches!(&self.state, State::Unsent(content) if content.priority != Priority::Later)
    }

    fn submit(&mut self, cx: &mut Cx, client: &mut SessionClient) {
        let State::Unsent(content) = &mut self.state else {
            return;
        };
        let bytes = content.parts.iter().map(size).sum();
        let mut submission = client.submission(core::mem::take(&mut content.parts));
        submission.priority = content.priority;
        if self.label.uuid.is_some() || self.label.origin.is_some() {
            submission.meta = json!(self.label);
        }
        for (key, is_set) in [(VERBATIM, content.is_verbatim), (NOTE, content.is_note)] {
            if is_set {
                submission.meta[key] = true.into();
            }
        }
        let intent = client.act(cx, Action::Submit(submission));
        self.state = State::Sent { intent, bytes };
    }
}

/// About how many bytes a part takes in the journal.
fn size(part: &Part) -> usize {
    match part {
        Part::Text { text } => text.len(),
        Part::Image { data, .. } => data.len(),
        Part::Document(document) => document.data.len(),
        Part::Unknown => 0,
    }
}
