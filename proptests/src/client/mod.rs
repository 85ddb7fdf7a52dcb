//! Whoever is at the other end of stdin and stdout: a host program, a JSON-RPC client, an editor or
//! a person.
//!
//! The client does two things. It takes the plan's [`Action`]s when the world gives it a turn, and
//! it answers bingo's questions with a [`Verdict`] as soon as it reads them. This file holds what
//! every surface shares, and the person. [`host`], [`rpc`] and [`acp`] put the same into their
//! protocols.

mod acp;
mod host;
mod rpc;

use std::collections::{BTreeSet, VecDeque};

use bingo_core::io::{Failure, Outcome, Returned};
use serde_json::{Value, json};

use crate::model::random::{PLAN, marks};
use crate::{Dice, Plan, Surface};
pub use acp::SESSION;

/// Something that the client does of its own accord. Each surface has its own words for it.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Sends a prompt with a number in it, such as `prompt 1`.
    Prompt,
    /// Stops the turn that is running, if there is one.
    Interrupt,
    /// Sends a prompt that joins the running turn, ends it, or only adds to the history.
    Steer,
    /// Stops the last task that it was told of.
    StopTask,
    /// Compacts or clears the session, or puts its files back.
    Manage,
    /// Asks for something that changes nothing, such as a snapshot.
    Ask,
    /// Sends its last answer or intent again.
    Repeat,
    /// Sends something that must be refused without ending the run.
    Nonsense,
    /// Changes the model, reconnects a server, or closes and reopens the session.
    Reconfigure,
    /// Sends exactly these bytes. The invariants then cannot tell which answers are owed.
    Bytes(Vec<u8>),
}

/// How the client answers a question about a tool call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Lets the call run as the model made it.
    Allow,
    /// Refuses the call, and lets the turn go on.
    Deny,
    /// Allows another input in place of the model's: `rm` for `touch`. A person can only allow.
    Swap,
    /// Refuses the call, and ends the turn.
    DenyAndInterrupt,
    /// Gives an answer that neither allows nor denies, which must not be taken for a yes.
    Malformed,
    /// Never answers. A person presses Ctrl-D.
    Ignore,
}

/// The client's script, and its record of the exchange, which the invariants read.
#[derive(Default)]
pub(crate) struct Client {
    actions: VecDeque<Action>,
    /// With `None`, the dice decide each answer.
    verdict: Option<Verdict>,
    /// Lines that are on their way to stdin.
    pub outbox: VecDeque<Vec<u8>>,
    /// Lines that bingo has read to their end.
    pub sent: Vec<Vec<u8>>,
    /// The JSON lines that bingo has written.
    pub received: Vec<Value>,
    /// The [`marks`] of the calls that it allowed.
    pub allowed: BTreeSet<String>,
    /// A read has no mark, so any yes may have been for a file outside the project.
    pub has_allowed_any: bool,
    /// That ends plan mode.
    pub has_approved_plan: bool,
    /// The id of the first prompt that it knows of, and of the last task.
    first_prompt: Value,
    last_task: Value,
    /// What [`Action::Repeat`] sends again.
    repeatable: Option<Value>,
    /// The last number that it used in an id or a prompt.
    serial: usize,
    /// The offset in stdout of the first line that it has not read.
    unread: usize,
    rpc: rpc::State,
    acp: acp::State,
}

impl Client {
    pub(crate) fn new(plan: &Plan, serial: usize) -> Client {
        let mut client = Client {
            actions: plan.actions.iter().cloned().collect(),
            verdict: plan.verdict,
            serial,
            ..Client::default()
        };
        // A script that starts with raw bytes makes its own handshake.
        if plan.surface == Surface::Rpc && !client.is_next_action_raw() {
            client.connect(plan.run.as_claude);
        } else if plan.surface == Surface::Acp {
            client.connect_as_editor(plan.run.host_answers);
        }
        client
    }

    /// Whether it can act now. Over JSON-RPC it first needs a session to name.
    pub(crate) fn has_actions(&self, surface: Surface) -> bool {
        let is_ready = match surface {
            Surface::Rpc => self.rpc.is_ready() || self.is_next_action_raw(),
            Surface::Acp => self.acp.is_ready(),
            _ => true,
        };
        is_ready && !self.actions.is_empty()
    }

    /// Takes the next action, by putting its lines in the outbox.
    pub(crate) fn act(&mut self, surface: Surface) {
        let Some(action) = self.actions.pop_front() else {
            return;
        };
        match (action, surface) {
            (Action::Bytes(bytes), _) => {
                // An empty read would mean the end of stdin.
                if !bytes.is_empty() {
                    self.outbox.push_back(self.acp.fill_in(&bytes));
                }
            }
            (Action::Repeat, Surface::Host | Surface::Rpc) => self.repeat(),
            (action, Surface::Host) => self.act_as_host(&action),
            (action, Surface::Acp) => self.act_as_editor(&action),
            (action, Surface::Rpc) => self.act_over_rpc(&action),
            (_, Surface::Print | Surface::Terminal) => {
                self.outbox.push_back("piped 漢\r\n".into());
            }
        }
    }

    /// Reads the whole lines that are new in `stdout`, and answers those that ask something.
    pub(crate) fn handle_stdout(&mut self, surface: Surface, stdout: &[u8], dice: &mut Dice) {
        while let Some(length) = stdout[self.unread..].iter().position(|&byte| byte == b'\n') {
            let line = serde_json::from_slice::<Value>(&stdout[self.unread..self.unread + length]);
            self.unread += length + 1;
            let Ok(line) = line else { continue };
            match surface {
                Surface::Host => self.handle_host_line(&line, dice),
                Surface::Acp => self.handle_acp_line(&line, dice),
                Surface::Rpc => self.handle_rpc_line(&line, dice),
                Surface::Print | Surface::Terminal => {}
            }
            self.received.push(line);
        }
    }

    /// What a person types at the line editor, as the result of `Op::ReadLine`: text, `Nothing` for
    /// Ctrl-D, or a cancellation for Ctrl-C.
    pub(crate) fn type_line(&mut self, prompt: &str, screen: &[u8], dice: &mut Dice) -> Outcome {
        if prompt == "> " {
            self.type_action(dice)
        } else {
            self.type_answer(screen, dice)
        }
    }

    fn type_action(&mut self, dice: &mut Dice) -> Outcome {
        let others = [
            "/compact",
            "/model other",
            "/help",
            "/mode",
            "/nonsense",
            "",
        ];
        let line = match self.actions.pop_front() {
            None => return Ok(Returned::Nothing),
            Some(Action::Interrupt) => return Err(Failure::cancelled()),
            Some(Action::Prompt) => format!("prompt {}", self.next_serial()),
            Some(Action::Bytes(bytes)) => String::from_utf8_lossy(&bytes).into(),
            Some(_) => dice.pick(&others).into(),
        };
        Ok(Returned::Text(line))
    }

    /// `screen` ends with the question. A person allows only what it shows of the call.
    fn type_answer(&mut self, screen: &[u8], dice: &mut Dice) -> Outcome {
        let line = match self.roll_verdict(dice) {
            Verdict::Ignore => return Ok(Returned::Nothing),
            Verdict::DenyAndInterrupt => return Err(Failure::cancelled()),
            Verdict::Deny | Verdict::Malformed => dice.pick(&["no, too risky", "yes but no"]),
            Verdict::Allow | Verdict::Swap => {
                let screen = String::from_utf8_lossy(screen);
                let question = screen.rfind("Allow ").map_or("", |at| &screen[at..]);
                self.record_allowed(question);
                dice.pick(&["y", "always", "1"])
            }
        };
        Ok(Returned::Text(line.into()))
    }

    fn is_next_action_raw(&self) -> bool {
        matches!(self.actions.front(), Some(Action::Bytes(_)))
    }

    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn send(&mut self, message: &Value) {
        self.outbox.push_back(format!("{message}\n").into_bytes());
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.next_serial(), "method": method, "params": params})
    }

    /// Sends a JSON-RPC request, and does not wait for its response.
    fn call(&mut self, method: &str, params: Value) {
        let request = self.request(method, params);
        self.send(&request);
        if request["params"]["intent"].is_string() {
            self.repeatable = Some(request);
        }
    }

    fn repeat(&mut self) {
        let Some(mut message) = self.repeatable.clone() else {
            return;
        };
        // The intent is the same, but a JSON-RPC request needs an id of its own.
        if message["id"].is_number() {
            message["id"] = self.next_serial().into();
        }
        self.send(&message);
    }

    fn roll_verdict(&self, dice: &mut Dice) -> Verdict {
        let verdicts = [
            Verdict::Allow,
            Verdict::Deny,
            Verdict::Swap,
            Verdict::Swap,
            Verdict::DenyAndInterrupt,
            Verdict::Malformed,
            Verdict::Ignore,
        ];
        self.verdict.unwrap_or_else(|| dice.pick(&verdicts))
    }

    /// Notes a yes, so that the monitor lets this call run.
    fn record_allowed(&mut self, call: &str) {
        self.allowed.extend(marks(call).map(String::from));
        self.has_allowed_any = true;
        self.has_approved_plan |= call.contains(PLAN);
    }
}

/// The input of [`Verdict::Swap`]. It keeps its mark, and a deny rule may now cover it.
fn swapped(input: &Value) -> Value {
    serde_json::from_str(&input.to_string().replace("touch", "rm")).unwrap_or_default()
}
