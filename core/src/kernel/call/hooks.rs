//! The hooks around a call: before the gate, before a question, and after the call has run.

use super::approval::{Approval, Request};
use super::{Call, State, Tally};
use crate::frame::Part;
use crate::hook::{self, Decision, HookEvent, HookOutcome, Occasion};
use crate::kernel::context::Cx;
use crate::kernel::log::Log;
use crate::prelude::*;
use crate::tool::{self, Finished, Inspection, Plan};

impl Call {
    pub(super) fn occasion(&self, event: HookEvent) -> Occasion<'_> {
        Occasion {
            event,
            subject: Some(self.name()),
            met: &self.met,
            edits: &self.edits,
        }
    }

    /// Starts to look up the facts that the hooks' conditions, or the gate before them, have asked
    /// for.
    pub(super) fn inspect(&mut self, cx: &mut Cx, plan: &Plan) -> Option<Inspection> {
        self.match_conditions(cx, plan);
        let queries = self.facts.take_queries();
        Inspection::start(&mut cx.inspector(), &self.facts, queries)
    }

    fn match_conditions(&mut self, cx: &Cx, plan: &Plan) {
        let hooks = &cx.tree.profile.hooks;
        let gate = self.gate(cx);
        let has_its_own_hooks = hooks.is_empty() || hook::EDITORS.contains(&self.name());
        let mut edits = if has_its_own_hooks {
            Vec::new()
        } else {
            plan.job.edits()
        };
        for edit in &mut edits {
            edit.match_conditions(hooks, &gate);
        }
        self.met = hook::conditions_met(hooks, &gate, self.name(), &plan.access);
        self.edits = edits;
    }

    pub(super) fn start_pre_hooks(&mut self, cx: &mut Cx, plan: Plan) -> State {
        if let Some(inspection) = self.inspect(cx, &plan) {
            return State::Inspecting {
                inspection,
                plan,
                is_before_hooks: true,
            };
        }
        let occasion = self.occasion(HookEvent::PreToolUse);
        match cx.start_hooks(occasion, |log| self.hook_input(log)) {
            Some(run) => State::PreHooks(run),
            None => self.judge(cx, plan),
        }
    }

    pub(super) fn after_pre_hooks(
        &mut self,
        cx: &mut Cx,
        outcome: HookOutcome,
        tally: &mut Tally,
    ) -> State {
        tally.context.extend(outcome.context);
        let approval = match outcome.decision {
            Decision::None => Approval::None,
            Decision::Allow => Approval::HookAllows,
            Decision::Ask => Approval::HookAsks,
            Decision::Block(reason) => return self.deny(cx, reason),
            Decision::EndTurn(reason) => {
                end_turn_for_hook(cx, &reason);
                return self.deny(cx, reason);
            }
        };
        self.reconsider(cx, approval, outcome.input)
    }

    /// They run once for a call, whatever they do to it.
    pub(super) fn start_permission_hooks(&mut self, cx: &mut Cx) -> Option<Box<hook::Run>> {
        if core::mem::replace(&mut self.has_asked_hooks, true) {
            return None;
        }
        let occasion = self.occasion(HookEvent::PermissionRequest);
        cx.start_hooks(occasion, |log| self.hook_input(log))
    }

    pub(super) fn after_permission_hooks(
        &mut self,
        cx: &mut Cx,
        plan: Plan,
        request: Request,
        outcome: HookOutcome,
    ) -> State {
        match outcome.decision {
            Decision::Allow => self.reconsider(cx, Approval::HookAllows, outcome.input),
            Decision::None | Decision::Ask => self.prepare_question(cx, plan, request),
            Decision::Block(reason) => {
                if outcome.interrupts {
                    cx.abort().interrupt();
                }
                self.deny(cx, reason)
            }
            Decision::EndTurn(reason) => {
                end_turn_for_hook(cx, &reason);
                self.deny(cx, reason)
            }
        }
    }

    pub(super) fn start_post_hooks(&self, cx: &mut Cx, finished: Finished) -> State {
        let output = &finished.output;
        let event = match output.is_error {
            true if finished.meta["denied"] == true => return State::finished(finished),
            true => HookEvent::PostToolUseFailure,
            false => HookEvent::PostToolUse,
        };
        let input = |log: &Log| {
            let mut input = self.hook_input(log);
            if output.is_error {
                input["error"] = Part::join(&output.parts).into();
                input["is_interrupt"] = false.into();
            } else {
                let call = (self.name(), self.input());
                let detail = tool::detail(call, output, &finished.meta, &log.state.summary.cwd);
                input["tool_response"] = detail.unwrap_or_else(|| tool::response(call.0, output));
            }
            input
        };
        match cx.start_hooks(self.occasion(event), input) {
            Some(run) => State::PostHooks { run, finished },
            None => State::finished(finished),
        }
    }

    fn hook_input(&self, log: &Log) -> Value {
        let (id, name, input) = self.parts();
        let input = tool::with_absolute_path(name, input, &log.state.summary.cwd);
        json!({"tool_name": name, "tool_input": input, "tool_use_id": id})
    }
}

/// The call has run, so all that a hook can do is change what the model is told, or end the turn.
pub(super) fn after_post_hooks(
    cx: &mut Cx,
    mut finished: Finished,
    outcome: HookOutcome,
    tally: &mut Tally,
) -> State {
    tally.context.extend(outcome.context);
    if let Some(text) = outcome.output {
        finished.output.parts = vec![Part::text(text)];
    }
    match outcome.decision {
        Decision::Block(reason) => {
            let suffix = if finished.output.is_error {
                "Failure"
            } else {
                ""
            };
            let objection = format!("A PostToolUse{suffix} hook objects: {reason}");
            finished.output.parts.push(Part::text(objection));
        }
        Decision::EndTurn(reason) => end_turn_for_hook(cx, &reason),
        Decision::None | Decision::Allow | Decision::Ask => {}
    }
    State::finished(finished)
}

fn end_turn_for_hook(cx: &mut Cx, reason: &str) {
    let message = format!("a hook ended the turn: {reason}");
    cx.abort().deny(message);
}
