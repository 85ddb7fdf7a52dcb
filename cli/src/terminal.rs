//! Line editing, by rustyline.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bingo_core::io::{Failure, FailureKind, Op, Outcome, Returned};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l";

static EDITOR: Mutex<Option<DefaultEditor>> = Mutex::new(None);
/// The terminal's own settings, while the editor has changed them.
static BORROWED: Mutex<Option<Termios>> = Mutex::new(None);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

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
        None => {
            let editor = slot.insert(
                DefaultEditor::new().map_err(|error| Failure::new(FailureKind::Other, error))?,
            );
            // The history is a convenience, and there is none on a first run.
            let _ = history.as_ref().map(|path| editor.load_history(path));
            editor
        }
    };
    *lock(&BORROWED) = tcgetattr(stdin()).ok();
    let line = editor.readline(&prompt);
    lock(&BORROWED).take();
    match line {
        Ok(line) => {
            if remember && editor.add_history_entry(&line).unwrap_or(false) {
                let _ = history.map(|path| editor.append_history(&path));
            }
            Ok(Returned::Text(line))
        }
        Err(ReadlineError::Eof) => Ok(Returned::Nothing),
        Err(ReadlineError::Interrupted) => Err(Failure::cancelled()),
        Err(error) => Err(Failure::new(FailureKind::Other, error)),
    }
}

/// For a run that ends while the editor is still waiting for a line.
pub(crate) fn restore() {
    if let Some(settings) = lock(&BORROWED).take() {
        let _ = (
            tcsetattr(stdin(), OptionalActions::Now, &settings),
            rustix::io::write(stdout(), END_BRACKETED_PASTE),
        );
    }
}
