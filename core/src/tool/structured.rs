//! `StructuredOutput`: takes the typed answer that `--json-schema` asks for.
//!
//! The user's schema becomes a tool's, which works with any model that can call tools. A value that
//! does not fit is an error like any other, so the model can try again.

use super::{Cx, Finished, Job, Plan, Step, object};
use crate::frame::{TYPED_ANSWER, ToolOutput, ToolSpec};
use crate::io::{FailureKind, Op};
use crate::mcp::schema::mend_keywords;
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::head;

/// The tool is offered only in a run that has a schema.
pub(crate) const NAME: &str = "StructuredOutput";

/// A tool's input must be a plain object, so any other answer goes inside one.
fn is_wrapped(schema: &Value) -> bool {
    schema["type"] != "object"
        || ["anyOf", "oneOf", "allOf"]
            .iter()
            .any(|key| schema.get(key).is_some())
}

/// The tool as the model is offered it, for answers that fit `schema`.
pub(crate) fn spec(schema: &Value) -> ToolSpec {
    let description = "Gives your final answer. Call it exactly once, when the work is done: a \
        program reads this value, and nothing else.";
    let mut input_schema = if is_wrapped(schema) {
        wrap(schema.clone())
    } else {
        schema.clone()
    };
    mend_keywords(&mut input_schema);
    ToolSpec {
        name: NAME.into(),
        description: description.into(),
        input_schema,
    }
}

/// Puts a schema under the field `value`. Its definitions stay at the top, where `$ref`s point.
fn wrap(mut schema: Value) -> Value {
    let mut definitions = Vec::new();
    if let Some(fields) = schema.as_object_mut() {
        definitions.extend(fields.shift_remove_entry("$defs"));
        definitions.extend(fields.shift_remove_entry("definitions"));
    }
    let mut wrapper = object(&["value"], json!({"value": schema}));
    for (key, value) in definitions {
        wrapper[key] = value;
    }
    wrapper
}

/// Takes the answer out of its wrapper, if it has one, and plans to check it.
pub(crate) fn plan(schema: &Value, input: &Value) -> Result<Plan, String> {
    // A schema that is an object underneath may get its fields at the top all the same.
    let has_one_field = input.as_object().is_some_and(|fields| fields.len() == 1);
    let value = match input.get("value") {
        Some(value) if is_wrapped(schema) && has_one_field => value,
        _ => input,
    };
    let job = Check {
        schema: schema.clone(),
        value: value.clone(),
    };
    Plan::new(Access::Free(None), job)
}

/// Has the runtime validate the answer, since that takes a library that needs `std`. One that fits
/// goes into the item's `meta`, where the surfaces find it.
struct Check {
    schema: Value,
    value: Value,
}

impl Job for Check {
    fn start(&mut self, cx: &mut Cx) -> Step {
        cx.start(Op::Validate {
            schema: self.schema.take(),
            values: vec![self.value.clone()],
        })
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Done(Ok(_)) => Step::Done(Finished {
                output: ToolOutput::ok("The answer is accepted."),
                meta: json!({TYPED_ANSWER: self.value}),
            }),
            Wake::Done(Err(failure)) if failure.kind == FailureKind::Invalid => {
                Step::error(format!(
                    "The value does not fit the schema. Call {NAME} again.\n{}",
                    head(&failure.message, 4000)
                ))
            }
            wake => Step::failed("check the value", wake),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_that_a_vendor_would_refuse_is_mended() {
        let offered = spec(&json!({"type": "array"})).input_schema;
        assert_eq!(offered["properties"]["value"]["items"], json!({}));
    }
}
