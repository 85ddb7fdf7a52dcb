//! A conversation at a terminal, a line at a time.
//!
//! The runtime's line editor reads each line, which is a slash command or a prompt. While a turn
//! runs, [`Interactive`] has the screen. A failed turn does not fail the run: the person has seen
//! the error, and goes on.

use super::common::client::{ClientEvent, SessionClient};
use super::common::interactive::Interactive;
use super::common::prompt::PromptReader;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::VERSION;
use crate::config::{Options, Run};
use crate::frame::{Error, InterruptReason, Part};
use crate::io::{FailureKind, Id, Op, Outcome, Returned};
use crate::kernel::{Action, CarriedOver, Output, Request, Ticket};
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::project::Library;
use crate::scheduler::Wake;
use crate::util::text::{head, one_line};

/// What `/help` prints. The commands themselves are in [`Terminal::handle_line`].
const HELP: &str = "\
/model [ID]    show or change the model
/mode [NAME]   show or change the permission mode: default, acceptEdits, plan, dontAsk
/compact [HOW] summarise the conversation so far
/clear         start a new session
/help          show this
/exit          leave
Tab completes a command. Ctrl-C interrupts a turn. Ctrl-D leaves.
";

/// The surface of a run without `--print` whose stdin and stdout are a terminal.
pub(super) struct Terminal {
    run: Run,
    /// The flags, with the model that `/model` has chosen. `/clear` opens its session with them.
    options: Options,
    /// `None` only before the run starts.
    client: Option<SessionClient>,
    interactive: Interactive,
    state: State,
}

enum State {
    /// The prompt argument and its images, which make the first turn.
    ReadingPrompt(Box<PromptReader>),
    /// The next line is asked for once the session is open and all output is on the screen.
    Ready,
    /// The line editor has the screen.
    Reading(Id),
    /// A turn runs.
    Working {
        /// Whether Ctrl-C has been pressed. A second one kills the children.
        is_interrupted: bool,
    },
    /// `/model` waits for the kernel. The options are kept only if it accepts them.
    Reconfiguring(Ticket, Box<Options>),
    /// The session is closing. With no ending, a new one follows.
    Closing(Option<Ending>),
    Over(Ending),
}

impl State {
    /// The state in which every turn begins.
    const WORKING: State = State::Working {
        is_interrupted: false,
    };
}

impl Terminal {
    pub(super) fn new(run: Run, options: Options) -> Terminal {
        let state = match PromptReader::of_arguments(&run) {
            Some(reader) => State::ReadingPrompt(Box::new(reader)),
            None => State::Ready,
        };
        Terminal {
            run,
            options,
            client: None,
            interactive: Interactive::default(),
            state,
        }
    }

    /// Takes what the line editor gave.
    fn handle_read(&mut self, cx: &mut Cx, outcome: Outcome) {
        cx.console.release();
        self.state = State::Ready;
        match outcome {
            Ok(Returned::Text(line)) => {
                if let Err(error) = self.handle_line(cx, &line) {
                    cx.console.error(&error);
                }
            }
            // Ctrl-D.
            Ok(_) => self.quit(cx, Ending::Succeeded),
            // Ctrl-C only discards the line.
            Err(failure) if failure.kind == FailureKind::Cancelled => {}
            Err(failure) => {
                let message = format!("cannot read the terminal: {failure}");
                cx.console.error(&Error::invalid(message));
                self.quit(cx, Ending::Failed);
            }
        }
    }

    /// Runs a slash command, or submits the line as a prompt.
    fn handle_line(&mut self, cx: &mut Cx, line: &str) -> Result<(), Error> {
        let Some(client) = &mut self.client else {
            return Ok(());
        };
        let (word, argument) = first_word(line);
        match word {
            "" => {}
            "/help" => cx
                .console
                .print(&help(&cx.kernel.profile(&client.session)?.library)),
            "/model" if argument.is_empty() => cx.console.print(&model_line(cx, &client.session)?),
            "/model" => self.state = set_model(cx, &client.session, &self.options, argument),
            "/mode" => set_mode(cx, &client.session, argument)?,
            "/clear" => self.close_session(cx, None, InterruptReason::Shutdown),
            "/exit" | "/quit" => self.quit(cx, Ending::Succeeded),
            "/compact" => {
                let instructions = argument.into();
                client.act(cx, Action::Compact { instructions });
                self.state = State::WORKING;
            }
            _ if looks_like_command(word) && !is_defined(cx, &client.session, line) => {
                let message = format!("there is no command {word}; /help lists them");
                return Err(Error::invalid(message));
            }
            _ => {
                client.submit(cx, vec![Part::text(line)]);
                self.state = State::WORKING;
            }
        }
        Ok(())
    }

    fn quit(&mut self, cx: &mut Cx, ending: Ending) {
        self.close_session(cx, Some(ending), InterruptReason::Shutdown);
    }

    /// Closes the session and says how to resume it, or deletes it if it is empty. With no
    /// `ending`, a new session follows.
    fn close_session(&mut self, cx: &mut Cx, ending: Option<Ending>, interrupt: InterruptReason) {
        if let State::Reading(read) = self.state {
            cx.scheduler.abandon(read);
            cx.console.release();
        }
        self.state = State::Closing(ending);
        let Some(client) = &mut self.client else {
            return;
        };
        if let Ok(session) = cx.kernel.state(&client.session) {
            if session.items.is_empty() {
                client.discard(cx);
            } else if !self.options.no_session_persistence {
                let id = &client.session;
                let hint = format!("To go on with this session: bingo --resume {id}");
                cx.console.activity("RESUME", &hint);
            }
        }
        client.close(cx, interrupt);
    }
}

impl Surface for Terminal {
    fn start(&mut self, cx: &mut Cx) {
        let client = SessionClient::open(cx, "terminal", &self.run, &self.options);
        self.client = Some(client);
    }

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match (&mut self.state, wake) {
            (State::ReadingPrompt(reader), wake) => reader.wake(cx, id, wake),
            (State::Reading(read), Wake::Done(outcome)) if *read == id => {
                self.handle_read(cx, outcome);
            }
            (_, wake) => {
                if let Some(client) = &mut self.client {
                    self.interactive.wake(cx, client, id, wake);
                }
            }
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Some(client) = &mut self.client else {
            return;
        };
        self.interactive.observe(cx, client, &output);
        let was_opening = client.is_opening();
        match (client.handle_output(cx, output), &self.state) {
            (ClientEvent::Nothing, _) if was_opening && client.is_open() => {
                let model = model_line(cx, &client.session).unwrap_or_default();
                let banner = format!("bingo {VERSION}. {model} /help lists the commands.");
                cx.console.activity("WELCOME", &banner);
                if cx
                    .kernel
                    .state(&client.session)
                    .is_ok_and(|it| !it.items.is_empty())
                {
                    let text = format!("Going on with the session {}.", client.session);
                    cx.console.activity("RESUMED", &text);
                }
            }
            (ClientEvent::Lost(error), _) => {
                client.view.refuse(cx, &error);
                self.state = State::Over(Ending::Failed);
            }
            (ClientEvent::Ended { .. }, State::Working { .. }) => self.state = State::Ready,
            (ClientEvent::Rejected { error, .. }, State::Working { .. }) => {
                cx.console.error(&error);
                self.state = State::Ready;
            }
            (ClientEvent::Reply(ticket, reply), State::Reconfiguring(awaited, options))
                if ticket == *awaited =>
            {
                match reply.and_then(|_| model_line(cx, &client.session)) {
                    Ok(line) => {
                        self.options = (**options).clone();
                        cx.console.print(&line);
                    }
                    Err(error) => cx.console.error(&error),
                }
                self.state = State::Ready;
            }
            _ => {}
        }
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        let Some(client) = &mut self.client else {
            return false;
        };
        self.state = match &mut self.state {
            State::Closing(Some(ending)) if client.is_gone() => State::Over(*ending),
            State::Closing(None) if client.is_gone() => {
                client.reopen(cx, &self.run, &self.options, CarriedOver::default());
                State::Ready
            }
            State::ReadingPrompt(reader) if client.is_open() => match reader.take(cx) {
                Some(Ok(parts)) => {
                    client.submit(cx, parts);
                    State::WORKING
                }
                Some(Err(error)) => {
                    cx.console.error(&error);
                    State::Ready
                }
                None => return false,
            },
            State::Ready if client.is_open() && cx.console.is_idle() => {
                State::Reading(read_line(cx, &client.session, &self.options))
            }
            _ => return self.interactive.step(cx),
        };
        true
    }

    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop {
        if stop == Stop::CTRL_C
            && let Some(client) = &mut self.client
        {
            match &mut self.state {
                State::Working { is_interrupted } => {
                    if *is_interrupted {
                        cx.scheduler.kill_children();
                    } else {
                        *is_interrupted = true;
                        client.interrupt(cx, false);
                    }
                    return AfterStop::Continue;
                }
                // It was meant for a turn that has just ended.
                State::Ready | State::Reading(_) if client.is_open() => return AfterStop::Continue,
                _ => {}
            }
        }
        self.close_session(cx, Some(Ending::Interrupted), stop.interrupt_reason());
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        match self.state {
            State::Over(ending) => Some(ending),
            _ => None,
        }
    }
}

/// Gives the screen to the line editor. A run that stores no session stores no history either.
fn read_line(cx: &mut Cx, session: &str, options: &Options) -> Id {
    cx.console.hold();
    let own = HELP
        .lines()
        .filter_map(|line| first_word(line).0.strip_prefix('/'));
    let defined = cx.kernel.commands(session).unwrap_or_default();
    let names = BTreeSet::from_iter(own.chain(defined.keys().map(String::as_str)));
    let offer = Op::OfferCompletions(names.iter().map(|name| format!("/{name}")).collect());
    cx.scheduler.start_detached(offer);
    let history = match cx.kernel.environment().data_directory() {
        Some(directory) if !options.no_session_persistence => Some(directory + "/history"),
        _ => None,
    };
    cx.scheduler.start(Op::ReadLine {
        prompt: "> ".into(),
        remember: true,
        history,
    })
}

/// Splits a line into its first word and the rest, both trimmed.
fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    match line.split_once(char::is_whitespace) {
        Some((word, rest)) => (word, rest.trim()),
        None => (line, ""),
    }
}

/// [`HELP`], after the commands that files define.
fn help(library: &Library) -> String {
    let mut text = String::new();
    for skill in library.skills.values().filter(|it| it.is_for_user) {
        let usage = format!("/{} {}", skill.name, skill.argument_hint);
        text += &one_line(&format!("{usage:14} {}", head(&skill.description, 60)));
        text.push('\n');
    }
    text + HELP
}

fn is_defined(cx: &Cx, session: &str, line: &str) -> bool {
    let profile = cx.kernel.profile(session);
    profile.is_ok_and(|it| it.library.command(line).is_some())
}

/// Tells a mistyped command from a prompt that starts with a path, such as `/etc/hosts`.
fn looks_like_command(word: &str) -> bool {
    word.strip_prefix('/')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic()))
}

fn model_line(cx: &Cx, session: &str) -> Result<String, Error> {
    let choice = &cx.kernel.profile(session)?.choice;
    Ok(format!(
        "The model is {} ({}).\n",
        choice.model, choice.name
    ))
}

/// `/model ID`. Gives the state that waits for the kernel's reply.
fn set_model(cx: &mut Cx, session: &str, options: &Options, model: &str) -> State {
    let mut options = Box::new(options.clone());
    options.model = Some(model.into());
    options.changed.model = true;
    let request = Request::Reconfigure {
        session: session.into(),
        options: options.clone(),
    };
    State::Reconfiguring(cx.kernel.request(cx.scheduler, request), options)
}

/// `/mode [NAME]`. With no name it only shows the mode.
fn set_mode(cx: &mut Cx, session: &str, name: &str) -> Result<(), Error> {
    let mut updates = Vec::new();
    if !name.is_empty() {
        updates.push(PermissionUpdate::Mode(name.into()));
    }
    cx.kernel
        .update_permissions(cx.scheduler, session, updates)?;
    let mode = cx.kernel.policy(session)?.mode.name();
    cx.console
        .print(&format!("The permission mode is {mode}.\n"));
    Ok(())
}
