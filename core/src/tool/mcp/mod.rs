//! A call of an MCP server's tool, and its result as the model sees it.
//!
//! The connection is [`crate::mcp`]'s. A server may send anything, so a result is read leniently
//! and kept to a bounded size.

use super::{Cx, Job, Plan, Step, image};
use crate::frame::{Part, ToolOutput};
use crate::io::Returned;
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::{InternalOp, Wake};
use crate::util::text::clip;

/// Past this, a result's text loses its middle.
const TEXT_BYTES: usize = 64 << 10;
/// For one result. Each image is sent again with every later request.
const IMAGE_LIMIT: usize = 4;

/// Whether a name has the form that servers' tools are given: `mcp__server__tool`.
pub(super) fn is_tool_name(name: &str) -> bool {
    name.starts_with("mcp__")
}

/// A hook gets a list of content blocks, as a server would send.
pub(super) fn hook_response(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

/// `aliases` are the other names that a rule may know the tool by. Checking the input is left to
/// the server.
pub(crate) fn plan(tool: &str, aliases: Vec<String>, input: &Value) -> Result<Plan, String> {
    let job = Call {
        tool: tool.into(),
        input: input.clone(),
    };
    Plan::new(Access::External(aliases), job)
}

struct Call {
    tool: String,
    input: Value,
}

impl Job for Call {
    fn start(&mut self, cx: &mut Cx) -> Step {
        Step::Wait(cx.scheduler.send(InternalOp::Mcp {
            tool: self.tool.clone(),
            input: self.input.take(),
        }))
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Done(Ok(Returned::Document { value, .. })) => Step::Done(output(&value).into()),
            wake => Step::failed(&format!("call {}", self.tool), wake),
        }
    }
}

/// Turns the result of `tools/call` into one text, followed by the images.
fn output(result: &Value) -> ToolOutput {
    let mut texts = Vec::new();
    let mut images = Vec::new();
    for block in result["content"].as_array().into_iter().flatten() {
        match part(block) {
            Part::Text { text } => texts.push(text),
            Part::Image { .. } if images.len() == IMAGE_LIMIT => {
                texts.push("[One more image is left out.]".into());
            }
            image => images.push(image),
        }
    }
    // A server should repeat its structured result as text, and not all do.
    let structured = &result["structuredContent"];
    let repeats = |text: &String| {
        structured["result"] == **text
            || serde_json::from_str::<Value>(text).is_ok_and(|value| value == *structured)
    };
    if !structured.is_null() && !texts.iter().any(repeats) {
        texts.push(structured.to_string());
    }
    let mut parts = Vec::new();
    if !texts.is_empty() {
        parts.push(Part::text(clip(&texts.join("\n"), TEXT_BYTES)));
    }
    parts.extend(images);
    ToolOutput {
        parts,
        is_error: result["isError"] == true,
    }
}

/// One content block. What the model cannot take is named, so that it knows of the gap.
fn part(block: &Value) -> Part {
    // An embedded resource has its fields one level down.
    let inner = block.get("resource").unwrap_or(block);
    let field = |name: &str| inner[name].as_str().unwrap_or_default();
    let data = inner["data"].as_str().or(inner["blob"].as_str());
    match (block["type"].as_str().unwrap_or_default(), data) {
        ("text", _) => Part::text(field("text")),
        ("resource", None) => Part::text(format!("[Resource {}]\n{}", field("uri"), field("text"))),
        ("resource_link", _) => Part::text(format!(
            "[Link to the resource {} at {}] {}",
            field("name"),
            field("uri"),
            field("description")
        )),
        (_, Some(data)) if field("mimeType").starts_with("image/") => {
            image::from_base64(field("mimeType"), data)
                .unwrap_or_else(|why| Part::text(format!("[An image is left out: {why}.]")))
        }
        (kind, _) => Part::text(format!(
            "[Content that cannot be shown: {kind} {} {}]",
            field("mimeType"),
            field("uri")
        )),
    }
}
