//! One file for each model API.

pub(super) mod anthropic;
pub(super) mod chat;
pub(super) mod responses;
