//! Patches and encodings on real files, and the hooks that guard them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use bingo_proptests::model::ToolResult;
use serde_json::{Value, json};

use crate::workbench::{BYPASS, Workbench};

fn patch(bench: &Workbench, body: &str, flags: &[&str]) -> ToolResult {
    let input = json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")});
    bench.try_tool(
        "apply_patch",
        input,
        &[&["--model", "x/gpt-5"], flags].concat(),
    )
}

fn tree(bench: &Workbench) -> String {
    bench.sh("find . -mindepth 1 | sort | xargs").out
}

#[test]
fn a_moved_file_keeps_its_mode_and_its_encoding() {
    let bench = Workbench::new();
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_be_bytes));
    let old = bench.file("a", utf16("\u{feff}🙂\r\nb"));
    fs::set_permissions(old, Permissions::from_mode(0o750)).unwrap();
    let told = patch(
        &bench,
        "*** Update File: a\n*** Move to: d/b\n 🙂\n+é",
        &[BYPASS],
    );
    assert_eq!(tree(&bench), "./d ./d/b\n", "{told:?}");
    let new = bench.project.join("d/b");
    assert_eq!(fs::read(&new).unwrap(), utf16("\u{feff}🙂\r\né\r\nb"));
    assert_eq!(
        fs::metadata(&new).unwrap().permissions().mode() & 0o777,
        0o750
    );
    assert_eq!(
        bench.try_tool("Read", json!({"path": "d/b"}), &[]).text,
        "1\t🙂\n2\té\n3\tb"
    );
}

#[test]
fn utf16_that_is_not_valid_is_not_edited() {
    let bench = Workbench::new();
    let path = bench.file("a", b"\xff\xfea\0\0\xd8");
    let edit = json!({"file_path": "a", "old_string": "a", "new_string": "b"});
    assert!(bench.try_tool("Edit", edit, &[BYPASS]).is_error);
    assert_eq!(fs::read(path).unwrap(), b"\xff\xfea\0\0\xd8");
}

#[test]
fn a_write_that_fails_undoes_those_before_it() {
    let bench = Workbench::new();
    bench.file("a", "1\n");
    let body = "*** Update File: a\n-1\n+2\n*** Add File: d/e/f\n+x\n*** Add File: d/e/f/g\n+x";
    assert!(
        patch(&bench, body, &[BYPASS])
            .text
            .ends_with("No file was changed.")
    );
    assert_eq!(
        (tree(&bench), bench.read("a")),
        ("./a\n".into(), "1\n".into())
    );
}

#[test]
fn to_delete_a_symlink_does_not_delete_its_target() {
    let bench = Workbench::new();
    symlink(bench.file("a", ""), bench.project.join("link")).unwrap();
    assert!(patch(&bench, "*** Delete File: link", &[BYPASS]).is_error);
    assert_eq!(tree(&bench), "./a ./link\n");
}

fn with_hook(matcher: &str, command: &str) -> String {
    let hooks = json!([{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]);
    json!({"hooks": {"PreToolUse": hooks}}).to_string()
}

#[test]
fn a_hook_for_edits_is_told_of_each_file_and_must_allow_them_all() {
    let bench = Workbench::new();
    let allow = r#"tee -a ~/seen | grep -q /ok && echo '{"decision": "approve"}'; true"#;
    let flags = ["--settings", &with_hook("Edit|Write", allow)];
    assert!(
        patch(
            &bench,
            "*** Add File: ok\n+x\n*** Add File: other\n+x",
            &flags
        )
        .is_error
    );
    assert!(
        !patch(
            &bench,
            "*** Add File: ok\n+x\n*** Add File: ok2\n+x",
            &flags
        )
        .is_error
    );
    let seen = bench.read("../home/seen");
    let second: Value = serde_json::from_str(seen.lines().nth(1).unwrap()).unwrap();
    let input = json!({"file_path": bench.project.join("other"), "content": "x\n"});
    assert_eq!(
        (&second["tool_name"], &second["tool_input"]),
        (&json!("Write"), &input)
    );
}

#[test]
fn a_guard_of_every_tool_is_told_of_a_patchs_files_and_of_where_its_text_goes() {
    let bench = Workbench::new();
    bench.file("a.txt", "x\n");
    let guard = r#"! grep -q 'file_path[^,]*py.*BAD' || exit 2"#;
    let flags = [BYPASS, "--settings", &with_hook("*", guard)];
    let moving = |text| format!("*** Update File: a.txt\n*** Move to: a.py\n-x\n+{text}");
    assert!(patch(&bench, &moving("BAD"), &flags).is_error);
    assert!(!patch(&bench, &moving("good"), &flags).is_error);
}

#[test]
fn a_patch_in_a_command_needs_its_directory() {
    let bench = Workbench::new();
    let command =
        "cd absent && apply_patch <<E\n*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\nE";
    assert!(
        bench
            .try_tool("Bash", json!({"command": command}), &[BYPASS])
            .is_error
    );
}

#[test]
fn a_guard_of_edit_holds_for_a_notebook_and_for_a_patch_in_a_command() {
    let bench = Workbench::new();
    let flags = [
        BYPASS,
        "--settings",
        &with_hook("Edit", "echo guarded >&2; exit 2"),
    ];
    let command = "apply_patch <<E\n*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\nE";
    let cell = json!({"notebook_path": "n.ipynb", "cell_id": "a", "new_source": ""});
    for (tool, input) in [
        ("Bash", json!({"command": command})),
        ("NotebookEdit", cell),
    ] {
        assert_eq!(bench.try_tool(tool, input, &flags).text, "guarded");
    }
    let allowed = ["--allowed-tools", "Bash"];
    assert!(
        bench
            .try_tool("Bash", json!({"command": command}), &allowed)
            .is_error
    );
}
