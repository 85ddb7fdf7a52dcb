//! Warns of a `${VAR}` in a server's entry that has no value. The server gets it as it is written,
//! and its own error, such as a 401, would not name the cause.

use super::server::Server;
use crate::io::{Op, Returned, Templates, Text};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};

impl Server {
    /// The runtime is asked, since it alone knows what is written in `env` and `headers`.
    pub(super) fn look_for_unset_variables(&mut self, scheduler: &mut Scheduler) {
        let config = &self.config;
        let texts: Vec<Text> = (config.command.iter().chain(&config.args))
            .chain(config.env.values())
            .chain(&config.url)
            .chain(config.headers.values())
            .filter(|written| !config.is_literal && written.contains("${"))
            .map(|written| config.text(written))
            .collect();
        if !texts.is_empty() {
            self.variable_lookup = Some(scheduler.start(Op::FindUnset(Templates { texts })));
        }
    }

    pub(super) fn warn_of_unset_variables(&mut self, wake: Wake) {
        self.variable_lookup = None;
        let Wake::Done(Ok(Returned::Document { value, .. })) = wake else {
            return;
        };
        let names = value.as_array().into_iter().flatten();
        for name in names.filter_map(Value::as_str) {
            if self.config.variables.iter().all(|(own, _)| *own != name) {
                self.warn_once(format!(
                    "the variable {name} is not set, so the MCP server {} gets `${{{name}}}` as it \
                     is written",
                    self.name
                ));
            }
        }
    }
}
