//! Requests that work on the stored journals: opening, listing and deleting sessions.

pub(super) mod delete;
pub(super) mod list;
pub(super) mod open;
