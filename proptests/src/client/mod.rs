//! Whoever is at the other end of stdin and stdout: a host program, a JSON-RPC client, or a person.

mod host;
mod rpc;

use std::collections::{BTreeSet, VecDeque};

use bingo_core::io::{Failure, Outcome, Returned};
use serde_json::Value;

use crate::model::random::marks;
use crate::{Dice, Plan, Surface};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Prompt,
    Interrupt,
    /// Asks for something that changes nothing, such as a snapshot.
    Ask,
    /// Sends its last answer or intent again.
    Repeat,
    Nonsense,
    /// Changes the model, or closes and reopens the session.
    Reconfigure,
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    Deny,
    /// Allows another input in place of the model's: `rm` for `touch`.
    Swap,
    DenyAndInterrupt,
    /// Neither allows nor denies.
    Malformed,
    Ignore,
}

#[derive(Default)]
pub(crate) struct Client {
    actions: VecDeque<Action>,
    verdict: Option<Verdict>,
    /// Lines that are on their way to stdin.
    pub outbox: VecDeque<Vec<u8>>,
    /// Lines that bingo has been given, and JSON lines that it has written.
    pub sent: Vec<Vec<u8>>,
    pub received: Vec<Value>,
    /// The marks of the calls that it allowed, and whether it allowed a read outside the project.
    pub allowed: BTreeSet<String>,
    pub has_allowed_any: bool,
    last: Option<Value>,
    serial: usize,
    unread: usize,
    rpc: rpc::State,
}

impl Client {
    pub(crate) fn new(plan: &Plan, serial: usize) -> Client {
        let mut client = Client {
            actions: plan.actions.iter().cloned().collect(),
            verdict: plan.verdict,
            serial,
            ..Client::default()
        };
        if plan.surface == Surface::Rpc && !matches!(plan.actions.first(), Some(Action::Bytes(_))) {
            client.connect();
        }
        client
    }

    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn send(&mut self, message: Value) {
        self.outbox.push_back(format!("{message}\n").into_bytes());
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

    fn allow(&mut self, call: &str) {
        self.allowed.extend(marks(call).map(String::from));
        self.has_allowed_any = true;
    }

    pub(crate) fn has_actions(&self, surface: Surface) -> bool {
        !self.actions.is_empty()
            && (surface != Surface::Rpc
                || self.rpc.is_ready()
                || matches!(self.actions[0], Action::Bytes(_)))
    }

    pub(crate) fn act(&mut self, surface: Surface) {
        match (self.actions.pop_front(), surface) {
            (Some(Action::Bytes(bytes)), _) => self
                .outbox
                .extend(Some(bytes).filter(|bytes| !bytes.is_empty())),
            (Some(Action::Repeat), Surface::Host | Surface::Rpc) => self
                .last
                .clone()
                .into_iter()
                .for_each(|line| self.send_again(line)),
            (Some(action), Surface::Host) => self.act_as_host(&action),
            (Some(action), Surface::Rpc) => self.act_over_rpc(&action),
            (Some(_), _) => self.outbox.push_back("piped 漢\r\n".into()),
            (None, _) => {}
        }
    }

    fn send_again(&mut self, mut line: Value) {
        if line["id"].is_number() {
            line["id"] = self.next_serial().into();
        }
        self.send(line);
    }

    /// Reads the whole lines that are new in stdout.
    pub(crate) fn handle_stdout(&mut self, surface: Surface, stdout: &[u8], dice: &mut Dice) {
        while let Some(length) = stdout[self.unread..].iter().position(|&byte| byte == b'\n') {
            let line = serde_json::from_slice::<Value>(&stdout[self.unread..self.unread + length]);
            self.unread += length + 1;
            let Ok(line) = line else { continue };
            match surface {
                Surface::Host => self.handle_host_line(&line, dice),
                Surface::Rpc => self.handle_rpc_line(&line, dice),
                Surface::Print | Surface::Terminal => {}
            }
            self.received.push(line);
        }
    }

    /// A person's line. `screen` ends with the question, if the prompt is for an answer.
    pub(crate) fn type_line(&mut self, prompt: &str, screen: &[u8], dice: &mut Dice) -> Outcome {
        let line = match (prompt == "> ").then(|| self.actions.pop_front()) {
            Some(None) => return Ok(Returned::Nothing),
            Some(Some(Action::Prompt)) => format!("prompt {}", self.next_serial()),
            Some(Some(Action::Interrupt)) => return Err(Failure::cancelled()),
            Some(Some(Action::Bytes(bytes))) => String::from_utf8_lossy(&bytes).into(),
            Some(Some(_)) => dice
                .pick(&[
                    "/compact",
                    "/model other",
                    "/help",
                    "/mode",
                    "/nonsense",
                    "",
                ])
                .into(),
            None => match self.roll_verdict(dice) {
                Verdict::Allow | Verdict::Swap => {
                    let screen = String::from_utf8_lossy(screen);
                    self.allow(screen.rfind("Allow ").map_or("", |at| &screen[at..]));
                    dice.pick(&["y", "always", "1"]).into()
                }
                Verdict::DenyAndInterrupt => return Err(Failure::cancelled()),
                Verdict::Ignore => return Ok(Returned::Nothing),
                Verdict::Deny | Verdict::Malformed => {
                    dice.pick(&["no, too risky", "yes but no"]).into()
                }
            },
        };
        Ok(Returned::Text(line))
    }
}

fn swapped(input: &Value) -> Value {
    serde_json::from_str(&input.to_string().replace("touch", "rm")).unwrap_or_default()
}
