//! `bingo mcp list`, `login` and `logout`. They find the servers as a run does, and open no
//! session.

use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Command, Environment, Options};
use crate::frame::Error;
use crate::io::{FileKind, Id, Text};
use crate::kernel::Output;
use crate::lookup::{Lookup, Results, Suspend};
use crate::mcp::{Login, Logout, Progress, ServerConfig, Servers};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::settings::ServerSettings;
use crate::util::text::one_line;

pub(super) struct Mcp {
    command: Command,
    options: Options,
    state: State,
}

enum State {
    /// The settings are being read.
    Finding(Lookup),
    /// With the directory that is their root.
    Listing(Servers, String),
    /// The servers have been stopped, and one may still be saving a token.
    Closing(Servers, Ending),
    /// Each of these two has its server's name.
    LoggingIn(Box<Login>, String),
    LoggingOut(Box<Logout>, String),
    Over(Ending),
}

impl Mcp {
    pub(super) fn new(command: Command, options: Options) -> Mcp {
        Mcp {
            command,
            options,
            state: State::Finding(Lookup::default()),
        }
    }

    /// The next state, if there is one yet.
    fn advance(&mut self, cx: &mut Cx) -> Option<Result<State, Error>> {
        let done = |cx: &mut Cx, text: String| {
            cx.console.print(&(one_line(&text) + "\n"));
            State::Over(Ending::Succeeded)
        };
        match &mut self.state {
            State::Finding(lookup) => {
                let environment = cx.kernel.environment();
                let found = lookup.run(cx.scheduler, |results| {
                    Ok((
                        ServerSettings::find(results, environment, &self.options)?,
                        browser(results, environment)?,
                    ))
                })?;
                Some(
                    found.and_then(|(settings, browser)| {
                        begin(cx, &self.command, &settings, browser)
                    }),
                )
            }
            State::Listing(servers, _) => {
                servers.cancel_loose_forms(cx.scheduler);
                servers.are_settled().then(|| Ok(list(cx, servers)))
            }
            State::LoggingIn(login, name) => loop {
                match login.advance(cx.scheduler)? {
                    Progress::Visit(url) => {
                        cx.console.notice(
                            "SIGN_IN",
                            &format!("open this in a browser on this machine: {url}"),
                        );
                    }
                    Progress::Warning(text) => cx.console.notice("BROWSER", &text),
                    Progress::Done(outcome) => {
                        break Some(outcome.map(|()| done(cx, format!("Signed in to {name}."))));
                    }
                }
            },
            State::LoggingOut(logout, name) => Some(logout.advance(cx.scheduler)?.map(
                |had_tokens| match had_tokens {
                    true => done(cx, format!("Signed out of {name}.")),
                    false => done(cx, format!("No token is stored for {name}.")),
                },
            )),
            State::Closing(servers, ending) => {
                (!servers.is_saving()).then_some(Ok(State::Over(*ending)))
            }
            State::Over(_) => None,
        }
    }
}

/// `$BROWSER` is a program's path, which may have spaces, or else a program and its arguments.
fn browser(results: &Results, environment: &Environment) -> Result<Vec<String>, Suspend> {
    let named = environment.value("BROWSER").unwrap_or_default();
    if named.starts_with('/') && results.kind(named)? == FileKind::File {
        return Ok(vec![named.into()]);
    }
    Ok(shlex::split(named).unwrap_or_default())
}

fn begin(
    cx: &mut Cx,
    command: &Command,
    settings: &ServerSettings,
    browser: Vec<String>,
) -> Result<State, Error> {
    for (code, notice) in &settings.notices {
        cx.console.notice(code, notice);
    }
    let env = &settings.child_env;
    match command {
        Command::LogIn(server) => {
            let named = (server.name.as_str(), find(settings, &server.name)?);
            let browser = (!browser.is_empty())
                .then(|| env.spawn(browser.into_iter().map(Text::Plain).collect()));
            let login = Login::start(cx.scheduler, env, named, browser)?;
            Ok(State::LoggingIn(Box::new(login), server.name.clone()))
        }
        Command::LogOut(server) => {
            let logout = Logout::new(find(settings, &server.name)?);
            Ok(State::LoggingOut(Box::new(logout), server.name.clone()))
        }
        _ => {
            let mut servers = Servers::default();
            servers.follow(cx.scheduler, &settings.servers, env);
            Ok(State::Listing(servers, env.cwd.clone()))
        }
    }
}

fn find<'a>(settings: &'a ServerSettings, name: &str) -> Result<&'a ServerConfig, Error> {
    let unknown = || {
        Error::invalid(format!(
            "there is no MCP server called {name}; `bingo mcp list` names them"
        ))
    };
    settings.servers.get(name).ok_or_else(unknown)
}

/// Why a server is down goes to stderr, with the servers' other warnings.
fn list(cx: &mut Cx, servers: &mut Servers) -> State {
    for warning in servers.take_warnings() {
        cx.console.notice("MCP_SERVER", &warning);
    }
    let statuses = servers.statuses();
    if statuses.is_empty() {
        cx.console
            .notice("MCP_SERVER", "no MCP server is configured");
    }
    for (name, status) in statuses {
        cx.console
            .print(&format!("{}\t{status}\n", one_line(&name)));
    }
    close(cx, servers, Ending::Succeeded)
}

fn close(cx: &mut Cx, servers: &mut Servers, ending: Ending) -> State {
    servers.stop(cx.scheduler);
    State::Closing(core::mem::take(servers), ending)
}

impl Surface for Mcp {
    fn start(&mut self, _cx: &mut Cx) {}

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match &mut self.state {
            State::Finding(lookup) => lookup.record(id, wake),
            State::Listing(servers, root) => {
                servers.wake(cx.scheduler, id, wake, [&*root].into_iter());
            }
            State::Closing(servers, _) => servers.wake(cx.scheduler, id, wake, [].iter()),
            State::LoggingIn(login, _) => login.wake(cx.scheduler, id, wake),
            State::LoggingOut(logout, _) => logout.wake(cx.scheduler, id, wake),
            State::Over(_) => {}
        }
    }

    fn handle_output(&mut self, _cx: &mut Cx, _output: Output) {}

    fn step(&mut self, cx: &mut Cx) -> bool {
        let Some(next) = self.advance(cx) else {
            return false;
        };
        self.state = next.unwrap_or_else(|error| {
            cx.console.error(&error);
            State::Over(Ending::Failed)
        });
        true
    }

    fn stop(&mut self, cx: &mut Cx, _stop: Stop) -> AfterStop {
        self.state = match &mut self.state {
            State::Listing(servers, _) | State::Closing(servers, _) => {
                close(cx, servers, Ending::Interrupted)
            }
            _ => State::Over(Ending::Interrupted),
        };
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        match self.state {
            State::Over(ending) => Some(ending),
            _ => None,
        }
    }
}
