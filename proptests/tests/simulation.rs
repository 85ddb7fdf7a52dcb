//! Random runs in the simulated world.
//!
//! `CASES` and `SEED` choose how many, and which. A failure shrinks and prints `ROLLS=[…]`.
//! With that variable set, only that case runs, and prints all that it read and wrote.

use std::{env, panic, thread};

use bingo_proptests::{check_case, debug_case};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

/// A third of a case's time goes to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn variable(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn every_run_keeps_the_invariants() {
    if let Ok(rolls) = env::var("ROLLS") {
        let rolls: Vec<u8> = serde_json::from_str(&rolls).expect("a list of rolls");
        debug_case(&rolls);
        return;
    }
    let seed = variable("SEED", 1);
    let run_half = |half: u64| {
        let mut runner = TestRunner::new(Config {
            cases: variable("CASES", 1000).div_ceil(2) as u32,
            rng_seed: RngSeed::Fixed(2 * seed + half),
            failure_persistence: None,
            max_shrink_iters: 4000,
            ..Config::default()
        });
        runner.run(&proptest::collection::vec(any::<u8>(), 0..700), |rolls| {
            check_case(&rolls);
            Ok(())
        })
    };
    // Shrinking fails thousands of times, and only the last failure is of interest.
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    // Always two threads, so that a seed means the same cases on any machine.
    let result = thread::scope(|scope| {
        let other = scope.spawn(|| run_half(1));
        run_half(0).and(other.join().expect("proptest catches each panic"))
    });
    panic::set_hook(usual_hook);
    if let Err(TestError::Fail(why, rolls)) = &result {
        let rolls = serde_json::json!(rolls);
        panic!("SEED={seed} fails: {why}\nROLLS={rolls}");
    }
    assert!(result.is_ok());
}
