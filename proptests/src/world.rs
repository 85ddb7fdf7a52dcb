//! The simulated runtime: takes the machine's effects, and lets the dice say what happens next.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bingo_core::Machine;
use bingo_core::io::{
    Effect, Failure, FailureKind, Http, Id, Input, Op, Report, Returned, Signal, Stream, Time,
};
use serde_json::Value;

use crate::children::Child;
use crate::client::Client;
use crate::dice::Cutter;
use crate::invariants::{self, Monitor};
use crate::mcp::{self, Reaction};
use crate::model::random::random_step;
use crate::model::{Ending, Request, Response};
use crate::{Dice, Disk, Fault, Plan, Run, Surface};

pub const JOURNALS: &str = "/home/.local/share/bingo/sessions";
const STEP_LIMIT: usize = 200_000;

enum Pending {
    Plain(Op),
    Child(Child),
    Response {
        head: Option<Report>,
        body: Vec<u8>,
        ending: Ending,
        is_wanted: bool,
    },
    Cancelled,
}

#[derive(Clone, Copy)]
enum Event {
    Progress(Id),
    ClientActs,
    StdinEnds(Id),
}

struct World<'a> {
    plan: &'a Plan,
    machine: Machine,
    now: Time,
    pending: BTreeMap<Id, Pending>,
    steps: VecDeque<crate::model::Step>,
    cutter: Cutter,
    monitor: Monitor,
    screen: [Vec<u8>; 2],
    /// Counts down to the mishap.
    steps_to_fault: usize,
    serial: usize,
    hasher: DefaultHasher,
    is_over: bool,
    run: Run,
}

pub(crate) fn simulate(plan: &Plan, dice: Dice, disk: Disk, cuts: u64, serial: usize) -> Run {
    let start = Time(1_800_000_000_000 + serial as u64 * 1_000_000);
    let (pending, monitor, screen, hasher) = Default::default();
    let run = Run {
        disk,
        client: Client::new(plan, serial),
        dice,
        ..Run::default()
    };
    let (machine, steps, steps_to_fault) = (
        Machine::new(plan.config(serial as u64)),
        plan.steps.iter().cloned().collect(),
        plan.fault.map_or(usize::MAX, |(_, after)| after),
    );
    let mut world = World {
        plan,
        machine,
        now: start,
        pending,
        steps,
        cutter: Cutter::new(cuts),
        monitor,
        screen,
        steps_to_fault,
        serial,
        hasher,
        is_over: false,
        run,
    };
    // A run that breaks an invariant half way is narrated too.
    let ending = catch_unwind(AssertUnwindSafe(|| world.run_to_end()));
    let World {
        screen,
        mut run,
        now,
        hasher,
        ..
    } = world;
    [run.stdout, run.stderr] =
        screen.map(|bytes| String::from_utf8(bytes).expect("all output is UTF-8"));
    // How often the status line was redrawn is of no account, so long as each drawing was erased.
    while let Some((start, length)) = run
        .stderr
        .find("\x1b[?7l")
        .and_then(|start| Some((start, run.stderr[start..].find("\r\x1b[K")? + 4)))
    {
        run.stderr.replace_range(start..start + length, "");
    }
    (run.elapsed_ms, run.effects_hash) = (now.0 - start.0, hasher.finish());
    run.parse_output();
    if plan.prints_transcript {
        println!(
            "{plan:?}\n--- stdin\n{}\n{}",
            String::from_utf8_lossy(&run.client.sent.concat()),
            run.all_output()
        );
    }
    ending.unwrap_or_else(|panic| resume_unwind(panic));
    invariants::check(plan, &run);
    run.disk.locks.clear();
    run
}

impl World<'_> {
    fn run_to_end(&mut self) {
        for _ in 0..STEP_LIMIT {
            if self.is_over {
                return;
            }
            self.step();
        }
        panic!("the run does not end");
    }

    fn step(&mut self) {
        if let Some(id) = self.next_write().filter(|_| self.plan.keeps_order) {
            return self.progress(id);
        }
        if self.count_down_to_fault() {
            return;
        }
        let events = self.ready_events();
        match (
            events.is_empty() || self.run.dice.one_in(200),
            self.machine.deadline(),
        ) {
            (true, Some(deadline)) => {
                self.now = self.now.max(deadline);
                self.deliver(Input::Tick);
            }
            _ => {
                assert!(
                    !events.is_empty(),
                    "the machine waits on nothing: {:?}\n{}",
                    self.plan,
                    String::from_utf8_lossy(&self.screen.concat())
                );
                // The earlier a happening is in the list, the likelier, so that a client does not
                // always leave at once.
                let bound = 1 + self.run.dice.below(events.len());
                let chosen = self.run.dice.below(bound);
                self.now = Time(self.now.0 + chosen as u64);
                match events[chosen] {
                    // Otherwise a timer that is due would fire after the first piece, wherever that
                    // is cut.
                    _ if self.plan.keeps_order
                        && self.machine.deadline().is_some_and(|at| at <= self.now) =>
                    {
                        self.deliver(Input::Tick)
                    }
                    Event::Progress(id) => self.progress(id),
                    Event::ClientActs => self.run.client.act(self.plan.surface),
                    Event::StdinEnds(id) => self.close(id, Ok(Returned::Bytes(Vec::new()))),
                }
            }
        }
    }

    /// One sink is drained before the next, since the number of writes that each takes depends on
    /// the cuts.
    fn next_write(&self) -> Option<Id> {
        let writes = self
            .pending
            .iter()
            .filter_map(|(id, pending)| match pending {
                Pending::Plain(Op::Append { path, .. }) => Some((path.as_str(), *id)),
                Pending::Plain(Op::Write(..)) => Some(("screen", *id)),
                _ => None,
            });
        writes.min().map(|(_, id)| id)
    }

    /// Brings the mishap a step nearer, and says whether it took this step.
    fn count_down_to_fault(&mut self) -> bool {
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
    fn tear(&mut self, append: &Op) {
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

    fn ready_events(&self) -> Vec<Event> {
        let (client, surface) = (&self.run.client, self.plan.surface);
        let can_progress = |pending: &Pending| match pending {
            Pending::Plain(Op::ReadStdin) => !client.outbox.is_empty(),
            Pending::Plain(_) | Pending::Cancelled => true,
            Pending::Child(child) => !child.reports.is_empty(),
            Pending::Response {
                head,
                body,
                ending,
                is_wanted,
            } => head.is_some() || *is_wanted && (!body.is_empty() || *ending != Ending::Stall),
        };
        let mut events: Vec<Event> = self
            .pending
            .iter()
            .filter(|(_, pending)| can_progress(pending))
            .map(|(id, _)| Event::Progress(*id))
            .collect();
        let reading = self.pending.iter().find(|(_, pending)| {
            matches!(pending, Pending::Plain(Op::ReadStdin)) && client.outbox.is_empty()
        });
        match reading {
            Some(_) if client.has_actions(surface) => events.push(Event::ClientActs),
            // Leaving would end a server's turns, so its client mostly waits for them.
            Some((id, _))
                if surface != Surface::Rpc
                    || events.is_empty()
                    || self.now.0.is_multiple_of(64) =>
            {
                events.push(Event::StdinEnds(*id))
            }
            _ => {}
        }
        events
    }

    fn progress(&mut self, id: Id) {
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

    fn close(&mut self, id: Id, outcome: bingo_core::io::Outcome) {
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

    fn deliver(&mut self, input: Input) {
        if self.is_over {
            return;
        }
        self.machine.handle(self.now, input);
        while let Some(effect) = self.machine.poll_effect() {
            // A crash can also come between two effects of one input.
            if matches!(self.plan.fault, Some((Fault::Crash | Fault::PowerCut, _)))
                && self.count_down_to_fault()
            {
                return;
            }
            if self.plan.hashes_effects {
                serde_json::to_vec(&effect)
                    .unwrap_or_default()
                    .hash(&mut self.hasher);
            }
            self.handle_effect(effect);
        }
    }

    fn handle_effect(&mut self, effect: Effect) {
        match effect {
            Effect::Start(id, op) => {
                self.monitor.observe(self.plan, &mut self.run, &op);
                let pending = self.start(op);
                assert!(
                    self.pending.insert(id, pending).is_none(),
                    "an id is used twice"
                );
            }
            Effect::More(id) => {
                if let Some(Pending::Response { is_wanted, .. }) = self.pending.get_mut(&id) {
                    *is_wanted = true;
                }
            }
            Effect::Cancel(id) => match self.pending.get_mut(&id) {
                Some(Pending::Child(child)) => child.terminate(),
                None
                | Some(Pending::Plain(
                    Op::Replace { .. } | Op::Write(..) | Op::Lock { .. } | Op::Unlock(_),
                )) => {}
                Some(pending) => *pending = Pending::Cancelled,
            },
            Effect::Kill(id) => {
                if let Some(Pending::Child(child)) = self.pending.get_mut(&id) {
                    child.kill();
                }
            }
            Effect::Exit(code) => {
                let survivors = self
                    .pending
                    .values()
                    .filter(|pending| matches!(pending, Pending::Child(child) if !child.is_gone));
                assert_eq!(survivors.count(), 0, "a child outlives the run");
                (self.run.code, self.run.was_forced, self.is_over) =
                    (Some(code), !self.pending.is_empty(), true);
            }
        }
    }

    fn start(&mut self, op: Op) -> Pending {
        match op {
            Op::Spawn(spawn) => {
                let mut child = Child::start(&spawn);
                if child.command == "raw-server" {
                    child.print(&self.plan.server_output);
                }
                Pending::Child(child)
            }
            Op::Feed {
                child,
                ref bytes,
                last,
            } => {
                if let Some(Pending::Child(child)) = self.pending.get_mut(&child) {
                    child.feed(bytes, last);
                }
                Pending::Plain(op)
            }
            Op::Http(http) => {
                let Response {
                    status,
                    body,
                    ending,
                } = if http.url.as_str().contains("mcp.test") {
                    serve_mcp(&http)
                } else {
                    self.serve_model(&http)
                };
                let kind = if body.starts_with(b"{") {
                    "application/json"
                } else {
                    "text/event-stream"
                };
                let headers = vec![
                    ("content-type".into(), kind.into()),
                    ("mcp-session-id".into(), "7".into()),
                ];
                Pending::Response {
                    head: Some(Report::Head { status, headers }),
                    body,
                    ending,
                    is_wanted: false,
                }
            }
            op => Pending::Plain(op),
        }
    }

    fn serve_model(&mut self, http: &Http) -> Response {
        let request = Request::read(http.url.as_str(), &http.body);
        self.monitor.observe_request(self.plan, &self.run, &request);
        self.serial += 1;
        let step = self
            .steps
            .pop_front()
            .unwrap_or_else(|| random_step(&mut self.run.dice, &request, self.serial));
        self.monitor.observe_step(&step);
        let response = step.respond(&request, self.serial);
        self.run.requests.push(request);
        response
    }
}

fn serve_mcp(http: &Http) -> Response {
    let (message, is_modern) = (
        serde_json::from_slice::<Value>(&http.body).unwrap_or_default(),
        http.url.as_str().ends_with("modern"),
    );
    let (status, body, ending) = match mcp::react(&message, is_modern) {
        Reaction::Answer(answer) if answer["error"].is_object() => {
            (400, answer.to_string(), Ending::Whole)
        }
        Reaction::Answer(answer) if is_modern => (200, answer.to_string(), Ending::Whole),
        Reaction::Answer(answer) => (200, format!(": hello\n\ndata: {answer}\n\n"), Ending::Stall),
        Reaction::Silence if message["id"].is_null() => (202, String::new(), Ending::Whole),
        Reaction::Silence => (200, String::new(), Ending::Stall),
        Reaction::Crash => (200, String::new(), Ending::Cut),
    };
    Response {
        status,
        body: body.into_bytes(),
        ending,
    }
}
