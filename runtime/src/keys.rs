//! Gets providers' keys from commands and from files, and gives the core only placeholders for
//! them.

use std::sync::Arc;

use async_channel::Receiver;
use bingo_core::io::{Failure, Input, KeyCommand, KeyFile, Outcome, Report, Stream, Text};
use configparser::ini::Ini;
use serde_json::Value;
use smol::future;

use crate::children::Children;
use crate::secrets::Secrets;
use crate::tasks::Reporter;
use crate::{document, files, invalid};

/// How much is kept of each of a command's streams. The longest tokens have a few kilobytes.
const OUTPUT_BYTES: usize = 64 << 10;
const FILE_BYTES: u64 = 16 << 20;

/// What a key command has done.
#[derive(Default)]
struct Printed {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    status: Option<i32>,
}

/// Starts the command at once, and gives the task that follows it to its end.
pub(crate) fn run_command(
    children: &mut Children,
    secrets: Arc<Secrets>,
    mut command: KeyCommand,
    reporter: Reporter,
) -> Result<impl Future<Output = Outcome> + use<>, Failure> {
    let mut line = String::new();
    for argument in &mut command.spawn.argv {
        if let Text::Template(text) = argument {
            line = secrets.recall(text).unwrap_or_else(|| text.clone());
            *argument = Text::Plain(line.clone());
        }
    }
    command.spawn.piped = true;
    let (diverted, reports) = reporter.diverted();
    let watching = children.spawn(&command.spawn, &secrets, diverted)?;
    // This closes its stdin at once, and there is nothing to wait for.
    drop(children.feed(reporter.id, Vec::new(), true));
    Ok(async move {
        let (_, mut printed) = future::zip(watching, collect(reports, &reporter)).await;
        printed.drop_echoes_of(&line);
        printed.keys(&command.fields, &secrets).map(document)
    })
}

async fn collect(reports: Receiver<Input>, reporter: &Reporter) -> Printed {
    let mut printed = Printed::default();
    while let Ok(Input::Report(_, report)) = reports.recv().await {
        match report {
            Report::Output(Stream::Out, bytes) if printed.stdout.len() <= OUTPUT_BYTES => {
                printed.stdout.extend(bytes);
            }
            Report::Output(Stream::Err, bytes) if printed.stderr.len() <= OUTPUT_BYTES => {
                printed.stderr.extend(bytes);
            }
            Report::Exited(status) => {
                printed.status = Some(status);
                reporter.report(report).await;
            }
            _ => {}
        }
    }
    printed
}

impl Printed {
    /// A helper's own text may hold a secret, and bash repeats it in a trace and in a syntax error.
    fn drop_echoes_of(&mut self, script: &str) {
        let is_echo = |said: &str| {
            let is_quoted = |line: &str| said.ends_with(&format!("`{line}'"));
            said.starts_with('+') || script.lines().any(is_quoted)
        };
        let stderr = String::from_utf8_lossy(&self.stderr);
        let kept = Vec::from_iter(stderr.lines().filter(|said| !is_echo(said)));
        self.stderr = kept.join("\n").into();
    }

    fn keys(&self, fields: &[String], secrets: &Secrets) -> Result<Value, Failure> {
        let stdout = files::to_text(&self.stdout);
        let key = stdout.trim();
        match self.status {
            Some(0) => {}
            Some(status) => return Err(self.failure(&format!("it exited with {status}"))),
            None => return Err(Failure::cancelled()),
        }
        if key.is_empty() {
            return Err(self.failure("it printed no key"));
        }
        if fields.is_empty() {
            if key.len() > OUTPUT_BYTES || key.contains(char::is_control) {
                return Err(self.failure("it must print one line of at most 64 KiB"));
            }
            return Ok(secrets.hold_key(key).into());
        }
        let object: Value =
            serde_json::from_str(key).map_err(|_| self.failure("it printed no JSON"))?;
        let held = |name| Some((name, secrets.hold_key(object[name].as_str()?)));
        Ok(fields.iter().filter_map(held).collect())
    }

    /// A script that logs what it does may have the key on stderr too.
    fn failure(&self, what: &str) -> Failure {
        let mut stderr = String::from_utf8_lossy(&self.stderr).into_owned();
        let stdout = String::from_utf8_lossy(&self.stdout);
        let words = stdout.split(|c: char| c.is_whitespace() || c == '"');
        for word in words.filter(|word| word.len() >= 4) {
            stderr = stderr.replace(word, &"*".repeat(word.len().min(5)));
        }
        match stderr.trim() {
            "" => invalid(what),
            stderr => invalid(format!("{what}: {stderr}")),
        }
    }
}

/// The parser's errors name a line, and do not quote it.
pub(crate) fn read_file(file: &KeyFile, secrets: &Secrets) -> Outcome {
    let text = files::text_at(&file.path, FILE_BYTES)?;
    let mut ini = Ini::new_cs();
    // AWS nests some settings under others by indenting them.
    ini.set_multiline(true);
    let sections = ini.read(text.replace('\r', "\n")).map_err(invalid)?;
    let is_wanted = |heading: &str| {
        let words = Vec::from_iter(heading.split_whitespace()).join(" ");
        file.sections.contains(&words.replace(['"', '\''], ""))
    };
    let mut sections = Vec::from_iter(sections.into_iter().filter(|(it, _)| is_wanted(it)));
    sections.sort_by(|a, b| a.0.cmp(&b.0));
    let mut found = serde_json::Map::new();
    for (name, value) in sections.into_iter().flat_map(|(_, keys)| keys) {
        let name = name.to_ascii_lowercase();
        match value.as_deref().map(str::trim).filter(|it| !it.is_empty()) {
            Some(value) if file.public.contains(&name) => found.insert(name, value.into()),
            Some(value) if file.secret.contains(&name) => {
                found.insert(name, secrets.hold_key(value).into())
            }
            _ => None,
        };
    }
    Ok(document(found.into()))
}
