//! Takes a call through the gate.

use super::{Approval, Call, State};
use crate::frame::{Event, Preview, Question, Status};
use crate::hook::HookEvent;
use crate::io::Op;
use crate::kernel::context::Cx;
use crate::permission::{Access, Mode, Use, Verdict};
use crate::prelude::*;
use crate::tool::{self, Plan};

impl Call {
    pub(super) fn resolve(&mut self, cx: &mut Cx, plan: Plan) -> State {
        let paths = cx.policy().paths(&plan.access);
        if paths.is_empty() {
            self.judge(cx, plan)
        } else {
            State::Resolving {
                op: cx.scheduler.start(Op::Resolve(paths.clone())),
                paths,
                plan,
            }
        }
    }

    pub(super) fn judge(&mut self, cx: &mut Cx, plan: Plan) -> State {
        let (reason, rule) = match (
            self.gate(cx).decide(self.name(), &plan.access),
            self.approval,
        ) {
            (Verdict::Deny { reason }, _) => {
                return self.deny(cx, format!("Permission denied: {reason}."));
            }
            (Verdict::Allow, Approval::HookAsks) => ("a hook asks first".into(), None),
            (Verdict::Allow, _)
            | (_, Approval::Granted)
            | (Verdict::Ask { rule: Some(_), .. }, Approval::HookAllows) => {
                self.item.status = Status::Running;
                return State::Allowed {
                    seq: cx.log.emit(Event::ItemUpdated {
                        item: Box::new(self.item.clone()),
                    }),
                    job: plan.job,
                };
            }
            (Verdict::Ask { reason, rule }, _) => (reason, rule),
        };
        match &plan.access {
            _ if cx.policy().mode == Mode::DontAsk => self.deny(
                cx,
                format!("Permission denied: {reason}, and the mode is dontAsk."),
            ),
            Access::Path(path, Use::Write) => {
                let path = self.gate(cx).real(path).into();
                State::Previewing {
                    op: cx.scheduler.start(Op::Read {
                        path,
                        offset: 0,
                        limit: tool::FILE_LIMIT,
                    }),
                    plan,
                    reason,
                    rule,
                }
            }
            _ => self.ask_permission(
                cx,
                reason,
                rule,
                plan.job.preview(&cx.policy().cwd, None).ok().flatten(),
            ),
        }
    }

    pub(super) fn ask_permission(
        &self,
        cx: &mut Cx,
        reason: String,
        session_scope: Option<String>,
        preview: Option<Preview>,
    ) -> State {
        let (_, name, input) = self.parts();
        // With no preview, the summary is all that a person sees of what they approve.
        let summary = if preview.is_some() {
            tool::summary(name, input)
        } else {
            tool::describe(name, input, 64 << 10)
        };
        // The question is about the input as a hook left it.
        if self.approval != Approval::None
            || cx
                .tree
                .profile
                .hooks
                .iter()
                .any(|hook| hook.applies(HookEvent::PreToolUse, Some(name)))
        {
            cx.log.emit(Event::ItemUpdated {
                item: Box::new(self.item.clone()),
            });
        }
        self.ask(
            cx,
            Question::Permission {
                tool: name.into(),
                summary,
                reason,
                preview,
                session_scope,
            },
            None,
        )
    }
}
