//! What a simulated run is: its surface, its flags, and what its model and its client do.

use bingo_core::config::{self, Command, Config, Environment, Format, Options};
use serde_json::json;

use crate::client::{Action, Verdict};
use crate::disk::PROJECT;
use crate::model::{Api, Step};
use crate::{Dice, Disk, Run};

pub(crate) const KEY: &str = "the key";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surface {
    Print,
    Host,
    Rpc,
    Terminal,
}

/// Something that goes wrong, after a number of steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Signal,
    TwoSignals,
    Crash,
    PowerCut,
    JournalFails,
    StdoutFails,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub surface: Surface,
    pub api: Api,
    pub run: config::Run,
    pub options: Options,
    /// Once these are used up, the model improvises.
    pub steps: Vec<Step>,
    pub actions: Vec<Action>,
    /// How the client answers questions. Without one, the dice decide.
    pub verdict: Option<Verdict>,
    pub fault: Option<(Fault, usize)>,
    /// What a `raw-server` prints.
    pub server_output: Vec<u8>,
    /// Writes finish at once, so that the order between streams does not depend on how many writes
    /// there are.
    pub keeps_order: bool,
    /// The journal on the disk was not written by bingo, so its own frames need not pair up.
    pub has_foreign_journal: bool,
    /// Prints what the run read and wrote.
    pub prints_transcript: bool,
    pub hashes_effects: bool,
}

impl Plan {
    pub fn new(surface: Surface) -> Plan {
        let mut run = config::Run::default();
        run.key = Some(KEY.into());
        run.print = surface != Surface::Terminal;
        run.prompt = (surface == Surface::Print).then(|| "go".into());
        (run.hosted, run.host_answers) = (surface == Surface::Host, surface == Surface::Host);
        run.format = if surface == Surface::Host {
            Format::StreamJson
        } else {
            Format::Text
        };
        let (options, steps, actions, server_output) = Default::default();
        Plan {
            surface,
            api: Api::Anthropic,
            run,
            options,
            steps,
            actions,
            verdict: None,
            fault: None,
            server_output,
            keeps_order: false,
            has_foreign_journal: false,
            prints_transcript: false,
            hashes_effects: false,
        }
    }

    pub fn print() -> Plan {
        Plan::new(Surface::Print)
    }

    pub fn hosted() -> Plan {
        Plan::new(Surface::Host)
    }

    pub fn model(self, steps: impl IntoIterator<Item = Step>) -> Plan {
        Plan {
            steps: steps.into_iter().collect(),
            ..self
        }
    }

    /// In a tame world the client acts only when nothing else can happen.
    pub fn client(self, verdict: Verdict, actions: impl IntoIterator<Item = Action>) -> Plan {
        Plan {
            verdict: Some(verdict),
            actions: actions.into_iter().collect(),
            ..self
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Options)) -> Plan {
        change(&mut self.options);
        self
    }

    pub fn bypassing(self) -> Plan {
        self.with(|options| options.permission_mode = Some("bypassPermissions".into()))
    }

    pub fn run(&self) -> Run {
        self.run_on(Disk::default())
    }

    pub fn run_on(&self, disk: Disk) -> Run {
        self.run_with(Dice::default(), disk, 0)
    }

    /// As another process would, some days on.
    pub fn run_later_on(&self, disk: Disk) -> Run {
        crate::world::simulate(self, Dice::default(), disk, 0, 1000)
    }

    pub fn run_with(&self, dice: Dice, disk: Disk, cuts: u64) -> Run {
        crate::world::simulate(self, dice, disk, cuts, 0)
    }

    pub fn has_hook(&self, command: &str) -> bool {
        self.options
            .settings
            .iter()
            .any(|settings| settings.contains("PreToolUse") && settings.contains(command))
    }

    pub fn config(&self, seed: u64) -> Config {
        let variables = [
            ("HOME", "/home"),
            ("ANTHROPIC_BASE_URL", "http://model.test"),
            ("OPENAI_BASE_URL", "http://model.test/v1"),
        ];
        let mut environment = Environment::new(
            PROJECT,
            seed,
            variables.map(|(name, value)| (name.into(), value.into())),
        );
        let is_terminal = self.surface == Surface::Terminal;
        (
            environment.terminal.stdin,
            environment.terminal.stdout,
            environment.terminal.stderr,
        ) = (is_terminal, is_terminal, is_terminal);
        let mut config = Config::new(
            if self.surface == Surface::Rpc {
                Command::Serve
            } else {
                Command::Run(self.run.clone())
            },
            environment,
        );
        config.options = self.options.clone();
        config.options.provider = Some(self.api.provider().into());
        config
    }

    pub fn random(dice: &mut Dice) -> Plan {
        let mut plan = Plan::new(dice.pick(&[
            Surface::Print,
            Surface::Host,
            Surface::Rpc,
            Surface::Host,
            Surface::Rpc,
            Surface::Terminal,
        ]));
        (plan.api, plan.keeps_order, plan.hashes_effects) =
            (dice.pick(&Api::ALL), dice.one_in(6), dice.one_in(16));
        if plan.surface != Surface::Terminal {
            plan.run.format = dice.pick(&[Format::StreamJson, Format::Json, Format::Text]);
        }
        (plan.run.partial_messages, plan.run.replay_user_messages) =
            (dice.one_in(3), dice.one_in(3));
        plan.run.host_answers &= !dice.one_in(6);
        plan.options = options(dice, plan.surface);
        let actions = [
            Action::Prompt,
            Action::Prompt,
            Action::Prompt,
            Action::Interrupt,
            Action::Ask,
            Action::Repeat,
            Action::Nonsense,
            Action::Reconfigure,
        ];
        plan.actions = [Action::Prompt]
            .into_iter()
            .chain((0..dice.below(7)).map(|_| dice.pick(&actions)))
            .collect();
        let faults = [
            Fault::Signal,
            Fault::Crash,
            Fault::TwoSignals,
            Fault::Crash,
            Fault::PowerCut,
            Fault::JournalFails,
            Fault::StdoutFails,
        ];
        plan.fault = dice
            .one_in(2)
            .then(|| (dice.pick(&faults), dice.below(160)))
            .filter(|(fault, _)| !plan.keeps_order || *fault == Fault::Signal);
        plan
    }
}

fn options(dice: &mut Dice, surface: Surface) -> Options {
    let mut options = Options::default();
    options.permission_mode = Some(
        dice.pick(&[
            "default",
            "bypassPermissions",
            "acceptEdits",
            "default",
            "dontAsk",
            "plan",
        ])
        .into(),
    );
    options.allowed_tools = dice
        .one_in(3)
        .then(|| "Bash(touch:*),mcp__side".into())
        .into_iter()
        .collect();
    options.disallowed_tools = dice
        .one_in(2)
        .then(|| "Bash(rm:*),Read(./secret/**)".into())
        .into_iter()
        .collect();
    options.max_retries = Some(dice.pick(&[2, 0, 4]));
    options.max_turns = dice.one_in(8).then_some(2);
    options.max_total_tokens = dice.one_in(12).then_some(500);
    options.timeout_ms = dice.one_in(8).then_some(2000);
    options.fail_on_denial = dice.one_in(10);
    options.fallback_model = dice.one_in(6).then(|| "spare".into());
    options.json_schema = dice
        .one_in(8)
        .then(|| json!({"type": "object"}).to_string());
    options.sandbox = dice.one_in(10).then(|| "workspace".into());
    if dice.one_in(2) {
        let in_host = if surface == Surface::Host {
            json!({"type": "sdk"})
        } else {
            json!({"command": "hook-hang", "required": true})
        };
        let servers = [
            json!({"command": "legacy-server"}),
            json!({"command": "modern-server"}),
            json!({"url": "http://mcp.test/modern"}),
            json!({"url": "http://mcp.test/legacy"}),
            in_host,
        ];
        options
            .mcp_config
            .push(json!({"mcpServers": {"side": dice.pick(&servers)}}).to_string());
    }
    for event in ["PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop"] {
        if dice.one_in(7) {
            let command = dice.pick(&[
                "hook-pass",
                "hook-allow",
                "hook-block",
                "hook-ask",
                "hook-hang",
                "hook-crash",
            ]);
            let hook = if dice.one_in(4) {
                json!({"type": "callback", "id": "hook-host"})
            } else {
                json!({"type": "command", "command": command})
            };
            options
                .settings
                .push(json!({"hooks": {event: [{"hooks": [hook]}]}}).to_string());
        }
    }
    options
}
