//! The commands that run no turn: `sessions`, `config` and `trust`.
//!
//! Each is one function that gives a [`Printout`]. Listing, deleting and pruning are the kernel's
//! work, so their functions only format its reply. The others read and write files through a
//! [`Lookup`], which runs them again from the start until all that they ask for is known.

mod config;
mod trust;

use serde_json::value::RawValue;

use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Command, Environment, Options};
use crate::frame::{Body, Error, Item, Part, SessionState, Summary};
use crate::io::Id;
use crate::journal::{self, id_of};
use crate::kernel::{Filter, Listed, Output, Reply, Request};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool;
use crate::util::text::{head, one_line};

/// The surface of a command that prints one thing and exits.
pub(super) struct Admin {
    command: Command,
    options: Options,
    lookup: Lookup,
    ending: Option<Ending>,
}

/// What a command that succeeded has to say. None of it is written before all of it is known.
enum Printout {
    Text(String),
    /// A text, after notices for stderr that each have a code.
    WithNotices {
        notices: Vec<(&'static str, String)>,
        text: String,
    },
    /// As JSON lines.
    Frames(Vec<Box<RawValue>>),
    /// As JSON lines.
    Summaries(Vec<Summary>),
}

impl Admin {
    pub(super) fn new(command: Command, options: Options) -> Admin {
        Admin {
            command,
            options,
            lookup: Lookup::default(),
            ending: None,
        }
    }

    fn finish(&mut self, cx: &mut Cx, outcome: Result<Printout, Error>) {
        match outcome {
            Ok(printout) => {
                printout.write(cx);
                self.ending = Some(Ending::Succeeded);
            }
            Err(error) => {
                cx.console.error(&error);
                self.ending = Some(Ending::Failed);
            }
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
                cx.console.print(text);
            }
            Printout::Frames(frames) => {
                for frame in frames {
                    cx.console.json(frame);
                }
            }
            Printout::Summaries(summaries) => {
                for summary in summaries {
                    cx.console.json(summary);
                }
            }
        }
    }
}

/// `bingo sessions list`.
fn list_sessions(sessions: Vec<Listed>, json: bool) -> Printout {
    if json {
        Printout::Summaries(sessions.into_iter().map(|listed| listed.summary).collect())
    } else {
        Printout::Text(sessions.iter().map(session_row).collect())
    }
}

/// Tabs part the cells and none holds a tab, so that `cut` can read the table.
fn session_row(listed: &Listed) -> String {
    let summary = &listed.summary;
    let about = summary.title.as_deref().or(listed.first_prompt.as_deref());
    let cells = [
        &summary.id,
        &summary.updated_at.to_string(),
        &summary.cwd,
        summary.key.as_deref().unwrap_or("-"),
        &head(about.unwrap_or_default(), 60),
    ];
    cells.map(one_line).join("\t") + "\n"
}

/// `bingo sessions delete` and `bingo sessions prune`.
fn list_deleted(sessions: &[String]) -> Printout {
    let lines = sessions.iter().map(|id| format!("deleted {id}\n"));
    Printout::Text(lines.collect())
}

/// `bingo sessions show`. It takes no lock, so it can show a session that another run has open.
fn show_session(
    results: &Results,
    environment: &Environment,
    name: &str,
    json: bool,
) -> Result<Printout, Suspend> {
    let path = journal::store(environment)?.journal(&id_of(name));
    let bytes = journal::contents(results, &path)?.ok_or_else(|| journal::not_found(name))?;
    if json {
        let mut frames = Vec::new();
        journal::read(&path, bytes, |line| frames.push(line.shown()))?;
        return Ok(Printout::Frames(frames));
    }
    let mut state = SessionState::default();
    journal::read(&path, bytes, |line| state.absorb(line.frame))?;
    let entries: Vec<String> = state.items.iter().filter_map(transcript_entry).collect();
    Ok(Printout::Text(entries.join("\n")))
}

/// An item as a paragraph for a person. `None` for what a transcript leaves out, such as reasoning.
fn transcript_entry(item: &Item) -> Option<String> {
    let entry = match &item.body {
        Body::User { parts, .. } => format!("> {}", Part::join(parts).replace('\n', "\n> ")),
        Body::Assistant { text } if !text.trim().is_empty() => text.trim().into(),
        Body::ToolCall {
            name,
            input,
            output,
            ..
        } => {
            let result = match output {
                Some(output) => one_line(&head(&Part::join(&output.parts), 160)),
                None => String::new(),
            };
            format!("* {}\n  {result}", tool::summary(name, input))
        }
        Body::Compaction { summary, .. } => format!("[The conversation was summarised]\n{summary}"),
        Body::Interruption { marker } => marker.clone(),
        _ => return None,
    };
    Some(entry + "\n")
}
