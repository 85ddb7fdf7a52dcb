//! Keeps doc comments from changing the shape of the generated JSON Schema.

use schemars::Schema;

use crate::prelude::*;

/// Writes an enum without fields as a list of names, with their docs in its own description.
///
/// Once such variants have docs, schemars writes a `oneOf` of constants, from which a client's code
/// generator may make different types.
pub(super) fn list_names(schema: &mut Schema) {
    let Some(Value::Array(variants)) = schema.get("oneOf") else {
        return;
    };
    let mut description = description_of(schema.as_value()) + "\n";
    let mut names = Vec::new();
    for variant in variants {
        let Some(name) = variant["const"].as_str() else {
            return;
        };
        description += &format!("\n- `{name}`: {}", description_of(variant));
        names.push(name);
    }
    *schema = schemars::json_schema!({"description": description, "type": "string", "enum": names});
}

fn description_of(schema: &Value) -> String {
    let description = schema["description"].as_str().unwrap_or_default();
    description.replace('\n', " ")
}
