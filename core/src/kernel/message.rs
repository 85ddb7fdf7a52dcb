//! What surfaces say to the kernel, and what it says back.

use crate::config::Options;
use crate::frame::{
    Answer, Answerer, CloseReason, Error, Frame, InterruptReason, Item, Origin, Part, SessionState,
    Summary,
};
use crate::prelude::*;

/// Pairs a [`Request`] with its [`Output::Reply`].
pub(crate) type Ticket = u64;

pub(crate) enum Request {
    Open(Box<Open>),
    List(Filter),
    Delete {
        session: String,
    },
    /// Deletes every stored session that has not changed for this long.
    Prune {
        older_than_ms: u64,
    },
    Close {
        session: String,
        reason: CloseReason,
        interrupt: InterruptReason,
    },
    /// Sends the journaled frames after `since` again.
    Events {
        session: String,
        since: u64,
    },
    /// The last `limit` items before one, or before the end.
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
    /// Reports on the MCP servers once they have settled, after connecting or disconnecting one.
    Servers {
        session: String,
        switch: Option<(String, bool)>,
    },
}

pub(crate) enum Reply {
    Opened(Box<SessionState>),
    Listed(Vec<Listed>),
    Removed(Vec<String>),
    Page {
        items: Vec<Item>,
        has_more: bool,
        generation: u64,
    },
    Servers(Value),
    Done,
}

pub(crate) enum Output {
    Frame(Frame),
    Replayed(Frame),
    Reply(Ticket, Result<Reply, Error>),
    Created(Box<Summary>),
}

pub(crate) struct Intent {
    /// An intent whose id has been seen is acknowledged again, and not carried out again.
    pub id: String,
    pub action: Action,
}

pub(crate) enum Action {
    Submit {
        parts: Vec<Part>,
        origin: Origin,
    },
    /// Stops the running turn, or only the named one.
    Interrupt {
        turn: Option<String>,
    },
    /// With `interrupts` the turn ends there, before another call or request can start.
    Answer {
        interaction: String,
        answer: Answer,
        by: Answerer,
        interrupts: bool,
    },
    /// Summarises the conversation now, in a turn of its own.
    Compact,
}

pub(crate) struct Open {
    pub selector: Selector,
    pub options: Options,
    pub title: Option<String>,
    /// Copies the selected session into a new one, which may have a key.
    pub fork: Option<Option<String>>,
    /// For a client that stays: the snapshot has its items, a reopened session is in its own
    /// directory, and its queue runs at once. Otherwise the session is where the run is, and its
    /// queue waits for the run's first prompt.
    pub is_served: bool,
    /// Whether anybody reads a reply as it comes. If not, it is not made into a frame for every
    /// word.
    pub wants_deltas: bool,
}

pub(crate) enum Selector {
    New {
        key: Option<String>,
    },
    /// An id or a key.
    Existing(String),
    /// The session with this key, or else a new one with it.
    Keyed(String),
    /// The latest of the directory.
    Latest {
        or_new: bool,
    },
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Filter {
    pub cwd: Option<String>,
    /// Lists the subagents of this session. Without it, subagents are left out.
    pub parent: Option<String>,
    pub limit: Option<usize>,
}

impl Filter {
    pub(crate) fn takes(&self, summary: &Summary) -> bool {
        self.cwd.as_ref().is_none_or(|cwd| *cwd == summary.cwd)
            && self.parent.as_ref() == summary.parent.as_ref().map(|parent| &parent.session)
    }
}

pub(crate) struct Listed {
    pub summary: Summary,
    pub first_prompt: Option<String>,
}
