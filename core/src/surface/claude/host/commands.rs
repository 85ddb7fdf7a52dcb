//! Carries out a host's `/compact` and `/clear`. Each ends in a turn with no prompt, which gives it
//! its `system/init` and its `result`.

use super::Connection;
use super::prompts::State;
use crate::config::{Options, Run};
use crate::frame::{Error, InterruptReason};
use crate::kernel::{Action, CarriedOver};
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::claude::command::Command;

/// How far `/clear` has come.
pub(super) enum Clearing {
    /// With what the next session starts from.
    Closing(Box<(Options, CarriedOver)>),
    Opening,
}

impl Connection {
    /// Starts the command that is first among the prompts, once no turn runs. Says whether it did.
    pub(super) fn run_command(&mut self, cx: &mut Cx) -> bool {
        let Some(prompt) = self.prompts.command() else {
            return false;
        };
        if self.client.has_turn(cx) || !self.controls.is_idle() {
            return false;
        }
        if let State::Command(Command::Compact(instructions)) = &prompt.state {
            let instructions = instructions.clone();
            self.send_command(cx, Action::Compact { instructions });
        } else if let Err(error) = self.begin_clearing(cx) {
            self.set_command(State::Refused(error));
            self.answer_refused(cx);
        }
        true
    }

    fn begin_clearing(&mut self, cx: &mut Cx) -> Result<(), Error> {
        let options = self.controls.options()?;
        let carried_over = cx.kernel.clear(cx.scheduler, &self.client.session)?;
        self.clearing = Some(Clearing::Closing(Box::new((options, carried_over))));
        self.client.close(cx, InterruptReason::Shutdown);
        Ok(())
    }

    /// Takes its next step, and says whether there was one.
    pub(super) fn go_on_clearing(&mut self, cx: &mut Cx, run: &Run) -> bool {
        match self.clearing.take() {
            Some(Clearing::Closing(next)) if self.client.is_gone() => {
                let (options, carried_over) = *next;
                self.client.reopen(cx, run, &options, carried_over);
                self.clearing = Some(Clearing::Opening);
            }
            Some(Clearing::Opening) => self.send_command(cx, Action::Prepare),
            waiting => {
                self.clearing = waiting;
                return false;
            }
        }
        true
    }

    fn send_command(&mut self, cx: &mut Cx, action: Action) {
        let intent = self.client.act(cx, action);
        self.set_command(State::Sent { intent, bytes: 0 });
    }

    fn set_command(&mut self, state: State) {
        if let Some(prompt) = self.prompts.command() {
            self.client.view.label_result(prompt.label.clone());
            prompt.state = state;
        }
    }
}
