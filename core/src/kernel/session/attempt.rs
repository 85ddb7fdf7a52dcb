//! Starts another attempt at a prompt that is unfinished: a job's, or the session's latest.

use super::Session;
use crate::frame::{Ack, Body, Error, Origin, Part, TurnOrigin};
use crate::journal::{Attempts, Job};
use crate::kernel::context::{KernelCx, TreeState};
use crate::kernel::turn::Turn;
use crate::prelude::*;

impl Session {
    /// It goes ahead of any prompt that an earlier run left in the queue.
    pub(super) fn attempt_job(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: &str,
        job: &Job,
        (parts, origin): (Vec<Part>, Origin),
    ) -> Result<Ack, Error> {
        self.check_idle()?;
        let turn = match self.log.prompts.of_job(job)? {
            Some(Attempts {
                completed_in: Some(turn),
                ..
            }) => {
                let result = json!({"completedIn": turn});
                return Ok(Ack::Applied { result });
            }
            Some(attempts) if attempts.is_in_history => {
                let prompt = attempts.item.clone();
                self.start_attempt(tree, kernel, prompt)
            }
            _ => {
                let prompt = (Body::User { parts, origin }, job.meta());
                self.start_turn(tree, kernel, intent.into(), prompt, TurnOrigin::Submit)
            }
        };
        Ok(Ack::TurnStarted { turn })
    }

    pub(super) fn carry_on(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
    ) -> Result<Ack, Error> {
        self.check_idle()?;
        let latest = self.log.prompts.latest();
        if latest.completed_in.is_some() || !latest.is_in_history {
            let why = "there is no unfinished turn to carry on; submit a prompt";
            return Err(Error::invalid(why));
        }
        let turn = self.start_attempt(tree, kernel, latest.item.clone());
        Ok(Ack::TurnStarted { turn })
    }

    pub(super) fn check_idle(&self) -> Result<(), Error> {
        match self.turn {
            Some(_) => Err(Error::invalid("a turn is running")),
            None => Ok(()),
        }
    }

    /// `prompt` is the id of its item. Gives the turn's.
    fn start_attempt(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        prompt: String,
    ) -> String {
        let id = self.open_turn(kernel, vec![prompt], TurnOrigin::Submit);
        self.run_turn(tree, kernel, Turn::carrying_on);
        id
    }
}
