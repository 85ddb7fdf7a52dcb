//! Injects the plan's [`Fault`] once its step has come, and does to the disk what that fault would.

use bingo_core::io::{Input, Op, Signal, Stream};

use super::{JOURNALS, Pending, World};
use crate::Fault;

impl World<'_> {
    /// Brings the fault a step nearer. True if it was injected, which uses up the step.
    pub(super) fn count_down_to_fault(&mut self) -> bool {
        let Some(scheduled) = &mut self.next_fault else {
            return false;
        };
        if scheduled.after_steps > 0 {
            scheduled.after_steps -= 1;
            return false;
        }
        let fault = scheduled.fault;
        self.next_fault = None;
        self.inject(fault);
        true
    }

    pub(super) fn is_crash_planned(&self) -> bool {
        self.next_fault
            .is_some_and(|scheduled| matches!(scheduled.fault, Fault::Crash | Fault::PowerCut))
    }

    fn inject(&mut self, fault: Fault) {
        match fault {
            // The run meets these only at its next write, and may end without one.
            Fault::JournalFails | Fault::StdoutFails => self.write_fault = Some(fault),
            Fault::ServersDie => self.kill_servers(),
            Fault::Signal | Fault::TwoSignals => {
                self.run.fault = Some(fault);
                let signal = self.run.dice.pick(&[Signal::Interrupt, Signal::Terminate]);
                self.deliver(Input::Signal(signal));
                if fault == Fault::TwoSignals {
                    self.deliver(Input::Signal(signal));
                }
            }
            Fault::Crash | Fault::PowerCut => {
                self.run.fault = Some(fault);
                self.crash();
                if fault == Fault::PowerCut {
                    self.lose_unsynced_bytes();
                }
            }
        }
    }

    /// Ends the process where it stands, with its appends half done.
    fn crash(&mut self) {
        self.is_over = true;
        for pending in std::mem::take(&mut self.pending).values() {
            if let Pending::Plain(op) = pending {
                self.tear(op);
            }
        }
    }

    /// Cuts each journal short, somewhere after its last sync.
    fn lose_unsynced_bytes(&mut self) {
        let disk = &mut self.run.disk;
        for (path, bytes) in &mut disk.files {
            if path.starts_with(JOURNALS) {
                let synced = disk.synced.get(path).copied().unwrap_or(0);
                let safe = synced.min(bytes.len());
                bytes.truncate(safe + self.run.dice.part_of(bytes.len() - safe));
            }
        }
    }

    /// Whether `op` is a write of the kind that the injected fault has broken.
    pub(super) fn is_failing_write(&self, op: &Op) -> bool {
        match self.write_fault {
            Some(Fault::StdoutFails) => matches!(op, Op::Write(Stream::Out, _)),
            Some(Fault::JournalFails) => matches!(op, Op::Append { .. }),
            _ => false,
        }
    }

    /// If `op` is an append, lets only its start reach the disk: a torn write.
    pub(super) fn tear(&mut self, op: &Op) {
        if let Op::Append { path, bytes, .. } = op {
            let reached = self.run.dice.part_of(bytes.len());
            let file = self.run.disk.files.entry(path.clone()).or_default();
            file.extend(&bytes[..reached]);
        }
    }
}
