//! The reducer: a session's state as a fold of its frames.

use super::{
    Body, Context, DeltaKind, Event, Frame, Interaction, Item, QueueEntry, SessionConfig, Summary,
    TurnOrigin, TurnStatus, Usage,
};
use crate::io::Time;
use crate::prelude::*;

wire! {
    /// A session at one `seq`. Folded with the frames after that, it equals every later snapshot.
    #[derive(Default)]
    pub struct SessionState {
        pub seq: u64,
        pub summary: Summary,
        pub config: SessionConfig,
        pub items: Vec<Item>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub turn: Option<OpenTurn>,
        pub queue: Vec<QueueEntry>,
        pub interactions: Vec<Interaction>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub last_turn: Option<LastTurn>,
        /// The latest compaction.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub compacted: Option<Compacted>,
        /// As of the latest round since that compaction.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub context: Option<Context>,
        pub closed: bool,
    }

    pub struct OpenTurn {
        pub id: String,
        pub started_at: Time,
        pub origin: TurnOrigin,
        /// How many model rounds are over.
        pub round: u32,
        pub usage: Usage,
    }

    pub struct LastTurn {
        pub id: String,
        pub status: TurnStatus,
        pub started_at: Time,
        pub ended_at: Time,
        pub usage: Usage,
    }

    /// From here on the model gets the `summary` item, the `kept` items, and then the items after
    /// `boundary`.
    pub struct Compacted {
        pub generation: u64,
        pub boundary: String,
        pub summary: String,
        pub kept: Vec<String>,
    }
}

impl SessionState {
    /// Folds in one frame of this session. A frame at or before `seq` has been folded already, and
    /// changes nothing.
    pub fn apply(&mut self, frame: &Frame) {
        match &frame.event {
            // Deltas are most of all frames, so they are not copied.
            Event::ItemDelta {
                item, kind, data, ..
            } if frame.seq > self.seq => {
                self.seq = frame.seq;
                self.extend_item(item, *kind, data);
            }
            _ => self.absorb(frame.clone()),
        }
    }

    pub(crate) fn absorb(&mut self, Frame { seq, ts, event, .. }: Frame) {
        if seq <= self.seq {
            return;
        }
        self.seq = seq;
        if event.is_durable() {
            self.summary.updated_at = ts;
        }
        match event {
            Event::SessionUpdated { summary } => (self.summary, self.closed) = (*summary, false),
            Event::SessionClosed { .. } => self.closed = true,
            Event::TurnStarted { turn, origin, .. } => {
                self.turn = Some(OpenTurn {
                    id: turn,
                    started_at: ts,
                    origin,
                    round: 0,
                    usage: Usage::default(),
                });
                self.summary.busy = true;
            }
            Event::TurnRetrying { dropped, .. } => {
                while self
                    .items
                    .pop_if(|item| dropped.contains(&item.id))
                    .is_some()
                {}
            }
            Event::TurnUsage { usage, context, .. } => {
                self.context = Some(context);
                if let Some(turn) = &mut self.turn {
                    turn.round = turn.round.saturating_add(1);
                    turn.usage.add(usage);
                }
            }
            Event::TurnCompleted {
                turn,
                status,
                usage,
            } => {
                let started_at = self.turn.take().map_or(ts, |turn| turn.started_at);
                self.last_turn = Some(LastTurn {
                    id: turn,
                    status,
                    started_at,
                    ended_at: ts,
                    usage,
                });
                self.summary.usage.add(usage);
                self.summary.busy = false;
            }
            Event::ItemStarted { item }
            | Event::ItemUpdated { item }
            | Event::ItemCompleted { item } => self.put_item(*item),
            Event::ItemDelta {
                item, kind, data, ..
            } => self.extend_item(&item, kind, &data),
            Event::QueueChanged { entries, .. } => self.queue = entries,
            Event::InteractionOpened { interaction } => self.interactions.push(*interaction),
            Event::InteractionResolved { id, .. } | Event::InteractionCancelled { id, .. } => {
                self.interactions.retain(|interaction| interaction.id != id);
            }
            Event::Compacted(compacted) => (self.compacted, self.context) = (Some(compacted), None),
            Event::ConfigChanged { config } => {
                self.summary.provider = config
                    .kernel
                    .provider
                    .clone()
                    .or(self.summary.provider.take());
                self.summary.model = config.kernel.model.clone().or(self.summary.model.take());
                self.config.kernel.merge(config.kernel);
            }
            Event::IntentAck { .. } | Event::Notice { .. } | Event::Unknown => {}
        }
    }

    fn put_item(&mut self, item: Item) {
        // An item changes only during its own round, so the search need not go further back.
        let mut round = self
            .items
            .iter_mut()
            .rev()
            .take_while(|old| old.round == item.round && old.turn == item.turn);
        match round.find(|old| old.id == item.id) {
            Some(old) => *old = item,
            None => self.items.push(item),
        }
    }

    fn extend_item(&mut self, id: &str, kind: DeltaKind, data: &str) {
        let body = self
            .items
            .iter_mut()
            .rev()
            .find(|item| item.id == id)
            .map(|item| &mut item.body);
        if let Some(Body::Assistant { text } | Body::Reasoning { text, .. }) = body {
            if kind == DeltaKind::Tail {
                text.clear();
            }
            text.push_str(data);
        }
    }

    /// Where an item is. Recent ones are found first.
    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.items.iter().rposition(|item| item.id == id)
    }
}
