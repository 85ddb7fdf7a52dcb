//! Keeps track of everything that the machine is waiting for.
//!
//! Code inside the core starts an operation, a timer or an [`InternalOp`] here, and gets an [`Id`].
//! Whatever later happens to that id comes back to its [`Owner`] as a [`Wake`]. The run ends only
//! once no id is left, which is why no child outlives it.
//!
//! There are four ways to be done with an id before it closes:
//!
//! | method | it is ended | its owner hears the end |
//! |---|---|---|
//! | [`cancel`](Scheduler::cancel) | now | yes |
//! | [`abandon`](Scheduler::abandon) | now | no |
//! | [`retire`](Scheduler::retire) | if it takes too long | no |
//! | [`drain`](Scheduler::drain) | if it takes too long, or the run ends | no |

mod message;
#[cfg(test)]
mod tests;

pub(crate) use message::{Delegation, Dispatch, InternalOp, McpRequest, Owner, Wake};

use crate::io::{Effect, Id, Op, Outcome, Report, Time};
use crate::prelude::*;

/// How long a child has between SIGTERM and SIGKILL.
const GRACE_MS: u64 = 1000;
/// For a response that may be silent for any time.
pub(crate) const UNLIMITED_MS: u64 = u64::MAX;

/// The core's only way to the outside: all its effects, its time and its chance.
pub(crate) struct Scheduler {
    /// The time of the latest input.
    pub now: Time,
    /// Whom new ids belong to: the owner that is being woken.
    pub owner: Owner,
    /// Seeded from the configuration, so that a run can be replayed.
    pub random: fastrand::Rng,
    /// For the runtime.
    pub effects: VecDeque<Effect>,
    /// For the machine to pass on.
    pub dispatches: VecDeque<Dispatch>,
    waiting: BTreeMap<Id, Waiting>,
    /// The alarms of `waiting`, earliest first.
    alarms: BTreeSet<(Time, Id)>,
    /// Internal operations that have been closed, and whose owners have not heard it.
    finished: VecDeque<(Id, Outcome)>,
    /// While output is behind, the responses that want to go on, with their idle limits.
    parked: Option<Vec<(Id, u64)>>,
    last_id: u64,
}

/// An id that has not closed.
struct Waiting {
    owner: Owner,
    kind: Kind,
    /// For a child that has been cancelled, this is the end of its grace.
    alarm: Option<Time>,
    cancelled: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Timer,
    Http,
    /// A response whose end is read only to free its connection.
    Draining,
    Child,
    /// Any other operation of the runtime's.
    Plain,
    Internal {
        handler: Owner,
    },
}

/// Starting things.
impl Scheduler {
    pub(crate) fn new(seed: u64) -> Scheduler {
        Scheduler {
            now: Time(0),
            owner: Owner::Surface,
            random: fastrand::Rng::with_seed(seed),
            effects: VecDeque::new(),
            dispatches: VecDeque::new(),
            waiting: BTreeMap::new(),
            alarms: BTreeSet::new(),
            finished: VecDeque::new(),
            parked: None,
            last_id: 0,
        }
    }

    /// A version 4 UUID.
    pub(crate) fn uuid(&mut self) -> String {
        let bytes = self.random.u128(..).to_le_bytes();
        let uuid = uuid::Builder::from_random_bytes(bytes).into_uuid();
        uuid.to_string()
    }

    /// Runs `work` with new ids belonging to `owner`.
    pub(crate) fn acting_as<T>(
        &mut self,
        owner: Owner,
        work: impl FnOnce(&mut Scheduler) -> T,
    ) -> T {
        let before = core::mem::replace(&mut self.owner, owner);
        let result = work(self);
        self.owner = before;
        result
    }

    /// Has the runtime perform an operation.
    pub(crate) fn start(&mut self, op: Op) -> Id {
        let id = self.new_id(match op {
            Op::Http(_) | Op::SignedHttp(_) => Kind::Http,
            Op::Spawn(_) | Op::RunKeyCommand(_) => Kind::Child,
            _ => Kind::Plain,
        });
        self.effects.push_back(Effect::Start(id, op));
        id
    }

    /// Starts an operation whose outcome changes nothing. The run still waits for it.
    pub(crate) fn start_detached(&mut self, op: Op) -> Id {
        self.acting_as(Owner::Nobody, |scheduler| scheduler.start(op))
    }

    /// Has another part of the core perform an operation.
    pub(crate) fn send(&mut self, op: InternalOp) -> Id {
        let handler = match (&op, self.owner) {
            (InternalOp::Host(_), _) => Owner::Surface,
            (_, Owner::Session { tree, .. }) => Owner::Tree(tree),
            _ => Owner::Surface,
        };
        let id = self.new_id(Kind::Internal { handler });
        self.dispatches.push_back(Dispatch {
            id,
            handler,
            from: self.owner,
            internal_op: Some(op),
        });
        id
    }

    /// Closes an internal operation. Its owner hears that later, so no handler is ever re-entered.
    pub(crate) fn finish(&mut self, id: Id, outcome: Outcome) {
        self.finished.push_back((id, outcome));
    }

    /// An id that closes with [`Wake::Alarm`] after a while.
    pub(crate) fn timer(&mut self, millis: u64) -> Id {
        let id = self.new_id(Kind::Timer);
        self.alarm(id, millis);
        id
    }

    /// Wakes the owner of `id` after a while, unless it has closed. It replaces an earlier alarm.
    pub(crate) fn alarm(&mut self, id: Id, millis: u64) {
        if self.is_wanted(id) {
            self.set_alarm(id, Some(self.now.plus(millis)));
        }
    }

    /// The milliseconds that are left of an id's alarm, if one is running.
    pub(crate) fn until_alarm(&self, id: Id) -> Option<u64> {
        let Time(at) = self.waiting.get(&id)?.alarm?;
        Some(at.saturating_sub(self.now.0))
    }

    /// Asks for the next piece of a response. The idle alarm runs only while the machine is really
    /// asking.
    pub(crate) fn pull(&mut self, id: Id, idle_millis: u64) {
        let is_retired = |it: &Waiting| it.owner == Owner::Nobody && !it.cancelled;
        if self.waiting.get(&id).is_some_and(is_retired) {
            // Its alarm is all that ends a response which the server keeps open.
            self.effects.push_back(Effect::More(id));
        } else if let Some(parked) = &mut self.parked {
            parked.push((id, idle_millis));
            self.set_alarm(id, None);
        } else if self.is_wanted(id) {
            self.effects.push_back(Effect::More(id));
            let alarm = (idle_millis != UNLIMITED_MS).then(|| self.now.plus(idle_millis));
            self.set_alarm(id, alarm);
        }
    }

    /// The back-pressure: while stdout is behind, no response is asked for more.
    pub(crate) fn set_congested(&mut self, congested: bool) {
        if congested {
            self.parked.get_or_insert_default();
        } else {
            for (id, idle_millis) in self.parked.take().unwrap_or_default() {
                self.pull(id, idle_millis);
            }
        }
    }

    fn new_id(&mut self, kind: Kind) -> Id {
        self.last_id += 1;
        let waiting = Waiting {
            owner: self.owner,
            kind,
            alarm: None,
            cancelled: false,
        };
        self.waiting.insert(Id(self.last_id), waiting);
        Id(self.last_id)
    }

    /// Whether an id has neither closed nor been cancelled.
    fn is_wanted(&self, id: Id) -> bool {
        let waiting = self.waiting.get(&id);
        waiting.is_some_and(|waiting| !waiting.cancelled)
    }

    fn set_alarm(&mut self, id: Id, at: Option<Time>) {
        let Some(waiting) = self.waiting.get_mut(&id) else {
            return;
        };
        if let Some(old) = core::mem::replace(&mut waiting.alarm, at) {
            self.alarms.remove(&(old, id));
        }
        if let Some(at) = at {
            self.alarms.insert((at, id));
        }
    }
}

/// Ending things early.
impl Scheduler {
    /// Asks for an early end. The owner still hears of it, unless it is a timer.
    pub(crate) fn cancel(&mut self, id: Id) {
        let Some(waiting) = self.waiting.get_mut(&id).filter(|it| !it.cancelled) else {
            return;
        };
        waiting.cancelled = true;
        let Waiting { kind, owner, .. } = *waiting;
        self.set_alarm(id, None);
        match kind {
            Kind::Timer => {
                self.waiting.remove(&id);
            }
            Kind::Internal { handler } => self.dispatches.push_back(Dispatch {
                id,
                handler,
                from: owner,
                internal_op: None,
            }),
            Kind::Child => {
                self.set_alarm(id, Some(self.now.plus(GRACE_MS)));
                self.effects.push_back(Effect::Cancel(id));
            }
            Kind::Http | Kind::Draining | Kind::Plain => self.effects.push_back(Effect::Cancel(id)),
        }
    }

    /// Gives an id to another owner, without the alarm that the last one set.
    pub(crate) fn hand_over(&mut self, id: Id, owner: Owner) {
        if let Some(waiting) = self.waiting.get_mut(&id) {
            waiting.owner = owner;
            if !waiting.cancelled {
                self.set_alarm(id, None);
            }
        }
    }

    /// Cancels, and hears no more of it.
    pub(crate) fn abandon(&mut self, id: Id) {
        self.hand_over(id, Owner::Nobody);
        self.cancel(id);
    }

    /// Abandons every id whose owner passes a test.
    pub(crate) fn abandon_all(&mut self, whose: impl Fn(Owner) -> bool) {
        for id in self.ids(|waiting| whose(waiting.owner)) {
            self.abandon(id);
        }
    }

    /// Hears no more of it, and cancels it only if it has not ended by itself in time.
    pub(crate) fn retire(&mut self, id: Id, millis: u64) {
        self.hand_over(id, Owner::Nobody);
        self.alarm(id, millis);
    }

    /// Reads a response to its end, so that its connection can serve the next request.
    pub(crate) fn drain(&mut self, id: Id, millis: u64) {
        if let Some(waiting) = self.waiting.get_mut(&id)
            && waiting.kind == Kind::Http
        {
            waiting.kind = Kind::Draining;
            self.effects.push_back(Effect::More(id));
            self.retire(id, millis);
        }
    }

    /// Ends all but the last writes and traces. What was left to end by itself gets at most
    /// `millis` more.
    pub(crate) fn wind_down(&mut self, millis: u64) {
        let limit = self.now.plus(millis);
        for id in self.ids(|waiting| !matches!(waiting.owner, Owner::Console | Owner::Exporter)) {
            let Some(waiting) = self.waiting.get(&id) else {
                continue;
            };
            if waiting.owner != Owner::Nobody || waiting.kind == Kind::Draining {
                self.abandon(id);
            } else if waiting.alarm.is_some_and(|at| at > limit) {
                self.alarm(id, millis);
            }
        }
    }

    /// For an exit that cannot wait out their grace.
    pub(crate) fn kill_children(&mut self) {
        for id in self.ids(|waiting| waiting.kind == Kind::Child) {
            self.effects.push_back(Effect::Kill(id));
        }
    }

    fn ids(&self, is_chosen: impl Fn(&Waiting) -> bool) -> Vec<Id> {
        let chosen = self.waiting.iter().filter(|(_, it)| is_chosen(it));
        chosen.map(|(id, _)| *id).collect()
    }
}

/// What the machine asks, to pass news on.
impl Scheduler {
    /// Whether every id has closed.
    pub(crate) fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The time of the next alarm.
    pub(crate) fn deadline(&self) -> Option<Time> {
        self.alarms.first().map(|(at, _)| *at)
    }

    /// Finds who waits for a report. One for an id that the runtime does not have is dropped.
    pub(crate) fn route(&mut self, id: Id, report: Report) -> Option<(Owner, Id, Wake)> {
        let waiting = self.waiting.get(&id)?;
        let wake = match report {
            _ if matches!(waiting.kind, Kind::Timer | Kind::Internal { .. }) => return None,
            Report::Done(outcome) => return self.close(id, Wake::Done(outcome)),
            Report::Head { status, headers } => Wake::Head { status, headers },
            Report::Output(stream, bytes) => Wake::Output(stream, bytes),
            Report::Exited(status) => Wake::Exited(status),
        };
        // A response that nobody reads would never come to its end.
        let is_response = matches!(waiting.kind, Kind::Http | Kind::Draining);
        if is_response && waiting.owner == Owner::Nobody && !waiting.cancelled {
            self.effects.push_back(Effect::More(id));
        }
        Some((waiting.owner, id, wake))
    }

    /// The next wake that needs no input: a finished internal operation, or an alarm that is due.
    pub(crate) fn next_wake(&mut self) -> Option<(Owner, Id, Wake)> {
        while let Some((id, outcome)) = self.finished.pop_front() {
            if let Some(woken) = self.close(id, Wake::Done(outcome)) {
                return Some(woken);
            }
        }
        while let Some(&(at, id)) = self.alarms.first()
            && at <= self.now
        {
            self.set_alarm(id, None);
            let waiting = self.waiting.get(&id)?;
            if waiting.cancelled {
                // A child has used up its grace.
                self.effects.push_back(Effect::Kill(id));
                continue;
            }
            if waiting.kind == Kind::Timer {
                return self.close(id, Wake::Alarm);
            }
            let owner = waiting.owner;
            if owner == Owner::Nobody {
                // It was retired, and has not ended in time.
                self.cancel(id);
            }
            return Some((owner, id, Wake::Alarm));
        }
        None
    }

    fn close(&mut self, id: Id, wake: Wake) -> Option<(Owner, Id, Wake)> {
        self.set_alarm(id, None);
        Some((self.waiting.remove(&id)?.owner, id, wake))
    }
}
