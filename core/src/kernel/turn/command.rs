//! A prompt that starts with `/name` becomes the body of that command, or a server's prompt.
//!
//! The prompt is journaled as it was typed, and stays open while hooks judge it and its commands
//! run. It is completed with what the model is sent, and keeps what was typed in its `meta`.

use core::ops::ControlFlow;

use super::Next;
use crate::frame::{Body, Code, Error, Item, Part, STDIN_START, Status};
use crate::io::Id;
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;
use crate::kernel::message::VERBATIM;
use crate::permission::Facts;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::settings::Profile;
use crate::tool::{Expansion, Finished, Job, Step, mcp};

/// A command on its way to being a prompt.
pub(super) struct Expanding {
    job: Box<dyn Job>,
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

/// What a prompt has that may be a command.
fn line(prompt: &Item) -> Option<&str> {
    match &prompt.body {
        Body::User { parts, .. } if prompt.meta[VERBATIM] != true => Some(typed(parts)?.0),
        _ => None,
    }
}

/// A server's prompts are not known before it has connected.
pub(super) fn may_be_command(profile: &Profile, prompt: &Item) -> bool {
    line(prompt).is_some_and(|line| {
        profile.library.command(line).is_some() || may_be_of_server(profile, line)
    })
}

fn may_be_of_server(profile: &Profile, line: &str) -> bool {
    profile.takes_commands && line.strip_prefix('/').is_some_and(mcp::is_tool_name)
}

fn job(cx: &Cx, line: &str) -> Option<Result<Box<dyn Job>, Error>> {
    let profile = &cx.tree.profile;
    if let Some((skill, arguments)) = profile.library.command(line) {
        return Some(Ok(Box::new(Expansion::typed(&skill.name, arguments))));
    }
    let fetch = may_be_of_server(profile, line).then(|| mcp::Fetch::of(cx.reach(), line))??;
    Some(fetch.map(|it| Box::new(it) as Box<dyn Job>))
}

/// Completes the open prompt as it is, unless it is a command.
pub(super) fn begin(cx: &mut Cx) -> Option<Result<Box<Expanding>, Error>> {
    let prompt = open_items(&cx.log.state).pop()?;
    let Some(job) = line(&prompt).and_then(|line| job(cx, line)) else {
        cx.log.complete(prompt, Status::Completed);
        return None;
    };
    let seq = cx.log.last_durable();
    Some(job.map(|job| {
        Box::new(Expanding {
            job,
            seq,
            op: None,
            prompt,
        })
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
    let (texts, images): (Vec<_>, _) = output
        .parts
        .into_iter()
        .partition(|it| matches!(it, Part::Text { .. }));
    let body = Part::join(&texts);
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
        let text = Some(body + piped).filter(|it| !it.is_empty() || images.is_empty());
        parts.splice(..1, text.map(Part::text).into_iter().chain(images));
    }
    cx.log.complete(prompt, Status::Completed);
    Next::NewRound
}
