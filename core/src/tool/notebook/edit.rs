//! `NotebookEdit`: replaces, inserts or deletes one cell, and changes no byte outside it.
//!
//! To parse the notebook and write it again would respell its numbers. So the cell is found as a
//! span of the file's text, and its replacement is laid out as Jupyter would have saved it.

use core::ops::Range;

use serde_json::value::RawValue;

use super::cell_name;
use crate::permission::Policy;
use crate::prelude::*;
use crate::tool::rewrite::{self, Change, Changed, Miss};
use crate::tool::{Plan, Tool, USUAL, input, object};
use crate::util::hash::fingerprint;
use crate::util::text::head;

pub(in crate::tool) static NOTEBOOK_EDIT: Tool = Tool {
    name: "NotebookEdit",
    description: "Replaces, inserts or deletes one cell of a Jupyter notebook. An insert needs \
        cell_type, and goes after cell_id, or first without one.",
    schema: || {
        object(
            &["notebook_path", "new_source"],
            json!({
                "notebook_path": {"type": "string"},
                "new_source": {"type": "string"},
                "cell_id": {"type": "string"},
                "cell_type": {"type": "string", "enum": ["code", "markdown"]},
                "edit_mode": {"type": "string", "enum": ["replace", "insert", "delete"]},
            }),
        )
    },
    summary_field: Some("notebook_path"),
    path_field: Some("notebook_path"),
    plan,
    ..USUAL
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let edit: CellEdit = input(value)?;
    let missing = match edit.edit_mode {
        Mode::Insert if edit.cell_type.is_none() => "cell_type",
        Mode::Replace | Mode::Delete if edit.cell_id.is_none() => "cell_id",
        Mode::Replace | Mode::Insert if edit.new_source.is_none() => "new_source",
        _ => return rewrite::plan(policy, &edit.notebook_path.clone(), edit),
    };
    Err(format!(
        "The input is wrong: this edit_mode needs {missing}."
    ))
}

#[derive(Deserialize)]
struct CellEdit {
    notebook_path: String,
    new_source: Option<String>,
    cell_id: Option<String>,
    cell_type: Option<CellType>,
    #[serde(default)]
    edit_mode: Mode,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CellType {
    Code,
    Markdown,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Replace,
    Insert,
    Delete,
}

impl Change for CellEdit {
    // Nothing shows that the cell is still what the model saw.
    fn overwrites(&self) -> bool {
        true
    }

    fn texts(&self) -> (Option<String>, String) {
        (
            Some(String::new()),
            self.new_source.clone().unwrap_or_default(),
        )
    }

    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, Miss> {
        let file = old.ok_or("there is no such file.")?;
        let text = str::from_utf8(file).map_err(|_| "it is not UTF-8, so it is no notebook.")?;
        let notebook =
            Notebook::parse(text).map_err(|why| format!("it is no notebook ({why})."))?;
        let at = self
            .cell_id
            .as_deref()
            .map(|id| notebook.find(id))
            .transpose()?;
        let ((span, new), report) = match (self.edit_mode, at) {
            (Mode::Replace, Some(at)) => {
                let Cell { span, fields, .. } = &notebook.cells[at];
                let new = self.cell(fields.clone(), &notebook.layout);
                ((span.clone(), new), "replaced the cell.".into())
            }
            (Mode::Delete, Some(at)) => (notebook.deletion(at), "deleted the cell.".into()),
            _ => {
                let id = notebook.has_ids.then(|| notebook.fresh_id(text));
                let mut fields = Fields::from([("metadata".into(), "{}".into())]);
                fields.extend(id.iter().map(|id| ("id".into(), json!(id).to_string())));
                let name = cell_name(id.as_deref(), at.map_or(0, |at| at + 1));
                let splice = notebook.insertion(at, &self.cell(fields, &notebook.layout));
                (splice, format!("inserted the cell {name}."))
            }
        };
        let bytes = [&text[..span.start], &new, &text[span.end..]]
            .concat()
            .into();
        Ok(Changed { bytes, report })
    }
}

impl CellEdit {
    /// The text of a cell that has these fields, and the new source.
    fn cell(&self, mut fields: Fields, layout: &Layout) -> String {
        if let Some(kind) = self.cell_type {
            fields.insert("cell_type".into(), json!(kind).to_string());
        }
        if fields.get("cell_type").is_some_and(|it| it == "\"code\"") {
            fields.insert("execution_count".into(), "null".into());
            fields.insert("outputs".into(), "[]".into());
            fields.remove("attachments");
        } else {
            fields.remove("execution_count");
            fields.remove("outputs");
        }
        let source = self.new_source.as_deref().unwrap_or_default();
        let lines = source
            .split_inclusive('\n')
            .map(|line| json!(line).to_string());
        fields.insert("source".into(), format!("[{}]", layout.list(lines, 3)));
        let fields = fields
            .iter()
            .map(|(key, value)| format!("{}: {value}", json!(key)));
        format!("{{{}}}", layout.list(fields, 2))
    }
}

/// The text of each of a cell's values. Jupyter sorts the keys, as this does.
type Fields = BTreeMap<String, String>;

struct Cell {
    name: String,
    span: Range<usize>,
    fields: Fields,
}

struct Notebook {
    /// What is between the brackets of the list of cells.
    list: Range<usize>,
    cells: Vec<Cell>,
    has_ids: bool,
    layout: Layout,
}

/// A range of the file, and what takes its place.
type Splice = (Range<usize>, String);

impl Notebook {
    fn parse(text: &str) -> serde_json::Result<Notebook> {
        #[derive(Deserialize)]
        struct Top<'a> {
            #[serde(borrow)]
            cells: &'a RawValue,
            #[serde(default)]
            nbformat_minor: u32,
        }
        // Each raw value borrows from the text, so its address tells its place.
        let span_of = |raw: &RawValue| {
            let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + raw.get().len()
        };
        let top: Top = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let mut cells = Vec::new();
        for raw in serde_json::from_str::<Vec<&RawValue>>(top.cells.get())? {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(raw.get())?;
            let id: Option<String> = fields
                .get("id")
                .and_then(|it| serde_json::from_str(it.get()).ok());
            cells.push(Cell {
                name: cell_name(id.as_deref(), cells.len()),
                span: span_of(raw),
                fields: fields
                    .into_iter()
                    .map(|(key, it)| (key, it.get().into()))
                    .collect(),
            });
        }
        let list = span_of(top.cells);
        Ok(Notebook {
            list: list.start + 1..list.end - 1,
            cells,
            has_ids: top.nbformat_minor >= 5,
            layout: Layout::of(text),
        })
    }

    fn find(&self, id: &str) -> Result<usize, Miss> {
        let names = Vec::from_iter(self.cells.iter().map(|cell| cell.name.as_str()));
        let why = match (
            names.iter().position(|it| *it == id),
            names.iter().rposition(|it| *it == id),
        ) {
            (Some(first), Some(last)) if first == last => return Ok(first),
            (Some(_), _) => "several cells have that cell_id.",
            (None, _) => "no cell has that cell_id.",
        };
        let excerpt = format!(" Its cells are: {}", head(&names.join(", "), 2000));
        Err(Miss {
            why: why.into(),
            excerpt,
        })
    }

    /// It is made from the file, so that the question and the edit give the same one.
    fn fresh_id(&self, text: &str) -> String {
        let mut id = fingerprint(text, 8);
        while self.cells.iter().any(|cell| cell.name == id) {
            id = fingerprint(&id, 8);
        }
        id
    }

    fn insertion(&self, after: Option<usize>, cell: &str) -> Splice {
        let gap = self.layout.line_start(2);
        match (after.map(|at| self.cells[at].span.end), self.cells.first()) {
            (Some(end), _) => (end..end, format!(",{gap}{cell}")),
            (None, Some(Cell { span, .. })) => (span.start..span.start, format!("{cell},{gap}")),
            (None, None) => (
                self.list.clone(),
                self.layout.list([cell.into()].into_iter(), 1),
            ),
        }
    }

    /// One comma goes with the cell.
    fn deletion(&self, at: usize) -> Splice {
        let span = &self.cells[at].span;
        let gone = match (self.cells[..at].last(), self.cells.get(at + 1)) {
            (Some(before), _) => before.span.end..span.end,
            (None, Some(after)) => span.start..after.span.start,
            (None, None) => self.list.clone(),
        };
        (gone, String::new())
    }
}

/// How a file indents. Jupyter does by one space, and Colab by two.
struct Layout {
    newline: &'static str,
    indent: String,
}

impl Layout {
    fn of(text: &str) -> Layout {
        let inside = text.split_once('{').unwrap_or_default().1;
        let blank = &inside[..inside.len() - inside.trim_start().len()];
        let (newline, indent) = match blank.rsplit_once('\n') {
            Some((line, indent)) if line.ends_with('\r') => ("\r\n", indent),
            Some((_, indent)) => ("\n", indent),
            None => ("\n", " "),
        };
        Layout {
            newline,
            indent: indent.into(),
        }
    }

    fn line_start(&self, depth: usize) -> String {
        format!("{}{}", self.newline, self.indent.repeat(depth))
    }

    /// What stands between the brackets of a list or an object that is at this depth.
    fn list(&self, items: impl Iterator<Item = String>, depth: usize) -> String {
        let lines = Vec::from_iter(items.map(|item| self.line_start(depth + 1) + &item));
        match lines.is_empty() {
            true => String::new(),
            false => lines.join(",") + &self.line_start(depth),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY: &str = "{\n \"cells\": [],\n \"rate\": 1e-05,\n \"nbformat_minor\": 4\n}\n";
    const CODE: &str = "{\n   \"cell_type\": \"code\",\n   \"execution_count\": null,\n   \
        \"metadata\": {},\n   \"outputs\": [],\n   \"source\": [\n    \"é\\n\",\n    \"b\"\n   ]\n  }";

    fn edit(file: &str, mode: &str, id: Option<&str>, kind: &str) -> String {
        let edit = json!({
            "notebook_path": "", "new_source": "é\nb", "edit_mode": mode, "cell_id": id, "cell_type": kind,
        });
        let changed = input::<CellEdit>(&edit)
            .unwrap()
            .apply(Some(file.as_bytes()));
        String::from_utf8(changed.unwrap().bytes).unwrap()
    }

    #[test]
    fn a_cell_is_written_as_jupyter_would_and_the_rest_stays() {
        let one = edit(EMPTY, "insert", None, "code");
        assert_eq!(one, EMPTY.replace("[]", &format!("[\n  {CODE}\n ]")));
        let text = edit(&one, "replace", Some("cell-0"), "markdown");
        assert!(!text.contains("outputs") && edit(&text, "replace", Some("cell-0"), "code") == one);
        for (after, made) in [(None, "cell-0"), (Some("cell-0"), "cell-1")] {
            let two = edit(&one, "insert", after, "markdown");
            assert_eq!(edit(&two, "delete", Some(made), "code"), one);
        }
        assert_eq!(edit(&one, "delete", Some("cell-0"), "code"), EMPTY);
    }

    #[test]
    fn the_files_own_layout_is_followed_and_only_a_new_format_gets_ids() {
        let file = format!(
            "\u{feff}{}",
            EMPTY.replace("\n ", "\r\n\t").replace(": 4", ": 5")
        );
        let one = edit(&file, "insert", None, "code");
        assert!(
            one.starts_with('\u{feff}') && one.contains("null,\r\n\t\t\t\"id\": \""),
            "{one}"
        );
    }
}
