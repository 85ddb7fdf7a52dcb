//! A simulated MCP server, of either era, for any transport.

use serde_json::{Value, json};

pub(crate) enum Reaction {
    Answer(Value),
    Silence,
    Crash,
}

pub(crate) fn react(message: &Value, is_modern: bool) -> Reaction {
    let params = &message["params"];
    let says_version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].is_string();
    let result = match (
        message["method"].as_str(),
        params["arguments"]["then"].as_str(),
    ) {
        _ if message["id"].is_null() => return Reaction::Silence,
        _ if says_version != is_modern => {
            return Reaction::Answer(
                json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no"}}),
            );
        }
        (Some("initialize"), _) => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
        }
        (Some("server/discover"), _) => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        }
        (Some("tools/list"), _) if params["cursor"].is_null() => {
            json!({"tools": [{"name": "a.b"}], "nextCursor": ""})
        }
        (Some("tools/list"), _) => {
            json!({"tools": [{"name": "note", "inputSchema": {"type": "object"}}]})
        }
        (_, Some("hang")) => return Reaction::Silence,
        (_, Some("crash")) => return Reaction::Crash,
        _ => json!({"content": [{"type": "text", "text": "noted 漢"}]}),
    };
    Reaction::Answer(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
}
