//! Frames as a reader of stdout and stderr sees them, in each output format.

mod activity;
mod envelope;
mod partial;
mod result;
mod speaker;

use super::claude_compat;
use crate::config::{Format, Options, Run};
use crate::frame::{
    Body, DeltaKind, Error, Event, Frame, InterruptReason, SessionState, TurnStatus,
};
use crate::prelude::*;
use crate::surface::Cx;
use envelope::Envelope;
use result::Tally;

pub(crate) struct View {
    shape: Shape,
    root: String,
    is_verbose: bool,
    max_turns: Option<u32>,
    /// The running turn, if this run asked for it. A prompt that an earlier run left in the queue
    /// is not shown.
    turn: Option<Tally>,
}

enum Shape {
    /// Prose streams only to a terminal, where a retry can be explained.
    Text {
        streams: bool,
    },
    Frames,
    Envelope(Box<Envelope>),
}

impl View {
    pub(crate) fn new(cx: &mut Cx, run: &Run, options: &Options) -> View {
        let shape = match run.format {
            Format::Text => Shape::Text {
                streams: cx.console.terminal.stdout && options.json_schema.is_none(),
            },
            Format::Json if !claude_compat::json_is_the_result(run) => Shape::Frames,
            Format::Json | Format::StreamJson => {
                Shape::Envelope(Box::new(Envelope::new(run, cx.scheduler.random.fork())))
            }
        };
        View {
            shape,
            root: String::new(),
            is_verbose: options.verbose,
            max_turns: options.max_turns,
            turn: None,
        }
    }

    pub(crate) fn wants_deltas(&self) -> bool {
        match &self.shape {
            Shape::Text { streams } => *streams,
            Shape::Frames => true,
            Shape::Envelope(envelope) => envelope.partial_messages,
        }
    }

    pub(crate) fn opened(&mut self, snapshot: SessionState) {
        self.root = snapshot.summary.id.clone();
        if let Shape::Envelope(envelope) = &mut self.shape {
            envelope.opened(snapshot);
        }
    }

    /// Says which id the host gave a prompt, so that its echo can carry it.
    pub(crate) fn name_prompt(&mut self, intent: &str, uuid: String) {
        if let Shape::Envelope(envelope) = &mut self.shape {
            envelope.prompt_ids.insert(intent.into(), uuid);
        }
    }

    /// Shows a frame, which `is_own` if this run caused it. Gives the intent of this run's turn
    /// when that ends.
    pub(crate) fn show(&mut self, cx: &mut Cx, frame: &Frame, is_own: bool) -> Option<String> {
        let is_root = frame.session == self.root;
        if is_own && matches!(frame.event, Event::TurnStarted { .. }) {
            self.turn = Some(Tally::new(frame));
        }
        self.turn
            .iter_mut()
            .for_each(|turn| turn.observe(frame, is_root));
        match (&mut self.shape, &frame.event) {
            (Shape::Frames, _) => cx.console.json(frame),
            (Shape::Envelope(envelope), _) => envelope.show(cx.console, frame, self.turn.is_some()),
            (
                Shape::Text { streams: true },
                Event::ItemDelta {
                    kind: DeltaKind::Text,
                    data,
                    ..
                },
            ) if is_root && self.turn.is_some() => cx.console.print(data),
            (Shape::Text { streams: true }, Event::ItemStarted { item })
                if matches!(item.body, Body::ToolCall { .. }) =>
            {
                cx.console.end_line()
            }
            (Shape::Text { .. }, _) => {}
        }
        let is_text = matches!(self.shape, Shape::Text { .. });
        activity::show(
            cx.console,
            frame,
            activity::Detail {
                calls: is_text,
                results: is_text && self.is_verbose,
                is_root,
            },
        );
        let Event::TurnCompleted { status, usage, .. } = &frame.event else {
            return None;
        };
        let Some(mut turn) = self.turn.take_if(|_| is_root) else {
            if let (TurnStatus::Failed { error }, true) = (status, is_root) {
                cx.console.notice(
                    &error.code.to_string(),
                    &format!("a turn of an earlier run failed: {}", error.message),
                );
            }
            return None;
        };
        turn.usage = *usage;
        let intent = turn.intent.clone();
        self.conclude(cx, turn, status);
        Some(intent)
    }

    /// Ends a prompt with an error, whether or not its turn had begun.
    pub(crate) fn refuse(&mut self, cx: &mut Cx, error: &Error) {
        let turn = self.turn.take().unwrap_or_default();
        self.conclude(
            cx,
            turn,
            &TurnStatus::Failed {
                error: error.clone(),
            },
        );
    }

    /// Ends a prompt whose turn the run will not see.
    pub(crate) fn abandon(&mut self, cx: &mut Cx) {
        self.conclude(
            cx,
            Tally::default(),
            &TurnStatus::Interrupted {
                reason: InterruptReason::Shutdown,
            },
        );
    }

    fn conclude(&mut self, cx: &mut Cx, turn: Tally, status: &TurnStatus) {
        cx.console.set_status(None);
        match (&mut self.shape, status) {
            (Shape::Envelope(envelope), _) => {
                envelope.result(cx.console, turn.into_result(status, self.max_turns))
            }
            (Shape::Text { streams: true }, _) => cx.console.end_line(),
            (Shape::Text { .. }, TurnStatus::Completed) => {
                cx.console
                    .print(turn.answer.into_text().trim_end_matches(['\r', '\n']));
                cx.console.print("\n");
            }
            (Shape::Text { .. } | Shape::Frames, _) => {}
        }
        match status {
            TurnStatus::Completed => {}
            TurnStatus::Failed { error } => cx.console.error(error),
            TurnStatus::Interrupted { .. } => {
                cx.console.notice("INTERRUPTED", "the turn was interrupted")
            }
        }
    }
}
