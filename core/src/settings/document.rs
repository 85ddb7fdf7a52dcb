//! Has the runtime decode a JSON document.

use super::keys::WITHHELD;
use crate::config::Environment;
use crate::frame::Error;
use crate::io::{Failure, Op, Returned, Source};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;

/// A document that a flag gives as a path or inline, and what to call it.
pub(super) fn named(
    results: &Results,
    environment: &Environment,
    flag: &str,
    given: &str,
) -> Result<(String, Value), Suspend> {
    let (name, source) = match crate::config::is_inline(given) {
        true => (flag.to_owned(), Source::Inline(given.into())),
        false => (
            given.into(),
            Source::Named(path::absolute(&environment.cwd, environment.home(), given)),
        ),
    };
    match results.ask(decode(source))? {
        Ok(Returned::Document { value, .. }) => Ok((name, value.clone())),
        outcome => Err(Error::invalid(format!("{name}: {}", Failure::of(outcome.clone()))).into()),
    }
}

fn decode(source: Source) -> Op {
    Op::Decode {
        source,
        withhold: WITHHELD.map(String::from).into(),
    }
}

/// A file that may be absent, with its digest.
pub(super) fn found<'a>(
    results: &'a Results,
    path: &str,
) -> Result<Option<(&'a Value, &'a str)>, Suspend> {
    match results.ask(decode(Source::Found(path.into())))? {
        Ok(Returned::Document { value, digest }) => Ok(Some((value, digest))),
        Err(failure) if failure.is_absence() => Ok(None),
        outcome => Err(Error::invalid(format!("{path}: {}", Failure::of(outcome.clone()))).into()),
    }
}
