//! Moves an operation on.

use bingo_core::io::{Failure, FailureKind, Id, Input, Op, Report, Returned, Stream};

use super::{Pending, World};
use crate::model::Ending;
use crate::{Fault, Run};

impl World<'_> {
    pub(super) fn progress(&mut self, id: Id) {
        match self.pending.get_mut(&id) {
            None => {}
            Some(Pending::Cancelled) => self.close(id, Err(Failure::cancelled())),
            Some(Pending::Child(child)) => match child.reports.pop_front() {
                Some(Report::Done(outcome)) => self.close(id, outcome),
                Some(Report::Output(stream, mut bytes)) => {
                    while !bytes.is_empty() {
                        let piece = self.cutter.take(&mut bytes);
                        self.deliver(Input::Report(id, Report::Output(stream, piece)));
                    }
                }
                report => report
                    .into_iter()
                    .for_each(|report| self.deliver(Input::Report(id, report))),
            },
            Some(Pending::Response {
                head: head @ Some(_),
                ..
            }) => head
                .take()
                .into_iter()
                .for_each(|head| self.deliver(Input::Report(id, head))),
            Some(Pending::Response { body, ending, .. }) if body.is_empty() => {
                let outcome = if *ending == Ending::Cut {
                    Err(Failure::new(FailureKind::Other, "reset"))
                } else {
                    Ok(Returned::Nothing)
                };
                self.close(id, outcome);
            }
            Some(Pending::Response { .. }) => self.send_body(id),
            Some(Pending::Plain(Op::ReadStdin)) => self.send_line(),
            Some(Pending::Plain(op)) => {
                let op = std::mem::replace(op, Op::MakeScratch);
                let outcome = self.perform(&op);
                self.close(id, outcome);
            }
        }
    }

    /// The pieces follow each other at once, which is what keeps the order between streams fixed.
    fn send_body(&mut self, id: Id) {
        while let Some(Pending::Response {
            body,
            is_wanted: is_wanted @ true,
            ..
        }) = self.pending.get_mut(&id).filter(|_| !self.is_over)
        {
            if body.is_empty() {
                return;
            }
            *is_wanted = false;
            let piece = self.cutter.take(body);
            self.deliver(Input::Report(id, Report::Output(Stream::Out, piece)));
        }
    }

    fn send_line(&mut self) {
        let Some(mut line) = self.run.client.outbox.pop_front() else {
            return;
        };
        let whole = line.clone();
        while !line.is_empty() {
            let reading = self
                .pending
                .iter()
                .find(|(_, pending)| matches!(pending, Pending::Plain(Op::ReadStdin)));
            let Some((&id, _)) = reading.filter(|_| !self.is_over) else {
                return self.run.client.outbox.push_front(line);
            };
            let piece = self.cutter.take(&mut line);
            self.pending.remove(&id);
            self.deliver(Input::Report(id, Report::Done(Ok(Returned::Bytes(piece)))));
        }
        self.run.client.sent.push(whole);
    }

    fn perform(&mut self, op: &Op) -> bingo_core::io::Outcome {
        let Run { client, dice, .. } = &mut self.run;
        match (op, self.monitor.armed) {
            (Op::Write(Stream::Out, _), Some(Fault::StdoutFails))
            | (Op::Append { .. }, Some(Fault::JournalFails)) => {
                self.run.fault = self.monitor.armed;
                self.tear(op);
                return Err(Failure::new(FailureKind::Other, "no space left"));
            }
            (Op::Write(stream, bytes), _) => {
                self.screen[usize::from(*stream == Stream::Err)].extend(bytes);
                client.handle_stdout(self.plan.surface, &self.screen[0], dice);
            }
            (Op::ReadLine { prompt, .. }, _) => {
                return client.type_line(prompt, &self.screen[0], dice);
            }
            (Op::InspectStdin, _) => return Ok(Returned::Flag(dice.one_in(2))),
            (Op::Feed { .. }, _) => {}
            _ => return self.run.disk.perform(op),
        }
        Ok(Returned::Nothing)
    }

    pub(super) fn close(&mut self, id: Id, outcome: bingo_core::io::Outcome) {
        self.pending.remove(&id);
        self.deliver(Input::Report(id, Report::Done(outcome)));
        if !self.plan.keeps_order && self.run.dice.one_in(32) {
            let late = self.run.dice.pick(&[
                Report::Done(Ok(Returned::Nothing)),
                Report::Output(Stream::Out, b"late".into()),
                Report::Exited(0),
            ]);
            self.deliver(Input::Report(id, late));
        }
    }
}
