//! Line editing for a conversation at a terminal, by rustyline. It is here and not in the runtime,
//! so that a program that embeds bingo need not build it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bingo_core::io::{Failure, FailureKind, Op, Outcome, Returned};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

/// Turns off the paste mode that the editor turns on while it waits for a line.
const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l";

/// Kept from line to line for its history. It is a static because the runtime takes a plain `fn`.
static EDITOR: Mutex<Option<DefaultEditor>> = Mutex::new(None);
/// The terminal's own settings, while the editor has changed them.
static SAVED_SETTINGS: Mutex<Option<Termios>> = Mutex::new(None);

/// Performs [`Op::ReadLine`]. It blocks until the line is finished.
pub(crate) fn read_line(op: Op) -> Outcome {
    let Op::ReadLine {
        prompt,
        remember,
        history,
    } = op
    else {
        return Err(Failure::unsupported());
    };
    let mut slot = lock(&EDITOR);
    let editor = match &mut *slot {
        Some(editor) => editor,
        None => slot.insert(new_editor(history.as_deref())?),
    };
    *lock(&SAVED_SETTINGS) = tcgetattr(stdin()).ok();
    let line = editor.readline(&prompt);
    *lock(&SAVED_SETTINGS) = None;
    match line {
        Ok(line) => {
            if remember {
                add_to_history(editor, &line, history.as_deref());
            }
            Ok(Returned::Text(line))
        }
        Err(ReadlineError::Eof) => Ok(Returned::Nothing),
        Err(ReadlineError::Interrupted) => Err(Failure::cancelled()),
        Err(error) => Err(Failure::new(FailureKind::Other, error)),
    }
}

/// Puts the terminal back as it was, if the run ended while the editor was waiting for a line.
pub(crate) fn restore() {
    if let Some(settings) = lock(&SAVED_SETTINGS).take() {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &settings);
        let _ = rustix::io::write(stdout(), END_BRACKETED_PASTE);
    }
}

fn new_editor(history_file: Option<&str>) -> Result<DefaultEditor, Failure> {
    let mut editor =
        DefaultEditor::new().map_err(|error| Failure::new(FailureKind::Other, error))?;
    if let Some(path) = history_file {
        // The history is a convenience, and there is none on a first run.
        let _ = editor.load_history(path);
    }
    Ok(editor)
}

fn add_to_history(editor: &mut DefaultEditor, line: &str, history_file: Option<&str>) {
    // The editor passes over an empty line, and a repeat of the last one.
    let is_added = editor.add_history_entry(line).unwrap_or(false);
    if is_added && let Some(path) = history_file {
        let _ = editor.append_history(path);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
