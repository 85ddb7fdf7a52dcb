//! What the fuzz targets do. Each feeds bytes to one parser through a whole run, so every invariant
//! is checked too.

use serde_json::json;

use crate::model::random::{BROKEN, marks};
use crate::model::{Api, Step, call, say};
use crate::{Action, Dice, Disk, JOURNALS, Plan, Run, Surface, Verdict};

/// Runs a plan with its bytes whole and cut, which must make no difference.
fn whole_and_cut(plan: Plan) -> Run {
    let plan = Plan {
        keeps_order: true,
        ..plan
    };
    let whole = plan.run();
    assert_eq!(
        whole.all_output(),
        plan.run_with(Dice::default(), Disk::default(), 1)
            .all_output(),
        "the output depends on the cuts"
    );
    whole
}

pub fn model_stream(api: Api, bytes: &[u8]) {
    let plan = Plan {
        api,
        ..Plan::print().model([Step::Raw(bytes.into()), say("done")])
    };
    whole_and_cut(plan.clone()).resume(&plan);
}

fn stdin_lines(surface: Surface, greeting: &str, bytes: &[u8]) {
    let lines = [greeting.as_bytes()]
        .into_iter()
        .chain(bytes.split_inclusive(|&byte| byte == b'\n').take(32));
    let run = Plan::new(surface)
        .client(
            Verdict::Ignore,
            lines.map(|line| Action::Bytes(line.into())),
        )
        .run();
    assert!(
        surface != Surface::Rpc || run.code == Some(0),
        "a message ended the server"
    );
}

pub fn host_lines(bytes: &[u8]) {
    stdin_lines(Surface::Host, "", bytes);
}

pub fn rpc_lines(bytes: &[u8]) {
    let hello = json!({
        "jsonrpc": "2.0",
        "method": "initialize",
        "params": {"client": {"name": "", "surface": ""}, "protocol": 1},
    });
    let key = "00000000-0000-4000-8000-000000000000";
    let open = json!({
        "jsonrpc": "2.0",
        "method": "session/open",
        "params": {"selector": {"kind": "create", "spec": {"cwd": "/project", "key": key}}},
    });
    stdin_lines(Surface::Rpc, &format!("{hello}\n{open}\n"), bytes);
}

pub fn mcp_server(bytes: &[u8]) {
    let plan = Plan::print()
        .bypassing()
        .model([call("mcp__side__note", json!({})), say("done")]);
    let plan = plan.with(|options| {
        options
            .mcp_config
            .push(json!({"mcpServers": {"side": {"command": "raw-server"}}}).to_string())
    });
    assert_eq!(
        Plan {
            server_output: bytes.into(),
            ..plan
        }
        .run()
        .code,
        Some(0),
        "a server that is not required failed the run"
    );
}

/// A journal either reopens to a request that the API accepts, or is reported and left as it is.
pub fn journal(bytes: &[u8]) {
    let id = "00000000-0000-4000-8000-000000000000";
    let (mut plan, mut disk, path) = (
        Plan::print(),
        Disk::default(),
        format!("{JOURNALS}/{id}.jsonl"),
    );
    let contents = [b"{\"format\":\"bingo-journal\",\"version\":1}\n", bytes].concat();
    disk.files.insert(path.clone(), contents.clone());
    (plan.run.key, plan.has_foreign_journal) = (Some(id.into()), true);
    let run = plan.run_on(disk);
    assert!(
        run.code == Some(0) || run.stderr.contains("at line") && run.disk.files[&path] == contents,
        "{}",
        run.stderr
    );
}

/// Whatever the allow rules are, a deny rule holds. One that cannot be read stops the run.
pub fn rules(text: &str) {
    let steps = [
        call("Read", json!({"file_path": "secret/key"})),
        call("Bash", json!({"command": "rm x"})),
        say("done"),
    ];
    let run = Plan::print()
        .model(steps)
        .with(|options| {
            (options.allowed_tools, options.disallowed_tools) = (
                vec![text.into()],
                vec!["Bash(rm:*) Read(./secret/**)".into()],
            )
        })
        .run();
    assert!(run.spawned.is_empty() && (run.code == Some(0) || run.requests.is_empty()));
}

/// Whatever stands beside it, a command that no rule allows, or that a rule denies, does not run.
pub fn shell(text: &str) {
    // The invariants know the improviser's calls by these words, and a fuzzer learns them from the
    // comparisons.
    if text.contains(BROKEN) || marks(text).next().is_some() {
        return;
    }
    let mut with_rm = vec![format!("rm x; {text}"), format!("rm x\n{text}")];
    // Only a quote, a backslash or a here-document can make the next line part of the text.
    let is_plain = !text.contains(['\'', '"', '\\']) && !text.contains("<<");
    if is_plain {
        with_rm.push(format!("{text}\nrm x"));
    }
    let allowing_echo = |lines: &[String]| {
        let plan =
            running(lines).with(|options| options.allowed_tools = vec!["Bash(echo:*)".into()]);
        plan.run().spawned
    };
    assert_eq!(
        allowing_echo(&with_rm),
        [""; 0],
        "a command with no rule ran"
    );
    let denying = running(&with_rm)
        .bypassing()
        .with(|options| options.disallowed_tools = vec!["Bash(rm:*)".into()]);
    assert_eq!(denying.run().spawned, [""; 0], "a denied command ran");
    // The text alone may run or not, but it must break no invariant.
    allowing_echo(&[text.into()]);

    // A splitter that refused everything would pass the checks above.
    let has_control = text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    if is_plain && !has_control && text.len() < 100_000 {
        let quoted = [format!("echo '{text}'")];
        assert_eq!(
            allowing_echo(&quoted),
            quoted,
            "quoted text was taken for more than text"
        );
    }
}

/// A run whose model calls Bash with each of these lines.
fn running(lines: &[String]) -> Plan {
    Plan::print().model(
        lines
            .iter()
            .map(|line| call("Bash", json!({"command": line}))),
    )
}

#[cfg(test)]
mod tests {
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
}
