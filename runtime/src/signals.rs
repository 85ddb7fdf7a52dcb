//! Turns the signals that ask the process to stop into inputs. What stopping means is the
//! machine's to decide.

use std::io;

use async_channel::Sender;
use async_signal::{Signal as OsSignal, Signals};
use bingo_core::io::{Input, Signal};
use smol::stream::StreamExt;

/// Installs the handlers at once, and gives the task that passes each signal on.
pub(crate) fn forward(inbox: Sender<Input>) -> io::Result<impl Future<Output = ()>> {
    let mut caught = vec![OsSignal::Int, OsSignal::Term, OsSignal::Xfsz];
    if !ignores_hangup() {
        caught.push(OsSignal::Hup);
    }
    let mut signals = Signals::new(caught)?;
    Ok(async move {
        while let Some(Ok(signal)) = signals.next().await {
            let signal = match signal {
                // It is caught only so that a write past the file size limit fails like any other.
                OsSignal::Xfsz => continue,
                OsSignal::Int => Signal::Interrupt,
                _ => Signal::Terminate,
            };
            let _ = inbox.send(Input::Signal(signal)).await;
        }
    })
}

/// Whether SIGHUP was ignored from the start, as under `nohup`. A handler would undo that.
fn ignores_hangup() -> bool {
    // SAFETY: an all-zero `sigaction` is valid, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
