//! Bounds on what a run may spend.

use bingo_core::frame::Code;
use bingo_proptests::Plan;

use crate::support::{bash, failure};

#[test]
fn the_last_round_of_max_turns_still_runs_its_calls() {
    let run = Plan::print()
        .bypassing()
        .model([bash("touch a"), bash("touch b"), bash("touch c")])
        .with(|options| options.max_turns = Some(2))
        .run();
    assert_eq!(failure(&run), Some(Code::TurnBudgetExhausted));
    assert_eq!(run.spawned, ["touch a", "touch b"]);
}

#[test]
fn the_first_request_is_small() {
    let size = Plan::print().run().requests[0].size;
    assert!(size < 10_000, "{size} bytes");
}
