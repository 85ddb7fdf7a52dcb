//! `bingo serve --stdio`. Every line of every test is checked against the committed schema.

use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call, refuse};
use serde_json::{Value, json};

use crate::workbench::{Live, Workbench};

/// A server that has been initialized, and is sent one request at a time.
struct Client {
    live: Live,
    /// Each request's method, by its id.
    methods: Vec<String>,
}

/// Checks a value against the part of the schema that `pointer` leads to.
fn assert_fits(pointer: &str, value: &Value) {
    let mut schemas = boon::Schemas::new();
    let mut compiler = boon::Compiler::new();
    let document = serde_json::from_str(bingo_core::RPC_SCHEMA).unwrap();
    compiler.add_resource("urn:rpc", document).unwrap();
    let schema = compiler
        .compile(&format!("urn:rpc#{pointer}"), &mut schemas)
        .unwrap();
    assert!(
        schemas.validate(value, schema).is_ok(),
        "{value} does not fit {pointer}"
    );
}

impl Client {
    fn start(bench: &Workbench) -> Client {
        let mut client = Client {
            live: bench.start(&["serve", "--stdio"]),
            methods: Vec::new(),
        };
        client.call(
            "initialize",
            json!({"client": {"name": "test", "surface": "test"}, "protocol": 1}),
        );
        client
    }

    /// Waits for the response, and gives its result or else its error.
    fn call(&mut self, method: &str, params: Value) -> Value {
        let request =
            json!({"jsonrpc": "2.0", "id": self.methods.len(), "method": method, "params": params});
        self.methods.push(method.into());
        self.live.send(&request);
        let mut response = self.live.until(|line| line["id"] == request["id"]);
        let part = if response["error"].is_null() {
            "result"
        } else {
            "error"
        };
        response[part].take()
    }

    /// Gives the new session's id.
    fn create(&mut self, spec: Value) -> Value {
        let selector = json!({"kind": "create", "spec": spec});
        let mut opened = self.call("session/open", json!({"selector": selector}));
        opened["session"].take()
    }

    /// The intent is the prompt's text too.
    fn submit(&mut self, session: &Value, intent: &str) {
        let input = json!({"kind": "text", "text": intent});
        let params = json!({"session": session, "intent": intent, "input": input});
        self.call("session/submit", params);
    }

    /// Reads up to the next event of this type, and gives it.
    fn event(&mut self, kind: &str) -> Value {
        let is_wanted = |line: &Value| line["params"]["event"]["type"] == kind;
        self.live.until(is_wanted)["params"]["event"].take()
    }

    /// Hangs up, and checks the exit code and all that the server wrote.
    fn finish(mut self) {
        assert_eq!(self.live.finish(), Some(0));
        let mut messages = Vec::new();
        for line in &self.live.seen {
            match line {
                Value::Array(batch) => messages.extend(batch),
                message => messages.push(message),
            }
        }
        assert_fits("", &json!(messages));
        for line in &self.live.seen {
            if let Some(id) = line["id"].as_u64()
                && let Some(result) = line.get("result")
            {
                // A JSON pointer writes a slash in a key as `~1`.
                let method = self.methods[id as usize].replace('/', "~1");
                assert_fits(&format!("/methods/{method}/result"), result);
            }
        }
    }
}

#[test]
fn allow_session_stops_the_question_and_a_wrong_kind_of_answer_is_rejected() {
    let bench = Workbench::new();
    let write = |content| {
        call(
            "Write",
            json!({"file_path": "a [1].txt", "content": content}),
        )
    };
    let mut client =
        Client::start(bench.script([refuse(500, "once"), write("one\n"), write("two\n")]));
    let session = client.create(json!({"cwd": "."}));
    client.submit(&session, "go");
    let question = client.event("interactionOpened")["interaction"].take();
    assert!(
        question["kind"]["preview"]["unified"]
            .as_str()
            .unwrap()
            .contains("+one")
    );
    for (answer, outcome) in [
        (json!({"kind": "text", "text": "yes"}), "rejected"),
        (
            json!({"kind": "allowSession", "scope": question["kind"]["sessionScope"]}),
            "applied",
        ),
    ] {
        let params = json!({
            "session": session,
            "intent": outcome,
            "interaction": question["id"],
            "answer": answer,
        });
        client.call("session/answer", params);
        assert_eq!(client.event("intentAck")["outcome"]["kind"], outcome);
    }
    client.event("turnCompleted");
    assert_eq!(bench.read("a [1].txt"), "two\n");
    client.finish();
}

#[test]
fn a_queued_prompt_survives_a_restart_and_an_intent_is_not_carried_out_twice() {
    let bench = Workbench::new();
    let mut client = Client::start(bench.script([Step::Reply(Reply::say("hm"), Ending::Stall)]));
    let session = client.create(json!({
        "cwd": ".",
        "key": "k",
        "model": "own",
        "systemExtra": "extra words",
        "tools": ["Read"],
    }));
    client.submit(&session, "first");
    client.event("itemDelta");
    client.submit(&session, "second");
    assert_eq!(
        client.event("intentAck")["outcome"],
        json!({"kind": "queued", "position": 1})
    );
    client.finish();

    let mut client = Client::start(&bench);
    client.call(
        "session/open",
        json!({"selector": {"kind": "byKey", "key": "k"}}),
    );
    client.event("turnCompleted");
    client.submit(&session, "second");
    assert_eq!(client.event("intentAck")["outcome"]["kind"], "queued");
    client.finish();
    let state = bench.model.state();
    assert_eq!(
        (
            state.requests.len(),
            &state.requests[1].json["model"],
            state.requests[1].tools.len()
        ),
        (2, &json!("own"), 1)
    );
    assert!(state.requests[1].system.ends_with("extra words"));
}

#[test]
fn history_pages_and_the_gateway_tells_of_sessions() {
    let bench = Workbench::new();
    let mut client = Client::start(&bench);
    client.call("gateway/subscribe", json!({}));
    let session = client.create(json!({"cwd": "."}));
    client
        .live
        .until(|line| line["params"]["type"] == "sessionCreated");
    client.submit(&session, "go");
    client.event("turnCompleted");
    let last = client.call(
        "session/history",
        json!({"session": session, "page": {"limit": 1}}),
    );
    let first = client.call(
        "session/history",
        json!({"session": session, "page": {"before": last["next"]}}),
    );
    assert_eq!(
        (
            &last["items"][0]["body"]["text"],
            &first["items"][0]["body"]["kind"],
            first.get("next")
        ),
        (&json!("ok"), &json!("user"), None)
    );
    assert_eq!(
        client.call("session/list", json!({"filter": {"cwd": "."}}))["sessions"][0]["id"],
        session
    );
    for kind in ["models", "providers", "tools"] {
        let catalog = client.call("catalog/read", json!({"kind": kind}));
        assert_eq!(catalog["kind"], kind);
    }
    client.call("session/delete", json!({"session": session}));
    assert_eq!(client.event("sessionClosed")["reason"]["kind"], "deleted");
    client
        .live
        .until(|line| line["params"]["type"] == "sessionRemoved");
    client.finish();
}

#[test]
fn batches_and_notifications_follow_json_rpc() {
    let bench = Workbench::new();
    let mut client = Client::start(&bench);
    let notification = json!({"jsonrpc": "2.0", "method": "no/such"});
    let list = json!({"jsonrpc": "2.0", "id": "a", "method": "session/list"});
    client.live.send(&json!([notification]));
    client.live.send(&json!([list, notification, 7]));
    let batch = client.live.until(|_| true);
    assert_eq!(
        (&batch[0]["id"], &batch[1]["error"]["code"], batch.get(2)),
        (&json!("a"), &json!(-32600), None)
    );
    let too_new = json!({"client": {"name": "", "surface": ""}, "protocol": 2});
    let error = client.call("initialize", too_new);
    assert_eq!(error["data"]["code"], "INVALID_INPUT");
    client.finish();
}

#[test]
fn the_client_in_the_manual_works() {
    let example = include_str!("../../../docs/json-rpc.md")
        .split("```bash\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let done = Workbench::new().sh(example);
    assert!(
        done.code == 0 && done.out.contains(r#""kind":"assistant","text":"ok""#),
        "{done:?}"
    );
}

#[test]
fn a_spec_holds_for_a_session_that_is_reopened_before_its_first_turn() {
    let bench = Workbench::new();
    let mut client = Client::start(&bench);
    let session =
        client.create(json!({"cwd": ".", "systemExtra": "extra words", "tools": ["Read"]}));
    client.call("session/close", json!({"session": session}));
    client.call(
        "session/open",
        json!({"selector": {"kind": "byId", "id": session}}),
    );
    client.submit(&session, "go");
    client.event("turnCompleted");
    client.finish();
    let request = &bench.model.state().requests[0];
    assert!(request.tools == ["Read"] && request.system.ends_with("extra words"));
}

#[test]
fn a_waiting_prompt_is_stored_once_and_always_shown_whole() {
    let bench = Workbench::new();
    bench.script([Step::Reply(Reply::say("hm"), Ending::Stall)]);
    let mut client = Client::start(&bench);
    let session = client.create(json!({"cwd": ".", "key": "k"}));
    client.submit(&session, "first");
    let mut live = Vec::new();
    for number in 0..20 {
        let input = json!({"kind": "text", "text": format!("{number} {}", "x".repeat(10_000))});
        let params = json!({"session": session, "intent": number.to_string(), "input": input});
        client.call("session/submit", params);
        live.push(client.event("queueChanged"));
    }
    assert_eq!(
        live[19]["entries"][0]["parts"],
        live[0]["entries"][0]["parts"]
    );

    client.call("session/events", json!({"session": session, "since": 0}));
    let replayed: Vec<Value> = live.iter().map(|_| client.event("queueChanged")).collect();
    assert!(replayed == live);
    client.finish();
    let shown = bench.bingo(&["sessions", "show", "k", "--json"]).out;
    let frames = shown
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let events = frames.map(|mut frame| frame["event"].take());
    assert!(
        events
            .filter(|event| event["type"] == "queueChanged")
            .eq(live)
    );

    let stored = bench.sh("cat ~/.local/share/bingo/sessions/* | wc -c").out;
    assert!(stored.trim().parse::<u32>().unwrap() < 300_000, "{stored}");
    bench.ask(&["--resume", "k"]).says("ok");
    assert_eq!(bench.heard().matches(&"x".repeat(10_000)).count(), 20);
}
