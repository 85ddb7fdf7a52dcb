//! Stands in for the sandbox where there is no Linux, and refuses whatever would need it.

use std::io;
use std::process::Command;

use bingo_core::io::{Outcome, Sandbox};

use crate::done;

#[derive(Default)]
pub(crate) struct Sandboxes(());

impl Sandboxes {
    pub(crate) fn check(&mut self, _: &Sandbox) -> Outcome {
        done(refuse())
    }

    pub(crate) fn confine(&mut self, _: &mut Command, _: &Sandbox, _: &str) -> io::Result<()> {
        refuse()
    }

    pub(crate) fn close(&mut self, _: &str) {}
}

fn refuse() -> io::Result<()> {
    Err(io::Error::other("it needs Linux's Landlock"))
}
