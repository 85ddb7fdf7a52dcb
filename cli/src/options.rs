//! From flags to options.

use bingo_core::config::{Format, Options, Run, Stdin};

use crate::flags::Flags;
use crate::values::{all, choice, last, number, seconds};

pub(crate) fn read_run(flags: &Flags, run: &mut Run) -> Result<(), String> {
    let formats = [
        ("text", Format::Text),
        ("json", Format::Json),
        ("stream-json", Format::StreamJson),
    ];
    run.format = choice("--output-format", &flags.output_format, &formats)?.unwrap_or_default();
    run.hosted = choice(
        "--input-format",
        &flags.input_format,
        &[("text", false), ("stream-json", true)],
    )?
    .unwrap_or_default();
    run.stdin = choice(
        "--stdin",
        &flags.stdin,
        &[
            ("auto", Stdin::Auto),
            ("wait", Stdin::Wait),
            ("ignore", Stdin::Ignore),
        ],
    )?
    .unwrap_or_default();
    let asks = choice(
        "--permission-prompts",
        &flags.permission_prompts,
        &[("host", true), ("none", false)],
    )?
    .unwrap_or(true);
    run.host_answers = asks && last(&flags.permission_prompt_tool).is_some();
    if run.hosted {
        choice(
            "--permission-prompt-tool",
            &flags.permission_prompt_tool,
            &[("stdio", ())],
        )?;
    }
    (run.prompt, run.images, run.print) =
        (flags.words.first().cloned(), all(&flags.image), flags.print);
    (run.partial_messages, run.replay_user_messages) =
        (flags.include_partial_messages, flags.replay_user_messages);
    (run.resume, run.key) = (
        flags.resume.last().cloned(),
        flags.session_id.last().cloned(),
    );
    (run.latest, run.fork) = (flags.r#continue, flags.fork_session);
    Ok(())
}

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
    options.mcp_config = all(&flags.mcp_config);
    options.strict_mcp_config = flags.strict_mcp_config;
    options.json_schema = last(&flags.json_schema);
    options.agents = last(&flags.agents);
    options.no_session_persistence = flags.no_session_persistence;
    (options.verbose, options.debug) = (flags.verbose, flags.debug);
    Ok(options)
}
