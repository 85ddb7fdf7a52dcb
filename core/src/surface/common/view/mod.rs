//! Frames as a reader of stdout and stderr sees them, in each output format.
//!
//! | format | stdout |
//! |---|---|
//! | `text` | the final answer, or on a terminal the prose as it comes |
//! | `json` | every frame as it is |
//! | `stream-json` | Claude Code's lines, made by an [`Envelope`] |
//!
//! In every format, [`activity`] writes to stderr and a [`Tally`] adds up the turn.

mod activity;
mod markdown;
mod table;

use super::console::Console;
use crate::config::{Format, Options, Run};
use crate::frame::{
    Body, DeltaKind, Error, Event, Frame, InterruptReason, SessionState, TurnStatus,
};
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::claude::compat;
use crate::surface::claude::lines::{Envelope, Label, Tally};
use activity::Detail;
use markdown::Markdown;

/// Shows one session and its subagents. Each prompt is concluded once: by the end of its turn, by
/// [`refuse`](View::refuse) or by [`abandon`](View::abandon).
pub(crate) struct View {
    shape: Shape,
    /// The session's id. Frames with another are a subagent's.
    root: String,
    /// How much stderr is told.
    detail: Detail,
    /// The running turn, if this run asked for it. A prompt that an earlier run left in the queue
    /// is not shown.
    turn: Option<Tally>,
}

/// What goes to stdout.
enum Shape {
    /// The final answer, once the turn has completed.
    Answer,
    /// Prose as it comes. It is only for a terminal, where a retry can be explained.
    Prose(Markdown),
    Frames,
    Envelope(Box<Envelope>),
}

impl View {
    pub(crate) fn new(cx: &mut Cx, run: &Run, options: &Options) -> View {
        let streams = cx.console.terminal.stdout && options.json_schema.is_none();
        let shape = match run.format {
            Format::Text if streams => Shape::Prose(Markdown::default()),
            Format::Text => Shape::Answer,
            Format::Json if !compat::json_is_the_result(run) => Shape::Frames,
            Format::Json | Format::StreamJson => Shape::Envelope(Box::new(Envelope::new(
                run,
                options,
                cx.scheduler.random.fork(),
            ))),
        };
        let detail = match run.format {
            Format::Text if options.verbose => Detail::Results,
            Format::Text => Detail::Calls,
            // stdout has the calls already.
            Format::Json | Format::StreamJson => Detail::Notices,
        };
        View {
            shape,
            root: String::new(),
            detail,
            turn: None,
        }
    }

    /// For the frames of a turn that ended in an earlier run. Nothing is happening, so stderr says
    /// nothing.
    pub(crate) fn of_the_past(cx: &mut Cx, run: &Run, options: &Options) -> View {
        let mut view = View::new(cx, run, options);
        view.detail = Detail::Notices;
        if matches!(view.shape, Shape::Prose(_)) {
            view.shape = Shape::Answer;
        }
        view
    }

    /// Whether a reply is shown as it comes. If not, the kernel need not make a frame of each word.
    pub(crate) fn wants_deltas(&self) -> bool {
        match &self.shape {
            Shape::Answer => false,
            Shape::Prose(_) | Shape::Frames => true,
            Shape::Envelope(envelope) => envelope.partial_messages,
        }
    }

    /// Takes the state in which the session opened.
    pub(crate) fn opened(&mut self, cx: &mut Cx, snapshot: SessionState) {
        self.root = snapshot.summary.id.clone();
        if let Shape::Envelope(envelope) = &mut self.shape {
            envelope.opened(cx.console, snapshot);
        }
    }

    /// Says how the host labelled a prompt that gets a result and no item.
    pub(crate) fn label_result(&mut self, label: Label) {
        if let Some(envelope) = self.envelope() {
            envelope.label = label;
        }
    }

    pub(crate) fn has_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether a turn or a subagent is being shown.
    pub(crate) fn is_busy(&self) -> bool {
        self.turn.is_some() || matches!(&self.shape, Shape::Envelope(it) if it.has_subagents())
    }

    /// The writer of Claude Code's lines, if those are the format.
    pub(crate) fn envelope(&mut self) -> Option<&mut Envelope> {
        match &mut self.shape {
            Shape::Envelope(envelope) => Some(envelope),
            _ => None,
        }
    }

    /// Writes one of Claude Code's lines that no frame stands for, if those are the format.
    pub(crate) fn add_line(&mut self, cx: &mut Cx, line: Value) {
        if let Some(envelope) = self.envelope() {
            envelope.write(cx.console, line);
        }
    }

    /// The intent that started the turn that is being shown.
    pub(crate) fn turn_intent(&self) -> Option<&str> {
        self.turn.as_ref().map(|turn| turn.intent.as_str())
    }

    /// Shows a frame, which `is_own` if this run caused it. Gives the intent of this run's turn
    /// when that ends.
    pub(crate) fn show(&mut self, cx: &mut Cx, frame: &Frame, is_own: bool) -> Option<String> {
        let is_root = frame.session == self.root;
        if is_own && matches!(frame.event, Event::TurnStarted { .. }) {
            self.turn = Some(Tally::new(frame));
        }
        if let Some(turn) = &mut self.turn {
            turn.observe(frame, is_root);
        }

        let is_in_turn = self.turn.is_some();
        match &mut self.shape {
            Shape::Answer => {}
            Shape::Prose(text) if is_root && is_in_turn => {
                show_prose(cx.console, text, &frame.event);
            }
            Shape::Prose(_) => {}
            Shape::Frames => cx.console.json(frame),
            Shape::Envelope(envelope) => envelope.show(cx.console, frame, is_in_turn),
        }
        activity::show(cx.console, &frame.event, self.detail, is_root);

        let Event::TurnCompleted { status, usage, .. } = &frame.event else {
            return None;
        };
        if !is_root {
            return None;
        }
        let Some(mut turn) = self.turn.take() else {
            if let TurnStatus::Failed { error } = status {
                let text = format!("a turn of an earlier run failed: {}", error.message);
                cx.console.notice(&error.code.to_string(), &text);
            }
            return None;
        };
        // The kernel's total includes summaries and subagents.
        turn.usage = *usage;
        let intent = turn.intent.clone();
        self.conclude(cx, turn, status);
        Some(intent)
    }

    /// Ends a prompt with an error, whether or not its turn had begun.
    pub(crate) fn refuse(&mut self, cx: &mut Cx, error: &Error) {
        let turn = self.turn.take().unwrap_or_default();
        let error = error.clone();
        self.conclude(cx, turn, &TurnStatus::Failed { error });
    }

    /// Ends a prompt whose turn the run will not see.
    pub(crate) fn abandon(&mut self, cx: &mut Cx) {
        let reason = InterruptReason::Shutdown;
        self.conclude(cx, Tally::default(), &TurnStatus::Interrupted { reason });
    }

    /// Writes a prompt's result to stdout, and to stderr why it did not complete.
    fn conclude(&mut self, cx: &mut Cx, turn: Tally, status: &TurnStatus) {
        cx.console.set_status(None);
        match &mut self.shape {
            Shape::Answer if *status == TurnStatus::Completed => {
                let answer = turn.answer.into_text();
                cx.console.print(answer.trim_end_matches(['\r', '\n']));
                cx.console.print("\n");
            }
            Shape::Answer | Shape::Frames => {}
            Shape::Prose(text) => {
                text.finish(cx.console);
                cx.console.end_line();
            }
            Shape::Envelope(envelope) => envelope.result(cx.console, turn, status),
        }
        match status {
            TurnStatus::Completed | TurnStatus::Unknown => {}
            TurnStatus::Failed { error } => cx.console.error(error),
            TurnStatus::Interrupted { .. } => {
                cx.console.notice("INTERRUPTED", "the turn was interrupted");
            }
        }
    }
}

/// Prints the text of this run's own turn, and ends its line before any tool call.
fn show_prose(console: &mut Console, text: &mut Markdown, event: &Event) {
    match event {
        Event::ItemDelta {
            kind: DeltaKind::Text,
            data,
            ..
        } => text.add(console, data),
        Event::ItemStarted { item } if matches!(item.body, Body::ToolCall { .. }) => {
            text.finish(console);
            console.end_line();
        }
        Event::ItemCompleted { item } if matches!(item.body, Body::Assistant { .. }) => {
            text.finish(console);
        }
        Event::TurnRetrying { .. } => text.finish(console),
        _ => {}
    }
}
