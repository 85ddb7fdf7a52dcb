//! Settings files, and trust.

use serde_json::json;

use crate::workbench::Workbench;

#[test]
fn a_file_as_people_save_it_gives_the_same_as_a_clean_one() {
    let bench = Workbench::new();
    let text = "{\r\n  // mine\r\n  \"model\": \"漢\",\r\n}\r\n";
    let wide = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(to_bytes)
            .collect::<Vec<u8>>()
    };
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ] {
        bench.file("s.json", bytes);
        let shown = bench.bingo(&["config", "--settings", "s.json"]).out;
        assert!(shown.contains("model = \"漢\"  # s.json\n"));
    }
}

#[test]
fn a_mistake_names_the_file_and_the_place() {
    let bench = Workbench::new();
    for (text, place) in [
        ("{\n\"model\" 1}", "line 2"),
        (
            "{\"env\": {},\n\"env\": {}}",
            "env is given again on line 2",
        ),
        (r#"{"permissions": {"deny": "Bash"}}"#, "permissions.deny"),
        (r#"{"permissions": {"deny": ["bash"]}}"#, "spelled Bash"),
    ] {
        bench.file(".bingo/settings.json", text);
        let done = bench.ask(&[]);
        done.fails("INVALID_INPUT", ".bingo/settings.json");
        done.fails("INVALID_INPUT", place);
    }
}

#[test]
fn trust_lasts_until_the_files_change() {
    let bench = Workbench::new();
    let sees = || {
        bench
            .try_tool(
                "Bash",
                json!({"command": "echo x$X"}),
                &["--allowed-tools", "Bash"],
            )
            .text
    };
    bench.file(".bingo/settings.json", r#"{"env": {"X": "1"}}"#);
    assert_eq!(sees(), "x");
    assert_eq!((bench.bingo(&["trust"]).code, sees()), (0, "x1".into()));
    bench.file(".bingo/settings.json", r#"{"env": {"X": "2"}}"#);
    assert!(sees() == "x" && bench.ask(&[]).err.contains("changed its settings"));
    assert_eq!(
        (bench.sh("bingo trust && bingo trust --revoke").code, sees()),
        (0, "x".into())
    );
}

#[test]
fn config_shows_no_secret() {
    let settings = json!({
        "env": {"A": "hush"},
        "providers": {
            "lab": {"api": "openai", "baseUrl": "http://me:hush@lab/v1", "headers": {"x": "hush"}},
        },
        "mcpServers": {
            "s": {"url": "http://s/?key=hush", "args": ["hush"], "headers": {"x": "hush"}},
        },
    });
    let shown = Workbench::new()
        .bingo(&["config", "--settings", &settings.to_string()])
        .out;
    assert!(
        shown.contains("providers.lab.headers.x")
            && shown.contains("mcpServers.s")
            && !shown.contains("hush"),
        "{shown}"
    );
}

#[test]
fn the_repositorys_settings_hold_below_a_nested_mcp_file() {
    let bench = Workbench::new();
    for (name, text) in [
        (".git/HEAD", ""),
        (".bingo/settings.json", r#"{"model": "root"}"#),
        ("sub/.mcp.json", "{}"),
    ] {
        bench.file(name, text);
    }
    let shown = bench.bingo(&["config", "--cwd", "sub"]).out;
    assert!(shown.contains(r#"model = "root""#));
}

#[test]
fn a_restriction_under_an_unknown_key_refuses_the_run_in_every_layer() {
    let text = r#"{"permissions": {"denyList": ["Edit"]}}"#;
    let words = "permissions.denyList is not a setting, and what it restricts would be lost; \
        write permissions.deny";
    for file in [
        "../home/.config/bingo/settings.json",
        ".bingo/settings.json",
        ".bingo/settings.local.json",
    ] {
        let bench = Workbench::new();
        bench.file(file, text);
        bench.ask(&[]).fails("INVALID_INPUT", words);
    }
    let bench = Workbench::new();
    bench
        .ask(&["--settings", text])
        .fails("INVALID_INPUT", words);
    let repeated = r#"{"sandbox": "workspace", "sandbox": "off"}"#;
    bench
        .ask(&["--settings", repeated])
        .fails("INVALID_INPUT", "sandbox is given again");
}

#[test]
fn another_programs_keys_in_mcp_json_refuse_nothing() {
    let bench = Workbench::new();
    let server = json!({"command": "db", "disabledTools": ["drop"]});
    bench.file(
        ".mcp.json",
        json!({"mcpServers": {"db": server}}).to_string(),
    );
    bench.ask(&[]).says("ok");
}

#[test]
fn a_servers_unset_variables_are_named_and_its_secrets_are_not() {
    let server = json!({
        "command": "true",
        "args": ["${NO_ARGUMENT}", "${HOME}", "${NO_LEVEL:-1}"],
        "env": {"A": "hush ${NO_TOKEN}", "B": "${NO_TOKEN}", "C": "${hush!}"},
    });
    let config = json!({"mcpServers": {"db": server}}).to_string();
    for command in [["-p", "go"], ["mcp", "list"]] {
        let done = Workbench::new().bingo(&[&command[..], &["--mcp-config", &config]].concat());
        let warned = done.err.split("the variable ").skip(1);
        let names: Vec<&str> = warned.filter_map(|it| it.split(' ').next()).collect();
        assert_eq!(names, ["NO_ARGUMENT", "NO_TOKEN"], "{done:?}");
        assert!(!done.err.contains("hush"), "{done:?}");
    }
}

#[test]
fn only_a_restriction_that_can_match_no_tool_gets_a_notice() {
    let permissions = json!({
        "allow": ["WebSearch"],
        "ask": ["Zed*", "Task", "Gr*", "Ba*(rm:*)"],
        "deny": ["Terminal(rm:*)", "mcp__db", "mcp__*__drop", "*delete*", "StructuredOutput"],
    });
    let settings = json!({"permissions": permissions}).to_string();
    let done = Workbench::new().ask(&["--settings", &settings]);
    done.says("ok");
    let notices = done.err.lines();
    let rules: Vec<&str> = notices
        .filter_map(|line| line.strip_prefix("[notice] code=UNKNOWN_TOOL msg=the rule "))
        .filter_map(|rest| rest.split(' ').next())
        .collect();
    assert_eq!(rules, ["Ba*(rm:*)", "Terminal(rm:*)", "Zed*"]);
}

#[test]
fn a_models_alias_is_shown_with_its_source() {
    let shown = Workbench::new().bingo(&["config", "--model", "opus"]).out;
    let line = shown
        .lines()
        .find(|it| it.starts_with("model = \"claude-opus"));
    assert!(line.is_some_and(|it| it.ends_with("# --model")), "{shown}");
}
