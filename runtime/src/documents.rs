//! Text and JSON as people save them, and JSON Schema.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;

use bingo_core::io::{Failure, Outcome, Returned, Source};
use jsonc_parser::{ParseOptions, ast};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::files::open_regular;
use crate::secrets::Secrets;
use crate::{failure, invalid};

const DOCUMENT_BYTES: u64 = 16 << 20;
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

fn read_all(file: File, limit: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    file.take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(failure)?;
    if bytes.len() as u64 > limit {
        Err(invalid(format!("it is over the limit of {limit} bytes")))
    } else {
        Ok(bytes)
    }
}

pub(crate) fn read_text(path: &str, limit: u64) -> Outcome {
    Ok(Returned::Text(
        encoding_rs::UTF_8
            .decode(&read_all(open_regular(path)?.0, limit)?)
            .0
            .into(),
    ))
}

pub(crate) fn decode(source: &Source, withhold: &[String], secrets: &Secrets) -> Outcome {
    let bytes = match source {
        Source::Found(path) => read_all(open_regular(path)?.0, DOCUMENT_BYTES)?,
        Source::Named(path) => read_all(File::open(path).map_err(failure)?, DOCUMENT_BYTES)?,
        Source::Inline(text) => secrets
            .recall(text)
            .unwrap_or_else(|| text.clone())
            .into_bytes(),
    };
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let tree =
        jsonc_parser::parse_to_ast(&text, &Default::default(), &COMMENTS_AND_TRAILING_COMMAS)
            .map_err(invalid)?
            .value;
    if let Some(key) = tree.as_ref().and_then(repeated_key) {
        let line = 1 + text[..key.range.start].matches('\n').count();
        return Err(invalid(format!(
            "{} is given again on line {line}, which would drop the first",
            key.name.as_str()
        )));
    }
    let mut value = tree.map_or(Value::Null, Value::from);
    withhold
        .iter()
        .for_each(|path| hide(&mut value, &path.split('/').collect::<Vec<_>>(), secrets));
    Ok(Returned::Document {
        value,
        digest: Sha256::digest(&bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect(),
    })
}

fn repeated_key<'a>(value: &'a ast::Value) -> Option<&'a ast::ObjectProp<'a>> {
    let mut seen = HashSet::new();
    match value {
        ast::Value::Array(list) => list.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => object.properties.iter().find_map(|key| {
            if seen.insert(key.name.as_str()) {
                repeated_key(&key.value)
            } else {
                Some(key)
            }
        }),
        _ => None,
    }
}

fn hide(value: &mut Value, path: &[&str], secrets: &Secrets) {
    match (value, path) {
        (Value::String(text), []) => *text = secrets.hold(text),
        (Value::Object(fields), [key, rest @ ..]) => {
            fields
                .iter_mut()
                .filter(|(name, _)| *key == "*" || name == key)
                .for_each(|(_, inner)| hide(inner, rest, secrets));
        }
        _ => {}
    }
}

pub(crate) fn validate(schema: Value, values: &[Value]) -> Outcome {
    const NAME: &str = "urn:bingo:schema";
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    // With no loader, a `$ref` to a file or a URL is an error.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    let in_full = |error: &dyn std::fmt::Display| invalid(format!("{error:#}"));
    compiler
        .add_resource(NAME, schema)
        .map_err(|error| in_full(&error))?;
    let compiled = compiler
        .compile(NAME, &mut schemas)
        .map_err(|error| in_full(&error))?;
    values.iter().try_for_each(|value| {
        schemas
            .validate(value, compiled)
            .map_err(|error| in_full(&error))
    })?;
    Ok(Returned::Nothing)
}
