//! `bingo mcp login`: the states of one sign-in. [`authorization`](super::authorization) has their
//! steps.
//!
//! ```text
//! Probing ─▶ Preparing ─▶ Waiting ─▶ Redeeming ─▶ over
//!                └─ a grant that needs no person ──┘
//! ```

use core::mem;

use super::authorization::{Authorization, await_code, open, prepare, redeem};
use super::flow::Flow;
use crate::frame::{Code, Error};
use crate::io::{Id, Spawn};
use crate::mcp::ServerConfig;
use crate::mcp::server::{Server, State as Connection};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};

pub(crate) struct Login {
    /// Connects with no token, until it is refused.
    probe: Server,
    /// The user's browser, which lacks only its URL.
    browser: Option<Spawn>,
    flow: Flow,
    state: State,
}

/// What it waits for.
enum State {
    /// The server's challenge.
    Probing,
    /// Metadata, a port and a registration.
    Preparing,
    /// The person's answer.
    Waiting(Box<Authorization>),
    /// The tokens for this code.
    Redeeming(Box<Authorization>, String),
    Over,
}

/// What its surface must tell the user.
pub(crate) enum Progress {
    /// The person must open this URL.
    Visit(String),
    Warning(String),
    Done(Result<(), Error>),
}

impl Login {
    pub(crate) fn start(
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        (name, config): (&str, &ServerConfig),
        browser: Option<Spawn>,
    ) -> Result<Login, Error> {
        check_signs_in(name, config)?;
        let mut probe = Server::new(name, config, true);
        probe.credentials.is_probe = true;
        probe.connect(scheduler, env);
        Ok(Login {
            probe,
            browser,
            flow: Flow::default(),
            state: State::Probing,
        })
    }

    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        if self.probe.waits_for(id) {
            self.probe.wake(scheduler, id, wake);
        } else {
            self.flow.wake(scheduler, id, wake);
        }
    }

    /// Takes every step that it can. Call it again after it has given some progress.
    pub(crate) fn advance(&mut self, scheduler: &mut Scheduler) -> Option<Progress> {
        let outcome = self.step(scheduler)?;
        Some(outcome.unwrap_or_else(|error| {
            self.state = State::Over;
            let code = if error.code == Code::InvalidInput {
                error.code
            } else {
                Code::AuthRequired
            };
            let message = format!("cannot sign in to {}: {}", self.probe.name, error.message);
            Progress::Done(Err(Error::new(code, message)))
        }))
    }

    fn step(&mut self, scheduler: &mut Scheduler) -> Option<Result<Progress, Error>> {
        if matches!(self.state, State::Probing) {
            match &self.probe.state {
                Connection::Starting { .. } => return None,
                Connection::Failed(why) => return Some(Err(Error::new(Code::ToolFailed, why))),
                _ => self.probe.disable(scheduler),
            }
            self.state = State::Preparing;
        }
        let Some(account) = &self.probe.credentials.account else {
            return Some(Err(Error::invalid("its url cannot be read")));
        };
        let challenge = self.probe.credentials.challenge.as_ref();
        match &self.state {
            State::Preparing => match self
                .flow
                .run(scheduler, |cx| prepare(cx, account, challenge))?
            {
                Ok(Some(asked)) => {
                    let url = asked.url.clone();
                    self.state = State::Waiting(Box::new(asked));
                    Some(Ok(Progress::Visit(url)))
                }
                outcome => self.end(outcome.map(drop)),
            },
            State::Waiting(asked) if let Some(browser) = &self.browser => {
                let opened = self
                    .flow
                    .run(scheduler, |cx| open(cx, browser, &asked.url))?;
                self.browser = None;
                match opened {
                    Ok(()) => self.step(scheduler),
                    Err(error) => Some(Ok(Progress::Warning(error.message))),
                }
            }
            State::Waiting(asked) => {
                let code = self.flow.run(scheduler, |cx| await_code(cx, asked))?;
                match (code, mem::replace(&mut self.state, State::Over)) {
                    (Ok(code), State::Waiting(asked)) => self.state = State::Redeeming(asked, code),
                    (outcome, _) => return self.end(outcome.map(drop)),
                }
                self.step(scheduler)
            }
            State::Redeeming(asked, code) => {
                let outcome = self
                    .flow
                    .run(scheduler, |cx| redeem(cx, account, asked, code))?;
                self.end(outcome)
            }
            State::Probing | State::Over => None,
        }
    }

    fn end(&mut self, outcome: Result<(), Error>) -> Option<Result<Progress, Error>> {
        self.state = State::Over;
        Some(outcome.map(|()| Progress::Done(Ok(()))))
    }
}

fn check_signs_in(name: &str, config: &ServerConfig) -> Result<(), Error> {
    let why = if !config.is_remote() {
        "has no url"
    } else if config.has_authorization() {
        "has an Authorization header of its own"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "the MCP server {name} {why}, so bingo does not sign in to it"
    )))
}
