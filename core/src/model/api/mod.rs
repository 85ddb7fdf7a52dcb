//! One file for each model API.

pub mod anthropic;
pub mod chat;
pub mod responses;
