//! Mends the schema of a server's tool, since one that a vendor refuses fails the whole request.
//!
//! The result may accept more than the original. The server still checks a call.

use serde_json::Map;

use crate::prelude::*;

const REFUSED_AT_THE_TOP: [&str; 6] = ["anyOf", "oneOf", "allOf", "$ref", "enum", "not"];
/// The keywords whose value is a schema, or a list of them.
const SUBSCHEMAS: [&str; 7] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "not",
    "anyOf",
    "oneOf",
    "allOf",
];
/// Those whose value has a schema under each name.
const NAMED_SUBSCHEMAS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// How many branches of unions and references are followed, since they may go round in a circle.
const BRANCH_LIMIT: usize = 200;

/// A plain object at the top, and nothing in it that is known to be refused.
pub(super) fn mend(listed: &Value) -> Value {
    let mut room = BRANCH_LIMIT;
    let Parameters {
        properties,
        mut required,
    } = Parameters::of(listed, listed, &mut room);
    let mut seen = BTreeSet::new();
    required.retain(|name| seen.insert(name.clone()));
    let mut schema = listed.as_object().cloned().unwrap_or_default();
    schema.retain(|key, _| !REFUSED_AT_THE_TOP.contains(&key.as_str()));
    let mut schema = Value::Object(schema);
    schema["type"] = "object".into();
    schema["properties"] = properties.into();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    mend_keywords(&mut schema);
    schema
}

/// What an object takes, with its branches merged.
#[derive(Default)]
struct Parameters {
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl Parameters {
    fn of(schema: &Value, root: &Value, room: &mut usize) -> Parameters {
        if *room == 0 {
            return Parameters::default();
        }
        *room -= 1;
        let names = list(&schema["required"]).iter().filter_map(Value::as_str);
        let mut merged = Parameters {
            properties: schema["properties"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
            required: names.map(String::from).collect(),
        };
        let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
        let referred = pointer.and_then(|it| root.pointer(it));
        for part in list(&schema["allOf"]).iter().chain(referred) {
            merged.add(Parameters::of(part, root, room));
        }
        for union in ["anyOf", "oneOf"] {
            let branches = list(&schema[union]).iter();
            let branches = branches.map(|it| Parameters::of(it, root, room));
            merged.add(branches.reduce(Parameters::or).unwrap_or_default());
        }
        merged
    }

    /// Both hold.
    fn add(&mut self, other: Parameters) {
        for (name, schema) in other.properties {
            self.properties.entry(name).or_insert(schema);
        }
        self.required.extend(other.required);
    }

    /// Either holds, so a property that they define differently may be either.
    fn or(mut self, other: Parameters) -> Parameters {
        for (name, schema) in other.properties {
            let known = self.properties.entry(name).or_insert(schema.clone());
            if *known == schema || list(&known["anyOf"]).contains(&schema) {
                continue;
            }
            match known.get_mut("anyOf").and_then(Value::as_array_mut) {
                Some(choices) => choices.push(schema),
                None => *known = json!({"anyOf": [known, schema]}),
            }
        }
        let also = BTreeSet::from_iter(other.required);
        self.required.retain(|name| also.contains(name));
        self
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Rewrites what older drafts of JSON Schema allowed, at every depth.
pub(crate) fn mend_keywords(schema: &mut Value) {
    for inner in schema.as_array_mut().into_iter().flatten() {
        mend_keywords(inner);
    }
    let Value::Object(fields) = schema else {
        return;
    };
    let properties = fields.get("properties").and_then(Value::as_object);
    let marked = properties
        .into_iter()
        .flatten()
        .filter(|(_, it)| it["required"] == true);
    let marked: Vec<Value> = marked.map(|(name, _)| name.as_str().into()).collect();
    fields.retain(|key, value| key != "required" || value.is_array());
    for name in marked {
        let required = fields.entry("required").or_insert(json!([])).as_array_mut();
        if let Some(required) = required.filter(|it| !it.contains(&name)) {
            required.push(name);
        }
    }
    if let Some(items) = fields.get_mut("items").filter(|it| it.is_array()) {
        let tuple = core::mem::replace(items, json!({}));
        fields.insert("prefixItems".into(), tuple);
    }
    let is_array = |kind: &Value| kind == "array" || list(kind).contains(&"array".into());
    if fields.get("type").is_some_and(is_array) {
        fields.entry("items").or_insert(json!({}));
    }
    for (key, value) in fields {
        if SUBSCHEMAS.contains(&key.as_str()) {
            mend_keywords(value);
        } else if let Value::Object(named) = value
            && NAMED_SUBSCHEMAS.contains(&key.as_str())
        {
            for inner in named.values_mut() {
                mend_keywords(inner);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_at_the_top_keeps_its_parameters() {
        let fields = json!({"kind": {"const": 2}, "id": {}});
        let mended = mend(&json!({
            "$defs": {"byId": {"properties": fields, "required": ["id", "kind"]}},
            "allOf": [{"properties": {"key": {}}, "required": ["key"]}],
            "oneOf": [
                {"properties": {"kind": {"const": 1}, "url": {}}, "required": ["kind", "url"]},
                {"$ref": "#/$defs/byId"},
            ],
        }));
        let kind = json!({"anyOf": [{"const": 1}, {"const": 2}]});
        assert_eq!(
            mended["properties"],
            json!({"key": {}, "kind": kind, "url": {}, "id": {}})
        );
        assert_eq!(mended["required"], json!(["key", "kind"]));
        assert!(mended["oneOf"].is_null() && mended["allOf"].is_null());
    }

    #[test]
    fn a_reference_to_itself_ends() {
        let circle = json!({"anyOf": vec![json!({"$ref": "#"}); 50]});
        assert_eq!(mend(&circle), json!({"type": "object", "properties": {}}));
    }

    #[test]
    fn older_drafts_are_rewritten_and_names_are_not_taken_for_keywords() {
        let mended = mend(&json!({"properties": {
            "items": {"type": "array", "required": true},
            "required": {"items": [{"type": "array"}], "default": {"required": 1}},
        }}));
        let list = json!({"type": "array", "items": {}});
        let tuple = json!({"items": {}, "prefixItems": [list], "default": {"required": 1}});
        assert_eq!(
            mended["properties"],
            json!({"items": list, "required": tuple})
        );
        assert_eq!(mended["required"], json!(["items"]));
    }

    #[test]
    fn a_sound_schema_is_left_as_it_is() {
        let sound = r#"{"type":"object","properties":{"b":{},"a":{}},"required":["b"]}"#;
        assert_eq!(
            mend(&serde_json::from_str(sound).unwrap()).to_string(),
            sound
        );
    }
}
