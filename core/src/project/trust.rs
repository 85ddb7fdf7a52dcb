//! Whether the user has accepted what other agents' files would run or grant.
//!
//! `bingo trust` stores, for each directory, a hash of every [`Gated`] item that it has. So prose
//! may change, and an item may go, but a new or changed one ends the trust. The record is apart
//! from that of bingo's own project settings, so trust from before these files were read covers
//! none.

use super::Origin;
use crate::journal::Store;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::hash::fingerprint;

/// Enough for a hundred thousand items.
const RECORD_BYTES: u64 = 4 << 20;

/// How a run learns what is trusted.
#[derive(Clone, Default)]
pub(crate) struct Trust {
    /// The directory with the records. Without one, only the flags count.
    pub store: Option<String>,
    pub is_project_trusted_by_flag: bool,
    pub is_home_trusted_by_flag: bool,
}

/// Something in a file that runs a program, grants a permission, or leads out of the repository.
#[derive(Clone)]
pub(crate) struct Gated {
    pub origin: Origin,
    /// What `bingo trust` lists: the file, the key and the value.
    pub shown: String,
    /// What else it depends on, such as a hash of a value that is secret.
    pub hidden: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Trusted,
    Untrusted,
    /// It was trusted, and has an item that it did not have then.
    Changed,
}

impl Gated {
    pub(crate) fn new(origin: &Origin, shown: String) -> Gated {
        Gated {
            origin: origin.clone(),
            shown,
            hidden: String::new(),
        }
    }

    /// Users have these on disk, so a change in how one is made would undo their trust.
    fn hash(&self) -> String {
        fingerprint(&format!("{}\0{}", self.shown, self.hidden), 32)
    }
}

impl Trust {
    /// Where the record of an origin is kept.
    pub(crate) fn record_path(store: &Store, origin: &Origin) -> Option<String> {
        match origin {
            Origin::Home => Some(store.trust("~") + "-agents"),
            Origin::Project(directory) => Some(store.trust(directory) + "-agents"),
            Origin::Plugin(_) => None,
        }
    }

    /// The record that trusts those of the items which are of this origin.
    pub(crate) fn record(origin: &Origin, items: &[Gated]) -> String {
        let own = items.iter().filter(|item| item.origin == *origin);
        own.map(|item| item.hash() + "\n").collect()
    }

    /// Whether those of the items which are of this origin are all trusted. The home's trust lasts
    /// until it is revoked, since nobody else writes there.
    pub(crate) fn standing(
        &self,
        results: &Results,
        origin: &Origin,
        items: &[Gated],
    ) -> Result<Standing, Suspend> {
        let is_trusted_by_flag = match origin {
            Origin::Home => self.is_home_trusted_by_flag,
            Origin::Project(_) => self.is_project_trusted_by_flag,
            Origin::Plugin(_) => true,
        };
        if is_trusted_by_flag {
            return Ok(Standing::Trusted);
        }
        let store = self.store.clone().map(Store);
        let Some(path) = store.and_then(|it| Trust::record_path(&it, origin)) else {
            return Ok(Standing::Untrusted);
        };
        let Ok(record) = results.text(&path, RECORD_BYTES)? else {
            return Ok(Standing::Untrusted);
        };
        let recorded: BTreeSet<&str> = record.lines().collect();
        let mut own = items.iter().filter(|item| item.origin == *origin);
        if *origin == Origin::Home || own.all(|item| recorded.contains(item.hash().as_str())) {
            Ok(Standing::Trusted)
        } else {
            Ok(Standing::Changed)
        }
    }
}

impl Standing {
    /// Why something is passed over, and how to lift that.
    pub(crate) fn advice(self, origin: &Origin) -> String {
        match (origin, self) {
            (Origin::Project(directory), Standing::Changed) => format!(
                "{directory} has changed since it was trusted; read it, then run `bingo trust` there"
            ),
            (Origin::Project(directory), _) => format!(
                "it needs trust; read it, then run `bingo trust` in {directory} or pass \
                 --trust-project"
            ),
            _ => "it needs trust; run `bingo trust --user`".into(),
        }
    }
}
