//! Moves an open operation on by one step, and reports that to the machine.

use bingo_core::io::{Failure, FailureKind, Id, Input, Op, Outcome, Report, Returned, Stream};

use super::{Pending, World};
use crate::mcp::UNSET_VARIABLE;
use crate::model::Ending;

impl World<'_> {
    pub(super) fn progress(&mut self, id: Id) {
        match self.pending.get_mut(&id) {
            None | Some(Pending::HeldLock) => {}
            Some(Pending::Cancelled) => self.close(id, Err(Failure::cancelled())),
            Some(Pending::Child(child)) => {
                if let Some(report) = child.reports.pop_front() {
                    self.send_child_report(id, report);
                }
            }
            Some(Pending::Response(response)) => {
                if let Some(head) = response.head.take() {
                    self.deliver(Input::Report(id, head));
                } else if !response.body.is_empty() {
                    self.send_body(id);
                } else if response.ending == Ending::Cut {
                    self.close(id, Err(Failure::new(FailureKind::Other, "reset")));
                } else {
                    self.close(id, Ok(Returned::Nothing));
                }
            }
            Some(Pending::Plain(Op::ReadStdin)) => self.send_line(),
            Some(pending @ Pending::Plain(Op::HoldLock(_))) => {
                *pending = Pending::HeldLock;
                self.deliver(Input::Report(id, Report::Output(Stream::Out, Vec::new())));
            }
            Some(Pending::Plain(op)) => {
                let op = op.clone();
                let outcome = self.perform(&op);
                self.close(id, outcome);
            }
        }
    }

    fn send_child_report(&mut self, id: Id, report: Report) {
        match report {
            Report::Done(outcome) => self.close(id, outcome),
            Report::Output(stream, mut bytes) => {
                while !bytes.is_empty() {
                    let piece = self.cutter.take(&mut bytes);
                    self.deliver(Input::Report(id, Report::Output(stream, piece)));
                }
            }
            report => self.deliver(Input::Report(id, report)),
        }
    }

    /// Sends pieces for as long as the machine asks for more. They follow each other within one
    /// step, so the cuts do not change the order between streams.
    fn send_body(&mut self, id: Id) {
        while !self.is_over
            && let Some(Pending::Response(response)) = self.pending.get_mut(&id)
            && response.is_wanted
            && !response.body.is_empty()
        {
            response.is_wanted = false;
            response.last_sent = self.now;
            let mut piece = self.cutter.take(&mut response.body);
            // The last line ending comes apart, so that cut or not, a reply's last event finds the
            // same append under way. Which frames share a write decides the order of what waits for
            // them.
            if self.plan.keeps_order && response.body.is_empty() && piece.len() > 2 {
                response.body = piece.split_off(piece.len() - 2);
            }
            self.deliver(Input::Report(id, Report::Output(Stream::Out, piece)));
        }
    }

    /// Sends the client's next line, a piece for each read. If the machine stops reading, the rest
    /// goes back in the outbox.
    pub(super) fn send_line(&mut self) {
        let Some(mut rest) = self.run.client.outbox.pop_front() else {
            return;
        };
        while !rest.is_empty()
            && !self.is_over
            && let Some(id) = self.stdin_read()
        {
            let piece = self.cutter.take(&mut rest);
            self.line_so_far.extend(&piece);
            self.pending.remove(&id);
            self.deliver(Input::Report(id, Report::Done(Ok(Returned::Bytes(piece)))));
        }
        if rest.is_empty() {
            let line = std::mem::take(&mut self.line_so_far);
            self.run.client.sent.push(line);
        } else {
            self.run.client.outbox.push_front(rest);
        }
    }

    /// Carries out an operation that finishes in one step. Those on files are the disk's.
    fn perform(&mut self, op: &Op) -> Outcome {
        if self.is_failing_write(op) {
            self.run.fault = self.write_fault;
            self.tear(op);
            return Err(Failure::new(FailureKind::Other, "no space left"));
        }
        let client = &mut self.run.client;
        let dice = &mut self.run.dice;
        match op {
            Op::Write(Stream::Out, bytes) => {
                self.stdout.extend(bytes);
                client.handle_stdout(self.plan.surface, &self.stdout, dice);
                Ok(Returned::Nothing)
            }
            Op::Write(Stream::Err, bytes) => {
                self.stderr.extend(bytes);
                Ok(Returned::Nothing)
            }
            Op::ReadLine { prompt, .. } => client.type_line(prompt, &self.stdout, dice),
            Op::OfferCompletions(_) | Op::DropTypeahead => Ok(Returned::Nothing),
            Op::FindUnset(wanted) => {
                let reference = format!("${{{UNSET_VARIABLE}}}");
                let is_named = wanted
                    .texts
                    .iter()
                    .any(|it| it.as_str().contains(&reference));
                self.run.has_found_unset_early |= is_named && self.run.requests.is_empty();
                Ok(Returned::Document {
                    value: is_named.then_some(UNSET_VARIABLE).into_iter().collect(),
                    digest: String::new(),
                })
            }
            Op::InspectStdin => Ok(Returned::Flag(dice.one_in(2))),
            // The child got the bytes when the operation started, which keeps feeds in order.
            Op::Feed { .. } => Ok(Returned::Nothing),
            Op::Isolate(_) if self.plan.refuses_namespaces => Err(Failure::unsupported()),
            Op::Isolate(_) => {
                let outcome = self.run.disk.perform(op);
                self.run.has_isolated |= outcome.is_ok();
                outcome
            }
            _ => self.run.disk.perform(op),
        }
    }

    /// Ends an operation. Now and then a stray report follows, which the machine must drop.
    pub(super) fn close(&mut self, id: Id, outcome: Outcome) {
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
