//! Shows a job that has completed, from its journal alone.
//!
//! No session is opened. So this takes no lock, no settings and no key, and writes nothing.

use super::view::View;
use crate::config::{Environment, Options, Run};
use crate::frame::{Error, Event, FinalAnswer, Frame, SessionState};
use crate::journal::{self, Job, Prompts, id_of};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::surface::Cx;

/// The turn in which a job completed.
pub(crate) struct Recalled {
    /// As the turn found it, without its items.
    before: SessionState,
    frames: Vec<Frame>,
}

/// `None` if the job has yet to complete. It is an error if its key has had another prompt.
pub(crate) fn find(
    results: &Results,
    environment: &Environment,
    run: &Run,
    job: &Job,
) -> Result<Option<Recalled>, Suspend> {
    let name = run.resume.as_ref().or(run.key.as_ref()).unwrap_or(&job.key);
    let path = journal::store(environment)?.journal(&id_of(name));
    let bytes = journal::contents(results, &path)?.unwrap_or_default();
    let mut prompts = Prompts::default();
    let mut found = Recalled {
        before: SessionState::default(),
        frames: Vec::new(),
    };
    let is_completed = |prompts: &Prompts| matches!(prompts.of_job(job), Ok(Some(it)) if it.completed_in.is_some());
    journal::read(&path, bytes, |line| {
        if is_completed(&prompts) {
            return;
        }
        if matches!(line.frame.event, Event::TurnStarted { .. }) {
            found.pass_over();
        }
        prompts.observe(&line.frame.event);
        found.frames.push(line.frame);
    })?;
    prompts.of_job(job)?;
    Ok(is_completed(&prompts).then_some(found))
}

impl Recalled {
    /// Takes the frames so far as an earlier turn's.
    fn pass_over(&mut self) {
        for frame in self.frames.drain(..) {
            self.before.absorb(frame);
        }
        self.before.items.clear();
    }

    pub(crate) fn show(self, cx: &mut Cx, run: &Run, options: &Options) -> Result<(), Error> {
        let mut answer = FinalAnswer::default();
        for item in self.frames.iter().filter_map(|frame| frame.event.item()) {
            answer.observe(item);
        }
        if options.json_schema.is_some() && answer.value.is_none() {
            return Err(Error::invalid(format!(
                "the job {} completed without --json-schema, so it has no typed answer",
                run.job.as_deref().unwrap_or_default()
            )));
        }
        let mut view = View::of_the_past(cx, run, options);
        view.opened(self.before);
        for frame in &self.frames {
            view.show(cx, frame, true);
        }
        Ok(())
    }
}
