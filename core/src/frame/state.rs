//! The reducer: a session's state as a fold of its frames.
//!
//! The kernel, the reader of a journal and a client all use this one fold, and what the model is
//! sent is derived from its result. So there is no second copy that could disagree.

use super::{
    Body, Context, DeltaKind, Event, Frame, Interaction, Item, KernelConfig, QueueEntry,
    SessionConfig, Summary, Task, TurnOrigin, TurnStatus, Usage,
};
use crate::io::Time;
use crate::prelude::*;

wire! {
    /// A session at one `seq`. Folded with the frames after that, it equals every later snapshot.
    #[derive(Default)]
    pub struct SessionState {
        /// That of the last frame that was folded in, or 0.
        pub seq: u64,
        /// The latest `sessionUpdated`, kept up to date by later frames.
        pub summary: Summary,
        /// Every `configChanged` so far, merged.
        pub config: SessionConfig,
        /// The transcript, oldest first. Compaction takes nothing out of it.
        pub items: Vec<Item>,
        /// The turn that is running, if one is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub turn: Option<OpenTurn>,
        /// The prompts that wait, starting with the one that runs next.
        pub queue: Vec<QueueEntry>,
        /// The questions that wait for an answer, oldest first.
        pub interactions: Vec<Interaction>,
        /// The tasks that have not ended, oldest first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub tasks: Vec<Task>,
        /// The latest turn to have ended.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub last_turn: Option<LastTurn>,
        /// The latest compaction, if there has been one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub compacted: Option<Compacted>,
        /// How full the window was at the latest round. A compaction clears it until the next.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub context: Option<Context>,
        /// Set by `sessionClosed`, and cleared when the session is opened again.
        pub closed: bool,
    }

    /// A turn that has started and not ended.
    pub struct OpenTurn {
        /// What its items and events have as their `turn`.
        pub id: String,
        /// The time of its `turnStarted`.
        pub started_at: Time,
        /// Whether its prompt had to wait.
        pub origin: TurnOrigin,
        /// How many model rounds are over.
        pub round: u32,
        /// The sum of its `turnUsage` events so far.
        pub usage: Usage,
    }

    /// A turn that has ended, kept for a client that missed its events.
    pub struct LastTurn {
        /// What its items have as their `turn`.
        pub id: String,
        /// How it ended.
        pub status: TurnStatus,
        /// The time of its `turnStarted`.
        pub started_at: Time,
        /// The time of its `turnCompleted`.
        pub ended_at: Time,
        /// Its whole sum, with summaries and subagents.
        pub usage: Usage,
    }

    /// From here on the model gets the `summary` item, the `kept` items, and then the items after
    /// `boundary`.
    pub struct Compacted {
        /// Counts the session's compactions, from 1.
        pub generation: u64,
        /// The id of the last item that the summary stands for.
        pub boundary: String,
        /// The id of the `compaction` item that holds the summary's text.
        pub summary: String,
        /// The ids of the older items that are still sent word for word, such as the latest prompt.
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

    /// Like [`apply`](Self::apply), without copying a frame that the caller has no more use for.
    pub(crate) fn absorb(&mut self, Frame { seq, ts, event, .. }: Frame) {
        if seq <= self.seq {
            return;
        }
        self.seq = seq;
        if event.is_durable() {
            self.summary.updated_at = ts;
        }
        match event {
            Event::SessionUpdated { summary } => {
                self.summary = *summary;
                self.closed = false;
            }
            Event::SessionClosed { .. } => self.closed = true,
            Event::TurnStarted { turn, origin, .. } => self.start_turn(turn, origin, ts),
            Event::TurnRetrying { dropped, .. } => self.drop_items(&dropped),
            Event::TurnUsage { usage, context, .. } => self.end_round(usage, context),
            Event::TurnCompleted {
                turn,
                status,
                usage,
                ..
            } => self.end_turn(turn, status, usage, ts),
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
            Event::Compacted(compacted) => {
                self.compacted = Some(compacted);
                self.context = None;
            }
            Event::ConfigChanged { config } => self.configure(config.kernel),
            Event::TaskStarted(task) => self.tasks.push(*task),
            Event::TaskEnded(end) => self.tasks.retain(|task| task.id != end.task.id),
            Event::HistoryCut(cut) => self.cut(&cut.from),
            Event::IntentAck { .. }
            | Event::JobUpdated(_)
            | Event::Notice { .. }
            | Event::Unknown => {}
        }
    }

    fn start_turn(&mut self, id: String, origin: TurnOrigin, now: Time) {
        self.turn = Some(OpenTurn {
            id,
            started_at: now,
            origin,
            round: 0,
            usage: Usage::default(),
        });
        self.summary.busy = true;
    }

    fn end_round(&mut self, usage: Usage, context: Context) {
        self.context = Some(context);
        if let Some(turn) = &mut self.turn {
            turn.round = turn.round.saturating_add(1);
            turn.usage.add(usage);
        }
    }

    fn end_turn(&mut self, id: String, status: TurnStatus, usage: Usage, now: Time) {
        let started_at = self.turn.take().map_or(now, |turn| turn.started_at);
        self.last_turn = Some(LastTurn {
            id,
            status,
            started_at,
            ended_at: now,
            usage,
        });
        self.summary.usage.add(usage);
        self.summary.busy = false;
    }

    fn configure(&mut self, change: KernelConfig) {
        self.summary
            .follow(change.provider.as_deref(), change.model.as_deref());
        self.config.kernel.merge(change);
    }

    /// Removes the items of a broken reply, which are always the newest.
    fn drop_items(&mut self, ids: &[String]) {
        while self.items.last().is_some_and(|item| ids.contains(&item.id)) {
            self.items.pop();
        }
    }

    fn cut(&mut self, from: &str) {
        let Some(kept) = self.position(from) else {
            return;
        };
        self.items.truncate(kept);
        self.context = None;
        let compacted = self.compacted.take();
        self.compacted = compacted.filter(|it| self.position(&it.summary).is_some());
        let config = &mut self.config.kernel;
        for count in [
            &mut config.reasoning_from,
            &mut config.model_from,
            &mut config.images_from,
        ] {
            *count = count.map(|count| count.min(kept));
        }
    }

    /// Replaces the item with the same id, or else appends this one.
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

    /// Applies a delta. One for an item that is unknown, or has no text, is passed over.
    fn extend_item(&mut self, id: &str, kind: DeltaKind, data: &str) {
        let Some(at) = self.position(id) else {
            return;
        };
        if let Body::Assistant { text } | Body::Reasoning { text, .. } = &mut self.items[at].body {
            match kind {
                DeltaKind::Text | DeltaKind::Reasoning => text.push_str(data),
                DeltaKind::Tail => data.clone_into(text),
                DeltaKind::Unknown => {}
            }
        }
    }

    /// The session's own model, if a fallback model is serving the running turn in its place.
    pub(crate) fn displaced_model(&self) -> Option<&String> {
        let config = &self.config.kernel;
        if self.turn.is_none() || config.usual_model == config.model {
            return None;
        }
        config.usual_model.as_ref()
    }

    /// Where an item is. Recent ones are found first.
    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.items.iter().rposition(|item| item.id == id)
    }
}
