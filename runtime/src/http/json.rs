//! A request whose answer may hold secrets, and so is read here and not by the core.

use std::rc::Rc;
use std::sync::Arc;

use async_channel::Receiver;
use base64::prelude::{BASE64_STANDARD, Engine};
use bingo_core::io::{Failure, FailureKind, JsonRequest, Outcome, Text};
use serde_json::{Map, Value, json};
use smol::future::FutureExt;
use smol::io::AsyncReadExt;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::mask::Mask;
use super::{Clients, build, classify};
use crate::secrets::Secrets;
use crate::tasks::Control;
use crate::{document, failure};

/// A longer answer is cut, and so is no JSON.
const BODY_BYTES: u64 = 1 << 20;

pub(crate) async fn fetch(
    clients: Rc<Clients>,
    secrets: Arc<Secrets>,
    mut wanted: Box<JsonRequest>,
    controls: Receiver<Control>,
) -> Outcome {
    let mask = add_secrets(&mut wanted, &secrets)?;
    let (request, _) = build(wanted.http.clone(), None, &secrets)?;
    let client = clients.get().map_err(classify)?;
    let exchange = async {
        let response = client.send_async(request).await.map_err(classify)?;
        let (status, mut bytes) = (response.status(), Vec::new());
        let mut body = response.into_body().take(BODY_BYTES);
        body.read_to_end(&mut bytes).await.map_err(failure)?;
        Ok((status, bytes))
    };
    let cancelled = async {
        let _ = controls.recv().await;
        clients.retire();
        Err(Failure::new(
            FailureKind::Cancelled,
            "it gave no answer in time",
        ))
    };
    let (status, bytes) = exchange.or(cancelled).await?;
    let fields: Map<String, Value> = serde_json::from_slice(&bytes).unwrap_or_default();
    let is_error = !status.is_success() || fields.contains_key("error");
    let mut body = Map::new();
    for (name, value) in fields {
        let shown = match value {
            _ if wanted.secret.contains(&name) => secrets.hold_value(&value),
            _ if !wanted.public.contains(&name) => continue,
            Value::String(text) if is_error => mask.text(&text).into(),
            other if is_error => mask.text(&other.to_string()).into(),
            value => value,
        };
        body.insert(name, shown);
    }
    Ok(document(json!({"status": status.as_u16(), "body": body})))
}

/// Puts the form and the credentials into the request, and gives a mask for the secrets among them.
fn add_secrets(wanted: &mut JsonRequest, secrets: &Secrets) -> Result<Mask, Failure> {
    let encoded = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
    let mut mask = Mask::default();
    let mut reveal = |text: &Text| {
        let value = secrets.require(text)?;
        if matches!(text, Text::Template(_)) {
            mask.add_key(&value);
            mask.add_key(&encoded(&value));
        }
        Ok(value)
    };
    let mut form = Serializer::new(String::new());
    for (name, text) in &wanted.form {
        form.append_pair(name, &reveal(text)?);
    }
    if !wanted.form.is_empty() {
        wanted.http.body = form.finish().into();
    }
    if let Some((id, secret)) = &wanted.basic {
        let pair = BASE64_STANDARD.encode(format!("{}:{}", encoded(id), encoded(&reveal(secret)?)));
        mask.add_key(&pair);
        let header = ("authorization".into(), Text::Plain(format!("Basic {pair}")));
        wanted.http.headers.push(header);
    }
    Ok(mask)
}
