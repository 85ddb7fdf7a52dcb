//! `--debug`: each HTTP exchange on stderr. A key is only ever a variable's name here.

use crate::io::{Effect, Id, Op, Report};
use crate::prelude::*;
use crate::surface::Console;
use crate::util::text::{Clipped, clip, lossy, public_url};

const BODY_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Trace {
    responses: BTreeMap<Id, Clipped>,
}

impl Trace {
    pub(crate) fn effect(&mut self, console: &mut Console, effect: &Effect) {
        let Effect::Start(id, Op::Http(request)) = effect else {
            return;
        };
        let headers = list(
            request
                .headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str())),
        );
        console.notice(
            "HTTP",
            &format!(
                "#{} {} {} {headers}",
                id.0,
                request.method,
                public_url(request.url.as_str())
            ),
        );
        console.notice(
            "HTTP",
            &format!("#{} > {}", id.0, clip(&lossy(&request.body), BODY_BYTES)),
        );
        self.responses.insert(*id, Clipped::new(BODY_BYTES));
    }

    pub(crate) fn report(&mut self, console: &mut Console, id: Id, report: &Report) {
        let Some(body) = self.responses.get_mut(&id) else {
            return;
        };
        match report {
            Report::Head { status, headers } => {
                let headers = list(headers.iter().map(|(name, value)| {
                    (
                        name.as_str(),
                        if name == "set-cookie" {
                            "(hidden)"
                        } else {
                            value
                        },
                    )
                }));
                console.notice("HTTP", &format!("#{} {status} {headers}", id.0));
            }
            Report::Output(_, bytes) => body.push(bytes),
            Report::Done(outcome) => {
                let ending = outcome
                    .as_ref()
                    .err()
                    .map_or(String::new(), |failure| format!(" ({failure})"));
                console.notice("HTTP", &format!("#{} < {}{ending}", id.0, body.text()));
                self.responses.remove(&id);
            }
            Report::Exited(_) => {}
        }
    }
}

fn list<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    headers
        .map(|(name, value)| format!("[{name}: {value}]"))
        .collect()
}
