//! Keeps `schema/rpc.json` the same as the types.
//!
//! The schema is generated only by this test, so the core itself does not depend on `schemars`.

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
    let error = json!(generator.subschema_for::<RpcError>());
    let mut definitions = generator.take_definitions(true);
    let messages = messages(&methods, &notifications, &error);
    definitions.insert("Message".into(), json!({"anyOf": messages}));
    let mut schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "bingo serve --stdio, protocol 1",
        "description": "One line in either direction. `methods` and `notifications` give the \
            types of each by its name.",
        "anyOf": [
            {"$ref": "#/$defs/Message"},
            {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/Message"}},
        ],
        "methods": methods,
        "notifications": notifications,
        "$defs": definitions,
    });
    schema.sort_all_objects();
    format!("{schema:#}\n")
}

/// A schema for each request and notification, one for any result, and one for an error.
fn messages(methods: &Value, notifications: &Value, error: &Value) -> Vec<Value> {
    let methods = methods.as_object().unwrap();
    let notifications = notifications.as_object().unwrap();
    let id = json!({"type": ["string", "number", "null"]});
    let mut messages = Vec::new();
    for (name, types) in methods.iter().chain(notifications) {
        let properties = json!({"method": {"const": name}, "params": types["params"], "id": id});
        messages.push(message(&["method"], properties));
    }
    let result_types: BTreeSet<&str> = methods
        .values()
        .filter_map(|types| types["result"]["$ref"].as_str())
        .collect();
    let results: Value = result_types
        .iter()
        .map(|name| json!({"$ref": name}))
        .collect();
    let success = json!({"id": id, "result": {"anyOf": results}});
    messages.push(message(&["id", "result"], success));
    messages.push(message(&["id", "error"], json!({"id": id, "error": error})));
    messages
}

/// An object with these properties and `jsonrpc`.
fn message(required: &[&str], mut properties: Value) -> Value {
    properties["jsonrpc"] = json!({"const": "2.0"});
    let required = [&["jsonrpc"], required].concat();
    json!({"type": "object", "required": required, "properties": properties})
}

#[test]
fn the_committed_schema_is_current() {
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schema/rpc.json");
        std::fs::write(path, generate()).unwrap();
        return;
    }
    assert!(
        crate::RPC_SCHEMA == generate(),
        "core/schema/rpc.json is stale: run `UPDATE_SCHEMA=1 cargo test -p bingo-core schema`"
    );
}
