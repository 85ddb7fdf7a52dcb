//! Works out the arguments that a word stands for, so that the gate can judge `cat .e*` as it
//! would `cat .env`.

use super::glob::Glob;
use super::{Expansion, HOME, PWD, Word, brace};
use crate::io::FileKind;
use crate::permission::Facts;
use crate::prelude::*;
use crate::util::path;

/// How many names one [`Expander`] may compare with a glob or give as arguments.
const NAME_LIMIT: usize = 200_000;
/// A glob past this finds nothing useful, since Linux could not open the path.
const PATTERN_BYTES: usize = 8192;

/// What a program gets.
pub(crate) struct Argument {
    pub text: String,
    /// Whether it is a name that a glob found. Those come in an order that depends on the locale.
    pub is_match: bool,
}

/// A directory in which a glob looked for names.
pub(crate) struct Search {
    pub directory: String,
    glob: Glob,
}

impl Search {
    /// Whether it might find a file of this name.
    pub(crate) fn could_find(&self, name: &str) -> bool {
        self.glob.matches(name) != Some(false)
    }
}

/// Expands the words of one line, within one limit.
pub(crate) struct Expander<'a> {
    facts: &'a Facts,
    home: Option<&'a str>,
    /// What is left of [`NAME_LIMIT`].
    names_left: usize,
    /// Where globs have looked, for the caller to take.
    pub searches: Vec<Search>,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(facts: &'a Facts, home: Option<&'a str>) -> Expander<'a> {
        Expander {
            facts,
            home,
            names_left: NAME_LIMIT,
            searches: Vec::new(),
        }
    }

    /// What a word becomes for a command that runs in `directory`. `None` if that cannot be known.
    pub(crate) fn expand(&mut self, word: &Word, directory: &str) -> Option<Vec<Argument>> {
        match word.expansion {
            Expansion::None => return Some(vec![Argument::written(&word.text)]),
            Expansion::Status => return Some(vec![Argument::written(&unescape(&word.pattern))]),
            Expansion::Unknown => return None,
            Expansion::Names | Expansion::Directory if word.pattern.len() > PATTERN_BYTES => {
                return None;
            }
            Expansion::Names | Expansion::Directory => {}
        }
        let mut arguments = Vec::new();
        let mut is_known = true;
        for pattern in brace::expand(&self.with_directories(&word.pattern, directory)?)? {
            self.spend(1)?;
            // Whether bash keeps an empty word, and what it makes of `~user`, is not followed.
            if pattern.is_empty() || pattern.starts_with('~') {
                return None;
            }
            // The other patterns go on, so that all which is missing is looked up at once.
            match self.find(&pattern, directory) {
                Some(found) => arguments.extend(found),
                None => is_known = false,
            }
        }
        is_known.then_some(arguments)
    }

    fn spend(&mut self, names: usize) -> Option<()> {
        self.names_left = self.names_left.checked_sub(names)?;
        Some(())
    }

    /// Puts the directories themselves in the place of [`HOME`] and [`PWD`].
    fn with_directories(&self, pattern: &str, directory: &str) -> Option<String> {
        let mut filled = String::new();
        let mut rest = pattern;
        while let Some(c) = rest.chars().next() {
            let length = if rest.starts_with(HOME) {
                filled.push_str(&escape(self.home?));
                HOME.len()
            } else if rest.starts_with(PWD) {
                filled.push_str(&escape(directory));
                PWD.len()
            } else {
                let count = if c == '\\' { 2 } else { 1 };
                let length = rest.chars().take(count).map(char::len_utf8).sum();
                filled.push_str(&rest[..length]);
                length
            };
            rest = &rest[length..];
        }
        Some(filled)
    }

    /// The paths that a pattern matches, or else its own text, as bash gives them.
    fn find(&mut self, pattern: &str, directory: &str) -> Option<Vec<Argument>> {
        let as_written = || Some(vec![Argument::written(&unescape(pattern))]);
        let parts = pattern.split('/').map(Glob::parse);
        let parts: Vec<Glob> = parts.collect::<Option<_>>()?;
        let names: Vec<String> = parts.iter().map_while(Glob::as_name).collect();
        if names.len() == parts.len() {
            return as_written();
        }
        // Each is empty or ends in a slash, until the last part has been matched.
        let mut found: Vec<String> = vec![names.iter().map(|name| format!("{name}/")).collect()];
        for (at, glob) in parts.iter().enumerate().skip(names.len()) {
            found = self.descend(&found, glob, directory)?;
            if at + 1 < parts.len() {
                for path in &mut found {
                    path.push('/');
                }
            }
        }
        if found.is_empty() {
            return as_written();
        }
        found.sort();
        let matched = |text| Argument {
            text,
            is_match: true,
        };
        Some(found.into_iter().map(matched).collect())
    }

    /// The names that match in each of the directories `parents`, appended to it.
    fn descend(&mut self, parents: &[String], glob: &Glob, from: &str) -> Option<Vec<String>> {
        let places: Vec<String> = parents.iter().map(|it| path::join(from, it)).collect();
        let mut found = Vec::new();
        let mut is_known = true;
        for (parent, place) in parents.iter().zip(places) {
            let kind = self.facts.kind(&place);
            if kind.is_some_and(|kind| kind != FileKind::Directory) {
                // A command earlier in the line may still make it.
                self.note_search(place, glob);
                continue;
            }
            // By its real path, since `new/..` can be listed only once the line has made `new`.
            let real = self.facts.real(&place);
            let Some(listing) = real.and_then(|real| self.facts.listing(real)) else {
                is_known = false;
                continue;
            };
            self.spend(listing.names.len() + 1)?;
            // Before 5.2, bash finds `.` and `..` too.
            let names = listing.names.iter().map(String::as_str);
            for name in names.chain([".", ".."]) {
                if glob.matches(name)? {
                    found.push(format!("{parent}{name}"));
                }
            }
            // Nothing follows the slash of `*/`, which only keeps the directories.
            if glob.as_name().is_some_and(|name| name.is_empty()) {
                found.push(parent.clone());
            } else {
                self.note_search(place, glob);
            }
        }
        is_known.then_some(found)
    }

    fn note_search(&mut self, directory: String, glob: &Glob) {
        let glob = glob.clone();
        self.searches.push(Search { directory, glob });
    }
}

impl Argument {
    pub(crate) fn written(text: &str) -> Argument {
        Argument {
            text: text.into(),
            is_match: false,
        }
    }
}

/// A text as a pattern that stands for nothing else.
fn escape(text: &str) -> String {
    let mut pattern = String::new();
    for c in text.chars() {
        if c != '/' {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

fn unescape(pattern: &str) -> String {
    let mut chars = pattern.chars();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        text.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    text
}
