//! The ledger of everything that the machine is waiting for.
//!
//! Code inside the core starts an operation, a timer or an errand here and gets an [`Id`]. Whatever
//! later happens to that id comes back to the same owner as a [`Wake`].

use crate::io::{Effect, Id, Op, Outcome, Report, Stream, Time};
use crate::prelude::*;

/// How long a child has between SIGTERM and SIGKILL.
const GRACE_MS: u64 = 1000;

/// Who is told about an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Nobody,
    Console,
    Surface,
    /// A request to the kernel, by its ticket.
    Request(u64),
    /// What a session shares with its subagents: MCP servers and background commands.
    Tree(u64),
    Session {
        tree: u64,
        session: u64,
    },
}

#[derive(Debug)]
pub(crate) enum Wake {
    Head {
        status: u16,
        headers: Vec<(String, String)>,
    },
    Output(Stream, Vec<u8>),
    Exited(i32),
    Done(Outcome),
    Alarm,
}

/// Work that another part of the core does, and closes with [`Scheduler::finish`].
#[derive(Debug)]
pub(crate) enum InternalOp {
    /// A control request to the host program.
    Host(Value),
    Mcp {
        tool: String,
        input: Value,
    },
    Agent {
        item: String,
        title: String,
        prompt: String,
        agent: Option<String>,
    },
}

/// An errand that was sent, or with `None` one that is no longer wanted.
pub(crate) struct Dispatch {
    pub id: Id,
    pub handler: Owner,
    pub from: Owner,
    pub internal_op: Option<InternalOp>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Timer,
    Http,
    /// A response whose end is read only to free its connection.
    Spent,
    Child,
    Plain,
    InternalOp {
        handler: Owner,
    },
}

struct Waiting {
    owner: Owner,
    kind: Kind,
    alarm: Option<Time>,
    cancelled: bool,
}

pub(crate) struct Scheduler {
    pub now: Time,
    /// Whom new ids belong to: the owner that is being woken.
    pub owner: Owner,
    pub random: fastrand::Rng,
    pub effects: VecDeque<Effect>,
    pub dispatches: VecDeque<Dispatch>,
    waiting: BTreeMap<Id, Waiting>,
    alarms: BTreeSet<(Time, Id)>,
    finished: VecDeque<(Id, Outcome)>,
    /// While output is behind, the responses that want to go on, with their idle limits.
    parked: Option<Vec<(Id, u64)>>,
    last_id: u64,
}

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

    pub(crate) fn uuid(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.random.u128(..).to_le_bytes())
            .into_uuid()
            .to_string()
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

    fn enter(&mut self, kind: Kind) -> Id {
        self.last_id += 1;
        self.waiting.insert(
            Id(self.last_id),
            Waiting {
                owner: self.owner,
                kind,
                alarm: None,
                cancelled: false,
            },
        );
        Id(self.last_id)
    }

    pub(crate) fn start(&mut self, op: Op) -> Id {
        let id = self.enter(match op {
            Op::Http(_) => Kind::Http,
            Op::Spawn(_) => Kind::Child,
            _ => Kind::Plain,
        });
        self.effects.push_back(Effect::Start(id, op));
        id
    }

    /// Starts an operation whose outcome changes nothing. The run still waits for it.
    pub(crate) fn start_detached(&mut self, op: Op) -> Id {
        self.acting_as(Owner::Nobody, |scheduler| scheduler.start(op))
    }

    pub(crate) fn send(&mut self, internal_op: InternalOp) -> Id {
        let handler = match (&internal_op, self.owner) {
            (InternalOp::Mcp { .. } | InternalOp::Agent { .. }, Owner::Session { tree, .. }) => {
                Owner::Tree(tree)
            }
            _ => Owner::Surface,
        };
        let id = self.enter(Kind::InternalOp { handler });
        self.dispatches.push_back(Dispatch {
            id,
            handler,
            from: self.owner,
            internal_op: Some(internal_op),
        });
        id
    }

    pub(crate) fn finish(&mut self, internal_op: Id, outcome: Outcome) {
        self.finished.push_back((internal_op, outcome));
    }

    pub(crate) fn timer(&mut self, millis: u64) -> Id {
        let id = self.enter(Kind::Timer);
        self.alarm(id, millis);
        id
    }

    /// Wakes the owner of `id` after a while, unless it has closed. It replaces an earlier alarm.
    pub(crate) fn alarm(&mut self, id: Id, millis: u64) {
        if self
            .waiting
            .get(&id)
            .is_some_and(|waiting| !waiting.cancelled)
        {
            self.set_alarm(id, Some(self.now.plus(millis)));
        }
    }

    fn set_alarm(&mut self, id: Id, at: Option<Time>) {
        let Some(waiting) = self.waiting.get_mut(&id) else {
            return;
        };
        if let Some(old) = core::mem::replace(&mut waiting.alarm, at) {
            self.alarms.remove(&(old, id));
        }
        self.alarms.extend(at.map(|at| (at, id)));
    }

    /// Asks for the next piece of a response. The idle alarm runs only while the machine is really
    /// asking.
    pub(crate) fn pull(&mut self, id: Id, idle_millis: u64) {
        if let Some(parked) = &mut self.parked {
            parked.push((id, idle_millis));
            self.set_alarm(id, None);
        } else if self
            .waiting
            .get(&id)
            .is_some_and(|waiting| !waiting.cancelled)
        {
            self.effects.push_back(Effect::More(id));
            self.alarm(id, idle_millis);
        }
    }

    pub(crate) fn set_congested(&mut self, congested: bool) {
        if congested {
            self.parked.get_or_insert_default();
        } else {
            for (id, idle_millis) in self.parked.take().unwrap_or_default() {
                self.pull(id, idle_millis);
            }
        }
    }

    /// Asks for an early end. The owner still hears of it, unless it is a timer.
    pub(crate) fn cancel(&mut self, id: Id) {
        let Some(waiting) = self
            .waiting
            .get_mut(&id)
            .filter(|waiting| !waiting.cancelled)
        else {
            return;
        };
        waiting.cancelled = true;
        let (kind, from) = (waiting.kind, waiting.owner);
        self.set_alarm(id, (kind == Kind::Child).then(|| self.now.plus(GRACE_MS)));
        match kind {
            Kind::Timer => drop(self.waiting.remove(&id)),
            Kind::InternalOp { handler } => self.dispatches.push_back(Dispatch {
                id,
                handler,
                from,
                internal_op: None,
            }),
            Kind::Http | Kind::Spent | Kind::Child | Kind::Plain => {
                self.effects.push_back(Effect::Cancel(id))
            }
        }
    }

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

    /// Hears no more of it, and cancels it only if it has not ended by itself in time.
    pub(crate) fn retire(&mut self, id: Id, millis: u64) {
        self.hand_over(id, Owner::Nobody);
        self.alarm(id, millis);
    }

    /// Reads a response to its end, unless that takes too long or the run ends first.
    pub(crate) fn drain(&mut self, id: Id, millis: u64) {
        if let Some(waiting) = self
            .waiting
            .get_mut(&id)
            .filter(|waiting| waiting.kind == Kind::Http)
        {
            waiting.kind = Kind::Spent;
            self.effects.push_back(Effect::More(id));
            self.retire(id, millis);
        }
    }

    /// Ends all but the last writes. What was left to end by itself gets at most `millis` more.
    pub(crate) fn wind_down(&mut self, millis: u64) {
        let limit = self.now.plus(millis);
        for id in self.waiting.keys().copied().collect::<Vec<_>>() {
            match self.waiting.get(&id) {
                Some(Waiting {
                    owner: Owner::Console,
                    ..
                })
                | None => {}
                Some(Waiting {
                    owner: Owner::Nobody,
                    kind,
                    alarm,
                    ..
                }) if *kind != Kind::Spent => {
                    if alarm.is_some_and(|at| at > limit) {
                        self.alarm(id, millis);
                    }
                }
                Some(_) => self.abandon(id),
            }
        }
    }

    pub(crate) fn abandon_all(&mut self, whose: impl Fn(Owner) -> bool) {
        let ids: Vec<Id> = self
            .waiting
            .iter()
            .filter(|(_, waiting)| whose(waiting.owner))
            .map(|(id, _)| *id)
            .collect();
        ids.into_iter().for_each(|id| self.abandon(id));
    }

    pub(crate) fn kill_children(&mut self) {
        let children = self
            .waiting
            .iter()
            .filter(|(_, waiting)| waiting.kind == Kind::Child);
        self.effects
            .extend(children.map(|(id, _)| Effect::Kill(*id)));
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        self.alarms.first().map(|(at, _)| *at)
    }

    /// Finds who waits for a report.
    pub(crate) fn route(&mut self, id: Id, report: Report) -> Option<(Owner, Id, Wake)> {
        let waiting = self
            .waiting
            .get(&id)
            .filter(|waiting| !matches!(waiting.kind, Kind::Timer | Kind::InternalOp { .. }))?;
        let owner = waiting.owner;
        let draining = owner == Owner::Nobody
            && matches!(waiting.kind, Kind::Http | Kind::Spent)
            && !waiting.cancelled;
        let wake = match report {
            Report::Done(outcome) => return self.close(id, Wake::Done(outcome)),
            Report::Head { status, headers } => Wake::Head { status, headers },
            Report::Output(stream, bytes) => Wake::Output(stream, bytes),
            Report::Exited(status) => Wake::Exited(status),
        };
        if draining {
            self.effects.push_back(Effect::More(id));
        }
        Some((owner, id, wake))
    }

    fn close(&mut self, id: Id, wake: Wake) -> Option<(Owner, Id, Wake)> {
        self.set_alarm(id, None);
        Some((self.waiting.remove(&id)?.owner, id, wake))
    }

    /// The next wake that needs no input: a finished errand, or an alarm that is due.
    pub(crate) fn next_wake(&mut self) -> Option<(Owner, Id, Wake)> {
        while let Some((id, outcome)) = self.finished.pop_front() {
            if let Some(woken) = self.close(id, Wake::Done(outcome)) {
                return Some(woken);
            }
        }
        loop {
            let (_, id) = *self.alarms.first().filter(|(at, _)| *at <= self.now)?;
            self.set_alarm(id, None);
            match *self.waiting.get(&id)? {
                Waiting {
                    cancelled: true, ..
                } => self.effects.push_back(Effect::Kill(id)),
                Waiting {
                    kind: Kind::Timer, ..
                } => return self.close(id, Wake::Alarm),
                Waiting {
                    owner: Owner::Nobody,
                    ..
                } => {
                    self.cancel(id);
                    return Some((Owner::Nobody, id, Wake::Alarm));
                }
                Waiting { owner, .. } => return Some((owner, id, Wake::Alarm)),
            }
        }
    }
}
