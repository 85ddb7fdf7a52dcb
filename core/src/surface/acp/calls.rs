//! A tool call as an editor draws it: a title, a kind, the files that it is about, and diffs or its
//! result.

use super::content;
use crate::frame::{Body, Item, Part, Preview, Status};
use crate::hook::{FileEdit, Removal};
use crate::permission::Policy;
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::tool;
use crate::util::path;
use crate::util::text::head;

/// A tool, its `kind`, the field of its input that titles it, and whether its own name goes before
/// that. Any other that changes files is an `edit`, and the rest are `other`.
const KINDS: &[(&str, &str, &str, bool)] = &[
    ("Read", "read", "file_path", true),
    ("Edit", "edit", "file_path", true),
    ("Write", "edit", "file_path", true),
    ("NotebookEdit", "edit", "notebook_path", true),
    ("apply_patch", "edit", "", true),
    ("Glob", "search", "pattern", true),
    ("Grep", "search", "pattern", true),
    ("Bash", "execute", "command", false),
    ("WebFetch", "fetch", "url", false),
    ("Agent", "think", "description", false),
    ("ExitPlanMode", "switch_mode", "", true),
];
const TITLE_BYTES: usize = 4096;

/// All the fields of a `tool_call`, but for its id. `policy` is `None` once the session has closed.
pub(super) fn fields(policy: Option<&Policy>, item: &Item) -> Value {
    let Body::ToolCall {
        name,
        input,
        output,
        ..
    } = &item.body
    else {
        return json!({});
    };
    let name = canonical_name(name);
    let plan = policy
        .zip(tool::builtin(name))
        .and_then(|(policy, tool)| (tool.plan)(input, policy).ok());
    let edits = plan.as_ref().map(|it| it.job.edits()).unwrap_or_default();
    let (kind, title) = label(name, input, &edits);
    let status = match item.status {
        Status::Pending => "pending",
        Status::Running => "in_progress",
        Status::Completed => "completed",
        Status::Failed | Status::Interrupted | Status::Unknown => "failed",
    };
    let mut fields = json!({"title": title, "kind": kind, "status": status, "rawInput": input});
    if let Some(plan) = plan.filter(|_| ["read", "edit"].contains(&kind)) {
        let line = input["offset"]
            .as_u64()
            .filter(|_| kind == "read")
            .map(|it| it.clamp(1, u32::MAX.into()));
        let location = |file: &String| match (path::normalize(file), line) {
            (path, Some(line)) => json!({"path": path, "line": line}),
            (path, None) => json!({"path": path}),
        };
        fields["locations"] = plan.access.paths().into_iter().map(location).collect();
    }
    let content = match output {
        Some(output) if output.is_error || edits.is_empty() => {
            vec![result(&Part::join(&output.parts))]
        }
        _ if kind == "switch_mode" => Vec::from_iter(input["plan"].as_str().map(result)),
        _ => edits
            .iter()
            .filter_map(|edit| change(edit, hunks_in(&item.meta, edit, edits.len())))
            .collect(),
    };
    if !content.is_empty() {
        fields["content"] = content.into();
    }
    fields
}

/// Its kind and its title.
fn label(name: &str, input: &Value, edits: &[FileEdit]) -> (&'static str, String) {
    let row = KINDS.iter().find(|row| row.0 == name);
    let (kind, field, has_name) = row.map_or(("other", "", true), |row| (row.1, row.2, row.3));
    let subject = input[field].as_str().filter(|it| !it.trim().is_empty());
    let (kind, title) = match (subject, edits) {
        (Some(subject), _) if kind == "edit" || (edits.is_empty() && has_name) => {
            (kind, format!("{name} {subject}"))
        }
        (Some(subject), []) => (kind, subject.into()),
        (None, []) => (kind, name.into()),
        (_, edits) => {
            let deeds =
                BTreeSet::from_iter(edits.iter().filter(|it| !is_bare_arrival(it)).map(deed));
            ("edit", Vec::from_iter(deeds).join(", "))
        }
    };
    (kind, head(&title, TITLE_BYTES).into())
}

fn result(text: &str) -> Value {
    json!({"type": "content", "content": content::text(text)})
}

/// What a patch does to one file. Its question is put without reading any, so `Write` may replace
/// one.
fn deed(edit: &FileEdit) -> String {
    let path = &edit.path;
    match (&edit.removal, &edit.old) {
        (Some(Removal::Deleted), _) => format!("Delete {path}"),
        (Some(Removal::MovedTo(to)), _) => format!("Move {path} to {to}"),
        (None, Some(_)) => format!("Edit {path}"),
        (None, None) => format!("Write {path}"),
    }
}

/// The new name of a file that is moved and not changed.
fn is_bare_arrival(edit: &FileEdit) -> bool {
    edit.removal.is_none() && edit.old.as_deref() == Some("") && edit.new.is_empty()
}

/// Where an edit does not say what the file held, the marked `lines` of its hunks do.
fn change<'a>(edit: &FileEdit, lines: Option<impl Iterator<Item = &'a str>>) -> Option<Value> {
    if edit.removal.is_some() {
        return Some(result(&deed(edit)));
    }
    let mut diff =
        json!({"type": "diff", "path": edit.path, "oldText": edit.old, "newText": edit.new});
    match lines {
        Some(lines) if lacks_old_text(&diff) => set_sides(&mut diff, lines),
        None if is_bare_arrival(edit) => return None,
        _ => {}
    }
    Some(diff)
}

fn lacks_old_text(diff: &Value) -> bool {
    diff["oldText"].as_str().is_none_or(str::is_empty)
}

/// Those of a file that a finished call has replaced. One that it made has none.
fn hunks_in<'a>(
    meta: &'a Value,
    edit: &FileEdit,
    edits: usize,
) -> Option<impl Iterator<Item = &'a str>> {
    let file = tool::files_in(meta).find(|it| edits == 1 || it["path"] == *edit.path)?;
    let hunks = file["patch"]
        .as_array()
        .filter(|_| file["created"] != true)?;
    let lines = hunks
        .iter()
        .flat_map(|hunk| hunk["lines"].as_array().into_iter().flatten());
    Some(lines.filter_map(Value::as_str))
}

/// A question's preview says what a file that is to be replaced holds now.
pub(super) fn add_preview(fields: &mut Value, preview: Option<&Preview>) {
    if let Some(Preview::Diff { unified }) = preview
        && let Some([diff]) = fields["content"].as_array_mut().map(Vec::as_mut_slice)
        && diff["type"] == "diff"
        && lacks_old_text(diff)
        && !unified.starts_with("--- /dev/null")
    {
        match unified.lines().nth(2) {
            Some(_) => set_sides(diff, unified.split('\n').skip(2)),
            // The file holds that already.
            None => diff["oldText"] = diff["newText"].clone(),
        }
    }
}

fn set_sides<'a>(diff: &mut Value, lines: impl Iterator<Item = &'a str>) {
    let (mut old, mut new) = (String::new(), String::new());
    let mut last_mark = "";
    for (mark, text) in lines.filter_map(|it| it.split_at_checked(1)) {
        for (side, marks) in [(&mut old, [" ", "-"]), (&mut new, [" ", "+"])] {
            if marks.contains(&mark) {
                side.extend([text, "\n"]);
            } else if mark == "\\" && marks.contains(&last_mark) {
                // The line before had no end.
                side.pop();
            }
        }
        last_mark = mark;
    }
    diff["oldText"] = old.into();
    diff["newText"] = new.into();
}

/// The todo list that a call has set, if it has set one.
pub(super) fn plan(item: &Item) -> Option<Value> {
    let entry = |todo: &Value| {
        json!({
            "content": todo["content"],
            "priority": "medium",
            "status": todo["status"],
        })
    };
    let entries = Value::from_iter(item.meta["todos"].as_array()?.iter().map(entry));
    Some(json!({"sessionUpdate": "plan", "entries": entries}))
}
