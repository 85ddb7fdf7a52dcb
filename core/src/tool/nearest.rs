//! Finds the lines of a file that are most like a text that is not in it, so that a model whose
//! edit has missed can see why.
//!
//! Likeness is the number of runs of three bytes in common, with white space left out. That sees
//! through indentation, reflowing and a changed word, and takes one pass over the file.

use crate::prelude::*;
use crate::util::text::{head, lossy};

/// For a text with the character that Read shows for bytes which are not UTF-8.
pub(super) const NOT_UTF_8: &str = "The file is not UTF-8: match only text without \u{fffd}.";

/// Leaves room under 4 KB for the error that comes before the lines.
const SHOWN_BYTES: usize = 3000;
const LINE_BYTES: usize = 1000;
/// The lines that are shown on each side.
const CONTEXT: usize = 2;
/// Runs are counted by a hash of this many bits.
const HASH_BITS: u32 = 16;

/// A paragraph to go after an error, with the lines as Read shows them. It is empty if none are
/// like `wanted`.
pub(super) fn excerpt(file: &[u8], wanted: &str) -> String {
    let height = wanted.lines().count().max(1);
    let Some(start) = likest(file, wanted, height) else {
        return String::new();
    };
    // A long text does not fit, so what is the same at its start is passed over.
    let pairs = lines(file).skip(start).zip(wanted.lines());
    let same = pairs
        .take_while(|(line, wanted)| *line == wanted.as_bytes())
        .count();
    let skipped = if wanted.len() > SHOWN_BYTES / 2 {
        same
    } else {
        0
    };
    let first = (start + skipped).saturating_sub(CONTEXT);
    let mut shown = String::from(" The nearest lines are:");
    for (index, line) in lines(file)
        .enumerate()
        .take(start + height + CONTEXT)
        .skip(first)
    {
        let line = format!("\n{}\t{}", index + 1, shown_part(line, wanted));
        if shown.len() + line.len() > SHOWN_BYTES + LINE_BYTES / 2 {
            break;
        }
        shown += &line;
    }
    shown
}

/// Of a long line, the part that is most like `wanted`.
fn shown_part(line: &[u8], wanted: &str) -> String {
    const PIECE: usize = LINE_BYTES / 4;
    let mut start = 0;
    if line.len() > LINE_BYTES {
        let sought = BTreeSet::from_iter(runs(wanted.as_bytes()));
        let shared = |piece| {
            runs(piece)
                .filter(|it| sought.contains(it))
                .collect::<BTreeSet<_>>()
                .len()
        };
        let best = line
            .chunks(PIECE)
            .enumerate()
            .rev()
            .max_by_key(|(_, piece)| shared(piece));
        start = best.map_or(0, |(index, _)| index.saturating_sub(1) * PIECE);
    }
    let part = lossy(&line[start..line.len().min(start + LINE_BYTES + 4)]);
    match start {
        0 => head(&part, LINE_BYTES).into(),
        _ => format!("…{}", head(part.trim_start_matches('\u{fffd}'), LINE_BYTES)),
    }
}

/// Without their endings.
fn lines(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    file.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    })
}

fn runs(line: &[u8]) -> impl Iterator<Item = usize> {
    let bytes = line.iter().filter(|byte| !byte.is_ascii_whitespace());
    bytes.scan(0u32, |run, byte| {
        *run = (*run << 8 | u32::from(byte.to_ascii_lowercase())) & 0xff_ffff;
        Some((run.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize)
    })
}

/// The index of the first of the `height` lines that have the most in common with `wanted`, if that
/// is a third of it.
fn likest(file: &[u8], wanted: &str, height: usize) -> Option<usize> {
    // How many more of each run the window would need.
    let mut lacking = vec![0i64; 1 << HASH_BITS];
    let mut size = 0u64;
    for run in wanted.lines().flat_map(|line| runs(line.as_bytes())) {
        lacking[run] += 1;
        size += 1;
    }
    let (mut shared, mut window) = (0u64, 0u64);
    let mut best = (0, None);
    let mut leaving = lines(file);
    for (index, line) in lines(file).enumerate() {
        for run in runs(line) {
            shared += u64::from(lacking[run] > 0);
            lacking[run] -= 1;
            window += 1;
        }
        if index >= height {
            for run in runs(leaving.next().unwrap_or_default()) {
                lacking[run] += 1;
                shared -= u64::from(lacking[run] > 0);
                window -= 1;
            }
        }
        // A very long line has a little of everything.
        let score = shared * 1_000_000 / (size + window / 8 + 1);
        if score > best.0 && shared * 3 >= size {
            best = (score, Some((index + 1).saturating_sub(height)));
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_lines_have_their_numbers_and_their_real_white_space() {
        let file = "x\n".repeat(9) + "\t// a long\r\n\t// comment\r\n" + &"y\n".repeat(9);
        let shown = excerpt(file.as_bytes(), "  // a\n  // long comment");
        assert!(
            shown.ends_with("9\tx\n10\t\t// a long\n11\t\t// comment\n12\ty\n13\ty"),
            "{shown}"
        );
        assert_eq!(excerpt(file.as_bytes(), "nothing alike"), "");
    }

    #[test]
    fn of_a_long_text_the_part_that_differs_is_shown() {
        let file = String::from_iter((0..2000).map(|n| format!("let value_{n} = {n};\n")));
        let shown = excerpt(file.as_bytes(), &file.replace("= 1500;", "= 7;"));
        assert!(shown.contains("1501\tlet value_1500 = 1500;") && shown.len() < 3600);
        let line = file[..4000].replace('\n', " ");
        assert!(
            excerpt(line.as_bytes(), "value_150 = 150; let value_151 = 7")
                .contains("value_151 = 151")
        );
    }
}
