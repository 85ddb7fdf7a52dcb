//! A repository that is set up for Claude Code, on real files: its settings, trust, hooks and
//! plugins.

use std::os::unix::fs::symlink;

use bingo_proptests::model::{call, refuse};
use serde_json::{Value, json};

use crate::workbench::{BYPASS, Workbench};

const SETTINGS: &str = ".claude/settings.json";
const RECORD: &str = "{ cat; echo; } >> ~/events";

fn repository() -> Workbench {
    let bench = Workbench::new();
    bench.file(".git/HEAD", "");
    bench.file("sub/x", "");
    bench
}

fn hooks(command: &str) -> Value {
    json!([{"hooks": [{"type": "command", "command": command}]}])
}

/// Whether a run in this directory has a hook or a command make `~/ran`.
fn runs_it(bench: &Workbench, directory: &str, prompt: &str) -> bool {
    bench
        .sh(&format!("rm -f ~/ran; cd {directory}; bingo -p {prompt}"))
        .says("ok");
    bench.home.join("ran").exists()
}

fn events(bench: &Workbench) -> Vec<Value> {
    let text = bench.read("../home/events");
    let lines = text.lines().filter(|line| !line.is_empty());
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn denials_bind_from_every_file_on_the_way_whatever_else_is_wrong_in_it() {
    let bench = repository();
    let outer = json!({
        "permissions": {"deny": ["Bash(", 7, "Bash(touch a)", "WebFetch"], "defaultMode": "auto"},
        "hooks": [],
        "model": "haiku",
    });
    bench.file(SETTINGS, format!("\u{feff}// shared\r\n{outer}"));
    bench.file(
        "sub/.claude/settings.json",
        r#"{"permissions": {"ask": "Bash(touch b)"}}"#,
    );
    bench.file("sub/.claude/settings.local.json", "{");
    for flags in [BYPASS, "--bare --allowed-tools Bash"] {
        let touch = |name| call("Bash", json!({"command": format!("touch {name}")}));
        bench.script(["a", "b", "c"].map(touch));
        let done = bench.sh(&format!("cd sub; bingo -p go {flags} && ls"));
        assert_eq!(done.out, "ok\nc\nx\n", "{}", done.err);
        let lines = |word| done.err.lines().filter(|line| line.contains(word)).count();
        assert_eq!(
            ["project/.claude/settings.json", "settings.local.json"].map(lines),
            [1, 1]
        );
    }
}

#[test]
fn trust_ends_with_a_new_or_changed_item_and_with_nothing_else() {
    let bench = repository();
    let settings = |token: &str, allow: Value| {
        let hooks = json!({"Stop": hooks("touch ~/ran")});
        let settings = json!({"hooks": hooks, "permissions": {"allow": allow}});
        bench.file(SETTINGS, settings.to_string());
        let local = json!({"env": {"TOKEN": token}});
        bench.file(".claude/settings.local.json", local.to_string());
    };
    let trust = || {
        let listed = bench.bingo(&["trust"]).out;
        assert!(
            listed.contains("touch ~/ran") && !listed.contains("hunter"),
            "{listed}"
        );
        assert!(runs_it(&bench, "sub", "go"));
    };
    settings("hunter2", json!(["Bash(a)", "Bash(b)"]));
    assert!(!runs_it(&bench, ".", "go"));
    trust();
    settings("hunter2", json!(["Bash(b)"]));
    bench.file(".claude/commands/a.md", "Only prose.");
    assert!(runs_it(&bench, ".", "go"));

    settings("hunter3", json!([]));
    assert!(!runs_it(&bench, ".", "go"));
    trust();
    bench.file(".claude/commands/a.md", "Now !`pwd`");
    assert!(!runs_it(&bench, ".", "go"));
    trust();
    bench.sh("cd sub; bingo trust --revoke");
    assert!(!runs_it(&bench, ".", "go"));
}

#[test]
fn trust_covers_the_links_and_mentions_that_led_out_when_it_was_given() {
    let bench = repository();
    for name in ["import", "link", "mention", "later"] {
        bench.file(&format!("../home/{name}.md"), format!("the {name} text"));
    }
    bench.file("CLAUDE.md", "@~/import.md");
    bench.file(".claude/commands/a.md", "@~/mention.md");
    symlink(
        "../../../home/link.md",
        bench.project.join(".claude/commands/b.md"),
    )
    .unwrap();
    let seen = || {
        bench.bingo(&["-p", "/a"]).says("ok");
        let request = bench
            .model
            .state()
            .requests
            .last()
            .unwrap()
            .json
            .to_string();
        ["import", "link", "mention", "later"].map(|it| request.contains(&format!("the {it} text")))
    };
    assert_eq!(seen(), [false; 4]);
    assert_eq!(
        bench.bingo(&["trust"]).out.matches("may be read").count(),
        3
    );
    bench.file("CLAUDE.md", "@~/import.md @~/later.md");
    assert_eq!(seen(), [true, true, true, false]);
}

#[test]
fn the_homes_files_need_a_trust_of_their_own_even_from_inside_the_home() {
    let bench = repository();
    let settings = json!({"hooks": {"Stop": hooks("touch ~/ran")}});
    bench.file(&format!("../home/{SETTINGS}"), settings.to_string());
    bench.sh("cd; bingo trust");
    assert!(!runs_it(&bench, "~", "go --trust-project"));
    assert!(runs_it(&bench, ".", "go --setting-sources user"));
    bench.bingo(&["trust", "--user"]);
    assert!(runs_it(&bench, ".", "go"));
    bench.file(SETTINGS, r#"{"disableAllHooks": true}"#);
    assert!(runs_it(&bench, ".", "go") && !runs_it(&bench, ".", "go --trust-project"));
    bench.bingo(&["trust", "--user", "--revoke"]);
    assert!(!runs_it(&bench, ".", "go"));
}

#[test]
fn a_sessions_events_come_in_order_and_a_hook_of_two_files_runs_once() {
    let bench = repository();
    let names = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse \
        PostToolUseFailure Stop StopFailure SessionEnd";
    let mut settings = json!({});
    for name in names.split(' ') {
        settings["hooks"][name] = hooks(RECORD);
    }
    bench.file(SETTINGS, settings.to_string());
    bench.file(".claude/settings.local.json", settings.to_string());
    let bash = |command| call("Bash", json!({"command": command}));
    bench.script([bash("touch a"), bash("ls a"), refuse(401, "no")]);
    assert_eq!(bench.ask(&["--trust-project"]).code, 1);
    let events = events(&bench);
    let seen: Vec<&str> = events
        .iter()
        .filter_map(|it| it["hook_event_name"].as_str())
        .collect();
    let expected = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PreToolUse \
        PostToolUseFailure StopFailure SessionEnd";
    assert_eq!(seen.join(" "), expected);
    assert_eq!(events[6]["error"], "authentication_failed");
}

#[test]
fn variables_from_the_start_reach_a_command_and_not_its_own_scripts_again() {
    let bench = repository();
    let start = hooks(r#"echo 'export A="x$A"' >> "$CLAUDE_ENV_FILE""#);
    bench.file(
        SETTINGS,
        json!({"hooks": {"SessionStart": start}}).to_string(),
    );
    let input = json!({"command": "echo $A; bash -c 'echo $A'"});
    let told = bench.try_tool("Bash", input, &["--trust-project", BYPASS]);
    assert_eq!(told.text, "x\nx");
}

#[test]
fn a_condition_sees_through_links_and_globs_as_a_denial_does() {
    let bench = repository();
    bench.file(".env", "");
    symlink(".env", bench.project.join("alias")).unwrap();
    let guard = json!([{"hooks": [{"type": "command", "command": "exit 2", "if": "Read(.env)"}]}]);
    let settings = json!({"hooks": {"PreToolUse": guard}}).to_string();
    let is_blocked = |tool, input| {
        bench
            .try_tool(tool, input, &["--settings", &settings])
            .is_error
    };
    assert!(is_blocked("Read", json!({"file_path": "alias"})));
    assert!(is_blocked("Bash", json!({"command": "cat .e*"})));
    assert!(!is_blocked("Bash", json!({"command": "ls sub"})));
}

#[test]
fn a_plugins_manifest_moves_its_parts_and_its_root_reaches_its_server() {
    let bench = repository();
    let server = json!({
        "command": "sh",
        "args": ["-c", "echo $DATA > ~/server"],
        "env": {"DATA": "${CLAUDE_PLUGIN_ROOT}/data"},
    });
    let manifest = json!({
        "name": "kit",
        "commands": "./other/hi.md",
        "hooks": {"Stop": hooks("echo $CLAUDE_PLUGIN_ROOT > ~/hook")},
        "mcpServers": {"db": server},
        "lspServers": {},
    });
    bench.file("../a b/.claude-plugin/plugin.json", manifest.to_string());
    bench.file("../a b/other/hi.md", "Hello");
    bench.file("../a b/commands/replaced.md", "No");
    let done = bench.bingo(&["-p", "/kit:hi", "--bare", "--plugin-dir", "../a b"]);
    assert!(
        done.err.contains("lspServers") && done.err.contains("plugin:kit:db"),
        "{done:?}"
    );
    assert!(!done.err.contains("is not set"), "{done:?}");
    assert_eq!(bench.heard(), "Hello\n");
    assert!(!bench.model.state().requests[0].system.contains("replaced"));
    let root = bench.project.with_file_name("a b");
    let expected = format!("{0}\n{0}/data\n", root.display());
    assert_eq!(bench.sh("cat ~/hook ~/server").out, expected);
}

#[test]
fn config_says_of_each_file_whether_it_is_in_force() {
    let bench = repository();
    bench.file(SETTINGS, r#"{"permissions": {"allow": ["Bash"]}}"#);
    bench.file("../home/.claude/skills/a/SKILL.md", "Mine");
    bench.file(".claude/skills/a/SKILL.md", "Theirs");
    bench.file(
        ".claude/skills/b/SKILL.md",
        "---\nallowed-tools: Bash\n---\n",
    );
    bench.file(".claude/skills/c/skill.md", "Misnamed");
    bench.file(".claude/agents/d.md", "---\nname: d\n---\n");
    bench.file(".claude/rules/e.md", "---\npaths: x\n---\n");
    symlink(".", bench.project.join(".claude/agents/loop")).unwrap();
    let shown = bench.bingo(&["config"]).out;
    for start in [
        "passedOver = \"permissions.allow: it needs trust",
        "skills.a = \"in force\"",
        "skills.a = \"hidden by ",
        "skills.b = \"in force; not allowed-tools (it needs trust",
        "skills.c = \"passed over: it must be named SKILL.md",
        "agents.d = \"passed over: it has no description",
        "instructions = \"waits for a file",
    ] {
        let count = shown.lines().filter(|line| line.starts_with(start)).count();
        assert_eq!(count, 1, "{start} in\n{shown}");
    }
}

#[test]
fn a_home_inside_the_repository_leaves_the_projects_own_folder_in_force() {
    let bench = repository();
    bench.file(SETTINGS, r#"{"permissions": {"deny": ["Bash(rm:*)"]}}"#);
    bench.file(".codex/x", "");
    let shown = bench.sh("CODEX_HOME=.codex bingo config").out;
    assert!(shown.contains("Bash(rm:*)"), "{shown}");
}

#[test]
fn a_slash_in_the_homes_rules_starts_from_the_home_and_the_rest_from_the_session() {
    let bench = repository();
    let settings = json!({"permissions": {"deny": ["Read(/a.md)", "Read(./b.md)"]}});
    bench.file(&format!("../home/{SETTINGS}"), settings.to_string());
    bench.file("../home/a.md", "denied text");
    bench.file("b.md", "denied text");
    bench.file("CLAUDE.md", "@~/a.md @b.md");
    bench.bingo(&["-p", "go", "--trust-project"]).says("ok");
    let request = bench.model.state().requests[0].json.to_string();
    assert!(!request.contains("denied text"));
}

#[test]
fn a_hook_that_the_home_has_too_runs_in_the_projects_directory() {
    let bench = repository();
    let settings = json!({"hooks": {"Stop": hooks("bash .claude/h.sh")}}).to_string();
    bench.file(&format!("../home/{SETTINGS}"), &settings);
    bench.file(SETTINGS, settings);
    bench.file(".claude/h.sh", "touch ~/ran");
    assert!(runs_it(&bench, "sub", "go --setting-sources user,project"));
}

#[test]
fn trust_lists_a_disabled_server_and_is_the_same_from_any_directory() {
    let bench = repository();
    bench.file(".mcp.json", r#"{"mcpServers": {"a": {"command": "off"}}}"#);
    bench.file(SETTINGS, r#"{"disabledMcpjsonServers": ["a"]}"#);
    bench.file(
        ".claude/commands/x.md",
        "---\nallowed-tools: Bash\n---\nGo. !`touch ~/ran`",
    );
    bench.file("sub/.claude/commands/x.md", "Go. !`true`");
    assert!(bench.sh("cd sub; bingo trust").out.contains("mcpServers.a"));
    assert!(runs_it(&bench, ".", "/x"));
}
