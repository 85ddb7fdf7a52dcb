//! Notices when Ollama has dropped the start of a conversation. It answers as if nothing were
//! amiss, and only its count of the input shows it.

use super::compaction::prefix_size;
use crate::frame::Usage;
use crate::kernel::context::Cx;
use crate::model::conversation::{self, History, Round};
use crate::prelude::*;

/// Less growth than this many tokens is too little to judge by.
const LEAST_GROWTH: u64 = 256;

/// A request's size in tokens.
#[derive(Clone, Copy)]
pub(super) struct Size {
    guessed: u64,
    counted: u64,
}

/// For a reply of Ollama's that is not yet in the history. `earlier` is a request of the same turn.
pub(super) fn check(cx: &mut Cx, earlier: &mut Option<Size>, usage: Usage) {
    let state = &cx.log.state;
    // Its templates leave earlier reasoning out, and images are counted in their own way.
    let history = History {
        reasoning_from: usize::MAX,
        images_from: usize::MAX,
        ..History::of(state)
    };
    let rounds = conversation::rounds(history);
    let now = Size {
        guessed: prefix_size(state) + rounds.iter().map(Round::tokens).sum::<u64>(),
        counted: usage.total() - usage.output_tokens,
    };
    let before = *earlier.get_or_insert(now);
    let growth = now.guessed.saturating_sub(before.guessed);
    let is_stuck =
        growth >= LEAST_GROWTH && now.counted.saturating_sub(before.counted) < growth / 4;
    if growth >= LEAST_GROWTH || now.guessed < before.guessed {
        *earlier = Some(now);
    }
    if now.counted > 0 && (now.counted < now.guessed / 2 || is_stuck) {
        let text = "Ollama seems to be dropping the start of the conversation, since it counts far \
            fewer tokens than were sent. Raise OLLAMA_CONTEXT_LENGTH where it runs, and set \
            contextWindow to the same";
        cx.tree.notices.say("TRUNCATED", String::from(text));
    }
}
