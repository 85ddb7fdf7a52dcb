//! Which processes are bingo's to end, and the two ways in which all of them are ended: by bingo at
//! the end of a run, and by the [`Watchdog`] if bingo dies first.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::watchdog::Watchdog;
use super::{KILL_TIMEOUT, Table};
use crate::procfs;

/// The children that bingo started, and the orphans that they left to it.
pub(super) struct Descendants {
    table: Table,
    /// The children that the process had before bingo started any, such as a shell's `tee` before
    /// `exec`. They are not bingo's to kill.
    inherited: Vec<Pid>,
    watchdog: Option<Watchdog>,
}

impl Descendants {
    /// Call this before the first child.
    pub(super) fn new(table: Table) -> Descendants {
        // Orphans then come to bingo, so even a daemon cannot outlive the run.
        #[cfg(target_os = "linux")]
        let _ = process::set_child_subreaper(Some(process::getpid()));
        Descendants {
            table,
            inherited: procfs::children_of(process::getpid()),
            watchdog: None,
        }
    }

    /// Starts the watchdog before a child, unless it is running.
    pub(super) fn expect_child(&mut self) {
        if self.watchdog.is_none() {
            self.watchdog = Watchdog::start().ok();
        }
    }

    /// Takes note that a process has been reaped, so that its id may now be anyone's.
    pub(super) fn forget(&mut self, pid: Pid) {
        self.inherited.retain(|&inherited| inherited != pid);
        self.watchdog.take_if(|watchdog| watchdog.pid == pid);
    }

    /// Tells the watchdog of the groups and orphans that there are now.
    pub(super) fn update_watchdog(&mut self) {
        let Some(watchdog) = &mut self.watchdog else {
            return;
        };
        let mut ids = HashSet::new();
        for child in self.table.borrow().values() {
            let is_alive = |&&group: &&Pid| process::test_kill_process_group(group).is_ok();
            ids.extend(child.groups.iter().filter(is_alive));
        }
        for pid in procfs::children_of_main_thread() {
            if pid != watchdog.pid && !self.inherited.contains(&pid) {
                ids.insert(pid);
            }
        }
        if watchdog.watch(ids).is_err() {
            self.dismiss_watchdog();
        }
    }

    /// At the end of the run, kills the processes that left their groups and were orphaned. Each
    /// one's children come to bingo in turn, so this repeats until none is left.
    pub(super) fn kill_orphans(&mut self) {
        self.dismiss_watchdog();
        let start = Instant::now();
        loop {
            // The dead are listed as children until they are reaped.
            while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
            let mut orphans = procfs::children_of(process::getpid());
            orphans.retain(|pid| !self.inherited.contains(pid));
            if orphans.is_empty() || start.elapsed() > KILL_TIMEOUT {
                return;
            }
            for pid in orphans {
                let _ = process::kill_process(pid, Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn dismiss_watchdog(&mut self) {
        if let Some(watchdog) = self.watchdog.take() {
            watchdog.dismiss();
        }
    }
}
