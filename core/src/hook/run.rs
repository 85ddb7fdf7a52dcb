//! Runs the hooks of one event, one after another, and merges what they say.
//!
//! A callback answers with a JSON object. A command answers with its exit code: 0 may come with
//! the same object on stdout, 2 blocks with stderr as the reason where the event allows it, 126 and
//! above mean that it never got to answer, and any other is a warning.

use core::mem;

use super::Hook;
use super::event::{EventSpec, Exit2};
use super::launch::{CALLBACK_TEXT_BYTES, launch};
use crate::io::{Failure, Id, Returned, Stream};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};
use crate::util::json::is_storable;
use crate::util::text::{Clipped, clip};

/// How much of a command's stdout is kept. An answer may hold a whole file, in `updatedInput`.
const ANSWER_BYTES: usize = 32 << 20;
/// The longest reason, warning or context that a hook can add.
const NOTE_BYTES: usize = 16 << 10;

/// What the hooks of one event said, together.
#[derive(Default)]
pub(crate) struct HookOutcome {
    /// The strictest that any of them gave.
    pub decision: Decision,
    /// What the tool is given in place of the model's input. The last hook to set it wins.
    pub input: Option<Value>,
    /// What the model is given in place of the tool's result. The last hook to set it wins.
    pub output: Option<String>,
    /// Extra text for the model.
    pub context: Vec<String>,
    /// Notices for the user, which the model does not see.
    pub warnings: Vec<String>,
    /// Whether a block of a `PermissionRequest` hook's ends the turn too, as a user's can.
    pub interrupts: bool,
}

/// A hook's verdict. Of two, the one that is listed later wins.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Decision {
    /// No opinion: things go on as they would without hooks.
    #[default]
    None,
    /// The call needs no question, unless a rule denies it or asks about it.
    Allow,
    /// The user must be asked about the call.
    Ask,
    /// An objection, with its reason. What follows depends on the [`HookEvent`](super::HookEvent).
    Block(String),
    /// `continue: false`, with its reason.
    EndTurn(String),
}

/// The hooks of one event, while they run.
pub(crate) struct Run {
    /// The child or host request of the running hook. Its wakes go to [`Run::wake`].
    pub id: Id,
    spec: &'static EventSpec,
    /// What each hook is sent. A later hook sees an earlier one's `updatedInput` in it.
    input: Value,
    /// Those that have not finished. The first is running.
    hooks: VecDeque<Hook>,
    stdout: Clipped,
    stderr: Clipped,
    /// Which of the call's files have been allowed by hooks that saw only that one.
    allowed_edits: BTreeSet<usize>,
    outcome: HookOutcome,
}

impl Run {
    /// Starts the first of these hooks, and all that are not waited for. Gives `None` if that
    /// leaves nothing to wait for.
    pub(crate) fn start(
        scheduler: &mut Scheduler,
        hooks: Vec<Hook>,
        env: &ChildEnv,
        mut input: Value,
    ) -> Option<Box<Run>> {
        input["hook_event_name"] = hooks.first()?.spec.name.into();
        let (detached, hooks): (VecDeque<_>, _) = hooks.into_iter().partition(|it| it.is_async);
        for hook in detached {
            let id = launch(scheduler, env, &hook, &input);
            scheduler.retire(id, hook.timeout_ms);
        }
        let first = hooks.front()?;
        Some(Box::new(Run {
            id: launch(scheduler, env, first, &input),
            spec: first.spec,
            input,
            hooks,
            stdout: Clipped::new(ANSWER_BYTES),
            stderr: Clipped::new(NOTE_BYTES),
            allowed_edits: BTreeSet::new(),
            outcome: HookOutcome::default(),
        }))
    }

    /// Gives the outcome once the last hook has answered, or one has blocked or ended the turn.
    pub(crate) fn wake(
        &mut self,
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        wake: Wake,
    ) -> Option<HookOutcome> {
        match wake {
            Wake::Output(stream, bytes) => {
                match stream {
                    Stream::Out => self.stdout.push(&bytes),
                    Stream::Err => self.stderr.push(&bytes),
                }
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
        if self.outcome.decision <= Decision::Ask
            && let Some(next) = self.hooks.front()
        {
            self.stdout = Clipped::new(ANSWER_BYTES);
            self.stderr = Clipped::new(NOTE_BYTES);
            self.id = launch(scheduler, env, next, &self.input);
            return None;
        }
        Some(mem::take(&mut self.outcome))
    }

    fn decide(&mut self, decision: Decision) {
        if decision == Decision::Allow
            && let Some(stand_in) = self.hooks.front().and_then(|it| it.stand_in.as_ref())
        {
            self.allowed_edits.insert(stand_in.index);
            if self.allowed_edits.len() < stand_in.count {
                return;
            }
        }
        if decision > self.outcome.decision {
            self.outcome.decision = decision;
        }
    }

    /// The running hook gave no usable answer. `how` completes the sentence "a hook ...".
    fn unanswered(&mut self, how: &str) {
        let message = format!("a {} hook {how}", self.spec.name);
        if self.spec.is_guard {
            self.decide(Decision::Block(message));
        } else {
            self.outcome.warnings.push(message);
        }
    }

    fn exited(&mut self, status: i32) {
        let stderr = self.stderr.text();
        let stderr = stderr.trim();
        match (status, self.spec.exit_2) {
            (0, _) => self.read_stdout(),
            (2, Exit2::Ignored) => {}
            (2, Exit2::Blocks) => self.decide(Decision::Block(self.reason(Some(stderr)))),
            // The shell could not run it, or a signal ended it.
            (126.., _) => self.unanswered(&format!("ended with {status}: {stderr}")),
            _ => {
                let warning = format!("a {} hook exited with {status}: {stderr}", self.spec.name);
                self.outcome.warnings.push(warning);
            }
        }
    }

    /// Reads what a successful command printed: an answer, plain text or nothing.
    fn read_stdout(&mut self) {
        let stdout = self.stdout.text();
        let stdout = stdout.trim_start_matches('\u{feff}').trim();
        match serde_json::from_str::<Value>(stdout) {
            Ok(answer) if answer.is_object() => self.answered(&answer),
            Err(error) if stdout.starts_with('{') => {
                self.unanswered(&format!("printed broken JSON ({error})"));
            }
            _ if self.spec.stdout_is_context && !stdout.is_empty() => {
                self.outcome.context.push(clip(stdout, NOTE_BYTES).into());
            }
            _ => {}
        }
    }

    /// The reason for an objection, which is never empty.
    fn reason(&self, given: Option<&str>) -> String {
        match given.map(str::trim) {
            None | Some("") => format!("a {} hook objected, and gave no reason", self.spec.name),
            Some(reason) => clip(reason, NOTE_BYTES).into(),
        }
    }

    /// Merges a hook's JSON answer into the outcome.
    fn answered(&mut self, answer: &Value) {
        self.read_decision(answer);
        let specific = &answer["hookSpecificOutput"];
        let verdict = &specific["decision"];
        let holder = if verdict.is_object() {
            verdict
        } else {
            specific
        };
        self.outcome.interrupts |= verdict["interrupt"] == true;
        let stand_in = self.hooks.front().and_then(|it| it.stand_in.as_ref());
        match &holder["updatedInput"] {
            Value::Null => {}
            input if stand_in.is_some_and(|it| it.input == *input) => {}
            _ if stand_in.is_some() => {
                self.unanswered(
                    "gave an updatedInput, which fits only Edit or Write: use that tool",
                );
            }
            input if input.is_object() && is_storable(input) => {
                self.input["tool_input"] = input.clone();
                self.outcome.input = Some(input.clone());
            }
            _ => self.unanswered("gave an updatedInput that is not a plain object"),
        }
        for key in ["updatedToolOutput", "updatedMCPToolOutput"] {
            if !specific[key].is_null() {
                let text = output_text(&specific[key]);
                self.outcome.output = Some(clip(&text, CALLBACK_TEXT_BYTES).into());
            }
        }
        if let Some(context) = note(&specific["additionalContext"]) {
            self.outcome.context.push(context);
        }
        if let Some(warning) = note(&answer["systemMessage"]) {
            self.outcome.warnings.push(warning);
        }
    }

    /// An answer has four fields that can decide. Each counts, so the strictest wins.
    fn read_decision(&mut self, answer: &Value) {
        let specific = &answer["hookSpecificOutput"];
        let reason = specific["permissionDecisionReason"]
            .as_str()
            .or(specific["decision"]["message"].as_str())
            .or(answer["reason"].as_str());
        let behavior = &specific["decision"]["behavior"];
        for word in [
            &specific["permissionDecision"],
            behavior,
            &answer["decision"],
        ] {
            match word.as_str() {
                Some("allow" | "approve") => self.decide(Decision::Allow),
                Some("ask") => self.decide(Decision::Ask),
                Some("deny" | "block") => self.decide(Decision::Block(self.reason(reason))),
                _ if word.is_null() => {}
                _ => self.unanswered(&format!("gave the unknown decision {word}")),
            }
        }
        if answer["continue"] == false {
            let reason = self.reason(answer["stopReason"].as_str());
            self.decide(Decision::EndTurn(reason));
        }
    }
}

/// A text field of an answer, unless it is blank.
fn note(value: &Value) -> Option<String> {
    let text = value.as_str().filter(|text| !text.trim().is_empty())?;
    Some(clip(text, NOTE_BYTES).into())
}

/// A replacement result may be a string or a list of text blocks. Anything else stays JSON.
fn output_text(output: &Value) -> String {
    let texts: Option<Vec<&str>> = match output {
        Value::String(text) => return text.clone(),
        Value::Array(blocks) => blocks.iter().map(|block| block["text"].as_str()).collect(),
        _ => None,
    };
    texts.map_or_else(|| output.to_string(), |texts| texts.join("\n"))
}
