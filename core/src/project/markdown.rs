//! The two things that a file's prose can ask for: `@path` mentions a file, and `` !`command` ``
//! runs a command.

use core::ops::Range;

use crate::prelude::*;

/// How many mentions of one file are followed.
const MENTION_LIMIT: usize = 1000;

/// Whether a word starts here.
fn starts_word(text: &str, at: usize) -> bool {
    text[..at]
        .chars()
        .next_back()
        .is_none_or(char::is_whitespace)
}

/// The paths that a text mentions outside code, each once. Most name no file.
pub(super) fn mentions(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut fence: Option<&str> = None;
    for line in text.lines() {
        let start = line.trim_start();
        let marks = ['`', '~'].map(|mark| start.len() - start.trim_start_matches(mark).len());
        let run = &start[..marks[0].max(marks[1])];
        match fence {
            Some(open) if run.starts_with(open) && start.trim_end() == run => fence = None,
            Some(_) => {}
            None if run.len() >= 3 && !start[run.len()..].contains('`') => fence = Some(run),
            None if line.contains('@') => add_mentions(line, &mut found),
            None => {}
        }
    }
    found
}

fn add_mentions<'t>(line: &'t str, found: &mut Vec<&'t str>) {
    // The end of the code span that was last entered.
    let mut prose_from = 0;
    // The lengths of the runs of backquotes that nothing closes, so that none is sought twice.
    let mut unclosed = BTreeSet::new();
    for (at, mark) in line.match_indices(['`', '@']) {
        let rest = &line[at..];
        if at < prose_from || found.len() == MENTION_LIMIT {
            continue;
        }
        if mark == "`" {
            let (run, after) = rest.split_at(rest.len() - rest.trim_start_matches('`').len());
            let close = (!unclosed.contains(&run.len()))
                .then(|| after.find(run))
                .flatten();
            unclosed.extend(close.is_none().then_some(run.len()));
            prose_from = at + run.len() + close.map_or(0, |close| close + run.len());
        } else if starts_word(line, at) {
            let word = rest[1..].split([' ', '\t', '#']).next().unwrap_or_default();
            let path = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
            if !path.is_empty() && !found.contains(&path) {
                found.push(path);
            }
        }
    }
}

/// Each command in a text, with where it stands, marks and all.
pub(super) fn commands(text: &str) -> Vec<(Range<usize>, &str)> {
    let mut found = Vec::new();
    let mut from = 0;
    for at in memchr::memchr_iter(b'!', text.as_bytes()) {
        let is_fenced = text[..at].ends_with("```") && text[at + 1..].starts_with(['\n', ' ']);
        let (start, inside, close) = match is_fenced {
            true => (at - 3, at + 1, "```"),
            false if text[at + 1..].starts_with('`') => (at, at + 2, "`"),
            false => continue,
        };
        if start < from || !starts_word(text, start) {
            continue;
        }
        let Some((command, _)) = text[inside..].split_once(close) else {
            // Nor will a later one be closed.
            break;
        };
        if !command.trim().is_empty() && (is_fenced || !command.contains('\n')) {
            from = inside + command.len() + close.len();
            found.push((start..from, command.trim()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_a_word_outside_code() {
        let text = "@a.md, see @~/b#top. a@b.c (@x) `@span` ``a ` @span`` ` @c\n\
            ````md\n```\n@fence\n```\n````\n~~~\n@fence\n~~~\n```one``` @d @a.md @";
        assert_eq!(mentions(text), ["a.md", "~/b", "c", "d"]);
    }

    #[test]
    fn a_command_starts_a_word() {
        let text = "!`a` wow!`no` b: !`b c`\n```!\nd !`e`\nf\n```\n!`` !`x\ny` !`open";
        let found = commands(text);
        let texts: Vec<&str> = found.iter().map(|(_, command)| *command).collect();
        assert_eq!(texts, ["a", "b c", "d !`e`\nf"]);
        assert_eq!(&text[found[1].0.clone()], "!`b c`");
    }
}
