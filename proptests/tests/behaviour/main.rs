//! Single behaviours of the core, a file for each topic.
//!
//! Each test scripts the model and the client in a [`Plan`](bingo_proptests::Plan), runs it in the
//! simulator, and looks at what the run left. Every invariant of the simulator is checked as well.

mod adaptation;
mod compaction;
mod cost;
mod editor;
mod habits;
mod hooks;
mod host;
mod host_commands;
mod host_lines;
mod instructions;
mod intents;
mod jobs;
mod keys;
mod limits;
mod mcp;
mod mcp_forms;
mod mcp_offers;
mod mcp_sign_in;
mod permissions;
mod plans;
mod provider_quirks;
mod replies;
mod retries;
mod rewind;
mod sandbox;
mod skills;
mod steering;
mod storage;
mod subagents;
mod support;
mod tasks;
mod terminal;
mod tools;
mod transcripts;
mod web;
