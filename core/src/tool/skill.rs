//! `Skill`: gives the model a skill's body. A command that the user types is expanded by the same
//! job.
//!
//! To load one needs no permission. Each `` !`command` `` in it is judged as a Bash call would be,
//! by `PreToolUse` hooks and then by the rules, with the skill's own `allowed-tools`. Nobody is
//! asked: one that is not allowed fails the whole.

use super::inspect::{Inspection, Inspector};
use super::{Cx, Finished, INTERRUPTED, Job, Plan, Step, Tool, USUAL, bash, input, object};
use crate::frame::{Part, ToolOutput};
use crate::hook::{self, Decision, HookEvent, HookOutcome, Occasion};
use crate::io::{Op, Outcome};
use crate::lookup::Lookup;
use crate::permission::{Access, Facts, Gate, Policy, Verdict};
use crate::prelude::*;
use crate::project::{self, Piece, Reader};
use crate::scheduler::Wake;
use crate::util::text::head;

pub(crate) static SKILL: Tool = Tool {
    name: "Skill",
    description: "Loads one of the listed skills: instructions for a kind of task, to follow now.",
    schema: || {
        object(
            &["skill"],
            json!({
                "skill": {"type": "string", "description": "Its name"},
                "args": {"type": "string"},
            }),
        )
    },
    summary_field: Some("skill"),
    plan,
    ..USUAL
};

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let Input { skill, args } = input(value)?;
    let name = skill.trim().trim_start_matches('/');
    let mut job = Expansion::typed(name, &args.unwrap_or_default());
    job.is_typed = false;
    Plan::new(Access::Free(Some(name.into())), job)
}

#[derive(Deserialize)]
struct Input {
    skill: String,
    args: Option<String>,
}

/// Puts one use of a skill together.
pub(crate) struct Expansion {
    name: String,
    arguments: String,
    /// Whether the user asked for it, and not the model.
    is_typed: bool,
    /// What is still to be added to `text`. While a command is under way, it is the first.
    pieces: VecDeque<Piece>,
    text: String,
    /// Whether hooks have had their say on the command that is under way.
    has_passed_hooks: bool,
    stage: Stage,
}

enum Stage {
    /// The files that it mentions.
    Reading(Box<Lookup>),
    /// What the gate wants to know about a command.
    Inspecting(Box<(Inspection, Facts, Plan)>),
    /// `PreToolUse` hooks, which were given this input.
    Hooks(Box<hook::Run>, Value),
    Running(Box<dyn Job>),
}

impl Expansion {
    pub(crate) fn typed(name: &str, arguments: &str) -> Expansion {
        Expansion {
            name: name.into(),
            arguments: arguments.into(),
            is_typed: true,
            pieces: VecDeque::new(),
            text: String::new(),
            has_passed_hooks: false,
            stage: Stage::Reading(Box::default()),
        }
    }

    fn read(&mut self, cx: &mut Cx, mut lookup: Box<Lookup>) -> Step {
        let Some(skill) = cx.library.skill(&self.name) else {
            return Step::error(format!("There is no skill called {}.", self.name));
        };
        let policy = cx.permissions.policy_for(cx.is_planning);
        let expanded = lookup.run(cx.scheduler, |results| {
            let mut reader = Reader::new(results, cx.layout, policy);
            let pieces = skill.expand(&mut reader, &self.arguments, cx.caller.session)?;
            Ok((pieces, reader.findings))
        });
        match (expanded, lookup.waits_for()) {
            (Some(Ok((pieces, findings))), _) => {
                for text in project::notices(&findings) {
                    cx.notices.say(project::NOTICE, text);
                }
                self.pieces = pieces;
                self.go_on(cx)
            }
            (Some(Err(error)), _) => Step::error(error.message),
            (None, waited_for) => {
                self.stage = Stage::Reading(lookup);
                waited_for.map_or_else(|| Step::error(INTERRUPTED), Step::Wait)
            }
        }
    }

    /// Adds the text up to the next command, and starts on that.
    fn go_on(&mut self, cx: &mut Cx) -> Step {
        loop {
            match self.pieces.front() {
                Some(Piece::Text(text)) => self.text += text,
                Some(Piece::Command(_)) if !cx.has_shell => {
                    return self.refuse("Bash is not among the tools");
                }
                Some(Piece::Command(command)) => {
                    let input = json!({"command": command});
                    self.has_passed_hooks = false;
                    return self.plan(cx, &input);
                }
                None if self.text.trim().is_empty() => {
                    return Step::ok(format!("{} has run, and has no text.", self.name));
                }
                None => return Step::ok(core::mem::take(&mut self.text)),
            }
            self.pieces.pop_front();
        }
    }

    fn plan(&mut self, cx: &mut Cx, input: &Value) -> Step {
        match (bash::BASH.plan)(input, cx.policy()) {
            Ok(plan) => self.judge(cx, Facts::default(), plan),
            Err(why) => self.fail(&why),
        }
    }

    fn judge(&mut self, cx: &mut Cx, mut facts: Facts, mut plan: Plan) -> Step {
        let gate = Gate {
            policy: cx.policy(),
            facts: &facts,
        };
        let verdict = gate.decide(bash::BASH.name, &plan.access);
        let met = hook::conditions_met(cx.hooks, &gate, bash::BASH.name, &plan.access);
        let queries = facts.take_queries();
        if let Some(inspection) = Inspection::start(&mut Inspector::of(cx), &facts, queries) {
            return self.inspect(inspection, facts, plan);
        }
        if let Some(step) = self.start_hooks(cx, &met) {
            return step;
        }
        match verdict {
            Verdict::Allow => {
                let step = plan.job.start(cx);
                self.after_step(cx, plan.job, step)
            }
            Verdict::Ask { reason, .. } | Verdict::Deny { reason } => self.refuse(&reason),
        }
    }

    /// `None` if there is none to wait for.
    fn start_hooks(&mut self, cx: &mut Cx, met: &[String]) -> Option<Step> {
        if core::mem::replace(&mut self.has_passed_hooks, true) {
            return None;
        }
        let occasion = Occasion {
            met,
            ..HookEvent::PreToolUse.about(Some(bash::BASH.name))
        };
        let call = json!({"command": self.command()});
        let input =
            json!({"tool_name": bash::BASH.name, "tool_input": call, "tool_use_id": cx.item});
        let input = cx.caller.describe(cx.policy(), input);
        let hooks = hook::choose(cx.hooks, occasion);
        let run = hook::Run::start(cx.scheduler, hooks, cx.child_env, input)?;
        Some(self.wait_for_hooks(run, call))
    }

    fn wait_for_hooks(&mut self, run: Box<hook::Run>, call: Value) -> Step {
        let id = run.id;
        self.stage = Stage::Hooks(run, call);
        Step::Wait(id)
    }

    /// A hook may refuse a command or change it. Only rules allow one.
    fn after_hooks(&mut self, cx: &mut Cx, call: Value, outcome: HookOutcome) -> Step {
        for warning in outcome.warnings {
            cx.notices.say("HOOK", warning);
        }
        match outcome.decision {
            Decision::None | Decision::Allow => self.plan(cx, &outcome.input.unwrap_or(call)),
            Decision::Ask => self.refuse("a hook wants the user to be asked"),
            Decision::Block(reason) | Decision::EndTurn(reason) => self.refuse(&reason),
        }
    }

    fn inspect(&mut self, inspection: Inspection, facts: Facts, plan: Plan) -> Step {
        let op = inspection.op;
        self.stage = Stage::Inspecting(Box::new((inspection, facts, plan)));
        Step::Wait(op)
    }

    fn after_step(&mut self, cx: &mut Cx, job: Box<dyn Job>, step: Step) -> Step {
        let Step::Done(Finished { output, .. }) = step else {
            self.stage = Stage::Running(job);
            return step;
        };
        let printed = Part::join(&output.parts);
        if output.is_error {
            return self.fail(&printed);
        }
        if printed != bash::NO_OUTPUT {
            self.text += &printed;
        }
        self.pieces.pop_front();
        self.go_on(cx)
    }

    fn refuse(&self, reason: &str) -> Step {
        Step::Done(Finished {
            output: self.failure("is not allowed", reason),
            meta: json!({"denied": true}),
        })
    }

    fn fail(&self, why: &str) -> Step {
        Step::Done(self.failure("failed", why).into())
    }

    /// The one that is under way.
    fn command(&self) -> &str {
        match self.pieces.front() {
            Some(Piece::Command(command)) => command,
            _ => "",
        }
    }

    fn failure(&self, how: &str, why: &str) -> ToolOutput {
        let command = head(self.command(), 200);
        ToolOutput::error(format!("`{command}` in {} {how}: {why}", self.name))
    }
}

impl Job for Expansion {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let library = cx.library;
        let Some(skill) = library.skill(&self.name) else {
            return Step::error(format!("There is no skill called {}.", self.name));
        };
        // The gate has judged the name that was called, and the skill may have two.
        let mut names = skill
            .alias
            .iter()
            .chain([&skill.name])
            .filter(|it| **it != self.name);
        let is_restricted = |name: &String| {
            cx.gate()
                .decide(SKILL.name, &Access::Free(Some(name.clone())))
                != Verdict::Allow
        };
        if !self.is_typed && (!skill.is_for_model || names.any(is_restricted)) {
            return Step::error(format!("Only the user may use {}.", self.name));
        }
        if let Some(text) = skill.notice() {
            cx.notices.say(project::NOTICE, text);
        }
        cx.permissions
            .lend(cx.scheduler.owner, skill.allow.clone(), skill.deny.clone());
        self.read(cx, Box::default())
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        match core::mem::replace(&mut self.stage, Stage::Reading(Box::default())) {
            Stage::Reading(mut lookup) => {
                if let Some(id) = lookup.waits_for() {
                    lookup.record(id, wake);
                }
                self.read(cx, lookup)
            }
            Stage::Inspecting(inspecting) => {
                let (inspection, mut facts, plan) = *inspecting;
                match inspection.wake(&mut Inspector::of(cx), &mut facts, wake) {
                    Some(inspection) => self.inspect(inspection, facts, plan),
                    None => self.judge(cx, facts, plan),
                }
            }
            Stage::Hooks(mut run, call) => match run.wake(cx.scheduler, cx.child_env, wake) {
                Some(outcome) => self.after_hooks(cx, call, outcome),
                None => self.wait_for_hooks(run, call),
            },
            Stage::Running(mut job) => {
                let step = job.wake(cx, wake);
                self.after_step(cx, job, step)
            }
        }
    }

    fn stopped(&mut self, _outcome: Outcome) -> Finished {
        ToolOutput::error(INTERRUPTED).into()
    }

    fn clean_up(&mut self, cx: &Cx) -> Option<Op> {
        match &mut self.stage {
            Stage::Running(job) => job.clean_up(cx),
            _ => None,
        }
    }
}
