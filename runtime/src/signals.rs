//! Turns the signals that ask the process to stop into inputs. What stopping means is the
//! machine's to decide.

use std::io;

use async_channel::Sender;
use async_signal::{Signal as OsSignal, Signals};
use bingo_core::io::{Input, Signal};
use smol::stream::StreamExt;

use crate::sys;

/// Installs the handlers at once, and gives the task that passes each signal on.
pub(crate) fn forward(inbox: Sender<Input>) -> io::Result<impl Future<Output = ()>> {
    let mut caught = vec![OsSignal::Int, OsSignal::Term, OsSignal::Xfsz];
    // A handler would undo what `nohup` has set.
    if !sys::ignores_hangup() {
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
