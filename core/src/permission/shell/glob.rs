//! Matches one name against one part of a glob, as bash does with its default options.
//!
//! The glob crate that path rules use will not do here. It has braces, `**` and negation of its
//! own, and any difference from bash would be a file that the gate did not judge.

use crate::prelude::*;

/// What stands between two slashes of a glob.
#[derive(Clone)]
pub(super) struct Glob {
    tokens: Vec<Token>,
}

#[derive(Clone, PartialEq)]
enum Token {
    Plain(char),
    /// `*`
    Any,
    /// `[a-cx]`, `[!a]`, or `?`, which excludes nothing.
    OneOf {
        ranges: Vec<(char, char)>,
        is_negated: bool,
    },
}

impl Glob {
    /// Reads part of a [`Word`](super::Word)'s pattern. `None` if the locale decides what it means.
    pub(super) fn parse(part: &str) -> Option<Glob> {
        let mut rest = part;
        let mut tokens = Vec::new();
        while let Some((c, is_quoted)) = take(&mut rest) {
            tokens.push(match c {
                _ if is_quoted => Token::Plain(c),
                '*' => Token::Any,
                '?' => Token::OneOf {
                    ranges: Vec::new(),
                    is_negated: true,
                },
                '[' if rest.contains(']') => bracket(&mut rest)?,
                _ => Token::Plain(c),
            });
        }
        Some(Glob { tokens })
    }

    /// The one name that it matches, if it has no wildcard.
    pub(super) fn as_name(&self) -> Option<String> {
        let plain = |token: &Token| match token {
            Token::Plain(c) => Some(*c),
            _ => None,
        };
        self.tokens.iter().map(plain).collect()
    }

    /// `None` if that depends on the locale, in which `?` is a character or a byte.
    pub(super) fn matches(&self, name: &str) -> Option<bool> {
        if name.starts_with('.') && self.tokens.first() != Some(&Token::Plain('.')) {
            return Some(false);
        }
        let by_character = matches(&self.tokens, &name.chars().collect::<Vec<_>>());
        if name.is_ascii() {
            return Some(by_character);
        }
        let mut tokens = Vec::new();
        for token in &self.tokens {
            match token {
                Token::Plain(c) => tokens.extend(bytes(&c.to_string()).map(Token::Plain)),
                _ => tokens.push(token.clone()),
            }
        }
        let by_byte = matches(&tokens, &bytes(name).collect::<Vec<_>>());
        (by_character == by_byte).then_some(by_byte)
    }
}

/// A text as the C locale sees it.
fn bytes(text: &str) -> impl Iterator<Item = char> {
    text.bytes().map(char::from)
}

/// Takes a character, and says whether it was quoted.
fn take(rest: &mut &str) -> Option<(char, bool)> {
    let mut chars = rest.chars();
    let taken = match chars.next()? {
        '\\' => (chars.next()?, true),
        c => (c, false),
    };
    *rest = chars.as_str();
    Some(taken)
}

/// Reads from after a `[` to its `]`. Classes such as `[:alpha:]` are not followed.
fn bracket(rest: &mut &str) -> Option<Token> {
    let is_negated = rest.starts_with(['!', '^']);
    if is_negated {
        take(rest);
    }
    let mut ranges = Vec::new();
    loop {
        let (low, is_quoted) = take(rest)?;
        if low == ']' && !is_quoted && !ranges.is_empty() {
            return Some(Token::OneOf { ranges, is_negated });
        }
        let mut high = low;
        if rest.starts_with('-') && !rest.starts_with("-]") {
            take(rest);
            high = take(rest)?.0;
        }
        if [low, high].iter().any(|c| *c == '[' || !c.is_ascii()) {
            return None;
        }
        ranges.push((low, high));
    }
}

fn matches(tokens: &[Token], name: &[char]) -> bool {
    let (mut token, mut at) = (0, 0);
    // Only the last `*` ever needs to take more, so this is all the backtracking.
    let mut retry = None;
    while let Some(c) = name.get(at) {
        let fits = match tokens.get(token) {
            Some(Token::Any) => {
                token += 1;
                retry = Some((token, at));
                continue;
            }
            Some(Token::Plain(plain)) => plain == c,
            Some(Token::OneOf { ranges, is_negated }) => {
                ranges.iter().any(|(low, high)| (low..=high).contains(&c)) != *is_negated
            }
            None => false,
        };
        if fits {
            token += 1;
            at += 1;
        } else if let Some((after_star, start)) = &mut retry {
            *start += 1;
            token = *after_star;
            at = *start;
        } else {
            return false;
        }
    }
    tokens[token..].iter().all(|token| *token == Token::Any)
}
