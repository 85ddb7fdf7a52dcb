//! Rolls a [`Plan`]: its flags, its settings, what its client does, and its fault.

use bingo_core::config::{Format, Options};
use serde_json::{Value, json};

use crate::mcp::UNSET_VARIABLE;
use crate::model::Api;
use crate::{Action, Dice, Fault, GUARDED, Plan, ScheduledFault, Surface, furniture};

/// Every hook event that fires.
const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse
    PostToolUseFailure SubagentStart SubagentStop PreCompact PostCompact Stop StopFailure SessionEnd";

impl Plan {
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
            Surface::Acp,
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
        plan.run.as_claude = dice.one_in(2) && plan.run.format == Format::StreamJson;
        plan.run.mirror = plan.run.as_claude && dice.one_in(4);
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
        let servers = plan.options.mcp_config.concat();
        if servers.contains(GUARDED) && !servers.contains("oauth") && !dice.one_in(6) {
            plan.stored_login = true;
        }
        if servers.contains("rich") && plan.run.prompt.is_some() && dice.one_in(4) {
            plan.run.prompt = Some("/mcp__side__greet you".into());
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
        json!({"command": "modern-server", "env": {"TOKEN": format!("${{{UNSET_VARIABLE}}}")}}),
        json!({"url": "http://mcp.test/modern"}),
        json!({"url": "http://mcp.test/legacy"}),
        json!({"command": "legacy-rich-server"}),
        json!({"url": "http://mcp.test/rich-sse"}),
        json!({"url": format!("{GUARDED}-rich")}),
        json!({"url": format!("{GUARDED}-rich-modern")}),
        json!({
            "url": GUARDED,
            "oauth": {"grant": "client_credentials", "clientId": "ci", "clientSecret": "s"},
        }),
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
        Action::Steer,
        Action::Steer,
        Action::StopTask,
        Action::Manage,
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
        Fault::ServersDie,
    ]);
    let after_steps = dice.below(160);
    ScheduledFault { fault, after_steps }
}
