//! What a run starts from: the command, its options, and what is known of the process.
//!
//! A front end turns its command line into a [`Config`], and the core checks what the values mean.
//! The structs may gain fields, so start from a constructor or from `default()` and assign to those
//! that you need.
//!
//! A config is the start of a [tape](crate::tape), so it holds no secret: [`Environment::new`]
//! drops the keys, and [`Options::inline_documents`] lets a runtime hold back the rest.

mod environment;

pub use environment::{Environment, Terminal};

use crate::prelude::*;

/// Everything that a [`Machine`](crate::Machine) is told before its first input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// What the run does, which decides how stdin and stdout are used.
    pub command: Command,
    /// How each of its sessions is set up.
    pub options: Options,
    /// What the core would otherwise have to ask the OS for.
    pub environment: Environment,
    /// Notices for stderr, such as a flag that was passed over.
    pub notices: Vec<String>,
}

impl Config {
    /// A config with no flags and no notices.
    pub fn new(command: Command, environment: Environment) -> Config {
        Config {
            command,
            options: Options::default(),
            environment,
            notices: Vec::new(),
        }
    }
}

impl Options {
    /// The settings and MCP configurations that were given inline, and so may hold a secret.
    ///
    /// A runtime may swap each for a `${NAME}` that it recognises when it is asked to decode that.
    pub fn inline_documents(&mut self) -> impl Iterator<Item = &mut String> {
        self.settings
            .iter_mut()
            .chain(&mut self.mcp_config)
            .filter(|given| is_inline(given))
    }
}

/// Whether a flag's value is JSON, or a runtime's `${NAME}` for some, and not a path.
pub(crate) fn is_inline(given: &str) -> bool {
    let text = given.trim_start_matches('\u{feff}').trim_start();
    text.starts_with(['{', '[']) || given.starts_with("${")
}

/// What the run does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// One turn, a host's turns, or a conversation at a terminal.
    Run(Run),
    /// JSON-RPC on stdin and stdout.
    Serve,
    /// Lists the stored sessions, newest first.
    ListSessions {
        /// Print a JSON line for each, and not a table.
        json: bool,
    },
    /// Prints a stored session.
    ShowSession {
        /// Its id or its key.
        name: String,
        /// Print its frames, and not a transcript.
        json: bool,
    },
    /// Deletes a stored session, with its subagents.
    DeleteSession {
        /// Its id or its key.
        name: String,
    },
    /// Deletes the stored sessions that are old.
    PruneSessions {
        /// How long a session must have gone unchanged, in milliseconds.
        older_than_ms: u64,
    },
    /// Prints the effective settings.
    ShowSettings,
    /// Trusts the project's settings as they are now, which lets them widen permissions.
    Trust {
        /// Stop trusting them instead.
        revoke: bool,
    },
    /// Prints a text, such as the help, and succeeds.
    Print(String),
    /// Fails with `INVALID_INPUT`. A front end reports a bad command line this way, so that a host
    /// gets the error in the format that it reads.
    Refuse {
        /// What is wrong, for a person.
        message: String,
        /// As much as could be read of the flags, which chooses the output format.
        run: Run,
    },
    /// Trusts what the home's files for Claude Code and Codex run and grant, until it is revoked.
    TrustUser(TrustUser),
    /// Prints what a session's file tools have changed, as a patch.
    DiffSession(StoredSession),
    /// Puts all of that back, or none of it if a file has changed since.
    UndoSession(StoredSession),
    /// Prints whether the provider has credentials, as Claude Code's `auth status` does. It fails
    /// if not.
    AuthStatus,
    /// Connects to the MCP servers, and prints the state of each.
    ListServers,
    /// Signs in to an MCP server, and stores its tokens.
    LogIn(NamedServer),
    /// Removes them.
    LogOut(NamedServer),
    /// The Agent Client Protocol on stdin and stdout, for an editor.
    Acp,
}

/// The MCP server that a command is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NamedServer {
    /// Its key in `mcpServers`.
    pub name: String,
}

/// The session that a command is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredSession {
    /// Its id or its key.
    pub name: String,
}

/// The flags of [`Command::TrustUser`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrustUser {
    /// Stop trusting them instead.
    pub revoke: bool,
}

/// The flags that choose a surface and a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The prompt argument. Text on stdin is added to it, or stands in for it.
    pub prompt: Option<String>,
    /// `--image`: paths of images to attach to the prompt.
    pub images: Vec<String>,
    /// `--print`: run one turn and exit, even at a terminal.
    pub print: bool,
    /// `--output-format`: what stdout carries.
    pub format: Format,
    /// `--input-format stream-json`: a host sends prompts and control requests on stdin. It needs
    /// `print`.
    pub hosted: bool,
    /// `--permission-prompt-tool stdio`: permission questions go to the host. It needs `hosted`.
    pub host_answers: bool,
    /// `--include-partial-messages`: add a `stream_event` line for each piece of a reply.
    pub partial_messages: bool,
    /// `--replay-user-messages`: echo each of a host's prompts back to it.
    pub replay_user_messages: bool,
    /// `--stdin`: whether to wait for text to add to the prompt.
    pub stdin: Stdin,
    /// `--resume`: the id or key of a session to reopen, which must exist.
    pub resume: Option<String>,
    /// `--continue`: reopen the working directory's latest session.
    pub latest: bool,
    /// `--session-id`: reopen the session with this key, or else create it.
    pub key: Option<String>,
    /// `--fork-session`: go on in a copy of the reopened session, and leave that as it is.
    pub fork: bool,
    /// `--job`: the key of one turn, which is carried on if it is unfinished, and only shown again
    /// if it has completed. It names the session too, unless `key` or `resume` does.
    #[serde(default)]
    pub job: Option<String>,
    /// `--resume-session-at`: the `uuid` of the transcript's entry with which the history is to
    /// end.
    #[serde(default)]
    pub resume_at: Option<String>,
    /// `--resume-drops-turn`: the `uuid` of the one prompt whose turn that may drop.
    #[serde(default)]
    pub drops_turn: Option<String>,
    /// `--session-mirror`: all that is added to a transcript goes to stdout too.
    #[serde(default)]
    pub mirror: bool,
    /// Whether the binary was started as `claude` or `bingo-claude`. It then follows Claude Code
    /// more closely, for hosts that expect it.
    pub as_claude: bool,
}

/// What a run writes to stdout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// The final answer, for a person or a pipe.
    #[default]
    Text,
    /// One [`Frame`](crate::frame::Frame) a line.
    Json,
    /// Claude Code's JSON lines, with a `result` line at the end of a turn.
    StreamJson,
}

/// What to do with stdin when there is a prompt argument too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stdin {
    /// Read it, unless it is a terminal, or stays silent and seems only to have been left open.
    #[default]
    Auto,
    /// Read it to its end, however long that takes.
    Wait,
    /// Never read it.
    Ignore,
}

/// The flags that shape a session, as they were typed. The core checks them. Each beats the
/// settings files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// `--cwd`: the directory to work in, if not the process's own.
    pub cwd: Option<String>,
    /// `--add-dir`: more working directories.
    pub add_dirs: Vec<String>,
    /// `--provider`: a built-in one, `script`, or one from the settings. If nothing names one, the
    /// first whose variables are set is used.
    pub provider: Option<String>,
    /// `--model`: any id. For the `script` provider, the file of replies.
    pub model: Option<String>,
    /// `--fallback-model`: serves the rest of a turn in which the model is overloaded three times.
    pub fallback_model: Option<String>,
    /// `--effort`: how hard the model should reason, from `none` to `max`.
    pub effort: Option<String>,
    /// `--thinking`: `adaptive` or `disabled`.
    pub thinking: Option<String>,
    /// `--max-thinking-tokens`: a thinking budget for the Anthropic API. 0 asks for no thinking.
    pub max_thinking_tokens: Option<u64>,
    /// `--max-tokens`: the most output tokens in one reply.
    pub max_tokens: Option<u64>,
    /// `--system-prompt`: replaces bingo's own. It may be empty.
    pub system_prompt: Option<String>,
    /// `--system-prompt-file`: the path of a text that replaces bingo's system prompt.
    pub system_prompt_file: Option<String>,
    /// `--append-system-prompt`: goes after the system prompt, whichever that is.
    pub append_system_prompt: Option<String>,
    /// `--tools`: names of built-in tools, with commas between them, or `default`. Empty means
    /// none.
    pub tools: Option<String>,
    /// `--max-turns`: the most model rounds in one turn. The name is Claude Code's.
    pub max_turns: Option<u32>,
    /// `--max-retries`: how often one failed request is sent again.
    pub max_retries: Option<u32>,
    /// `--max-total-tokens`: no request is sent once a session and its subagents have used this
    /// many in the run.
    pub max_total_tokens: Option<u64>,
    /// `--max-budget-usd`: likewise, once they have cost this many US dollars.
    #[serde(default)]
    pub max_budget_usd: Option<f64>,
    /// `--idle-timeout`, in milliseconds: how long a provider may be silent before a retry.
    pub idle_timeout_ms: Option<u64>,
    /// `--timeout`, in milliseconds: how long a turn may take.
    pub timeout_ms: Option<u64>,
    /// `--fail-on-denial`: a denied call fails the turn. Otherwise the model is told, and goes on.
    pub fail_on_denial: bool,
    /// `--permission-mode`: `default`, `acceptEdits`, `plan`, `dontAsk` or `bypassPermissions`.
    pub permission_mode: Option<String>,
    /// `--allow-dangerously-skip-permissions`: lets a host switch to `bypassPermissions` later.
    pub allow_bypass: bool,
    /// `--allowed-tools`: allow rules. Each string may hold several, as in `Bash(git *),Edit`.
    pub allowed_tools: Vec<String>,
    /// `--disallowed-tools`: deny rules, written in the same way. A denial always wins.
    pub disallowed_tools: Vec<String>,
    /// `--sandbox`: `workspace` and `read-only` confine what commands may write and reach, and
    /// `off` does not.
    pub sandbox: Option<String>,
    /// `--settings`: layers above the settings files, each a path or inline JSON.
    pub settings: Vec<String>,
    /// `--setting-sources`: which of `user`, `project` and `local` to load, with commas between
    /// them. Empty means none.
    pub setting_sources: Option<String>,
    /// `--trust-project`: lets the project's settings widen permissions, in this run only.
    pub trust_project: bool,
    /// `--bare`: read nothing of a project's, Claude Code's or Codex's but deny and ask rules.
    #[serde(default)]
    pub bare: bool,
    /// `--disable-slash-commands`: load no skills and no commands.
    #[serde(default)]
    pub disable_slash_commands: bool,
    /// `--plugin-dir`: the folders of plugins, which are trusted.
    #[serde(default)]
    pub plugin_dirs: Vec<String>,
    /// `--mcp-config`: more MCP servers, each configuration a path or inline JSON.
    pub mcp_config: Vec<String>,
    /// `--strict-mcp-config`: use no MCP servers but those.
    pub strict_mcp_config: bool,
    /// `--json-schema`: a schema that the answer must fit, as a path or inline JSON.
    pub json_schema: Option<String>,
    /// `--agents`: named subagents, as a path or inline JSON.
    pub agents: Option<String>,
    /// `--agent`: the named agent that the session itself runs as.
    #[serde(default)]
    pub agent: Option<String>,
    /// `--no-session-persistence`: keep no journal, so that the session cannot be reopened.
    pub no_session_persistence: bool,
    /// `--verbose`: show tool results and token counts on stderr.
    pub verbose: bool,
    /// `--debug`: show each HTTP exchange on stderr, without keys.
    pub debug: bool,
    /// `--otel`: send each turn as a trace, to where the `OTEL_*` variables say.
    #[serde(default)]
    pub otel: bool,
    /// What a client has changed while the session runs.
    #[serde(skip)]
    pub(crate) changed: Changed,
}

/// The part of [`Options`] that no flag sets.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Changed {
    /// Whether the model has been chosen since the start, which beats an agent's own.
    pub model: bool,
    /// Whether no effort is to be asked for, whatever the settings say.
    pub no_effort: bool,
    /// Each replaces that key of every `--settings` document. A null only takes it away.
    pub settings: serde_json::Map<String, Value>,
    /// Documents above those, which no such change can take back.
    pub fixed_settings: Vec<String>,
    /// Entries of `mcpServers` above all others, in which no variable is expanded.
    pub literal_servers: serde_json::Map<String, Value>,
}
