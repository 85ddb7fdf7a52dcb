//! A Markdown table, with its columns lined up.

use crate::prelude::*;

/// No cell is padded past this many columns, so that one long cell does not wrap every row.
const WIDEST: usize = 32;

/// A cell as it is shown.
#[derive(Default)]
pub(super) struct Cell {
    /// With the escapes of its styles.
    pub text: String,
    /// In columns of the screen.
    pub width: usize,
}

/// Whether lines that each start with `|` are a table: the second must be a rule.
pub(super) fn is_table(rows: &[String]) -> bool {
    let is_rule = |row: &String| row.contains('-') && row.chars().all(|it| "|-: ".contains(it));
    rows.get(1).is_some_and(is_rule)
}

/// The lines of a table. `render` styles the text of one cell.
pub(super) fn draw(rows: &[String], render: impl Fn(&str) -> Cell) -> String {
    let cells_of = |row: &String| Vec::from_iter(split(row).iter().map(|it| render(it.trim())));
    let rows: Vec<Vec<Cell>> = rows[..1].iter().chain(&rows[2..]).map(cells_of).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width.clamp(*width, WIDEST);
        }
    }

    let pad = |(cell, width): (&Cell, &usize)| {
        cell.text.clone() + &" ".repeat(width.saturating_sub(cell.width))
    };
    let line_of = |row: &Vec<Cell>| {
        let cells = Vec::from_iter(row.iter().zip(&widths).map(pad));
        String::from(cells.join(" │ ").trim_end())
    };
    let mut lines: Vec<String> = rows.iter().map(line_of).collect();
    let rule = Vec::from_iter(widths.iter().map(|&width| "─".repeat(width)));
    lines.insert(1, rule.join("─┼─"));
    lines.join("\n") + "\n"
}

/// The cells of a row, in which `\|` is only text.
fn split(row: &str) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for part in row.trim_end().split('|').skip(1) {
        match cells.last_mut().filter(|cell| cell.ends_with('\\')) {
            Some(cell) => {
                cell.pop();
                *cell += &format!("|{part}");
            }
            None => cells.push(part.into()),
        }
    }
    cells.pop_if(|last| last.is_empty());
    cells
}
