//! Programs written elsewhere. `interop/install DIR` fetches them; then run
//! `INTEROP=DIR cargo test -- --ignored`.

use std::net::{TcpListener, TcpStream};

use bingo_proptests::model::{call, say};
use serde_json::{Value, json};

use crate::workbench::{BINGO, Done, Live, Workbench, eventually};

/// The path of something that `interop/install` fetched.
fn installed(path: &str) -> String {
    let root = std::env::var("INTEROP").expect("INTEROP names what interop/install filled");
    format!("{root}/{path}")
}

/// The path of one of this repository's own programs.
fn own(name: &str) -> String {
    format!("{}/tests/interop/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Runs a program that uses an SDK, and gives what it printed.
fn drive(bench: &Workbench, interpreter: &str, program: &str) -> Value {
    let link = bench.home.join("bingo-claude");
    std::os::unix::fs::symlink(BINGO, &link).unwrap();
    let arguments = [&own(program), link.to_str().unwrap(), &installed("")];
    let done = Done::from(bench.command(interpreter, &arguments).output().unwrap());
    assert_eq!(done.code, 0, "{}", done.err);
    serde_json::from_str(&done.out).unwrap()
}

/// What the model was told of each of its calls.
fn texts(bench: &Workbench) -> Vec<String> {
    bench.told().into_iter().map(|result| result.text).collect()
}

#[test]
#[ignore = "needs interop/install"]
fn the_python_sdk_runs_on_bingo() {
    let bench = Workbench::new();
    let bash = |command| call("Bash", json!({"command": command}));
    bench.script([
        call("mcp__clock__shout", json!({"word": "noon"})),
        bash("touch asked"),
        bash("rm -r ."),
        say("first"),
        say("second"),
    ]);
    let seen = drive(&bench, &installed("venv/bin/python"), "sdk.py");
    assert_eq!(
        seen,
        json!({"answers": ["first", "second"], "servers": [["clock", "connected"]], "stops": 2})
    );
    assert_eq!(texts(&bench), ["NOON", "rewritten", "not that"]);
    assert_eq!(
        bench.model.state().requests.last().unwrap().json["model"],
        "later"
    );
}

#[test]
#[ignore = "needs interop/install"]
fn the_typescript_sdk_runs_on_bingo() {
    let bench = Workbench::new();
    let agent = call(
        "Agent",
        json!({"description": "d", "prompt": "p", "subagent_type": "poet"}),
    );
    bench.script([
        call("mcp__clock__shout", json!({"word": "noon"})),
        call("mcp__all__echo", json!({"message": "hi"})),
        agent,
        say("a poem"),
        call("StructuredOutput", json!({"n": 3})),
    ]);
    assert_eq!(
        drive(&bench, "node", "sdk.mjs"),
        json!({"value": {"n": 3}, "fromSubagent": true})
    );
    assert_eq!(texts(&bench), ["NOON", "Echo: hi", "a poem"]);
    assert!(
        bench.model.state().requests[3]
            .system
            .starts_with("You write poems.")
    );
}

#[test]
#[ignore = "needs interop/install"]
fn the_official_acp_client_keeps_every_field() {
    let bench = Workbench::new();
    let todos = json!([{"content": "a", "status": "pending", "activeForm": "b"}]);
    let options =
        json!([{"label": "red", "description": "warm"}, {"label": "blue", "description": "cold"}]);
    let questions = json!([{"question": "Which?", "header": "Colour", "options": options}]);
    bench.script([
        call("TodoWrite", json!({"todos": todos})),
        call("Write", json!({"file_path": "a", "content": "one\n"})),
        call("Read", json!({"file_path": "a", "offset": 1})),
        call(
            "Edit",
            json!({"file_path": "a", "old_string": "one", "new_string": "two"}),
        ),
        call("AskUserQuestion", json!({"questions": questions})),
        say("done"),
        call("Bash", json!({"command": "touch never"})),
    ]);
    let updates = "agent_message_chunk available_commands_update config_option_update current_mode_update \
        plan tool_call tool_call_update usage_update user_message_chunk";
    assert_eq!(
        drive(&bench, &installed("venv/bin/python"), "editor.py"),
        json!({
            "reasons": ["end_turn", "cancelled"],
            "sessions": 1,
            "updates": Vec::from_iter(updates.split(' ')),
        })
    );
    assert!(texts(&bench)[4].contains("red"));
}

/// Has the model call a tool of this MCP server, which must succeed, and gives the result.
fn calls_through(bench: &Workbench, server: Value, tool: &str, input: Value) -> String {
    let config = json!({"mcpServers": {"s": server}}).to_string();
    let told = bench.try_tool(
        &format!("mcp__s__{tool}"),
        input,
        &["--mcp-config", &config, "--allowed-tools", "mcp__s"],
    );
    assert!(!told.is_error, "{told:?}");
    told.text
}

/// Starts a server that takes its port from `PORT`, and gives its entry for `mcpServers`.
fn listening(bench: &Workbench, program: &str, arguments: &[&str]) -> (Live, Value) {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let server = Live::start(
        bench
            .command(program, arguments)
            .env("PORT", address.port().to_string()),
    );
    eventually(|| TcpStream::connect(address).ok());
    (
        server,
        json!({"type": "http", "url": format!("http://{address}/mcp")}),
    )
}

#[test]
#[ignore = "needs interop/install"]
fn the_mcp_reference_server_works_over_stdio_and_http() {
    let bench = Workbench::new();
    let program = installed("node_modules/@modelcontextprotocol/server-everything/dist/transports");
    let (_server, remote) = listening(&bench, "node", &[&format!("{program}/streamableHttp.js")]);
    for server in [
        json!({"command": "node", "args": [format!("{program}/stdio.js")]}),
        remote,
    ] {
        assert_eq!(
            calls_through(&bench, server.clone(), "echo", json!({"message": "漢"})),
            "Echo: 漢"
        );
        calls_through(&bench, server, "get-tiny-image", json!({}));
        let sent = bench
            .model
            .state()
            .requests
            .last()
            .unwrap()
            .json
            .to_string();
        assert!(sent.contains("image/png"));
    }
}

#[test]
#[ignore = "needs interop/install"]
fn a_server_on_the_mcp_python_package_works_over_stdio_and_http() {
    let bench = Workbench::new();
    let python = installed("venv/bin/python");
    let (_server, remote) = listening(&bench, &python, &[&own("server.py")]);
    for server in [
        json!({"command": python, "args": [own("server.py")]}),
        remote,
    ] {
        assert_eq!(
            calls_through(&bench, server, "add", json!({"a": 2, "b": 3})),
            "the sum is 5"
        );
    }
}

#[test]
#[ignore = "needs interop/install"]
fn opentelemetrys_own_types_accept_the_spans() {
    let bench = Workbench::new();
    let parent = format!("TRACEPARENT=00-{:032}-{:016}-01", 1, 1);
    bench.file("trace.json", crate::traces::traced(&bench, &parent, 200).2);
    let checked = bench.sh(&format!(
        "{} {} < trace.json",
        installed("venv/bin/python"),
        own("otlp.py")
    ));
    checked.says("11");
}

#[test]
#[ignore = "needs interop/install"]
fn every_job_of_the_temporal_recipe_finishes_though_a_worker_is_killed() {
    let (python, server) = (
        installed("venv/bin/python"),
        installed("temporal/bin/temporal"),
    );
    let done = Workbench::new().sh(&format!("{python} -B {} {server}", own("killed_worker.py")));
    done.says("6 jobs finished, 1 was refused, and no step ran twice");
}
