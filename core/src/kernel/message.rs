//! What surfaces say to the kernel, and what it says back.
//!
//! A [`Request`] asks about sessions, and gets one [`Reply`]. An [`Intent`] acts within a session,
//! and its outcome is a frame, so that it is journaled and every client sees it.

use serde_json::Number;
use serde_json::value::RawValue;

use super::copy::CopyReader;
use crate::config::Options;
use crate::frame::{
    Answer, Answerer, CloseReason, Error, Frame, InterruptReason, Item, LastTurn, Origin, Part,
    SessionRules, SessionState, Summary,
};
use crate::journal::Job;
use crate::mcp::ServerStatus;
use crate::model::Usd;
use crate::permission::Mode;
use crate::prelude::*;

/// Pairs a [`Request`] with its [`Output::Reply`].
pub(crate) type Ticket = u64;

/// Each is answered with [`Reply::Done`], unless it says otherwise.
pub(crate) enum Request {
    /// Creates or reopens a session: [`Reply::Opened`].
    Open(Box<Open>),
    /// The open and the stored sessions, newest first: [`Reply::Listed`].
    List(Filter),
    /// Closes the session if it is open, and deletes its journal: [`Reply::Removed`].
    Delete { session: String },
    /// Deletes every stored session that has not changed for this long: [`Reply::Removed`].
    Prune { older_than_ms: u64 },
    /// Answered once the turn has ended, for the reason `interrupt`, and the journal is let go of.
    Close {
        session: String,
        reason: CloseReason,
        interrupt: InterruptReason,
    },
    /// Sends the journaled frames after `since` again, as [`Output::Replayed`].
    Events { session: String, since: u64 },
    /// The last `limit` items before one, or before the end: [`Reply::Page`].
    History {
        session: String,
        before: Option<String>,
        limit: usize,
    },
    /// Gives an open session other options.
    Reconfigure {
        session: String,
        options: Box<Options>,
    },
    /// Gives a session another title.
    Rename { session: String, title: String },
    /// Puts back the files that the file tools have changed since a prompt: [`Reply::Rewound`].
    Rewind {
        session: String,
        /// The id of its item.
        prompt: String,
        /// Only says what would change.
        is_trial: bool,
    },
    /// Takes a message that an MCP server inside the host sends of its own accord: [`Reply::Done`].
    ServerMessage {
        session: String,
        server: String,
        message: Value,
    },
    /// Reports on the MCP servers once they have settled: [`Reply::Servers`]. With `switch`, one of
    /// them is switched first.
    Servers {
        session: String,
        switch: Option<ServerSwitch>,
    },
}

/// Turns one MCP server on or off.
pub(crate) struct ServerSwitch {
    pub name: String,
    /// One that is on already is connected afresh.
    pub enabled: bool,
}

/// What a [`Request`] gives if it succeeds.
pub(crate) enum Reply {
    /// The snapshot that the session's later frames are to be folded into.
    Opened(Box<SessionState>),
    Listed(Vec<Listed>),
    /// The ids of the sessions that are gone, subagents included.
    Removed(Vec<String>),
    Page {
        items: Vec<Item>,
        /// Whether there are earlier items.
        has_more: bool,
        /// How often the session has been compacted.
        generation: u64,
    },
    Servers(Vec<ServerStatus>),
    Rewound(Rewound),
    Done,
}

/// What putting files back has changed, or would.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Rewound {
    /// Their real paths.
    pub files: Vec<String>,
    /// The lines that come back.
    pub insertions: usize,
    /// The lines that go.
    pub deletions: usize,
}

/// What the kernel tells its surface. Those of one session come in order.
pub(crate) enum Output {
    /// Something that has just happened. If it is durable, it is in the journal.
    Frame(Frame),
    /// An earlier frame, for [`Request::Events`].
    Replayed(Replayed),
    Reply(Ticket, Result<Reply, Error>),
    /// A session or a subagent now exists. This comes before its first frame.
    Created(Box<Summary>),
}

/// A frame from the journal. It is sent as it was stored, since a later release may have put more
/// in it than a [`Frame`] holds.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Replayed {
    #[serde(skip)]
    pub session: String,
    pub json: Box<RawValue>,
}

/// Something that a client wants done in a session.
pub(crate) struct Intent {
    /// Made up by the client. An intent whose id has been seen is acknowledged again, and not
    /// carried out again, so a client that is in doubt can safely repeat one.
    pub id: String,
    pub action: Action,
}

pub(crate) enum Action {
    /// A prompt. It gets a turn at once, or a place in the queue.
    Submit(Submission),
    /// A prompt that a key names. It gets a turn if it is new, and is carried on if it is
    /// unfinished.
    Job {
        job: Job,
        parts: Vec<Part>,
        origin: Origin,
    },
    /// Carries the latest prompt on in a new turn, if it is unfinished.
    CarryOn,
    /// Stops the running turn and the background subagents, or only the named turn.
    Interrupt {
        turn: Option<String>,
        /// Whether the prompts that wait are dropped too.
        drops_queue: bool,
    },
    /// Stops the task with this id, if it runs.
    StopTask(String),
    /// Closes an open question.
    Answer {
        interaction: String,
        answer: Answer,
        by: Answerer,
        /// Ends the turn there, before another call or request can start.
        interrupts: bool,
    },
    /// Summarises the conversation now, in a turn of its own.
    Compact {
        /// What the user wants of the summary. It may be empty.
        instructions: String,
    },
    /// A turn that makes the session ready for a prompt, and asks the model nothing.
    Prepare,
}

/// A prompt, and how it is to be taken.
pub(crate) struct Submission {
    pub parts: Vec<Part>,
    pub origin: Origin,
    pub priority: Priority,
    /// For its item. The kernel heeds [`VERBATIM`] and [`NOTE`], and the rest is the client's.
    pub meta: Value,
}

/// The key of a prompt's `meta` that keeps it from being read as a command.
pub(crate) const VERBATIM: &str = "verbatim";
/// The key of a prompt's `meta` that has it join the history without a request.
pub(crate) const NOTE: &str = "note";

impl Submission {
    pub(crate) fn new(parts: Vec<Part>, origin: Origin) -> Submission {
        Submission {
            parts,
            origin,
            priority: Priority::default(),
            meta: Value::Null,
        }
    }
}

/// What a prompt does if a turn is running. Those of one priority keep their order.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) enum Priority {
    /// It waits for a turn of its own.
    #[default]
    Later,
    /// It joins that turn after its next tool results. If none come, it runs next.
    Next,
    /// It interrupts that turn, and runs next.
    Now,
}

/// Which session to open, and how.
#[derive(Clone)]
pub(crate) struct Open {
    pub selector: Selector,
    pub options: Options,
    /// Replaces the title that a reopened session had.
    pub title: Option<String>,
    /// Copies the selected session into a new one.
    pub fork: Option<Fork>,
    /// For a client that stays: the snapshot has its items, a reopened session keeps its model and
    /// its prompt whatever the flags say, and its queue runs at once and not after the run's first
    /// prompt.
    pub is_served: bool,
    /// Whether a reopened session goes back to its own directory, if that is still there.
    pub keeps_directory: bool,
    pub client: Client,
    /// Set if it takes the place of a session that the user has cleared.
    pub follows: Option<Box<CarriedOver>>,
    /// Set if the client keeps a copy of the history. A session that only that has is opened too.
    pub copy: Option<Box<CopyReader>>,
}

/// What a cleared session hands on to the next, so that clearing lifts no restriction.
#[derive(Clone, Default)]
pub(crate) struct CarriedOver {
    /// The mode that the user had switched to.
    pub(super) mode: Option<Mode>,
    pub(super) rules: SessionRules,
    /// The tokens and the dollars that count against the run's limits.
    pub(super) spent: (u64, Usd),
    /// The MCP servers that were turned off.
    pub(super) servers_off: BTreeSet<String>,
}

/// What whoever opens a session can make use of.
#[derive(Clone, Copy, Default)]
pub(crate) struct Client {
    /// Whether it reads a reply as it comes. If not, no frame is made for each piece of it.
    pub wants_deltas: bool,
    /// Whether it takes a turn that no prompt has asked for, when a background task ends. If not,
    /// that end is told in the next request, and every subagent runs in the foreground.
    pub takes_task_turns: bool,
    pub approves_plans: Plans,
}

/// When the model is offered the tool that puts a plan to the user. It stays once it has been.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Plans {
    /// Nobody would answer.
    #[default]
    Never,
    InPlanMode,
    /// For a client that often changes the mode, so that the list of tools need not follow.
    FromTheStart,
}

#[derive(Clone)]
pub(crate) struct Fork {
    /// The copy's own key. It never takes over the original's.
    pub key: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Selector {
    /// A session that does not exist yet. Its key, if it has one, must be free.
    New { key: Option<String> },
    /// The one with this id or key, which must exist.
    Existing(String),
    /// The session with this key, or else a new one with it.
    Keyed(String),
    /// The latest of the directory. Without `or_new`, there must be one.
    Latest { or_new: bool },
}

/// Which sessions to list.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Filter {
    /// Only those that have worked in this directory.
    pub cwd: Option<String>,
    /// Lists the subagents of this session. Without it, subagents are left out.
    pub parent: Option<String>,
    /// Only this many of the newest.
    pub limit: Option<usize>,
}

impl Filter {
    pub(crate) fn takes(&self, summary: &Summary) -> bool {
        self.cwd.as_ref().is_none_or(|cwd| *cwd == summary.cwd)
            && self.parent.as_ref() == summary.parent.as_ref().map(|parent| &parent.session)
    }
}

/// A session in a list.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub summary: Summary,
    /// Its start, on one line, to know a session without a title by. An open session has none here.
    pub first_prompt: Option<String>,
    pub last_turn: Option<LastTurn>,
    /// Whether a turn has started since, and is running or has lost its process.
    pub is_unfinished: bool,
    /// What its turns have cost, as far as is known.
    pub cost_usd: Option<Number>,
    /// What its file tools and its subagents' have written.
    pub files: Vec<String>,
}

/// What a menu shows of a command.
pub(crate) struct CommandHelp {
    pub description: String,
    pub argument_hint: String,
}
