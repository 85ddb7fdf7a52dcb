//! Sends HTTP requests with isahc, which runs curl on a thread of its own.
//!
//! An [`exchange`] fills in the request's secrets, reports the head of the response, and then
//! reports one piece of the body each time that the machine asks. Retries, and every timeout but
//! that for connecting, are the core's.

mod body;
mod json;
mod mask;
mod signature;

pub(crate) use json::fetch;
pub(crate) use signature::Signer;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_channel::Receiver;
use bingo_core::io::{Failure, FailureKind, Http, Outcome, Report, Stream, Text};
use isahc::config::Configurable;
use isahc::error::ErrorKind;
use isahc::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use isahc::{AsyncBody, HttpClient, Request, Response};
use smol::future::FutureExt;

use crate::invalid;
use crate::secrets::Secrets;
use crate::tasks::{Control, Reporter};
use body::BodyReader;
use mask::{BodyMask, Mask};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A model may think in silence for minutes, and a router may drop a connection that looks idle.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);
const SHORTEST_TOKEN: usize = 12;

/// The client that new requests share, with its pool of connections.
///
/// isahc closes a silent connection only when its whole client is dropped. So a cancel retires the
/// client, which then goes with the last request that uses it.
#[derive(Default)]
pub(crate) struct Clients {
    /// `None` until a request needs one, so a run that sends none starts no curl thread.
    current: RefCell<Option<HttpClient>>,
}

impl Clients {
    fn get(&self) -> Result<HttpClient, isahc::Error> {
        let mut current = self.current.borrow_mut();
        if let Some(client) = &*current {
            return Ok(client.clone());
        }
        let client = HttpClient::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .expect_continue(false)
            .tcp_keepalive(TCP_KEEPALIVE)
            .default_header("user-agent", concat!("bingo/", env!("CARGO_PKG_VERSION")))
            .build()?;
        *current = Some(client.clone());
        Ok(client)
    }

    fn retire(&self) {
        self.current.take();
    }
}

/// Performs one request, to the end of its response or until it is cancelled.
pub(crate) async fn exchange(
    clients: Rc<Clients>,
    secrets: Arc<Secrets>,
    http: Http,
    signer: Option<Signer>,
    reporter: Reporter,
    controls: Receiver<Control>,
) -> Outcome {
    let expects_events = http
        .headers
        .iter()
        .any(|(name, value)| name == "accept" && value.as_str() == "text/event-stream");
    let token = token_mask(&http, &secrets);
    let (request, mask) = build(http, signer, &secrets)?;
    let client = clients.get().map_err(classify)?;
    let sent = async { client.send_async(request).await.map_err(classify) };
    let cancelled = async {
        while controls.recv().await == Ok(Control::More) {}
        Err(Failure::cancelled())
    };
    let outcome = match sent.or(cancelled).await {
        Ok(response) => {
            let body_mask = BodyMask::new(&mask, response.status().is_success(), expects_events);
            reporter.report(head(&response, &mask)).await;
            relay(
                response.into_body(),
                [body_mask, BodyMask::new(&token, false, false)],
                &reporter,
                &controls,
            )
            .await
        }
        Err(failure) => Err(failure),
    };
    if let Err(failure) = &outcome
        && failure.kind == FailureKind::Cancelled
    {
        clients.retire();
    }
    outcome.map_err(|failure| Failure::new(failure.kind, mask.text(&failure.message)))
}

/// For a token that is to be found in no body at all. A short one might be an ordinary word.
fn token_mask(http: &Http, secrets: &Secrets) -> Mask {
    let mut mask = Mask::default();
    for (_, text) in http
        .headers
        .iter()
        .filter(|it| http.hides_token && it.0 == "authorization")
    {
        let value = secrets.expand(text);
        if value.len() >= "Bearer ".len() + SHORTEST_TOKEN {
            mask.add_header(&value);
        }
    }
    mask
}

/// Expands the request's templates, and gives a mask for the keys that went into its headers.
fn build(
    http: Http,
    signer: Option<Signer>,
    secrets: &Secrets,
) -> Result<(Request<AsyncBody>, Mask), Failure> {
    let url = secrets.expand(&http.url);
    let mut headers = HeaderMap::new();
    let mut mask = Mask::default();
    for (name, text) in &http.headers {
        let expanded = secrets.expand(text);
        let (name, value) = header(name, &expanded)?;
        headers.append(name, value);
        if matches!(text, Text::Template(_)) {
            mask.add_header(&expanded);
        }
    }
    if let Some(variable) = &http.headers_variable {
        let lines = std::env::var(variable).unwrap_or_default();
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let wrong = || invalid(format!("each line of {variable} must be `Name: value`"));
            let (name, text) = line.split_once(':').ok_or_else(wrong)?;
            let (name, value) = header(name.trim(), text).map_err(|_| wrong())?;
            // The name of a beta is no secret, and an error about it must be readable.
            if !name.as_str().starts_with("anthropic-") {
                mask.add_header(text);
            }
            headers.insert(name, value);
        }
    }
    if let Some(variable) = &http.pairs_variable {
        let pairs = std::env::var(variable).unwrap_or_default();
        for pair in pairs.split(',').filter(|pair| !pair.trim().is_empty()) {
            let wrong = || invalid(format!("{variable} must be a list of `name=value`"));
            let (name, text) = pair.split_once('=').ok_or_else(wrong)?;
            let text = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
            let (name, value) = header(name.trim(), &text).map_err(|_| wrong())?;
            headers.insert(name, value);
            mask.add_header(&text);
        }
    }
    if let Some(signer) = signer {
        let url = url.parse().map_err(invalid)?;
        for (name, text) in signer.headers(&http.method, &url, &http.body, SystemTime::now())? {
            let (name, value) = header(name, &text)?;
            headers.insert(name, value);
        }
        mask.add_header(&signer.token.unwrap_or_default());
    }
    let mut request = Request::builder().method(http.method.as_str()).uri(&url);
    if let Some(empty) = request.headers_mut() {
        *empty = headers;
    }
    if let Some(proxy) = upper_case_proxy(&url) {
        request = request.proxy(proxy);
    }
    let body = if http.body.is_empty() {
        AsyncBody::empty()
    } else {
        http.body.into()
    };
    Ok((request.body(body).map_err(invalid)?, mask))
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Failure> {
    let parsed = name
        .parse()
        .ok()
        .zip(HeaderValue::from_str(value.trim()).ok());
    parsed.ok_or_else(|| {
        invalid(format!(
            "the {name} header has a character that a header cannot"
        ))
    })
}

/// The proxy in `HTTP_PROXY`, if it is the one for this URL. curl reads that variable only in lower
/// case, and every other proxy variable in both.
fn upper_case_proxy(url: &str) -> Option<Uri> {
    if !url.starts_with("http://") || std::env::var_os("http_proxy").is_some() {
        return None;
    }
    std::env::var("HTTP_PROXY").ok()?.parse().ok()
}

/// Reports one piece of the body for each [`Control::More`].
async fn relay(
    body: AsyncBody,
    mut masks: [BodyMask<'_>; 2],
    reporter: &Reporter,
    controls: &Receiver<Control>,
) -> Outcome {
    let mut body = BodyReader::new(body);
    loop {
        if controls.recv().await != Ok(Control::More) {
            return Err(Failure::cancelled());
        }
        let read = async { Ok(body.next_piece().await) };
        // The machine asks for one piece at a time, so anything that it says now is a cancel.
        let cancelled = async {
            let _ = controls.recv().await;
            Err(Failure::cancelled())
        };
        let piece = read.or(cancelled).await?;
        let is_last = piece.ending.is_some();
        let bytes = masks
            .iter_mut()
            .fold(piece.bytes, |bytes, mask| mask.push(bytes, is_last));
        // A piece that the mask holds back is still reported, empty, since the server is not
        // silent.
        if !bytes.is_empty() || piece.ending.is_none() {
            reporter.report(Report::Output(Stream::Out, bytes)).await;
        }
        if let Some(outcome) = piece.ending {
            return outcome;
        }
    }
}

/// The headers of an error are error text too, but for those that say how to read it and when to
/// try again.
fn head(response: &Response<AsyncBody>, mask: &Mask) -> Report {
    let is_success = response.status().is_success();
    let headers = response.headers().iter().map(|(name, value)| {
        let name = name.to_string();
        let value = String::from_utf8_lossy(value.as_bytes());
        if is_success || name.starts_with("content-") || name.starts_with("retry-") {
            (name, value.into_owned())
        } else {
            (name, mask.text(&value))
        }
    });
    Report::Head {
        status: response.status().as_u16(),
        headers: headers.collect(),
    }
}

/// Sorts isahc's errors into the kinds by which the core decides whether to try again.
fn classify(error: isahc::Error) -> Failure {
    // The source has curl's own words, which say more than isahc's.
    let cause = match std::error::Error::source(&error) {
        Some(source) => source.to_string(),
        None => error.to_string(),
    };
    let is_about_certificates = cause.to_lowercase().contains("certificate")
        || *error.kind() == ErrorKind::InvalidTlsConfiguration;
    if is_about_certificates {
        return invalid(format!(
            "{cause} (SSL_CERT_FILE names the certificates to trust)"
        ));
    }
    let kind = match error.kind() {
        ErrorKind::ConnectionFailed | ErrorKind::NameResolution | ErrorKind::Timeout => {
            FailureKind::Unreachable
        }
        ErrorKind::BadServerCertificate
        | ErrorKind::BadClientCertificate
        | ErrorKind::InvalidRequest
        | ErrorKind::ClientInitialization => FailureKind::Invalid,
        _ => FailureKind::Other,
    };
    Failure::new(kind, cause)
}
