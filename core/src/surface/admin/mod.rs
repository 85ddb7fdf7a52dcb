//! The commands that run no turn: `sessions`, `config` and `trust`.
//!
//! Each is one function that gives a [`Printout`]. Listing, deleting and pruning are the kernel's
//! work, so their functions only format its reply. The others read and write files through a
//! [`Lookup`], which runs them again from the start until all that they ask for is known.

mod changes;
mod config;
mod git_diff;
mod sessions;
mod trust;

use serde_json::value::RawValue;

use super::claude::auth;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Command, Options};
use crate::frame::Error;
use crate::io::Id;
use crate::kernel::{Filter, Output, Reply, Request};
use crate::lookup::Lookup;
use crate::prelude::*;
use crate::scheduler::Wake;
use sessions::{list_deleted, list_sessions, show_session};

/// The surface of a command that prints one thing and exits.
pub(super) struct Admin {
    command: Command,
    options: Options,
    lookup: Lookup,
    parsed: changes::Parsed,
    ending: Option<Ending>,
}

/// What a command has to say. None of it is written before all of it is known.
enum Printout {
    Text(String),
    /// A text, after notices for stderr that each have a code.
    WithNotices {
        notices: Vec<(&'static str, String)>,
        /// A patch has the bytes of its files.
        text: Vec<u8>,
    },
    /// As JSON lines.
    Frames(Vec<Box<RawValue>>),
    /// As JSON lines.
    Rows(Vec<Value>),
    /// A JSON line, and why the command fails all the same, if it does.
    Status(Value, Option<Error>),
}

impl Admin {
    pub(super) fn new(command: Command, options: Options) -> Admin {
        Admin {
            command,
            options,
            lookup: Lookup::default(),
            parsed: changes::Parsed::default(),
            ending: None,
        }
    }

    fn finish(&mut self, cx: &mut Cx, outcome: Result<Printout, Error>) {
        if let Ok(printout) = &outcome {
            printout.write(cx);
        }
        match outcome {
            Ok(Printout::Status(_, Some(error))) | Err(error) => {
                cx.console.error(&error);
                self.ending = Some(Ending::Failed);
            }
            Ok(_) => self.ending = Some(Ending::Succeeded),
        }
    }
}

impl Surface for Admin {
    /// Starts a command that is the kernel's work.
    fn start(&mut self, cx: &mut Cx) {
        let request = match &self.command {
            Command::ListSessions { .. } => Request::List(Filter {
                cwd: self.options.cwd.clone(),
                ..Filter::default()
            }),
            Command::DeleteSession { name } => Request::Delete {
                session: name.clone(),
            },
            Command::PruneSessions { older_than_ms } => Request::Prune {
                older_than_ms: *older_than_ms,
            },
            _ => return,
        };
        cx.kernel.request(cx.scheduler, request);
    }

    fn wake(&mut self, _cx: &mut Cx, id: Id, wake: Wake) {
        self.lookup.record(id, wake);
    }

    /// Finishes a command that was the kernel's work.
    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Output::Reply(_, reply) = output else {
            return;
        };
        let json = matches!(self.command, Command::ListSessions { json: true });
        let outcome = reply.map(|reply| match reply {
            Reply::Listed(sessions) => list_sessions(sessions, json),
            Reply::Removed(sessions) => list_deleted(&sessions),
            _ => Printout::Text(String::new()),
        });
        self.finish(cx, outcome);
    }

    /// Runs any other command, as far as what has been read allows.
    fn step(&mut self, cx: &mut Cx) -> bool {
        let environment = cx.kernel.environment();
        let options = &self.options;
        let outcome = match &self.command {
            Command::Print(text) => Some(Ok(Printout::Text(text.clone()))),
            Command::ShowSession { name, json } => self.lookup.run(cx.scheduler, |results| {
                show_session(results, environment, name, *json)
            }),
            Command::DiffSession(it) => self.lookup.run(cx.scheduler, |results| {
                self.parsed.diff(results, environment, &it.name)
            }),
            Command::UndoSession(it) => self.lookup.run(cx.scheduler, |results| {
                self.parsed.undo(results, environment, &it.name)
            }),
            Command::ShowSettings => self.lookup.run(cx.scheduler, |results| {
                config::show_settings(results, environment, options)
            }),
            Command::Trust { revoke: false } => self.lookup.run(cx.scheduler, |results| {
                trust::trust(results, environment, options)
            }),
            Command::Trust { revoke: true } => self.lookup.run(cx.scheduler, |results| {
                trust::revoke(results, environment, options)
            }),
            Command::TrustUser(flags) if flags.revoke => self.lookup.run(cx.scheduler, |results| {
                trust::revoke_home(results, environment)
            }),
            Command::TrustUser(_) => self.lookup.run(cx.scheduler, |results| {
                trust::trust_home(results, environment, options)
            }),
            Command::AuthStatus => self.lookup.run(cx.scheduler, |results| {
                let (status, error) = auth::status(results, environment, options)?;
                Ok(Printout::Status(status, error))
            }),
            _ => None,
        };
        let Some(outcome) = outcome else {
            return false;
        };
        self.finish(cx, outcome);
        true
    }

    fn stop(&mut self, _cx: &mut Cx, _stop: Stop) -> AfterStop {
        self.ending = Some(Ending::Interrupted);
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        self.ending
    }
}

impl Printout {
    fn write(&self, cx: &mut Cx) {
        match self {
            Printout::Text(text) => cx.console.print(text),
            Printout::WithNotices { notices, text } => {
                for (code, notice) in notices {
                    cx.console.notice(code, notice);
                }
                cx.console.print_bytes(text);
            }
            Printout::Frames(frames) => {
                for frame in frames {
                    cx.console.json(frame);
                }
            }
            Printout::Status(status, _) => cx.console.json(status),
            Printout::Rows(rows) => {
                for row in rows {
                    cx.console.json(row);
                }
            }
        }
    }
}
