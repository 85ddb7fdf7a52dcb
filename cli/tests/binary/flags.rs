//! Flags that shape a session, from the command line to the request that they change.

use serde_json::{Value, json};

use crate::workbench::Workbench;

fn last_request(bench: &Workbench) -> Value {
    bench.model.state().requests.last().unwrap().json.clone()
}

#[test]
fn effort_goes_in_the_field_that_each_api_has_for_it() {
    let bench = Workbench::new();
    for (provider, field) in [
        ("anthropic", "/output_config/effort"),
        ("openai-chat", "/reasoning_effort"),
        ("openai-responses", "/reasoning/effort"),
    ] {
        bench.ask(&["--provider", provider]).says("ok");
        assert_eq!(last_request(&bench).pointer(field), None, "{provider}");
        bench
            .ask(&["--provider", provider, "--effort", "high"])
            .says("ok");
        assert_eq!(
            last_request(&bench).pointer(field),
            Some(&json!("high")),
            "{provider}"
        );
    }
    bench
        .ask(&["--effort", "heroic"])
        .fails("INVALID_INPUT", "--effort");
}

#[test]
fn an_appended_prompt_comes_last_and_stays_with_the_session() {
    let bench = Workbench::new();
    let system = || bench.model.state().requests.last().unwrap().system.clone();
    bench
        .ask(&["--append-system-prompt", "Answer in verse."])
        .says("ok");
    let first = system();
    assert!(first.starts_with("You are bingo") && first.ends_with("\n\nAnswer in verse."));
    bench.ask(&["--continue"]).says("ok");
    assert_eq!(system(), first);
    bench
        .ask(&[
            "--system-prompt",
            "Be brief.",
            "--append-system-prompt",
            "And kind.",
        ])
        .says("ok");
    assert_eq!(system(), "Be brief.\n\nAnd kind.");
}

#[test]
fn an_added_directory_is_read_without_a_question() {
    let bench = Workbench::new();
    bench.file("../home/notes/a.txt", "far words");
    let read =
        |flags: &[&str]| bench.try_tool("Read", json!({"file_path": "../home/notes/a.txt"}), flags);
    assert!(read(&[]).is_error);
    let added = read(&["--add-dir", "../home/notes"]);
    assert!(added.text.contains("far words"));
    bench
        .ask(&["--add-dir", "../nowhere"])
        .fails("INVALID_INPUT", "not a directory");
}

#[test]
fn setting_sources_choose_the_files_and_need_no_trust() {
    let bench = Workbench::new();
    bench.file(
        "../home/.config/bingo/settings.json",
        r#"{"env": {"U": "u"}}"#,
    );
    bench.file(".bingo/settings.json", r#"{"env": {"P": "p"}}"#);
    bench.file(".bingo/settings.local.json", r#"{"env": {"L": "l"}}"#);
    for (sources, seen) in [
        ("", "x"),
        ("user", "xu"),
        ("project", "xp"),
        ("user,local", "xul"),
    ] {
        let flags = ["--allowed-tools", "Bash", "--setting-sources", sources];
        let told = bench.try_tool("Bash", json!({"command": "echo x$U$P$L"}), &flags);
        assert_eq!(told.text, seen, "{sources}");
    }
    bench
        .ask(&["--setting-sources", "team"])
        .fails("INVALID_INPUT", "not team");
}

#[test]
fn each_tool_may_follow_another_in_a_list_of_rules() {
    let bench = Workbench::new();
    bench.ask(&[]).says("ok");
    let tools = bench.model.state().requests[0].tools.clone();
    let mut flags = vec!["--allowed-tools", "Read"];
    flags.extend(tools.iter().map(String::as_str));
    bench.ask(&flags).says("ok");
    assert_eq!(bench.heard(), "go\n");
}

#[test]
fn under_claude_codes_name_it_starts_as_editors_start_it() {
    let bench = Workbench::new();
    bench.sh(r#"ln -s "$(command -v bingo)" claude"#);
    let flags = "-p go --model m --permission-mode=auto --output-format stream-json ''";
    let done = bench.sh(&format!("MAX_THINKING_TOKENS=8000 ./claude {flags}"));
    assert!(
        done.code == 0 && done.out.contains(r#""permissionMode":"default""#),
        "{done:?}"
    );
    let request = bench.model.state().requests[0].json.clone();
    assert_eq!(request["thinking"]["budget_tokens"], 8000);
    bench
        .sh("MAX_THINKING_TOKENS=many ./claude -p go")
        .fails("INVALID_INPUT", "MAX_THINKING_TOKENS takes");
    bench
        .ask(&["--permission-mode=auto"])
        .fails("INVALID_INPUT", "auto");
}
