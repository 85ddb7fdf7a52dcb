//! Opening a session: find its journal, lock and read it, work out its profile, and claim a journal
//! if it is new.

use crate::config::{Environment, Options};
use crate::frame::{Code, Error, Event, SessionState};
use crate::io::{Failure, FailureKind, FileKind, Id, Op, Returned};
use crate::journal::{self, Tail, id_of};
use crate::journal::{not_found, store};
use crate::kernel::message::{Filter, Open, Selector, Ticket};

use crate::kernel::index::Index;
use crate::kernel::log::{Medium, storage_error};
use crate::kernel::store::list::Listing;
use crate::lookup::{Lookup, Results, Suspend};
use crate::permission::Policy;
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use crate::settings::{Profile, Workspace};
use crate::util::text::push_json_line;

pub(crate) enum Opened {
    Already(String),
    Now(Box<OpenedSession>),
}

/// Everything that a session starts from.
pub(crate) struct OpenedSession {
    pub open: Open,
    pub loaded: LoadedJournal,
    pub medium: Medium,
    pub profile: Profile,
    pub policy: Policy,
    /// The facts that the profile was built from.
    pub lookup: Lookup,
    pub earlier: Option<(String, String)>,
}

#[derive(Default)]
pub(crate) struct LoadedJournal {
    pub state: SessionState,
    pub index: Index,
    /// The length to cut the journal back to, and what to append before any new frame.
    pub good_length: Option<u64>,
    pub unwritten: Vec<u8>,
}

pub(crate) struct Opening {
    open: Option<Open>,
    stage: Stage,
    lookup: Lookup,
    /// The journal that this opening holds.
    locked: Option<String>,
}

enum Stage {
    Locating,
    /// The record of the directory's latest session is missing or stale.
    Searching(Box<Listing>),
    Reading {
        source: String,
        id: String,
    },
    Building(Box<LoadedJournal>),
    Claiming(Box<OpenedSession>),
}

enum Step {
    Wait(Stage),
    Go(Stage),
    Done(Opened),
}

impl Opening {
    pub(crate) fn new(open: Open) -> Opening {
        Opening {
            open: Some(open),
            stage: Stage::Locating,
            lookup: Lookup::default(),
            locked: None,
        }
    }

    pub(crate) fn record(&mut self, id: Id, wake: Wake) {
        if let Stage::Searching(listing) = &mut self.stage {
            &mut listing.lookup
        } else {
            &mut self.lookup
        }
        .record(id, wake);
    }

    pub(crate) fn advance(
        &mut self,
        scheduler: &mut Scheduler,
        environment: &Environment,
        open: &BTreeMap<String, Ticket>,
    ) -> Option<Result<Opened, Error>> {
        loop {
            let stage = core::mem::replace(&mut self.stage, Stage::Locating);
            match self.step(scheduler, environment, open, stage) {
                Ok(Step::Done(opened)) => return Some(Ok(opened)),
                Ok(Step::Go(stage)) => (self.stage, self.lookup) = (stage, Lookup::default()),
                Ok(Step::Wait(stage)) => {
                    self.stage = stage;
                    return None;
                }
                Err(error) => {
                    self.locked
                        .take()
                        .map(|path| scheduler.start_detached(Op::Unlock(path)));
                    return Some(Err(error));
                }
            }
        }
    }

    fn step(
        &mut self,
        scheduler: &mut Scheduler,
        environment: &Environment,
        sessions: &BTreeMap<String, Ticket>,
        stage: Stage,
    ) -> Result<Step, Error> {
        let Opening { lookup, locked, .. } = self;
        if let Stage::Claiming(opened) = stage {
            let path = store(environment)?.journal(&opened.loaded.state.summary.id);
            return match lookup
                .run(scheduler, |results| {
                    load(results, &path, Some((true, locked)), None)
                })
                .transpose()?
            {
                None => Ok(Step::Wait(Stage::Claiming(opened))),
                Some(there) => claim(*opened, there, path),
            };
        }
        let open = self
            .open
            .as_mut()
            .ok_or_else(|| Error::new(Code::Internal, "an opening went on after its end"))?;
        Ok(match stage {
            Stage::Locating => match lookup
                .run(scheduler, |results| locate(results, environment, open))
                .transpose()?
            {
                None => Step::Wait(Stage::Locating),
                Some(Err(cwd)) => Step::Go(Stage::Searching(Box::new(Listing::new(Filter {
                    cwd: Some(cwd),
                    parent: None,
                    limit: Some(1),
                })))),
                Some(Ok(source)) => located(scheduler, open, sessions, source)?,
            },
            Stage::Searching(mut listing) => {
                match listing.advance(scheduler, environment).transpose()? {
                    None => Step::Wait(Stage::Searching(listing)),
                    Some(mut found) => located(
                        scheduler,
                        open,
                        sessions,
                        found.pop().map(|listed| listed.summary.id),
                    )?,
                }
            }
            Stage::Reading { source, id } => {
                let keeps = !open.options.no_session_persistence;
                let lock = (keeps && open.fork.is_none()).then_some((false, locked));
                let copy_as = (open.fork.is_some() || !keeps).then_some(id.as_str());
                let read = |results: &Results| match store(environment) {
                    Err(_) if !keeps => Ok(LoadedJournal::default()),
                    store => load(results, &store?.journal(&source), lock, copy_as),
                };
                match lookup.run(scheduler, read).transpose()? {
                    None => Step::Wait(Stage::Reading { source, id }),
                    Some(loaded) => Step::Go(Stage::Building(Box::new(accept(open, loaded, id)?))),
                }
            }
            Stage::Building(loaded) => {
                let summary = &loaded.state.summary;
                let earlier = summary.provider.clone().zip(summary.model.clone());
                let build = |results: &Results| {
                    let mut options = open.options.clone();
                    let is_there = |cwd: &String| {
                        Ok::<_, Suspend>(
                            results
                                .resolve(vec![cwd.clone()])?
                                .iter()
                                .any(|it| it.kind == FileKind::Directory),
                        )
                    };
                    // A server's flags are defaults for new sessions, and a stored session has its
                    // own.
                    if open.is_served && loaded.state.seq > 0 {
                        let cwd = is_there(&summary.cwd)?
                            .then(|| summary.cwd.clone())
                            .or(options.cwd);
                        options = Options {
                            cwd,
                            provider: None,
                            model: None,
                            ..options
                        };
                        let config = &loaded.state.config.kernel;
                        options.tools = config.chosen_tools.clone().or(options.tools);
                        options.append_system_prompt =
                            config.system_extra.clone().or(options.append_system_prompt);
                        if config.system.is_some() {
                            (
                                options.system_prompt,
                                options.system_prompt_file,
                                options.append_system_prompt,
                                options.tools,
                            ) = Default::default();
                        }
                    }
                    Ok((
                        Profile::build(results, environment, &options, earlier.as_ref())?,
                        options,
                    ))
                };
                let Some(((profile, policy), options)) =
                    lookup.run(scheduler, build).transpose()?
                else {
                    return Ok(Step::Wait(Stage::Building(loaded)));
                };
                let Some(open) = self.open.take() else {
                    return Ok(Step::Wait(Stage::Building(loaded)));
                };
                let needs_claim = !options.no_session_persistence && locked.is_none();
                let medium = locked.clone().map_or(
                    if open.is_served {
                        Medium::Memory(Vec::new())
                    } else {
                        Medium::Nothing
                    },
                    Medium::File,
                );
                let opened = Box::new(OpenedSession {
                    open: Open { options, ..open },
                    loaded: *loaded,
                    medium,
                    profile,
                    policy,
                    lookup: core::mem::take(lookup),
                    earlier,
                });
                if needs_claim {
                    Step::Go(Stage::Claiming(opened))
                } else {
                    Step::Done(Opened::Now(opened))
                }
            }
            stage @ Stage::Claiming(_) => Step::Wait(stage),
        })
    }
}

/// The id of the session to read, or else the directory whose latest session must be searched for.
fn locate(
    results: &Results,
    environment: &Environment,
    open: &Open,
) -> Result<Result<Option<String>, String>, Suspend> {
    match &open.selector {
        Selector::New { key } => Ok(Ok(key.as_deref().map(id_of))),
        Selector::Existing(name) | Selector::Keyed(name) => Ok(Ok(Some(id_of(name)))),
        Selector::Latest { .. } => {
            let (store, cwd) = (
                store(environment)?,
                Workspace::find(results, environment, open.options.cwd.as_deref())?.cwd,
            );
            let Ok(id) = results
                .text(&store.latest(&cwd), 64)?
                .map(|id| id_of(id.trim()))
            else {
                return Ok(Err(cwd));
            };
            let exists = results
                .resolve(vec![store.journal(&id)])?
                .iter()
                .any(|found| found.kind == FileKind::File);
            Ok(if exists { Ok(Some(id)) } else { Err(cwd) })
        }
    }
}

fn located(
    scheduler: &mut Scheduler,
    open: &Open,
    sessions: &BTreeMap<String, Ticket>,
    source: Option<String>,
) -> Result<Step, Error> {
    let id = match (&open.fork, &source) {
        (Some(Some(key)), _) => id_of(key),
        (None, Some(source)) => source.clone(),
        _ => scheduler.uuid(),
    };
    Ok(match source {
        Some(_) if sessions.contains_key(&id) && matches!(open.selector, Selector::New { .. }) => {
            return Err(key_taken());
        }
        Some(_) if sessions.contains_key(&id) => Step::Done(Opened::Already(id)),
        Some(source) => Step::Go(Stage::Reading { source, id }),
        None => Step::Go(Stage::Building(Box::new(accept(
            open,
            LoadedJournal::default(),
            id,
        )?))),
    })
}

fn key_taken() -> Error {
    Error::invalid("a session with that key exists already: reopen it, or choose another key")
}

/// Checks that what was found is what was asked for, and gives it its identity.
fn accept(open: &Open, mut loaded: LoadedJournal, id: String) -> Result<LoadedJournal, Error> {
    let key = match (&open.selector, loaded.state.seq > 0) {
        (Selector::New { .. }, true) => return Err(key_taken()),
        (Selector::Existing(name), false) => return Err(not_found(name)),
        (Selector::Latest { or_new: false }, false) => {
            return Err(Error::new(
                Code::SessionNotFound,
                "this directory has no session to continue; leave out --continue to start one",
            ));
        }
        (Selector::New { key }, false) => key.clone(),
        (Selector::Keyed(key), false) => Some(key.clone()),
        _ => loaded.state.summary.key.take(),
    };
    if loaded.state.seq == 0 {
        loaded.unwritten = journal::header();
    }
    (loaded.state.summary.id, loaded.state.summary.key) = (id, open.fork.clone().unwrap_or(key));
    Ok(loaded)
}

fn claim(mut opened: OpenedSession, there: LoadedJournal, path: String) -> Result<Step, Error> {
    match (there.state.seq, &opened.open.selector) {
        (0, _) => {}
        (_, Selector::Keyed(_)) if opened.open.fork.is_none() => return Err(locked(&path)),
        _ => return Err(key_taken()),
    }
    (opened.loaded.good_length, opened.medium) = (there.good_length, Medium::File(path));
    Ok(Step::Done(Opened::Now(Box::new(opened))))
}

pub(crate) fn locked(path: &str) -> Error {
    let id = journal::Store::id_at(path).unwrap_or(path);
    Error::new(
        Code::SessionLocked,
        format!(
            "another run is using the session {id}: wait for it, or take a copy with --fork-session"
        ),
    )
}

/// Reads a journal, which may be absent. `lock` says whether to create it, and is told once it is
/// held.
fn load(
    results: &Results,
    path: &str,
    lock: Option<(bool, &mut Option<String>)>,
    copy_as: Option<&str>,
) -> Result<LoadedJournal, Suspend> {
    let mut loaded = LoadedJournal::default();
    if let Some((create, held)) = lock {
        match results.ask(Op::Lock {
            path: path.into(),
            create,
        })? {
            Ok(_) => *held = Some(path.into()),
            Err(Failure {
                kind: FailureKind::NotFound,
                ..
            }) if !create => return Ok(loaded),
            Err(Failure {
                kind: FailureKind::Locked,
                ..
            }) => return Err(locked(path).into()),
            Err(failure) => return Err(storage_error(path, failure).into()),
        }
    }
    let bytes = match results.ask(Op::Read {
        path: path.into(),
        offset: 0,
        limit: u64::MAX,
    })? {
        Ok(Returned::Chunk(chunk)) => &chunk.bytes,
        Err(failure) if failure.is_absence() => return Ok(loaded),
        outcome => {
            return Err(Error::new(
                Code::Storage,
                format!("cannot read {path}: {}", Failure::of(outcome.clone())),
            )
            .into());
        }
    };
    loaded.unwritten = copy_as.map_or(Vec::new(), |_| journal::header());
    let tail = journal::read(path, bytes, |mut frame| {
        if let Some(id) = copy_as {
            frame.session = id.into();
            match &mut frame.event {
                Event::SessionUpdated { summary } if summary.id != id => {
                    (summary.id, summary.key, summary.parent) = (id.into(), None, None)
                }
                Event::InteractionOpened { interaction } => interaction.session = id.into(),
                _ => {}
            }
            push_json_line(&mut loaded.unwritten, &frame);
        }
        loaded.index.observe(&frame, loaded.state.turn.is_some());
        loaded.state.absorb(frame);
    })?;
    match tail {
        _ if copy_as.is_some() || bytes.is_empty() => {}
        _ if loaded.state.seq == 0 => loaded.good_length = Some(0),
        Tail::Torn(length) => loaded.good_length = Some(length as u64),
        Tail::Unterminated => loaded.unwritten.push(b'\n'),
        Tail::Whole => {}
    }
    Ok(loaded)
}
