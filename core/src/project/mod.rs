//! The Markdown files that set a repository up for coding agents: instructions, skills, commands
//! and agents. They are written for Claude Code or Codex, and anyone may have written them.
//!
//! So three things hold throughout. A mistake costs its own entry, is said, and never fails a run.
//! Prose is always read, and what runs a program, grants a permission or leads out of the
//! repository needs [trust]. And a file that a `Read` rule denies is not read at all.
//!
//! | module | job |
//! |---|---|
//! | [`layout`], [`trust`] | where the files may be, and whose word is taken |
//! | [`reader`] | finds files, and reads those that may be read |
//! | [`front_matter`], [`markdown`] | the two halves of a file |
//! | [`instructions`] | `AGENTS.md`, `CLAUDE.md`, rules, and what they import |
//! | [`skill`], [`agent`] | what one file defines. A command is a skill in another layout |
//! | [`built_in`] | the agents that need no file |
//! | [`library`] | all of those that a session has, and [`listing`] how the model is told |
//! | [`expand`] | a skill's body with its arguments put in |
//!
//! The settings files beside them are the business of [`settings`](crate::settings).

mod agent;
pub(crate) mod built_in;
mod expand;
mod front_matter;
mod instructions;
mod layout;
mod library;
mod listing;
mod markdown;
mod reader;
mod skill;
mod trust;

pub(crate) use agent::AgentDefinition;
pub(crate) use expand::Piece;
pub(crate) use instructions::Instructions;
pub(crate) use layout::{Layout, Origin, Plugin};
pub(crate) use library::Library;
pub(crate) use reader::{Finding, Reader, notices};
pub(crate) use skill::Skill;
pub(crate) use trust::{Gated, Standing, Trust};

/// The code of a notice about one of these files.
pub(crate) const NOTICE: &str = "AGENT_FILE";
