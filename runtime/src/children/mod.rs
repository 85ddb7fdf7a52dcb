//! Child processes. Each leads a process group, and its operation lasts until that group is empty.

mod watch;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use async_channel::{Receiver, Sender};
use async_signal::Signals;
use bingo_core::io::{Failure, FailureKind, Id, Outcome, Returned, Spawn, Stream};
use rustix::process::{self, Pid, Signal, WaitOptions};
use smol::future::{self, FutureExt};
use smol::io::AsyncWriteExt;
use smol::stream::StreamExt;
use smol::{Async, LocalExecutor};

use crate::descriptors::move_above_select_limit;
use crate::driver::Reporter;
use crate::secrets::Secrets;
use crate::{failure, procfs, sandbox};
use watch::watch;

const UNKILLABLE: Duration = Duration::from_millis(500);

type Table = Rc<RefCell<HashMap<Id, Child>>>;

pub(crate) struct Children {
    executor: Rc<LocalExecutor<'static>>,
    table: Table,
    setup: Option<Setup>,
}

struct Setup {
    /// The children that the process had before bingo started any, such as a shell's `tee` before
    /// `exec`.
    inherited: Vec<Pid>,
    has_terminal: bool,
}

struct Child {
    leader: Pid,
    /// Its own group, and any that its descendants had moved to when it was signalled, as `timeout`
    /// does.
    groups: Vec<Pid>,
    news: Sender<ChildEvent>,
    feeds: Option<Sender<Feed>>,
}

enum ChildEvent {
    Exited(i32),
    /// Some process has ended, which may have been the group's last.
    Reaped,
    Signalled(Signal),
}

struct Feed {
    bytes: Vec<u8>,
    done: Sender<io::Result<()>>,
}

impl Children {
    pub(crate) fn new(executor: Rc<LocalExecutor<'static>>) -> Children {
        Children {
            executor,
            table: Table::default(),
            setup: None,
        }
    }

    fn set_up(&mut self) -> io::Result<&Setup> {
        let setup = match self.setup.take() {
            Some(setup) => setup,
            None => {
                self.executor
                    .spawn(reap(
                        Signals::new([async_signal::Signal::Child])?,
                        self.table.clone(),
                    ))
                    .detach();
                // Orphans then come to bingo, so even a daemon cannot outlive the run.
                #[cfg(target_os = "linux")]
                let _ = process::set_child_subreaper(Some(process::getpid()));
                Setup {
                    inherited: procfs::children_of(process::getpid()),
                    has_terminal: std::fs::File::open("/dev/tty").is_ok(),
                }
            }
        };
        Ok(self.setup.insert(setup))
    }

    pub(crate) fn spawn(
        &mut self,
        spawn: &Spawn,
        secrets: &Secrets,
        reporter: Reporter,
    ) -> Result<impl Future<Output = Outcome> + use<>, Failure> {
        let argv: Vec<String> = spawn.argv.iter().map(|word| secrets.expand(word)).collect();
        let (program, arguments) = argv.split_first().ok_or_else(Failure::unsupported)?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&spawn.cwd);
        for name in &spawn.unset {
            command.env_remove(name);
        }
        command.envs(
            spawn
                .env
                .iter()
                .map(|(name, value)| (name, secrets.expand(value))),
        );
        let name = spawn.argv.first().map_or("", |program| program.as_str());
        self.launch(command, spawn, reporter).map_err(|error| {
            Failure::new(
                FailureKind::Other,
                format!("cannot start {name} in {}: {error}", spawn.cwd),
            )
        })
    }

    fn launch(
        &mut self,
        mut command: Command,
        spawn: &Spawn,
        reporter: Reporter,
    ) -> io::Result<impl Future<Output = Outcome> + use<>> {
        if self.set_up()?.has_terminal {
            // A child that could open the terminal would ask for a password there, and wait for
            // ever. SAFETY: `setsid` is async-signal-safe, and touches no memory.
            unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) };
        } else {
            command.process_group(0);
        }
        let (stdout, writer) = io::pipe()?;
        let (mut stdin, mut stderr) = (None, None);
        if spawn.piped {
            let ((from_bingo, to_child), (from_child, to_bingo)) = (io::pipe()?, io::pipe()?);
            command.stdin(from_bingo).stderr(to_bingo);
            (stdin, stderr) = (
                Some(Async::new(move_above_select_limit(to_child))?),
                Some(Async::new(move_above_select_limit(from_child))?),
            );
        } else {
            command.stdin(Stdio::null()).stderr(writer.try_clone()?);
        }
        command.stdout(writer);
        let pipes = [
            (
                Stream::Out,
                Some(Async::new(move_above_select_limit(stdout))?),
            ),
            (Stream::Err, stderr),
        ];
        let mut start = move || command.spawn().map(|child| Pid::from_child(&child));
        let leader = match &spawn.sandbox {
            Some(sandbox) => sandbox::confined(sandbox, start)?,
            None => start()?,
        };
        let ((news, events), (feeds, fed)) =
            (async_channel::unbounded(), async_channel::unbounded());
        self.table.borrow_mut().insert(
            reporter.id,
            Child {
                leader,
                groups: vec![leader],
                news,
                feeds: Some(feeds),
            },
        );
        let feeding = async move {
            feed(stdin, fed).await;
            future::pending().await
        };
        Ok(watch(pipes, events, reporter, self.table.clone()).or(feeding))
    }

    pub(crate) fn feed(
        &self,
        child: Id,
        bytes: Vec<u8>,
        last: bool,
    ) -> impl Future<Output = Outcome> + use<> {
        let (done, outcome) = async_channel::bounded(1);
        if let Some(feeds) = self.table.borrow_mut().get_mut(&child).and_then(|child| {
            if last {
                child.feeds.take()
            } else {
                child.feeds.clone()
            }
        }) {
            let _ = feeds.try_send(Feed { bytes, done });
        }
        async move {
            outcome
                .recv()
                .await
                .unwrap_or(Err(io::ErrorKind::BrokenPipe.into()))
                .map(|()| Returned::Nothing)
                .map_err(failure)
        }
    }

    pub(crate) fn terminate(&self, id: Id) {
        self.signal(id, Signal::TERM);
    }

    pub(crate) fn kill(&self, id: Id) {
        self.signal(id, Signal::KILL);
    }

    fn signal(&self, id: Id, signal: Signal) {
        let mut table = self.table.borrow_mut();
        let Some(child) = table.get_mut(&id) else {
            return;
        };
        let moved = procfs::descendants_of(child.leader)
            .into_iter()
            .filter(|&pid| process::getpgid(Some(pid)) == Ok(pid) && !child.groups.contains(&pid));
        child.groups.extend(moved.collect::<Vec<_>>());
        for &group in &child.groups {
            // A stopped process hears SIGTERM only once it runs again.
            let _ = process::kill_process_group(group, signal)
                .and_then(|()| process::kill_process_group(group, Signal::CONT));
        }
        let _ = child.news.try_send(ChildEvent::Signalled(signal));
    }

    pub(crate) fn forget(&self, id: Id) {
        self.table.borrow_mut().remove(&id);
    }

    /// Kills the processes that left their groups and were orphaned.
    pub(crate) fn kill_orphans(&self) {
        let (Some(setup), start) = (&self.setup, Instant::now()) else {
            return;
        };
        loop {
            while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
            let orphans: Vec<Pid> = procfs::children_of(process::getpid())
                .into_iter()
                .filter(|pid| !setup.inherited.contains(pid))
                .collect();
            if orphans.is_empty() || start.elapsed() > UNKILLABLE {
                return;
            }
            orphans
                .into_iter()
                .for_each(|pid| _ = process::kill_process(pid, Signal::KILL));
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

async fn reap(mut signals: Signals, table: Table) {
    while signals.next().await.is_some() {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let code = status
                .exit_status()
                .or(status.terminating_signal().map(|signal| 128 + signal))
                .unwrap_or(1);
            let table = table.borrow();
            match table.values().find(|child| child.leader == pid) {
                Some(child) => drop(child.news.try_send(ChildEvent::Exited(code))),
                None => table
                    .values()
                    .for_each(|child| drop(child.news.try_send(ChildEvent::Reaped))),
            }
        }
    }
}

async fn feed(stdin: Option<Async<PipeWriter>>, feeds: Receiver<Feed>) {
    let Some(mut stdin) = stdin else { return };
    while let Ok(Feed { bytes, done }) = feeds.recv().await {
        let _ = done.try_send(stdin.write_all(&bytes).await);
    }
}
