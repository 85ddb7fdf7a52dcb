//! What a simulated run is: its surface, its flags, and what its model and its client do.
//!
//! A named test builds a [`Plan`] by hand, and [`Plan::random`] rolls one.

use bingo_core::config::{self, Command, Config, Environment, Format, Options};
use serde_json::{Value, json};

use crate::client::{Action, Verdict};
use crate::disk::PROJECT;
use crate::model::{Api, Step};
use crate::world::{LATER_SERIAL, simulate};
use crate::{Dice, Disk, Run, furniture};

/// Every plan names its session by this key, so a second run on a disk reopens it.
pub(crate) const KEY: &str = "the key";

/// Every hook event that fires.
const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse
    PostToolUseFailure SubagentStart SubagentStop PreCompact PostCompact Stop StopFailure SessionEnd";

/// How bingo is started, and so who is at the other end of stdin and stdout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surface {
    /// `bingo -p go`: one prompt, and nobody to answer questions.
    Print,
    /// A program that speaks stream-json on both streams.
    Host,
    /// A JSON-RPC client of `bingo serve`.
    Rpc,
    /// A person at a line editor.
    Terminal,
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
    /// Picks the provider, in place of `options.provider`.
    pub api: Api,
    /// The flags of a single run, which [`Surface::Rpc`] does without.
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
        run.host_answers = is_hosted;
        run.format = if is_hosted {
            Format::StreamJson
        } else {
            Format::Text
        };
        Plan {
            surface,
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

    /// Chooses the model `m`, and gives it and `spare` a price at which a usual reply costs $0.0008.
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
        ];
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        let mut environment = Environment::new(PROJECT, seed, variables);
        let is_terminal = self.surface == Surface::Terminal;
        environment.terminal.stdin = is_terminal;
        environment.terminal.stdout = is_terminal;
        environment.terminal.stderr = is_terminal;
        let command = match self.surface {
            Surface::Rpc => Command::Serve,
            _ => Command::Run(self.run.clone()),
        };
        let mut config = Config::new(command, environment);
        config.options = self.options.clone();
        config.options.provider = Some(self.api.provider().into());
        config
    }

    /// Rolls a plan. Its model has no script and its client no verdict, so the dice that are left
    /// decide those as the run goes.
    pub fn random(dice: &mut Dice) -> Plan {
        let mut plan = Plan::new(dice.pick(&[
            Surface::Print,
            Surface::Host,
            Surface::Rpc,
            Surface::Host,
            Surface::Rpc,
            Surface::Terminal,
        ]));
        plan.api = dice.pick(&Api::ALL);
        plan.keeps_order = dice.one_in(6);
        plan.hashes_effects = dice.one_in(16);
        if plan.surface != Surface::Terminal {
            plan.run.format = dice.pick(&[Format::StreamJson, Format::Json, Format::Text]);
        }
        plan.run.partial_messages = dice.one_in(3);
        plan.run.replay_user_messages = dice.one_in(3);
        if dice.one_in(6) {
            plan.run.host_answers = false;
        }
        plan.options = random_options(dice, plan.surface);
        if dice.one_in(5) {
            plan = plan.with_key_command(dice.pick(&[
                "key",
                "key",
                "key-daemon",
                "key-fail",
                "key-hang",
            ]));
        }
        if dice.one_in(8) {
            plan = plan.priced();
            plan.options.max_budget_usd = Some(0.002);
        }
        plan.refuses_namespaces = plan.options.sandbox.is_some() && dice.one_in(3);
        if dice.one_in(4) {
            plan = plan.with_files(&furniture::FILES);
            plan.options.trust_project = dice.one_in(2);
            if plan.run.prompt.is_some() && dice.one_in(2) {
                plan.run.prompt = Some("/probe".into());
            }
        }
        plan.actions = random_actions(dice);
        if dice.one_in(2) {
            let scheduled = random_fault(dice);
            // What a crash or a failed write loses depends on how the bytes were cut.
            if !plan.keeps_order || scheduled.fault == Fault::Signal {
                plan.fault = Some(scheduled);
            }
        }
        plan
    }
}

/// The monitor knows these modes, rules and hooks by heart: change it with them.
fn random_options(dice: &mut Dice, surface: Surface) -> Options {
    let mut options = Options::default();
    let mode = dice.pick(&[
        "default",
        "bypassPermissions",
        "acceptEdits",
        "default",
        "dontAsk",
        "plan",
    ]);
    options.permission_mode = Some(mode.into());
    if dice.one_in(3) {
        options.allowed_tools = vec!["Bash(touch:*),mcp__side".into()];
    }
    if dice.one_in(2) {
        options.disallowed_tools = vec!["Bash(rm:*),Read(./secret/**)".into()];
    }
    options.max_retries = Some(dice.pick(&[2, 0, 4]));
    options.max_turns = dice.one_in(8).then_some(2);
    options.max_total_tokens = dice.one_in(12).then_some(500);
    options.timeout_ms = dice.one_in(8).then_some(2000);
    options.fail_on_denial = dice.one_in(10);
    options.fallback_model = dice.one_in(6).then(|| "spare".into());
    if dice.one_in(8) {
        options.json_schema = Some(json!({"type": "object"}).to_string());
    }
    if dice.one_in(6) {
        options.sandbox = Some(dice.pick(&["workspace", "read-only"]).into());
    }
    if dice.one_in(2) {
        let config = json!({"mcpServers": {"side": random_server(dice, surface)}});
        options.mcp_config.push(config.to_string());
    }
    for event in EVENTS.split_whitespace() {
        if dice.one_in(if event == "PreToolUse" { 7 } else { 12 }) {
            let settings = json!({"hooks": {event: [{"hooks": [random_hook(dice)]}]}});
            options.settings.push(settings.to_string());
        }
    }
    options
}

fn random_server(dice: &mut Dice, surface: Surface) -> Value {
    // Only a host can have a server inside it. The others get one that is needed and never ready.
    let last = match surface {
        Surface::Host => json!({"type": "sdk"}),
        _ => json!({"command": "hook-hang", "required": true}),
    };
    dice.pick(&[
        json!({"command": "legacy-server"}),
        json!({"command": "modern-server"}),
        json!({"url": "http://mcp.test/modern"}),
        json!({"url": "http://mcp.test/legacy"}),
        last,
    ])
}

fn random_hook(dice: &mut Dice) -> Value {
    let command = dice.pick(&[
        "hook-pass",
        "hook-allow",
        "hook-block",
        "hook-ask",
        "hook-hang",
        "hook-crash",
    ]);
    if dice.one_in(4) {
        json!({"type": "callback", "id": "hook-host"})
    } else {
        json!({"type": "command", "command": command})
    }
}

/// A prompt, and up to six more actions.
fn random_actions(dice: &mut Dice) -> Vec<Action> {
    let choices = [
        Action::Prompt,
        Action::Prompt,
        Action::Prompt,
        Action::Interrupt,
        Action::Ask,
        Action::Repeat,
        Action::Nonsense,
        Action::Reconfigure,
    ];
    let mut actions = vec![Action::Prompt];
    for _ in 0..dice.below(7) {
        actions.push(dice.pick(&choices));
    }
    actions
}

pub(crate) fn random_fault(dice: &mut Dice) -> ScheduledFault {
    let fault = dice.pick(&[
        Fault::Signal,
        Fault::Crash,
        Fault::TwoSignals,
        Fault::Crash,
        Fault::PowerCut,
        Fault::JournalFails,
        Fault::StdoutFails,
    ]);
    let after_steps = dice.below(160);
    ScheduledFault { fault, after_steps }
}
