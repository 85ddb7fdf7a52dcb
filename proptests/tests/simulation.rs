//! Random runs in the simulated world. `CASES` and `SEED` choose how many, and which; `ROLLS`
//! narrates one.

use std::env;

use bingo_proptests::check_case;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

fn variable(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn every_run_keeps_the_invariants() {
    if let Ok(rolls) = env::var("ROLLS") {
        return check_case(
            &serde_json::from_str::<Vec<u8>>(&rolls).expect("a list of rolls"),
            true,
        );
    }
    let (cases, seed) = (variable("CASES", 1000) as u32, variable("SEED", 1));
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 4000,
        ..Config::default()
    };
    // Shrinking fails thousands of times, and only the last failure is of interest.
    let loud = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result =
        TestRunner::new(config).run(&proptest::collection::vec(any::<u8>(), 0..700), |rolls| {
            check_case(&rolls, false);
            Ok(())
        });
    std::panic::set_hook(loud);
    if let Err(TestError::Fail(why, rolls)) = &result {
        panic!(
            "SEED={seed} fails: {why}\nROLLS={}",
            serde_json::json!(rolls)
        );
    }
    assert!(result.is_ok());
}
