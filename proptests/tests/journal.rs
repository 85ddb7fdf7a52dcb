//! A journal that is cut or damaged.

use bingo_core::frame::Body;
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
    let plan = Plan::hosted()
        .model([Step::Reply(reply, Ending::Whole), say("one")])
        .client(Verdict::Ignore, [Action::Prompt, Action::Prompt]);
    let disk = plan
        .with(|options| {
            (options.tools, options.system_prompt) = (Some("Bash".into()), Some(String::new()))
        })
        .run()
        .disk;
    disk.files
        .into_iter()
        .find(|(path, _)| path.starts_with(JOURNALS))
        .expect("a journal")
}

fn holding(path: &str, bytes: &[u8]) -> Disk {
    let mut disk = Disk::default();
    disk.files.insert(path.into(), bytes.into());
    disk
}

#[test]
fn cut_at_any_byte_it_reopens_to_a_request_that_the_api_accepts() {
    let (path, whole) = written();
    let plan = Plan::print()
        .bypassing()
        .with(|options| options.tools = Some("Bash".into()));
    for length in 0..=whole.len() {
        let kept = String::from_utf8_lossy(
            &whole[..whole[..length]
                .iter()
                .rposition(|&byte| byte == b'\n')
                .unwrap_or(0)],
        );
        let run = plan.run_on(holding(&path, &whole[..length]));
        let request = run.requests.last().expect("a request");
        assert_eq!(
            (run.code, run.spawned.len()),
            (Some(0), 0),
            "cut at {length}"
        );
        for prompt in ["prompt 1", "prompt 2"]
            .into_iter()
            .filter(|prompt| kept.contains(prompt))
        {
            assert_eq!(request.user.matches(prompt).count(), 1, "cut at {length}");
        }
        let results = run.state.items.iter().filter_map(|item| {
            if let Body::ToolCall { output, .. } = &item.body {
                output.as_ref()
            } else {
                None
            }
        });
        let was_running = kept
            .lines()
            .last()
            .is_some_and(|line| line.contains("itemUpdated"))
            && whole.get(length) != Some(&b'\n');
        assert!(
            !was_running
                || results
                    .into_iter()
                    .any(|output| format!("{output:?}").contains("outcome is unknown")),
            "cut at {length}"
        );
    }
}

#[test]
fn damage_is_reported_with_its_line_and_left_as_it_is() {
    let (path, whole) = written();
    let text = String::from_utf8_lossy(&whole);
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
        let run = Plan {
            has_foreign_journal: true,
            ..Plan::print()
        }
        .run_on(holding(&path, damaged.as_bytes()));
        assert!(
            run.stderr.starts_with("[error] code=STORAGE") && run.stderr.contains(complaint),
            "{}",
            run.stderr
        );
        assert_eq!(run.disk.files[&path], damaged.as_bytes());
    }
}
