//! Copies the flags into the core's [`Run`] and [`Options`], a line a flag. Only the form of a
//! value is checked here: whether a model or a mode exists is the core's to say.

use bingo_core::config::{Format, Options, Run, Stdin};

use crate::flags::Flags;
use crate::values::{all, amount, choice, last, number, seconds};

const OUTPUT_FORMATS: &[(&str, Format)] = &[
    ("text", Format::Text),
    ("json", Format::Json),
    ("stream-json", Format::StreamJson),
];
/// Each with whether a host program drives the run.
const INPUT_FORMATS: &[(&str, bool)] = &[("text", false), ("stream-json", true)];
const STDIN_MODES: &[(&str, Stdin)] = &[
    ("auto", Stdin::Auto),
    ("wait", Stdin::Wait),
    ("ignore", Stdin::Ignore),
];
/// Each with whether the host may be asked for permission.
const PERMISSION_PROMPTS: &[(&str, bool)] = &[("host", true), ("none", false)];

/// Reads the flags that choose a surface and a session. It fills `run` in place, formats first, so
/// that after an error the refusal can still be written in the right one.
pub(crate) fn read_run(flags: &Flags, run: &mut Run) -> Result<(), String> {
    run.format =
        choice("--output-format", &flags.output_format, OUTPUT_FORMATS)?.unwrap_or_default();
    run.hosted = choice("--input-format", &flags.input_format, INPUT_FORMATS)?.unwrap_or_default();
    run.stdin = choice("--stdin", &flags.stdin, STDIN_MODES)?.unwrap_or_default();
    let may_ask = choice(
        "--permission-prompts",
        &flags.permission_prompts,
        PERMISSION_PROMPTS,
    )?;
    let prompt_tool = &flags.permission_prompt_tool;
    run.host_answers = may_ask.unwrap_or(true) && last(prompt_tool).is_some();
    if run.hosted {
        choice("--permission-prompt-tool", prompt_tool, &[("stdio", ())])?;
    }
    run.prompt = flags.words.first().cloned();
    run.images = all(&flags.image);
    run.print = flags.print;
    run.partial_messages = flags.include_partial_messages;
    run.replay_user_messages = flags.replay_user_messages;
    // An empty id or key is passed on, and does not silently become a new session.
    run.resume = flags.resume.last().cloned();
    run.key = flags.session_id.last().cloned();
    run.job = flags.job.last().cloned();
    run.resume_at = flags.resume_session_at.last().cloned();
    run.drops_turn = flags.resume_drops_turn.last().cloned();
    run.mirror = flags.session_mirror;
    run.latest = flags.r#continue;
    run.fork = flags.fork_session;
    Ok(())
}

/// Reads the flags that shape a session. A subcommand takes them too.
pub(crate) fn options(flags: &Flags) -> Result<Options, String> {
    let mut options = Options::default();
    options.cwd = last(&flags.cwd);
    options.add_dirs = all(&flags.add_dir);
    options.provider = last(&flags.provider);
    options.model = last(&flags.model);
    options.fallback_model = last(&flags.fallback_model);
    options.effort = last(&flags.effort);
    options.thinking = last(&flags.thinking);
    options.max_thinking_tokens = number("--max-thinking-tokens", &flags.max_thinking_tokens, 0)?;
    options.max_tokens = number("--max-tokens", &flags.max_tokens, 1)?;
    // For these three, empty means none at all: no system prompt, no tools, no settings files.
    options.system_prompt = flags.system_prompt.last().cloned();
    options.tools = flags.tools.last().cloned();
    options.setting_sources = flags.setting_sources.last().cloned();
    options.system_prompt_file = last(&flags.system_prompt_file);
    options.append_system_prompt = last(&flags.append_system_prompt);
    options.max_turns = number("--max-turns", &flags.max_turns, 1)?;
    options.max_retries = number("--max-retries", &flags.max_retries, 0)?;
    options.max_total_tokens = number("--max-total-tokens", &flags.max_total_tokens, 1)?;
    options.max_budget_usd = amount("--max-budget-usd", "dollars", &flags.max_budget_usd)?;
    options.idle_timeout_ms = seconds("--idle-timeout", &flags.idle_timeout)?;
    options.timeout_ms = seconds("--timeout", &flags.timeout)?;
    options.fail_on_denial = flags.fail_on_denial;
    options.permission_mode = last(&flags.permission_mode);
    options.allow_bypass = flags.allow_dangerously_skip_permissions;
    options.allowed_tools = all(&flags.allowed_tools);
    options.disallowed_tools = all(&flags.disallowed_tools);
    options.sandbox = last(&flags.sandbox);
    options.settings = all(&flags.settings);
    options.trust_project = flags.trust_project;
    options.bare = flags.bare;
    options.disable_slash_commands = flags.disable_slash_commands;
    options.plugin_dirs = all(&flags.plugin_dir);
    options.mcp_config = all(&flags.mcp_config);
    options.strict_mcp_config = flags.strict_mcp_config;
    options.json_schema = last(&flags.json_schema);
    options.agent = last(&flags.agent);
    options.agents = last(&flags.agents);
    options.no_session_persistence = flags.no_session_persistence;
    options.verbose = flags.verbose;
    options.debug = flags.debug;
    options.otel = flags.otel;
    Ok(options)
}
