//! Reading lines at a terminal. It is here and not in the runtime, so that a program that embeds
//! bingo need not build rustyline.
//!
//! rustyline edits a prompt. It cannot be called off, and a question may be withdrawn, so an answer
//! is edited by the terminal itself.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bingo_core::io::{Failure, FailureKind, Op, Outcome, Returned};
use bingo_runtime::LineRequest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Context, Event, EventContext,
    EventHandler, Helper, KeyEvent, RepeatCount,
};

use crate::suspend;

type Editor = rustyline::Editor<Commands, FileHistory>;

const CTRL_C: u8 = 3;
const CTRL_Z: u8 = 26;
/// How often the wait for an answer looks whether one is still wanted.
const CHECK_EVERY: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};
/// The paste mode that the editor turns on while it waits for a line.
const START_BRACKETED_PASTE: &[u8] = b"\x1b[?2004h";
const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l";

/// Kept from line to line for its history. It is a static because the runtime takes a plain `fn`.
static EDITOR: Mutex<Option<Editor>> = Mutex::new(None);
/// The terminal's own settings, while a read has changed them.
static SAVED_SETTINGS: Mutex<Option<Termios>> = Mutex::new(None);

/// Performs [`Op::ReadLine`]. It blocks until the line is finished.
pub(crate) fn read_line(request: LineRequest) -> Outcome {
    let Op::ReadLine {
        prompt,
        remember,
        history,
    } = request.op
    else {
        return Err(Failure::unsupported());
    };
    // An answer takes the lock too, so that the next read starts only once it has been called off.
    let mut slot = lock(&EDITOR);
    *lock(&SAVED_SETTINGS) = tcgetattr(stdin()).ok();
    let outcome = match remember {
        true => read_prompt(&mut slot, &prompt, history.as_deref(), request.completions),
        false => {
            read_answer(&prompt, request.is_cancelled).unwrap_or_else(|error| Err(failure(error)))
        }
    };
    *lock(&SAVED_SETTINGS) = None;
    outcome
}

fn read_prompt(
    slot: &mut Option<Editor>,
    prompt: &str,
    history: Option<&str>,
    commands: Vec<String>,
) -> Outcome {
    let editor = match slot {
        Some(editor) => editor,
        None => slot.insert(new_editor(history)?),
    };
    editor.set_helper(Some(Commands(commands)));
    match editor.readline(prompt) {
        Ok(line) => {
            add_to_history(editor, &line, history);
            Ok(Returned::Text(line))
        }
        Err(ReadlineError::Eof) => Ok(Returned::Nothing),
        Err(ReadlineError::Interrupted) => Err(Failure::cancelled()),
        Err(error) => Err(failure(error)),
    }
}

fn read_answer(prompt: &str, is_cancelled: &AtomicBool) -> io::Result<Outcome> {
    let usual = tcgetattr(stdin())?;
    // Ctrl-C and Ctrl-Z end the line, so that no key exits or stops with these settings left on.
    let mut settings = usual.clone();
    settings.local_modes -= LocalModes::ISIG;
    settings.special_codes[SpecialCodeIndex::VEOL] = CTRL_C;
    settings.special_codes[SpecialCodeIndex::VEOL2] = CTRL_Z;
    let line = loop {
        tcsetattr(stdin(), OptionalActions::Now, &settings)?;
        let line = write_now(prompt).and_then(|()| wait_for_line(is_cancelled));
        tcsetattr(stdin(), OptionalActions::Now, &usual)?;
        match line? {
            Some(line) if line.ends_with(&[CTRL_Z]) => suspend::until_continued(),
            Some(line) => break line,
            None => return Ok(Err(Failure::cancelled())),
        }
    };
    if let Some(text) = line.strip_suffix(b"\n") {
        return Ok(Ok(Returned::Text(String::from_utf8_lossy(text).into())));
    }
    write_now("\n")?;
    Ok(match line.last() {
        Some(&CTRL_C) => Err(Failure::cancelled()),
        _ => Ok(Returned::Nothing),
    })
}

/// `None` once it is no longer wanted.
fn wait_for_line(is_cancelled: &AtomicBool) -> io::Result<Option<Vec<u8>>> {
    let input = stdin();
    let mut is_ready = false;
    while !is_cancelled.load(Ordering::Relaxed) {
        if is_ready {
            // The longest line that a terminal holds.
            let mut line = [0; 4096];
            let length = rustix::io::retry_on_intr(|| rustix::io::read(input, &mut line))?;
            return Ok(Some(line[..length].into()));
        }
        let mut waited = [PollFd::new(&input, PollFlags::IN)];
        is_ready = rustix::io::retry_on_intr(|| poll(&mut waited, Some(&CHECK_EVERY)))? > 0;
    }
    Ok(None)
}

fn write_now(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())?;
    io::stdout().flush()
}

/// The words that Tab completes at the start of a line.
struct Commands(Vec<String>);

impl Completer for Commands {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..cursor];
        let found = self.0.iter().filter(|it| it.starts_with(typed));
        Ok((0, found.map(|it| format!("{it} ")).collect()))
    }
}

impl Hinter for Commands {
    type Hint = String;
}
impl Highlighter for Commands {}
impl Validator for Commands {}
impl Helper for Commands {}

/// Ctrl-Z in the editor. rustyline's own would take the terminal back before the process stops.
struct Suspend;

impl ConditionalEventHandler for Suspend {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, _: &EventContext) -> Option<Cmd> {
        let editing = tcgetattr(stdin()).ok()?;
        restore();
        suspend::until_continued();
        *lock(&SAVED_SETTINGS) = tcgetattr(stdin()).ok();
        let _ = tcsetattr(stdin(), OptionalActions::Now, &editing);
        let _ = rustix::io::write(stdout(), START_BRACKETED_PASTE);
        Some(Cmd::Repaint)
    }
}

/// Puts the terminal back as it was, if a read has changed it.
pub(crate) fn restore() {
    if let Some(settings) = lock(&SAVED_SETTINGS).take() {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &settings);
        let _ = rustix::io::write(stdout(), END_BRACKETED_PASTE);
    }
}

fn new_editor(history_file: Option<&str>) -> Result<Editor, Failure> {
    let config = Config::builder().completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.build()).map_err(failure)?;
    let suspend = EventHandler::Conditional(Box::new(Suspend));
    editor.bind_sequence(KeyEvent::ctrl('Z'), suspend);
    if let Some(path) = history_file {
        // The history is a convenience, and there is none on a first run.
        let _ = editor.load_history(path);
    }
    Ok(editor)
}

fn add_to_history(editor: &mut Editor, line: &str, history_file: Option<&str>) {
    // The editor passes over an empty line, and a repeat of the last one.
    let is_added = editor.add_history_entry(line).unwrap_or(false);
    if is_added && let Some(path) = history_file {
        let _ = editor.append_history(path);
    }
}

fn failure(error: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Other, error)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
