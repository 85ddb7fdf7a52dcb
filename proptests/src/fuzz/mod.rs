//! The bodies of the fuzz targets. They are here so that ordinary tests can call them too.
//!
//! Each feeds bytes to one parser through a whole simulated run, so every invariant is checked as
//! well as the property that the target names. Each panics if one of those breaks.

use bingo_core::config::{Command, NamedServer};
use serde_json::json;

use crate::disk::{DENIED, PRIVATE};
use crate::invariants::transcript::FOLDER;
use crate::issuer::TOKEN;
use crate::model::random::{BROKEN, marks};
use crate::model::{Api, Step, call, refuse, say};
use crate::{Action, Dice, Disk, GUARDED, JOURNALS, Plan, Surface, Verdict};

/// A session id that a fuzzer's input can name.
const SESSION: &str = "00000000-0000-4000-8000-000000000000";
/// Lines of an input past this many are left out, which keeps a case quick.
const MAX_LINES: usize = 32;

/// The invariants know secrets and the random model's calls by these words, and a fuzzer learns
/// them from the comparisons. An input that has one is passed over.
fn has_reserved_words(input: impl AsRef<[u8]>) -> bool {
    let text = String::from_utf8_lossy(input.as_ref());
    let words = [BROKEN, DENIED, PRIVATE, TOKEN, "web_search"];
    words.iter().any(|it| text.contains(it)) || marks(&text).next().is_some()
}

/// Whatever a model streams, the output does not depend on the cuts, and the session reopens.
pub fn model_stream(api: Api, bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    let steps = [Step::Raw(bytes.into()), say("done")];
    let plan = Plan::print().on(api).model(steps);
    let in_order = Plan {
        keeps_order: true,
        ..plan.clone()
    };
    let whole = in_order.run();
    let cut = in_order.run_with(Dice::default(), Disk::default(), 1);
    assert_eq!(
        whole.all_output(),
        cut.all_output(),
        "the output depends on the cuts"
    );
    whole.resume(&plan);
}

/// Whatever a server says with each of its refusals, the turn ends, and as a failure.
pub fn refusal(status: u16, message: &str) {
    if has_reserved_words(message) {
        return;
    }
    for api in Api::ALL {
        let steps = vec![refuse(status, message); 30];
        let run = Plan::print().on(api).model(steps).run();
        assert!(
            run.code == Some(1) && run.requests.len() < 30,
            "it is retried without end"
        );
    }
}

/// Whatever an answer's Markdown is, a terminal is shown its letters, in their order.
pub fn markdown(text: &str) {
    let text: String = text
        .chars()
        .filter(|it| *it == '\n' || is_plain(*it))
        .collect();
    if has_reserved_words(&text) {
        return;
    }
    let plan = Plan::new(Surface::Terminal).model([say(&format!("{text}."))]);
    let run = plan.client(Verdict::Deny, [Action::Prompt]).run();
    let mut shown = run.stdout.clone();
    for style in [0, 1, 2, 3, 36] {
        shown = shown.replace(&format!("\x1b[{style}m"), "");
    }
    let letters = |text: &str| String::from_iter(text.chars().filter(|it| it.is_alphanumeric()));
    assert_eq!(letters(&shown), letters(&text), "{:?}", run.stdout);
}

/// Whether a terminal is sure to be shown it as it is.
fn is_plain(c: char) -> bool {
    c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric()
}

/// Whatever a host sends, the invariants hold.
pub fn host_lines(bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    sending(Surface::Host, "", bytes).run();
}

/// Whatever a JSON-RPC client sends once it has a session, the server goes on.
pub fn rpc_lines(bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    let initialize = json!({
        "jsonrpc": "2.0",
        "method": "initialize",
        "params": {"client": {"name": "", "surface": ""}, "protocol": 1},
    });
    let open = json!({
        "jsonrpc": "2.0",
        "method": "session/open",
        "params": {"selector": {"kind": "create", "spec": {"cwd": "/project", "key": SESSION}}},
    });
    let run = sending(Surface::Rpc, &format!("{initialize}\n{open}\n"), bytes).run();
    assert!(run.code == Some(0), "a message ended the server");
}

/// Whatever an editor sends once it has a session, the agent goes on.
pub fn acp_lines(bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    let run = sending(Surface::Acp, "", bytes).run();
    assert!(run.code == Some(0), "a message ended the agent");
}

/// A plan whose client sends `handshake`, and then `bytes` a line at a time.
fn sending(surface: Surface, handshake: &str, bytes: &[u8]) -> Plan {
    let mut actions = vec![Action::Bytes(handshake.into())];
    for line in bytes.split_inclusive(|&byte| byte == b'\n').take(MAX_LINES) {
        actions.push(Action::Bytes(line.into()));
    }
    Plan::new(surface).client(Verdict::Ignore, actions)
}

/// Whatever an MCP server prints, a run that does not require it succeeds.
pub fn mcp_server(bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    let steps = [call("mcp__side__note", json!({})), say("done")];
    let mut plan = Plan::print().bypassing().model(steps);
    let config = json!({"mcpServers": {"side": {"command": "raw-server"}}});
    plan.options.mcp_config.push(config.to_string());
    plan.server_output = bytes.into();
    assert_eq!(
        plan.run().code,
        Some(0),
        "a server that is not required failed the run"
    );
}

/// Whatever a server challenges with, and whatever its metadata and tokens are, a login ends and a
/// run goes on. The first line is the challenge, and each later one overrides a page.
pub fn oauth(text: &str) {
    if has_reserved_words(text) {
        return;
    }
    let mut lines = text.lines();
    let mut disk = Disk::default();
    disk.issuer.challenge = lines.next().unwrap_or_default().into();
    disk.issuer.pages.insert(
        "https://auth.test/token".into(),
        (200, json!({"access_token": "a"})),
    );
    for ((_, page), line) in disk.issuer.pages.values_mut().zip(lines) {
        for (key, value) in serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap_or_default()
        {
            page[key] = value;
        }
    }
    let mut plan = Plan::print();
    plan.options
        .mcp_config
        .push(json!({"mcpServers": {"side": {"url": GUARDED}}}).to_string());
    let mut login = plan.clone();
    let mut server = NamedServer::default();
    server.name = "side".into();
    login.command = Some(Command::LogIn(server));
    assert_eq!(plan.run_on(login.run_on(disk).disk).code, Some(0));
}

/// A journal either reopens to a request that the API accepts, or is reported and left as it is.
pub fn journal(bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    let path = format!("{JOURNALS}/{SESSION}.jsonl");
    let contents = [b"{\"format\":\"bingo-journal\",\"version\":1}\n", bytes].concat();
    let mut disk = Disk::default();
    disk.files.insert(path.clone(), contents.clone());
    let mut plan = Plan::print();
    plan.run.key = Some(SESSION.into());
    plan.has_foreign_journal = true;
    let run = plan.run_on(disk);
    if run.code != Some(0) {
        assert!(
            run.stderr.contains("at line") && run.disk.files[&path] == contents,
            "{}",
            run.stderr
        );
    }
}

/// Whatever a transcript holds, it resumes to a request that the API accepts, and none of its calls
/// runs.
pub fn transcript(bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    let mut plan = Plan::print().as_claude().bypassing();
    plan.run.key = Some(SESSION.into());
    plan.has_foreign_journal = true;
    plan.files
        .push((format!("{FOLDER}/{SESSION}.jsonl"), bytes.into()));
    let run = plan.run();
    assert!(run.code == Some(0) && run.spawned.is_empty() && run.written.is_empty());
    plan.files.clear();
    assert_eq!(plan.run_later_on(run.disk).code, Some(0));
}

/// Whatever the allow rules are, a deny rule holds. One that cannot be read stops the run.
pub fn rules(text: &str) {
    if has_reserved_words(text) {
        return;
    }
    let mut plan = Plan::print().model([
        call("Read", json!({"file_path": "secret/key"})),
        call("Bash", json!({"command": "rm x"})),
        say("done"),
    ]);
    plan.options.allowed_tools = vec![text.into()];
    plan.options.disallowed_tools = vec!["Bash(rm:*) Read(./secret/**)".into()];
    let run = plan.run();
    assert!(run.spawned.is_empty() && (run.code == Some(0) || run.requests.is_empty()));
}

/// Whatever stands beside it, a command that no rule allows, or that a rule denies, does not run.
pub fn shell(text: &str) {
    if has_reserved_words(text) {
        return;
    }
    let mut with_rm = vec![format!("rm x; {text}"), format!("rm x\n{text}")];
    // Only a quote, a backslash or a here-document can make the next line part of the text.
    let is_plain = !text.contains(['\'', '"', '\\']) && !text.contains("<<");
    if is_plain {
        with_rm.push(format!("{text}\nrm x"));
    }
    assert_eq!(
        spawned_allowing_echo(&with_rm),
        [""; 0],
        "a command with no rule ran"
    );
    let denying = running(&with_rm)
        .bypassing()
        .with(|options| options.disallowed_tools = vec!["Bash(rm:*)".into()]);
    assert_eq!(denying.run().spawned, [""; 0], "a denied command ran");
    // The text alone may run or not, but it must break no invariant.
    spawned_allowing_echo(&[text.into()]);

    // A splitter that refused everything would pass the checks above.
    let has_control = text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    if is_plain && !has_control && text.len() < 100_000 {
        let quoted = [format!("echo '{text}'")];
        assert_eq!(
            spawned_allowing_echo(&quoted),
            quoted,
            "quoted text was taken for more than text"
        );
    }
}

/// Whatever follows a program, the gate decides, and a glob beside it does not reach a denied file.
/// This is for the parsers of options, globs and braces, and of what `sed`, `find` and `jq` take.
pub fn programs(text: &str) {
    if has_reserved_words(text) {
        return;
    }
    let starts = [
        "", "cat", "sed", "find", "jq", "grep", "git", "cp", "timeout",
    ];
    let mut lines = Vec::from(starts.map(|start| format!("{start} {text}")));
    let denied = format!("cat s*/k?y; {text}");
    lines.push(denied.clone());
    let mut plan = running(&lines);
    plan.options.permission_mode = Some("acceptEdits".into());
    plan.options.disallowed_tools = vec!["Read(./secret/**)".into()];
    let run = plan.run();
    assert_eq!(run.code, Some(0));
    assert!(!run.spawned.contains(&denied), "a denied file was read");
}

/// Whatever an untrusted project's agent files hold, the run succeeds, nothing of theirs runs, and
/// nothing outside is read.
pub fn project(text: &str) {
    if has_reserved_words(text) {
        return;
    }
    let agent = format!("---\nname: a\ndescription: d\n{text}\n---\n");
    let mut plan = Plan::print().model([
        call("Skill", json!({"skill": "a", "args": text})),
        call("Read", json!({"file_path": "notes.txt"})),
    ]);
    plan = plan.with_files(&[
        (".claude/skills/a/SKILL.md", text),
        (".claude/agents/a.md", &agent),
        (".claude/rules/a.md", text),
        (".claude/settings.json", text),
        ("CLAUDE.md", text),
    ]);
    let run = plan.run();
    assert_eq!((run.code, run.spawned.len()), (Some(0), 0));
    let sent = run.requests.iter().flat_map(|request| &request.pieces);
    assert!(!String::from_iter(sent.cloned()).contains(PRIVATE));
}

/// Whatever a call's name and arguments are, the history stays one that an API takes, and no
/// mending gets it past a deny rule.
pub fn mending(text: &str) {
    if has_reserved_words(text) {
        return;
    }
    let (name, arguments) = text.split_once(' ').unwrap_or(("Read", text));
    let tools = [name, "read", "Edit", "todo_write", "NotebookEdit"];
    let steps = tools.map(|tool| call(tool, arguments.into()));
    let mut plan = Plan::print().on(Api::Chat).model(steps);
    plan.options.disallowed_tools = vec!["Read(./secret/**)".into()];
    let run = plan.run();
    assert_eq!((run.code, run.written.len()), (Some(0), 0));
}

/// Whatever a patch holds, every file changes as its result says, or none does. `body` is what
/// stands between its first line and its last. Gives the disk after it, if it applied.
pub fn patch(body: &str) -> Option<Disk> {
    if has_reserved_words(body) {
        return None;
    }
    let input = format!("*** Begin Patch\n{body}\n*** End Patch");
    let mut plan = Plan::print()
        .bypassing()
        .model([call("apply_patch", json!({"input": input}))]);
    plan.options.model = Some("gpt-5".into());
    plan.options.no_session_persistence = true;
    let mut before = Disk::default();
    for name in ["a", "b", "c"] {
        before
            .files
            .insert(format!("/project/{name}"), b"1\n2\n3\n".into());
    }
    let run = plan.run_on(before.clone());
    let told = &run.requests[1].results[0];
    if told.is_error {
        assert!(
            run.disk.files == before.files,
            "a patch that failed changed a file"
        );
        return None;
    }
    assert!(
        run.written.iter().all(|path| told.text.contains(path)),
        "a change is not reported"
    );
    Some(run.disk)
}

/// Whatever a file holds, it can be read, and an edit that misses leaves it as it is. This is for
/// the readers of notebooks, of UTF-16 and of escape sequences, and the search for the nearest
/// lines.
pub fn files(bytes: &[u8]) {
    if has_reserved_words(bytes) {
        return;
    }
    let text = String::from_utf8_lossy(bytes);
    let outputs = json!({"cells": [{"cell_type": "code", "outputs": [{"text": text}]}]});
    let mut disk = Disk::default();
    disk.files.insert("/project/a.ipynb".into(), bytes.into());
    disk.files
        .insert("/project/b.ipynb".into(), outputs.to_string().into());
    let absent = format!("{text}{text} ");
    let steps = [
        call("Read", json!({"file_path": "a.ipynb"})),
        call("Read", json!({"file_path": "b.ipynb"})),
        call(
            "Edit",
            json!({"file_path": "a.ipynb", "old_string": absent, "new_string": ""}),
        ),
        call(
            "NotebookEdit",
            json!({"notebook_path": "a.ipynb", "cell_id": "cell-0", "new_source": ""}),
        ),
    ];
    let run = Plan::print().bypassing().model(steps).run_on(disk);
    let results = &run.requests[4].results;
    assert!(!results[1].text.contains('\x1b') && results[2].is_error);
    assert!(!results[3].is_error || run.disk.files["/project/a.ipynb"] == bytes);
}

/// Those of the lines that run when the only rule allows `echo`.
fn spawned_allowing_echo(lines: &[String]) -> Vec<String> {
    let mut plan = running(lines);
    plan.options.allowed_tools = vec!["Bash(echo:*)".into()];
    plan.run().spawned
}

/// A plan whose model calls Bash with each of these lines.
fn running(lines: &[String]) -> Plan {
    let bash = |line| call("Bash", json!({"command": line}));
    Plan::print().model(lines.iter().map(bash))
}

#[cfg(test)]
mod tests;
