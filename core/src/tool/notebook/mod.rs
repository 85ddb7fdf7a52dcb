//! Jupyter notebooks: [`text`] is how `Read` shows one, and [`edit`] is the `NotebookEdit` tool.

mod edit;

pub(super) use edit::NOTEBOOK_EDIT;

use crate::prelude::*;
use crate::util::screen::clean;
use crate::util::text::clip;

/// How much of one output is shown.
const OUTPUT_BYTES: usize = 4000;

/// What the model calls a cell. Before version 4.5 of the format, cells had no ids.
fn cell_name(id: Option<&str>, index: usize) -> String {
    id.map_or_else(|| format!("cell-{index}"), String::from)
}

/// Each cell with its source and its outputs, or `None` if the file is no notebook.
pub(super) fn text(file: &[u8]) -> Option<String> {
    let notebook: Value = serde_json::from_slice(file).ok()?;
    let cells = notebook["cells"].as_array()?;
    if cells.is_empty() {
        return Some("[The notebook has no cells.]".into());
    }
    let mut text = String::new();
    for (index, cell) in cells.iter().enumerate() {
        let id = cell_name(cell["id"].as_str(), index);
        let (kind, source) = (cell["cell_type"].as_str()?, joined(&cell["source"]));
        text += &format!("<cell id=\"{id}\" type=\"{kind}\">\n{source}\n</cell>\n");
        for output in cell["outputs"].as_array().into_iter().flatten() {
            let shown = clean(&without_base64(&output_text(output)));
            text += &format!(
                "<output>\n{}\n</output>\n",
                clip(shown.trim_end(), OUTPUT_BYTES)
            );
        }
    }
    Some(without_base64(&text))
}

/// Markdown may hold a picture as a `data:` URL.
fn without_base64(text: &str) -> String {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let mut parts = text.split(";base64,");
    let mut kept = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let rest = part.trim_start_matches(is_base64);
        kept += if rest.len() < part.len() {
            ";base64,[left out]"
        } else {
            ";base64,"
        };
        kept += rest;
    }
    kept
}

/// A text is one string, or a list of lines that keep their ends.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => text.as_str().unwrap_or_default().into(),
    }
}

/// Pictures and HTML are only named.
fn output_text(output: &Value) -> String {
    let mut parts = vec![joined(&output["text"])];
    if let Some(name) = output["ename"].as_str() {
        parts.push(format!("{name}: {}", joined(&output["evalue"])));
        parts.extend(
            output["traceback"]
                .as_array()
                .into_iter()
                .flatten()
                .map(joined),
        );
    }
    for (media_type, data) in output["data"].as_object().into_iter().flatten() {
        parts.push(match media_type.as_str() {
            "text/plain" | "text/markdown" => joined(data),
            _ => format!("[{media_type} is not shown]"),
        });
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_come_with_their_outputs_as_plain_text() {
        let outputs = json!([
            {"ename": "E", "evalue": "v", "traceback": ["\u{1b}[31mat 1\u{1b}[0m"]},
            {"data": {"image/png": "iVBOR", "text/plain": ["<Figure>"]}},
        ]);
        let cells = json!({
            "cells": [{"cell_type": "code", "source": ["a\n", "b;base64,iVBOR)"], "outputs": outputs}],
        });
        assert_eq!(
            text(cells.to_string().as_bytes()).unwrap(),
            "<cell id=\"cell-0\" type=\"code\">\na\nb;base64,[left out])\n</cell>\n<output>\nE: v\nat 1\n</output>\n\
             <output>\n[image/png is not shown]\n<Figure>\n</output>\n"
        );
        assert_eq!(text(b"{\"cells\": [\n<<<<<<<"), None);
    }
}
