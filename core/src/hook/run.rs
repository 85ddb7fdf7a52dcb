//! Runs the hooks of one event.

use super::{Action, Hook, HookEvent};
use crate::io::{Failure, Id, Op, Returned, Stream};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{InternalOp, Scheduler, Wake};
use crate::util::text::{Clipped, clip, is_shallow, push_json_line};

const ANSWER_BYTES: usize = 32 << 20;
const NOTE_BYTES: usize = 16 << 10;
/// What a host is shown of a prompt or an answer. It keeps the line under 1 MiB.
const CALLBACK_TEXT_BYTES: usize = 160 << 10;

/// What the hooks at one point said, together.
#[derive(Default)]
pub(crate) struct HookOutcome {
    pub decision: Decision,
    /// A tool's new input.
    pub input: Option<Value>,
    /// What the model is given in place of a tool's result.
    pub output: Option<String>,
    /// For the model.
    pub context: Vec<String>,
    /// For the user.
    pub warnings: Vec<String>,
}

/// Ordered by which wins.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Decision {
    #[default]
    None,
    Allow,
    Ask,
    Block(String),
    /// `continue: false`.
    EndTurn(String),
}

/// The hooks at one point, run one after another.
pub(crate) struct Run {
    pub id: Id,
    event: HookEvent,
    input: Value,
    /// The first is the one that runs.
    hooks: VecDeque<Hook>,
    stdout: Clipped,
    stderr: Clipped,
    outcome: HookOutcome,
}

impl Run {
    /// Gives `None` if no hook applies, without building the input.
    pub(crate) fn start(
        scheduler: &mut Scheduler,
        hooks: &[Hook],
        env: &ChildEnv,
        event: HookEvent,
        tool: Option<&str>,
        input: impl FnOnce() -> Value,
    ) -> Option<Box<Run>> {
        let hooks: VecDeque<Hook> = hooks
            .iter()
            .filter(|hook| hook.applies(event, tool))
            .cloned()
            .collect();
        let first = hooks.front()?;
        let mut input = input();
        input["hook_event_name"] = json!(event);
        let (id, outcome) = (
            launch(scheduler, env, first, &input),
            HookOutcome::default(),
        );
        Some(Box::new(Run {
            id,
            event,
            input,
            hooks,
            stdout: Clipped::new(ANSWER_BYTES),
            stderr: Clipped::new(NOTE_BYTES),
            outcome,
        }))
    }

    /// Gives the ruling once the last hook has spoken, or one has blocked.
    pub(crate) fn wake(
        &mut self,
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        wake: Wake,
    ) -> Option<HookOutcome> {
        match wake {
            Wake::Output(stream, bytes) => {
                if stream == Stream::Out {
                    &mut self.stdout
                } else {
                    &mut self.stderr
                }
                .push(&bytes);
                return None;
            }
            Wake::Head { .. } => return None,
            Wake::Exited(status) => self.exited(status),
            Wake::Done(Ok(Returned::Document { value, .. })) => self.answered(&value),
            Wake::Done(outcome) => self.unanswered(&format!("failed: {}", Failure::of(outcome))),
            Wake::Alarm => self.unanswered("timed out"),
        }
        scheduler.abandon(self.id);
        self.hooks.pop_front();
        let Some(next) = self
            .hooks
            .front()
            .filter(|_| self.outcome.decision <= Decision::Ask)
        else {
            return Some(core::mem::take(&mut self.outcome));
        };
        (self.stdout, self.stderr) = (Clipped::new(ANSWER_BYTES), Clipped::new(NOTE_BYTES));
        self.id = launch(scheduler, env, next, &self.input);
        None
    }

    fn decide(&mut self, decision: Decision) {
        self.outcome.decision = core::mem::take(&mut self.outcome.decision).max(decision);
    }

    /// A guard that could not answer has not let the call through.
    fn unanswered(&mut self, how: &str) {
        let message = format!("a {:?} hook {how}", self.event);
        if self.event == HookEvent::PreToolUse {
            self.decide(Decision::Block(message));
        } else {
            self.outcome.warnings.push(message);
        }
    }

    fn exited(&mut self, status: i32) {
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        let stdout = stdout.trim_start_matches('\u{feff}').trim();
        match (status, serde_json::from_str::<Value>(stdout)) {
            (0, Ok(answer)) if answer.is_object() => self.answered(&answer),
            (0, Err(error)) if stdout.starts_with('{') => {
                self.unanswered(&format!("printed broken JSON ({error})"))
            }
            (0, _) if self.event == HookEvent::UserPromptSubmit && !stdout.is_empty() => {
                self.outcome.context.push(clip(stdout, NOTE_BYTES).into())
            }
            (0, _) => {}
            // The shell could not run it, or a signal ended it.
            (126.., _) => self.unanswered(&format!("ended with {status}: {}", stderr.trim())),
            (2, _) => self.decide(Decision::Block(self.reason(Some(&stderr)))),
            _ => self.outcome.warnings.push(format!(
                "a {:?} hook exited with {status}: {}",
                self.event,
                stderr.trim()
            )),
        }
    }

    fn reason(&self, given: Option<&str>) -> String {
        let given = given.map(str::trim).filter(|reason| !reason.is_empty());
        given.map_or_else(
            || format!("a {:?} hook objected, and gave no reason", self.event),
            |reason| clip(reason, NOTE_BYTES).into(),
        )
    }

    fn answered(&mut self, answer: &Value) {
        let specific = &answer["hookSpecificOutput"];
        let reason = self.reason(
            specific["permissionDecisionReason"]
                .as_str()
                .or(answer["reason"].as_str()),
        );
        for word in [&specific["permissionDecision"], &answer["decision"]]
            .into_iter()
            .filter(|word| !word.is_null())
        {
            match word.as_str() {
                Some("allow" | "approve") => self.decide(Decision::Allow),
                Some("ask") => self.decide(Decision::Ask),
                Some("deny" | "block") => self.decide(Decision::Block(reason.clone())),
                _ => self.unanswered(&format!("gave the unknown decision {word}")),
            }
        }
        if answer["continue"] == false {
            self.decide(Decision::EndTurn(
                self.reason(answer["stopReason"].as_str()),
            ));
        }
        match &specific["updatedInput"] {
            Value::Null => {}
            input if input.is_object() && is_shallow(input) => {
                self.input["tool_input"] = self.outcome.input.insert(input.clone()).clone()
            }
            _ => self.unanswered("gave an updatedInput that is not a plain object"),
        }
        for output in ["updatedToolOutput", "updatedMCPToolOutput"]
            .into_iter()
            .map(|key| &specific[key])
        {
            let blocks = output.as_array().and_then(|blocks| {
                blocks
                    .iter()
                    .map(|block| block["text"].as_str())
                    .collect::<Option<Vec<_>>>()
            });
            let text = output
                .as_str()
                .map(String::from)
                .or(blocks.map(|texts| texts.join("\n")));
            if !output.is_null() {
                self.outcome.output = Some(
                    clip(
                        &text.unwrap_or_else(|| output.to_string()),
                        CALLBACK_TEXT_BYTES,
                    )
                    .into(),
                );
            }
        }
        let note = |value: &Value| {
            value
                .as_str()
                .filter(|text| !text.trim().is_empty())
                .map(|text| clip(text, NOTE_BYTES).into_owned())
        };
        self.outcome
            .context
            .extend(note(&specific["additionalContext"]));
        self.outcome.warnings.extend(note(&answer["systemMessage"]));
    }
}

fn launch(scheduler: &mut Scheduler, env: &ChildEnv, hook: &Hook, input: &Value) -> Id {
    let id = match &hook.action {
        Action::Callback { id } => {
            let mut request =
                json!({"subtype": "hook_callback", "callback_id": id, "input": input});
            input
                .get("tool_use_id")
                .into_iter()
                .for_each(|call| request["tool_use_id"] = call.clone());
            for field in request["input"]
                .as_object_mut()
                .into_iter()
                .flat_map(|fields| fields.values_mut())
            {
                if let Value::String(text) = field {
                    *text = clip(text, CALLBACK_TEXT_BYTES).into();
                }
            }
            scheduler.send(InternalOp::Host(request))
        }
        Action::Command { command } => {
            let mut spawn = env.spawn(["bash", "-c", "--", command].map(Into::into).into());
            spawn.piped = true;
            spawn.env.extend(
                ["BINGO_PROJECT_DIR", "CLAUDE_PROJECT_DIR"]
                    .map(|name| (name.into(), env.project.as_str().into())),
            );
            let (child, mut bytes) = (scheduler.start(Op::Spawn(spawn)), Vec::new());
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
