//! Mends a call that is nearly right, where only one reading is possible.
//!
//! This happens once, before hooks, hosts and the gate see the call, so they all judge what will
//! run. It goes by a tool's schema, and a new tool needs nothing here. What cannot be mended is
//! left as it is, for the tool to refuse.

use serde_json::Map;

use super::builtin;
use crate::frame::ToolSpec;
use crate::prelude::*;
use crate::util::json::is_storable;
use crate::util::text::head;

/// What other agents call a field, as [`squashed`] spells it.
const OTHER_NAMES: &[(&str, &[&str])] = &[
    ("file_path", &["path", "file"]),
    ("notebook_path", &["filepath", "path", "file"]),
    ("path", &["filepath"]),
    ("command", &["cmd"]),
    ("old_string", &["oldstr", "oldtext"]),
    ("new_string", &["newstr", "newtext"]),
    ("input", &["patch"]),
];

/// The offered tool that a name stands for, or else the name as it was written.
pub(crate) fn name<'a>(
    written: &'a str,
    offered: impl Iterator<Item = &'a str> + Clone,
) -> &'a str {
    if offered.clone().any(|it| it == written) {
        return written;
    }
    // Servers leave these parts of a chat template in.
    let bare = written.split("<|").next().unwrap_or(written).trim();
    let bare = bare.strip_prefix("functions.").unwrap_or(bare);
    let like = squashed(bare);
    let exact = offered.clone().find(|it| *it == bare);
    exact
        .or_else(|| only(offered.filter(|it| squashed(it) == like)))
        .unwrap_or(written)
}

/// The input in a call's arguments, or what the model is told in place of a result.
pub(crate) fn input(tool: &str, arguments: &str) -> Result<Value, String> {
    if matches!(arguments.trim(), "" | "null") {
        return Ok(json!({}));
    }
    let mut input = parse(arguments).map_err(|error| {
        format!(
            "The arguments are not valid JSON ({error}), so the call was not run. They began: {}",
            head(arguments, 200)
        )
    })?;
    let mut schema = json!({"type": "object"});
    if let Some(tool) = builtin(tool) {
        schema = (tool.schema)();
        for (name, kind) in tool.unlisted {
            schema["properties"][name] = json!({"type": kind});
        }
    }
    fit(&mut input, &schema);
    if !input.is_object() || !is_storable(&input) {
        let why =
            "The arguments must be a JSON object of at most 64 levels, so the call was not run.";
        return Err(why.into());
    }
    Ok(input)
}

/// Whether a reply's text is a call that its server failed to parse.
pub(crate) fn is_call_in_text(text: &str, offered: &[ToolSpec]) -> bool {
    let text = text.trim();
    if text.ends_with("</tool_call>") || text.ends_with("</function>") {
        return !offered.is_empty();
    }
    let call = text.starts_with('{').then(|| parse(text).ok()).flatten();
    let call = call.unwrap_or_default();
    let names = offered.iter().map(|tool| tool.name.as_str());
    let called = name(call["name"].as_str().unwrap_or_default(), names.clone());
    call.get("arguments").is_some() && names.clone().any(|it| it == called)
}

/// A name without its case and its underscores.
pub(super) fn squashed(name: &str) -> String {
    name.replace('_', "").to_ascii_lowercase()
}

/// The item, if there is exactly one.
pub(super) fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// JSON, whose strings may hold raw newlines and tabs.
fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text)
        .or_else(|error| serde_json::from_str(&escape_white_space(text)).map_err(|_| error))
}

fn escape_white_space(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    let mut is_in_string = false;
    let mut chars = json.chars();
    while let Some(c) = chars.next() {
        match c {
            '\n' | '\r' | '\t' if is_in_string => escaped.extend(c.escape_default()),
            '\\' => escaped.extend([c].into_iter().chain(chars.next())),
            _ => {
                is_in_string ^= c == '"';
                escaped.push(c);
            }
        }
    }
    escaped
}

/// Gives a value, and those in it, the types and the names of a schema.
fn fit(value: &mut Value, schema: &Value) {
    if let Some(text) = value.as_str()
        && let Some(is_of_type) = test_for(&schema["type"])
        && let Some(parsed) = parse(text).ok().filter(is_of_type)
    {
        *value = parsed;
    }
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => {
            for item in items {
                fit(item, &schema["items"]);
            }
        }
        (Value::Object(fields), Some(properties)) => {
            for (name, property) in properties {
                let mut required = schema["required"].as_array().into_iter().flatten();
                settle_field(fields, name, required.any(|it| it == name));
                if let Some(field) = fields.get_mut(name) {
                    fit(field, property);
                }
            }
        }
        _ => {}
    }
}

/// `None` for a string, which is never parsed.
fn test_for(schema_type: &Value) -> Option<fn(&Value) -> bool> {
    match schema_type.as_str()? {
        "integer" | "number" => Some(Value::is_number),
        "boolean" => Some(Value::is_boolean),
        "array" => Some(Value::is_array),
        "object" => Some(Value::is_object),
        _ => None,
    }
}

/// Removes an optional field that is empty, and finds a missing one under another name.
fn settle_field(fields: &mut Map<String, Value>, name: &str, is_required: bool) {
    let is_given = |value: &Value| is_required || !(value.is_null() || value == "");
    if fields.get(name).is_some_and(is_given) {
        return;
    }
    fields.shift_remove(name);
    // Grep's `-c` would not mean its `-C`.
    if name.starts_with('-') {
        return;
    }
    let like = squashed(name);
    let others = OTHER_NAMES.iter().find(|(known, _)| *known == name);
    let others = others.map_or(&[][..], |(_, others)| others);
    let means_it = |key: String| key == like || others.contains(&key.as_str());
    let found = fields
        .iter()
        .filter(|(key, value)| is_given(value) && means_it(squashed(key)));
    if let Some(key) = only(found).map(|(key, _)| key.clone())
        && let Some(value) = fields.shift_remove(&key)
    {
        fields.insert(name.into(), value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mended(tool: &str, written: Value) -> Value {
        input(tool, &written.to_string()).unwrap()
    }

    #[test]
    fn a_name_is_mended_only_towards_one_offered_tool() {
        let offered = ["TaskStop", "mcp__a__b_c", "mcp__a__bc"];
        for (written, meant) in [
            ("task_stop", "TaskStop"),
            ("functions.TaskStop<|channel|>commentary", "TaskStop"),
            ("functions.mcp__a__bc", "mcp__a__bc"),
            ("MCP__a__BC", "MCP__a__BC"),
            ("bash", "bash"),
        ] {
            assert_eq!(name(written, offered.into_iter()), meant);
        }
    }

    #[test]
    fn a_value_takes_its_schemas_type_and_a_string_stays_as_it_is() {
        assert_eq!(
            mended("Read", json!({"path": " 5", "offset": "5", "limit": ""})),
            json!({"file_path": " 5", "offset": 5})
        );
        assert_eq!(
            mended("Grep", json!({"-n": "true", "context": ""})),
            json!({"-n": true})
        );
        let question = json!([{"Question": "[]", "options": "[]", "multi_select": "true"}]);
        assert_eq!(
            mended(
                "AskUserQuestion",
                json!({"questions": question.to_string()})
            ),
            json!({"questions": [{"question": "[]", "options": [], "multiSelect": true}]})
        );
        assert_eq!(
            mended("Edit", json!({"newText": "", "replace_all": "1"})),
            json!({"new_string": "", "replace_all": "1"})
        );
    }

    #[test]
    fn what_has_two_readings_is_left() {
        for (tool, written) in [
            ("Read", json!({"path": "a", "file": "b"})),
            ("Read", json!({"path": "a", "file_path": "b"})),
            ("Grep", json!({"-c": true})),
            ("mcp__a__b", json!({"path": "", "n": "5"})),
        ] {
            assert_eq!(mended(tool, written.clone()), written);
        }
    }

    #[test]
    fn json_may_be_encoded_twice_or_hold_a_raw_newline_but_not_be_cut_short() {
        let meant = json!({"a": "\\\"\n\t"});
        assert_eq!(input("x", "{\n\"a\": \"\\\\\\\"\n\t\"}"), Ok(meant.clone()));
        assert_eq!(mended("x", meant.to_string().into()), meant);
        assert!(input("x", "{\"a\": \"b\n").is_err() && input("x", r#""{\"a\": 1""#).is_err());
    }

    #[test]
    fn an_error_names_the_field() {
        let wrong = json!({"file_path": "a", "content": {}});
        let plan = (builtin("Write").unwrap().plan)(&wrong, &Default::default());
        assert!(plan.is_err_and(|why| why.contains("content: invalid type")));
    }
}
