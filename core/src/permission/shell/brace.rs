//! Brace expansion: `a{b,c}` is `ab ac`, and `{1..3}` is `1 2 3`.
//!
//! Bash has quirks for braces that are not well formed. They are not imitated: such a word has no
//! answer here, and the gate asks.

use crate::prelude::*;

/// The most words that one word may become.
const WORD_LIMIT: usize = 4096;
/// The most bytes that may be built on the way.
const BYTE_LIMIT: usize = 1 << 20;

/// The words that a [`Word`](super::Word)'s pattern stands for, in order, as patterns.
pub(super) fn expand(pattern: &str) -> Option<Vec<String>> {
    let mut done = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    let mut bytes = 0;
    while let Some(word) = pending.pop() {
        let Some(braces) = first_braces(&word).ok()? else {
            done.push(word);
            continue;
        };
        for choice in braces.choices.iter().rev() {
            bytes += word.len();
            if bytes > BYTE_LIMIT || done.len() + pending.len() >= WORD_LIMIT {
                return None;
            }
            pending.push(format!("{}{choice}{}", braces.before, braces.after));
        }
    }
    Some(done)
}

/// A word, cut at a pair of braces that expands.
struct Braces<'a> {
    before: &'a str,
    choices: Vec<String>,
    after: &'a str,
}

/// Braces that bash may read in a way of its own.
struct Irregular;

/// `None` if nothing in the word expands.
fn first_braces(word: &str) -> Result<Option<Braces<'_>>, Irregular> {
    let marks: Vec<(usize, char)> = unescaped(word)
        .filter(|(_, c)| "{,}".contains(*c))
        .collect();
    let Some(first) = marks.iter().position(|(_, c)| *c == '{') else {
        return Ok(None);
    };
    let marks = &marks[first..];
    let cuts = outermost(marks).ok_or(Irregular)?;
    let mut choices: Vec<String> = cuts
        .windows(2)
        .map(|pair| word[pair[0] + 1..pair[1]].into())
        .collect();
    if let [only] = choices.as_slice() {
        if !only.contains("..") {
            return has_only_plain_pairs(word, marks)
                .then_some(None)
                .ok_or(Irregular);
        }
        choices = sequence(only).ok_or(Irregular)?;
    }
    Ok(Some(Braces {
        before: &word[..cuts[0]],
        choices,
        after: &word[cuts[cuts.len() - 1] + 1..],
    }))
}

/// The characters that were not quoted, with their places.
fn unescaped(word: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_escaped = false;
    word.char_indices().filter(move |(_, c)| {
        let was_escaped = is_escaped;
        is_escaped = *c == '\\' && !was_escaped;
        !was_escaped && !is_escaped
    })
}

/// The places of the first brace, of its own commas, and of the brace that closes it.
fn outermost(marks: &[(usize, char)]) -> Option<Vec<usize>> {
    let mut cuts = Vec::new();
    let mut depth = 0;
    for &(at, mark) in marks {
        if mark == '{' {
            depth += 1;
        }
        if depth == 1 {
            cuts.push(at);
        }
        if mark == '}' {
            depth -= 1;
        }
        if depth == 0 {
            return Some(cuts);
        }
    }
    None
}

/// Whether all the braces are like those of `HEAD@{2}..HEAD@{1}`, which stand for themselves.
fn has_only_plain_pairs(word: &str, marks: &[(usize, char)]) -> bool {
    marks.chunks(2).all(|pair| match *pair {
        [(open, '{'), (close, '}')] => !word[open..close].contains(".."),
        _ => false,
    })
}

/// `1..3` or `c..a`. Steps and leading zeros are not followed.
fn sequence(text: &str) -> Option<Vec<String>> {
    let (first, last) = text.split_once("..")?;
    let number = |text: &str| text.parse::<u16>().ok().filter(|n| n.to_string() == text);
    let (mut choices, is_falling): (Vec<String>, bool) = match (first.as_bytes(), last.as_bytes()) {
        (&[a @ b'a'..=b'z'], &[z @ b'a'..=b'z']) | (&[a @ b'A'..=b'Z'], &[z @ b'A'..=b'Z']) => {
            let letters = (a.min(z)..=a.max(z)).map(|letter| char::from(letter).into());
            (letters.collect(), a > z)
        }
        _ => {
            let (a, z) = (number(first)?, number(last)?);
            let numbers = (a.min(z)..=a.max(z)).take(WORD_LIMIT + 1);
            (numbers.map(|n| n.to_string()).collect(), a > z)
        }
    };
    if is_falling {
        choices.reverse();
    }
    Some(choices)
}
