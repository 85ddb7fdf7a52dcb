//! A person at a terminal while a turn runs: the status line, and the questions.
//!
//! `terminal` always has an [`Interactive`], and `print` has one when no stream is redirected. It
//! decides when a question is asked. The wording is in [`dialog`].

use super::client::SessionClient;
use super::dialog;
use super::form::Filling;
use crate::frame::{Body, Event, Interaction, Item, Question, Status};
use crate::io::{FailureKind, Id, Op, Outcome, Returned, Stream, Time};
use crate::kernel::Output;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::Cx;
use crate::tool;
use crate::util::text::head;

/// How often the status line is drawn again, so that its seconds count up.
const TICK_MS: u64 = 1000;
/// What the status line says when nothing more exact is known.
const WAITING: &str = "waiting for the model";

/// Follows a session's frames for the person who is watching.
#[derive(Default)]
pub(crate) struct Interactive {
    turn: Option<Running>,
    /// The first is the one being asked.
    questions: VecDeque<Interaction>,
    asking: Asking,
    /// Of the first question, if that is a form.
    filling: Filling,
    /// The ids of the background tasks that run.
    tasks: BTreeSet<String>,
}

/// What the status line says of the running turn.
struct Running {
    started: Time,
    /// Those of its subagents too.
    tokens: u64,
    doing: String,
    /// The timer for the next redraw.
    tick: Id,
}

/// How far the first question has come.
#[derive(Clone, Copy, Default, PartialEq)]
enum Asking {
    /// There is none, or it has not been shown.
    #[default]
    Nothing,
    /// The question is on its way to the screen.
    Shown,
    /// The line editor waits for the answer.
    Reading(Id),
}

impl Interactive {
    /// Follows an output of the kernel. Call it before the client takes that.
    pub(crate) fn observe(&mut self, cx: &mut Cx, client: &SessionClient, output: &Output) {
        let Output::Frame(frame) = output else { return };
        match (&frame.event, &mut self.turn) {
            // By far the most frequent, and it changes nothing here.
            (Event::ItemDelta { .. }, _) => return,
            (Event::TurnStarted { .. }, None) => {
                self.turn = Some(Running {
                    started: frame.ts,
                    tokens: 0,
                    doing: WAITING.into(),
                    tick: cx.scheduler.timer(TICK_MS),
                });
            }
            (Event::TurnCompleted { .. } | Event::SessionClosed { .. }, Some(turn))
                if frame.session == client.session =>
            {
                cx.scheduler.cancel(turn.tick);
                self.turn = None;
                self.withdraw(cx, |_| true);
            }
            (Event::TurnUsage { usage, .. }, Some(turn)) => {
                turn.tokens = turn.tokens.saturating_add(usage.total());
            }
            (
                Event::ItemStarted { item }
                | Event::ItemUpdated { item }
                | Event::ItemCompleted { item },
                Some(turn),
            ) => turn.doing = doing(item),
            (Event::TaskStarted(task), _) if task.background => {
                self.tasks.insert(task.id.clone());
            }
            (Event::TaskEnded(end), _) => self.tasks.retain(|id| *id != end.task.id),
            (Event::InteractionOpened { interaction }, _) => {
                self.questions.push_back((**interaction).clone());
            }
            (Event::InteractionCancelled { id, .. }, _) => self.withdraw(cx, |question| {
                question.session == frame.session && question.id == *id
            }),
            _ => {}
        }
        self.draw(cx);
    }

    /// Drops the questions that have closed, even one that is on the screen.
    fn withdraw(&mut self, cx: &mut Cx, is_closed: impl Fn(&Interaction) -> bool) {
        if self.questions.front().is_some_and(&is_closed) {
            if let Asking::Reading(read) = self.asking {
                cx.scheduler.abandon(read);
                drop_typeahead(cx);
                cx.console.write(Stream::Out, "\r\n");
                cx.console
                    .notice("WITHDRAWN", "The question was withdrawn.");
            }
            self.asking = Asking::Nothing;
            self.filling = Filling::default();
            cx.console.release();
        }
        self.questions.retain(|question| !is_closed(question));
    }

    /// Brings the status line up to date. It gives way to a question.
    fn draw(&self, cx: &mut Cx) {
        let status = match &self.turn {
            Some(turn) if self.questions.is_empty() && cx.console.terminal.stderr => {
                let seconds = cx.scheduler.now.since(turn.started) / 1000;
                let tasks = match self.tasks.len() {
                    0 => String::new(),
                    count => format!("{count} in the background · "),
                };
                Some(format!(
                    "{seconds} s · {} tokens · {tasks}{}",
                    turn.tokens, turn.doing
                ))
            }
            _ => None,
        };
        cx.console.set_status(status);
    }

    /// Shows the first question, or starts to read its answer. Says whether it did either.
    pub(crate) fn step(&mut self, cx: &mut Cx) -> bool {
        let Some(question) = self.questions.front() else {
            return false;
        };
        match self.asking {
            Asking::Nothing => {
                drop_typeahead(cx);
                cx.console.end_line();
                let text = dialog::describe(cx.console, &question.kind, &self.filling);
                cx.console.write(Stream::Out, &text);
                self.asking = Asking::Shown;
            }
            Asking::Shown if cx.console.is_idle() => {
                cx.console.hold();
                self.asking = Asking::Reading(cx.scheduler.start(Op::ReadLine {
                    prompt: dialog::prompt(&question.kind, &self.filling).into(),
                    remember: false,
                    history: None,
                }));
            }
            Asking::Shown | Asking::Reading(_) => return false,
        }
        true
    }

    /// Takes the status line's tick, or what the person typed.
    pub(crate) fn wake(&mut self, cx: &mut Cx, client: &mut SessionClient, id: Id, wake: Wake) {
        match wake {
            Wake::Alarm => {
                if let Some(turn) = &mut self.turn
                    && turn.tick == id
                {
                    turn.tick = cx.scheduler.timer(TICK_MS);
                }
            }
            Wake::Done(outcome) if self.asking == Asking::Reading(id) => {
                self.handle_read(cx, client, outcome);
            }
            _ => {}
        }
        self.draw(cx);
    }

    /// Answers the first question. Ctrl-D declines it, and Ctrl-C ends the turn as well.
    fn handle_read(&mut self, cx: &mut Cx, client: &mut SessionClient, outcome: Outcome) {
        let Some(question) = self.questions.front() else {
            return;
        };
        cx.console.release();
        let answer = match &outcome {
            Ok(Returned::Text(line)) => {
                dialog::parse_answer(&question.kind, &mut self.filling, line.trim())
            }
            _ => Some(dialog::declined(&question.kind)),
        };
        let Some(answer) = answer else {
            // A form may have gone on to its next field.
            self.asking = match question.kind {
                Question::Form(_) => Asking::Nothing,
                _ => Asking::Shown,
            };
            return;
        };
        let interrupts = outcome.is_err_and(|failure| failure.kind == FailureKind::Cancelled);
        client.answer_then(cx, question, answer, interrupts);
        self.questions.pop_front();
        self.filling = Filling::default();
        self.asking = Asking::Nothing;
    }
}

/// What was typed before a question was shown is no answer to it, and half an answer is no prompt.
fn drop_typeahead(cx: &mut Cx) {
    cx.scheduler.start_detached(Op::DropTypeahead);
}

/// What the turn is busy with, going by the item that changed last.
fn doing(item: &Item) -> String {
    let is_running = item.status == Status::Running;
    match &item.body {
        Body::ToolCall { name, input, .. } if is_running => {
            head(&tool::summary(name, input), 60).into()
        }
        Body::Reasoning { .. } if is_running => "thinking".into(),
        _ => WAITING.into(),
    }
}
