//! Carries out a client's intents. Each gets exactly one outcome, however often it is sent.

use super::{Life, Session};
use crate::frame::{
    Ack, Answer, Answerer, Body, Code, Error, Event, Interaction, InterruptReason, Part, Question,
    TaskKind, TurnOrigin,
};
use crate::kernel::context::{Cx, KernelCx, TreeState};
use crate::kernel::message::{Action, Intent, Priority, Submission};
use crate::kernel::queue;
use crate::kernel::turn::Turn;
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::tool::image;
use crate::util::json::is_storable;

impl Session {
    pub(crate) fn handle_intent(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        Intent { id, action }: Intent,
    ) {
        let earlier_cause = self.log.cause.replace(id.clone());
        if let Some(outcome) = self.cache.index.acks.get(&id).cloned() {
            self.acknowledge(&id, outcome);
        } else if let Err(error) = self.carry_out(tree, kernel, &id, action) {
            self.acknowledge(&id, Ack::Rejected { error });
        }
        self.log.cause = match &self.turn {
            Some(turn) => turn.cause.clone(),
            None => earlier_cause,
        };
    }

    fn acknowledge(&mut self, intent: &str, outcome: Ack) {
        self.cache.index.acks.insert(intent.into(), outcome.clone());
        self.log.emit(Event::IntentAck {
            intent: intent.into(),
            outcome,
        });
    }

    /// An action that succeeds acknowledges itself, since it knows where among its frames that
    /// belongs.
    fn carry_out(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: &str,
        action: Action,
    ) -> Result<(), Error> {
        match action {
            Action::Submit(_)
            | Action::Job { .. }
            | Action::CarryOn
            | Action::Compact { .. }
            | Action::Prepare
                if matches!(self.life, Life::Closing(_)) =>
            {
                return Err(Error::new(Code::SessionClosed, "the session is closing"));
            }
            Action::Submit(prompt) => self.submit(tree, kernel, intent, prompt)?,
            Action::Job { job, parts, origin } => {
                let outcome =
                    self.attempt_job(tree, kernel, intent, &job, (check_prompt(parts)?, origin))?;
                self.acknowledge(intent, outcome);
            }
            Action::CarryOn => {
                let outcome = self.carry_on(tree, kernel)?;
                self.acknowledge(intent, outcome);
            }
            Action::Compact { instructions } => {
                self.run_alone(tree, kernel, intent, |cx| {
                    Turn::compacting(cx, instructions)
                })?;
            }
            Action::Prepare => self.run_alone(tree, kernel, intent, Turn::quiet)?,
            Action::Interrupt { turn, drops_queue } => {
                if turn.is_none() {
                    self.stop_subagents(tree);
                }
                let running = self.log.state.turn.as_ref();
                let applies = running.is_some_and(|open| turn.is_none_or(|turn| turn == open.id));
                let mut result = json!({"interrupted": applies});
                if drops_queue {
                    result["dropped"] = queue::clear(&mut self.log, &mut self.cache.index).into();
                }
                self.acknowledge(intent, Ack::Applied { result });
                if applies {
                    self.stop_turn(tree, kernel, InterruptReason::UserCancel);
                }
            }
            Action::StopTask(id) => {
                let runs = self.log.state.tasks.iter().any(|task| task.id == id);
                tree.unwanted_tasks.extend(runs.then_some(id));
                let result = json!({"stopped": runs});
                self.acknowledge(intent, Ack::Applied { result });
            }
            Action::Answer {
                interaction,
                answer,
                by,
                interrupts,
            } => {
                self.close_question(tree, &interaction, &answer, by)?;
                self.acknowledge(intent, Ack::Applied { result: json!({}) });
                if let (Some(turn), mut cx) = self.split(tree, kernel) {
                    turn.answer(&mut cx, &interaction, answer);
                }
                if interrupts {
                    tree.abort(&self.role).interrupt();
                }
            }
        }
        Ok(())
    }

    fn submit(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: &str,
        mut prompt: Submission,
    ) -> Result<(), Error> {
        if !self.role.is_root() && matches!(self.life, Life::Open) {
            let why = "a subagent takes its one prompt from its parent";
            return Err(Error::invalid(why));
        }
        prompt.parts = check_prompt(prompt.parts)?;
        self.life = Life::Open;
        if self.turn.is_none() && self.log.state.queue.is_empty() {
            let (parts, origin) = (prompt.parts, prompt.origin);
            let prompt = (Body::User { parts, origin }, prompt.meta);
            let turn = self.start_turn(tree, kernel, intent.into(), prompt, TurnOrigin::Submit);
            self.acknowledge(intent, Ack::TurnStarted { turn });
            return Ok(());
        }
        let is_urgent = prompt.priority == Priority::Now;
        let position = queue::push(&mut self.log, &mut self.cache.index, intent, prompt)?;
        self.acknowledge(intent, Ack::Queued { position });
        if is_urgent {
            self.stop_subagents(tree);
            self.stop_turn(tree, kernel, InterruptReason::UserCancel);
        }
        Ok(())
    }

    /// Those in the foreground stop with their calls.
    fn stop_subagents(&self, tree: &mut TreeState) {
        let tasks = self.log.state.tasks.iter();
        let running = tasks.filter(|it| it.background && it.kind == TaskKind::Agent);
        tree.unwanted_tasks.extend(running.map(|it| it.id.clone()));
    }

    /// Starts a turn that has no prompt, and so cannot wait in the queue.
    fn run_alone(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: &str,
        begin: impl FnOnce(&mut Cx) -> Turn,
    ) -> Result<(), Error> {
        self.check_idle()?;
        let turn = self.open_turn(kernel, Vec::new(), TurnOrigin::Submit);
        self.acknowledge(intent, Ack::TurnStarted { turn });
        self.run_turn(tree, kernel, begin);
        Ok(())
    }

    /// A wrong answer leaves the question open, so that the client can try again.
    fn close_question(
        &mut self,
        tree: &mut TreeState,
        id: &str,
        answer: &Answer,
        by: Answerer,
    ) -> Result<(), Error> {
        let mut open = self.log.state.interactions.iter();
        let Some(interaction) = open.find(|open| open.id == id) else {
            let why = "that question is not open";
            return Err(Error::new(Code::InteractionClosed, why));
        };
        check_answer(interaction, answer)?;
        if let Answer::AllowSession { scope } = answer {
            tree.permissions.apply(vec![PermissionUpdate::Add {
                list: "allow".into(),
                entries: vec![scope.clone()],
            }])?;
        }
        self.log.emit(Event::InteractionResolved {
            id: id.into(),
            answer: answer.clone(),
            by,
        });
        Ok(())
    }
}

/// What an API would refuse must not get into the history, where it would fail every later turn.
fn check_prompt(parts: Vec<Part>) -> Result<Vec<Part>, Error> {
    let mut checked = Vec::new();
    for part in parts {
        match part {
            Part::Text { ref text } if text.trim().is_empty() => {}
            Part::Text { .. } => checked.push(part),
            Part::Unknown => {
                return Err(Error::invalid("the prompt has a part of an unknown type"));
            }
            Part::Document(_) => {
                return Err(Error::invalid("a prompt takes no document; name its file"));
            }
            Part::Image { media_type, data } => {
                checked.push(image::from_base64(&media_type, &data).map_err(Error::invalid)?);
            }
        }
    }
    if checked.is_empty() {
        return Err(Error::invalid("the prompt is blank"));
    }
    Ok(checked)
}

fn check_answer(interaction: &Interaction, answer: &Answer) -> Result<(), Error> {
    let kind = answer.kind();
    if !interaction.answers.iter().any(|taken| taken == kind) {
        let taken = interaction.answers.join(", ");
        let why = format!("that question takes {taken}, not {kind}");
        return Err(Error::invalid(why));
    }
    match (&interaction.kind, answer) {
        (Question::Question { options, multi, .. }, Answer::Choice { ids }) => {
            let is_offered = |id: &String| options.iter().any(|option| option.id == *id);
            let is_right_count = ids.len() == 1 || (*multi && !ids.is_empty());
            if !is_right_count || !ids.iter().all(is_offered) {
                let why =
                    "a choice needs the id of an option, or of several if the question is multi";
                return Err(Error::invalid(why));
            }
        }
        (_, Answer::AllowOnce { input: Some(input) })
            if !input.is_object() || !is_storable(input) =>
        {
            let why = "a tool's input must be an object of at most 64 levels";
            return Err(Error::invalid(why));
        }
        (_, Answer::Form(filled)) if !filled.content.values().all(is_storable) => {
            return Err(Error::invalid("a form's content is nested too deeply"));
        }
        _ => {}
    }
    Ok(())
}
