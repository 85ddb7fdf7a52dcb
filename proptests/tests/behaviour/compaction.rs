//! A conversation that outgrows the model's window is replaced by a summary.

use bingo_core::frame::{Code, Event, TurnStatus};
use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, refuse, say};
use bingo_proptests::{Action, Plan, Surface, Verdict};
use serde_json::json;

use crate::support::{ending, failure, read, sent};

#[test]
fn a_full_window_is_compacted_before_the_next_request() {
    let large = Step::Reply(
        Reply::default().call("Read", json!({"file_path": "notes.txt"})),
        Ending::Large(900_000),
    );
    let run = Plan::print()
        .model([large, say("so far"), say("done")])
        .run();
    assert_eq!(
        (run.requests[1].tools.len(), run.stdout.as_str()),
        (0, "done\n")
    );
    assert!(run.requests[2].user.ends_with("so far\ngo\n"));
}

#[test]
fn a_prompt_too_long_for_the_window_does_not_spoil_its_session() {
    let too_long = || refuse(400, "prompt is too long");
    let first = Plan::print().model([too_long()]).run();
    assert_eq!(failure(&first), Some(Code::ContextOverflow));
    let next = Plan::print()
        .model([too_long(), say("a summary"), say("fine")])
        .run_on(first.disk);
    assert_eq!(next.stdout, "fine\n");
}

#[test]
fn a_round_that_overflows_every_time_does_not_loop() {
    let cycle = |n| {
        [
            read("notes.txt"),
            refuse(400, "prompt is too long"),
            say(&format!("summary {n}")),
        ]
    };
    let run = Plan::print().model((0..100).flat_map(cycle)).run();
    assert!(run.stderr.contains("code=CONTEXT_OVERFLOW") && run.requests.len() < 20);
}

#[test]
fn a_turn_that_only_compacts_is_not_taken_for_a_lost_one() {
    let compact = || Action::Bytes("/compact".into());
    let plan = Plan::new(Surface::Terminal)
        .client(Verdict::Ignore, [Action::Prompt, compact(), compact()]);
    let next = plan.run().resume(&plan);
    for frame in next.frames() {
        if let Event::TurnCompleted { status, .. } = &frame.event
            && let TurnStatus::Failed { error } = status
        {
            assert_ne!(error.code, Code::TurnLost);
        }
    }
}

#[test]
fn a_summary_that_was_cut_is_continued_and_never_used_in_part() {
    let large = Reply::default().call("Read", json!({"file_path": "notes.txt"}));
    let start = [
        read("notes.txt"),
        Step::Reply(large, Ending::Large(900_000)),
    ];
    let cut = || ending("HALF ", Ending::TokenLimit);
    let run = Plan::print()
        .model(start.clone().into_iter().chain([cut(), say("END")]))
        .run();
    assert!(sent(&run).contains("HALF END") && run.requests[3].assistant.contains("HALF"));
    let run = Plan::print()
        .model(start.into_iter().chain([cut(), cut(), cut(), cut()]))
        .run();
    assert!(run.code == Some(0) && run.state.compacted.is_none());
}

#[test]
fn a_summary_is_asked_for_from_exactly_four_fifths_of_the_window() {
    let compacts = |input_tokens| {
        let reply = Reply::default().call("Bash", json!({"command": "say 1234"}));
        let steps = [Step::Reply(reply, Ending::Large(input_tokens))];
        Plan::print().bypassing().model(steps).run().requests[1]
            .tools
            .is_empty()
    };
    // The reply has 20 tokens, and the eight bytes of its call's result are guessed at 2.
    assert!(compacts(800_000 - 22) && !compacts(800_000 - 23));
}
