//! A journal that is cut or damaged. Cutting it at every byte is slow, so these tests have a binary
//! of their own.

use bingo_core::frame::{Body, Item};
use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, say};
use bingo_proptests::{Action, Disk, JOURNALS, Plan, Verdict};
use serde_json::json;

/// A journal with thinking, calls, a question and a queued prompt, and its path. One tool keeps it
/// short.
fn written() -> (String, Vec<u8>) {
    let mut reply = Reply::say("so")
        .call("Bash", json!({"command": "ls"}))
        .call("Bash", json!({"command": "touch 漢"}));
    reply.thinking = "hm".into();
    let mut plan = Plan::hosted()
        .model([Step::Reply(reply, Ending::Whole), say("one")])
        .client(Verdict::Ignore, [Action::Prompt, Action::Prompt]);
    plan.options.tools = Some("Bash".into());
    plan.options.system_prompt = Some(String::new());
    let disk = plan.run().disk;
    disk.files
        .into_iter()
        .find(|(path, _)| path.starts_with(JOURNALS))
        .expect("a journal")
}

/// The default disk, with this journal on it.
fn holding(path: &str, bytes: &[u8]) -> Disk {
    let mut disk = Disk::default();
    disk.files.insert(path.into(), bytes.into());
    disk
}

/// The text up to the last newline.
fn whole_lines(bytes: &[u8]) -> String {
    let end = bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
    String::from_utf8_lossy(&bytes[..end]).into()
}

fn has_unknown_outcome(item: &Item) -> bool {
    match &item.body {
        Body::ToolCall { output, .. } => format!("{output:?}").contains("outcome is unknown"),
        _ => false,
    }
}

#[test]
fn cut_at_any_byte_it_reopens_to_a_request_that_the_api_accepts() {
    let (path, whole) = written();
    let plan = Plan::print()
        .bypassing()
        .with(|options| options.tools = Some("Bash".into()));
    for length in 0..=whole.len() {
        let kept = whole_lines(&whole[..length]);
        let run = plan.run_on(holding(&path, &whole[..length]));
        let request = run.requests.last().expect("a request");
        assert_eq!(run.code, Some(0), "cut at {length}");
        assert!(run.spawned.is_empty(), "cut at {length}");
        for prompt in ["prompt 1", "prompt 2"] {
            if kept.contains(prompt) {
                assert_eq!(request.user.matches(prompt).count(), 1, "cut at {length}");
            }
        }
        let last_line = kept.lines().last().unwrap_or_default();
        // A line that lacks only its newline counts as written, and may end the call.
        let was_running = last_line.contains("itemUpdated") && whole.get(length) != Some(&b'\n');
        if was_running {
            let items = &run.state.items;
            assert!(items.iter().any(has_unknown_outcome), "cut at {length}");
        }
    }
}

#[test]
fn damage_is_reported_with_its_line_and_left_as_it_is() {
    let (path, whole) = written();
    let text = String::from_utf8_lossy(&whole);
    let mut plan = Plan::print();
    plan.has_foreign_journal = true;
    for (damaged, complaint) in [
        (
            text.replacen(r#""input":{"command":"ls"}"#, r#""input":5"#, 1),
            "input is not an object",
        ),
        (
            text.replacen(r#""callId":""#, r#""callId":"","was":""#, 1),
            "no id of its own",
        ),
        (
            text.replace(r#""callId":""#, r#""callId":"same","was":""#),
            "no id of its own",
        ),
        (
            text.replace(
                r#""round":1,"status":"running""#,
                r#""round":9,"status":"running""#,
            ),
            "no id of its own",
        ),
        (text.replacen("\"seq\":3,", "\"seq\":3", 1), "line 4"),
        (text.replacen("\"version\":1", "\"version\":2", 1), "line 1"),
    ] {
        let run = plan.run_on(holding(&path, damaged.as_bytes()));
        assert!(
            run.stderr.starts_with("[error] code=STORAGE") && run.stderr.contains(complaint),
            "{}",
            run.stderr
        );
        assert_eq!(run.disk.files[&path], damaged.as_bytes());
    }
}
