//! Reads JSON as people save them, and checks values against a JSON Schema. These are
//! operations because they need libraries that the `no_std` core cannot use.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;

use bingo_core::io::{Failure, Outcome, Returned, Source};
use jsonc_parser::{ParseOptions, ast};
use serde_json::Value;

use crate::files::{open_regular, read_all, to_text};
use crate::secrets::Secrets;
use crate::{failure, invalid, sha256_hex};

/// The largest JSON file that is read. A named one may be a pipe with no end.
const DOCUMENT_BYTES: u64 = 16 << 20;
/// The two liberties that a settings file may take. The parser's default allows all of these.
const COMMENTS_AND_TRAILING_COMMAS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Parses a JSON document, and swaps the strings at the `withhold` paths for placeholders. An empty
/// document is `null`. The digest is of the bytes as they were, secrets included.
pub(crate) fn decode(source: &Source, withhold: &[String], secrets: &Secrets) -> Outcome {
    let bytes = match source {
        Source::Found(path) => {
            let (file, found) = open_regular(path)?;
            read_all(file, found.len(), DOCUMENT_BYTES)?
        }
        Source::Named(path) => read_all(File::open(path).map_err(failure)?, 0, DOCUMENT_BYTES)?,
        Source::Inline(text) => secrets
            .recall(text)
            .unwrap_or_else(|| text.clone())
            .into_bytes(),
    };
    let mut value = parse(&to_text(&bytes))?;
    for path in withhold {
        let keys: Vec<&str> = path.split('/').collect();
        hide(&mut value, &keys, secrets);
    }
    let digest = sha256_hex(&bytes);
    Ok(Returned::Document { value, digest })
}

/// Fails with what is wrong with the schema, or with the first value that does not fit it.
pub(crate) fn validate(schema: Value, values: &[Value]) -> Outcome {
    const NAME: &str = "urn:bingo:schema";
    // The alternate form of boon's errors has their causes too.
    let in_full = |error: &dyn Display| invalid(format!("{error:#}"));
    let mut schemas = boon::Schemas::new();
    let mut compiler = boon::Compiler::new();
    // With no loader, a `$ref` to a file or a URL is an error.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler
        .add_resource(NAME, schema)
        .map_err(|error| in_full(&error))?;
    let compiled = compiler
        .compile(NAME, &mut schemas)
        .map_err(|error| in_full(&error))?;
    for value in values {
        schemas
            .validate(value, compiled)
            .map_err(|error| in_full(&error))?;
    }
    Ok(Returned::Nothing)
}

/// Refuses a repeated key, since a second `deny` list would silently replace the first.
fn parse(text: &str) -> Result<Value, Failure> {
    let parsed =
        jsonc_parser::parse_to_ast(text, &Default::default(), &COMMENTS_AND_TRAILING_COMMAS)
            .map_err(invalid)?;
    let Some(tree) = parsed.value else {
        return Ok(Value::Null);
    };
    if let Some(key) = repeated_key(&tree) {
        let name = key.name.as_str();
        let line = 1 + text[..key.range.start].matches('\n').count();
        return Err(invalid(format!(
            "{name} is given again on line {line}, which would drop the first"
        )));
    }
    Ok(tree.into())
}

/// The first property, at any depth, whose name its object already has.
fn repeated_key<'a>(value: &'a ast::Value) -> Option<&'a ast::ObjectProp<'a>> {
    match value {
        ast::Value::Array(list) => list.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            for property in &object.properties {
                if !seen.insert(property.name.as_str()) {
                    return Some(property);
                }
                if let Some(inner) = repeated_key(&property.value) {
                    return Some(inner);
                }
            }
            None
        }
        _ => None,
    }
}

/// Puts a placeholder for each string at a path of keys, in which `*` is any key.
fn hide(value: &mut Value, path: &[&str], secrets: &Secrets) {
    match (value, path) {
        (Value::String(text), []) => *text = secrets.hold(text),
        (Value::Object(fields), [key, rest @ ..]) => {
            for (name, inner) in fields {
                if *key == "*" || name == key {
                    hide(inner, rest, secrets);
                }
            }
        }
        _ => {}
    }
}
