//! What passes through the scheduler: who waits, what they hear, and what they ask of each other.

use crate::io::{Id, Outcome, Stream};
use crate::prelude::*;

/// Who is told about an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// Its news is dropped, but the run still waits for it to close.
    Nobody,
    /// The writer of stdout and stderr, which outlasts the surface.
    Console,
    /// The sender of traces, which does too.
    Exporter,
    Surface,
    /// A request to the kernel, by its ticket.
    Request(u64),
    /// What a session shares with its subagents: MCP servers and background commands.
    Tree(u64),
    /// One session, by its number within its tree.
    Session {
        tree: u64,
        session: u64,
    },
}

/// What an owner hears of an id: a [`Report`](crate::io::Report), or that its time has come.
#[derive(Debug)]
pub(crate) enum Wake {
    /// An HTTP response began.
    Head {
        status: u16,
        headers: Vec<(String, String)>,
    },
    /// A piece of a response's body, or of a child's output.
    Output(Stream, Vec<u8>),
    /// A child ended with this status. Others in its process group may still run.
    Exited(i32),
    /// The last news of an operation.
    Done(Outcome),
    /// A timer has run out, or the alarm on an operation that is still open.
    Alarm,
}

/// Work that another part of the core does, and closes with
/// [`Scheduler::finish`](super::Scheduler::finish). To whoever asks, it is an operation like any
/// other, so a tool need not know of servers, sessions or surfaces.
#[derive(Debug)]
pub(crate) enum InternalOp {
    /// A control request to the host program, for the surface to send.
    Host(Value),
    /// A request to an MCP server: `Document`, its result.
    Mcp(McpRequest),
    /// A subagent.
    Agent(Delegation),
    /// The end of the task with this id: `Text`, a command's output. `NotFound` if there is none.
    StopTask(String),
}

#[derive(Debug)]
pub(crate) enum McpRequest {
    /// A call of a tool, by the name that the model knows.
    Tool { name: String, input: Value },
    /// For a resource or a prompt.
    Other {
        server: String,
        method: &'static str,
        params: Value,
    },
}

/// What an `Agent` call asks for.
#[derive(Debug)]
pub(crate) struct Delegation {
    /// The call's item in the parent's transcript.
    pub item: String,
    pub call_id: String,
    pub title: String,
    pub prompt: String,
    /// The kind of agent to run as.
    pub agent: String,
    /// Whether the operation is to close at once, where the session allows that.
    pub in_background: bool,
}

/// An internal operation on its way to whoever performs it.
pub(crate) struct Dispatch {
    pub id: Id,
    pub handler: Owner,
    /// Who waits for it.
    pub from: Owner,
    /// `None` withdraws the one that was sent with this id. The handler still closes that.
    pub internal_op: Option<InternalOp>,
}
