//! `--otel`, against a collector on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread;

use bingo_proptests::model::{call, refuse, say};
use serde_json::{Value, json};

use crate::workbench::{Done, Workbench};

/// Runs a turn with a retry, a subagent and a denial. Gives it with the head and the body of its
/// export.
pub(crate) fn traced(bench: &Workbench, variables: &str, status: u16) -> (Done, String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let collector = thread::spawn(move || {
        let mut socket = BufReader::new(listener.accept().unwrap().0);
        let lines = socket.by_ref().lines().map_while(Result::ok);
        let head = String::from_iter(lines.take_while(|it| !it.is_empty()).map(|it| it + "\n"));
        let length = head
            .to_lowercase()
            .split("content-length: ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .parse();
        let mut body = String::new();
        socket
            .by_ref()
            .take(length.unwrap())
            .read_to_string(&mut body)
            .unwrap();
        write!(
            socket.get_mut(),
            "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n"
        )
        .unwrap();
        (head, body)
    });
    let agent = call(
        "Agent",
        json!({"description": "private", "prompt": "private"}),
    );
    let denied = call("Bash", json!({"command": "touch private"}));
    bench.script([
        refuse(500, "private"),
        agent,
        denied,
        call("private", json!({})),
        say("private"),
    ]);
    let done = bench.sh(&format!(
        "OTEL_EXPORTER_OTLP_ENDPOINT={url} {variables} bingo --otel -p private"
    ));
    let (head, body) = collector.join().unwrap();
    (done, head, body)
}

#[test]
fn a_turn_is_one_tree_of_spans_with_no_content() {
    let variables = "OTEL_EXPORTER_OTLP_HEADERS='x-key=a%20b, y=c' OTEL_SERVICE_NAME=nightly";
    let (done, head, body) = traced(&Workbench::new(), variables, 200);
    assert!(done.code == 0 && !done.err.contains("OTEL"), "{done:?}");
    assert!(
        head.starts_with("POST /v1/traces ") && head.contains("x-key: a b\n"),
        "{head}"
    );
    assert!(body.contains("nightly") && !body.contains("private"));
    let body: Value = serde_json::from_str(&body).unwrap();
    let spans = body["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap();
    let mut line = vec![
        spans
            .iter()
            .find(|it| it["name"] == "execute_tool Bash")
            .unwrap(),
    ];
    while let Some(parent) = spans
        .iter()
        .find(|it| it["spanId"] == line[line.len() - 1]["parentSpanId"])
    {
        line.push(parent);
    }
    let names = Vec::from_iter(line[1..].iter().map(|it| &it["name"]));
    assert_eq!(
        names,
        [
            "invoke_agent subagent",
            "execute_tool Agent",
            "invoke_agent bingo"
        ]
    );
    assert_eq!((spans.len(), &line[0]["status"]["code"]), (11, &json!(2)));
}

#[test]
fn a_collector_that_refuses_or_is_silent_costs_a_notice_and_an_unsampled_turn_nothing() {
    let bench = Workbench::new();
    let (done, ..) = traced(&bench, "", 503);
    assert!(done.code == 0 && done.err.contains("status 503"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "OTEL_EXPORTER_OTLP_ENDPOINT=http://{}",
        silent.local_addr().unwrap()
    );
    let ask = |variable: &str| bench.sh(&format!("{url} {variable} bingo --otel -p go"));
    assert!(ask("OTEL_EXPORTER_OTLP_TIMEOUT=50").err.contains("in time"));
    assert_eq!(
        ask(&format!("TRACEPARENT=00-{:032}-{:016}-00", 1, 1)).err,
        ""
    );
}
