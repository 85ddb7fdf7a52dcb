//! The simulated runtime: it takes the machine's effects, and lets the dice say what happens next.
//!
//! This file holds the state and the loop. One step of the loop passes through the others:
//!
//! - [`schedule`] chooses what happens next;
//! - [`faults`] may inject the plan's fault in its place;
//! - [`progress`] moves the chosen operation on, which gives the machine an input;
//! - [`effects`] takes what the machine asks for in return.

mod effects;
mod faults;
mod progress;
pub(crate) mod remote;
mod schedule;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bingo_core::Machine;
use bingo_core::io::{Id, Input, Op, Report, Time};

use crate::children::Child;
use crate::client::Client;
use crate::dice::Cutter;
use crate::invariants::{self, Monitor};
use crate::model::{Ending, Step};
use crate::{Dice, Disk, Fault, Issuer, Plan, Run, ScheduledFault, TOKEN_FILE};

/// The directory of the simulated disk in which bingo keeps its journals.
pub const JOURNALS: &str = "/home/.local/share/bingo/sessions";
/// The `serial` of a second run on a disk: some eleven days on, and past the ids of a first run.
pub(crate) const LATER_SERIAL: usize = 1000;
/// A run that takes more steps than this is taken to be in a loop.
const STEP_LIMIT: usize = 200_000;
/// The status line starts by turning off line wrap, and is erased by clearing its row.
pub(crate) const STATUS_LINE_START: &str = "\x1b[?7l";
const STATUS_LINE_ERASE: &str = "\r\x1b[K";

/// An operation that the machine has started and the world has not closed.
enum Pending {
    /// One that has nothing to report before its result. It takes effect only when it is closed.
    Plain(Op),
    Child(Child),
    Response(PendingResponse),
    /// The token store's lock, once the machine has it.
    HeldLock,
    /// One that was cancelled, and has yet to say so.
    Cancelled,
}

/// The part of an HTTP response that the machine has not been given.
struct PendingResponse {
    head: Option<Report>,
    body: Vec<u8>,
    /// What the connection does once the body is used up.
    ending: Ending,
    /// Set by `Effect::More`, and good for one piece: back-pressure is the core's.
    is_wanted: bool,
    /// When the last piece of the body was sent.
    last_sent: Time,
}

/// One machine and all that surrounds it, for the length of a run.
struct World<'a> {
    plan: &'a Plan,
    machine: Machine,
    started: Time,
    now: Time,
    pending: BTreeMap<Id, Pending>,
    /// What is left of the model's script.
    steps: VecDeque<Step>,
    remote: remote::Remote,
    /// The ids of all requests to that server.
    mcp_requests: BTreeSet<Id>,
    cutter: Cutter,
    monitor: Monitor,
    /// What the machine has read of a line that it has not read to the end.
    line_so_far: Vec<u8>,
    /// Bytes, since a write may end in the middle of a character.
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// The plan's fault, with the steps that are left before it. `None` once it is injected.
    next_fault: Option<ScheduledFault>,
    /// The injected fault, if it is one that makes every later write of its kind fail.
    write_fault: Option<Fault>,
    /// Numbers the model's replies, so that their call ids and marks are unique.
    serial: usize,
    /// Of every effect so far, if the plan asks for that.
    hasher: DefaultHasher,
    /// The process has exited or crashed, and takes no more input.
    is_over: bool,
    /// The result so far. It holds the disk, the client and the dice, which outlive the world.
    run: Run,
}

/// Runs a plan to its end, and checks the invariants.
///
/// `cuts` seeds the [`Cutter`]. `serial` tells apart the runs on one disk: it is the machine's
/// seed, sets the clock, and is where the model and the client start to number their ids.
pub(crate) fn simulate(plan: &Plan, dice: Dice, mut disk: Disk, cuts: u64, serial: usize) -> Run {
    disk.files.extend(plan.files.clone());
    if plan.stored_login {
        disk.files
            .entry(TOKEN_FILE.into())
            .or_insert(Issuer::first_login().into());
    }
    let mut world = World::new(plan, dice, disk, cuts, serial);
    // The panic is held back so that a run that breaks an invariant half way is printed too.
    let ending = catch_unwind(AssertUnwindSafe(|| world.run_to_end()));
    let mut run = world.into_run();
    if plan.prints_transcript {
        let stdin = run.client.sent.concat();
        let stdin = String::from_utf8_lossy(&stdin);
        println!("{plan:?}\n--- stdin\n{stdin}\n{}", run.all_output());
    }
    if let Err(panic) = ending {
        resume_unwind(panic);
    }
    invariants::check(plan, &run);
    // A lock dies with its process.
    run.disk.locks.clear();
    run
}

impl<'a> World<'a> {
    fn new(plan: &'a Plan, dice: Dice, disk: Disk, cuts: u64, serial: usize) -> World<'a> {
        let started = Time(1_800_000_000_000 + serial as u64 * 1_000_000);
        World {
            plan,
            machine: Machine::new(plan.config(serial as u64)),
            started,
            now: started,
            pending: BTreeMap::new(),
            steps: plan.steps.iter().cloned().collect(),
            remote: remote::Remote::default(),
            mcp_requests: BTreeSet::new(),
            cutter: Cutter::new(cuts),
            monitor: Monitor::default(),
            line_so_far: Vec::new(),
            stdout: Vec::new(),
            stderr: Vec::new(),
            next_fault: plan.fault,
            write_fault: None,
            serial,
            hasher: DefaultHasher::new(),
            is_over: false,
            run: Run {
                had_login: disk.has_login(),
                disk,
                client: Client::new(plan, serial),
                dice,
                ..Run::default()
            },
        }
    }

    fn run_to_end(&mut self) {
        for _ in 0..STEP_LIMIT {
            if self.is_over {
                return;
            }
            self.step();
        }
        panic!("the run does not end");
    }

    /// Gives the machine one input, and takes every effect that it causes.
    fn deliver(&mut self, input: Input) {
        if self.is_over {
            return;
        }
        self.machine.handle(self.now, input);
        while let Some(effect) = self.machine.poll_effect() {
            // A crash can also come between two effects of one input.
            if self.is_crash_planned() && self.count_down_to_fault() {
                return;
            }
            if self.plan.hashes_effects {
                let encoded = serde_json::to_vec(&effect).unwrap_or_default();
                encoded.hash(&mut self.hasher);
            }
            self.handle_effect(effect);
        }
    }

    fn into_run(self) -> Run {
        let mut run = self.run;
        run.stdout = String::from_utf8(self.stdout).expect("all output is UTF-8");
        run.stderr = String::from_utf8(self.stderr).expect("all output is UTF-8");
        remove_erased_status_lines(&mut run.stderr);
        run.has_half_read_line = !self.line_so_far.is_empty();
        run.elapsed_ms = self.now.0 - self.started.0;
        run.effects_hash = self.hasher.finish();
        run.parse_output();
        run
    }
}

/// How often the status line was redrawn does not matter, so long as each drawing was erased. One
/// that was not stays in, for an invariant to find.
fn remove_erased_status_lines(stderr: &mut String) {
    while let Some(start) = stderr.find(STATUS_LINE_START)
        && let Some(length) = stderr[start..].find(STATUS_LINE_ERASE)
    {
        stderr.replace_range(start..start + length + STATUS_LINE_ERASE.len(), "");
    }
}
