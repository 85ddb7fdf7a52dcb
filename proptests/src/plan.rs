//! What a simulated run is: its surface, its flags, and what its model and its client do.
//!
//! A named test builds a [`Plan`] by hand, and [`Plan::random`] rolls one.

use bingo_core::config::{self, Command, Config, Environment, Format, Options};
use serde_json::{Value, json};

use crate::client::{Action, Verdict};
use crate::disk::PROJECT;
use crate::model::{Api, Step};
use crate::world::{LATER_SERIAL, simulate};
use crate::{Dice, Disk, Run};

/// Every plan names its session by this key, so a second run on a disk reopens it.
pub(crate) const KEY: &str = "the key";

/// How bingo is started, and so who is at the other end of stdin and stdout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surface {
    /// `bingo -p go`: one prompt, and nobody to answer questions.
    Print,
    /// A program that speaks stream-json on both streams.
    Host,
    /// A JSON-RPC client of `bingo serve`.
    Rpc,
    /// An editor that drives `bingo acp`.
    Acp,
    /// A person at a line editor.
    Terminal,
}

impl Surface {
    /// Whether it speaks JSON-RPC, and its client opens the sessions.
    pub(crate) fn is_server(self) -> bool {
        matches!(self, Surface::Rpc | Surface::Acp)
    }
}

/// Something that goes wrong in the middle of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// SIGINT or SIGTERM.
    Signal,
    /// The same signal twice in a row, which leaves no time to finish.
    TwoSignals,
    /// The process dies. An append that was under way is torn.
    Crash,
    /// A crash that also loses some of what was appended since the last sync.
    PowerCut,
    /// Every append from then on is torn, and fails.
    JournalFails,
    /// Every write to stdout from then on fails.
    StdoutFails,
    /// The MCP servers die. It excuses nothing, so [`Run`] does not record it.
    ServersDie,
}

/// A [`Fault`], and when to inject it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScheduledFault {
    /// A run that ends sooner never meets it.
    pub fault: Fault,
    /// How many steps of the world pass first. For a crash or a power cut each effect counts too.
    pub after_steps: usize,
}

/// All that is settled before a run starts. The [`Dice`] decide the rest.
#[derive(Clone, Debug)]
pub struct Plan {
    /// [`Plan::new`] sets the flags in `run` to match it.
    pub surface: Surface,
    /// A command that runs no turn, in place of the surface's.
    pub command: Option<Command>,
    /// Picks the provider, in place of `options.provider`.
    pub api: Api,
    /// The flags of a single run. [`Surface::Rpc`] has none, but with `as_claude` it takes task
    /// turns. With `host_answers`, [`Surface::Acp`] takes forms.
    pub run: config::Run,
    /// The flags that every surface has.
    pub options: Options,
    /// The model's script, a step for each request. Once it is used up, the dice make the replies.
    pub steps: Vec<Step>,
    /// The client's script. Once it is used up, the client may hang up.
    pub actions: Vec<Action>,
    /// How the client answers every question. With `None`, the dice decide each time.
    pub verdict: Option<Verdict>,
    /// At most one a run, so that each invariant can say which faults excuse it.
    pub fault: Option<ScheduledFault>,
    /// What a child called `raw-server` prints.
    pub server_output: Vec<u8>,
    /// Writes finish at once, so that the order between streams does not depend on how many writes
    /// there are. Such a run must write the same however its bytes are cut.
    pub keeps_order: bool,
    /// The journal on the disk was not written by bingo, so its own frames need not pair up.
    pub has_foreign_journal: bool,
    /// Files that are put on the disk before the run, by their absolute paths.
    pub files: Vec<(String, Vec<u8>)>,
    /// The environment, beyond what every plan has. A later one replaces an earlier.
    pub variables: Vec<(&'static str, &'static str)>,
    /// The user has signed in to the guarded server before the first run.
    pub stored_login: bool,
    /// The client hangs up only once no timer is left.
    pub outwaits_timers: bool,
    /// A sandbox gets no isolation, as in a container.
    pub refuses_namespaces: bool,
    /// Prints the plan and all that the run read and wrote, even if an invariant breaks.
    pub prints_transcript: bool,
    /// Fills in [`Run::effects_hash`], at the cost of encoding every effect.
    pub hashes_effects: bool,
}

impl Plan {
    /// A run on the Anthropic API with default options, no scripts and no fault.
    pub fn new(surface: Surface) -> Plan {
        let is_hosted = surface == Surface::Host;
        let mut run = config::Run::default();
        run.key = Some(KEY.into());
        run.print = surface != Surface::Terminal;
        run.prompt = (surface == Surface::Print).then(|| "go".into());
        run.hosted = is_hosted;
        run.host_answers = is_hosted || surface == Surface::Acp;
        run.format = if is_hosted {
            Format::StreamJson
        } else {
            Format::Text
        };
        Plan {
            surface,
            command: None,
            api: Api::Anthropic,
            run,
            options: Options::default(),
            steps: Vec::new(),
            actions: Vec::new(),
            verdict: None,
            fault: None,
            server_output: Vec::new(),
            keeps_order: false,
            has_foreign_journal: false,
            files: Vec::new(),
            variables: Vec::new(),
            stored_login: false,
            outwaits_timers: false,
            refuses_namespaces: false,
            prints_transcript: false,
            hashes_effects: false,
        }
    }

    /// `bingo -p go`.
    pub fn print() -> Plan {
        Plan::new(Surface::Print)
    }

    /// A run under a host, which sends no prompt until [`Plan::client`] gives it one.
    pub fn hosted() -> Plan {
        Plan::new(Surface::Host)
    }

    /// Starts it as `bingo-claude`.
    pub fn as_claude(mut self) -> Plan {
        self.run.as_claude = true;
        self
    }

    /// Has bingo and the model speak this API.
    pub fn on(mut self, api: Api) -> Plan {
        self.api = api;
        self
    }

    /// Scripts the model. With no dice, a request after the last step gets a short answer.
    pub fn model(mut self, steps: impl IntoIterator<Item = Step>) -> Plan {
        self.steps = steps.into_iter().collect();
        self
    }

    /// Scripts the client. With no dice, it acts only when nothing else can happen.
    pub fn client(mut self, verdict: Verdict, actions: impl IntoIterator<Item = Action>) -> Plan {
        self.verdict = Some(verdict);
        self.actions = actions.into_iter().collect();
        self
    }

    /// Schedules the run's one fault.
    pub fn injecting(mut self, fault: Fault, after_steps: usize) -> Plan {
        self.fault = Some(ScheduledFault { fault, after_steps });
        self
    }

    /// Changes the options without breaking a chain of calls.
    pub fn with(mut self, change: impl FnOnce(&mut Options)) -> Plan {
        change(&mut self.options);
        self
    }

    /// Adds files to the disk. A relative path starts in the project.
    pub fn with_files(mut self, files: &[(&str, &str)]) -> Plan {
        for (path, text) in files {
            let path = std::path::Path::new(PROJECT).join(path);
            self.files
                .push((path.display().to_string(), (*text).into()));
        }
        self
    }

    /// Has a command give the key on every API. `key-fail` fails, `key-hang` never ends, and
    /// `key-daemon` leaves a process behind.
    pub fn with_key_command(self, command: &str) -> Plan {
        let entries = Api::ALL.map(|api| (api.provider(), json!({"apiKeyHelper": command})));
        let settings = json!({"providers": Value::from_iter(entries)});
        self.with(|options| options.settings.push(settings.to_string()))
    }

    /// Chooses the model `m`, and gives it and `spare` a price at which a usual reply costs
    /// $0.0008.
    pub fn priced(mut self) -> Plan {
        let price = json!({"input": 4, "output": 20});
        let settings = json!({"prices": {"m": price, "spare": price}});
        self.options.settings.push(settings.to_string());
        self.with(|options| options.model = Some("m".into()))
    }

    /// Lets tools run without a question. Deny rules and hooks still hold.
    pub fn bypassing(self) -> Plan {
        self.with(|options| options.permission_mode = Some("bypassPermissions".into()))
    }

    /// Runs with no dice on the default disk. Like each way to run, panics if an invariant breaks.
    pub fn run(&self) -> Run {
        self.run_on(Disk::default())
    }

    /// Runs with no dice on this disk, with the same clock and seed as any first run.
    pub fn run_on(&self, disk: Disk) -> Run {
        self.run_with(Dice::default(), disk, 0)
    }

    /// Runs as another process would, some days on and with another seed.
    pub fn run_later_on(&self, disk: Disk) -> Run {
        simulate(self, Dice::default(), disk, 0, LATER_SERIAL)
    }

    /// Runs with these dice. `cuts` seeds where incoming bytes are cut, and 0 leaves them whole.
    pub fn run_with(&self, dice: Dice, disk: Disk, cuts: u64) -> Run {
        simulate(self, dice, disk, cuts, 0)
    }

    /// Whether a `PreToolUse` hook runs this command. Each hook must be in a document of its own.
    pub fn has_hook(&self, command: &str) -> bool {
        self.has_hook_at("PreToolUse", command)
    }

    pub(crate) fn has_hook_at(&self, event: &str, command: &str) -> bool {
        let mut documents = self.options.settings.iter();
        documents.any(|settings| settings.contains(event) && settings.contains(command))
    }

    /// What the binary would make of this plan's command line and environment.
    pub fn config(&self, seed: u64) -> Config {
        let variables = [
            ("HOME", "/home"),
            ("ANTHROPIC_BASE_URL", "http://model.test"),
            ("OPENAI_BASE_URL", "http://model.test/v1"),
            ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1"),
            ("CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING", "1"),
        ];
        let variables = variables.into_iter().chain(self.variables.clone());
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        let mut environment = Environment::new(PROJECT, seed, variables);
        let is_terminal = self.surface == Surface::Terminal;
        environment.terminal.stdin = is_terminal;
        environment.terminal.stdout = is_terminal;
        environment.terminal.stderr = is_terminal;
        let command = match self.surface {
            Surface::Rpc => Command::Serve,
            Surface::Acp => Command::Acp,
            _ => Command::Run(self.run.clone()),
        };
        let mut config = Config::new(self.command.clone().unwrap_or(command), environment);
        config.options = self.options.clone();
        config.options.provider = Some(self.api.provider().into());
        config
    }
}
