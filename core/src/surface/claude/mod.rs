//! Claude Code's spelling of what the kernel does. Nothing here is a capability of its own.
//!
//! | module | is |
//! |---|---|
//! | [`host`] | the surface for its host protocol |
//! | [`lines`] | its `stream-json` output, which `--print` can write too |
//! | [`command`] | its `/clear` and `/compact` |
//! | [`transcript`] | the files that its SDKs read sessions from |
//! | [`uuids`] | the ids of its messages |
//! | [`auth`] | its `auth status` |
//! | [`compat`] | what differs under the names `claude` and `bingo-claude` |

pub(super) mod auth;
mod command;
pub(super) mod compat;
pub(super) mod host;
pub(super) mod lines;
pub(super) mod transcript;
pub(super) mod uuids;
