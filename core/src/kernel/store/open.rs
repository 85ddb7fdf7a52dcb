//! Opening a session: find its journal, lock and read it, work out its profile, and claim a journal
//! if it is new.
//!
//! The claim comes last, so that a run with a wrong flag leaves no empty journal behind.

use super::list::Listing;
use super::load::{self, IfAbsent, LoadedJournal};
use crate::config::{Environment, Options};
use crate::frame::{Code, Error, SessionState};
use crate::io::{FileKind, Id, Op};
use crate::journal::{self, id_of, not_found, store};
use crate::kernel::budget::Budget;
use crate::kernel::context::KernelCx;
use crate::kernel::copy::{Comparison, Stored};
use crate::kernel::log::Storage;
use crate::kernel::message::{Filter, Fork, Open, Selector};
use crate::lookup::{Lookup, Results, Suspend};
use crate::permission::Policy;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::settings::{Profile, Workspace};
use crate::util::path;

/// How many of the newest journals are looked through for one that was copied into the store.
const SEARCHED_JOURNALS: usize = 64;

/// A request to open a session, on its way.
pub(crate) struct Opening {
    open: Open,
    stage: Stage,
    /// The operations of this stage.
    lookup: Lookup,
    /// The journal that this opening holds, and must let go of if it fails.
    locked: Option<String>,
}

enum Stage {
    /// Finding which stored session is meant.
    Locating,
    /// The record of the directory's latest session is missing or stale, so journals are read.
    Searching(Box<Listing>),
    /// Reading the journal `source` for the session `id`. They differ in a fork.
    Reading { source: String, id: String },
    /// Reading the settings.
    Building(Box<LoadedJournal>),
    /// Reading the client's copy of the history.
    Comparing(Box<OpenedSession>),
    /// Creating and locking the journal of a new session.
    Claiming(Box<OpenedSession>),
}

enum Step {
    /// Stay in this stage until an operation is done.
    Wait(Stage),
    Go(Stage),
    Done(Opened),
}

/// Where the stored session that a selector means is.
enum Located {
    /// Under this id, if it exists.
    Session(String),
    /// Nowhere: it is a new one without a key.
    New,
    /// It is the latest of this directory, and must be searched for.
    SearchIn {
        cwd: String,
        /// Whether there are records of other directories' latest sessions, and none of this one's.
        /// Then it has none, unless a journal has been copied here.
        is_unrecorded: bool,
    },
}

pub(crate) enum Opened {
    /// The session with this id is open in this process.
    Already(String),
    Now(Box<OpenedSession>),
}

/// Everything that a session starts from.
pub(crate) struct OpenedSession {
    /// The request, with the options that the profile was really built from.
    pub open: Open,
    pub loaded: LoadedJournal,
    pub compared: Comparison,
    pub storage: Storage,
    /// Where its record of changed files is, if it keeps one.
    pub changes: Option<String>,
    pub profile: Profile,
    pub policy: Policy,
    /// The files that the profile was built from, as they were then.
    pub lookup: Lookup,
    /// The provider and the model that a reopened session had.
    pub earlier: Option<(String, String)>,
}

impl Opening {
    pub(crate) fn new(open: Open) -> Opening {
        Opening {
            open,
            stage: Stage::Locating,
            lookup: Lookup::default(),
            locked: None,
        }
    }

    pub(crate) fn record(&mut self, id: Id, wake: Wake) {
        match &mut self.stage {
            Stage::Searching(listing) => listing.lookup.record(id, wake),
            _ => self.lookup.record(id, wake),
        }
    }

    pub(crate) fn advance(&mut self, kernel: &mut KernelCx) -> Option<Result<Opened, Error>> {
        loop {
            let step = match core::mem::replace(&mut self.stage, Stage::Locating) {
                Stage::Locating => self.locate(kernel),
                Stage::Searching(listing) => self.search(kernel, listing),
                Stage::Reading { source, id } => self.read(kernel, source, id),
                Stage::Building(loaded) => self.build(kernel, loaded),
                Stage::Comparing(opened) => self.compare(kernel, opened),
                Stage::Claiming(opened) => self.claim(kernel, opened),
            };
            match step {
                Ok(Step::Done(opened)) => return Some(Ok(opened)),
                Ok(Step::Go(stage)) => {
                    self.stage = stage;
                    self.lookup = Lookup::default();
                }
                Ok(Step::Wait(stage)) => {
                    self.stage = stage;
                    return None;
                }
                Err(error) => {
                    if let Some(path) = self.locked.take() {
                        kernel.scheduler.start_detached(Op::Unlock(path));
                    }
                    return Some(Err(error));
                }
            }
        }
    }

    fn locate(&mut self, kernel: &mut KernelCx) -> Result<Step, Error> {
        let find = |results: &_| locate(results, kernel.environment, &self.open);
        let Some(located) = self.lookup.run(kernel.scheduler, find) else {
            return Ok(Step::Wait(Stage::Locating));
        };
        match located? {
            Located::Session(source) => self.choose_id(kernel, Some(source)),
            Located::New => self.choose_id(kernel, None),
            Located::SearchIn { cwd, is_unrecorded } => {
                let mut listing = Listing::new(Filter {
                    cwd: Some(cwd),
                    parent: None,
                    limit: Some(1),
                });
                listing.depth = is_unrecorded.then_some(SEARCHED_JOURNALS);
                Ok(Step::Go(Stage::Searching(Box::new(listing))))
            }
        }
    }

    fn search(&mut self, kernel: &mut KernelCx, mut listing: Box<Listing>) -> Result<Step, Error> {
        let Some(found) = listing.advance(kernel) else {
            return Ok(Step::Wait(Stage::Searching(listing)));
        };
        self.choose_id(kernel, found?.pop().map(|listed| listed.summary.id))
    }

    /// `source` is the id of the journal to read, if there may be one.
    fn choose_id(&self, kernel: &mut KernelCx, source: Option<String>) -> Result<Step, Error> {
        let id = match (&self.open.fork, &source) {
            (Some(Fork { key: Some(key) }), _) => id_of(key),
            (None, Some(source)) => source.clone(),
            _ => kernel.scheduler.uuid(),
        };
        let Some(source) = source else {
            return self.accept(LoadedJournal::default(), id);
        };
        if !kernel.tree_of.contains_key(&id) {
            return Ok(Step::Go(Stage::Reading { source, id }));
        }
        match self.open.selector {
            Selector::New { .. } => Err(key_taken()),
            _ => Ok(Step::Done(Opened::Already(id))),
        }
    }

    fn read(&mut self, kernel: &mut KernelCx, source: String, id: String) -> Result<Step, Error> {
        let persists = !self.open.options.no_session_persistence;
        let read = |results: &Results| {
            let path = match store(kernel.environment) {
                Err(_) if !persists => return Ok(LoadedJournal::default()),
                store => store?.journal(&source),
            };
            // A run that stores nothing works on a copy too, which it never writes.
            if self.open.fork.is_some() || !persists {
                return load::copy(results, &path, &id);
            }
            if !load::lock(results, &path, IfAbsent::Skip)? {
                return Ok(LoadedJournal::default());
            }
            load::read(results, self.locked.insert(path))
        };
        match self.lookup.run(kernel.scheduler, read) {
            None => Ok(Step::Wait(Stage::Reading { source, id })),
            Some(loaded) => self.accept(loaded?, id),
        }
    }

    /// Checks that what was found is what was asked for, and gives it its identity.
    fn accept(&self, mut loaded: LoadedJournal, id: String) -> Result<Step, Error> {
        let exists = !loaded.is_empty();
        let key = match &self.open.selector {
            Selector::New { .. } if exists => return Err(key_taken()),
            _ if exists => loaded.state.summary.key.take(),
            Selector::New { key } => key.clone(),
            Selector::Keyed(key) => Some(key.clone()),
            Selector::Latest { or_new: true } => None,
            Selector::Existing(name) if self.open.copy.is_some() => Some(name.clone()),
            Selector::Existing(name) => return Err(not_found(name)),
            Selector::Latest { or_new: false } => {
                let message =
                    "this directory has no session to continue; leave out --continue to start one";
                return Err(Error::new(Code::SessionNotFound, message));
            }
        };
        if !exists {
            loaded.unwritten = journal::header();
        }
        // A fallback model serves one turn, and that one has been lost.
        if let Some(usual) = loaded.state.displaced_model() {
            loaded.state.summary.model = Some(usual.clone());
        }
        loaded.state.summary.id = id;
        loaded.state.summary.key = match &self.open.fork {
            Some(fork) => fork.key.clone(),
            None => key,
        };
        Ok(Step::Go(Stage::Building(Box::new(loaded))))
    }

    fn build(&mut self, kernel: &mut KernelCx, loaded: Box<LoadedJournal>) -> Result<Step, Error> {
        let summary = &loaded.state.summary;
        let earlier = summary.provider.clone().zip(summary.model.clone());
        let build = |results: &Results| {
            let mut options = self.open.options.clone();
            let directory = &loaded.state.summary.cwd;
            if self.open.keeps_directory
                && !loaded.is_empty()
                && results.kind(directory)? == FileKind::Directory
            {
                options.cwd = Some(directory.clone());
            }
            if self.open.is_served && !loaded.is_empty() {
                prefer_stored(&mut options, &loaded.state);
            }
            let built = Profile::build(results, kernel.environment, &options, earlier.as_ref())?;
            Ok((built, options))
        };
        let Some(built) = self.lookup.run(kernel.scheduler, build) else {
            return Ok(Step::Wait(Stage::Building(loaded)));
        };
        let ((profile, policy), options) = built?;
        Budget::check_prices(&profile)?;
        let storage = match &self.locked {
            Some(path) => Storage::File(path.clone()),
            None if self.open.is_served => Storage::Memory(Vec::new()),
            None => Storage::Nothing,
        };
        let store = store(kernel.environment)
            .ok()
            .filter(|_| !options.no_session_persistence);
        let opened = Box::new(OpenedSession {
            changes: store.map(|store| store.changes(&loaded.state.summary.id)),
            open: Open {
                options,
                ..self.open.clone()
            },
            loaded: *loaded,
            compared: Comparison::default(),
            storage,
            profile,
            policy,
            lookup: core::mem::take(&mut self.lookup),
            earlier,
        });
        Ok(Step::Go(Stage::Comparing(opened)))
    }

    fn compare(
        &mut self,
        kernel: &mut KernelCx,
        mut opened: Box<OpenedSession>,
    ) -> Result<Step, Error> {
        let persists = !opened.open.options.no_session_persistence;
        if let Some(reader) = &self.open.copy {
            let stored = Stored {
                environment: kernel.environment,
                state: &opened.loaded.state,
                cwd: &opened.policy.cwd,
            };
            let compare = |results: &_| (reader.compare)(results, &reader.run, stored);
            let Some(compared) = self.lookup.run(kernel.scheduler, compare) else {
                return Ok(Step::Wait(Stage::Comparing(opened)));
            };
            opened.compared = compared?;
            opened.compared.place.take_if(|_| !persists);
        }
        if let Selector::Existing(name) = &self.open.selector
            && opened.loaded.is_empty()
            && opened.compared.added.is_empty()
        {
            return Err(not_found(name));
        }
        if persists && self.locked.is_none() {
            Ok(Step::Go(Stage::Claiming(opened)))
        } else {
            Ok(Step::Done(Opened::Now(opened)))
        }
    }

    fn claim(
        &mut self,
        kernel: &mut KernelCx,
        mut opened: Box<OpenedSession>,
    ) -> Result<Step, Error> {
        let path = store(kernel.environment)?.journal(&opened.loaded.state.summary.id);
        let create = |results: &Results| {
            load::lock(results, &path, IfAbsent::Create)?;
            load::read(results, self.locked.insert(path.clone()))
        };
        let Some(there) = self.lookup.run(kernel.scheduler, create) else {
            return Ok(Step::Wait(Stage::Claiming(opened)));
        };
        let there = there?;
        if !there.is_empty() {
            return Err(match self.open.selector {
                // Another run has made the session since this one looked.
                Selector::Keyed(_) if self.open.fork.is_none() => load::locked(&path),
                _ => key_taken(),
            });
        }
        opened.loaded.good_length = there.good_length;
        opened.storage = Storage::File(path);
        Ok(Step::Done(Opened::Now(opened)))
    }
}

fn locate(results: &Results, environment: &Environment, open: &Open) -> Result<Located, Suspend> {
    match &open.selector {
        Selector::New { key: None } => Ok(Located::New),
        Selector::New { key: Some(name) } | Selector::Existing(name) | Selector::Keyed(name) => {
            Ok(Located::Session(id_of(name)))
        }
        Selector::Latest { .. } => {
            let store = store(environment)?;
            let cwd = Workspace::find(results, environment, open.options.cwd.as_deref())?.cwd;
            let record = store.latest(&cwd);
            let recorded = results.text(&record, 64)?;
            if let Ok(recorded) = recorded {
                let id = id_of(recorded.trim());
                if results.kind(&store.journal(&id))? == FileKind::File {
                    return Ok(Located::Session(id));
                }
            }
            let is_unrecorded = recorded.is_err_and(|it| it.is_absence())
                && results.kind(path::parent(&record))? == FileKind::Directory;
            Ok(Located::SearchIn { cwd, is_unrecorded })
        }
    }
}

/// A server's flags are defaults for new sessions, and a stored session has its own.
fn prefer_stored(options: &mut Options, stored: &SessionState) {
    options.provider = None;
    options.model = None;
    let config = &stored.config.kernel;
    if config.system.is_some() {
        // It has had a turn, so its prompt and its tools are fixed, and no flag may ask for others.
        options.system_prompt = None;
        options.system_prompt_file = None;
        options.append_system_prompt = None;
        options.tools = None;
        return;
    }
    if config.chosen_tools.is_some() {
        options.tools.clone_from(&config.chosen_tools);
    }
    if config.system_extra.is_some() {
        options.append_system_prompt = config.system_extra.clone();
    }
}

fn key_taken() -> Error {
    Error::invalid("a session with that key exists already: reopen it, or choose another key")
}
