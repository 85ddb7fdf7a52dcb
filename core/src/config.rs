//! What a run starts from: the command, its options, and the facts of the process. It holds no
//! secret.

use crate::prelude::*;

/// Everything that a [`Machine`](crate::Machine) is told before its first input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    pub command: Command,
    pub options: Options,
    pub environment: Environment,
    /// Notices for stderr, such as a flag that was passed over.
    pub notices: Vec<String>,
}

impl Config {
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

pub(crate) fn is_inline(given: &str) -> bool {
    given
        .trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with(['{', '['])
        || given.starts_with("${")
}

/// What the run does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// One turn, a host's turns, or a conversation at a terminal.
    Run(Run),
    /// JSON-RPC on stdin and stdout.
    Serve,
    /// Lists the stored sessions, as JSON lines or as a table.
    ListSessions {
        json: bool,
    },
    /// Prints a session by its id or key, as frames or as a transcript.
    ShowSession {
        name: String,
        json: bool,
    },
    DeleteSession {
        name: String,
    },
    /// Deletes the sessions that have not changed for this long.
    PruneSessions {
        older_than_ms: u64,
    },
    /// Prints the effective settings.
    ShowSettings,
    /// Trusts the project's settings as they are now, or stops trusting them.
    Trust {
        revoke: bool,
    },
    /// Prints a text, such as the help, and succeeds.
    Print(String),
    /// Fails with `INVALID_INPUT`, in the output format of `run`.
    Refuse {
        message: String,
        run: Run,
    },
}

/// The flags that choose a surface and a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    pub prompt: Option<String>,
    pub images: Vec<String>,
    pub print: bool,
    pub format: Format,
    /// `--input-format stream-json`.
    pub hosted: bool,
    /// `--permission-prompt-tool stdio`.
    pub host_answers: bool,
    pub partial_messages: bool,
    pub replay_user_messages: bool,
    pub stdin: Stdin,
    pub resume: Option<String>,
    /// `--continue`.
    pub latest: bool,
    /// `--session-id`.
    pub key: Option<String>,
    pub fork: bool,
    /// Whether the binary was started as `claude` or `bingo-claude`.
    pub as_claude: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    #[default]
    Text,
    Json,
    StreamJson,
}

/// What to do with stdin when there is a prompt argument too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stdin {
    #[default]
    Auto,
    Wait,
    Ignore,
}

/// The flags that shape a session, as they were typed. The core checks them. Each beats the
/// settings files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    pub cwd: Option<String>,
    pub add_dirs: Vec<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub fallback_model: Option<String>,
    pub effort: Option<String>,
    /// `adaptive` or `disabled`.
    pub thinking: Option<String>,
    pub max_thinking_tokens: Option<u64>,
    pub max_tokens: Option<u64>,
    pub system_prompt: Option<String>,
    pub system_prompt_file: Option<String>,
    pub append_system_prompt: Option<String>,
    /// Names of built-in tools, with commas between them, or `default`.
    pub tools: Option<String>,
    pub max_turns: Option<u32>,
    pub max_retries: Option<u32>,
    pub max_total_tokens: Option<u64>,
    pub idle_timeout_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
    pub fail_on_denial: bool,
    pub permission_mode: Option<String>,
    /// Lets a host switch to `bypassPermissions` later.
    pub allow_bypass: bool,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub sandbox: Option<String>,
    /// Paths or inline JSON, as are `mcp_config`, `json_schema` and `agents`.
    pub settings: Vec<String>,
    pub setting_sources: Option<String>,
    pub trust_project: bool,
    pub mcp_config: Vec<String>,
    pub strict_mcp_config: bool,
    pub json_schema: Option<String>,
    pub agents: Option<String>,
    pub no_session_persistence: bool,
    pub verbose: bool,
    pub debug: bool,
}

/// The facts of the process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Environment {
    pub cwd: String,
    pub platform: String,
    /// Seeds ids and jitter. Give each run a different one.
    pub seed: u64,
    pub terminal: Terminal,
    /// The names of the variables that are set, with a value only where it is known not to be a
    /// key.
    variables: BTreeMap<String, Option<String>>,
}

/// Which of the standard streams are a terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terminal {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
}

const READABLE: [&str; 7] = [
    "HOME",
    "BINGO_HOME",
    "XDG_DATA_HOME",
    "XDG_CONFIG_HOME",
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    "TERM",
];

impl Environment {
    /// Takes the process's variables. Most values, and so every key, are dropped here.
    pub fn new(
        cwd: impl Into<String>,
        seed: u64,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Environment {
        let variables = variables
            .into_iter()
            .filter(|(_, value)| !value.trim().is_empty())
            .map(|(name, value)| {
                let value = READABLE.contains(&name.as_str()).then_some(value);
                (name, value)
            });
        Environment {
            cwd: cwd.into(),
            seed,
            variables: variables.collect(),
            ..Environment::default()
        }
    }

    pub(crate) fn is_set(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.as_deref()
    }

    pub(crate) fn home(&self) -> Option<&str> {
        self.value("HOME")
    }

    fn xdg(&self, variable: &str, default: &str) -> Option<String> {
        let given = self
            .value(variable)
            .filter(|directory| directory.starts_with('/'))
            .map(String::from);
        let base = given.or_else(|| Some(crate::util::path::join(self.home()?, default)))?;
        Some(crate::util::path::join(&base, "bingo"))
    }

    pub(crate) fn data_directory(&self) -> Option<String> {
        let moved = self
            .value("BINGO_HOME")
            .map(|home| crate::util::path::join(&self.cwd, home));
        moved.or_else(|| self.xdg("XDG_DATA_HOME", ".local/share"))
    }

    pub(crate) fn config_directory(&self) -> Option<String> {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }
}
