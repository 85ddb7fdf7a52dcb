//! Requests that work on the stored journals: opening, listing and deleting sessions.

pub(crate) mod delete;
pub(crate) mod list;
pub(crate) mod open;
