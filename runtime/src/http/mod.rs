//! HTTP, by isahc.

mod mask;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_channel::Receiver;
use bingo_core::io::{Failure, FailureKind, Http, Outcome, Report, Returned, Stream, Text};
use isahc::config::Configurable;
use isahc::error::ErrorKind;
use isahc::http::HeaderValue;
use isahc::{AsyncBody, HttpClient, Request};

use smol::future::{self, FutureExt};
use smol::io::AsyncReadExt;

use crate::driver::{Control, Reporter};
use crate::invalid;
use crate::secrets::Secrets;
use mask::Mask;

/// The most that curl delivers at once, and the most that the machine is given.
const BUFFER: usize = 16 << 10;
const PIECE: usize = 96 << 10;
const CONNECT: Duration = Duration::from_secs(15);

/// The client that new requests share.
///
/// isahc closes a silent connection only when its whole client is dropped. So a cancel retires the
/// client, which then goes with the last request that uses it.
#[derive(Default)]
pub(crate) struct Clients {
    current: RefCell<Option<HttpClient>>,
}

impl Clients {
    fn get(&self) -> Result<HttpClient, isahc::Error> {
        let mut current = self.current.borrow_mut();
        let builder = || {
            let builder = HttpClient::builder()
                .connect_timeout(CONNECT)
                .expect_continue(false)
                .tcp_keepalive(Duration::from_secs(60));
            builder.default_header("user-agent", concat!("bingo/", env!("CARGO_PKG_VERSION")))
        };
        Ok(match &*current {
            Some(client) => client.clone(),
            None => current.insert(builder().build()?).clone(),
        })
    }
}

pub(crate) async fn exchange(
    clients: Rc<Clients>,
    secrets: Arc<Secrets>,
    http: Http,
    reporter: Reporter,
    controls: Receiver<Control>,
) -> Outcome {
    let (request, mask) = build(http, &secrets)?;
    let client = clients.get().map_err(|error| describe(&error))?;
    let cancelled = async {
        while controls.recv().await == Ok(Control::More) {}
        Err(Failure::cancelled())
    };
    let outcome = match async {
        client
            .send_async(request)
            .await
            .map_err(|error| describe(&error))
    }
    .or(cancelled)
    .await
    {
        Ok(response) => relay(response, &mask, &reporter, &controls).await,
        Err(failure) => Err(failure),
    };
    if matches!(
        outcome,
        Err(Failure {
            kind: FailureKind::Cancelled,
            ..
        })
    ) {
        clients.current.take();
    }
    outcome.map_err(|failure| Failure::new(failure.kind, mask.text(&failure.message)))
}

fn build(http: Http, secrets: &Secrets) -> Result<(Request<AsyncBody>, Mask), Failure> {
    let (url, mut keys) = (secrets.expand(&http.url), Vec::new());
    let mut request = Request::builder().method(http.method.as_str()).uri(&url);
    for (name, text) in &http.headers {
        let expanded = secrets.expand(text);
        let value = HeaderValue::from_str(expanded.trim()).map_err(|_| {
            invalid(format!(
                "the {name} header has a character that a header cannot"
            ))
        })?;
        request = request.header(name, value);
        // In `Bearer x` and its like, the secret is the last word.
        keys.extend(
            expanded
                .split_whitespace()
                .last()
                .filter(|word| matches!(text, Text::Template(_)) && word.len() >= 4)
                .map(String::from),
        );
    }
    // curl reads every other proxy variable in both cases.
    let proxy = std::env::var("HTTP_PROXY")
        .ok()
        .filter(|_| url.starts_with("http://") && std::env::var_os("http_proxy").is_none());
    if let Some(proxy) = proxy.and_then(|proxy| proxy.parse::<isahc::http::Uri>().ok()) {
        request = request.proxy(proxy);
    }
    let body = if http.body.is_empty() {
        AsyncBody::empty()
    } else {
        http.body.into()
    };
    Ok((request.body(body).map_err(invalid)?, Mask { keys }))
}

async fn relay(
    response: isahc::Response<AsyncBody>,
    mask: &Mask,
    reporter: &Reporter,
    controls: &Receiver<Control>,
) -> Outcome {
    let status = response.status();
    let headers = response.headers().iter().map(|(name, value)| {
        (
            name.to_string(),
            mask.text(&String::from_utf8_lossy(value.as_bytes())),
        )
    });
    let mut report = Report::Head {
        status: status.as_u16(),
        headers: headers.collect(),
    };
    let (mut body, mut unsent, mut ending) = (response.into_body(), Vec::new(), None);
    let mut buffer = vec![0; BUFFER];
    loop {
        reporter.report(report).await;
        if let Some(outcome) = ending {
            return outcome;
        }
        if controls.recv().await != Ok(Control::More) {
            return Err(Failure::cancelled());
        }
        // Whole lines only, so that no secret is cut in two before it is masked.
        let length = loop {
            let start = unsent.len();
            let read = async { Some(read_available(&mut body, &mut buffer, &mut unsent).await) };
            ending = read
                .or(async { controls.recv().await.ok().and(None) })
                .await
                .ok_or_else(Failure::cancelled)?;
            let line_end =
                memchr::memrchr2(b'\n', b'\r', &unsent[start..]).map(|at| start + at + 1);
            if let Some(end) = ending
                .as_ref()
                .map(|_| unsent.len())
                .or(line_end)
                .or((unsent.len() >= PIECE).then_some(unsent.len()))
            {
                break end;
            }
        };
        if let Some(outcome) = ending.take_if(|_| length == 0) {
            return outcome;
        }
        let rest = unsent.split_off(length);
        report = Report::Output(
            Stream::Out,
            mask.errors(std::mem::replace(&mut unsent, rest), status.is_success()),
        );
    }
}

/// Waits for some of the body, and takes whatever else has come with it. Gives the outcome if that
/// was the end.
async fn read_available(
    body: &mut AsyncBody,
    buffer: &mut [u8],
    unsent: &mut Vec<u8>,
) -> Option<Outcome> {
    let (mut read, limit) = (body.read(buffer).await, unsent.len() + PIECE);
    loop {
        match read {
            Ok(0) => return Some(Ok(Returned::Nothing)),
            Ok(count) => unsent.extend_from_slice(&buffer[..count]),
            Err(error) => return Some(Err(Failure::new(FailureKind::Other, error))),
        }
        if unsent.len() >= limit {
            return None;
        }
        read = future::poll_once(body.read(buffer)).await?;
    }
}

fn describe(error: &isahc::Error) -> Failure {
    let kind = match error.kind() {
        ErrorKind::ConnectionFailed | ErrorKind::NameResolution | ErrorKind::Timeout => {
            FailureKind::Unreachable
        }
        ErrorKind::BadServerCertificate
        | ErrorKind::BadClientCertificate
        | ErrorKind::InvalidTlsConfiguration => FailureKind::Invalid,
        ErrorKind::InvalidRequest | ErrorKind::ClientInitialization => FailureKind::Invalid,
        _ => FailureKind::Other,
    };
    let cause =
        std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    let is_certificate = cause.to_lowercase().contains("certificate")
        || *error.kind() == ErrorKind::InvalidTlsConfiguration;
    if is_certificate {
        invalid(format!(
            "{cause} (SSL_CERT_FILE names the certificates to trust)"
        ))
    } else {
        Failure::new(kind, cause)
    }
}
