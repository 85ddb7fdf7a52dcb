//! A reply on its way in, shown as items and deltas.

use core::ops::ControlFlow;

use crate::frame::{Body, DeltaKind, Event, Item, Status};
use crate::io::Id;
use crate::kernel::context::Cx;
use crate::kernel::log::Log;
use crate::kernel::turn::retry::{Attempt, Goal};
use crate::model::{Block, Exchange, Kind, ModelError, Reply};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::is_shallow;

pub(crate) struct Streaming {
    exchange: Exchange,
    progress: Progress,
}

pub(crate) struct Progress {
    pub attempt: Attempt,
    /// A guess at the request's size, for a server that reports none.
    pub tokens: u64,
    /// The item of each block that is being shown, and how many deltas it has had.
    pub shown: Vec<(Item, u64)>,
}

impl Streaming {
    pub(crate) fn new(exchange: Exchange, attempt: Attempt, tokens: u64) -> Box<Streaming> {
        Box::new(Streaming {
            exchange,
            progress: Progress {
                attempt,
                tokens,
                shown: Vec::new(),
            },
        })
    }

    pub(crate) fn id(&self) -> Id {
        self.exchange.id
    }

    /// For a reply that is being given up: puts what has come into its items, if deltas have not
    /// done so.
    pub(crate) fn show_rest(&self, log: &mut Log) {
        for ((item, count), block) in self.progress.shown.iter().zip(self.exchange.blocks()) {
            if *count == 0 && !block.text.is_empty() {
                emit_delta(log, item, 0, block, 0);
            }
        }
    }

    pub(crate) fn wake(
        self,
        cx: &mut Cx,
        wake: Wake,
    ) -> ControlFlow<(Progress, Result<Reply, ModelError>), Box<Streaming>> {
        let Streaming {
            exchange,
            mut progress,
        } = self;
        match exchange.wake(cx.scheduler, wake, &mut |reply| {
            progress.show(cx.log, reply, cx.tree.wants_deltas)
        }) {
            ControlFlow::Continue(exchange) => {
                ControlFlow::Continue(Box::new(Streaming { exchange, progress }))
            }
            ControlFlow::Break(ending) => ControlFlow::Break((progress, ending)),
        }
    }
}

/// A block that is no call, as an item's body and meta.
pub(crate) fn prose(kind: &Kind, text: String, meta: Value) -> (Body, Value) {
    let meta = if is_shallow(&meta) { meta } else { Value::Null };
    match kind {
        Kind::Reasoning => (
            Body::Reasoning {
                text,
                provider_metadata: meta,
            },
            Value::Null,
        ),
        _ => (
            Body::Assistant { text },
            if meta.is_null() {
                meta
            } else {
                json!({"provider": meta})
            },
        ),
    }
}

impl Progress {
    /// Shows the prose before the first call. Calls wait until the reply is whole, and what follows
    /// them keeps its place.
    fn show(&mut self, log: &mut Log, reply: &mut Reply, wants_deltas: bool) {
        for (index, from) in reply
            .fresh
            .drain(..)
            .filter(|_| matches!(self.attempt.goal, Goal::Reply))
        {
            let unshown = reply.blocks.iter().take(index + 1).skip(self.shown.len());
            for block in unshown.take_while(|block| !matches!(block.kind, Kind::Call { .. })) {
                let item = log.item(
                    prose(&block.kind, String::new(), Value::Null).0,
                    Status::Running,
                );
                log.emit(Event::ItemStarted {
                    item: Box::new(item.clone()),
                });
                self.shown.push((item, 0));
            }
            if let Some((item, count)) = self.shown.get_mut(index).filter(|_| wants_deltas) {
                emit_delta(log, item, *count, &reply.blocks[index], from);
                *count += 1;
            }
        }
    }
}

fn emit_delta(log: &mut Log, item: &Item, n: u64, block: &Block, from: usize) {
    let kind = if block.kind == Kind::Text {
        DeltaKind::Text
    } else {
        DeltaKind::Reasoning
    };
    log.emit(Event::ItemDelta {
        item: item.id.clone(),
        n,
        kind,
        data: block.text.get(from..).unwrap_or_default().into(),
    });
}
