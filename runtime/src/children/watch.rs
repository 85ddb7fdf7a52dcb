//! Follows one child until its group is empty.

use std::io::{self, PipeReader, Read};
use std::time::{Duration, Instant};

use async_channel::Receiver;
use bingo_core::io::{Outcome, Report, Returned, Stream};
use rustix::process::{self, Signal};
use smol::future::{self, FutureExt};
use smol::{Async, Timer};

use super::{ChildEvent, Table, UNKILLABLE};
use crate::driver::Reporter;

const PIECE: usize = 64 << 10;
/// The most that a pipe can hold when its writer exits.
const PIPE_CAPACITY: usize = 1 << 20;
/// How often a group that has been signalled is looked at, and how long one that survives SIGKILL
/// is waited for.
const POLL: Duration = Duration::from_millis(5);

type Pipe = (Stream, Option<Async<PipeReader>>);

/// Reports what a pipe holds now, up to a limit.
async fn drain((stream, pipe): &mut Pipe, limit: usize, reporter: &Reporter) {
    let Some(reader) = pipe else { return };
    let mut bytes = Vec::new();
    match reader.get_ref().take(limit as u64).read_to_end(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
        Ok(count) if count == limit => {}
        _ => *pipe = None,
    }
    if !bytes.is_empty() {
        reporter.report(Report::Output(*stream, bytes)).await;
    }
}

async fn readable((_, pipe): &Pipe) -> Option<ChildEvent> {
    match pipe {
        Some(pipe) => pipe.readable().await.ok().and(None),
        None => future::pending().await,
    }
}

pub(super) async fn watch(
    mut pipes: [Pipe; 2],
    events: Receiver<ChildEvent>,
    reporter: Reporter,
    table: Table,
) -> Outcome {
    let (mut has_exited, mut is_signalled, mut killed_at) = (false, false, None::<Instant>);
    loop {
        let poll = async {
            if is_signalled {
                Timer::after(POLL)
            } else {
                Timer::never()
            }
            .await;
            None
        };
        let news = async { events.recv().await.ok() }
            .or(readable(&pipes[0]))
            .or(readable(&pipes[1]))
            .or(poll)
            .await;
        for pipe in &mut pipes {
            drain(
                pipe,
                if matches!(news, Some(ChildEvent::Exited(_))) {
                    PIPE_CAPACITY
                } else {
                    PIECE
                },
                &reporter,
            )
            .await;
        }
        match news {
            Some(ChildEvent::Exited(code)) => {
                has_exited = true;
                reporter.report(Report::Exited(code)).await;
            }
            Some(ChildEvent::Signalled(signal)) => {
                (is_signalled, killed_at) = (
                    true,
                    killed_at.or((signal == Signal::KILL).then(Instant::now)),
                )
            }
            Some(ChildEvent::Reaped) | None => {}
        }
        let is_empty = || {
            table.borrow().get(&reporter.id).is_none_or(|child| {
                child
                    .groups
                    .iter()
                    .all(|&group| process::test_kill_process_group(group).is_err())
            })
        };
        if has_exited && is_empty() || killed_at.is_some_and(|at| at.elapsed() > UNKILLABLE) {
            return Ok(Returned::Nothing);
        }
    }
}
