//! `--debug`: each HTTP exchange on stderr.
//!
//! The machine shows it every effect and report. A request is seen before the runtime fills in its
//! secrets, so a key is only ever a variable's name here.

use crate::io::{Effect, Id, Report};
use crate::prelude::*;
use crate::surface::Console;
use crate::util::text::{Clipped, clip, lossy, public_url};

/// How much of a body is shown. A longer one loses its middle.
const BODY_BYTES: usize = 16 << 10;

/// Follows the HTTP exchanges that are open.
#[derive(Default)]
pub(crate) struct Trace {
    /// The body of each so far. It is shown once it has ended.
    responses: BTreeMap<Id, Clipped>,
}

impl Trace {
    /// Shows the effect if it starts a request.
    pub(crate) fn effect(&mut self, console: &mut Console, effect: &Effect) {
        let Effect::Start(id, op) = effect else {
            return;
        };
        let Some(request) = op.http() else {
            return;
        };
        let url = public_url(request.url.as_str());
        let headers: String = request
            .headers
            .iter()
            .map(|(name, value)| format!("[{name}: {}]", value.as_str()))
            .collect();
        show(console, *id, &format!("{} {url} {headers}", request.method));
        let body = lossy(&request.body);
        show(console, *id, &format!("> {}", clip(&body, BODY_BYTES)));
        self.responses.insert(*id, Clipped::new(BODY_BYTES));
    }

    /// Follows the report if it is part of a response.
    pub(crate) fn report(&mut self, console: &mut Console, id: Id, report: &Report) {
        let Some(body) = self.responses.get_mut(&id) else {
            return;
        };
        match report {
            Report::Head { status, headers } => {
                let headers: String = headers
                    .iter()
                    .map(|(name, value)| response_header(name, value))
                    .collect();
                show(console, id, &format!("{status} {headers}"));
            }
            Report::Output(_, bytes) => body.push(bytes),
            Report::Done(outcome) => {
                let line = match outcome {
                    Ok(_) => format!("< {}", body.text()),
                    Err(failure) => format!("< {} ({failure})", body.text()),
                };
                show(console, id, &line);
                self.responses.remove(&id);
            }
            Report::Exited(_) => {}
        }
    }
}

/// Exchanges overlap, so each line starts with the id of its own.
fn show(console: &mut Console, id: Id, text: &str) {
    console.notice("HTTP", &format!("#{} {text}", id.0));
}

/// A cookie may be a credential, so its value is left out.
fn response_header(name: &str, value: &str) -> String {
    let value = if name == "set-cookie" {
        "(hidden)"
    } else {
        value
    };
    format!("[{name}: {value}]")
}
