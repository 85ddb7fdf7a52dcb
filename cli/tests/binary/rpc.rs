//! `bingo serve --stdio`. Every line of every test is checked against the committed schema.

use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call, refuse};
use serde_json::{Value, json};

use crate::workbench::{Live, Workbench};

struct Client {
    live: Live,
    /// Each request's method, by its id.
    methods: Vec<String>,
}

fn assert_fits(pointer: &str, value: &Value) {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler
        .add_resource(
            "urn:rpc",
            serde_json::from_str(bingo_core::RPC_SCHEMA).unwrap(),
        )
        .unwrap();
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

    fn create(&mut self, spec: Value) -> Value {
        self.call(
            "session/open",
            json!({"selector": {"kind": "create", "spec": spec}}),
        )["session"]
            .take()
    }

    fn submit(&mut self, session: &Value, intent: &str) {
        self.call(
            "session/submit",
            json!({"session": session, "intent": intent, "input": {"kind": "text", "text": intent}}),
        );
    }

    fn event(&mut self, kind: &str) -> Value {
        self.live
            .until(|line| line["params"]["event"]["type"] == kind)["params"]["event"]
            .take()
    }

    fn finish(mut self) {
        assert_eq!(self.live.finish(), Some(0));
        assert_fits(
            "",
            &self
                .live
                .seen
                .iter()
                .flat_map(|line| line.as_array().cloned().unwrap_or(vec![line.clone()]))
                .collect(),
        );
        for (id, result) in self
            .live
            .seen
            .iter()
            .filter_map(|line| Some((line["id"].as_u64()?, line.get("result")?)))
        {
            assert_fits(
                &format!(
                    "/methods/{}/result",
                    self.methods[id as usize].replace('/', "~1")
                ),
                result,
            );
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
        client.call(
            "session/answer",
            json!({"session": session, "intent": outcome, "interaction": question["id"], "answer": answer}),
        );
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
    let session =
        client.create(json!({"cwd": ".", "key": "k", "model": "own", "systemExtra": "extra words", "tools": ["Read"]}));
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
    ["models", "providers", "tools"]
        .into_iter()
        .for_each(|kind| {
            assert_eq!(
                client.call("catalog/read", json!({"kind": kind}))["kind"],
                kind
            )
        });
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
    let (notification, list) = (
        json!({"jsonrpc": "2.0", "method": "no/such"}),
        json!({"jsonrpc": "2.0", "id": "a", "method": "session/list"}),
    );
    client.live.send(&json!([notification]));
    client.live.send(&json!([list, notification, 7]));
    let batch = client.live.until(|_| true);
    assert_eq!(
        (&batch[0]["id"], &batch[1]["error"]["code"], batch.get(2)),
        (&json!("a"), &json!(-32600), None)
    );
    assert_eq!(
        client.call(
            "initialize",
            json!({"client": {"name": "", "surface": ""}, "protocol": 2})
        )["data"]["code"],
        "INVALID_INPUT"
    );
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
