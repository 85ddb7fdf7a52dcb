//! Kills a job at random points, again and again, and checks what a scheduler counts on.

use std::collections::BTreeSet;

use bingo_core::config::Stdin;
use bingo_core::frame::{Body, Status};

use crate::model::random::marks;
use crate::model::{call, say};
use crate::random_plan::random_fault;
use crate::world::simulate;
use crate::{Dice, Disk, Plan, Run};

/// Panics if a call starts twice, the prompt appears twice, or the job cannot be finished.
pub(crate) fn check(rolls: &[u8], prints_transcript: bool) {
    // The first roll chooses the surface.
    let mut dice = Dice::new(&[&[0], rolls].concat());
    let mut plan = Plan::random(&mut dice);
    plan.run.job = Some("the job".into());
    // The simulated pipe says something else each time.
    plan.run.stdin = Stdin::Ignore;
    plan.keeps_order = false;
    plan.prints_transcript = prints_transcript;
    let mut run = Run {
        disk: Disk::default(),
        dice,
        ..Run::default()
    };
    let mut started = BTreeSet::new();
    for attempt in 0..run.dice.below(6) {
        plan.fault = Some(random_fault(&mut run.dice));
        run = simulate(&plan, run.dice, run.disk, 0, attempt * 1000);
        check_calls_start_once(&run, &mut started);
    }

    // With nothing left in its way, it ends.
    let mut last = Plan::print().on(plan.api);
    last.run = plan.run;
    last.prints_transcript = prints_transcript;
    last.options.json_schema = plan.options.json_schema;
    // A request for a summary may take the first.
    last.steps = match last.options.json_schema {
        Some(_) => vec![call("StructuredOutput", serde_json::json!({"valid": true})); 2],
        None => vec![say("done")],
    };
    let finished = simulate(&last, Dice::default(), run.disk, 0, 9000);
    assert_eq!(
        finished.code,
        Some(0),
        "the job does not end: {}",
        finished.stderr
    );
    let items = finished.state.items.iter();
    let prompts =
        items.filter(|it| matches!(it.body, Body::User { .. }) && it.status == Status::Completed);
    assert_eq!(prompts.count(), 1, "the prompt is not there once");
    let journals = String::from_iter(
        finished
            .disk
            .journals()
            .map(|(_, it)| String::from_utf8_lossy(it)),
    );
    let is_told = |mark: &String| journals.contains(mark) || journals.contains("\"Agent\"");
    assert!(
        started.iter().all(is_told),
        "a call ran, and the job knows nothing of it"
    );

    let again = simulate(&last, Dice::default(), finished.disk.clone(), 0, 9000);
    assert!(
        again.code == Some(0) && again.requests.is_empty(),
        "a completed job runs again"
    );
    assert!(
        again.disk.files == finished.disk.files,
        "a completed job writes"
    );
    assert_eq!(answer(&again), answer(&finished));
}

fn check_calls_start_once(run: &Run, started: &mut BTreeSet<String>) {
    let changes = run.spawned.iter().chain(&run.written);
    for mark in BTreeSet::from_iter(changes.flat_map(|it| marks(it))) {
        assert!(started.insert(mark.into()), "{mark} starts twice");
    }
}

/// The last line in text or stream-json, where a line's id is its own. A completed job has no
/// closing frame.
fn answer(run: &Run) -> String {
    match run.lines().last() {
        Some(line) if line["type"] == "result" => line["result"].to_string(),
        Some(line) if line["event"].is_object() => String::new(),
        _ => run.stdout.clone(),
    }
}
