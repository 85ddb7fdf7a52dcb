//! Putting files back as they were before a prompt.

use bingo_proptests::model::{Step, call, say};
use bingo_proptests::{Action, Plan, Run, Surface, Verdict};
use serde_json::json;

use crate::support::{control, prompt, responses};

/// The first turn changes `a`. The second changes it again, and makes `b`.
fn two_turns(plan: Plan, actions: impl IntoIterator<Item = Action>) -> Run {
    let steps = [
        write("a", "1\n"),
        say("."),
        write("a", "2\n"),
        write("b", "new\n"),
    ];
    let plan = plan.bypassing().with_files(&[("a", "0\n")]).model(steps);
    plan.client(Verdict::Ignore, actions).run()
}

fn write(path: &str, content: &str) -> Step {
    call("Write", json!({"file_path": path, "content": content}))
}

fn rewind(prompt: &str, is_trial: bool) -> Action {
    control(json!({"subtype": "rewind_files", "user_message_id": prompt, "dry_run": is_trial}))
}

fn files(run: &Run) -> [Option<&str>; 2] {
    ["/project/a", "/project/b"].map(|path| str::from_utf8(run.disk.files.get(path)?).ok())
}

#[test]
fn a_rewind_takes_back_only_what_followed_its_prompt() {
    let run = two_turns(
        Plan::hosted(),
        [prompt("x"), prompt("y"), rewind("y", false)],
    );
    assert_eq!(files(&run), [Some("1\n"), None]);
}

#[test]
fn a_dry_run_counts_and_an_unknown_prompt_is_an_error() {
    let actions = [
        prompt("x"),
        prompt("y"),
        rewind("y", true),
        rewind("z", false),
    ];
    let run = two_turns(Plan::hosted(), actions);
    let (trial, unknown) = (responses(&run)[0], responses(&run)[1]);
    assert_eq!(trial["filesChanged"], json!(["/project/a", "/project/b"]));
    assert!(trial["insertions"] == 1 && trial["deletions"] == 2);
    assert_eq!(unknown, "the session has no prompt z");
    assert_eq!(files(&run), [Some("2\n"), Some("new\n")]);
}

#[test]
fn it_works_in_a_later_run() {
    let first = two_turns(Plan::hosted(), [prompt("x"), prompt("y")]);
    let plan = Plan::hosted()
        .bypassing()
        .client(Verdict::Ignore, [rewind("x", false)]);
    assert_eq!(files(&plan.run_later_on(first.disk)), [Some("0\n"), None]);
}

#[test]
fn a_json_rpc_client_rewinds_too() {
    let actions = [Action::Prompt, Action::Prompt, Action::Manage];
    let run = two_turns(Plan::new(Surface::Rpc), actions);
    assert_eq!(files(&run), [Some("0\n"), None]);
}
