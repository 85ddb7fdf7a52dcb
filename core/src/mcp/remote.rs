//! What every request to a server at a URL carries, whichever of the two transports sends it.

use super::ServerConfig;
use super::oauth::Challenge;
use super::transport::RequestError;
use crate::io::{Http, Id, Op, Text};
use crate::prelude::*;
use crate::scheduler::Scheduler;
use crate::util::text::{head, lossy, one_line};

/// How much of the body of a failed response goes into the error.
const ERROR_BODY_BYTES: usize = 400;

pub(super) type Headers = Vec<(String, Text)>;

#[derive(Clone)]
pub(super) struct Remote {
    pub url: Text,
    /// From the settings.
    headers: Headers,
    /// The placeholder of the access token.
    pub token: Option<String>,
    /// The URL as the runtime has expanded it, once that is known.
    pub expanded: Option<url::Url>,
}

/// What is kept of a response's head.
#[derive(Default)]
pub(super) struct Head {
    /// 0 until it has come.
    pub status: u16,
    pub is_stream: bool,
    pub session: Option<String>,
    challenge: Challenge,
    /// Where a 307 or a 308 leads.
    location: Option<String>,
}

impl Remote {
    pub(super) fn new(url: &str, config: &ServerConfig) -> Remote {
        Remote {
            url: config.text(url),
            headers: config.texts(&config.headers),
            token: None,
            expanded: url::Url::parse(url).ok(),
        }
    }

    /// `None` for another origin, which would get the user's headers and token.
    pub(super) fn resolve(&self, reference: &str) -> Option<Text> {
        let base = self.expanded.as_ref()?;
        let url = base.join(reference).ok()?;
        (url.origin() == base.origin()).then(|| url.as_str().into())
    }

    /// Starts a request, with the token and the user's headers after those given.
    pub(super) fn request(
        &self,
        scheduler: &mut Scheduler,
        (method, url): (&str, &Text),
        mut headers: Headers,
        body: Vec<u8>,
    ) -> Id {
        if !body.is_empty() {
            headers.push(("content-type".into(), "application/json".into()));
        }
        if let Some(token) = &self.token {
            headers.push((
                "authorization".into(),
                Text::Template(format!("Bearer {token}")),
            ));
        }
        headers.extend(self.headers.iter().cloned());
        scheduler.start(Op::Http(Http {
            headers_variable: None,
            pairs_variable: None,
            hides_token: self.token.is_some(),
            method: method.into(),
            url: url.clone(),
            headers,
            body,
        }))
    }
}

impl Head {
    pub(super) fn new(status: u16, headers: &[(String, String)]) -> Head {
        let all = |name: &'static str| {
            headers
                .iter()
                .filter(move |it| it.0 == name)
                .map(|it| it.1.as_str())
        };
        Head {
            status,
            is_stream: all("content-type").any(|it| it.starts_with("text/event-stream")),
            session: all("mcp-session-id").next().map(String::from),
            location: all("location")
                .find(|_| matches!(status, 307 | 308))
                .map(String::from),
            challenge: Challenge::parse(&Vec::from_iter(all("www-authenticate")).join(", ")),
        }
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// For a response that ended with no answer.
    pub(super) fn error(&self, message: String) -> RequestError {
        RequestError {
            status: self.status,
            challenge: self.challenge.clone(),
            location: self.location.clone(),
            ..RequestError::new(message)
        }
    }

    /// For one that is not a success.
    pub(super) fn refusal(&self, body: &[u8]) -> RequestError {
        let shown = one_line(&head(&lossy(body), ERROR_BODY_BYTES));
        let response: Value = serde_json::from_slice(body).unwrap_or_default();
        RequestError {
            offers_modern: RequestError::of(&response["error"]).offers_modern,
            ..self.error(format!("HTTP {} {shown}", self.status))
        }
    }
}
