//! What the core knows of its process, with the keys left out.

use crate::frame::Error;
use crate::prelude::*;
use crate::util::path;

/// What the core knows of its process, since it cannot ask the OS.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Environment {
    /// The process's directory, as an absolute path.
    pub cwd: String,
    /// The OS and the architecture, such as `linux x86_64`, for the model to be told.
    pub platform: String,
    /// Seeds ids and jitter. Give each run a different one.
    pub seed: u64,
    /// Decides whether there is a person to ask, and whether output is drawn for one.
    pub terminal: Terminal,
    /// The names of the variables that are set, with a value only where it is known not to be a
    /// key.
    variables: BTreeMap<String, Option<String>>,
}

/// Which of the standard streams are a terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terminal {
    /// With `stdout`, a person is there to type prompts and answer questions.
    pub stdin: bool,
    /// Prose is shown as it comes, and control characters in it are escaped.
    pub stdout: bool,
    /// Notices and errors are written for a person, and not as lines for a program.
    pub stderr: bool,
}

/// The variables whose values the core may see. Nothing that can hold a key belongs here.
const READABLE: &[&str] = &[
    "HOME",
    "BINGO_HOME",
    "XDG_DATA_HOME",
    "XDG_CONFIG_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "XDG_CACHE_HOME",
    "npm_config_cache",
    "TERM",
    "BROWSER",
    // What a host asks for.
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS",
    "CLAUDE_CODE_SDK_READS_SESSION_STATE",
    "CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING",
    // Where requests go.
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    "AZURE_OPENAI_ENDPOINT",
    "GOOGLE_GEMINI_BASE_URL",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_SKIP_VERTEX_AUTH",
    "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "CLOUD_ML_REGION",
    "CLAUDE_CODE_USE_FOUNDRY",
    "ANTHROPIC_FOUNDRY_BASE_URL",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    // Which model answers.
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_DEFAULT_FABLE_MODEL",
    // Where traces go.
    "TRACEPARENT",
    "TRACESTATE",
    "OTEL_SDK_DISABLED",
    "OTEL_SERVICE_NAME",
    "OTEL_RESOURCE_ATTRIBUTES",
    "OTEL_TRACES_EXPORTER",
    "OTEL_TRACES_SAMPLER",
    "OTEL_TRACES_SAMPLER_ARG",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_PROTOCOL",
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL",
    "OTEL_EXPORTER_OTLP_TIMEOUT",
    "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT",
];

impl Environment {
    /// Takes the process's variables. Most values, and so every key, are dropped here, and a blank
    /// variable counts as unset.
    ///
    /// `platform` starts empty, and no stream counts as a terminal.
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

    /// A variable's value. It is always `None` for one that is not in [`READABLE`].
    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.as_deref()
    }

    /// Reads a switch. One that is neither on nor off is an error, since either guess could send
    /// code to the wrong place.
    pub(crate) fn is_on(&self, name: &str) -> Result<bool, Error> {
        match self
            .value(name)
            .unwrap_or("0")
            .trim()
            .to_ascii_lowercase()
            .as_str()
        {
            "1" | "true" | "yes" | "on" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            other => Err(Error::invalid(format!(
                "{name} must be 1 or 0, not {other}"
            ))),
        }
    }

    pub(crate) fn home(&self) -> Option<&str> {
        self.value("HOME")
    }

    /// bingo's directory under an XDG variable, or under `default` in the home directory. The
    /// standard says to ignore a relative path there.
    fn xdg(&self, variable: &str, default: &str) -> Option<String> {
        let base = match self.value(variable) {
            Some(directory) if directory.starts_with('/') => directory.into(),
            _ => path::join(self.home()?, default),
        };
        Some(path::join(&base, "bingo"))
    }

    /// Where sessions and trust are kept, or `None` if there is no home to put them in.
    pub(crate) fn data_directory(&self) -> Option<String> {
        match self.value("BINGO_HOME") {
            Some(home) => Some(path::join(&self.cwd, home)),
            None => self.xdg("XDG_DATA_HOME", ".local/share"),
        }
    }

    /// Where the user's settings are.
    pub(crate) fn config_directory(&self) -> Option<String> {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }
}
