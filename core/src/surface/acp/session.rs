//! A session that the editor has open: its prompts, one turn at a time, and how each is answered.

use super::connection::{Connection, Responder, failure, refusal};
use super::menus::Menus;
use super::updates::Updates;
use crate::frame::{Ack, CloseReason, Code, Error, Event, Frame, SessionState, TurnStatus};
use crate::kernel::{Action, Intent};
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::common::jsonrpc::{self, RpcError};

/// The limits that an editor knows as `max_tokens`.
const SPENDING_LIMITS: [&str; 3] = ["--max-tokens", "--max-total-tokens", "--max-budget-usd"];

const WAITING_PROMPTS: usize = 256;

pub(super) struct Session {
    pub id: String,
    /// What the editor calls it: its id, or the key that it was loaded by.
    pub name: String,
    pub menus: Menus,
    pub updates: Updates,
    /// The frames up to this `seq` were in the snapshot.
    floor: u64,
    /// Starts the id of each intent, which tells them from an earlier run's.
    prefix: String,
    intents: u64,
    running: Option<Running>,
    /// They wait here and not in the journal, since nobody would get their answers after a crash.
    waiting: VecDeque<(Responder, Action)>,
    is_closing: bool,
}

/// The prompt whose turn runs.
struct Running {
    responder: Responder,
    intent: String,
    is_cancelled: bool,
}

impl Session {
    pub(super) fn new(cx: &mut Cx, id: &str) -> Session {
        Session {
            id: id.into(),
            name: id.into(),
            menus: Menus::new(cx, id),
            updates: Updates::default(),
            floor: 0,
            prefix: format!("acp-{:08x}-", cx.scheduler.random.u32(..)),
            intents: 0,
            running: None,
            waiting: VecDeque::new(),
            is_closing: false,
        }
    }

    /// Sends the conversation so far if it is to be replayed, and gives the result of its opening.
    pub(super) fn introduce(
        &mut self,
        cx: &mut Cx,
        name: &str,
        snapshot: &SessionState,
        replays: bool,
    ) -> Value {
        self.name = name.into();
        self.floor = snapshot.seq;
        if replays {
            let earlier = core::mem::take(&mut self.updates);
            for item in &snapshot.items {
                let updates = self.updates.replay(cx, &self.id, item);
                self.send(cx, updates);
            }
            let updates = self.updates.replay_subagents(earlier);
            self.send(cx, updates);
        }
        self.menus.introduce(cx, &self.id)
    }

    fn send(&self, cx: &mut Cx, updates: Vec<Value>) {
        for update in updates {
            let params = json!({"sessionId": self.name, "update": update});
            jsonrpc::notify(
                cx.console,
                &json!({"method": "session/update", "params": params}),
            );
        }
    }

    /// Sends whatever has changed in them, and gives the options.
    pub(super) fn show_menus(&mut self, cx: &mut Cx) -> Value {
        let updates = self.menus.changes(cx, &self.id);
        self.send(cx, updates);
        self.menus.options.clone()
    }

    pub(super) fn set_mode(&mut self, cx: &mut Cx, mode: &str) -> Result<(), Error> {
        self.menus.check("mode", mode)?;
        let updates = vec![PermissionUpdate::Mode(mode.into())];
        cx.kernel
            .update_permissions(cx.scheduler, &self.id, updates)?;
        self.show_menus(cx);
        Ok(())
    }

    /// Sends an intent to the session or to one of its subagents, and gives its id.
    pub(super) fn act(&mut self, cx: &mut Cx, target: &str, action: Action) -> String {
        self.intents += 1;
        let id = format!("{}{}", self.prefix, self.intents);
        // If the session has gone, its last frame ends whatever waits.
        let _ = cx.kernel.handle_intent(
            cx.scheduler,
            target,
            Intent {
                id: id.clone(),
                action,
            },
        );
        id
    }

    pub(super) fn check_room(&self) -> Result<(), Error> {
        match self.waiting.len() < WAITING_PROMPTS {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "{WAITING_PROMPTS} prompts are waiting already"
            ))),
        }
    }

    pub(super) fn add_prompt(&mut self, responder: Responder, action: Action) {
        self.waiting.push_back((responder, action));
    }

    /// Starts the first prompt that waits if no turn runs, and says whether it did. A turn may be
    /// one that another surface left in the queue.
    pub(super) fn start_prompt(&mut self, cx: &mut Cx) -> bool {
        let is_free = |_: &mut _| {
            self.running.is_none()
                && !self.is_closing
                && cx.kernel.state(&self.id).is_ok_and(|it| it.turn.is_none())
        };
        let Some((responder, action)) = self.waiting.pop_front_if(is_free) else {
            return false;
        };
        let intent = self.act(cx, &self.id.clone(), action);
        self.running = Some(Running {
            responder,
            intent,
            is_cancelled: false,
        });
        true
    }

    pub(super) fn cancel(&mut self, cx: &mut Cx) {
        self.note_cancel();
        if cx.kernel.state(&self.id).is_ok_and(|it| it.turn.is_some()) {
            self.act(
                cx,
                &self.id.clone(),
                Action::Interrupt {
                    turn: None,
                    drops_queue: false,
                },
            );
        }
    }

    /// However the running turn ends now, the editor expects to hear that it was cancelled.
    pub(super) fn note_cancel(&mut self) {
        if let Some(running) = &mut self.running {
            running.is_cancelled = true;
        }
    }

    /// Gives its id.
    pub(super) fn prepare_to_close(&mut self) -> String {
        self.is_closing = true;
        self.id.clone()
    }

    /// Takes a frame of its own, or of one of its subagents.
    pub(super) fn observe(&mut self, cx: &mut Cx, connection: &mut Connection, frame: &Frame) {
        let is_root = frame.session == self.id;
        if is_root && frame.seq <= self.floor {
            return;
        }
        let updates = self.updates.observe(cx, &self.id, frame);
        self.send(cx, updates);
        let is_own =
            |running: &mut Running| is_root && frame.cause.as_ref() == Some(&running.intent);
        let (running, outcome) = match &frame.event {
            Event::ConfigChanged { .. } if is_root => return drop(self.show_menus(cx)),
            Event::TurnCompleted { status, .. } => {
                (self.running.take_if(is_own), stop_reason(status))
            }
            Event::IntentAck {
                outcome: Ack::Rejected { error },
                ..
            } => (self.running.take_if(is_own), Err(refusal(error.clone()))),
            Event::SessionClosed { reason } if is_root => {
                return self.end_prompts(cx, connection, reason);
            }
            _ => return,
        };
        if let Some(running) = running {
            let outcome = if running.is_cancelled {
                Ok("cancelled")
            } else {
                outcome
            };
            connection.respond(
                cx,
                running.responder,
                outcome.map(|it| json!({"stopReason": it})),
            );
        }
    }

    fn end_prompts(&mut self, cx: &mut Cx, connection: &mut Connection, reason: &CloseReason) {
        let error = match reason {
            CloseReason::Error { message } => Some(Error::new(Code::Storage, message)),
            _ => None,
        };
        if let Some(error) = &error {
            cx.console.error(error);
        }
        let running = self.running.take().map(|it| it.responder);
        for responder in running
            .into_iter()
            .chain(self.waiting.drain(..).map(|it| it.0))
        {
            let outcome = error
                .clone()
                .map_or(Ok(json!({"stopReason": "cancelled"})), |it| {
                    Err(failure(it))
                });
            connection.respond(cx, responder, outcome);
        }
    }
}

fn stop_reason(status: &TurnStatus) -> Result<&'static str, RpcError> {
    match status {
        TurnStatus::Completed => Ok("end_turn"),
        TurnStatus::Interrupted { .. } | TurnStatus::Unknown => Ok("cancelled"),
        TurnStatus::Failed { error } => match error.code {
            Code::ModelRefused => Ok("refusal"),
            _ if SPENDING_LIMITS.iter().any(|flag| error.is_limit_of(flag)) => Ok("max_tokens"),
            Code::TurnBudgetExhausted => Ok("max_turn_requests"),
            _ => Err(failure(error.clone())),
        },
    }
}
