//! A write to the journal that fails, tried at each step of a run.

use bingo_core::frame::Event;
use bingo_proptests::model::{Ending, say};
use bingo_proptests::{Action, Dice, Disk, Fault, Plan, Run, Surface, Verdict};

use crate::support::{agent, ending};

#[test]
fn a_journal_that_fails_while_a_subagent_is_being_stopped_ends_the_run() {
    let plan = Plan::hosted()
        .model([agent("p"), ending("hm", Ending::Stall)])
        .client(Verdict::Ignore, [Action::Prompt, Action::Interrupt]);
    let codes: Vec<Option<u8>> = (0..100)
        .map(|steps| plan.clone().injecting(Fault::JournalFails, steps))
        .map(|plan| plan.run().code)
        .collect();
    assert!(codes.iter().all(|code| matches!(code, Some(1 | 130))));
    // The last fault comes too late, so every step of the run was tried.
    assert_eq!(codes.last(), Some(&Some(130)));
}

#[test]
fn a_closing_write_that_fails_after_it_reached_the_disk_uses_no_seq_twice() {
    let plan = Plan::new(Surface::Rpc)
        .model([say("hi")])
        .client(Verdict::Ignore, [Action::Prompt]);
    let ends_closed = |run: &Run| {
        matches!(
            run.frames().last().map(|it| &it.event),
            Some(Event::SessionClosed { .. })
        )
    };
    // A roll of 255 lets all of a failed write reach the disk.
    let mut runs = (0..200).map(|steps| {
        let plan = plan.clone().injecting(Fault::JournalFails, steps);
        plan.run_with(Dice::new(&[255; 1000]), Disk::default(), 0)
    });
    let first = runs
        .find(|run| run.stderr.contains("code=STORAGE") && ends_closed(run))
        .expect("such a run");
    let report = first.shown.last().expect("a report of the failure");
    let next = first.resume(&plan);
    assert!(next.frames().iter().all(|frame| frame.seq != report.seq));
}
