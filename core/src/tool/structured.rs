//! `StructuredOutput`: takes the typed answer that `--json-schema` asks for.

use super::{Cx, Finished, Job, Plan, Step};
use crate::frame::{TYPED_ANSWER, ToolOutput, ToolSpec};
use crate::io::{FailureKind, Op};
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::Wake;

pub(crate) const NAME: &str = "StructuredOutput";

/// A tool's input must be a plain object, so any other answer goes inside one.
fn is_wrapped(schema: &Value) -> bool {
    schema["type"] != "object"
        || ["anyOf", "oneOf", "allOf"]
            .iter()
            .any(|key| schema.get(key).is_some())
}

pub(crate) fn spec(schema: &Value) -> ToolSpec {
    let mut input_schema = schema.clone();
    if is_wrapped(schema) {
        let definitions: Vec<_> = ["$defs", "definitions"]
            .into_iter()
            .filter_map(|key| input_schema.as_object_mut()?.remove_entry(key))
            .collect();
        input_schema = super::object(&["value"], json!({"value": input_schema}));
        definitions
            .into_iter()
            .for_each(|(key, value)| input_schema[key] = value);
    }
    let description = "Gives your final answer. Call it exactly once, when the work is done: a program reads this \
        value, and nothing else.";
    ToolSpec {
        name: NAME.into(),
        description: description.into(),
        input_schema,
    }
}

pub(crate) fn plan(schema: &Value, input: &Value) -> Result<Plan, String> {
    // A schema that is an object underneath may get its fields at the top all the same.
    let value = input
        .get("value")
        .filter(|_| is_wrapped(schema) && input.as_object().is_some_and(|fields| fields.len() == 1))
        .unwrap_or(input);
    Plan::new(
        Access::Free(None),
        Check {
            schema: schema.clone(),
            value: value.clone(),
        },
    )
}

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
                    crate::util::text::head(&failure.message, 4000)
                ))
            }
            wake => Step::failed("check the value", wake),
        }
    }
}
