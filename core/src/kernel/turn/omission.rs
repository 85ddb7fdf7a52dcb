//! Leaves earlier reasoning or images out of a request that the API has refused because of them.
//!
//! An error's words are all that there is to go by, and they mislead: "this model does not support
//! the reasoning effort" is about a flag. So what is blamed is left out of the retry alone, and the
//! session gives it up for good only once that retry has got a reply.

use crate::frame::{KernelConfig, Level, SessionState};
use crate::kernel::index::open_items;
use crate::kernel::log::Log;
use crate::model::conversation::{self, History, Round};

/// What one request leaves out, beyond what its session does. The default is nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Omission {
    reasoning: bool,
    images: bool,
    /// How many items the transcript had before the refused request.
    items: usize,
}

impl Omission {
    /// The history as the request sends it.
    pub(super) fn apply(self, state: &SessionState) -> History<'_> {
        let mut history = History::of(state);
        // The API ties a thinking block to everything before it, so none outlives a dropped image.
        if self.reasoning || self.images {
            history.reasoning_from = self.items;
        }
        if self.images {
            history.images_from = self.items;
        }
        history
    }

    /// Leaves out one more of the things that an error blames, and says whether there was one.
    pub(super) fn widen(&mut self, state: &SessionState, reasoning: bool, images: bool) -> bool {
        let sent = conversation::rounds(self.apply(state));
        if reasoning && !self.reasoning && sent.iter().any(Round::has_reasoning) {
            self.reasoning = true;
        } else if images && sent.iter().any(Round::has_media) {
            self.images = true;
        } else {
            return false;
        }
        self.items = state.items.len() - open_items(state).len();
        true
    }

    /// Makes it the session's own, now that it has proved to be the cure.
    pub(super) fn commit(self, log: &mut Log) {
        if self.reasoning {
            let text = "the API refused earlier thinking, so it is left out from here on";
            log.notice(Level::Warn, "THINKING_DROPPED", text);
        }
        if self.images {
            let text =
                "the API refused an image or a PDF, so those so far are left out from here on";
            log.notice(Level::Warn, "IMAGE_DROPPED", text);
        }
        if self.reasoning || self.images {
            log.configure(KernelConfig {
                reasoning_from: Some(self.items),
                images_from: self.images.then_some(self.items),
                ..KernelConfig::default()
            });
        }
    }
}
