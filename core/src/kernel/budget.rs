//! What a run has spent, and whether it may spend more.

use super::log::Log;
use crate::frame::{Code, Error, Event, JobProgress, Usage};
use crate::model::Usd;
use crate::prelude::*;
use crate::settings::{Limits, Profile};

/// One account for a session and all its subagents, so that delegating cannot escape a limit.
#[derive(Default)]
pub(super) struct Budget {
    /// Tokens in and out in this run, summaries included.
    tokens: u64,
    /// What those cost, as far as that is known.
    cost: Usd,
    /// By model, what has been spent since the root's last turn ended.
    in_turn: BTreeMap<String, Spent>,
    /// The tokens and the cost of all attempts at the job that is running, if one is.
    job: Option<(u64, Usd)>,
    /// The models that have given a reply whose cost is not known.
    unpriced: BTreeSet<String>,
}

/// On one model.
#[derive(Default)]
pub(super) struct Spent {
    pub usage: Usage,
    pub cost: Usd,
    pub searches: u64,
}

impl Budget {
    /// What counts against the run's limits so far.
    pub(super) fn spent(&self) -> (u64, Usd) {
        (self.tokens, self.cost)
    }

    /// One that goes on from what another session of the run has spent.
    pub(super) fn after((tokens, cost): (u64, Usd)) -> Budget {
        Budget {
            tokens,
            cost,
            ..Budget::default()
        }
    }

    /// Counts a request that got its reply. A cost that the server reports beats a price.
    pub(super) fn charge(
        &mut self,
        limits: &Limits,
        model: &str,
        usage: Usage,
        reported: Option<Usd>,
    ) {
        self.tokens = self.tokens.saturating_add(usage.total());
        self.count_for_job(usage);
        self.spent_on(model).usage.add(usage);
        match reported.or_else(|| Some(limits.prices.get(model)?.of(usage))) {
            Some(cost) => self.spend(model, cost),
            None => {
                self.unpriced.insert(model.into());
            }
        }
    }

    /// Counts the cost of a reply that broke or was given up. A job counts its tokens too, since
    /// nothing else ends a scheduler's retries.
    pub(super) fn charge_unfinished(&mut self, limits: &Limits, model: &str, usage: Usage) {
        self.count_for_job(usage);
        if let Some(price) = limits.prices.get(model) {
            self.spend(model, price.of(usage));
        }
    }

    fn count_for_job(&mut self, usage: Usage) {
        if let Some((tokens, _)) = &mut self.job {
            *tokens = tokens.saturating_add(usage.total());
        }
    }

    pub(super) fn spent_on(&mut self, model: &str) -> &mut Spent {
        self.in_turn.entry(model.into()).or_default()
    }

    fn spend(&mut self, model: &str, cost: Usd) {
        self.cost.add(cost);
        self.spent_on(model).cost.add(cost);
        if let Some((_, of_job)) = &mut self.job {
            of_job.add(cost);
        }
    }

    /// Has the limits count a job's earlier attempts too, until the turn ends.
    pub(super) fn begin_attempt(&mut self, earlier: &JobProgress) {
        self.job = Some((earlier.tokens, Usd::from_number(earlier.cost_usd.as_ref())));
    }

    /// Journals what the running job has spent, if that is news.
    pub(super) fn report(&self, root: &mut Log) {
        self.report_progress(root, None);
    }

    /// Likewise, and whether the model has given its answer.
    pub(super) fn report_answered(&self, root: &mut Log, answered: bool) {
        self.report_progress(root, Some(answered));
    }

    fn report_progress(&self, root: &mut Log, answered: Option<bool>) {
        let (Some((tokens, cost)), Some(job)) = (self.job, root.prompts.running_job()) else {
            return;
        };
        let progress = JobProgress {
            tokens,
            cost_usd: cost.to_number(),
            answered: answered.unwrap_or(job.progress.answered),
        };
        if progress != job.progress {
            root.emit(Event::JobUpdated(progress));
        }
    }

    pub(super) fn end_turn(&mut self) -> BTreeMap<String, Spent> {
        self.job = None;
        core::mem::take(&mut self.in_turn)
    }

    /// Asked before each request. A reply's size is not known ahead, so the last may overshoot.
    pub(super) fn check(&self, profile: &Profile, model: &str) -> Result<(), Error> {
        let limits = &profile.limits;
        let (tokens, cost) = self.job.unwrap_or_default();
        let (tokens, cost) = (tokens.max(self.tokens), cost.max(self.cost));
        let (spent, limit, flag) = match (limits.max_budget, limits.max_total_tokens) {
            (Some(limit), _) if cost >= limit => (
                format!("${} is", cost.dollars()),
                format!("${}", limit.dollars()),
                "--max-budget-usd",
            ),
            (_, Some(limit)) if tokens >= limit => (
                format!("{tokens} tokens are"),
                limit.to_string(),
                "--max-total-tokens",
            ),
            _ => return self.check_price(profile, model),
        };
        let message = format!(
            "{spent} spent, and the budget is {limit}; raise {flag}, or resume the session"
        );
        Err(Error::new(Code::TurnBudgetExhausted, message))
    }

    /// A budget in dollars that could not be kept is refused before a session opens.
    pub(super) fn check_prices(profile: &Profile) -> Result<(), Error> {
        let spare = &profile.limits.fallback_model;
        for model in [&profile.choice.model].into_iter().chain(spare) {
            Budget::default().check_price(profile, model)?;
        }
        Ok(())
    }

    fn check_price(&self, profile: &Profile, model: &str) -> Result<(), Error> {
        // A script costs nothing.
        let Some(endpoint) = profile.choice.endpoint() else {
            return Ok(());
        };
        let is_reported = endpoint.reports_cost() && !self.unpriced.contains(model);
        let limits = &profile.limits;
        if limits.max_budget.is_none() || is_reported || limits.prices.contains_key(model) {
            return Ok(());
        }
        let entry = format!(r#"{{"prices": {{"{model}": {{"input": N, "output": N}}}}}}"#);
        Err(Error::invalid(format!(
            "--max-budget-usd needs the price of {model}: put {entry} in the settings, in dollars \
            for a million tokens"
        )))
    }
}
