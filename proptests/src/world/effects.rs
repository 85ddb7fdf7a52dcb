//! Takes the machine's effects.

use bingo_core::io::{Effect, Http, Op, Report};
use serde_json::Value;

use super::{Pending, World};
use crate::children::Child;
use crate::mcp;
use crate::mcp::Reaction;
use crate::model::random::random_step;
use crate::model::{Ending, Request, Response};

impl World<'_> {
    pub(super) fn handle_effect(&mut self, effect: Effect) {
        match effect {
            Effect::Start(id, op) => {
                self.monitor.observe(self.plan, &mut self.run, &op);
                let pending = self.start(op);
                assert!(
                    self.pending.insert(id, pending).is_none(),
                    "an id is used twice"
                );
            }
            Effect::More(id) => {
                if let Some(Pending::Response { is_wanted, .. }) = self.pending.get_mut(&id) {
                    *is_wanted = true;
                }
            }
            Effect::Cancel(id) => match self.pending.get_mut(&id) {
                Some(Pending::Child(child)) => child.terminate(),
                None
                | Some(Pending::Plain(
                    Op::Replace { .. } | Op::Write(..) | Op::Lock { .. } | Op::Unlock(_),
                )) => {}
                Some(pending) => *pending = Pending::Cancelled,
            },
            Effect::Kill(id) => {
                if let Some(Pending::Child(child)) = self.pending.get_mut(&id) {
                    child.kill();
                }
            }
            Effect::Exit(code) => {
                let survivors = self
                    .pending
                    .values()
                    .filter(|pending| matches!(pending, Pending::Child(child) if !child.is_gone));
                assert_eq!(survivors.count(), 0, "a child outlives the run");
                (self.run.code, self.run.was_forced, self.is_over) =
                    (Some(code), !self.pending.is_empty(), true);
            }
        }
    }

    fn start(&mut self, op: Op) -> Pending {
        match op {
            Op::Spawn(spawn) => {
                let mut child = Child::start(&spawn);
                if child.command == "raw-server" {
                    child.print(&self.plan.server_output);
                }
                Pending::Child(child)
            }
            Op::Feed {
                child,
                ref bytes,
                last,
            } => {
                if let Some(Pending::Child(child)) = self.pending.get_mut(&child) {
                    child.feed(bytes, last);
                }
                Pending::Plain(op)
            }
            Op::Http(http) => {
                let Response {
                    status,
                    body,
                    ending,
                } = if http.url.as_str().contains("mcp.test") {
                    serve_mcp(&http)
                } else {
                    self.serve_model(&http)
                };
                let kind = if body.starts_with(b"{") {
                    "application/json"
                } else {
                    "text/event-stream"
                };
                let headers = vec![
                    ("content-type".into(), kind.into()),
                    ("mcp-session-id".into(), "7".into()),
                ];
                Pending::Response {
                    head: Some(Report::Head { status, headers }),
                    body,
                    ending,
                    is_wanted: false,
                }
            }
            op => Pending::Plain(op),
        }
    }

    fn serve_model(&mut self, http: &Http) -> Response {
        let request = Request::read(http.url.as_str(), &http.body);
        self.monitor.observe_request(self.plan, &self.run, &request);
        self.serial += 1;
        let step = self
            .steps
            .pop_front()
            .unwrap_or_else(|| random_step(&mut self.run.dice, &request, self.serial));
        self.monitor.observe_step(&step);
        let response = step.respond(&request, self.serial);
        self.run.requests.push(request);
        response
    }
}

fn serve_mcp(http: &Http) -> Response {
    let (message, is_modern) = (
        serde_json::from_slice::<Value>(&http.body).unwrap_or_default(),
        http.url.as_str().ends_with("modern"),
    );
    let (status, body, ending) = match mcp::react(&message, is_modern) {
        Reaction::Answer(answer) if answer["error"].is_object() => {
            (400, answer.to_string(), Ending::Whole)
        }
        Reaction::Answer(answer) if is_modern => (200, answer.to_string(), Ending::Whole),
        Reaction::Answer(answer) => (200, format!(": hello\n\ndata: {answer}\n\n"), Ending::Stall),
        Reaction::Silence if message["id"].is_null() => (202, String::new(), Ending::Whole),
        Reaction::Silence => (200, String::new(), Ending::Stall),
        Reaction::Crash => (200, String::new(), Ending::Cut),
    };
    Response {
        status,
        body: body.into_bytes(),
        ending,
    }
}
