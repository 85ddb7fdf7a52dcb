//! Base URLs as people write them, and what goes after one.

use crate::prelude::*;

/// A base URL, split where an API's path goes.
#[derive(Clone, PartialEq)]
pub(super) struct BaseUrl {
    /// The scheme and the authority, or a variable that stands for them.
    origin: String,
    /// With no slash at the end.
    pub path: String,
    /// Empty, or from the `?` on.
    query: String,
}

impl BaseUrl {
    /// `None` unless it is an HTTP URL, or starts with a variable that may expand to one.
    pub(super) fn parse(url: &str) -> Option<BaseUrl> {
        let url = url.trim();
        let (root, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let start = ["http://", "https://", "${"]
            .into_iter()
            .find(|it| root.starts_with(it))?;
        let slash = root[start.len()..].find('/').map(|at| start.len() + at);
        let (origin, path) = root.split_at(slash.unwrap_or(root.len()));
        Some(BaseUrl {
            origin: origin.into(),
            path: path.trim_end_matches('/').into(),
            query: query.into(),
        })
    }

    /// In lower case. It is empty unless the URL is plainly one of HTTPS, as every vendor's is.
    pub(super) fn secure_host(&self) -> String {
        let authority = self.origin.strip_prefix("https://").unwrap_or_default();
        let host = authority.trim_end_matches(":443");
        let is_plain = host
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || b".-".contains(&it));
        if is_plain {
            host.to_ascii_lowercase()
        } else {
            String::new()
        }
    }

    /// The whole URL. People write a base with or without the start of the path, such as `/v1`, so
    /// that is not doubled.
    pub(super) fn join(&self, path: &str) -> String {
        let mut cuts = path.rmatch_indices('/').map(|(at, _)| at);
        let given = cuts
            .find(|&at| self.path.ends_with(&path[..at]))
            .unwrap_or(0);
        format!(
            "{}{}{}{}",
            self.origin,
            self.path,
            &path[given..],
            self.query
        )
    }
}

/// A text as one part of a path, whatever is in it.
pub(super) fn path_segment(text: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.~@:".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
