//! Keeps `schema/rpc.json` the same as the types.

use schemars::generate::SchemaSettings;

use super::protocol::{self, GatewayEvent};
use crate::frame::Frame;
use crate::prelude::*;
use crate::surface::common::jsonrpc::RpcError;

fn generate() -> String {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let methods = protocol::schemas(&mut generator);
    let notifications = json!({
        "event": {"params": generator.subschema_for::<Frame>()},
        "gateway/event": {"params": generator.subschema_for::<GatewayEvent>()},
    });
    let message = |required: &[&str], mut properties: Value| {
        properties["jsonrpc"] = json!({"const": "2.0"});
        json!({"type": "object", "required": ([&["jsonrpc"], required].concat()), "properties": properties})
    };
    let id = json!({"type": ["string", "number", "null"]});
    let calls = methods
        .as_object()
        .into_iter()
        .chain(notifications.as_object())
        .flatten();
    let mut messages: Vec<Value> = calls
        .map(|(name, types)| {
            message(
                &["method"],
                json!({"method": {"const": name}, "params": types["params"], "id": id}),
            )
        })
        .collect();
    let results: BTreeSet<&str> = methods
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(_, types)| types["result"]["$ref"].as_str())
        .collect();
    messages.push(message(
        &["id", "result"],
        json!({"id": id, "result": {"anyOf": results.iter().map(|name| json!({"$ref": name})).collect::<Value>()}}),
    ));
    messages.push(message(
        &["id", "error"],
        json!({"id": id, "error": generator.subschema_for::<RpcError>()}),
    ));
    let mut definitions = generator.take_definitions(true);
    definitions.insert("Message".into(), json!({"anyOf": messages}));
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "bingo serve --stdio, protocol 1",
        "description": "One line in either direction. `methods` and `notifications` give the types of each by its \
            name.",
        "anyOf": [{"$ref": "#/$defs/Message"}, {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/Message"}}],
        "methods": methods,
        "notifications": notifications,
        "$defs": definitions,
    });
    format!("{schema:#}\n")
}

#[test]
fn the_committed_schema_is_current() {
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        return std::fs::write(
            concat!(env!("CARGO_MANIFEST_DIR"), "/schema/rpc.json"),
            generate(),
        )
        .unwrap();
    }
    assert!(
        crate::RPC_SCHEMA == generate(),
        "core/schema/rpc.json is stale: run `UPDATE_SCHEMA=1 cargo test -p bingo-core schema`"
    );
}
