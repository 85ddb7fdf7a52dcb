//! A simulated MCP server. The same one answers as a child process, over HTTP, and inside a host.
//!
//! Its tools are `note`, and `a.b`, whose name no model API accepts as it is. A call's `then`
//! argument says what it does:
//!
//! | `then` | the server |
//! |---|---|
//! | `hang`, `crash` | never answers; dies |
//! | `print` | writes its `output` argument, in which `$ID` stands for the request's id |
//! | `flood` | sends `pings` pings and no answer, and a child then reads no more |
//! | `ask`, `roots` | asks for a form, or for the roots, and gives the result as its answer |
//! | `change` | gains the tool `extra`, loses `a.b`, and says so |
//! | `break` | at a URL, cuts its stream short, and answers when that is resumed |
//! | `write` | refuses the token's scope, if it wants a token |
//! | `expire` | answers, and stops taking the token, if it wants one |
//!
//! One with `rich` in its name also has instructions, resources and a prompt, and declares that its
//! tools may change. With `crowded` it has 400 more tools.

use serde_json::{Value, json};

/// The one variable that a server's entry names, and that the world does not have.
pub(crate) const UNSET_VARIABLE: &str = "SIDE_TOKEN";
pub(crate) const PING: &str = r#"{"jsonrpc":"2.0","id":"s","method":"ping"}"#;

/// Whether a message from bingo is the answer to a [`PING`].
pub(crate) fn answers_ping(bytes: &[u8]) -> bool {
    let answer = json!({"jsonrpc": "2.0", "id": "s", "result": {}});
    serde_json::from_slice::<Value>(bytes).is_ok_and(|message| message == answer)
}

#[derive(Default)]
pub(crate) struct Server {
    /// Whether every request names its version. If not, that is agreed once, by `initialize`. It
    /// refuses the requests of the other kind.
    pub is_modern: bool,
    is_rich: bool,
    is_crowded: bool,
    has_changed: bool,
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

fn answer(id: &Value, result: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

impl Server {
    /// By its command or its URL.
    pub(crate) fn named(name: &str) -> Server {
        Server {
            is_modern: name.contains("modern"),
            is_rich: name.contains("rich"),
            is_crowded: name.contains("crowded"),
            has_changed: false,
        }
    }

    pub(crate) fn react(&mut self, message: &Value) -> Reaction {
        let (id, params) = (&message["id"], &message["params"]);
        // The id of its own question holds that of the call which waits.
        if let Some(call) = id
            .as_str()
            .and_then(|it| it.strip_prefix("for ")?.parse::<u64>().ok())
        {
            return Reaction::Answer(answer(&call.into(), &text(&message["result"])));
        }
        let Some(method) = message["method"].as_str().filter(|_| !id.is_null()) else {
            return Reaction::Silence;
        };
        if params["_meta"]["io.modelcontextprotocol/protocolVersion"].is_string() != self.is_modern
        {
            let error = json!({"code": -32601, "message": "no"});
            return Reaction::Answer(json!({"jsonrpc": "2.0", "id": id, "error": error}));
        }
        let result = match method {
            "initialize" | "server/discover" => self.introduction(),
            "subscriptions/listen" => return Reaction::Silence,
            "tools/list" => self.page(&params["cursor"]),
            "prompts/list" => {
                let arguments = json!([{"name": "who", "required": true}, {"name": "how"}]);
                json!({"prompts": [{"name": "greet", "arguments": arguments}]})
            }
            "prompts/get" => {
                let content =
                    json!({"type": "text", "text": format!("Greet {}", params["arguments"])});
                json!({"messages": [{"role": "user", "content": content}]})
            }
            "resources/templates/list" => {
                json!({"resourceTemplates": [{"uriTemplate": "side://{page}"}]})
            }
            "resources/list" if params["cursor"].is_null() => {
                json!({"resources": [], "nextCursor": "2"})
            }
            "resources/list" => json!({"resources": [{"uri": "side://one", "name": "One"}]}),
            "resources/read" => json!({"contents": [{"uri": params["uri"], "text": "a page"}]}),
            _ => return self.call(id, params),
        };
        Reaction::Answer(answer(id, &result))
    }

    fn introduction(&self) -> Value {
        let mut result = json!({
            "protocolVersion": "2025-06-18",
            "supportedVersions": ["2026-07-28"],
            "capabilities": {"tools": {}},
        });
        if self.is_rich {
            result["capabilities"] =
                json!({"tools": {"listChanged": true}, "prompts": {}, "resources": {}});
            result["instructions"] = "Take notes.".into();
        }
        result
    }

    /// The list has two pages, and the cursor between them is easy to mistake for none.
    fn page(&self, cursor: &Value) -> Value {
        if cursor.is_null() {
            let name = if self.has_changed { "extra" } else { "a.b" };
            return json!({"tools": [{"name": name}], "nextCursor": ""});
        }
        let crowd = (0..if self.is_crowded { 400 } else { 0 })
            .map(|n| json!({"name": format!("report_{n}"), "description": "Long. ".repeat(20)}));
        let note = json!({"name": "note", "inputSchema": {"type": "object"}});
        json!({"tools": Value::from_iter(crowd.chain([note]))})
    }

    fn call(&mut self, id: &Value, params: &Value) -> Reaction {
        let arguments = &params["arguments"];
        let noted = answer(id, &text("noted 漢"));
        match arguments["then"].as_str() {
            Some("hang") => Reaction::Silence,
            Some("crash") => Reaction::Crash,
            Some("print") => {
                let output = arguments["output"].as_str().unwrap_or_default();
                Reaction::Print(output.replace("$ID", &id.to_string()))
            }
            Some("flood") => Reaction::Flood(arguments["pings"].as_u64().unwrap_or(3) as usize),
            Some("ask") => {
                let properties = json!({"force": {"type": "boolean", "default": false}});
                let form = json!({
                    "message": "Sure?\u{1b}[2J",
                    "requestedSchema": {"properties": properties},
                });
                self.ask(
                    id,
                    params,
                    json!({"method": "elicitation/create", "params": form}),
                )
            }
            Some("roots") => self.ask(id, params, json!({"method": "roots/list"})),
            Some("change") => {
                self.has_changed = true;
                let notice =
                    json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
                Reaction::Answer(json!([notice, noted]))
            }
            _ => Reaction::Answer(noted),
        }
    }

    fn ask(&self, id: &Value, params: &Value, mut request: Value) -> Reaction {
        Reaction::Answer(if !self.is_modern {
            request["jsonrpc"] = "2.0".into();
            request["id"] = format!("for {id}").into();
            request
        } else if params["requestState"] == "asked" {
            answer(id, &text(&params["inputResponses"]["q"]))
        } else {
            answer(
                id,
                &json!({
                    "resultType": "input_required",
                    "inputRequests": {"q": request},
                    "requestState": "asked",
                }),
            )
        })
    }
}
