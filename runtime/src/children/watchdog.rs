//! A process that ends bingo's children if bingo dies without doing so, as by SIGKILL.
//!
//! It reads process ids from a pipe that only bingo holds open, and acts when that pipe ends. It is
//! a shell with an empty environment and not a fork, so it has no copy of a key, and holds neither
//! stdout nor a journal's lock. Where it cannot be started, children run without it.

use std::collections::HashSet;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::descriptors::move_above_select_limit;

/// Takes lines of `+ ID` and `- ID`, where an id is a process, a group or both.
///
/// It uses only built-ins, so it works with no process left to start. Descendants may have groups
/// of their own, so all are found before any is killed, which would cut the path to them. They are
/// stopped on the way, so that none starts another meanwhile. That waits until bingo is wholly
/// gone, since the kernel hangs up on a stopped group that its parent's end leaves behind.
const SCRIPT: &str = r#"
trap '' HUP INT QUIT TERM
ids=' '
while read -r change id; do
    case $change in
        +) ids="$ids$id " ;;
        -) ids="${ids%% $id *} ${ids#* $id }" ;;
    esac
done
tries=0
while read -r _ _ _ parent _ < /proc/$$/stat && [ "$parent" = "$PPID" ]; do
    [ $((tries += 1)) -lt 20000 ] || break
done
found=
freeze() {
    kill -STOP "-$1"
    kill -STOP "$1"
    found="$found $1"
    for list in /proc/"$1"/task/*/children; do
        below=
        read -r below < "$list"
        for child in $below; do freeze "$child"; done
    done
}
for id in $ids; do freeze "$id"; done
for id in $found; do kill -KILL "-$id"; kill -KILL "$id"; done
"#;

/// A running watchdog. Dropping it would set it off, so it is put away with [`Watchdog::dismiss`].
pub(super) struct Watchdog {
    pub pid: Pid,
    /// Non-blocking, so that a watchdog that has been stopped cannot stop bingo.
    pipe: PipeWriter,
    /// The ids that it would end now.
    told: HashSet<Pid>,
}

impl Watchdog {
    pub(super) fn start() -> io::Result<Watchdog> {
        let (reader, pipe) = io::pipe()?;
        let pipe = move_above_select_limit(pipe);
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT])
            .env_clear()
            .current_dir("/")
            // A signal to bingo's whole group must spare it.
            .process_group(0)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Watchdog {
            pid: Pid::from_child(&shell),
            pipe,
            told: HashSet::new(),
        })
    }

    /// Replaces the ids that it would end. It must hear of those that are gone, since their numbers
    /// will be used again. After an error its list is wrong, and it has to be dismissed.
    pub(super) fn watch(&mut self, ids: HashSet<Pid>) -> io::Result<()> {
        let mut lines = String::new();
        for gone in self.told.difference(&ids) {
            lines += &format!("- {}\n", gone.as_raw_nonzero());
        }
        for new in ids.difference(&self.told) {
            lines += &format!("+ {}\n", new.as_raw_nonzero());
        }
        self.told = ids;
        self.pipe.write_all(lines.as_bytes())
    }

    /// Ends it before its pipe closes, so that it kills nothing.
    pub(super) fn dismiss(self) {
        if process::kill_process(self.pid, Signal::KILL).is_ok() {
            while let Err(Errno::INTR) = process::waitpid(Some(self.pid), WaitOptions::empty()) {}
        }
    }
}
