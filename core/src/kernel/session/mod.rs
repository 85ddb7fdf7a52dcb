//! One session: its intents, its queue, and at most one turn.

mod queue;
pub(crate) mod recovery;

use crate::frame::{
    Ack, Answer, Body, CloseReason, Code, Error, Event, Interaction, InterruptReason, Item, Origin,
    Part, Question, QueueEntry, Status, TurnOrigin, TurnStatus, Usage,
};
use crate::hook::HookEvent;
use crate::io::{Id, Op};
use crate::kernel::context::{Cx, KernelCx, Role, SessionCache};
use crate::kernel::message::{Action, Intent};
use queue::set_queue;

use crate::kernel::context::TreeState;
use crate::kernel::index::Index;
use crate::kernel::log::Log;
use crate::kernel::turn::Turn;
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::scheduler::Wake;

use crate::tool::image;
use crate::util::text::{head, is_shallow, one_line};

const QUEUE_LIMIT: usize = 256;

pub(crate) struct Session {
    pub log: Log,
    pub cache: SessionCache,
    pub role: Role,
    turn: Option<Turn>,
    life: Life,
}

enum Life {
    /// A queue from an earlier run waits until this run has submitted something, and so has said
    /// all its options.
    Holding,
    Open,
    Closing(CloseReason),
}

impl Session {
    pub(crate) fn new(log: Log, index: Index, role: Role, runs_queue: bool) -> Session {
        Session {
            log,
            cache: SessionCache {
                index,
                ..SessionCache::default()
            },
            role,
            turn: None,
            life: if runs_queue {
                Life::Open
            } else {
                Life::Holding
            },
        }
    }

    fn with_turn<T>(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        work: impl FnOnce(&mut Option<Turn>, &mut Cx) -> T,
    ) -> T {
        work(
            &mut self.turn,
            &mut Cx {
                scheduler: kernel.scheduler,
                log: &mut self.log,
                cache: &mut self.cache,
                role: &self.role,
                tree,
            },
        )
    }

    pub(crate) fn add_usage(&mut self, usage: Usage) {
        self.turn.iter_mut().for_each(|turn| turn.add_usage(usage));
    }

    pub(crate) fn handle_intent(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        Intent { id, action }: Intent,
    ) {
        let before = self.log.cause.replace(id.clone());
        if let Some(outcome) = self.cache.index.acks.get(&id).cloned() {
            self.acknowledge(&id, outcome);
        } else if let Err(error) = self.carry_out(tree, kernel, &id, action) {
            self.acknowledge(&id, Ack::Rejected { error });
        }
        self.log.cause = self
            .turn
            .as_ref()
            .map_or(before, |turn| Some(turn.cause.clone()));
    }

    fn acknowledge(&mut self, intent: &str, outcome: Ack) {
        self.cache.index.acks.insert(intent.into(), outcome.clone());
        self.log.emit(Event::IntentAck {
            intent: intent.into(),
            outcome,
        });
    }

    fn carry_out(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: &str,
        action: Action,
    ) -> Result<(), Error> {
        match action {
            Action::Submit { .. } | Action::Compact if matches!(self.life, Life::Closing(_)) => {
                return Err(Error::new(Code::SessionClosed, "the session is closing"));
            }
            Action::Submit { .. }
                if self.role.caller.is_some() && matches!(self.life, Life::Open) =>
            {
                return Err(Error::invalid(
                    "a subagent takes its one prompt from its parent",
                ));
            }
            Action::Submit { parts, origin } => {
                self.submit(tree, kernel, intent, checked(parts)?, origin)?
            }
            Action::Compact if self.turn.is_some() => {
                return Err(Error::invalid("a turn is running"));
            }
            Action::Compact => {
                let turn = self.log.name("t");
                self.log.emit(Event::TurnStarted {
                    turn: turn.clone(),
                    inputs: Vec::new(),
                    origin: TurnOrigin::Submit,
                });
                self.acknowledge(intent, Ack::TurnStarted { turn });
                self.with_turn(tree, kernel, |turn, cx| {
                    *turn = Some(Turn::compacting(cx, intent.into()))
                });
            }
            Action::Interrupt { turn } => {
                let applies = self
                    .log
                    .state
                    .turn
                    .as_ref()
                    .is_some_and(|open| turn.is_none_or(|turn| turn == open.id));
                self.acknowledge(
                    intent,
                    Ack::Applied {
                        result: json!({"interrupted": applies}),
                    },
                );
                if applies {
                    self.stop_turn(tree, kernel, InterruptReason::UserCancel);
                }
            }
            Action::Answer {
                interaction,
                answer,
                by,
                interrupts,
            } => {
                let closed = || Error::new(Code::InteractionClosed, "that question is not open");
                check_answer(
                    self.log
                        .state
                        .interactions
                        .iter()
                        .find(|open| open.id == interaction)
                        .ok_or_else(closed)?,
                    &answer,
                )?;
                if let Answer::AllowSession { scope } = &answer {
                    tree.permissions.apply(vec![PermissionUpdate::Add {
                        list: "allow".into(),
                        entries: vec![scope.clone()],
                    }])?;
                }
                self.log.emit(Event::InteractionResolved {
                    id: interaction.clone(),
                    answer: answer.clone(),
                    by,
                });
                self.acknowledge(intent, Ack::Applied { result: json!({}) });
                self.with_turn(tree, kernel, |turn, cx| {
                    turn.as_mut()
                        .map(|turn| turn.answer(cx, &interaction, answer))
                });
                if interrupts {
                    tree.abort.interrupt();
                }
            }
        }
        Ok(())
    }

    fn submit(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: &str,
        parts: Vec<Part>,
        origin: Origin,
    ) -> Result<(), Error> {
        self.life = Life::Open;
        let position = self.log.state.queue.len() + 1;
        if position > QUEUE_LIMIT {
            return Err(Error::invalid(format!(
                "{QUEUE_LIMIT} prompts are waiting already"
            )));
        }
        if self.turn.is_none() && position == 1 {
            let turn = self.start_turn(
                tree,
                kernel,
                intent.into(),
                Body::User { parts, origin },
                TurnOrigin::Submit,
            );
            self.acknowledge(intent, Ack::TurnStarted { turn });
        } else {
            let preview = one_line(&head(&Part::join(&parts), 80));
            let mut entries = self.log.state.queue.clone();
            entries.push(QueueEntry {
                intent: intent.into(),
                position,
                preview,
                steerable: false,
                origin,
                parts,
            });
            set_queue(&mut self.log, &mut self.cache.index, entries);
            self.acknowledge(intent, Ack::Queued { position });
        }
        Ok(())
    }

    /// The prompt is journaled first, so that wherever the process dies it is in the queue or in
    /// the history.
    fn start_turn(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: String,
        prompt: Body,
        origin: TurnOrigin,
    ) -> String {
        let log = &mut self.log;
        (log.cause, log.round) = (Some(intent.clone()), 0);
        let turn = log.name("t");
        let item = Item {
            turn: Some(turn.clone()),
            intent: Some(intent.clone()),
            ..log.item(prompt, Status::Pending)
        };
        let inputs = vec![item.id.clone()];
        if self.role.is_root()
            && tree
                .profile
                .hooks
                .iter()
                .any(|hook| hook.applies(HookEvent::UserPromptSubmit, None))
        {
            log.emit(Event::ItemStarted {
                item: Box::new(item),
            });
        } else {
            log.complete(item, Status::Completed);
        }
        if origin == TurnOrigin::Queue {
            set_queue(log, &mut self.cache.index, log.state.queue[1..].to_vec());
        }
        log.emit(Event::TurnStarted {
            turn: turn.clone(),
            inputs,
            origin,
        });
        if let (Some(_), 0, Ok(store)) = (
            log.path(),
            self.role.depth,
            crate::journal::store(kernel.environment),
        ) {
            kernel.scheduler.start_detached(Op::Save {
                path: store.latest(&log.state.summary.cwd),
                bytes: log.id().into(),
            });
        }
        self.with_turn(tree, kernel, |turn, cx| *turn = Some(Turn::new(cx, intent)));
        turn
    }

    fn stop_turn(&mut self, tree: &mut TreeState, kernel: &mut KernelCx, reason: InterruptReason) {
        self.with_turn(tree, kernel, |turn, cx| {
            turn.as_mut()
                .map(|turn| turn.stop(cx, TurnStatus::Interrupted { reason }))
        });
    }

    pub(crate) fn close(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        reason: CloseReason,
        interrupt: InterruptReason,
    ) {
        if !matches!(self.life, Life::Closing(_)) {
            self.life = Life::Closing(reason);
            self.stop_turn(tree, kernel, interrupt);
        }
    }

    pub(crate) fn wake(&mut self, tree: &mut TreeState, kernel: &mut KernelCx, id: Id, wake: Wake) {
        match wake {
            Wake::Done(outcome) if self.log.waits_for(id) => self.log.done(outcome, kernel.outputs),
            wake => drop(self.with_turn(tree, kernel, |turn, cx| {
                turn.as_mut().map(|turn| turn.wake(cx, id, wake))
            })),
        }
    }

    /// Goes as far as it can, and says whether it has closed.
    pub(crate) fn advance(&mut self, tree: &mut TreeState, kernel: &mut KernelCx) -> bool {
        loop {
            if self
                .with_turn(tree, kernel, |turn, cx| {
                    turn.take_if(|turn| turn.advance(cx))
                })
                .is_some()
            {
                self.log.cause = None;
                if self.role.caller.is_some() {
                    self.close(tree, kernel, CloseReason::Client, InterruptReason::Shutdown);
                }
            }
            match (&self.turn, &self.life, self.log.state.queue.first()) {
                (None, Life::Open, Some(next)) => {
                    let QueueEntry {
                        intent,
                        parts,
                        origin,
                        ..
                    } = next.clone();
                    self.start_turn(
                        tree,
                        kernel,
                        intent,
                        Body::User { parts, origin },
                        TurnOrigin::Queue,
                    );
                    continue;
                }
                (None, Life::Closing(reason), _) if !self.log.state.closed => {
                    _ = self.log.emit(Event::SessionClosed {
                        reason: reason.clone(),
                    })
                }
                _ => {}
            }
            if !self.log.flush(kernel.scheduler, kernel.outputs) {
                return self.log.is_over();
            }
        }
    }
}

fn checked(parts: Vec<Part>) -> Result<Vec<Part>, Error> {
    let filled = parts.into_iter().filter_map(|part| match part {
        Part::Text { text } => (!text.trim().is_empty()).then_some(Ok(Part::Text { text })),
        Part::Image { media_type, data } => {
            Some(image::from_base64(&media_type, &data).map_err(Error::invalid))
        }
    });
    let parts: Vec<Part> = filled.collect::<Result<_, _>>()?;
    if parts.is_empty() {
        Err(Error::invalid("the prompt is blank"))
    } else {
        Ok(parts)
    }
}

fn check_answer(interaction: &Interaction, answer: &Answer) -> Result<(), Error> {
    match (&interaction.kind, answer) {
        _ if !interaction.answers.iter().any(|kind| kind == answer.kind()) => {
            Err(Error::invalid(format!(
                "that question takes {}, not {}",
                interaction.answers.join(", "),
                answer.kind()
            )))
        }
        (Question::Question { options, multi, .. }, Answer::Choice { ids }) => {
            let are_offered = ids
                .iter()
                .all(|id| options.iter().any(|option| option.id == *id));
            let is_valid = are_offered && (ids.len() == 1 || *multi && !ids.is_empty());
            is_valid.then_some(()).ok_or_else(|| {
                Error::invalid(
                    "a choice needs the id of an option, or of several if the question is multi",
                )
            })
        }
        (_, Answer::AllowOnce { input: Some(input) })
            if !input.is_object() || !is_shallow(input) =>
        {
            Err(Error::invalid(
                "a tool's input must be an object of at most 64 levels",
            ))
        }
        _ => Ok(()),
    }
}
