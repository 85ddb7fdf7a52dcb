//! Shows a job that has completed, from its journal alone.
//!
//! No session is opened. So this takes no lock, no settings and no key, and writes nothing.

use super::view::View;
use crate::config::{Environment, Options, Run};
use crate::frame::{Error, Event, FinalAnswer, Frame, SessionState};
use crate::io::Op;
use crate::journal::{self, Job, Prompts, id_of};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::settings;
use crate::surface::Cx;

/// The turn in which a job completed.
pub(crate) struct Recalled {
    /// As the turn found it, without its items.
    before: SessionState,
    frames: Vec<Frame>,
}

/// `None` if the job has yet to complete. It is an error if its key has had another prompt, or
/// its answer does not fit the schema.
pub(crate) fn find(
    results: &Results,
    environment: &Environment,
    run: &Run,
    options: &Options,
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
    if !is_completed(&prompts) {
        return Ok(None);
    }
    if let Some(schema) = settings::schema(results, environment, options)? {
        found.check_answer(results, schema, &job.key)?;
    }
    Ok(Some(found))
}

impl Recalled {
    /// Takes the frames so far as an earlier turn's.
    fn pass_over(&mut self) {
        for frame in self.frames.drain(..) {
            self.before.absorb(frame);
        }
        self.before.items.clear();
    }

    fn check_answer(&self, results: &Results, schema: Value, key: &str) -> Result<(), Suspend> {
        let refuse = |why: &str| Error::invalid(format!("the job {key} completed {why}"));
        let mut answer = FinalAnswer::default();
        for item in self.frames.iter().filter_map(|frame| frame.event.item()) {
            answer.observe(item);
        }
        let Some(value) = answer.value else {
            return Err(refuse("without --json-schema, so it has no typed answer").into());
        };
        let values = vec![value];
        match results.ask(Op::Validate { schema, values })? {
            Ok(_) => Ok(()),
            Err(why) => Err(refuse(&format!(
                "with an answer that does not fit this schema: {why}"
            ))
            .into()),
        }
    }

    pub(crate) fn show(self, cx: &mut Cx, run: &Run, options: &Options) {
        let mut view = View::of_the_past(cx, run, options);
        view.opened(cx, self.before);
        // A host would wait for the end of a task that outlived the turn.
        let ended = BTreeSet::from_iter(self.frames.iter().filter_map(|it| match &it.event {
            Event::TaskEnded(end) => Some(&end.task.id),
            _ => None,
        }));
        let is_shown = |frame: &&Frame| !matches!(&frame.event, Event::TaskStarted(task) if !ended.contains(&task.id));
        for frame in self.frames.iter().filter(is_shown) {
            view.show(cx, frame, true);
        }
    }
}
