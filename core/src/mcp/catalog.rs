//! A server's tools, in a form that every model API accepts.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::frame::ToolSpec;
use crate::io::Text;
use crate::prelude::*;
use crate::util::text::{fingerprint, head, identifier, is_shallow};

const NAME_BYTES: usize = 64;
const DESCRIPTION_BYTES: usize = 8192;

pub(super) struct Tool {
    pub spec: ToolSpec,
    /// The name that the server knows it by.
    pub own_name: String,
    /// Arguments that an HTTP server wants as headers too: each header's name, and the argument's
    /// JSON pointer.
    mirrored: Vec<(String, String)>,
}

impl Tool {
    pub(super) fn new(
        server: &str,
        server_is_distinct: bool,
        listed: &Value,
        mirrors: bool,
    ) -> Result<Tool, String> {
        let own_name = listed["name"]
            .as_str()
            .filter(|name| !name.is_empty())
            .ok_or("it has no name")?;
        if !is_shallow(listed) {
            return Err("its schema is nested too deeply".into());
        }
        let mut schema = listed["inputSchema"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let mut mirrored = Vec::new();
        if mirrors {
            find_mirrored(&listed["inputSchema"], Some(""), &mut mirrored)?;
        }
        // The APIs want a plain object at the top. The server still checks the rest.
        schema.retain(|key, _| !matches!(key.as_str(), "anyOf" | "oneOf" | "allOf"));
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert(json!({}));
        let description = head(
            listed["description"].as_str().unwrap_or(own_name),
            DESCRIPTION_BYTES,
        )
        .into();
        let spec = ToolSpec {
            name: public_name(server, server_is_distinct, own_name),
            description,
            input_schema: schema.into(),
        };
        Ok(Tool {
            spec,
            own_name: own_name.into(),
            mirrored,
        })
    }

    pub(super) fn aliases(&self, server: &str) -> Vec<String> {
        [server, &identifier(server)]
            .iter()
            .flat_map(|server| {
                [
                    format!("mcp__{server}"),
                    format!("mcp__{server}__{}", self.own_name),
                ]
            })
            .collect()
    }

    /// The headers that revision 2026-07-28 adds to a call.
    pub(super) fn headers(&self, arguments: &Value) -> Vec<(String, Text)> {
        let mirrored = self.mirrored.iter().filter_map(|(name, pointer)| {
            let value = arguments
                .pointer(pointer)
                .filter(|value| !value.is_null())?;
            Some((
                format!("mcp-param-{name}"),
                header_value(
                    &value
                        .as_str()
                        .map_or_else(|| value.to_string(), String::from),
                ),
            ))
        });
        mirrored
            .chain([("mcp-name".into(), header_value(&self.own_name))])
            .collect()
    }
}

/// It depends on no other tool, so it is the same in every run. A name that had to change gets a
/// hash of the original.
fn public_name(server: &str, server_is_distinct: bool, tool: &str) -> String {
    let mut name = format!("mcp__{}__{}", identifier(server), identifier(tool));
    if name.len() > NAME_BYTES
        || identifier(tool) != tool
        || server.contains("__")
        || !server_is_distinct && identifier(server) != server
    {
        name.truncate(NAME_BYTES - 9);
        name += &format!("_{}", fingerprint(&format!("{server}\0{tool}"), 8));
    }
    name
}

fn header_value(text: &str) -> Text {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    Text::Plain(if is_plain {
        text.into()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    })
}

/// `pointer` is `None` below anything but a chain of `properties`, where a mark is not allowed.
fn find_mirrored(
    schema: &Value,
    pointer: Option<&str>,
    found: &mut Vec<(String, String)>,
) -> Result<(), String> {
    if let Some(mark) = schema.get("x-mcp-header") {
        let is_token = |name: &&str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
        };
        let is_simple =
            |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
        let is_simple = is_simple(&schema["type"])
            || schema["type"]
                .as_array()
                .is_some_and(|kinds| kinds.iter().all(|kind| is_simple(kind) || kind == "null"));
        let name = mark
            .as_str()
            .filter(is_token)
            .map(str::to_lowercase)
            .filter(|name| found.iter().all(|(other, _)| other != name));
        let valid = name.zip(
            pointer
                .filter(|pointer| is_simple && !pointer.is_empty())
                .map(String::from),
        );
        found.push(valid.ok_or_else(|| format!("its x-mcp-header {mark} is not valid"))?);
    }
    for (key, inner) in schema.as_object().into_iter().flatten() {
        match (key.as_str(), inner) {
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    let deeper = pointer.map(|pointer| {
                        format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
                    });
                    find_mirrored(property, deeper.as_deref(), found)?;
                }
            }
            ("default" | "const" | "enum" | "examples", _) => {}
            (_, Value::Array(list)) => list
                .iter()
                .try_for_each(|inner| find_mirrored(inner, None, found))?,
            _ => find_mirrored(inner, None, found)?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_properties(properties: Value) -> Result<Tool, String> {
        Tool::new(
            "s",
            true,
            &json!({"name": "t", "inputSchema": {"properties": properties}}),
            true,
        )
    }

    #[test]
    fn a_marked_argument_becomes_a_header_and_stays_text() {
        let tool =
            with_properties(json!({"a": {"type": "string", "x-mcp-header": "Region"}})).unwrap();
        assert_eq!(
            tool.headers(&json!({"a": "${KEY}"}))[0],
            ("mcp-param-region".into(), "${KEY}".into())
        );
        assert_eq!(
            tool.headers(&json!({"a": "x\r\ny"}))[0].1,
            "=?base64?eA0KeQ==?=".into()
        );
        assert_eq!(tool.headers(&json!({})).len(), 1);
    }

    #[test]
    fn a_tool_with_a_bad_mark_is_left_out() {
        assert!(with_properties(json!({"a": {"type": "number", "x-mcp-header": "A"}})).is_err());
        assert!(with_properties(json!({"a": {"type": "string", "x-mcp-header": "A B"}})).is_err());
        assert!(
            with_properties(
                json!({"a": {"type": "array", "items": {"type": "string", "x-mcp-header": "A"}}})
            )
            .is_err()
        );
    }
}
