//! `--otel`: sends each turn as a trace, over OTLP/HTTP in JSON.
//!
//! It is a projection of frames, like any output format, so it works on every surface and the
//! kernel knows nothing of it. [`settings`] reads the standard variables, and [`spans`] makes the
//! spans.

mod settings;
mod spans;

use crate::VERSION;
use crate::config::Environment;
use crate::frame::Frame;
use crate::io::{Failure, Id, Op};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler, Wake};
use crate::surface::Console;
use crate::util::json::to_json;
use crate::util::text::head;
use settings::Settings;
use spans::{Tracer, attributes};

const NOTICE: &str = "OTEL";
/// A long turn is sent in parts of this many spans, which any collector takes.
const BATCH: usize = 512;

pub(crate) struct Exporter {
    settings: Settings,
    tracer: Tracer,
    /// The requests under way, each with the start of its response once that has come.
    sending: BTreeMap<Id, Option<Vec<u8>>>,
    /// A collector that is down is said once.
    has_complained: bool,
}

impl Exporter {
    /// `None` if the variables say that nothing is to be sent.
    pub(crate) fn new(environment: &Environment, console: &mut Console) -> Option<Exporter> {
        let mut notices = Vec::new();
        let settings = Settings::read(environment, &mut notices);
        for notice in notices {
            console.notice(NOTICE, &notice);
        }
        settings.map(|settings| Exporter {
            tracer: Tracer::new(environment.seed, settings.parent.clone(), settings.share),
            settings,
            sending: BTreeMap::new(),
            has_complained: false,
        })
    }

    pub(crate) fn observe(&mut self, scheduler: &mut Scheduler, frame: &Frame) {
        let is_whole = self.tracer.observe(frame);
        let finished = &mut self.tracer.finished;
        if finished.len() < BATCH && (!is_whole || finished.is_empty()) {
            return;
        }
        let scope = json!({
            "scope": {"name": "bingo", "version": VERSION},
            "spans": core::mem::take(finished),
        });
        let resource = json!({"attributes": attributes(&self.settings.resource)});
        let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]});
        let request = Op::Http(self.settings.request(to_json(&body)));
        let id = scheduler.acting_as(Owner::Exporter, |scheduler| scheduler.start(request));
        scheduler.alarm(id, self.settings.timeout_ms);
        self.sending.insert(id, None);
    }

    pub(crate) fn wake(
        &mut self,
        scheduler: &mut Scheduler,
        console: &mut Console,
        id: Id,
        wake: Wake,
    ) {
        let Some(response) = self.sending.get_mut(&id) else {
            return;
        };
        // One deadline holds for the whole exchange.
        let left = scheduler.until_alarm(id).unwrap_or(0);
        let complaint = match (wake, response.as_mut()) {
            (
                Wake::Head {
                    status: 200..300, ..
                },
                _,
            ) => {
                *response = Some(Vec::new());
                return scheduler.pull(id, left);
            }
            (Wake::Output(_, bytes), Some(body)) if body.len() < 64 << 10 => {
                body.extend(bytes);
                return scheduler.pull(id, left);
            }
            (_, Some(body)) => rejection(body),
            (Wake::Head { status, .. }, None) => {
                Some(format!("it answered with the status {status}"))
            }
            (Wake::Done(outcome), None) => Some(Failure::of(outcome).message),
            (_, None) => Some("it did not answer in time".into()),
        };
        self.sending.remove(&id);
        scheduler.abandon(id);
        if let Some(why) = complaint
            && !core::mem::replace(&mut self.has_complained, true)
        {
            let collector = self.settings.shown_url();
            console.notice(NOTICE, &format!("a trace did not reach {collector}: {why}"));
        }
    }
}

/// A collector may take a request, and still drop spans of it.
fn rejection(response: &[u8]) -> Option<String> {
    let response: Value = serde_json::from_slice(response).ok()?;
    let partial = &response["partialSuccess"];
    let count = partial
        .get("rejectedSpans")
        .filter(|it| **it != 0 && **it != "0")?;
    let why = head(partial["errorMessage"].as_str().unwrap_or_default(), 200);
    Some(format!("it rejected {count} spans. {why}"))
}
