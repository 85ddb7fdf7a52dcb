//! Gets the JSON that people write: settings files, and the documents that flags give.
//!
//! The runtime does the decoding, so that the secrets in a document never reach the core.

use super::keys;
use crate::config::{Environment, is_inline};
use crate::frame::Error;
use crate::io::{Failure, FailureKind, FileKind, Op, Returned, Source};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;

/// A document that a flag gave.
pub(super) struct Given {
    /// What messages call it: the path as it was typed, or the flag if the JSON was inline.
    pub name: String,
    pub value: Value,
}

/// A file that was found by where it is.
pub(super) struct Found {
    pub value: Value,
    /// The runtime's hash of the file, by which trust notices a change.
    pub digest: String,
}

/// Reads the argument of a flag, which is a path or inline JSON. A missing file is an error.
pub(super) fn given(
    results: &Results,
    environment: &Environment,
    flag: &str,
    argument: &str,
) -> Result<Given, Suspend> {
    let (name, source) = if is_inline(argument) {
        (flag, Source::Inline(argument.into()))
    } else {
        let path = path::absolute(&environment.cwd, environment.home(), argument);
        (argument, Source::Named(path))
    };
    match results.ask(decode(source, &[]))? {
        Ok(Returned::Document { value, .. }) => Ok(Given {
            name: name.into(),
            value: value.clone(),
        }),
        outcome => Err(Error::invalid(format!("{name}: {}", Failure::of(outcome.clone()))).into()),
    }
}

/// Reads a file that may be absent. One that is there and cannot be decoded is an error.
pub(super) fn found(results: &Results, path: &str) -> Result<Option<Found>, Suspend> {
    found_withholding(results, path, &[])
}

/// Likewise, for a file that has secrets at these paths too.
pub(super) fn found_withholding(
    results: &Results,
    path: &str,
    more: &[&str],
) -> Result<Option<Found>, Suspend> {
    match results.ask(decode(Source::Found(path.into()), more))? {
        Ok(Returned::Document { value, digest }) => Ok(Some(Found {
            value: value.clone(),
            digest: digest.clone(),
        })),
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
        // A runtime that cannot decode may still run where there is nothing to decode. A file that
        // is there may hold deny rules, and must not be passed over.
        Err(failure) if failure.kind == FailureKind::Unsupported => match results.kind(path)? {
            FileKind::Missing => Ok(None),
            _ => {
                let why = "this runtime cannot read settings, and nothing is run without them";
                Err(Error::invalid(format!("{path}: {why}")).into())
            }
        },
        outcome => Err(Error::invalid(format!("{path}: {}", Failure::of(outcome.clone()))).into()),
    }
}

fn decode(source: Source, more: &[&str]) -> Op {
    let mut withhold = keys::withheld();
    withhold.extend(more.iter().map(|&path| path.into()));
    Op::Decode { source, withhold }
}
