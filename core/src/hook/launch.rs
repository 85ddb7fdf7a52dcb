//! Starts one hook: a child that gets the event on stdin, or a request to the host.

use super::{Action, Hook};
use crate::io::{Id, Op, Spawn, Text};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{InternalOp, Scheduler};
use crate::util::json::push_json_line;
use crate::util::text::{clip, with_variables};

/// What a host is shown of a prompt or an answer, which keeps the line under 1 MiB. It also limits
/// the text that replaces a tool's result.
pub(super) const CALLBACK_TEXT_BYTES: usize = 160 << 10;

/// Its timeout is an alarm on the same id.
pub(super) fn launch(scheduler: &mut Scheduler, env: &ChildEnv, hook: &Hook, input: &Value) -> Id {
    let instead = hook.stand_in.as_ref().map(|stand_in| {
        let mut input = input.clone();
        input["tool_name"] = stand_in.tool.into();
        input["tool_input"] = stand_in.input.clone();
        input
    });
    let input = instead.as_ref().unwrap_or(input);
    let id = match &hook.action {
        Action::Callback { id } => scheduler.send(InternalOp::Host(callback_request(id, input))),
        Action::Command { command, args } => {
            let child = scheduler.start(Op::Spawn(spawn(env, hook, command, args.as_deref())));
            let mut bytes = Vec::new();
            push_json_line(&mut bytes, input);
            scheduler.start_detached(Op::Feed {
                child,
                bytes,
                last: true,
            });
            child
        }
    };
    scheduler.alarm(id, hook.timeout_ms);
    id
}

/// The control request that asks the host to run a callback.
fn callback_request(callback: &str, input: &Value) -> Value {
    let mut request = json!({"subtype": "hook_callback", "callback_id": callback, "input": input});
    if let Some(call) = input.get("tool_use_id") {
        request["tool_use_id"] = call.clone();
    }
    if let Some(fields) = request["input"].as_object_mut() {
        for field in fields.values_mut() {
            if let Value::String(text) = field {
                *text = clip(text, CALLBACK_TEXT_BYTES).into();
            }
        }
    }
    request
}

fn spawn(env: &ChildEnv, hook: &Hook, command: &str, args: Option<&[String]>) -> Spawn {
    let argv = match args {
        // With no shell to expand them, the folders are put in as text.
        Some(args) => {
            let words = [command].into_iter().chain(args.iter().map(String::as_str));
            words
                .map(|it| Text::Plain(with_variables(it, &hook.variables)))
                .collect()
        }
        None => ["bash", "-c", "--", command].map(Text::from).into(),
    };
    let mut spawn = env.spawn(argv);
    spawn.piped = true;
    spawn.cwd = hook.directory.clone().unwrap_or(spawn.cwd);
    let variables = hook.variables.iter().cloned();
    spawn
        .env
        .extend(variables.map(|(name, value)| (name.into(), Text::Plain(value))));
    spawn
}
