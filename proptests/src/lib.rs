//! A simulated world for [`bingo_core`], in virtual time, and the invariants that every run in it
//! must keep.
//!
//! A [`Plan`] says what the run is, and [`Dice`] decide everything else: what the model, the
//! children and the client do, and in which order things finish. With no dice the world is tame,
//! which is what named tests use.

mod children;
mod client;
mod dice;
mod disk;
pub mod fuzz;
mod invariants;
mod mcp;
pub mod model;
mod plan;
mod run;
mod world;

pub use client::{Action, Verdict};
pub use dice::Dice;
pub use disk::Disk;
pub use plan::{Fault, Plan, Surface};
pub use run::Run;
pub use world::JOURNALS;

/// Runs one random case from start to end, with a restart after it, and panics if an invariant
/// breaks.
pub fn check_case(rolls: &[u8], prints_transcript: bool) {
    let mut dice = Dice::new(rolls);
    let plan = Plan {
        prints_transcript,
        ..Plan::random(&mut dice)
    };
    let first = plan.run_with(dice.clone(), Disk::default(), 0);
    if plan.keeps_order {
        let other = plan.run_with(dice.clone(), Disk::default(), 1 + rolls.len() as u64);
        assert!(
            first.all_output() == other.all_output(),
            "what was written depends on how the bytes were cut"
        );
    } else if plan.hashes_effects {
        assert_eq!(
            first.effects_hash,
            plan.run_with(dice, Disk::default(), 0).effects_hash,
            "the same inputs gave other effects"
        );
    }
    first.resume(&plan);
}
