//! The pattern of a `Read(...)` or an `Edit(...)` rule: a glob that starts in a directory.
//!
//! Several spellings could mean two things. An allow rule gets the narrow reading, and a deny or an
//! ask rule gets both.
//!
//! | pattern | covers | as a restriction, also |
//! |---|---|---|
//! | `.env` | that name, at any depth under the base directory | that name anywhere |
//! | `./x/**`, `x/**` | `x` in the base directory | `x` at any depth under it |
//! | `/x/**` | `x` in the base directory | `x` in the root |
//! | `//x/**` | `x` in the root | |
//! | `~/x/**` | `x` in the home directory | |

use super::Base;
use crate::prelude::*;
use crate::util::path;

/// The files that a rule covers.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    /// The directory that the pattern starts in, taken literally, so that a `[` in the project's
    /// own path is not a glob. It is the whole pattern if that has no wildcard.
    pub anchor: String,
    /// The rest, relative to `anchor`.
    glob: String,
    /// The last column of the table above.
    wider: Option<Wider>,
}

/// The second reading of a pattern: a glob, and the directory that it is relative to.
#[derive(Clone, Debug)]
struct Wider {
    directory: String,
    glob: String,
}

/// How a pattern begins.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// `//x` or `~/x`, which can mean only one place.
    Absolute,
    /// `/x`.
    Slash,
    /// `./x` or `x`.
    Relative,
}

/// The rule for exactly this absolute path, with whatever a glob would read specially escaped.
pub(crate) fn exact_path(tool: &str, path: &str) -> String {
    let mut escaped = String::new();
    for c in path.chars() {
        if "*?[]{}!\\".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    format!("{tool}(/{escaped})")
}

impl PathPattern {
    pub(super) fn new(content: &str, base: Base) -> Result<PathPattern, &'static str> {
        let is_balanced = |open, close| unescaped(content, open) == unescaped(content, close);
        if !is_balanced('[', ']') || !is_balanced('{', '}') {
            return Err("a bracket or a brace is not closed");
        }
        if let Some(rest) = content.strip_prefix("//") {
            return Ok(PathPattern::under("/", &parts(rest), Start::Absolute));
        }
        if content == "~" || content.starts_with("~/") {
            let home = base.home.ok_or("HOME is not set")?;
            return Ok(PathPattern::under(
                home,
                &parts(&content[1..]),
                Start::Absolute,
            ));
        }
        let parts = parts(content);
        if content.starts_with('/') {
            return Ok(PathPattern::under(base.directory, &parts, Start::Slash));
        }
        let has_inner_slash = content.trim_end_matches('/').contains('/');
        Ok(match parts.as_slice() {
            [name] if !has_inner_slash && *name != ".." => {
                PathPattern::bare_name(base.directory, name)
            }
            _ => PathPattern::under(base.directory, &parts, Start::Relative),
        })
    }

    /// A name with no slash matches at any depth, as in a `.gitignore`.
    fn bare_name(directory: &str, name: &str) -> PathPattern {
        let glob = format!("**/{name}");
        PathPattern {
            anchor: directory.into(),
            glob: glob.clone(),
            wider: Some(Wider {
                directory: "/".into(),
                glob,
            }),
        }
    }

    fn under(directory: &str, parts: &[&str], start: Start) -> PathPattern {
        let wider = match start {
            Start::Absolute => None,
            // The paths that are matched have no `..`, so a glob that has one would match none.
            _ if parts.contains(&"..") => None,
            // One slash means the project, but whoever denies /etc/** means the root.
            Start::Slash => Some(Wider {
                directory: "/".into(),
                glob: parts.join("/"),
            }),
            Start::Relative => Some(Wider {
                directory: directory.into(),
                glob: format!("**/{}", parts.join("/")),
            }),
        };
        let is_literal = |part: &&&str| !part.contains(['*', '?', '[', '{', '\\']);
        let (literal, glob) = parts.split_at(parts.iter().take_while(is_literal).count());
        PathPattern {
            anchor: path::normalize(&path::join(directory, &literal.join("/"))),
            glob: glob.join("/"),
            wider,
        }
    }

    /// The narrow reading, for an allow rule. The anchor's symlinks are not followed: a checkout
    /// could make `./out` a link to anywhere, and `Edit(./out/**)` must not go with it.
    pub(crate) fn matches(&self, path: &str) -> bool {
        covers(&self.anchor, &self.glob, path)
    }

    /// The wide reading, for a deny or an ask rule. `real_anchor` is the anchor with its symlinks
    /// followed.
    pub(crate) fn restricts(&self, real_anchor: &str, path: &str) -> bool {
        let wider = self.wider.as_ref();
        self.matches(path)
            || covers(real_anchor, &self.glob, path)
            || wider.is_some_and(|wider| covers(&wider.directory, &wider.glob, path))
    }
}

/// What stands between the slashes, without the parts that lead nowhere.
fn parts(pattern: &str) -> Vec<&str> {
    pattern
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect()
}

/// How often a character occurs with no backslash before it.
fn unescaped(text: &str, wanted: char) -> usize {
    text.matches(wanted).count() - text.matches(&format!("\\{wanted}")).count()
}

/// A glob covers what it matches, and everything below that.
fn covers(anchor: &str, glob: &str, path: &str) -> bool {
    let Some(relative) = path::below(anchor, path) else {
        return false;
    };
    // `x/**` covers `x` itself too, which is what a search of that directory asks for.
    let glob = glob.strip_suffix("/**").unwrap_or(glob);
    if matches!(glob, "" | "**") {
        return true;
    }
    // The slash in front keeps a leading `!` from negating the glob.
    let glob = format!("/{glob}");
    let relative = format!("/{relative}");
    path::ancestors(&relative)
        .take_while(|above| *above != "/")
        .any(|above| glob_matcher::glob_match(&glob, above))
}
