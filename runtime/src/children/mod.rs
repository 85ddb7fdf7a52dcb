//! Child processes: shell commands, hooks and MCP servers.
//!
//! Each child leads a process group, and its operation lasts until that group is empty. So when the
//! machine has seen every operation close, all that is left to end are the processes that left
//! their groups, which [`Children::kill_orphans`] does.
//!
//! One task, [`reap`], collects the exit of every process. It passes each on to a [`Watcher`], of
//! which every child has one. If bingo is killed, the [`watchdog`] ends them all.

mod descendants;
mod pipes;
mod watch;
mod watchdog;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use async_channel::Sender;
use async_signal::Signals;
use bingo_core::io::{Failure, FailureKind, Id, Outcome, Spawn};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use smol::future::{self, FutureExt};
use smol::stream::StreamExt;
use smol::{LocalExecutor, Timer};

use crate::sandbox::Sandboxes;
use crate::secrets::Secrets;
use crate::tasks::Reporter;
use crate::{done, procfs, sys};
use descendants::Descendants;
use pipes::{Feed, Pipes};
use watch::Watcher;

/// How long a process that survives SIGKILL is waited for. It may be stuck in the kernel, or belong
/// to another user.
const KILL_TIMEOUT: Duration = Duration::from_millis(500);
/// How often the watchdog is told of new orphans. No signal says that one has come to bingo.
const ORPHAN_INTERVAL: Duration = Duration::from_millis(250);

/// The children whose operations are open, shared with the reaper and the watchers.
type Table = Rc<RefCell<HashMap<Id, Child>>>;

/// Starts, feeds and signals the children of a run.
pub(crate) struct Children {
    executor: Rc<LocalExecutor<'static>>,
    table: Table,
    /// `None` until the first child, so a run that starts none pays nothing.
    setup: Option<Setup>,
    pub sandboxes: Sandboxes,
}

/// What is set up just before the first child.
struct Setup {
    /// Shared with the reaper.
    descendants: Rc<RefCell<Descendants>>,
    /// Whether there is a controlling terminal, which children must be kept from.
    has_terminal: bool,
}

struct Child {
    /// The process that was started. Its id is also that of its group.
    leader: Pid,
    /// Its own group, and any that its descendants had moved to when it was signalled, as `timeout`
    /// does.
    groups: Vec<Pid>,
    events: Sender<ChildEvent>,
    /// The queue for its stdin. The last feed takes it, and dropping it closes that stdin.
    feeds: Option<Sender<Feed>>,
    is_signalled: bool,
}

/// What wakes a child's [`Watcher`], besides output.
enum ChildEvent {
    /// The leader has ended, with this code.
    Exited(i32),
    /// Some process has ended, which may have been the group's last.
    Reaped,
    /// bingo has sent this signal to the child's groups.
    Signalled(Signal),
}

impl Child {
    fn notify(&self, event: ChildEvent) {
        // The channel is unbounded, so this fails only if the watcher has finished.
        let _ = self.events.try_send(event);
    }
}

impl Children {
    pub(crate) fn new(executor: Rc<LocalExecutor<'static>>) -> Children {
        Children {
            executor,
            table: Table::default(),
            setup: None,
            sandboxes: Sandboxes::default(),
        }
    }

    /// Starts a child at once, and gives the task that follows it to its end.
    pub(crate) fn spawn(
        &mut self,
        spawn: &Spawn,
        secrets: &Secrets,
        reporter: Reporter,
    ) -> Result<impl Future<Output = Outcome> + use<>, Failure> {
        let command = command(spawn, secrets)?;
        self.launch(command, spawn, reporter).map_err(|error| {
            // The name is not expanded, since the core reads this message.
            let message = format!(
                "cannot start {} in {}: {error}",
                spawn.argv[0].as_str(),
                spawn.cwd
            );
            Failure::new(FailureKind::Other, message)
        })
    }

    fn launch(
        &mut self,
        mut command: Command,
        spawn: &Spawn,
        reporter: Reporter,
    ) -> io::Result<impl Future<Output = Outcome> + use<>> {
        let setup = self.set_up()?;
        let descendants = setup.descendants.clone();
        descendants.borrow_mut().expect_child();
        if setup.has_terminal {
            // A child that could open the terminal would ask for a password there, and wait.
            sys::start_in_new_session(&mut command);
        } else {
            command.process_group(0);
        }
        let Pipes {
            stdin,
            stdout,
            stderr,
        } = Pipes::attach(&mut command, spawn)?;
        if let Some(sandbox) = &spawn.sandbox {
            self.sandboxes.confine(&mut command, sandbox, &spawn.cwd)?;
        }
        let leader = Pid::from_child(&command.spawn()?);
        drop(command);

        let (event_sender, events) = async_channel::unbounded();
        let (feed_sender, feeds) = async_channel::unbounded();
        let child = Child {
            leader,
            groups: vec![leader],
            events: event_sender,
            feeds: Some(feed_sender),
            is_signalled: false,
        };
        self.table.borrow_mut().insert(reporter.id, child);
        descendants.borrow_mut().update_watchdog();
        let watcher = Watcher {
            stdout,
            stderr,
            events,
            reporter,
            table: self.table.clone(),
        };
        // Only the watcher ends the task, and a write that is still waiting is dropped with it.
        let feeding = async move {
            pipes::write_feeds(stdin, feeds).await;
            future::pending().await
        };
        Ok(watcher.run().or(feeding))
    }

    /// Before the first child, starts the reaper and takes note of the process as it is.
    fn set_up(&mut self) -> io::Result<&Setup> {
        if let Some(ref setup) = self.setup {
            return Ok(setup);
        }
        let exits = Signals::new([async_signal::Signal::Child])?;
        let descendants = Rc::new(RefCell::new(Descendants::new(self.table.clone())));
        let reaping = reap(exits, self.table.clone(), descendants.clone());
        self.executor.spawn(reaping).detach();
        Ok(self.setup.insert(Setup {
            descendants,
            has_terminal: File::open("/dev/tty").is_ok(),
        }))
    }

    /// Queues bytes for a child's stdin at once, which keeps feeds in order, and gives the task
    /// that waits for them to be written. If nothing can take them, that fails as a broken pipe.
    pub(crate) fn feed(
        &self,
        id: Id,
        bytes: Vec<u8>,
        last: bool,
    ) -> impl Future<Output = Outcome> + use<> {
        let (sender, written) = async_channel::bounded(1);
        if let Some(child) = self.table.borrow_mut().get_mut(&id) {
            if let Some(feeds) = &child.feeds {
                let _ = feeds.try_send(Feed {
                    bytes,
                    done: sender,
                });
            }
            if last {
                child.feeds = None;
            }
        }
        async move {
            let result = written.recv().await;
            done(result.unwrap_or(Err(io::ErrorKind::BrokenPipe.into())))
        }
    }

    /// Sends SIGTERM to a child's groups. Any other id is passed over.
    pub(crate) fn terminate(&self, id: Id) {
        self.signal(id, Signal::TERM);
    }

    /// Sends SIGKILL to a child's groups. Any other id is passed over.
    pub(crate) fn kill(&self, id: Id) {
        self.signal(id, Signal::KILL);
    }

    fn signal(&self, id: Id, signal: Signal) {
        let mut table = self.table.borrow_mut();
        let Some(child) = table.get_mut(&id) else {
            return;
        };
        for pid in procfs::descendants_of(child.leader) {
            let leads_a_group = process::getpgid(Some(pid)) == Ok(pid);
            if leads_a_group && !child.groups.contains(&pid) {
                child.groups.push(pid);
            }
        }
        for &group in &child.groups {
            if process::kill_process_group(group, signal).is_ok() {
                // A stopped process handles SIGTERM only once it runs again.
                let _ = process::kill_process_group(group, Signal::CONT);
            }
        }
        child.is_signalled = true;
        child.notify(ChildEvent::Signalled(signal));
    }

    /// Waits until the children that have been signalled by now have ended.
    pub(crate) fn signalled_have_ended(&self) -> impl Future<Output = ()> + use<> {
        let table = self.table.borrow();
        let signalled = table.values().filter(|child| child.is_signalled);
        let channels: Vec<_> = signalled.map(|child| child.events.clone()).collect();
        async move {
            for events in channels {
                // It closes when the child's watcher has finished.
                events.closed().await;
            }
        }
    }

    /// Drops what was kept for an operation that has closed.
    pub(crate) fn forget(&self, id: Id) {
        self.table.borrow_mut().remove(&id);
    }

    /// At the end of the run, kills the processes that left their groups and were orphaned.
    pub(crate) fn kill_orphans(&self) {
        if let Some(setup) = &self.setup {
            setup.descendants.borrow_mut().kill_orphans();
        }
    }
}

/// The program of a spawn, with its arguments, its directory and its variables.
pub(crate) fn command(spawn: &Spawn, secrets: &Secrets) -> Result<Command, Failure> {
    let Some((program, arguments)) = spawn.argv.split_first() else {
        return Err(Failure::unsupported());
    };
    let expand = |text| secrets.expand_with(text, &spawn.defined);
    let mut command = Command::new(expand(program));
    command.args(arguments.iter().map(expand));
    command.current_dir(&spawn.cwd);
    for name in spawn.unset.iter().flat_map(|it| secrets.variables(it)) {
        command.env_remove(name);
    }
    for (name, value) in &spawn.env {
        command.env(name, expand(value));
    }
    Ok(command)
}

/// On each SIGCHLD, reaps every process that has ended, and tells the watchers and the watchdog.
async fn reap(mut exits: Signals, table: Table, descendants: Rc<RefCell<Descendants>>) {
    let mut timer = Timer::after(ORPHAN_INTERVAL);
    loop {
        let exit = async { exits.next().await.is_some() };
        let tick = async {
            (&mut timer).await;
            timer.set_after(ORPHAN_INTERVAL);
            true
        };
        if !exit.or(tick).await {
            return;
        }
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            descendants.borrow_mut().forget(pid);
            let table = table.borrow();
            if let Some(child) = table.values().find(|child| child.leader == pid) {
                child.notify(ChildEvent::Exited(exit_code(status)));
            } else {
                // Its group can no longer be asked for, so every watcher looks at its own.
                for child in table.values() {
                    child.notify(ChildEvent::Reaped);
                }
            }
        }
        descendants.borrow_mut().update_watchdog();
    }
}

/// As in a shell, death by a signal is 128 plus its number.
fn exit_code(status: WaitStatus) -> i32 {
    let by_signal = status.terminating_signal().map(|signal| 128 + signal);
    status.exit_status().or(by_signal).unwrap_or(1)
}
