//! The file tools, on a real file system.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;

use bingo_proptests::model::call;
use serde_json::json;

use crate::workbench::{BINGO, BYPASS, Done, Workbench};

/// Lets the file tools write inside the project, and nowhere else.
const EDITS: [&str; 2] = ["--permission-mode", "acceptEdits"];
/// The start and the end of a PNG of one pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0IEND";

#[test]
fn an_edit_keeps_the_mode_and_both_kinds_of_link() {
    let bench = Workbench::new();
    let file = bench.file("a", b"\xef\xbb\xbfone\r\ntwo\r\n\xe9");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o751)).unwrap();
    symlink("a", bench.project.join("soft")).unwrap();
    bench.try_tool(
        "Edit",
        json!({"file_path": "soft", "old_string": "one\ntwo", "new_string": "1\n2\n3"}),
        &EDITS,
    );
    fs::hard_link(&file, bench.project.join("hard")).unwrap();
    bench.try_tool(
        "Edit",
        json!({"file_path": "hard", "old_string": "2\n", "new_string": ""}),
        &EDITS,
    );
    assert_eq!(
        (
            fs::read(&file).unwrap(),
            file.metadata().unwrap().mode() & 0o777
        ),
        (b"\xef\xbb\xbf1\r\n3\r\n\xe9".to_vec(), 0o751)
    );
    assert!(bench.project.join("soft").is_symlink());
}

#[test]
fn an_edit_keeps_extended_attributes() {
    let bench = Workbench::new();
    let file = bench.file("a", "old");
    // Some file systems have none.
    let was_set =
        rustix::fs::setxattr(&file, "user.note", b"kept", rustix::fs::XattrFlags::empty()).is_ok();
    bench.try_tool(
        "Edit",
        json!({"file_path": "a", "old_string": "old", "new_string": "new"}),
        &EDITS,
    );
    let mut value = [0; 4];
    let _ = rustix::fs::getxattr(&file, "user.note", &mut value);
    assert_eq!(
        (bench.read("a"), &value == b"kept"),
        ("new".into(), was_set)
    );
}

#[test]
fn a_failed_write_leaves_the_old_file_whole() {
    for linking in ["true", "ln a b"] {
        let bench = Workbench::new();
        bench.file("a", "old");
        bench.script([call(
            "Write",
            json!({"file_path": "a", "content": "x".repeat(9000)}),
        )]);
        bench
            .sh(&format!(
                "{linking}; ulimit -f 4; bingo -p go --no-session-persistence {BYPASS}"
            ))
            .says("ok");
        assert_eq!(
            (
                bench.told()[0].is_error,
                bench.read("a"),
                bench.sh("ls -A | grep bingo").code
            ),
            (true, "old".into(), 1)
        );
    }
}

#[test]
fn a_link_to_nowhere_outside_is_outside() {
    let bench = Workbench::new();
    symlink(bench.home.join("new"), bench.project.join("dangling")).unwrap();
    for path in ["dangling", "absent/../../home/new", "/proc/self/cwd/new"] {
        let told = bench.try_tool("Write", json!({"file_path": path, "content": "x"}), &EDITS);
        assert!(told.is_error, "{path}");
    }
    assert!(!bench.home.join("new").exists());
}

#[test]
fn read_is_bounded_and_says_how_to_go_on() {
    let bench = Workbench::new();
    bench.file(
        "long",
        format!("{}\r\n{}", "漢".repeat(900_000), "row\n".repeat(300_000)),
    );
    let told = bench
        .try_tool("Read", json!({"file_path": "long"}), &[])
        .text;
    assert!(
        told.len() < 30_000 && told.contains("\n2\trow\n") && told.ends_with("use offset 2001.]")
    );
    assert_eq!(
        bench
            .try_tool("Read", json!({"file_path": "long", "offset": 300_001}), &[])
            .text,
        "300001\trow"
    );
}

#[test]
fn read_refuses_what_is_not_text_or_a_usable_image() {
    let bench = Workbench::new();
    bench.file("cut", &PNG[..PNG.len() - 4]);
    bench.file("binary.png", b"\0\x01");
    bench.file(
        "wide",
        [&PNG[..16], &90_000_000u32.to_be_bytes(), &PNG[20..]].concat(),
    );
    for (path, why) in [
        ("binary.png", "binary"),
        ("cut", "cut short"),
        ("wide", "90000000 by 1"),
        ("/dev/zero", "device"),
        (".", "directory"),
    ] {
        let told = bench.try_tool("Read", json!({"file_path": path}), &[BYPASS]);
        assert!(told.is_error && told.text.contains(why), "{told:?}");
    }
}

#[test]
fn an_image_goes_by_its_real_type() {
    let bench = Workbench::new();
    bench.file("photo.jpg", PNG);
    bench.try_tool(
        "Read",
        json!({"file_path": "photo.jpg"}),
        &["--image", "photo.jpg"],
    );
    assert_eq!(
        bench.model.state().requests[1]
            .json
            .to_string()
            .matches("image/png")
            .count(),
        2
    );
    bench.file("notes.gif", "GIF89a is a format\n");
    assert_eq!(
        bench
            .try_tool("Read", json!({"file_path": "notes.gif"}), &[])
            .text,
        "1\tGIF89a is a format"
    );
}

#[test]
fn searches_leave_out_what_is_ignored_denied_or_linked() {
    let bench = Workbench::new();
    for name in [
        "src/a.rs",
        ".hidden/b.rs",
        "target/c.rs",
        ".git/d.rs",
        "keys/e.rs",
        "../home/f.rs",
        "src/g.txt",
    ] {
        bench.file(name, "before\r\nneedle\r\n");
    }
    bench.file(".gitignore", "target\n");
    symlink("../home/f.rs", bench.project.join("link.rs")).unwrap();
    let told = |tool, input| {
        bench
            .try_tool(tool, input, &["--disallowed-tools", "Read(keys/**)"])
            .text
    };
    let files = json!({"pattern": "needle$", "glob": "**/*.rs"});
    assert_eq!(told("Grep", files), ".hidden/b.rs\nsrc/a.rs");
    let content = json!({
        "pattern": "NEED",
        "-i": true,
        "-B": 1,
        "output_mode": "content",
        "path": "src/a.rs",
    });
    assert_eq!(
        told("Grep", content),
        "src/a.rs-1-before\nsrc/a.rs:2:needle"
    );
    let count = json!({
        "pattern": r"before\s+needle",
        "multiline": true,
        "type": "txt",
        "output_mode": "count",
    });
    assert_eq!(told("Grep", count), "src/g.txt:1");
    let two_globs = json!({"pattern": "needle", "glob": "./src/*.rs,*.txt"});
    assert_eq!(told("Grep", two_globs), "src/a.rs\nsrc/g.txt");
    assert_eq!(told("Glob", json!({"pattern": "src/*.rs"})), "src/a.rs");
    assert!(
        told("Glob", json!({"pattern": "../home/*"})).contains("outside the working directories")
    );
}

#[test]
fn instructions_come_from_the_root_down_but_not_through_a_link_out() {
    let bench = Workbench::new();
    for (name, text) in [
        (".git/HEAD", ""),
        ("AGENTS.md", "outer"),
        ("CLAUDE.md", "beside"),
        ("a/CLAUDE.md", "inner"),
        ("a/b/x", ""),
        ("../home/diary", "private"),
    ] {
        bench.file(name, text);
    }
    symlink(
        bench.home.join("diary"),
        bench.project.join("a/b/AGENTS.md"),
    )
    .unwrap();
    assert!(
        bench
            .ask(&["--cwd", "a/b"])
            .err
            .contains("AGENTS.md is passed over")
    );
    let system = &bench.model.state().requests[0].system;
    assert!(
        system.find("outer") < system.find("inner")
            && system.contains("outer")
            && system.contains("beside")
            && !system.contains("private")
    );
}

/// Runs `bingo -p go` as a user whom file modes bind, which root is not.
fn ask_unprivileged(bench: &Workbench, flags: &[&str]) -> Done {
    const STRANGER: u32 = 61_236;
    let arguments = [&["-p", "go"], flags].concat();
    if !rustix::process::geteuid().is_root() {
        return bench.bingo(&arguments);
    }
    // The build directory may be closed to the stranger.
    assert_eq!(bench.sh(&format!("cp '{BINGO}' ~")).code, 0);
    for path in [bench.home.parent().unwrap(), &bench.home, &bench.project] {
        chown(path, Some(STRANGER), Some(STRANGER)).unwrap();
    }
    let mut command = bench.command(bench.home.join("bingo"), &arguments);
    command.uid(STRANGER).gid(STRANGER).output().unwrap().into()
}

#[test]
fn searches_name_what_they_cannot_read_unless_it_is_denied_or_ignored() {
    let bench = Workbench::new();
    for name in [
        "a.rs",
        "b.rs",
        "shut/c.rs",
        "dim/d.rs",
        "keys/e.rs",
        "out/f.rs",
    ] {
        bench.file(name, "word");
    }
    bench.file(".gitignore", "out\n");
    let modes = [
        ("b.rs", 0),
        ("shut", 0),
        ("dim", 0o444),
        ("keys", 0),
        ("out", 0),
    ];
    let set_mode = |name, mode| {
        fs::set_permissions(bench.project.join(name), fs::Permissions::from_mode(mode)).unwrap();
    };
    for (name, mode) in modes {
        set_mode(name, mode);
    }
    bench.script([
        call("Glob", json!({"pattern": "*.rs"})),
        call("Grep", json!({"pattern": "word"})),
    ]);
    let done = ask_unprivileged(&bench, &["--disallowed-tools", "Read(keys/**)"]);
    for (name, _) in modes {
        set_mode(name, 0o700);
    }
    done.says("ok");
    let told = bench.told();
    let note = "[Could not be read, so not searched: dim/d.rs: permission denied; \
        shut: permission denied";
    assert!(
        told[0].text.ends_with(&format!("{note}.]")),
        "{}",
        told[0].text
    );
    assert!(
        told[1].text.starts_with(&format!("a.rs\n{note}; b.rs: ")),
        "{}",
        told[1].text
    );
}

#[test]
fn grep_calls_a_file_binary_if_it_was_asked_for_or_its_matches_are_cut_short() {
    let bench = Workbench::new();
    bench.file("core.bin", "\0word\n");
    bench.file(
        "late.log",
        format!("early\n{}\0early\n", "filler\n".repeat(20_000)),
    );
    bench.file("plain.txt", "word\n");
    let told = |input| bench.try_tool("Grep", input, &[]).text;
    assert_eq!(told(json!({"pattern": "word"})), "plain.txt");
    for (input, name) in [
        (json!({"pattern": "word", "path": "core.bin"}), "core.bin"),
        (
            json!({"pattern": r"word\n", "glob": "*.bin", "multiline": true}),
            "core.bin",
        ),
        (
            json!({"pattern": "early", "output_mode": "count"}),
            "late.log",
        ),
    ] {
        let text = told(input);
        assert!(
            text.contains("binary") && text.contains(&format!("in full: {name}. ")),
            "{text}"
        );
    }
}

#[test]
fn searches_blame_ignore_rules_only_when_those_left_nothing() {
    let bench = Workbench::new();
    bench.file("run/.gitignore", "*\n!.gitignore\n");
    bench.file("run/out.txt", "word\n");
    bench.file("a.rs", "");
    let told = |tool, input| bench.try_tool(tool, input, &[]).text;
    for text in [
        told("Grep", json!({"pattern": "word", "path": "run"})),
        told("Grep", json!({"pattern": "word", "type": "txt"})),
        told("Glob", json!({"pattern": "*.txt"})),
    ] {
        assert!(text.contains("They exclude: run/out.txt. "), "{text}");
    }
    assert_eq!(told("Glob", json!({"pattern": "*.py"})), "No files found.");
    assert_eq!(
        told("Grep", json!({"pattern": "word"})),
        "No matches found."
    );
    assert_eq!(
        told("Grep", json!({"pattern": "word", "path": "run/out.txt"})),
        "run/out.txt"
    );
}

#[test]
fn grep_says_why_a_page_is_empty() {
    let bench = Workbench::new();
    bench.file("a", format!("few\nfew\n{}", "many\n".repeat(21_000)));
    let page = |pattern, offset| {
        let input = json!({"pattern": pattern, "offset": offset, "output_mode": "content"});
        bench.try_tool("Grep", input, &[]).text
    };
    assert_eq!(page("few", 1), "a:2:few");
    assert_eq!(
        page("few", 2),
        "Offset 2 is past the last match, which is at offset 1."
    );
    assert_eq!(page("none", 2), "No matches found.");
    assert!(page("many", 20_000).ends_with("[There is more: narrow the search.]"));
    assert!(page("many", 20_500).contains("none past offset 20000"));
}

#[test]
fn a_hooks_reason_for_refusing_a_question_is_told() {
    let hook = json!({"type": "command", "command": "echo use the default >&2; exit 2"});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string();
    let input = json!({"questions": [{"question": "Tea?", "options": []}]});
    let told = Workbench::new().try_tool("AskUserQuestion", input, &["--settings", &settings]);
    assert!(told.text.contains("use the default"), "{}", told.text);
}

#[test]
fn an_rpc_clients_reason_for_refusing_a_question_is_told_after_its_earlier_answers() {
    let bench = Workbench::new();
    let questions = ["Tea?", "Milk?", "Sugar?"].map(|text| json!({"question": text}));
    bench.script([call("AskUserQuestion", json!({"questions": questions}))]);
    let mut live = bench.start(&["serve", "--stdio"]);
    let request = |id: &str, method: &str, params| {
        json!({
            "jsonrpc": "2.0",
            "id": id,
            "method": method,
            "params": params,
        })
    };
    let client = json!({"client": {"name": "test", "surface": "test"}, "protocol": 1});
    live.send(&request("hello", "initialize", client));
    let selector = json!({"selector": {"kind": "create", "spec": {"cwd": bench.project}}});
    live.send(&request("open", "session/open", selector));
    let session = live.until(|line| line["id"] == "open")["result"]["session"].take();
    let input = json!({"kind": "text", "text": "go"});
    let submit = json!({"session": session, "intent": "go", "input": input});
    live.send(&request("go", "session/submit", submit));
    for (id, answer) in [
        ("first", json!({"kind": "text", "text": "green"})),
        ("second", json!({"kind": "deny", "feedback": "stop asking"})),
    ] {
        let opened = live.until(|line| line["params"]["event"]["type"] == "interactionOpened");
        let question = &opened["params"]["event"]["interaction"]["id"];
        let params =
            json!({"session": session, "intent": id, "interaction": question, "answer": answer});
        live.send(&request(id, "session/answer", params));
    }
    live.until(|line| line["params"]["event"]["type"] == "turnCompleted");
    assert_eq!(
        bench.told()[0].text,
        "Tea?\nAnswer: green\n\nMilk?\nRefused: stop asking"
    );
}

#[test]
fn json_keeps_the_order_of_its_keys_and_the_digits_of_its_integers_across_a_resume() {
    let written = r#"{"why":"x","answer":123456789012345678901234567890,"ratio":0.1}"#;
    let schema = r#"{"type": "object", "properties": {"why": {}, "answer": {"type": "integer"}}}"#;
    let bench = Workbench::new();
    bench.script([call("StructuredOutput", written.into())]);
    bench.ask(&["--json-schema", schema]).says(written);
    bench.ask(&["--continue"]).says("ok");
    let request = bench.model.state().requests[1].json.to_string();
    assert!(request.contains(written), "{request}");
}
