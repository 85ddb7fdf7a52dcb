//! A server's prompt as a command: `/mcp__server__name a b` becomes the content of its messages.

use super::{Reach, ask, content};
use crate::frame::{Code, Error, Part};
use crate::io::Returned;
use crate::mcp::Prompt;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::{Cx, Job, Step};

/// A prompt is the user's own message, so it may be far longer than a tool's result.
const PROMPT_BYTES: usize = 1 << 20;

pub(crate) struct Fetch {
    server: String,
    /// Of `prompts/get`.
    params: Value,
    /// What was typed after a prompt that has no arguments.
    extra: String,
}

impl Fetch {
    /// `None` if what was typed names no server's prompt, and so goes to the model as it is.
    pub(crate) fn of(reach: Reach, typed: &str) -> Option<Result<Fetch, Error>> {
        let (name, rest) = split_word(typed.strip_prefix('/')?);
        for server in reach.servers.listed() {
            if let Some(prompt) = server.prompts().iter().find(|it| it.name == name) {
                if reach.servers().all(|it| it.name() != server.name()) {
                    let why = format!("a rule denies the MCP server {}", server.name());
                    return Some(Err(Error::new(Code::PermissionDenied, why)));
                }
                return Some(Fetch::new(server.name(), prompt, rest));
            }
        }
        let mut meant = reach
            .servers
            .listed()
            .filter(|it| name.starts_with(&it.prefix()));
        Some(Err(Error::new(
            Code::ToolFailed,
            meant.find_map(|it| it.failure())?,
        )))
    }

    /// Words fill the arguments in order, and the last takes all that is left.
    fn new(server: &str, prompt: &Prompt, mut rest: &str) -> Result<Fetch, Error> {
        let mut arguments = json!({});
        for (at, (name, is_required)) in prompt.arguments.iter().enumerate() {
            let is_last = at + 1 == prompt.arguments.len();
            let (value, after) = if is_last {
                (rest, "")
            } else {
                split_word(rest)
            };
            rest = after;
            if !value.is_empty() {
                arguments[name] = value.into();
            } else if *is_required {
                let usage = format!("/{} {}", prompt.name, prompt.argument_hint());
                return Err(Error::invalid(format!(
                    "the argument {name} is missing: {usage}"
                )));
            }
        }
        Ok(Fetch {
            server: server.into(),
            params: json!({"name": prompt.own_name, "arguments": arguments}),
            extra: rest.into(),
        })
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

impl Job for Fetch {
    fn start(&mut self, cx: &mut Cx) -> Step {
        ask(cx, &self.server, "prompts/get", self.params.clone())
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        let doing = format!(
            "get the prompt {} of the MCP server {}",
            self.params["name"], self.server
        );
        let Wake::Done(Ok(Returned::Document { value, .. })) = wake else {
            return Step::failed(&doing, wake);
        };
        let messages = value["messages"].as_array().into_iter().flatten();
        let blocks = messages.flat_map(|message| match &message["content"] {
            Value::Array(blocks) => blocks.as_slice(),
            block => core::slice::from_ref(block),
        });
        let mut parts = Vec::from_iter(blocks.map(content::part));
        parts.push(Part::text(self.extra.as_str()));
        parts.retain(|part| !matches!(part, Part::Text { text } if text.trim().is_empty()));
        if parts.is_empty() {
            return Step::error(format!("Cannot {doing}: it is empty"));
        }
        Step::Done(content::joined(parts, "\n\n", PROMPT_BYTES).into())
    }
}
