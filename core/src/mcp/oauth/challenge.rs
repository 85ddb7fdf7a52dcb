//! The `WWW-Authenticate` header, in which a server says what token it wants (RFC 9110, 11.6.1).

use crate::prelude::*;

/// The parameters of the `Bearer` challenge that bingo acts on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Challenge {
    pub resource_metadata: Option<String>,
    pub scope: Option<String>,
    pub error: Option<String>,
}

impl Challenge {
    /// Several headers may be joined by commas. Other schemes' parameters are passed over.
    pub(crate) fn parse(header: &str) -> Challenge {
        let mut challenge = Challenge::default();
        let mut is_bearer = false;
        let mut rest = header;
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',', '=']);
            if rest.is_empty() {
                return challenge;
            }
            let (name, after) = split_word(rest, &[' ', '\t', ',', '=']);
            let Some(after) = after.trim_start().strip_prefix('=') else {
                is_bearer = name.eq_ignore_ascii_case("bearer");
                rest = after;
                continue;
            };
            let (value, after) = read_value(after.trim_start());
            rest = after;
            match name.to_ascii_lowercase().as_str() {
                _ if !is_bearer || value.is_empty() => {}
                "resource_metadata" => challenge.resource_metadata = Some(value),
                "scope" => challenge.scope = Some(value),
                "error" => challenge.error = Some(value),
                _ => {}
            }
        }
    }

    pub(crate) fn wants_more_scope(&self) -> bool {
        self.error.as_deref() == Some("insufficient_scope")
    }
}

fn split_word<'a>(text: &'a str, ends: &[char]) -> (&'a str, &'a str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

/// A word or a quoted string, and what follows it.
fn read_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (word, after) = split_word(text, &[' ', '\t', ',']);
        return (word.into(), after);
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    while let Some(c) = chars.next().filter(|c| *c != '"') {
        value.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    (value, chars.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_challenge_counts_however_it_is_written() {
        let meant = Challenge {
            resource_metadata: Some("https://a.test/m?b=c".into()),
            scope: Some("read, \"all\"".into()),
            error: None,
        };
        for header in [
            r#"Bearer scope="read, \"all\"", resource_metadata="https://a.test/m?b=c""#,
            r#"Negotiate abc==, bearer Resource_Metadata = https://a.test/m?b=c,scope="read, \"all\"""#,
            r#"Bearer realm="scope=x",resource_metadata="https://a.test/m?b=c" scope="read, \"all\"", DPoP error="e""#,
        ] {
            assert_eq!(Challenge::parse(header), meant, "{header}");
        }
    }
}
