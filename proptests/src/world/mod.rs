//! The simulated runtime: takes the machine's effects, and lets the dice say what happens next.

mod effects;
mod faults;
mod progress;
mod schedule;

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bingo_core::Machine;
use bingo_core::io::{Id, Input, Op, Report, Time};

use crate::children::Child;
use crate::client::Client;
use crate::dice::Cutter;
use crate::invariants::Monitor;
use crate::model::Ending;
use crate::{Dice, Disk, Fault, Plan, Run, invariants};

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
}
