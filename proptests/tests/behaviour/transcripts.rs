//! The transcripts that the SDKs' session helpers read, and resuming from one.

use bingo_proptests::model::say;
use bingo_proptests::{Action, Disk, JOURNALS, Plan, Run, Verdict};
use serde_json::{Value, json};

use crate::support::{agent, control, field, lines, prompt, read, sent};

const SESSION: &str = "00000000-0000-4000-8000-000000000001";
const FOLDER: &str = "/home/.claude/projects/-project";

fn hosted(actions: impl IntoIterator<Item = Action>) -> Plan {
    let mut plan = Plan::hosted().as_claude().client(Verdict::Ignore, actions);
    plan.run.key = Some(SESSION.into());
    plan
}

fn resuming(actions: impl IntoIterator<Item = Action>) -> Plan {
    let mut plan = hosted(actions);
    plan.run.resume = plan.run.key.take();
    plan
}

fn two_turns() -> Run {
    let plan = hosted([prompt("apples"), prompt("pears")]);
    plan.model([say("red"), say("green")]).run()
}

fn path() -> String {
    format!("{FOLDER}/{SESSION}.jsonl")
}

fn entries(disk: &Disk, path: &str) -> Vec<Value> {
    let lines = serde_json::Deserializer::from_slice(&disk.files[path]).into_iter();
    lines.map(Result::unwrap).collect()
}

/// Those that the model was sent. Each is one word, unlike the lines of bingo's own news.
fn prompts(run: &Run) -> Vec<&str> {
    let lines = run.requests[0].user.lines();
    lines
        .filter(|it| it.chars().all(char::is_alphabetic))
        .collect()
}

fn without_journals(mut disk: Disk) -> Disk {
    disk.files.retain(|path, _| !path.starts_with(JOURNALS));
    disk
}

#[test]
fn entries_are_chained_and_have_the_uuids_of_their_lines() {
    let run = hosted([prompt("apples")]).model([read("notes.txt")]).run();
    let entries = entries(&run.disk, &path());
    assert_eq!(entries[0]["message"]["content"], "apples");
    for pair in entries.windows(2) {
        assert_eq!(pair[1]["parentUuid"], pair[0]["uuid"]);
        assert!(run.lines().iter().any(|it| it["uuid"] == pair[1]["uuid"]));
    }
    assert_eq!(entries.len(), 4);
}

#[test]
fn plain_bingo_and_an_unstored_session_write_none() {
    let unstored = hosted([prompt("a")]).with(|it| it.no_session_persistence = true);
    for plan in [Plan::print(), unstored] {
        assert!(
            !plan
                .run()
                .disk
                .files
                .keys()
                .any(|it| it.starts_with(FOLDER))
        );
    }
}

#[test]
fn the_last_title_is_the_one_that_a_host_gave_last() {
    let initialize = control(json!({"subtype": "initialize", "title": "old"}));
    let rename = control(json!({"subtype": "rename_session", "title": "new"}));
    let mut entries = entries(
        &hosted([initialize, prompt("a"), rename]).run().disk,
        &path(),
    );
    entries.retain(|it| it["type"] == "custom-title");
    assert_eq!(
        field(&Vec::from_iter(&entries), "customTitle"),
        ["old", "new"]
    );
}

#[test]
fn the_mirror_repeats_every_entry_and_a_subagents_too() {
    let mut plan = hosted([prompt("a")]).model([agent("dig")]);
    plan.run.mirror = true;
    let run = plan.run();
    let mirrored = lines(&run, "transcript_mirror").into_iter();
    let (own, sub): (Vec<&Value>, _) = mirrored.partition(|it| it["filePath"] == path());
    let own = Vec::from_iter(own.iter().map(|it| it["entries"][0].clone()));
    assert_eq!(own, entries(&run.disk, &path()));
    assert_eq!(sub[0]["entries"][0]["type"], "agent_metadata");
    let first = &entries(&run.disk, sub[0]["filePath"].as_str().unwrap())[0];
    assert!(first["isSidechain"] == true && first["message"]["content"] == "dig");
}

#[test]
fn a_transcript_alone_resumes_even_if_its_last_line_is_torn() {
    let mut disk = without_journals(two_turns().disk);
    disk.files
        .entry(path())
        .or_default()
        .extend(b"{\"type\":\"us");
    let second = resuming([prompt("plums")]).run_later_on(disk);
    let third = resuming([prompt("figs")]).run_later_on(without_journals(second.disk));
    assert_eq!(prompts(&third), ["apples", "pears", "plums", "figs"]);
    assert!(third.requests[0].assistant.starts_with("red\ngreen\n"));
}

#[test]
fn a_transcript_that_went_on_elsewhere_beats_the_journal() {
    let mut here = two_turns().disk;
    let there = resuming([prompt("plums")]).run_later_on(without_journals(here.clone()));
    here.files.insert(path(), there.disk.files[&path()].clone());
    let run = resuming([prompt("figs")]).run_later_on(here);
    assert_eq!(prompts(&run), ["apples", "pears", "plums", "figs"]);
}

#[test]
fn a_summary_travels_with_the_transcript() {
    let actions = [prompt("apples"), prompt("pears"), prompt("/compact")];
    let first = hosted(actions)
        .model([say("crimson"), say("green"), say("the gist")])
        .run();
    let run = resuming([prompt("figs")]).run_later_on(without_journals(first.disk));
    assert!(sent(&run).contains("the gist") && !sent(&run).contains("crimson"));
}

/// Resumes at the answer to the first prompt.
fn after_the_first_turn(first: &Run) -> Plan {
    let mut plan = resuming([prompt("plums")]);
    plan.run.resume_at = lines(first, "assistant")[0]["uuid"]
        .as_str()
        .map(String::from);
    plan
}

#[test]
fn later_resumes_follow_the_branch_that_was_taken() {
    let first = two_turns();
    let branch = after_the_first_turn(&first).run_later_on(first.disk);
    assert_eq!(prompts(&branch), ["apples", "plums"]);
    let run = resuming([prompt("figs")]).run_later_on(branch.disk);
    assert_eq!(prompts(&run), ["apples", "plums", "figs"]);
}

#[test]
fn a_fork_at_an_entry_leaves_its_source_alone() {
    let first = two_turns();
    let mut plan = after_the_first_turn(&first);
    plan.run.fork = true;
    let run = plan.run_later_on(first.disk.clone());
    assert_eq!(run.disk.files[&path()], first.disk.files[&path()]);
    let fork = lines(&run, "result")[0]["session_id"].as_str().unwrap();
    assert_eq!(
        entries(&run.disk, &format!("{FOLDER}/{fork}.jsonl")).len(),
        4
    );
}

#[test]
fn only_the_turn_that_was_named_may_be_dropped() {
    let first = two_turns();
    for (named, code) in [("pears", 0), ("apples", 1)] {
        let mut plan = after_the_first_turn(&first);
        plan.run.drops_turn = Some(named.into());
        let run = plan.run_later_on(first.disk.clone());
        let is_rejected = run
            .stdout
            .contains("Resume rejected by --resume-drops-turn:");
        assert_eq!((run.code, is_rejected), (Some(code), code == 1));
    }
}

#[test]
fn a_session_that_is_missing_is_reported_in_the_words_that_editors_match() {
    let run = resuming([prompt("a")]).run();
    assert!(run.stdout.contains("No conversation found with session ID") && run.code == Some(1));
}
