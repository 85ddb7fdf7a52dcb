//! Jobs, and any other prompt that takes more than one turn to finish, as a fold of frames.
//!
//! Each turn at a prompt is an *attempt*. A job is a prompt with a key, which its item has in its
//! `meta`, so that wherever a process dies the journal has both or neither.

use super::seq_of;
use crate::frame::{Body, Error, Event, Item, JobProgress, Part, Status, TurnStatus};
use crate::prelude::*;
use crate::util::hash::fingerprint;
use crate::util::text::head;

/// A job's key, with the fingerprint of its prompt as it was given.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub key: String,
    prompt: String,
}

impl Job {
    pub(crate) fn new(key: &str, prompt: &[Part]) -> Job {
        Job {
            key: key.into(),
            prompt: fingerprint(&json!(prompt).to_string(), 32),
        }
    }

    /// For the item of its prompt.
    pub(crate) fn meta(&self) -> Value {
        json!({"job": self})
    }
}

/// The attempts at one prompt.
#[derive(Clone, Default)]
pub(crate) struct Attempts {
    pub job: Option<Job>,
    /// The id of the prompt's item.
    pub item: String,
    /// Whether the model has it. If not, hooks refused it or were cut short.
    pub is_in_history: bool,
    /// The model's replies in all of them.
    pub rounds: u32,
    /// Kept only for a job.
    pub progress: JobProgress,
    /// The turn in which the model gave its whole answer, if it has.
    pub answered_in: Option<String>,
    /// The turn that completed, if one has.
    pub completed_in: Option<String>,
}

/// Every job of a session, and its latest prompt.
#[derive(Default)]
pub(crate) struct Prompts {
    jobs: BTreeMap<String, Attempts>,
    /// The key of each job, by the id of its prompt's item.
    keys: BTreeMap<String, String>,
    /// The latest prompt that was no job's.
    plain: Attempts,
    /// The item of the prompt that was last worked on.
    latest: String,
    /// The turn that is an attempt at that, while it runs.
    turn: Option<String>,
}

impl Prompts {
    /// The attempts at a job so far. It is an error if its key has had another prompt.
    pub(crate) fn of_job(&self, job: &Job) -> Result<Option<&Attempts>, Error> {
        let Some(attempts) = self.jobs.get(&job.key) else {
            return Ok(None);
        };
        if attempts
            .job
            .as_ref()
            .is_some_and(|it| it.prompt != job.prompt)
        {
            return Err(Error::invalid(format!(
                "the job {} had another prompt, counting stdin and images: give it the same one, or \
                take a new key",
                head(&job.key, 200)
            )));
        }
        Ok(Some(attempts))
    }

    /// Those at the prompt that is being worked on, or last was.
    pub(crate) fn latest(&self) -> &Attempts {
        let job = self
            .keys
            .get(&self.latest)
            .and_then(|key| self.jobs.get(key));
        job.unwrap_or(&self.plain)
    }

    /// The running turn's, if that is a job's.
    pub(crate) fn running_job(&self) -> Option<&Attempts> {
        Some(self.latest()).filter(|it| it.job.is_some() && self.turn.is_some())
    }

    fn latest_mut(&mut self) -> &mut Attempts {
        let job = self
            .keys
            .get(&self.latest)
            .and_then(|key| self.jobs.get_mut(key));
        job.unwrap_or(&mut self.plain)
    }

    pub(crate) fn observe(&mut self, event: &Event) {
        if let Some(item) = event
            .item()
            .filter(|it| matches!(it.body, Body::User { .. }))
        {
            return self.observe_prompt(item);
        }
        if let Event::HistoryCut(cut) = event {
            for attempts in self.jobs.values_mut().chain([&mut self.plain]) {
                attempts.is_in_history &= seq_of(&attempts.item) < seq_of(&cut.from);
            }
        }
        if let Event::TurnStarted { turn, inputs, .. } = event
            && let Some(prompt) = inputs.first()
        {
            self.latest.clone_from(prompt);
            self.turn = Some(turn.clone());
        }
        if self.turn.is_none() {
            return;
        }
        match event {
            Event::TurnUsage { .. } => {
                let attempts = self.latest_mut();
                attempts.rounds = attempts.rounds.saturating_add(1);
            }
            Event::JobUpdated(progress) => {
                let turn = self.turn.clone().filter(|_| progress.answered);
                let attempts = self.latest_mut();
                attempts.progress = progress.clone();
                attempts.answered_in = turn;
            }
            Event::TurnCompleted { status, .. } => {
                let turn = self
                    .turn
                    .take()
                    .filter(|_| *status == TurnStatus::Completed);
                self.latest_mut().completed_in = turn;
            }
            _ => {}
        }
    }

    fn observe_prompt(&mut self, item: &Item) {
        let attempts = match item
            .meta
            .get("job")
            .and_then(|it| Job::deserialize(it).ok())
        {
            Some(job) => {
                self.keys.insert(item.id.clone(), job.key.clone());
                let attempts = self.jobs.entry(job.key.clone()).or_default();
                attempts.job = Some(job);
                attempts
            }
            None => {
                self.plain = Attempts::default();
                &mut self.plain
            }
        };
        attempts.item.clone_from(&item.id);
        attempts.is_in_history = item.status == Status::Completed;
    }
}
