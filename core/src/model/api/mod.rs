//! The wire formats, one file each: how a conversation is written, and how a stream is read.
//!
//! # Adding an API
//!
//! 1. Write `api/NAME.rs` with a `static API:` [`Api`](super::Api), and declare the module here.
//!    That takes three things: `fields` writes all of a request but the conversation, `encode`
//!    writes one round of the conversation, and a [`Decoder`](super::Decoder) builds a
//!    [`Reply`](super::Reply) from the data of server-sent events.
//! 2. Name it in a row of [`PROVIDERS`](super::provider::PROVIDERS).
//!
//! A session can change provider at any point, so `encode` meets blocks that another API wrote.
//! The decoder puts the API's name under `"api"` in the `meta` of reasoning, and `encode` leaves
//! out reasoning with any other name. Framing, timeouts, retries and error statuses are handled
//! outside, in the same way for every API.

pub(super) mod anthropic;
pub(super) mod chat;
mod common;
pub(super) mod responses;
mod template;
