//! A prompt that starts with `/name` becomes the body of that command.
//!
//! The prompt is journaled as it was typed, and stays open while hooks judge it and its commands run.
//! It is completed with what the model is sent, and keeps what was typed in its `meta`.

use core::ops::ControlFlow;

use super::Next;
use crate::frame::{Body, Code, Item, Part, STDIN_START, Status};
use crate::io::Id;
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;
use crate::kernel::message::VERBATIM;
use crate::permission::Facts;
use crate::prelude::*;
use crate::project::{Library, Skill};
use crate::scheduler::Wake;
use crate::tool::{Expansion, Finished, Job, Step};

/// A command on its way to being a prompt.
pub(super) struct Expanding {
    job: Expansion,
    prompt: Item,
    /// Nothing runs before the journal has the frames up to this one.
    seq: u64,
    /// `None` until the job has started.
    pub op: Option<Id>,
}

/// What the user typed in a prompt's first part, and the piped input after it, which is only data.
fn typed(parts: &[Part]) -> Option<(&str, &str)> {
    let Some(Part::Text { text }) = parts.first() else {
        return None;
    };
    Some(text.split_at(text.find(STDIN_START).unwrap_or(text.len())))
}

/// The command that a prompt names, with its arguments.
fn command<'a>(library: &'a Library, prompt: &'a Item) -> Option<(&'a Skill, &'a str)> {
    match &prompt.body {
        Body::User { parts, .. } if prompt.meta[VERBATIM] != true => {
            library.command(typed(parts)?.0)
        }
        _ => None,
    }
}

pub(super) fn is_command(library: &Library, prompt: &Item) -> bool {
    command(library, prompt).is_some()
}

/// Completes the open prompt as it is, unless it is a command.
pub(super) fn begin(cx: &mut Cx) -> Option<Box<Expanding>> {
    let prompt = open_items(&cx.log.state).pop()?;
    let Some((skill, arguments)) = command(&cx.tree.profile.library, &prompt) else {
        cx.log.complete(prompt, Status::Completed);
        return None;
    };
    Some(Box::new(Expanding {
        job: Expansion::typed(&skill.name, arguments),
        seq: cx.log.last_durable(),
        op: None,
        prompt,
    }))
}

/// The next step of the turn, or the same phase again.
type Outcome = ControlFlow<Next, Box<Expanding>>;

impl Expanding {
    pub(super) fn advance(mut self: Box<Self>, cx: &mut Cx) -> Outcome {
        if self.op.is_some() || !cx.log.is_written(self.seq) {
            return ControlFlow::Continue(self);
        }
        let step = self
            .job
            .start(&mut cx.for_tool(&Facts::default(), &self.prompt));
        self.after_step(cx, step)
    }

    pub(super) fn wake(mut self: Box<Self>, cx: &mut Cx, wake: Wake) -> Outcome {
        let facts = Facts::default();
        let step = self.job.wake(&mut cx.for_tool(&facts, &self.prompt), wake);
        self.after_step(cx, step)
    }

    /// The caller abandons the operation.
    pub(super) fn stop(&mut self, cx: &mut Cx) {
        if let Some(op) = self
            .job
            .clean_up(&cx.for_tool(&Facts::default(), &self.prompt))
        {
            cx.scheduler.start_detached(op);
        }
    }

    fn after_step(mut self: Box<Self>, cx: &mut Cx, step: Step) -> Outcome {
        match step {
            Step::Wait(op) => {
                self.op = Some(op);
                ControlFlow::Continue(self)
            }
            Step::Done(finished) => ControlFlow::Break(complete(cx, self.prompt, finished)),
            Step::Ask(_) | Step::Redo(_) => {
                ControlFlow::Break(Next::fail(Code::Internal, "a command asked"))
            }
        }
    }
}

fn complete(cx: &mut Cx, mut prompt: Item, Finished { output, meta }: Finished) -> Next {
    let body = Part::join(&output.parts);
    if output.is_error {
        let is_denied = meta["denied"] == true;
        return Next::fail(
            if is_denied {
                Code::PermissionDenied
            } else {
                Code::ToolFailed
            },
            body,
        );
    }
    if let Body::User { parts, .. } = &mut prompt.body
        && let Some((typed, piped)) = typed(parts)
    {
        prompt.meta["typed"] = typed.into();
        parts[0] = Part::text(body + piped);
    }
    cx.log.complete(prompt, Status::Completed);
    Next::NewRound
}
