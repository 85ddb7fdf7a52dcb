//! Turns signals into inputs.

use std::io;

use async_channel::Sender;
use async_signal::{Signal, Signals};
use bingo_core::io::{Input, Signal as Stop};
use smol::stream::StreamExt;

pub(crate) fn forward(inbox: Sender<Input>) -> io::Result<impl Future<Output = ()>> {
    // Once SIGXFSZ is caught, a write past the file size limit fails like any other.
    let mut signals = Signals::new(
        [Signal::Int, Signal::Term, Signal::Xfsz]
            .into_iter()
            .chain((!ignores_hangup()).then_some(Signal::Hup)),
    )?;
    Ok(async move {
        while let Some(Ok(signal)) = signals.next().await {
            if signal != Signal::Xfsz {
                let _ = inbox
                    .send(Input::Signal(if signal == Signal::Int {
                        Stop::Interrupt
                    } else {
                        Stop::Terminate
                    }))
                    .await;
            }
        }
    })
}

/// As it is under `nohup`.
fn ignores_hangup() -> bool {
    // SAFETY: an all-zero `sigaction` is valid, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
