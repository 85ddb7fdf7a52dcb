//! Each target on a few awkward inputs, so that one which fails by itself is found without a
//! fuzzer.

#[test]
fn the_shell_target_passes_on_text_that_leaves_something_open() {
    for text in [
        "",
        "echo a",
        "echo `",
        "echo $(",
        "echo ${a",
        "echo a #",
        "echo a |",
        "case a in",
        "cat <<E",
        "\u{7}",
    ] {
        super::shell(text);
    }
}

#[test]
fn the_project_target_passes_on_text_that_leaves_something_open() {
    for text in [
        "",
        "---",
        "---\ntools: [a\n? b\n---\n$ARGUMENTS[é \\$",
        "---\npaths: {a\n---\n```!\n`",
        "!`ls` @link/diary.txt @$0 ${",
        r#"{"hooks": {"Stop": [1]}, "env": 2}"#,
    ] {
        super::project(text);
    }
}

#[test]
fn the_targets_of_calls_and_files_pass_on_text_that_leaves_something_open() {
    for text in [
        "",
        "é<| \"{\\",
        r#"read {"path": "secret/key"}"#,
        "\x1b]",
        r#"{"cells":[{}]}"#,
    ] {
        super::mending(text);
        super::files(text.as_bytes());
        super::patch(&format!("*** Update File: a\n@@{text}\n{text}"));
    }
    super::files(b"\xff\xfe\x00\xd8a");
}

#[test]
fn the_transcript_target_passes_on_a_loop_and_on_a_call_with_no_result() {
    let call = r#"[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"touch a"}}]"#;
    let entry = |kind: &str, uuid: &str, parent: &str, content: &str| {
        let message = format!(r#""message":{{"role":"{kind}","content":{content}}}"#);
        format!(r#"{{"type":"{kind}","uuid":"{uuid}","parentUuid":"{parent}",{message}}}"#)
    };
    let (prompt, reply) = (
        entry("user", "u", "a", "\"go\""),
        entry("assistant", "a", "u", call),
    );
    for text in ["", "{", &reply, &format!("{prompt}\n{reply}\n")] {
        super::transcript(text.as_bytes());
    }
}

#[test]
fn the_oauth_target_passes_on_text_that_leaves_something_open() {
    for text in [
        "",
        "Bearer scope=\"é\\",
        "Bearer resource_metadata=http://a.test",
        "=,\n{\"issuer\": 1}",
    ] {
        super::oauth(text);
    }
}

#[test]
fn the_programs_target_passes_on_text_that_leaves_something_open() {
    for text in ["", "-e", "s/[/", "{a,{b", "[!", "-C", "-name", "--arg é"] {
        super::programs(text);
    }
}
