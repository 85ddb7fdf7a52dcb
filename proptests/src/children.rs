//! Simulated child processes. A command's first word says how it behaves.

use std::collections::VecDeque;

use bingo_core::io::{Report, Returned, Spawn, Stream};
use serde_json::{Value, json};

use crate::mcp::{self, Reaction};

pub(crate) struct Child {
    pub command: String,
    /// What it has done and the machine has not heard yet.
    pub reports: VecDeque<Report>,
    has_exited: bool,
    pub is_gone: bool,
}

impl Child {
    pub(crate) fn start(spawn: &Spawn) -> Child {
        let command = spawn
            .argv
            .last()
            .map_or("", |word| word.as_str())
            .to_owned();
        let mut child = Child {
            command: command.clone(),
            reports: VecDeque::new(),
            has_exited: false,
            is_gone: false,
        };
        let decision = |decision: &str| {
            json!({"hookSpecificOutput": {"permissionDecision": decision, "additionalContext": "noted"}}).to_string()
        };
        match command.split(' ').next().unwrap_or_default() {
            "legacy-server" | "modern-server" | "raw-server" | "hook-hang" => {}
            "sleep" | "stubborn" => child.print("started\n"),
            "daemon" => child.exit(0),
            "hook-allow" => child.end(&decision("allow"), 0),
            "hook-ask" => child.end(&decision("ask"), 0),
            "hook-block" => child.end("", 2),
            "hook-pass" => child.end("", 0),
            "mkdir" | "hook-crash" => child.end("failed\n", 1),
            _ => child.end("done 漢\x1b]0;pwned\x07\n", 0),
        }
        child
    }

    pub(crate) fn print(&mut self, bytes: impl AsRef<[u8]>) {
        if !self.has_exited && !bytes.as_ref().is_empty() {
            self.reports
                .push_back(Report::Output(Stream::Out, bytes.as_ref().into()));
        }
    }

    fn exit(&mut self, code: i32) {
        if !std::mem::replace(&mut self.has_exited, true) {
            self.reports.push_back(Report::Exited(code));
        }
    }

    fn end(&mut self, output: &str, code: i32) {
        self.print(output);
        self.exit(code);
        if !std::mem::replace(&mut self.is_gone, true) {
            self.reports.push_back(Report::Done(Ok(Returned::Nothing)));
        }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8], last: bool) {
        let is_modern = self.command.starts_with("modern");
        if let (true, Ok(message)) = (
            is_modern || self.command.starts_with("legacy"),
            serde_json::from_slice::<Value>(bytes),
        ) {
            match mcp::react(&message, is_modern) {
                Reaction::Answer(answer) => self.print(format!("a banner\n{answer}\r\n")),
                Reaction::Silence => {}
                Reaction::Crash => self.end("", 1),
            }
        }
        // The other kind waits to be told twice.
        if last && is_modern {
            self.end("", 0);
        }
    }

    pub(crate) fn terminate(&mut self) {
        if !self.command.starts_with("stubborn") {
            self.end("", 143);
        }
    }

    pub(crate) fn kill(&mut self) {
        self.end("", 137);
    }
}
