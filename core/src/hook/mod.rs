//! Hooks: the user's own code, run at set moments of a session, with Claude Code's JSON in and out.
//!
//! [`event`] lists the moments, [`mod@parse`] reads hooks out of the settings, and [`matcher`]
//! chooses among them. [`run`] runs those of one moment, and merges their answers into a
//! [`HookOutcome`] for the kernel to act on. A shell command and a host's callback differ only in
//! how [`launch`] reaches them. [`edit`] brings the hooks for `Edit` to the other tools that change
//! files.

mod edit;
mod event;
mod launch;
mod matcher;
mod parse;
mod run;

pub(crate) use edit::{EDITORS, FileEdit, Removal};
pub(crate) use event::HookEvent;
pub(crate) use parse::{Source, parse};
pub(crate) use run::{Decision, HookOutcome, Run};

use crate::permission::rule::Rule;
use crate::permission::{Access, Gate, Policy};
use crate::prelude::*;
use edit::StandIn;
use event::EventSpec;
use matcher::Matcher;

/// One hook from the settings, checked and ready to run.
#[derive(Clone)]
pub(crate) struct Hook {
    spec: &'static EventSpec,
    matcher: Matcher,
    /// Its `if`: it runs only for the calls that this would deny.
    condition: Option<Rule>,
    action: Action,
    timeout_ms: u64,
    /// Nobody waits for it, so it decides nothing.
    is_async: bool,
    /// Set in a copy that was chosen for one file of a call.
    stand_in: Option<StandIn>,
    /// The rest are those of its [`Source`].
    source: String,
    directory: Option<String>,
    pub variables: Vec<(&'static str, String)>,
}

/// How a hook is reached.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Action {
    /// A line for bash, or with `args` a program. It gets the event on stdin.
    Command {
        command: String,
        args: Option<Vec<String>>,
    },
    /// A function in the host program, by the id that the host gave it.
    Callback { id: String },
}

/// An event as it happens.
#[derive(Clone, Copy)]
pub(crate) struct Occasion<'a> {
    pub event: HookEvent,
    /// What a matcher tests. With `None`, matchers are ignored.
    pub subject: Option<&'a str>,
    /// The conditions that a call meets, by their texts.
    pub met: &'a [String],
    /// What the call does to files, unless it is of `Edit` or `Write` themselves.
    pub edits: &'a [FileEdit],
}

/// The session that an event happens in, as every hook is told of it.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    /// Its key, or else its id.
    pub session: &'a str,
    /// The path of its journal, or of its client's copy of that.
    pub transcript: Option<&'a str>,
    /// A subagent's id and kind.
    pub agent: Option<(&'a str, &'a str)>,
}

impl Caller<'_> {
    /// Adds the fields that every event has.
    pub(crate) fn describe(self, policy: &Policy, mut input: Value) -> Value {
        input["session_id"] = self.session.into();
        input["transcript_path"] = self.transcript.unwrap_or_default().into();
        if let Some((id, kind)) = self.agent {
            input["agent_id"] = id.into();
            input["agent_type"] = kind.into();
        }
        input["cwd"] = policy.cwd.as_str().into();
        input["permission_mode"] = policy.mode.name().into();
        input
    }
}

/// The conditions of hooks that a call meets. That may want facts, as the gate's verdict does.
pub(crate) fn conditions_met(
    hooks: &[Hook],
    gate: &Gate,
    tool: &str,
    access: &Access,
) -> Vec<String> {
    let conditions = hooks.iter().flat_map(|hook| &hook.condition);
    let met = conditions.filter(|rule| gate.would_restrict(rule, tool, access));
    met.map(|rule| rule.text.clone()).collect()
}

impl HookEvent {
    /// For an event that concerns no call.
    pub(crate) fn about(self, subject: Option<&str>) -> Occasion<'_> {
        Occasion {
            event: self,
            subject,
            met: &[],
            edits: &[],
        }
    }
}

/// The hooks to run, in order. One that two files give is there once, and runs where the later
/// file has it run.
pub(crate) fn choose(hooks: &[Hook], occasion: Occasion) -> Vec<Hook> {
    let mut chosen: Vec<Hook> = Vec::new();
    for hook in hooks.iter().filter(|hook| hook.applies(occasion)) {
        match chosen.iter_mut().find(|earlier| hook.repeats(earlier)) {
            Some(earlier) if hook.directory.is_some() => *earlier = hook.clone(),
            Some(_) => {}
            None => chosen.push(hook.clone()),
        }
    }
    chosen
        .into_iter()
        .flat_map(|hook| hook.runs(occasion))
        .collect()
}

impl Hook {
    pub(crate) fn applies(&self, occasion: Occasion) -> bool {
        let mut edits = occasion.edits.iter();
        self.applies_directly(occasion) || edits.any(|it| it.tool_for(self, occasion).is_some())
    }

    /// Itself if it applies to the call, and a copy for each file if it applies to edits. One that
    /// lists the call's own tool knows how to read that.
    fn runs(self, occasion: Occasion) -> Vec<Hook> {
        let is_direct = self.applies_directly(occasion);
        let is_listed =
            matches!(self.matcher, Matcher::Names(_)) && occasion.subject != Some("Bash");
        if is_direct && (is_listed || occasion.edits.is_empty()) {
            return vec![self];
        }
        let copy = |(index, edit): (usize, &FileEdit)| {
            let tool = edit.tool_for(&self, occasion)?;
            let (input, count) = (edit.input(tool), occasion.edits.len());
            let stand_in = Some(StandIn {
                tool,
                input,
                index,
                count,
            });
            Some(Hook {
                stand_in,
                ..self.clone()
            })
        };
        let copies = occasion.edits.iter().enumerate().filter_map(copy);
        is_direct
            .then(|| self.clone())
            .into_iter()
            .chain(copies)
            .collect()
    }

    fn applies_directly(&self, occasion: Occasion) -> bool {
        let Occasion {
            event,
            subject,
            met,
            ..
        } = occasion;
        // By then the host may have gone.
        let is_late =
            event == HookEvent::SessionEnd && matches!(self.action, Action::Callback { .. });
        self.spec.event == event
            && !is_late
            && subject.is_none_or(|subject| self.matcher.matches(subject))
            && self
                .condition
                .as_ref()
                .is_none_or(|it| met.contains(&it.text))
    }

    /// Two plugins may have the same line, and mean a script of their own each.
    fn repeats(&self, other: &Hook) -> bool {
        let plugin = |hook: &Hook| {
            let mut variables = hook.variables.iter();
            variables
                .find(|(name, _)| *name == "CLAUDE_PLUGIN_ROOT")
                .cloned()
        };
        self.source != other.source
            && (&self.action, self.is_async) == (&other.action, other.is_async)
            && plugin(self) == plugin(other)
    }
}
