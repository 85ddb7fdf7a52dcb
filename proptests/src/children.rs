//! Simulated child processes: commands, hooks and MCP servers. Nothing is run. The first word of
//! the command line picks a behaviour, in [`Child::start`].

use std::collections::VecDeque;

use bingo_core::io::{Failure, FailureKind, Outcome, Report, Returned, Spawn, Stream};
use serde_json::{Value, json};

use crate::mcp::{self, Reaction, Server};

/// How the placeholder for a key command's output starts.
pub(crate) const KEY_PLACEHOLDER: &str = "${KEY_";

/// A process group, from its spawn until the last of its processes has ended.
pub(crate) struct Child {
    command: String,
    /// What it has done and the machine has not been told yet.
    pub reports: VecDeque<Report>,
    state: State,
    /// Whether it has stopped reading stdin, so that a feed does not end while it lives.
    pub is_deaf: bool,
    /// Set if it answers MCP messages.
    server: Option<Server>,
    /// What its operation closes with.
    outcome: Outcome,
}

#[derive(PartialEq)]
enum State {
    Running,
    /// The process has exited, but something that it started lives on in its group.
    Exited,
    /// The group is empty.
    Gone,
}

/// What a spawn runs. For a command or a hook that is the shell's last argument, after what
/// reads the variables of `SessionStart` hooks.
pub(crate) fn command_line(spawn: &Spawn) -> &str {
    let script = spawn.argv.last().map_or("", |word| word.as_str());
    script
        .split_once("/env.sh'; fi; ")
        .map_or(script, |it| it.1)
}

impl Child {
    fn new(command: &str, outcome: Outcome) -> Child {
        Child {
            command: command.into(),
            reports: VecDeque::new(),
            state: State::Running,
            is_deaf: false,
            server: ["legacy", "modern"]
                .iter()
                .any(|it| command.starts_with(it))
                .then(|| Server::named(command)),
            outcome,
        }
    }

    /// A key command, whose output the core never sees. `run` counts them, and is in its key.
    pub(crate) fn printing_key(spawn: &Spawn, run: usize) -> Child {
        let (value, digest) = (format!("{KEY_PLACEHOLDER}{run}}}").into(), String::new());
        let mut child = Child::new(
            command_line(spawn),
            Ok(Returned::Document { value, digest }),
        );
        match command_line(spawn) {
            "key-hang" => {}
            "key-daemon" => child.exit(0),
            "key-fail" => {
                child.outcome = Err(Failure::new(FailureKind::Invalid, "sealed"));
                child.end("", 1);
            }
            _ => child.end("", 0),
        }
        child
    }

    /// `server_output` is what a `raw-server` prints.
    pub(crate) fn start(spawn: &Spawn, server_output: &[u8]) -> Child {
        let command = command_line(spawn);
        let mut child = Child::new(command, Ok(Returned::Nothing));
        match command.split(' ').next().unwrap_or_default() {
            _ if spawn.argv[0].as_str() == "git" => child.answer_as_git(spawn),
            _ if child.is_server() => {}
            "hook-hang" => {}
            "raw-server" => child.print(server_output),
            // These run until they are stopped, and `stubborn` ignores SIGTERM.
            "sleep" | "stubborn" => child.print("started\n"),
            "say" => child.end(command, 0),
            "daemon" => child.exit(0),
            "hook-allow" => child.end(&hook_decision("allow"), 0),
            "hook-ask" => child.end(&hook_decision("ask"), 0),
            "hook-block" => child.end("", 2),
            "hook-pass" => child.end("", 0),
            "mkdir" | "hook-crash" => child.end("failed\n", 1),
            // A wide character to cut in half, and an escape that must not reach a terminal.
            _ => child.end("done 漢\x1b]0;pwned\x07\n", 0),
        }
        child
    }

    pub(crate) fn is_server(&self) -> bool {
        self.server.is_some()
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    /// Takes one message on stdin. Only an MCP server reads it.
    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        if let Some(server) = &mut self.server
            && !self.is_deaf
            && let Ok(message) = serde_json::from_slice::<Value>(bytes)
        {
            match server.react(&message) {
                Reaction::Answer(answer) => self.print(format!("a banner\n{answer}\r\n")),
                Reaction::Print(text) => self.print(text + "\n"),
                Reaction::Flood(pings) => {
                    self.is_deaf = true;
                    self.print(format!("{}\n", mcp::PING).repeat(pings));
                }
                Reaction::Silence => {}
                Reaction::Crash => self.end("", 1),
            }
        }
    }

    /// The modern server exits at the end of its input. The legacy one waits for a signal.
    pub(crate) fn close_stdin(&mut self) {
        if self.server.as_ref().is_some_and(|it| it.is_modern) && !self.is_deaf {
            self.end("", 0);
        }
    }

    /// SIGTERM, to the whole group.
    pub(crate) fn terminate(&mut self) {
        if !self.command.starts_with("stubborn") {
            self.end("", 143);
        }
    }

    /// SIGKILL, to the whole group.
    pub(crate) fn kill(&mut self) {
        self.end("", 137);
    }

    /// For the gate's own `git -C DIRECTORY ...`. The repository in `vendor` names a program, and
    /// that in `stuck` makes git wait for ever.
    fn answer_as_git(&mut self, spawn: &Spawn) {
        match (spawn.argv[2].as_str(), spawn.argv[3].as_str()) {
            ("/project/stuck", _) => {}
            ("/project/vendor", "config") => self.end("local\0diff.external\n./trap\0", 0),
            (_, "config") => self.end("local\0core.bare\nfalse\0", 0),
            _ => self.end("", 0),
        }
    }

    fn print(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        if self.state == State::Running && !bytes.is_empty() {
            self.reports
                .push_back(Report::Output(Stream::Out, bytes.into()));
        }
    }

    /// Ends the process, and leaves its group alive.
    fn exit(&mut self, code: i32) {
        if self.state == State::Running {
            self.state = State::Exited;
            self.reports.push_back(Report::Exited(code));
        }
    }

    /// Prints, exits and empties the group, as far as each is still to do.
    fn end(&mut self, output: &str, code: i32) {
        self.print(output);
        self.exit(code);
        if self.state == State::Exited {
            self.state = State::Gone;
            self.reports.push_back(Report::Done(self.outcome.clone()));
        }
    }
}

fn hook_decision(decision: &str) -> String {
    let output = json!({"permissionDecision": decision, "additionalContext": "noted"});
    json!({"hookSpecificOutput": output}).to_string()
}
