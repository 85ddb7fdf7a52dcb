//! Injects the fault.

use bingo_core::io::{Input, Op, Signal};

use super::{JOURNALS, Pending, World};
use crate::{Fault, Run};

impl World<'_> {
    /// Brings the mishap a step nearer, and says whether it took this step.
    pub(super) fn count_down_to_fault(&mut self) -> bool {
        self.steps_to_fault = self.steps_to_fault.wrapping_sub(1);
        let Some((fault, _)) = self
            .plan
            .fault
            .filter(|_| self.steps_to_fault == usize::MAX)
        else {
            return false;
        };
        match fault {
            Fault::JournalFails | Fault::StdoutFails => self.monitor.armed = Some(fault),
            Fault::Signal | Fault::TwoSignals => {
                self.run.fault = Some(fault);
                let signal = self.run.dice.pick(&[Signal::Interrupt, Signal::Terminate]);
                (0..if fault == Fault::Signal { 1 } else { 2 })
                    .for_each(|_| self.deliver(Input::Signal(signal)));
            }
            Fault::Crash | Fault::PowerCut => self.crash(fault),
        }
        true
    }

    fn crash(&mut self, fault: Fault) {
        (self.run.fault, self.is_over) = (Some(fault), true);
        for pending in std::mem::take(&mut self.pending).values() {
            if let Pending::Plain(op @ Op::Append { .. }) = pending {
                self.tear(op);
            }
        }
        let Run { disk, dice, .. } = &mut self.run;
        for (path, bytes) in disk
            .files
            .iter_mut()
            .filter(|(path, _)| fault == Fault::PowerCut && path.starts_with(JOURNALS))
        {
            let synced = disk
                .synced
                .get(path)
                .map_or(0, |synced| bytes.len().min(*synced));
            bytes.truncate(synced + (bytes.len() - synced) * dice.below(256) / 255);
        }
    }

    /// Lets only the start of an append reach the disk.
    pub(super) fn tear(&mut self, append: &Op) {
        if let Op::Append { path, bytes, .. } = append {
            let reached = bytes.len() * self.run.dice.below(256) / 255;
            self.run
                .disk
                .files
                .entry(path.clone())
                .or_default()
                .extend(&bytes[..reached]);
        }
    }
}
