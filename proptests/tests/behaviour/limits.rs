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
    assert_eq!(
        (failure(&run), run.spawned),
        (
            Some(Code::TurnBudgetExhausted),
            vec!["touch a".to_owned(), "touch b".into()]
        )
    );
}

#[test]
fn the_first_request_is_small() {
    let run = Plan::print().run();
    assert!(
        run.requests[0].size < 10_000,
        "{} bytes",
        run.requests[0].size
    );
}
