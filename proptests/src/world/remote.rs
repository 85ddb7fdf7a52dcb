//! The simulated MCP server behind a URL.
//!
//! With `modern` in the URL it answers in plain JSON, with `sse` by the old transport, and
//! otherwise in an event stream that it leaves open. With `guarded` it wants a token of the
//! [`Issuer`](crate::Issuer), and with `moved-to:` it redirects to what follows.

use std::collections::BTreeMap;

use bingo_core::io::{Http, Id, Report};
use serde_json::Value;

use super::{Pending, World};
use crate::mcp::{PING, Reaction, Server};
use crate::model::{Ending, Response};

#[derive(Default)]
pub(super) struct Remote {
    server: Option<Server>,
    /// The GET on which it says what is no response to a POST.
    stream: Option<Id>,
    /// The rest of each stream that has broken, by its last whole event.
    unsent: BTreeMap<String, Response>,
}

pub(crate) fn is_addressed_by(http: &Http) -> bool {
    http.url.as_str().contains("mcp.test")
}

fn events(lines: &str) -> String {
    lines
        .lines()
        .map(|line| format!("data: {line}\n\n"))
        .collect()
}

impl World<'_> {
    pub(super) fn serve_mcp(&mut self, id: Id, http: &Http) -> Pending {
        let url = http.url.as_str();
        let message: Value = serde_json::from_slice(&http.body).unwrap_or_default();
        if url.contains("guarded")
            && let Some((status, challenge)) = self.run.disk.issuer.check(http, &message)
        {
            let headers = vec![("www-authenticate".into(), challenge)];
            return Pending::response(
                Report::Head { status, headers },
                Response::new(status, "{}", Ending::Whole),
            );
        }
        if let Some((_, location)) = url.split_once("moved-to:") {
            let headers = vec![("location".into(), location.into())];
            return Pending::response(
                Report::Head {
                    status: 307,
                    headers,
                },
                Response::new(307, "", Ending::Whole),
            );
        }
        let whole = |status| Response::new(status, "", Ending::Whole);
        let is_old = url.contains("sse");
        let response = match http.method.as_str() {
            "GET"
                if let Some((_, from)) = http.headers.iter().find(|it| it.0 == "last-event-id") =>
            {
                let rest = self.remote.unsent.remove(from.as_str());
                rest.unwrap_or_else(|| whole(404))
            }
            "GET" => {
                self.remote.stream = Some(id);
                let first = if is_old {
                    "event: endpoint\ndata: ?post\n\n"
                } else {
                    ": open\n\n"
                };
                Response::new(200, first, Ending::Stall)
            }
            "POST" if is_old && !url.ends_with("?post") => whole(405),
            "POST" if is_old || message["method"].is_null() => {
                let response = self.react(url, &message);
                self.add_to_stream(response);
                whole(202)
            }
            "POST" if message["params"]["arguments"]["then"] == "break" => {
                let rest = self.react(url, &message);
                self.remote
                    .unsent
                    .insert(format!("after {}", message["id"]), rest);
                Response::new(
                    200,
                    format!(
                        "id: after {}\nretry: 50\ndata:\n\nid: cut\ndata: {{\"jsonrpc\":",
                        message["id"]
                    ),
                    Ending::Cut,
                )
            }
            "POST" => self.react(url, &message),
            _ => whole(200),
        };
        Pending::typed(response)
    }

    fn react(&mut self, url: &str, message: &Value) -> Response {
        if message["method"] == "tools/call" {
            self.monitor.observe_server_call(message);
        }
        let server = self.remote.server.get_or_insert_with(|| Server::named(url));
        let stream = |body: String| Response::new(200, body, Ending::Stall);
        match (server.react(message), server.is_modern) {
            (Reaction::Answer(answer), _) if answer["error"].is_object() => {
                Response::new(400, answer.to_string(), Ending::Whole)
            }
            (Reaction::Answer(answer), true) if answer.is_object() => {
                Response::new(200, answer.to_string(), Ending::Whole)
            }
            (Reaction::Answer(answer), _) => stream(format!(": hello\n\ndata: {answer}\n\n")),
            (Reaction::Print(text), true) => Response::new(200, text, Ending::Whole),
            // It has its own framing, which may be wrong.
            (Reaction::Print(text), _) if text.contains("data:") => stream(text),
            (Reaction::Print(text), _) => stream(events(&text)),
            (Reaction::Flood(pings), _) => stream(events(PING).repeat(pings)),
            (Reaction::Silence, _) if message["id"].is_number() => stream(String::new()),
            (Reaction::Silence, _) => Response::new(202, "", Ending::Whole),
            (Reaction::Crash, _) => Response::new(200, "", Ending::Cut),
        }
    }

    fn add_to_stream(&mut self, response: Response) {
        if let Some(Pending::Response(stream)) =
            self.remote.stream.and_then(|id| self.pending.get_mut(&id))
        {
            stream.body.extend(response.body);
            if response.ending == Ending::Cut {
                stream.ending = Ending::Cut;
            }
        }
    }

    /// Every server's child exits, and every response of the one at a URL breaks off.
    pub(super) fn kill_servers(&mut self) {
        for (id, pending) in &mut self.pending {
            match pending {
                Pending::Child(child) if child.is_server() => child.kill(),
                Pending::Response(response) if self.mcp_requests.contains(id) => {
                    response.body.truncate(response.body.len() / 2);
                    response.ending = Ending::Cut;
                }
                _ => {}
            }
        }
    }
}
