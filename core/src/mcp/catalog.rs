//! A server's tools and prompts, in a form that every model API accepts.
//!
//! MCP allows names and schemas that the APIs refuse, and one refused tool fails a whole request.
//! So each listed tool is adapted here, or left out.
//!
//! In revision 2026-07-28 a schema may also mark an argument with `x-mcp-header`. Over HTTP that
//! argument is *mirrored*: sent as a header too, so that a gateway can route by it.

use core::cell::OnceCell;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::frame::ToolSpec;
use crate::io::Text;
use crate::prelude::*;
use crate::util::hash::fingerprint;
use crate::util::json::is_storable;
use crate::util::text::{head, identifier};

/// The longest name that every API takes.
const NAME_BYTES: usize = 64;
/// The length of the hash that ends a name which had to change.
const HASH_DIGITS: usize = 8;
/// A description is sent with every request, so a longer one is cut.
const DESCRIPTION_BYTES: usize = 8192;

/// One entry of a server's `tools/list`.
pub(super) struct Tool {
    /// The name that the model knows it by.
    pub name: String,
    pub description: String,
    /// As it was listed. Of a long list few are ever needed, so it is mended only then.
    schema: Value,
    spec: OnceCell<ToolSpec>,
    /// The name that the server knows it by.
    pub own_name: String,
    mirrored: Vec<Mirrored>,
}

/// One entry of a server's `prompts/list`.
pub(crate) struct Prompt {
    /// What the user types after the slash.
    pub name: String,
    pub own_name: String,
    pub description: String,
    /// Each one's name, and whether it is required.
    pub arguments: Vec<(String, bool)>,
}

/// What a tool needs to know of the server that lists it.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    /// The server's name in the settings.
    pub server: &'a str,
    /// False if another server's name is the same once both are made into identifiers.
    pub is_distinct: bool,
    /// Whether `x-mcp-header` marks count. Otherwise they are not even checked.
    pub mirrors_arguments: bool,
}

/// An argument that is sent as a header too.
struct Mirrored {
    /// What follows `mcp-param-` in the header's name, in lower case.
    name: String,
    /// The JSON pointer to it in a call's arguments.
    pointer: String,
}

impl Tool {
    /// Adapts a listed tool, or says why it cannot be used.
    pub(super) fn new(origin: Origin, listed: &mut Value) -> Result<Tool, String> {
        let own_name = String::from(name_of(listed)?);
        if !is_storable(listed) {
            return Err("its schema is nested too deeply".into());
        }
        let mut mirrored = Vec::new();
        if origin.mirrors_arguments {
            find_mirrored(&listed["inputSchema"], Some(""), &mut mirrored)?;
        }
        let description = listed["description"].as_str().unwrap_or(&own_name);
        Ok(Tool {
            name: public_name(origin, &own_name),
            description: head(description, DESCRIPTION_BYTES).into(),
            schema: listed["inputSchema"].take(),
            spec: OnceCell::new(),
            own_name,
            mirrored,
        })
    }

    /// What the model is offered.
    pub(super) fn spec(&self) -> &ToolSpec {
        self.spec.get_or_init(|| ToolSpec {
            name: self.name.clone(),
            description: self.description.clone(),
            input_schema: super::schema::mend(&self.schema),
        })
    }

    /// What a rule may call it besides its public name: its whole server, or the tool by its own
    /// name, each with the server as it is written and as an identifier.
    pub(super) fn aliases(&self, server: &str) -> Vec<String> {
        let mut aliases = Vec::new();
        for server in [server, &identifier(server)] {
            aliases.push(format!("mcp__{server}"));
            aliases.push(format!("mcp__{server}__{}", self.own_name));
        }
        aliases
    }

    /// The headers for a call's mirrored arguments.
    pub(super) fn headers(&self, arguments: &Value) -> Vec<(String, Text)> {
        let mut headers = Vec::new();
        for Mirrored { name, pointer } in &self.mirrored {
            let value = match arguments.pointer(pointer) {
                None | Some(Value::Null) => continue,
                Some(Value::String(text)) => header_value(text),
                Some(other) => header_value(&other.to_string()),
            };
            headers.push((format!("mcp-param-{name}"), value));
        }
        headers
    }
}

impl Prompt {
    pub(super) fn new(origin: Origin, listed: &Value) -> Result<Prompt, String> {
        let own_name = name_of(listed)?;
        let description = listed["description"].as_str().unwrap_or_default();
        let arguments = listed["arguments"].as_array().into_iter().flatten();
        let argument = |it: &Value| Some((it["name"].as_str()?.into(), it["required"] == true));
        Ok(Prompt {
            name: public_name(origin, own_name),
            own_name: own_name.into(),
            description: head(description, DESCRIPTION_BYTES).into(),
            arguments: arguments.filter_map(argument).collect(),
        })
    }

    /// Such as `<ticket> [tone]`.
    pub(crate) fn argument_hint(&self) -> String {
        let shown = self
            .arguments
            .iter()
            .map(|(name, is_required)| match is_required {
                true => format!("<{name}>"),
                false => format!("[{name}]"),
            });
        Vec::from_iter(shown).join(" ")
    }
}

fn name_of(listed: &Value) -> Result<&str, String> {
    let name = listed["name"].as_str().filter(|name| !name.is_empty());
    name.ok_or_else(|| "it has no name".into())
}

/// `mcp__server__tool`. It depends on no other tool, so it is the same in every run. A name that is
/// too long, or could be another tool's too, ends in a hash of the original.
fn public_name(origin: Origin, tool: &str) -> String {
    let server = origin.server;
    let mut name = format!("mcp__{}__{}", identifier(server), identifier(tool));
    let could_collide = identifier(tool) != tool
        || server.contains("__")
        || (!origin.is_distinct && identifier(server) != server);
    if name.len() > NAME_BYTES || could_collide {
        name.truncate(NAME_BYTES - HASH_DIGITS - 1);
        name.push('_');
        name += &fingerprint(&format!("{server}\0{tool}"), HASH_DIGITS);
    }
    name
}

/// Text that a header cannot carry unchanged goes in base64. The result is never a template, so a
/// model cannot have `${KEY}` expanded.
pub(super) fn header_value(text: &str) -> Text {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    Text::Plain(if is_plain {
        text.into()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    })
}

/// Collects the marked arguments of a schema. One bad mark makes the whole tool unusable.
///
/// `pointer` leads to the value that `schema` describes. It is `None` below anything but a chain of
/// `properties`, where a mark is not allowed.
fn find_mirrored(
    schema: &Value,
    pointer: Option<&str>,
    found: &mut Vec<Mirrored>,
) -> Result<(), String> {
    if let Some(mark) = schema.get("x-mcp-header") {
        match Mirrored::new(mark, &schema["type"], pointer) {
            Some(new) if found.iter().all(|other| other.name != new.name) => found.push(new),
            _ => return Err(format!("its x-mcp-header {mark} is not valid")),
        }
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
            // These hold data, in which a mark means nothing.
            ("default" | "const" | "enum" | "examples", _) => {}
            (_, Value::Array(schemas)) => {
                for schema in schemas {
                    find_mirrored(schema, None, found)?;
                }
            }
            _ => find_mirrored(inner, None, found)?,
        }
    }
    Ok(())
}

impl Mirrored {
    /// `None` unless the mark is a header's name, on a property of a type that a header can hold.
    fn new(mark: &Value, kind: &Value, pointer: Option<&str>) -> Option<Mirrored> {
        let name = mark.as_str()?;
        let pointer = pointer?;
        if !is_token(name) || pointer.is_empty() || !fits_in_header(kind) {
            return None;
        }
        Some(Mirrored {
            name: name.to_lowercase(),
            pointer: pointer.into(),
        })
    }
}

/// Whether HTTP allows this as the name of a header.
fn is_token(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_allowed)
}

/// Whether a schema's `type` is a string, an integer or a boolean, or a list of those and null.
fn fits_in_header(kind: &Value) -> bool {
    let is_simple = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    match kind {
        Value::Array(kinds) => kinds.iter().all(|kind| is_simple(kind) || kind == "null"),
        kind => is_simple(kind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_properties(properties: Value) -> Result<Tool, String> {
        let origin = Origin {
            server: "s",
            is_distinct: true,
            mirrors_arguments: true,
        };
        let mut listed = json!({"name": "t", "inputSchema": {"properties": properties}});
        Tool::new(origin, &mut listed)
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
        assert_eq!(tool.headers(&json!({})), []);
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
