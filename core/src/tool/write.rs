//! `Write`: gives a file its whole contents. The steps are those of [`rewrite`].

use memchr::{memchr_iter, memmem};

use super::rewrite::{self, Change, Changed, Miss, push_with_endings};
use super::{Plan, Tool, USUAL, input, object};
use crate::permission::Policy;
use crate::prelude::*;
use crate::util::text::BOM;

pub(super) static WRITE: Tool = Tool {
    name: "Write",
    description: "Creates a file, with its directories, or replaces all of one. Read an existing \
        file first, and prefer Edit for changing it.",
    schema: || {
        object(
            &["file_path", "content"],
            json!({"file_path": {"type": "string"}, "content": {"type": "string"}}),
        )
    },
    summary_field: Some("file_path"),
    path_field: Some("file_path"),
    detail: Some(detail),
    plan,
    ..USUAL
};

fn detail(input: &Value, _text: &str, meta: &Value) -> Value {
    let is_new = meta["file"]["created"] == true;
    let mut detail = rewrite::detail(input, meta);
    detail["type"] = if is_new { "create" } else { "update" }.into();
    detail["content"] = input["content"].clone();
    detail
}

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let Input { file_path, content } = input(value)?;
    rewrite::plan(policy, &file_path, Write { content })
}

#[derive(Deserialize)]
struct Input {
    file_path: String,
    content: String,
}

pub(super) struct Write {
    pub content: String,
}

impl Change for Write {
    fn overwrites(&self) -> bool {
        true
    }

    fn texts(&self) -> (Option<String>, String) {
        (None, self.content.clone())
    }

    // Read hides a byte-order mark and CRs, so the model cannot be expected to write them back.
    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, Miss> {
        let file = old.unwrap_or_default();
        let mut bytes = Vec::new();
        if file.starts_with(BOM) && !self.content.as_bytes().starts_with(BOM) {
            bytes.extend_from_slice(BOM);
        }
        let is_mostly_crlf =
            2 * memmem::find_iter(file, b"\r\n").count() > memchr_iter(b'\n', file).count();
        push_with_endings(&mut bytes, &self.content, |_| is_mostly_crlf);
        let verb = if old.is_some() { "replaced" } else { "created" };
        let report = format!("{verb}, {} bytes.", bytes.len());
        Ok(Changed { bytes, report })
    }
}
