//! A person at a terminal while a turn runs: the status line, and the questions.

use super::client::SessionClient;
use super::dialog::{describe, parse_answer, prompt};
use crate::frame::{Answer, Body, Event, Interaction, Question, Status};
use crate::io::{Failure, FailureKind, Id, Op, Returned, Stream, Time};
use crate::kernel::Output;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::Cx;
use crate::tool;
use crate::util::text::head;

const TICK_MS: u64 = 1000;

#[derive(Default)]
pub(crate) struct Interactive {
    turn: Option<Running>,
    /// The first is the one being asked.
    questions: VecDeque<Interaction>,
    asking: Asking,
    /// A line editor cannot be called off, so a withdrawn question still takes the next line, which
    /// is then dropped.
    has_stale_editor: bool,
}

struct Running {
    started: Time,
    tokens: u64,
    doing: String,
    tick: Id,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Asking {
    #[default]
    Nothing,
    /// The question is on its way to the screen.
    Shown,
    Reading(Id),
}

impl Interactive {
    pub(crate) fn observe(&mut self, cx: &mut Cx, client: &SessionClient, output: &Output) {
        let Output::Frame(frame) = output else { return };
        match (&frame.event, &mut self.turn) {
            (Event::ItemDelta { .. }, _) => return,
            (Event::TurnStarted { .. }, None) => {
                self.turn = Some(Running {
                    started: frame.ts,
                    tokens: 0,
                    doing: "waiting for the model".into(),
                    tick: cx.scheduler.timer(TICK_MS),
                })
            }
            (Event::TurnCompleted { .. } | Event::SessionClosed { .. }, Some(turn))
                if frame.session == client.session =>
            {
                cx.scheduler.cancel(turn.tick);
                self.turn = None;
                self.forget(cx, |_| true);
            }
            (Event::TurnUsage { usage, .. }, Some(turn)) => {
                turn.tokens = turn.tokens.saturating_add(usage.total())
            }
            (
                Event::ItemStarted { item }
                | Event::ItemUpdated { item }
                | Event::ItemCompleted { item },
                Some(turn),
            ) => {
                turn.doing = match &item.body {
                    Body::ToolCall { name, input, .. } if item.status == Status::Running => {
                        head(&tool::summary(name, input), 60).into()
                    }
                    Body::Reasoning { .. } if item.status == Status::Running => "thinking".into(),
                    _ => "waiting for the model".into(),
                };
            }
            (Event::InteractionOpened { interaction }, _) => {
                self.questions.push_back((**interaction).clone())
            }
            (Event::InteractionCancelled { id, .. }, _) => self.forget(cx, |question| {
                question.session == frame.session && question.id == *id
            }),
            _ => {}
        }
        self.draw(cx);
    }

    fn forget(&mut self, cx: &mut Cx, is_closed: impl Fn(&Interaction) -> bool) {
        if self.questions.front().is_some_and(&is_closed) {
            if let Asking::Reading(read) = core::mem::take(&mut self.asking) {
                cx.scheduler.abandon(read);
                self.has_stale_editor = true;
                cx.console.write(Stream::Out, "\r\n");
            }
            cx.console.release();
        }
        self.questions.retain(|question| !is_closed(question));
    }

    /// To be called before another line is asked for.
    pub(crate) fn explain_stale_editor(&mut self, cx: &mut Cx) {
        if core::mem::take(&mut self.has_stale_editor) {
            cx.console.notice(
                "WITHDRAWN",
                "An earlier question was withdrawn. Press Enter to go on.",
            );
        }
    }

    fn draw(&self, cx: &mut Cx) {
        let turn = self
            .turn
            .as_ref()
            .filter(|_| self.questions.is_empty() && cx.console.terminal.stderr);
        cx.console.set_status(turn.map(|turn| {
            format!(
                "{} s · {} tokens · {}",
                cx.scheduler.now.since(turn.started) / 1000,
                turn.tokens,
                turn.doing
            )
        }));
    }

    pub(crate) fn step(&mut self, cx: &mut Cx) -> bool {
        let Some(question) = self.questions.front() else {
            return false;
        };
        match self.asking {
            Asking::Nothing => {
                cx.console.end_line();
                cx.console
                    .write(Stream::Out, &describe(cx.console, &question.kind));
                self.explain_stale_editor(cx);
                self.asking = Asking::Shown;
            }
            Asking::Shown if cx.console.is_idle() => {
                cx.console.hold();
                self.asking = Asking::Reading(cx.scheduler.start(Op::ReadLine {
                    prompt: prompt(&question.kind).into(),
                    remember: false,
                    history: None,
                }));
            }
            Asking::Shown | Asking::Reading(_) => return false,
        }
        true
    }

    pub(crate) fn wake(&mut self, cx: &mut Cx, client: &mut SessionClient, id: Id, wake: Wake) {
        match (wake, self.questions.front()) {
            (Wake::Alarm, _) => self
                .turn
                .iter_mut()
                .filter(|turn| turn.tick == id)
                .for_each(|turn| turn.tick = cx.scheduler.timer(TICK_MS)),
            (Wake::Done(outcome), Some(question)) if self.asking == Asking::Reading(id) => {
                cx.console.release();
                let interrupts = matches!(
                    outcome,
                    Err(Failure {
                        kind: FailureKind::Cancelled,
                        ..
                    })
                );
                let answer = match (outcome, &question.kind) {
                    (Ok(Returned::Text(line)), kind) => parse_answer(kind, line.trim()),
                    (_, Question::Permission { .. }) => Some(Answer::Deny { feedback: None }),
                    (_, Question::Question { .. }) => Some(Answer::Cancel),
                };
                self.asking = if answer.is_some() {
                    Asking::Nothing
                } else {
                    Asking::Shown
                };
                if let Some((answer, question)) =
                    answer.and_then(|answer| Some((answer, self.questions.pop_front()?)))
                {
                    client.answer_then(cx, &question, answer, interrupts);
                }
            }
            _ => {}
        }
        self.draw(cx);
    }
}
