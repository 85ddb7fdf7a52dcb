//! Takes a call through its hooks and the gate, and asks the user where those do not decide.
//!
//! Whenever the input may have changed, by a hook or by an answer, the call is planned and judged
//! afresh. So what runs is always what the gate saw last, and nothing gets past a deny rule.

use super::{Call, State};
use crate::frame::{Answer, Body, Event, Preview, Question, Status, ToolOutput};
use crate::hook::HookEvent;
use crate::io::{FailureKind, Op, Outcome, Returned};
use crate::kernel::context::Cx;
use crate::permission::{Access, Facts, Gate, Mode, Use, Verdict, denial};
use crate::prelude::*;
use crate::tool::{self, Finished, Plan, structured};

/// How much of an input a question shows when it has no preview.
const SUMMARY_BYTES: usize = 64 << 10;
/// How many tools are named to a model that called one that does not exist.
const LISTED_TOOLS: usize = 40;

/// What has been said about the call besides the rules. None of it beats a deny rule.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Approval {
    None,
    /// A hook wants the user asked, even if the rules allow the call.
    HookAsks,
    /// A hook answers for the user, except where a rule or plan mode demands a question.
    HookAllows,
    /// The user has allowed it.
    Granted,
}

/// What a permission question will say.
pub(super) struct Request {
    /// Why the rules and the mode did not decide.
    reason: String,
    /// The rule that would allow the same call from now on.
    rule: Option<String>,
    /// What the model could do instead.
    advice: Option<String>,
}

/// Why a call has no plan.
enum Refusal {
    /// A rule denies its whole tool.
    Denied,
    /// The tool or the input is wrong. The text is for the model.
    Invalid(String),
}

impl Call {
    /// Hooks hear only of a call that could run.
    pub(super) fn begin(&mut self, cx: &mut Cx) -> State {
        match self.plan(cx) {
            Ok(plan) => self.start_pre_hooks(cx, plan),
            Err(refusal) => self.refuse(cx, refusal),
        }
    }

    /// Has the tool check the input, and say what it would touch.
    fn plan(&self, cx: &Cx) -> Result<Plan, Refusal> {
        let (_, name, input) = self.parts();
        let names = cx.reach().rule_names(name);
        if cx
            .policy()
            .hides(&Vec::from_iter(names.iter().map(String::as_str)))
        {
            return Err(Refusal::Denied);
        }
        let offered = cx.log.state.config.kernel.tools.iter().flatten();
        let offered = offered.map(|tool| tool.name.as_str());
        let listed = cx.tree.servers.tool(name);
        let plan = if let Some(tool) = listed.filter(|_| cx.reach().is_for_agents(&names)) {
            // It need not be on offer: it may be deferred, or newer than the list.
            tool::mcp::plan(name, tool.aliases(), input)
        } else if !offered.clone().any(|offered| offered == name) {
            let list = offered.take(LISTED_TOOLS).collect::<Vec<_>>().join(", ");
            Err(format!(
                "There is no tool called {name}. The tools are: {list}."
            ))
        } else if let Some(tool) = tool::builtin(name) {
            (tool.plan)(input, cx.policy())
        } else if name == structured::NAME
            && let Some(schema) = cx.schema()
        {
            structured::plan(schema, input)
        } else {
            Err(tool::mcp::why_missing(&cx.tree.servers, name))
        };
        plan.map_err(Refusal::Invalid)
    }

    fn refuse(&self, cx: &mut Cx, refusal: Refusal) -> State {
        match refusal {
            Refusal::Denied => {
                let text = format!("Permission denied: a rule denies the {} tool.", self.name());
                self.deny(cx, text)
            }
            Refusal::Invalid(why) => State::failed(why),
        }
    }

    pub(super) fn after_permission_answer(&mut self, cx: &mut Cx, answer: Answer) -> State {
        match answer {
            Answer::AllowOnce { input } => self.reconsider(cx, Approval::Granted, input),
            Answer::AllowSession { .. } => self.reconsider(cx, Approval::Granted, None),
            Answer::Deny {
                feedback: Some(feedback),
            } if !feedback.trim().is_empty() => self.deny(cx, feedback),
            _ => self.deny(cx, "The user denied this call.".into()),
        }
    }

    /// For a job that has found what the model meant. That is a new call to hooks, the gate and the
    /// user.
    pub(super) fn redo(&mut self, cx: &mut Cx, new_input: Value) -> State {
        let mut item = self.item.clone();
        item.status = Status::Pending;
        if let Body::ToolCall { input, .. } = &mut item.body {
            *input = new_input;
        }
        *self = Call::new(item, State::Waiting);
        self.emit_update(cx);
        self.begin(cx)
    }

    /// Starts over from the plan: the input may be new, and the paths may have moved meanwhile.
    pub(super) fn reconsider(
        &mut self,
        cx: &mut Cx,
        approval: Approval,
        new_input: Option<Value>,
    ) -> State {
        self.approval = approval;
        self.facts = Facts::default();
        if let Some(new_input) = new_input
            && let Body::ToolCall { input, .. } = &mut self.item.body
        {
            *input = new_input;
        }
        match self.plan(cx) {
            Ok(plan) => self.judge(cx, plan),
            Err(refusal) => self.refuse(cx, refusal),
        }
    }

    pub(super) fn gate<'a>(&'a self, cx: &'a Cx) -> Gate<'a> {
        Gate {
            policy: cx.policy(),
            facts: &self.facts,
        }
    }

    /// Has the gate decide. Its verdict counts only once it has had all the facts that it wants.
    pub(super) fn judge(&mut self, cx: &mut Cx, plan: Plan) -> State {
        let verdict = self.gate(cx).decide(self.name(), &plan.access);
        if let Some(inspection) = self.inspect(cx, &plan) {
            return State::Inspecting {
                inspection,
                plan,
                is_before_hooks: false,
            };
        }
        let mut paths = plan.access.paths().into_iter();
        if let Some(failure) = paths.find_map(|path| self.facts.failure(path)) {
            return State::failed(format!("Cannot resolve {failure}"));
        }
        self.weigh(cx, plan, verdict)
    }

    /// Weighs the gate's verdict against what hooks and the user have said.
    fn weigh(&mut self, cx: &mut Cx, plan: Plan, verdict: Verdict) -> State {
        let advice = match (&plan.access, &verdict) {
            (Access::Shell(_), Verdict::Ask { .. } | Verdict::Deny { .. }) => {
                Some(cx.policy().shell_advice())
            }
            _ => None,
        };
        let request = match (verdict, self.approval) {
            (Verdict::Deny { reason }, _) => {
                return self.deny(cx, denial(&reason, advice.as_deref()));
            }
            (Verdict::Allow, Approval::HookAsks) => Request {
                reason: "a hook asks first".into(),
                rule: None,
                advice,
            },
            (Verdict::Allow, _)
            | (Verdict::Ask { .. }, Approval::Granted)
            | (Verdict::Ask { rule: Some(_), .. }, Approval::HookAllows) => {
                self.item.status = Status::Running;
                let seq = self.emit_update(cx);
                // The next attempt may be on another machine, after this one has lost its power.
                let only_looks = tool::builtin(self.name()).is_some_and(|it| it.only_looks);
                if cx.log.prompts.running_job().is_some() && !only_looks {
                    cx.log.sync();
                }
                return State::Allowed { seq, job: plan.job };
            }
            (Verdict::Ask { reason, rule }, _) => Request {
                reason,
                rule,
                advice,
            },
        };
        let never_asks = match cx.policy().mode {
            Mode::DontAsk => Some("the mode is dontAsk"),
            _ => cx.role.never_asks.then_some("this agent may not ask"),
        };
        if let Some(why) = never_asks {
            let reason = format!("{}, and {why}", request.reason);
            return self.deny(cx, denial(&reason, request.advice.as_deref()));
        }
        match self.start_permission_hooks(cx) {
            Some(run) => State::PermissionHooks { run, plan, request },
            None => self.prepare_question(cx, plan, request),
        }
    }

    pub(super) fn prepare_question(&self, cx: &mut Cx, plan: Plan, request: Request) -> State {
        if let Access::Path(path, Use::Write) = &plan.access {
            let read = Op::Read {
                path: self.gate(cx).real(path).into(),
                offset: 0,
                limit: tool::FILE_LIMIT,
            };
            let op = cx.scheduler.start(read);
            return State::Previewing { op, plan, request };
        }
        if matches!(plan.access, Access::Plan) {
            cx.tree.permissions.propose_plan();
        }
        let preview = plan.job.preview(&cx.policy().cwd, None);
        self.ask_permission(cx, request, preview.unwrap_or_default())
    }

    pub(super) fn after_preview(
        &self,
        cx: &mut Cx,
        plan: &Plan,
        request: Request,
        file: Outcome,
    ) -> State {
        let cwd = &cx.policy().cwd;
        let preview = match file {
            Ok(Returned::Chunk(old)) if old.size <= tool::FILE_LIMIT => {
                plan.job.preview(cwd, Some(&old.bytes))
            }
            Err(failure) if failure.kind == FailureKind::NotFound => plan.job.preview(cwd, None),
            _ => Ok(None),
        };
        // Nobody need approve an edit that cannot work. But why it cannot would tell what an
        // unreadable file holds.
        let is_readable = plan
            .access
            .paths()
            .iter()
            .all(|path| self.gate(cx).may_read(path));
        match preview {
            Err(why) if is_readable => State::failed(why),
            preview => self.ask_permission(cx, request, preview.unwrap_or_default()),
        }
    }

    fn ask_permission(&self, cx: &mut Cx, request: Request, preview: Option<Preview>) -> State {
        let name = self.name();
        let summary = match preview {
            Some(_) => tool::summary(name, self.input()),
            // The summary is then all that a person sees of what they approve.
            None => tool::describe(name, self.input(), SUMMARY_BYTES),
        };
        // The question is about the input as a hook left it.
        if self.approval != Approval::None || cx.has_hooks(self.occasion(HookEvent::PreToolUse)) {
            self.emit_update(cx);
        }
        let question = Question::Permission {
            tool: name.into(),
            summary,
            reason: request.reason,
            preview,
            session_scope: request.rule,
            advice: request.advice,
        };
        self.ask(cx, question, None)
    }

    /// Gives the frame's `seq`.
    fn emit_update(&self, cx: &mut Cx) -> u64 {
        let item = Box::new(self.item.clone());
        cx.log.emit(Event::ItemUpdated { item })
    }

    /// `text` is what the model is told.
    pub(super) fn deny(&self, cx: &mut Cx, text: String) -> State {
        if cx.limits().fail_on_denial {
            let call = tool::summary(self.name(), self.input());
            let message = format!("{call} was denied, and --fail-on-denial is set. {text}");
            cx.abort().deny(message);
        }
        State::finished(Finished {
            output: ToolOutput::error(text),
            meta: json!({"denied": true}),
        })
    }
}
