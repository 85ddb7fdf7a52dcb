//! A deterministic simulator for [`bingo_core`], and the invariants that every run in it must keep.
//!
//! The core does no I/O: it asks for effects and is told what happened. This crate stands where
//! the real runtime would, with a disk, child processes, MCP servers, a model and a client that all
//! live in memory, and a clock that jumps to the next deadline. Minutes of waiting cost nothing,
//! and the same rolls always give the same run.
//!
//! # How a run is simulated
//!
//! A [`Plan`] says what the run is: its surface, its flags, a script for the model and the client,
//! and perhaps a [`Fault`] to inject. [`Dice`] decide all that the plan leaves open. The world
//! (`world/`) then repeats three things until the machine exits or is made to crash:
//!
//! 1. It lists what could happen next: an open operation makes progress, the client acts, stdin
//!    ends, or time passes. The dice pick one.
//! 2. It gives the machine the input that this causes, with its bytes cut into pieces.
//! 3. It takes every effect that the machine asks for. A new operation is checked against the
//!    invariants, and stays open until a later step finishes it.
//!
//! What is left is a [`Run`], on which the other invariants are checked. A broken one panics.
//!
//! [`check_case`] rolls the plan too, so a whole case is a string of bytes that proptest can shrink
//! and a fuzzer can mutate. A named test rolls no dice, and gets the simplest choice every time:
//!
//! ```
//! use bingo_proptests::Plan;
//! use bingo_proptests::model::{refuse, say};
//!
//! let run = Plan::print().model([refuse(500, "down"), say("hello")]).run();
//! assert_eq!(run.stdout, "hello\n");
//! assert_eq!(run.requests.len(), 2);
//! ```
//!
//! # Extending it
//!
//! **A state.** The simulator knows only inputs and effects, so a new state of the core is tested
//! once some roll leads to it. Add that roll where the cause comes from: a flag or a setting in
//! [`Plan::random`], a tool call or a reply in `model/random.rs`, a message in `client/`, a
//! program's behaviour in `children.rs`. Keep the simplest choice first in each list, since that is
//! the one that a failing case shrinks towards.
//!
//! **An effect.** An `Op` that the world does not know closes as unsupported. One that finishes in
//! a single step is an arm of [`Disk::perform`], or of `World::perform` if it is not about files.
//! One that reports as it goes is a variant of `Pending`, and an arm in `World::start`,
//! `World::can_progress` and `World::progress`. If it changes anything outside bingo, add it to
//! `side_effect` in `invariants/monitor.rs`, which holds it to the permission rules.
//!
//! **An invariant.** It is a function that panics with what went wrong. `invariants/mod.rs` says
//! which file sees what. Break the core on purpose once, to see that random runs reach the check.

#![allow(
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "the crate is unpublished, and its users change with it"
)]

mod bytes;
mod children;
mod client;
mod dice;
mod disk;
mod furniture;
pub mod fuzz;
mod invariants;
mod issuer;
mod job;
mod mcp;
pub mod model;
mod plan;
mod random_plan;
mod run;
mod site;
mod world;

pub use client::{Action, SESSION, Verdict};
pub use dice::Dice;
pub use disk::Disk;
pub use issuer::{GUARDED, Issuer, TOKEN_FILE, form_field};
pub use plan::{Fault, Plan, ScheduledFault, Surface};
pub use run::Run;
pub use world::JOURNALS;

/// Runs the random case that these rolls describe, then restarts from what it left on the disk.
///
/// # Panics
///
/// If an invariant breaks.
pub fn check_case(rolls: &[u8]) {
    let mut dice = Dice::new(rolls);
    let plan = Plan::random(&mut dice);
    check_plan(&plan, dice, rolls);
}

/// Does what [`check_case`] does, and prints all that each run read and wrote.
pub fn debug_case(rolls: &[u8]) {
    let mut dice = Dice::new(rolls);
    let mut plan = Plan::random(&mut dice);
    plan.prints_transcript = true;
    check_plan(&plan, dice, rolls);
}

/// Makes the checks that compare two runs. `dice` has what the plan left of `rolls`.
fn check_plan(plan: &Plan, dice: Dice, rolls: &[u8]) {
    let first = plan.run_with(dice.clone(), Disk::default(), 0);
    if plan.keeps_order {
        // Any seed but 0 will do, as long as it varies between cases.
        let cuts = 1 + rolls.len() as u64;
        let cut = plan.run_with(dice, Disk::default(), cuts);
        // A run that stops reading has had all of an uncut line, but not of a cut one.
        assert!(
            cut.has_half_read_line || first.all_output() == cut.all_output(),
            "what was written depends on how the bytes were cut"
        );
    } else if plan.hashes_effects {
        let again = plan.run_with(dice, Disk::default(), 0);
        assert_eq!(
            first.effects_hash, again.effects_hash,
            "the same inputs gave other effects"
        );
    }
    first.resume(plan);
    if plan.run.as_claude && !plan.surface.is_server() && first.fault.is_none() {
        first.resume_elsewhere(plan);
    }
    // A job takes several runs, so only some cases have one.
    if rolls.len() % 5 == 4 {
        job::check(rolls, plan.prints_transcript);
    }
}
