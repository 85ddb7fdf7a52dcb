//! The commands that run no turn: `sessions`, `config` and `trust`.

use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Command, Environment, Options};
use crate::frame::{Body, Code, Error, Frame, Part, SessionState};
use crate::io::{Failure, Id, Op, Returned};
use crate::journal::{self, id_of};
use crate::kernel::{Filter, Listed, Output, Reply, Request};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::settings::{Layers, Profile, Workspace};
use crate::tool;
use crate::util::text::{head, one_line};

pub(super) struct Admin {
    command: Command,
    options: Options,
    lookup: Lookup,
    ending: Option<Ending>,
}

#[derive(Default)]
struct Printout {
    text: String,
    frames: Vec<Frame>,
    notices: Vec<(&'static str, String)>,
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

    fn end(&mut self, cx: &mut Cx, outcome: Result<Printout, Error>) {
        self.ending = Some(if outcome.is_ok() {
            Ending::Succeeded
        } else {
            Ending::Failed
        });
        match outcome {
            Err(error) => cx.console.error(&error),
            Ok(Printout {
                text,
                frames,
                notices,
            }) => {
                notices
                    .iter()
                    .for_each(|(code, notice)| cx.console.notice(code, notice));
                frames.iter().for_each(|frame| cx.console.json(frame));
                cx.console.print(&text);
            }
        }
    }
}

fn text(text: String) -> Printout {
    Printout {
        text,
        ..Printout::default()
    }
}

impl Surface for Admin {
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

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Output::Reply(_, reply) = output else {
            return;
        };
        let printed = reply.map(|reply| match reply {
            Reply::Listed(listed) if self.command == (Command::ListSessions { json: true }) => {
                listed
                    .iter()
                    .for_each(|listed| cx.console.json(&listed.summary));
                String::new()
            }
            Reply::Listed(listed) => listed.iter().map(row).collect(),
            Reply::Removed(sessions) => sessions
                .iter()
                .map(|session| format!("deleted {session}\n"))
                .collect(),
            _ => String::new(),
        });
        self.end(cx, printed.map(text));
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        let (environment, options) = (cx.kernel.environment(), &self.options);
        let outcome = match &self.command {
            Command::Print(fixed) => Some(Ok(text(fixed.clone()))),
            Command::ShowSession { name, json } => self.lookup.run(cx.scheduler, |results| {
                show_session(results, environment, name, *json)
            }),
            Command::ShowSettings => self.lookup.run(cx.scheduler, |results| {
                show_settings(results, environment, options)
            }),
            Command::Trust { revoke } => self.lookup.run(cx.scheduler, |results| {
                trust(results, environment, options, *revoke)
            }),
            _ => None,
        };
        outcome.map(|outcome| self.end(cx, outcome)).is_some()
    }

    fn stop(&mut self, _cx: &mut Cx, _stop: Stop) -> AfterStop {
        self.ending = Some(Ending::Interrupted);
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        self.ending
    }
}

fn row(
    Listed {
        summary,
        first_prompt,
    }: &Listed,
) -> String {
    let about = summary
        .title
        .as_ref()
        .or(first_prompt.as_ref())
        .map_or("", String::as_str);
    let cells = [
        &summary.id,
        &summary.updated_at.to_string(),
        &summary.cwd,
        summary.key.as_deref().unwrap_or("-"),
        &head(about, 60),
    ];
    cells.map(one_line).join("\t") + "\n"
}

fn show_session(
    results: &Results,
    environment: &Environment,
    name: &str,
    json: bool,
) -> Result<Printout, Suspend> {
    let path = journal::store(environment)?.journal(&id_of(name));
    let bytes = match results.ask(Op::Read {
        path: path.clone(),
        offset: 0,
        limit: u64::MAX,
    })? {
        Ok(Returned::Chunk(chunk)) => &chunk.bytes,
        Err(failure) if failure.is_absence() => return Err(journal::not_found(name).into()),
        outcome => {
            return Err(Error::new(
                Code::Storage,
                format!("cannot read {path}: {}", Failure::of(outcome.clone())),
            )
            .into());
        }
    };
    let (mut state, mut frames) = (SessionState::default(), Vec::new());
    journal::read(&path, bytes, |frame| {
        if json {
            frames.push(frame)
        } else {
            state.absorb(frame)
        }
    })?;
    let entries = state.items.iter().filter_map(|item| match &item.body {
        Body::User { parts, .. } => Some(format!("> {}", Part::join(parts).replace('\n', "\n> "))),
        Body::Assistant { text } if !text.trim().is_empty() => Some(text.trim().into()),
        Body::ToolCall {
            name,
            input,
            output,
            ..
        } => {
            let result = output.as_ref().map_or(String::new(), |output| {
                one_line(&head(&Part::join(&output.parts), 160))
            });
            Some(format!("* {}\n  {result}", tool::summary(name, input)))
        }
        Body::Compaction { summary, .. } => {
            Some(format!("[The conversation was summarised]\n{summary}"))
        }
        Body::Interruption { marker } => Some(marker.clone()),
        _ => None,
    });
    Ok(Printout {
        text: entries
            .map(|entry| entry + "\n")
            .collect::<Vec<_>>()
            .join("\n"),
        frames,
        notices: Vec::new(),
    })
}

fn show_settings(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Printout, Suspend> {
    let layers = Layers::gather(
        results,
        environment,
        options,
        &Workspace::find(results, environment, options.cwd.as_deref())?,
    )?;
    let line = |key: &str, value: &Value, source: &str| {
        one_line(&format!("{key} = {value}  # {source}")) + "\n"
    };
    let mut printed = String::new();
    let mut notices = layers.notices.clone();
    match Profile::build(results, environment, options, None) {
        Err(Suspend::Fail(Error {
            code: Code::AuthRequired,
            message,
        })) => notices.push(("AUTH_REQUIRED", message)),
        Err(suspend) => return Err(suspend),
        Ok((
            Profile {
                choice,
                limits,
                notices: all,
                ..
            },
            policy,
        )) => {
            let defaults = [
                ("provider", json!(choice.name), "the environment"),
                ("model", json!(choice.model), "the provider"),
                ("maxRetries", json!(limits.max_retries), "default"),
                (
                    "permissions/defaultMode",
                    json!(policy.mode.name()),
                    "default",
                ),
            ];
            for (key, value, otherwise) in defaults {
                let setting = layers.last(key).filter(|setting| setting.value == value);
                printed += &line(
                    &key.replace('/', "."),
                    &value,
                    setting.map_or(otherwise, |setting| &setting.source),
                );
            }
            notices = all;
        }
    }
    for setting in layers.effective() {
        let key = setting.key.join(".");
        if setting.value.is_array()
            || !printed
                .lines()
                .take(4)
                .any(|line| line.starts_with(&format!("{key} = ")))
        {
            printed += &line(&key, &setting.shown(), &setting.source);
        }
    }
    Ok(Printout {
        text: printed,
        notices,
        frames: Vec::new(),
    })
}

fn trust(
    results: &Results,
    environment: &Environment,
    options: &Options,
    revoke: bool,
) -> Result<Printout, Suspend> {
    let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
    let (path, project) = (
        journal::store(environment)?.trust(&workspace.project),
        one_line(&workspace.project),
    );
    let (op, report) = if revoke {
        (
            Op::Remove(path.clone()),
            format!("{project} is not trusted.\n"),
        )
    } else {
        let own = Options {
            setting_sources: Some("project,local".into()),
            ..Options::default()
        };
        let layers = Layers::gather(results, environment, &own, &workspace)?;
        let Some(digest) = &layers.project_digest else {
            return Ok(text(format!(
                "{project} has no settings, so there is nothing to trust.\n"
            )));
        };
        let listed: String = layers
            .effective()
            .map(|setting| {
                one_line(&format!("{} = {}", setting.key.join("."), setting.shown())) + "\n"
            })
            .collect();
        (
            Op::Save {
                path: path.clone(),
                bytes: format!("{digest}\n{project}\n").into(),
            },
            format!("{project} is trusted until its settings change:\n{listed}"),
        )
    };
    match results.ask(op)? {
        Err(failure) if !(revoke && failure.is_absence()) => {
            Err(Error::new(Code::Storage, format!("cannot change {path}: {failure}")).into())
        }
        _ => Ok(text(report)),
    }
}
