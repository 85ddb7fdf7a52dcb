//! The files beside one that is missing, of which the model may have meant one.

use super::mend::only;
use super::{Cx, Step};
use crate::io::{Op, Returned};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;

/// How many are named.
const NAMED: usize = 3;
/// How alike two names must be, from 0 to 1.
const LIKENESS: f32 = 0.7;
/// Comparing takes time by the product of two names' lengths, so a huge directory is not finished.
const COMPARED: usize = 5000;

pub(super) struct Neighbours {
    /// The missing file's name.
    wanted: String,
    /// Those that no rule hides, sorted.
    names: Vec<String>,
}

impl Neighbours {
    /// Lists the directory of a path that the gate has judged.
    pub(super) fn list(cx: &mut Cx, missing: &str) -> Step {
        let real = cx.real_path(missing);
        cx.start(Op::List(path::parent(&real).into()))
    }

    /// Takes that listing. If it failed, there are none.
    pub(super) fn of(cx: &Cx, missing: &str, listing: Wake) -> Neighbours {
        let entries = match listing {
            Wake::Done(Ok(Returned::Entries(entries))) => entries,
            _ => Vec::new(),
        };
        let (gate, written) = (cx.gate(), path::normalize(missing));
        let mut names = Vec::new();
        for entry in &entries {
            let name = path::file_name(&entry.path);
            if gate.may_name(&path::join(path::parent(&written), name), &entry.path) {
                names.push(String::from(name));
            }
        }
        names.sort();
        Neighbours {
            wanted: path::file_name(missing).into(),
            names,
        }
    }

    /// The one name that differs only in its kind of spaces, as those of macOS screenshots do.
    pub(super) fn respelled(&self) -> Option<&str> {
        let plain = |name: &str| name.replace(['\u{a0}', '\u{202f}'], " ");
        let wanted = plain(&self.wanted);
        let found = only(self.names.iter().filter(|name| plain(name) == wanted))?;
        (*found != self.wanted).then_some(found)
    }

    /// A sentence to go after the error, or nothing.
    pub(super) fn hint(&self) -> String {
        let names = self.names.iter().map(String::as_str);
        let names = Vec::from_iter(names.filter(|name| *name != self.wanted));
        let has_its_stem = |name: &&str| stem(name).eq_ignore_ascii_case(stem(&self.wanted));
        let mut likely = Vec::from_iter(names.iter().copied().filter(has_its_stem).take(NAMED));
        if likely.is_empty() {
            let compared = &names[..names.len().min(COMPARED)];
            likely = similar::get_close_matches(self.wanted.as_str(), compared, NAMED, LIKENESS);
        }
        if likely.is_empty() {
            return String::new();
        }
        format!(
            "\nDid you mean {}, in the same directory?",
            likely.join(" or ")
        )
    }
}

/// A name without its last extension.
fn stem(name: &str) -> &str {
    let parts = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty());
    parts.map_or(name, |(stem, _)| stem)
}
