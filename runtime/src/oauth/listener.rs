//! The loopback port to which a browser brings the answer of an authorization server.

use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;

use async_channel::Receiver;
use bingo_core::io::{Failure, Outcome, Redirect};
use serde_json::{Map, Value};
use smol::future::FutureExt;
use smol::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use smol::stream::StreamExt;
use smol::{Async, LocalExecutor};
use url::form_urlencoded;

use crate::secrets::Secrets;
use crate::tasks::Control;
use crate::{document, failure, invalid};

/// How much of a request is read. A browser sends every cookie that any port of the host has set.
const REQUEST_BYTES: u64 = 256 << 10;

/// Those that are bound, and wait for their [`Redirect`]. By port.
#[derive(Default)]
pub(crate) struct Listeners(HashMap<u16, Async<TcpListener>>);

impl Listeners {
    pub(crate) fn listen(&mut self, port: u16) -> Outcome {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(failure)?;
        let port = listener.local_addr().map_err(failure)?.port();
        self.0.insert(port, Async::new(listener).map_err(failure)?);
        Ok(document(port.into()))
    }

    pub(crate) fn await_redirect(
        &mut self,
        wanted: Redirect,
        secrets: Arc<Secrets>,
        controls: Receiver<Control>,
    ) -> impl Future<Output = Outcome> + use<> {
        let listener = self.0.remove(&wanted.port);
        let redirected = async move {
            let listener = listener.ok_or_else(|| invalid("nothing listens on that port"))?;
            let mut query = accept(&listener, &wanted).await?;
            if let Some(code) = query.get_mut("code") {
                *code = secrets.hold_value(code);
            }
            query
                .retain(|name, _| ["code", "iss", "error", "error_description"].contains(&&**name));
            Ok(document(query.into()))
        };
        redirected.or(async move {
            let _ = controls.recv().await;
            Err(Failure::cancelled())
        })
    }
}

/// A browser opens connections that it never uses, so they are served side by side.
async fn accept(
    listener: &Async<TcpListener>,
    wanted: &Redirect,
) -> Result<Map<String, Value>, Failure> {
    let (found, first) = async_channel::bounded(1);
    let executor = LocalExecutor::new();
    let accepting = async {
        loop {
            let (stream, _) = listener.accept().await.map_err(failure)?;
            let found = found.clone();
            let serving = async move {
                if let Some(query) = serve(stream, wanted).await {
                    let _ = found.try_send(query);
                }
            };
            executor.spawn(serving).detach();
        }
    };
    let received = async { first.recv().await.map_err(invalid) };
    executor.run(received.or(accepting)).await
}

/// Answers one request, and gives its query if it is the wanted one. No page repeats what came.
async fn serve(stream: Async<TcpStream>, wanted: &Redirect) -> Option<Map<String, Value>> {
    let mut lines = BufReader::new((&stream).take(REQUEST_BYTES)).lines();
    let request = lines.next().await?.ok()?;
    // Closing with headers unread would reset the connection, and the page would be lost.
    while lines
        .next()
        .await
        .is_some_and(|line| line.is_ok_and(|it| !it.is_empty()))
    {}
    let target = request.split(' ').nth(1).unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let pairs = form_urlencoded::parse(query.as_bytes());
    let query = Map::from_iter(pairs.map(|(name, value)| (name.into(), value.into())));
    let is_wanted = path == wanted.path && query.get("state").is_some_and(|it| *it == wanted.state);
    let (status, page) = match is_wanted {
        true => (
            "200 OK",
            "bingo has the answer. Close this tab, and see the terminal.\n",
        ),
        false => (
            "400 Bad Request",
            "This is not the answer that bingo is waiting for.\n",
        ),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\
        connection: close\r\n\r\n{page}",
        page.len()
    );
    let _ = (&stream).write_all(response.as_bytes()).await;
    is_wanted.then_some(query)
}
