//! The files that hold tokens, and the lock that lets many processes share one.

use std::fs::TryLockError;
use std::time::Duration;

use async_channel::Receiver;
use bingo_core::io::{Failure, Outcome, Report, SecretFile, Stream, Text};
use serde_json::{Map, Value};
use smol::Timer;
use smol::future::FutureExt;

use crate::secrets::Secrets;
use crate::tasks::{Control, Reporter};
use crate::{document, done, failure, files, invalid};

const FILE_BYTES: u64 = 1 << 20;
/// A thread that waited in `flock` could not be cancelled, so the lock is tried this often.
const LOCK_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) fn read(file: &SecretFile, secrets: &Secrets) -> Outcome {
    let text = files::text_at(&file.path, FILE_BYTES)?;
    let mut fields: Map<String, Value> =
        serde_json::from_str(&text).map_err(|_| invalid("it is not a JSON object"))?;
    for (_, value) in fields.iter_mut().filter(|(it, _)| file.secret.contains(it)) {
        *value = secrets.hold_value(value);
    }
    Ok(document(fields.into()))
}

pub(crate) fn save(mut file: SecretFile, secrets: &Secrets) -> Outcome {
    for name in &file.secret {
        if let Some(Value::String(text)) = file.document.get_mut(name) {
            *text = secrets.expand(&Text::Template(text.clone()));
        }
    }
    let text = format!("{:#}\n", file.document);
    done(files::save_durably(&file.path, text.as_bytes()))
}

pub(crate) async fn hold_lock(
    path: String,
    reporter: Reporter,
    controls: Receiver<Control>,
) -> Outcome {
    files::make_private_parent(&path).map_err(failure)?;
    let file = files::open_to_lock(&path, true)?;
    let hold = async {
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => drop(Timer::after(LOCK_INTERVAL).await),
                Err(TryLockError::Error(error)) => return Err(failure(error)),
            }
        }
        reporter
            .report(Report::Output(Stream::Out, Vec::new()))
            .await;
        smol::future::pending().await
    };
    let cancelled = async {
        let _ = controls.recv().await;
        Err(Failure::cancelled())
    };
    let outcome = hold.or(cancelled).await;
    // A child that is being started has a copy of the descriptor, so closing it would not be
    // enough.
    let _ = file.unlock();
    outcome
}
