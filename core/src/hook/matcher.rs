//! Chooses the hooks of an event by one of its inputs, such as a tool's name.

use fancy_regex::{Regex, RegexBuilder};

use crate::permission::rule::{canonical_name, other_name};
use crate::prelude::*;

/// A pattern that looks around is matched by backtracking. No real one takes a thousand steps.
const BACKTRACK_LIMIT: usize = 100_000;

#[derive(Clone)]
pub(super) enum Matcher {
    Everything,
    /// Exactly these, so that `Read` does not select `mcp__db__Read`.
    Names(Vec<String>),
    /// It may match any part of a name, and look ahead as in `^(?!Read$)`.
    Pattern(Box<Regex>),
}

impl Matcher {
    pub(super) fn new(text: &str) -> Result<Matcher, String> {
        if matches!(text.trim(), "" | "*") {
            return Ok(Matcher::Everything);
        }
        let is_in_list = |c: char| c.is_ascii_alphanumeric() || "_-|, ".contains(c);
        if text.chars().all(is_in_list) {
            let names = text.split(['|', ',']).map(|it| canonical_name(it.trim()));
            return Ok(Matcher::Names(names.map(String::from).collect()));
        }
        match RegexBuilder::new(text)
            .backtrack_limit(BACKTRACK_LIMIT)
            .build()
        {
            Ok(regex) => Ok(Matcher::Pattern(Box::new(regex))),
            Err(_) => Err(format!("the matcher {text} is not a regular expression")),
        }
    }

    /// A pattern that cannot be decided counts as matching, since its hook may be a guard.
    pub(super) fn matches(&self, name: &str) -> bool {
        match self {
            Matcher::Everything => true,
            Matcher::Names(names) => names.iter().any(|it| it == name),
            Matcher::Pattern(regex) => {
                let mut names = other_name(name).into_iter().chain([name]);
                names.any(|name| regex.is_match(name).unwrap_or(true))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matchers_are_lists_or_the_patterns_that_people_write() {
        let names = ["Read", "Edit", "Agent", "mcp__db__Read"];
        for (text, expected) in [
            ("*", "yyyy"),
            ("Read, MultiEdit|Task", "y-y-"),
            ("mcp__.*", "---y"),
            ("^(?!Read$)", "-yyy"),
            (r"^(Task|Edit)$|(?<=__)db\b", "-yy-"),
        ] {
            let matcher = Matcher::new(text).unwrap();
            let found = names.map(|name| if matcher.matches(name) { "y" } else { "-" });
            assert_eq!(found.concat(), expected, "{text}");
        }
        assert!(Matcher::new("Edit(").is_err());
    }
}
