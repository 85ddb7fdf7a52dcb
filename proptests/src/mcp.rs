//! A simulated MCP server. It keeps no state, so the same one answers as a child process, over
//! HTTP, and inside a host.
//!
//! Its tools are `note`, and `a.b`, whose name no model API accepts as it is. A call's `then`
//! argument can make it `hang` or `crash`, or `print` its `output` argument, in which `$ID` stands
//! for the request's id. With `flood` it sends `pings` pings and no answer, and a child then reads
//! no more.

use bingo_core::io::Http;
use serde_json::{Value, json};

use crate::model::{Ending, Response};

pub(crate) const PING: &str = r#"{"jsonrpc":"2.0","id":"s","method":"ping"}"#;

/// Whether a message from bingo is the answer to a [`PING`].
pub(crate) fn answers_ping(bytes: &[u8]) -> bool {
    let answer = json!({"jsonrpc": "2.0", "id": "s", "result": {}});
    serde_json::from_slice::<Value>(bytes).is_ok_and(|message| message == answer)
}

/// Which generation of the protocol a server speaks. It refuses the requests of the other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Era {
    /// The version is agreed once, by `initialize`.
    Legacy,
    /// Every request names its version, and `server/discover` lists those that are known.
    Modern,
}

/// What the server does with one message.
pub(crate) enum Reaction {
    Answer(Value),
    /// It writes this text, which need not be JSON, and no more.
    Print(String),
    /// It sends this many [`PING`]s.
    Flood(usize),
    /// The message was no request, or the call hangs.
    Silence,
    Crash,
}

pub(crate) fn react(message: &Value, era: Era) -> Reaction {
    let id = &message["id"];
    if id.is_null() || message["method"].is_null() {
        return Reaction::Silence;
    }
    let params = &message["params"];
    let names_version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].is_string();
    if names_version != (era == Era::Modern) {
        let error = json!({"code": -32601, "message": "no"});
        return Reaction::Answer(json!({"jsonrpc": "2.0", "id": id, "error": error}));
    }
    let result = match message["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
        }
        Some("server/discover") => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        }
        // The list has two pages, and the cursor between them is easy to mistake for none.
        Some("tools/list") if params["cursor"].is_null() => {
            json!({"tools": [{"name": "a.b"}], "nextCursor": ""})
        }
        Some("tools/list") => {
            json!({"tools": [{"name": "note", "inputSchema": {"type": "object"}}]})
        }
        _ => match params["arguments"]["then"].as_str() {
            Some("hang") => return Reaction::Silence,
            Some("print") => {
                let output = params["arguments"]["output"].as_str().unwrap_or_default();
                return Reaction::Print(output.replace("$ID", &id.to_string()));
            }
            Some("flood") => {
                let pings = params["arguments"]["pings"].as_u64().unwrap_or(3);
                return Reaction::Flood(pings as usize);
            }
            Some("crash") => return Reaction::Crash,
            _ => json!({"content": [{"type": "text", "text": "noted 漢"}]}),
        },
    };
    Reaction::Answer(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

/// Whether a request is for this server. All others are for the model.
pub(crate) fn is_addressed_by(http: &Http) -> bool {
    http.url.as_str().contains("mcp.test")
}

/// The server at `http://mcp.test/modern` answers in plain JSON. The one at `/legacy` answers in an
/// event stream that it leaves open.
pub(crate) fn serve_http(http: &Http) -> Response {
    let message: Value = serde_json::from_slice(&http.body).unwrap_or_default();
    let era = if http.url.as_str().ends_with("modern") {
        Era::Modern
    } else {
        Era::Legacy
    };
    match react(&message, era) {
        Reaction::Answer(answer) if answer["error"].is_object() => {
            Response::new(400, answer.to_string(), Ending::Whole)
        }
        Reaction::Answer(answer) if era == Era::Modern => {
            Response::new(200, answer.to_string(), Ending::Whole)
        }
        Reaction::Answer(answer) => {
            Response::new(200, format!(": hello\n\ndata: {answer}\n\n"), Ending::Stall)
        }
        Reaction::Print(text) if era == Era::Modern => Response::new(200, text, Ending::Whole),
        // It has its own framing, which may be wrong.
        Reaction::Print(text) if text.contains("data:") => Response::new(200, text, Ending::Stall),
        Reaction::Print(text) => {
            let events = text.lines().map(|line| format!("data: {line}\n\n"));
            Response::new(200, events.collect::<String>(), Ending::Stall)
        }
        Reaction::Flood(pings) => Response::new(
            200,
            format!("data: {PING}\n\n").repeat(pings),
            Ending::Stall,
        ),
        Reaction::Silence if message["method"] != "tools/call" => {
            Response::new(202, "", Ending::Whole)
        }
        Reaction::Silence => Response::new(200, "", Ending::Stall),
        Reaction::Crash => Response::new(200, "", Ending::Cut),
    }
}
