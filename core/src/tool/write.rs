//! `Write`: gives a file its whole contents.

use memchr::{memchr_iter, memmem};

use super::rewrite::{self, Change, push_with_endings};
use super::{Tool, input, object};
use crate::prelude::*;
use crate::util::text::BOM;

pub(super) static WRITE: Tool = Tool {
    name: "Write",
    description: "Creates a file, with its directories, or replaces all of one. Read an existing file first, and \
        prefer Edit for changing it.",
    schema: || {
        object(
            &["file_path", "content"],
            json!({"file_path": {"type": "string"}, "content": {"type": "string"}}),
        )
    },
    parallel: false,
    plan: |value, policy| {
        let write: Write = input(value)?;
        rewrite::plan(policy, &write.file_path.clone(), write)
    },
};

#[derive(Deserialize)]
struct Write {
    file_path: String,
    content: String,
}

impl Change for Write {
    const OVERWRITES: bool = true;

    // Read hides a byte-order mark and CRs, so the model cannot be expected to write them back.
    fn apply(&self, old: Option<&[u8]>) -> Result<(Vec<u8>, String), String> {
        let file = old.unwrap_or_default();
        let keeps_mark = file.starts_with(BOM) && !self.content.as_bytes().starts_with(BOM);
        let is_crlf =
            2 * memmem::find_iter(file, b"\r\n").count() > memchr_iter(b'\n', file).count();
        let mut new = if keeps_mark { BOM.to_vec() } else { Vec::new() };
        push_with_endings(&mut new, &self.content, |_| is_crlf);
        let report = format!(
            "{}, {} bytes.",
            if old.is_some() { "replaced" } else { "created" },
            new.len()
        );
        Ok((new, report))
    }
}
