//! A reply on its way in, shown as items and deltas.

use core::ops::ControlFlow;

use super::request::{Attempt, Goal};
use crate::frame::{Body, DeltaKind, Event, Item, Status, Usage};
use crate::io::Id;
use crate::kernel::context::Cx;
use crate::kernel::log::Log;
use crate::model::{Block, Exchange, Kind, ModelError, Reply};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::json::is_storable;

/// A request that is in flight.
pub(super) struct Streaming {
    exchange: Exchange,
    sent: Sent,
}

/// What the turn knows of a request besides the bytes of its reply.
pub(super) struct Sent {
    pub attempt: Attempt,
    /// A guess at the request's size, for a server that reports none.
    pub tokens: u64,
    /// One for each of the reply's first blocks.
    pub shown: Vec<Shown>,
    /// What the server has counted so far, which is paid for even if the reply breaks.
    pub counted: Usage,
}

/// A block that clients have been told of before it was whole.
pub(super) struct Shown {
    pub item: Item,
    /// How many deltas it has had.
    deltas: u64,
}

/// A request that is over, and how it ended.
pub(super) type Ended = (Sent, Result<Reply, ModelError>);

impl Streaming {
    pub(super) fn new(exchange: Exchange, attempt: Attempt, tokens: u64) -> Box<Streaming> {
        let sent = Sent {
            attempt,
            tokens,
            shown: Vec::new(),
            counted: Usage::default(),
        };
        Box::new(Streaming { exchange, sent })
    }

    pub(super) fn id(&self) -> Id {
        self.exchange.id
    }

    pub(super) fn counted(&self) -> Usage {
        self.sent.counted
    }

    pub(super) fn wake(self, cx: &mut Cx, wake: Wake) -> ControlFlow<Ended, Box<Streaming>> {
        let Streaming { exchange, mut sent } = self;
        let mut show = |reply: &mut Reply| sent.show(cx.log, reply, cx.tree.client.wants_deltas);
        match exchange.wake(cx.scheduler, wake, &mut show) {
            ControlFlow::Continue(exchange) => {
                ControlFlow::Continue(Box::new(Streaming { exchange, sent }))
            }
            ControlFlow::Break(ending) => ControlFlow::Break((sent, ending)),
        }
    }

    /// For a reply that is being given up: puts what has come into its items, if deltas have not
    /// done so.
    pub(super) fn show_rest(&self, log: &mut Log) {
        for (shown, block) in self.sent.shown.iter().zip(self.exchange.blocks()) {
            if shown.deltas == 0 && !block.text.is_empty() {
                shown.emit_delta(log, block, 0);
            }
        }
    }
}

impl Sent {
    /// Shows the prose before the first call. Calls wait until the reply is whole, and what follows
    /// them keeps its place.
    fn show(&mut self, log: &mut Log, reply: &mut Reply, wants_deltas: bool) {
        self.counted = reply.usage;
        // A summary is no part of the transcript until it is applied.
        if matches!(self.attempt.goal, Goal::Summary(_)) {
            reply.fresh.clear();
        }
        for (index, from) in reply.fresh.drain(..) {
            let unshown = reply.blocks.iter().take(index + 1).skip(self.shown.len());
            for block in unshown.take_while(|block| !matches!(block.kind, Kind::Call { .. })) {
                let (body, _) = prose(&block.kind, String::new(), Value::Null);
                let item = log.item(body, Status::Running);
                log.emit(Event::ItemStarted {
                    item: Box::new(item.clone()),
                });
                self.shown.push(Shown { item, deltas: 0 });
            }
            if wants_deltas && let Some(shown) = self.shown.get_mut(index) {
                shown.emit_delta(log, &reply.blocks[index], from);
                shown.deltas += 1;
            }
        }
    }
}

impl Shown {
    /// Shows the block's text after the byte `from`.
    fn emit_delta(&self, log: &mut Log, block: &Block, from: usize) {
        log.emit(Event::ItemDelta {
            item: self.item.id.clone(),
            n: self.deltas,
            kind: match block.kind {
                Kind::Text => DeltaKind::Text,
                _ => DeltaKind::Reasoning,
            },
            data: block.text.get(from..).unwrap_or_default().into(),
        });
    }
}

/// A block that is no call, as an item's body and meta. `meta` is what the API wants back with it.
pub(super) fn prose(kind: &Kind, text: String, meta: Value) -> (Body, Value) {
    let meta = if is_storable(&meta) {
        meta
    } else {
        Value::Null
    };
    match kind {
        Kind::Reasoning => {
            let body = Body::Reasoning {
                text,
                provider_metadata: meta,
            };
            (body, Value::Null)
        }
        _ if meta.is_null() => (Body::Assistant { text }, meta),
        _ => (Body::Assistant { text }, json!({"provider": meta})),
    }
}
