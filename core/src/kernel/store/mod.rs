//! Requests that work on the stored journals: opening, listing and deleting sessions.

pub mod delete;
pub mod list;
pub mod open;
