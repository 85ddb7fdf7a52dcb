//! Takes the machine's effects. None of them is answered here: an operation is only opened, and
//! waits in `World::pending` for the step that picks it.

use bingo_core::io::{Effect, Http, Id, Op, Report, Time};

use super::{Pending, PendingResponse, World, remote};
use crate::children::Child;
use crate::invariants::tokens;
use crate::model::random::random_step;
use crate::model::{Request, Response};
use crate::{mcp, site};

impl World<'_> {
    pub(super) fn handle_effect(&mut self, effect: Effect) {
        match effect {
            Effect::Start(id, op) => {
                self.monitor.observe(self.plan, &mut self.run, &op);
                self.observe_answer(&op);
                let is_locked = self
                    .pending
                    .values()
                    .any(|it| matches!(it, Pending::HeldLock));
                tokens::check_op(self.plan, &op, is_locked);
                let pending = self.start(id, op);
                let earlier = self.pending.insert(id, pending);
                assert!(earlier.is_none(), "an id is used twice");
            }
            Effect::More(id) => {
                if let Some(Pending::Response(response)) = self.pending.get_mut(&id) {
                    response.is_wanted = true;
                }
            }
            Effect::Cancel(id) => self.cancel(id),
            Effect::Kill(id) => {
                if let Some(Pending::Child(child)) = self.pending.get_mut(&id) {
                    child.kill();
                }
            }
            Effect::Exit(code) => self.exit(code),
        }
    }

    /// Counts the answers to a server's pings, and checks that they do not pile up at a child.
    fn observe_answer(&mut self, op: &Op) {
        let answered_child = |op: &Op| match op {
            Op::Feed { child, bytes, .. } if mcp::answers_ping(bytes) => Some(*child),
            _ => None,
        };
        if let Some(child) = answered_child(op) {
            self.run.pings_answered += 1;
            let is_piling_up = self.pending.values().any(
                |pending| matches!(pending, Pending::Plain(op) if answered_child(op) == Some(child)),
            );
            assert!(!is_piling_up, "an answer is sent behind one that is unread");
        } else if let Op::Http(http) = op
            && remote::is_addressed_by(http)
            && mcp::answers_ping(&http.body)
        {
            self.run.pings_answered += 1;
        }
    }

    fn start(&mut self, id: Id, op: Op) -> Pending {
        match &op {
            Op::Spawn(spawn) => Pending::Child(Child::start(spawn, &self.plan.server_output)),
            Op::RunKeyCommand(command) => {
                self.run.key_runs += 1;
                Pending::Child(Child::printing_key(&command.spawn, self.run.key_runs))
            }
            Op::Feed { child, bytes, last } => {
                if let Some(Pending::Child(child)) = self.pending.get_mut(child) {
                    child.feed(bytes);
                    if *last {
                        child.close_stdin();
                    }
                }
                Pending::Plain(op)
            }
            Op::Http(http) if remote::is_addressed_by(http) => {
                self.mcp_requests.insert(id);
                self.serve_mcp(id, http)
            }
            Op::Http(http) if site::is_addressed_by(http) => {
                let (head, response) = site::serve(http);
                Pending::response(head, response)
            }
            Op::Http(http) => Pending::typed(self.serve_model(http)),
            _ => Pending::Plain(op),
        }
    }

    fn cancel(&mut self, id: Id) {
        let Some(pending) = self.pending.get_mut(&id) else {
            return;
        };
        match pending {
            Pending::Child(child) => child.terminate(),
            // These go ahead all the same: a cancellation may always come too late.
            Pending::Plain(
                Op::Replace { .. }
                | Op::ReplaceAll(_)
                | Op::SaveSecrets(_)
                | Op::Write(..)
                | Op::Lock { .. }
                | Op::Unlock(_),
            ) => {}
            _ => *pending = Pending::Cancelled,
        }
    }

    fn exit(&mut self, code: u8) {
        let survivors = self
            .pending
            .values()
            .filter(|pending| matches!(pending, Pending::Child(child) if !child.is_gone()));
        assert_eq!(survivors.count(), 0, "a child outlives the run");
        self.run.code = Some(code);
        self.run.was_forced = !self.pending.is_empty();
        self.is_over = true;
    }

    /// Checks the request, and answers with the script's next step, or a random one after its end.
    fn serve_model(&mut self, http: &Http) -> Response {
        let request = Request::read(http.url.as_str(), &http.body);
        self.monitor.observe_request(self.plan, &self.run, &request);
        self.serial += 1;
        let step = match self.steps.pop_front() {
            Some(step) => step,
            None => random_step(&mut self.run.dice, &request, self.serial),
        };
        self.monitor.observe_step(&step);
        let response = step.respond(&request, self.serial);
        self.run.requests.push(request);
        response
    }
}

impl Pending {
    /// Gives a response its head. The same headers serve for the model and for MCP.
    pub(super) fn typed(response: Response) -> Pending {
        let content_type = if response.body.starts_with(b"{") {
            "application/json"
        } else {
            "text/event-stream"
        };
        let head = Report::Head {
            status: response.status,
            headers: vec![
                ("content-type".into(), content_type.into()),
                ("mcp-session-id".into(), "7".into()),
            ],
        };
        Pending::response(head, response)
    }

    pub(super) fn response(head: Report, response: Response) -> Pending {
        Pending::Response(PendingResponse {
            head: Some(head),
            body: response.body,
            ending: response.ending,
            is_wanted: false,
            last_sent: Time(0),
        })
    }
}
