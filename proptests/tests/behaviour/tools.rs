//! The file tools and commands, in the foreground and the background.

use bingo_proptests::model::call;
use bingo_proptests::{Action, Dice, Disk, Plan, Verdict};
use serde_json::json;

use crate::support::{read, tool_results};

#[test]
fn write_does_not_overwrite_what_changed_since_it_was_read_even_after_a_resume() {
    let mut disk = Plan::print().model([read("notes.txt")]).run().disk;
    disk.files
        .insert("/project/notes.txt".into(), "someone else's words".into());
    let edit = json!({"file_path": "notes.txt", "old_string": "else's", "new_string": "new's"});
    let write = json!({"file_path": "notes.txt", "content": "mine"});
    let run = Plan::print()
        .bypassing()
        .model([call("Edit", edit), call("Write", write)])
        .run_on(disk);
    assert_eq!(run.disk.files["/project/notes.txt"], b"someone new's words");
    assert!(tool_results(&run)[2].contains("changed since it was read"));
}

#[test]
fn a_command_that_ignores_sigterm_is_killed() {
    let stubborn = call("Bash", json!({"command": "stubborn", "timeout": 5000}));
    let run = Plan::print().bypassing().model([stubborn]).run();
    let result = tool_results(&run)[0];
    assert!(result.contains("timed out after 5000 ms") && result.contains("started"));
    assert_eq!(run.elapsed_ms, 6000);
}

#[test]
fn a_background_commands_file_does_not_depend_on_how_its_output_was_cut() {
    let input = json!({"command": "sleep", "run_in_background": true});
    let mut plan = Plan::print().bypassing().model([call("Bash", input)]);
    plan.keeps_order = true;
    let file = |cuts| {
        let run = plan.run_with(Dice::default(), Disk::default(), cuts);
        let mut files = run.disk.files.into_iter();
        files.find(|(path, _)| path.starts_with("/scratch"))
    };
    let whole = file(0);
    assert!(whole.is_some());
    for cuts in 1..20 {
        assert_eq!(file(cuts), whole);
    }
}

#[test]
fn task_stop_ends_a_background_command_and_gives_its_output() {
    let start = call(
        "Bash",
        json!({"command": "sleep 9", "run_in_background": true}),
    );
    // The id is drawn from the seed, so a first run tells what it will be.
    let dry_run = Plan::print().bypassing().model([start.clone()]).run();
    let id = tool_results(&dry_run)[0]
        .split("ID: ")
        .nth(1)
        .and_then(|rest| rest.split('.').next())
        .expect("an id");
    let stop = call("TaskStop", json!({"task_id": id}));
    let run = Plan::print()
        .bypassing()
        .model([start, stop.clone(), stop])
        .run();
    assert_eq!(
        tool_results(&run)[1],
        format!("Task {id} has stopped. Its output:\nstarted\n")
    );
    assert!(tool_results(&run)[2].starts_with("There is no background command"));
}

/// What the model is told of a search for `words`, with `secret` denied.
fn grep_on(disk: Disk) -> String {
    let run = Plan::print()
        .with(|options| options.disallowed_tools.push("Read(secret/**)".into()))
        .model([call("Grep", json!({"pattern": "words"}))])
        .run_on(disk);
    tool_results(&run)[0].into()
}

#[test]
fn a_search_names_a_few_of_the_files_that_it_could_not_read() {
    let mut disk = Disk::default();
    disk.unreadable.insert("/project/secret/key".into());
    for n in 10..35 {
        disk.files.insert(format!("/project/x{n}"), Vec::new());
        disk.unreadable.insert(format!("/project/x{n}"));
    }
    let told = grep_on(disk);
    assert!(told.starts_with("notes.txt\n[Could not be read"), "{told}");
    assert!(told.ends_with("x19: it is locked; and 15 more.]"), "{told}");
}

#[test]
fn a_denied_file_is_not_named_as_ignored() {
    let mut disk = Disk::default();
    disk.ignored = disk.files.keys().cloned().collect();
    let told = grep_on(disk);
    assert!(
        told.contains("; notes.txt; picture.png. ") && !told.contains("secret"),
        "{told}"
    );
}

#[test]
fn a_search_works_on_a_runtime_that_cannot_say_what_it_passed_over() {
    let disk = Disk {
        is_before_find: true,
        ..Disk::default()
    };
    assert_eq!(grep_on(disk), "notes.txt");
}

#[test]
fn a_hosts_reason_for_refusing_questions_is_told_once() {
    let question = |text| json!({"question": text, "options": [{"label": "yes"}]});
    let input = json!({"questions": [question("Tea?"), question("Milk?")]});
    let run = Plan::hosted()
        .client(Verdict::Deny, [Action::Prompt])
        .model([call("AskUserQuestion", input)])
        .run();
    assert_eq!(tool_results(&run), ["Tea?\nRefused: not today"]);
}
