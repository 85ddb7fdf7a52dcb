//! `WebFetch`: the text of a URL.
//!
//! The gate has judged one host, so a redirect to another is not followed. The request carries no
//! key.

use encoding_rs::{Encoding, UTF_8};
use url::Url;

use super::{Cx, Job, Plan, Step, Tool, USUAL, input, object};
use crate::io::{Html, Http, Id, Op, Returned, Text, Time};
use crate::permission::rule::host_of;
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::head;

const URL_BYTES: usize = 8 << 10;
const BODY_BYTES: usize = 10 << 20;
/// How many characters one call gives.
const PART_CHARS: usize = 100_000;
/// For the whole call, with its redirects and its conversion.
const TIMEOUT_MS: u64 = 30_000;
const REDIRECT_LIMIT: u32 = 10;

pub(super) static WEB_FETCH: Tool = Tool {
    name: "WebFetch",
    description: "Gives the text of an http or https URL, with its links.",
    schema: || {
        object(
            &["url"],
            json!({
                "url": {"type": "string"},
                "prompt": {"type": "string"},
                "offset": {"type": "integer", "description": "Characters to skip"},
            }),
        )
    },
    parallel: true,
    summary_field: Some("url"),
    plan,
    ..USUAL
};

#[derive(Deserialize)]
struct Input {
    url: String,
    offset: Option<usize>,
}

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let input: Input = input(value)?;
    let (url, host) = locate(None, &input.url)?;
    let job = Fetch {
        url,
        offset: input.offset.unwrap_or(0),
        redirects: 0,
        deadline: Time(0),
        op: Id(0),
        stage: Stage::Requesting,
    };
    Plan::new(Access::Web(Some(host)), job)
}

/// A URL that may be fetched, and its host.
fn locate(base: Option<&Url>, text: &str) -> Result<(Url, String), String> {
    let wrong = |why: &str| format!("Cannot fetch the url {}: {why}.", head(text, 200));
    if text.len() > URL_BYTES {
        return Err(wrong("it is over 8 KiB long"));
    }
    let parsed = Url::options().base_url(base).parse(text);
    let url = parsed.map_err(|why| wrong(&why.to_string()))?;
    match host_of(&url) {
        // A rule that was offered for such a host would cover others.
        Some(host) if host.contains('*') => Err(wrong("no host has a * in its name")),
        Some(host) if ["http", "https"].contains(&url.scheme()) => Ok((url, host)),
        _ => Err(wrong("it must start with http:// or https://")),
    }
}

struct Fetch {
    /// The latest that was asked for.
    url: Url,
    offset: usize,
    redirects: u32,
    deadline: Time,
    /// The operation that it waits for.
    op: Id,
    stage: Stage,
}

enum Stage {
    Requesting,
    Receiving {
        /// The `content-type`, in lower case.
        kind: String,
        body: Vec<u8>,
    },
    Converting {
        is_cut: bool,
    },
}

impl Job for Fetch {
    fn start(&mut self, cx: &mut Cx) -> Step {
        self.deadline = cx.scheduler.now.plus(TIMEOUT_MS);
        self.request(cx)
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        let op = self.op;
        let step = self
            .step(cx, wake)
            .unwrap_or_else(|why| Step::error(format!("Cannot fetch {}: {why}.", self.url)));
        // Whatever is left of a response is not read.
        if !matches!(step, Step::Wait(next) if next == op) {
            cx.scheduler.abandon(op);
        }
        step
    }
}

impl Fetch {
    fn step(&mut self, cx: &mut Cx, wake: Wake) -> Result<Step, String> {
        match (&mut self.stage, wake) {
            (_, Wake::Alarm) => Err(format!("it took over {} s", TIMEOUT_MS / 1000)),
            (_, Wake::Done(Err(failure))) => Err(failure.message),
            (Stage::Requesting, Wake::Head { status, headers }) => {
                self.take_head(cx, status, &headers)
            }
            (Stage::Receiving { body, .. }, Wake::Output(_, bytes)) => {
                body.extend(bytes);
                if body.len() > BODY_BYTES {
                    return self.take_body(cx);
                }
                Ok(self.pull(cx))
            }
            (Stage::Receiving { .. }, Wake::Done(_)) => self.take_body(cx),
            (&mut Stage::Converting { is_cut }, Wake::Done(Ok(Returned::Text(text)))) => {
                Ok(part(&text, self.offset, is_cut))
            }
            _ => Err("the response ended early".into()),
        }
    }

    fn begin(&mut self, cx: &mut Cx, stage: Stage, op: Op) -> Step {
        self.stage = stage;
        self.op = cx.scheduler.start(op);
        cx.scheduler
            .alarm(self.op, self.deadline.since(cx.scheduler.now));
        Step::Wait(self.op)
    }

    fn request(&mut self, cx: &mut Cx) -> Step {
        let request = Http {
            method: "GET".into(),
            url: Text::Plain(self.url.to_string()),
            headers: vec![(
                "accept".into(),
                "text/markdown, text/html, */*;q=0.8".into(),
            )],
            headers_variable: None,
            hides_token: false,
            pairs_variable: None,
            body: Vec::new(),
        };
        self.begin(cx, Stage::Requesting, Op::Http(request))
    }

    fn pull(&self, cx: &mut Cx) -> Step {
        cx.scheduler
            .pull(self.op, self.deadline.since(cx.scheduler.now));
        Step::Wait(self.op)
    }

    fn take_head(
        &mut self,
        cx: &mut Cx,
        status: u16,
        headers: &[(String, String)],
    ) -> Result<Step, String> {
        let header = |wanted| {
            headers
                .iter()
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value)
        };
        let kind = header("content-type").map_or(String::new(), |it| it.to_ascii_lowercase());
        match (status, header("location")) {
            (300..400, Some(location)) => self.redirect(cx, location),
            (300.., _) => Err(format!("the server answered with the status {status}")),
            _ if !is_text(&kind) => Err(format!("it is {}, and not text", head(&kind, 100))),
            _ => {
                let body = Vec::new();
                self.stage = Stage::Receiving { kind, body };
                Ok(self.pull(cx))
            }
        }
    }

    fn redirect(&mut self, cx: &mut Cx, location: &str) -> Result<Step, String> {
        let (target, host) = locate(Some(&self.url), location).map_err(|_| {
            format!(
                "it redirects to {}, which is no http or https URL",
                head(location, 200)
            )
        })?;
        if Some(host) != host_of(&self.url) {
            return Ok(Step::ok(format!(
                "It redirects to another host. To follow that, call WebFetch with {target}"
            )));
        }
        self.redirects += 1;
        if self.redirects > REDIRECT_LIMIT {
            return Err(format!("it redirects more than {REDIRECT_LIMIT} times"));
        }
        self.url = target;
        Ok(self.request(cx))
    }

    fn take_body(&mut self, cx: &mut Cx) -> Result<Step, String> {
        let Stage::Receiving { kind, mut body } =
            core::mem::replace(&mut self.stage, Stage::Requesting)
        else {
            return Err("the response ended early".into());
        };
        let is_cut = body.len() > BODY_BYTES;
        body.truncate(BODY_BYTES);
        let charset = kind
            .split(';')
            .find_map(|it| it.trim().strip_prefix("charset="));
        let encoding = charset.and_then(|it| Encoding::for_label(it.trim_matches('"').as_bytes()));
        let (text, ..) = encoding.unwrap_or(UTF_8).decode(&body);
        if text.contains('\0') {
            return Err("it is binary, and not text".into());
        }
        if !media_type(&kind).contains("html") {
            return Ok(part(&text, self.offset, is_cut));
        }
        let html = Html { text: text.into() };
        Ok(self.begin(cx, Stage::Converting { is_cut }, Op::ConvertHtml(html)))
    }
}

/// A `content-type` without its parameters.
fn media_type(kind: &str) -> &str {
    kind.split(';').next().unwrap_or(kind).trim()
}

fn is_text(kind: &str) -> bool {
    const ENDINGS: [&str; 8] = [
        "json",
        "jsonl",
        "xml",
        "javascript",
        "yaml",
        "toml",
        "sql",
        "x-sh",
    ];
    let kind = media_type(kind);
    kind.is_empty() || kind.starts_with("text/") || ENDINGS.iter().any(|it| kind.ends_with(it))
}

/// As much of a text as one call gives, from the character at `offset`.
fn part(text: &str, offset: usize, is_cut: bool) -> Step {
    let length = text.chars().count();
    let mut part = String::from_iter(text.chars().skip(offset).take(PART_CHARS));
    let end = offset.saturating_add(PART_CHARS);
    if part.trim().is_empty() && end >= length {
        part = format!("[There is no text at offset {offset}: it has {length} characters.]");
    }
    if end < length {
        part += &format!("\n[It goes on, to {length} characters: use offset {end}.]");
    }
    if is_cut {
        part += "\n[Only the first 10 MiB of the response were read.]";
    }
    Step::ok(part)
}
