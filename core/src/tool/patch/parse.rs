//! Reads a patch. Nothing in it is passed over: a line that fits nowhere is an error.

use super::update::{Hunk, Line, Update};
use crate::prelude::*;
use crate::tool::rewrite::Action;
use crate::tool::write::Write;
use crate::util::text::head;

const BYTES_LIMIT: usize = 16 << 20;
/// Each file is read, and each hunk may be sought in all of its file.
const PART_LIMIT: usize = 2000;

/// Makes a path of the patch absolute.
type Locate<'a> = &'a dyn Fn(&str) -> Result<String, String>;

/// An error is for the model.
pub(super) fn parse(patch: &str, locate: Locate) -> Result<Vec<Action>, String> {
    let lines = || patch.trim().lines();
    let parts = lines().filter(|line| line.starts_with("@@") || line.starts_with("*** "));
    if patch.len() > BYTES_LIMIT || parts.count() > PART_LIMIT {
        return Err(format!(
            "A patch may have 16 MiB, and {PART_LIMIT} files and hunks. Send it in parts."
        ));
    }
    let lines = Vec::from_iter(lines());
    let body = match lines.as_slice() {
        [first, body @ .., last]
            if first.trim() == "*** Begin Patch" && last.trim() == "*** End Patch" =>
        {
            body
        }
        _ => {
            return Err(
                "A patch must start with `*** Begin Patch` and end with `*** End Patch`.".into(),
            );
        }
    };
    let mut actions = Vec::new();
    for section in body.chunk_by(|_, next| heading(next).is_none()) {
        let [first, rest @ ..] = without_blank_end(section) else {
            continue;
        };
        let Some((verb, file)) = heading(first) else {
            return Err(stray(
                first,
                "a file starts with `*** Add File: `, `*** Update File: ` or `*** Delete File: `",
            ));
        };
        let path = locate(file)?;
        let read = match (verb, rest) {
            ("Add", _) => addition(path, rest),
            // In a hunk, an empty line is context.
            ("Update", _) => update(path, &section[1..], locate),
            (_, []) => Ok(vec![Action::Delete(path)]),
            (_, [line, ..]) => Err(stray(line, "a deletion has no lines")),
        };
        actions.extend(read.map_err(|why| format!("{file}: {why}"))?);
    }
    if actions.is_empty() {
        return Err("The patch names no file.".into());
    }
    Ok(actions)
}

/// The verb and the path of a line that starts a file's section.
fn heading(line: &str) -> Option<(&str, &str)> {
    let (verb, file) = line.strip_prefix("*** ")?.split_once(" File:")?;
    ["Add", "Update", "Delete"]
        .contains(&verb)
        .then_some((verb, file.trim()))
}

/// Models leave empty lines between files and between hunks.
fn without_blank_end<'a, 'b>(lines: &'a [&'b str]) -> &'a [&'b str] {
    let last = lines.iter().rposition(|line| !line.is_empty());
    &lines[..last.map_or(0, |at| at + 1)]
}

fn stray(line: &str, rule: &str) -> String {
    format!(
        "The line `{}` is wrong, since {rule}. No file was changed.",
        head(line, 200)
    )
}

fn addition(path: String, lines: &[&str]) -> Result<Vec<Action>, String> {
    let mut content = String::new();
    for line in lines {
        content += line
            .strip_prefix('+')
            .ok_or_else(|| stray(line, "each line of a new file starts with +"))?;
        content.push('\n');
    }
    Ok(vec![Action::Change(path, Box::new(Write { content }))])
}

fn update(path: String, mut lines: &[&str], locate: Locate) -> Result<Vec<Action>, String> {
    let mut actions = Vec::new();
    let mut moved = None;
    if let Some(target) = lines.first().and_then(|it| it.strip_prefix("*** Move to:")) {
        moved = Some(Action::Move(path.clone(), locate(target.trim())?));
        lines = &lines[1..];
    }
    // Several `@@` lines in a row narrow the place of one hunk.
    let hunks = lines.chunk_by(|line, next| line.starts_with("@@") || !next.starts_with("@@"));
    let hunks = hunks.filter(|lines| !without_blank_end(lines).is_empty());
    let hunks = hunks.map(hunk).collect::<Result<Vec<_>, _>>()?;
    if !hunks.is_empty() {
        actions.push(Action::Change(path, Box::new(Update { hunks })));
    }
    actions.extend(moved);
    if actions.is_empty() {
        return Err("The update has no hunk. No file was changed.".into());
    }
    Ok(actions)
}

fn hunk(lines: &[&str]) -> Result<Hunk, String> {
    let mut hunk = Hunk::default();
    for &line in lines {
        match line.split_at_checked(1).unwrap_or((line, "")) {
            _ if hunk.is_at_end && line.is_empty() => {}
            _ if hunk.is_at_end => return Err(stray(line, "it follows `*** End of File`")),
            _ if line.trim_end() == "*** End of File" => hunk.is_at_end = true,
            ("@", rest) if rest.starts_with('@') => {
                let anchor = rest[1..].strip_prefix(' ').unwrap_or(&rest[1..]);
                hunk.anchors
                    .extend((!anchor.trim().is_empty()).then(|| anchor.into()));
            }
            (" " | "", text) => hunk.lines.push(Line::Kept(text.into())),
            ("-", text) => hunk.lines.push(Line::Removed(text.into())),
            ("+", text) => hunk.lines.push(Line::Added(text.into())),
            _ => {
                return Err(stray(
                    line,
                    "each line of a hunk starts with a space, - or +",
                ));
            }
        }
    }
    if hunk.lines.is_empty() {
        return Err("A hunk has no lines. No file was changed.".into());
    }
    Ok(hunk)
}
