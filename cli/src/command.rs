//! From a command line to the core's [`Config`]. What the values mean is the core's to check.

use std::str::FromStr;

use argh::FromArgs;
use bingo_core::config::{Command, Config, Format, Options, Run, Stdin};

use crate::flags::Flags;
use crate::words::Words;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUBCOMMANDS: [&str; 6] = ["serve", "sessions", "config", "trust", "schema", "replay"];
/// Flags that only one turn's run has, and those that only a subcommand has.
const RUN_FLAGS: &str = "--print --output-format --input-format --stdin --image --continue --resume --session-id \
    --fork-session --include-partial-messages --replay-user-messages --permission-prompt-tool --permission-prompts";
const SUBCOMMAND_FLAGS: [(&str, &str); 4] = [
    ("--stdio", "serve"),
    ("--json", "sessions"),
    ("--older-than", "sessions"),
    ("--revoke", "trust"),
];

pub(crate) enum Invocation {
    Run { tape: Option<String> },
    Replay(String),
}

/// Fills in the command, the options and the notices.
pub(crate) fn read(arguments: &[String], config: &mut Config) -> Invocation {
    let as_claude = matches!(
        arguments.first().and_then(|path| path.rsplit('/').next()),
        Some("claude" | "bingo-claude")
    );
    // Only the first word can be a subcommand, so `-p serve` is a prompt.
    let subcommand = arguments
        .get(1)
        .map(String::as_str)
        .filter(|word| SUBCOMMANDS.contains(word));
    let words = Words::read(
        arguments
            .get(1 + usize::from(subcommand.is_some())..)
            .unwrap_or_default(),
        as_claude,
    );
    let mut run = Run::default();
    run.as_claude = as_claude;
    let understood = Flags::from_args(&["bingo"], &words.for_argh()).map_err(|exit| exit.output).and_then(|flags| {
        if words.wants_help || flags.version {
            // The SDKs read a leading x.y.z.
            let version = if as_claude { format!("{VERSION} (bingo)\n") } else { format!("bingo {VERSION}\n") };
            config.command = Command::Print(if words.wants_help { include_str!("help.txt").into() } else { version });
            return Ok(Invocation::Run { tape: None });
        }
        let run_is_read = read_run(&flags, &mut run);
        words.mistake.clone().or_else(|| misplaced(&words, subcommand)).map_or(run_is_read, Err)?;
        (config.options, config.notices) = (options(&flags)?, words.notices.clone());
        let operands: Vec<&str> = flags.words.iter().map(String::as_str).collect();
        config.command = match (subcommand, operands.as_slice()) {
            (Some("replay"), [tape]) => return Ok(Invocation::Replay((*tape).into())),
            (None, [] | [_]) => Command::Run(run.clone()),
            (None, [_, extra, ..]) => {
                return Err(format!(
                    "there is one prompt, and `{extra}` is an extra word: put the prompt in quotes, and commas in a \
                list"
                ));
            }
            (Some(subcommand), operands) => read_subcommand(subcommand, operands, &flags)?,
        };
        Ok(Invocation::Run { tape: last(&flags.record) })
    });
    understood.unwrap_or_else(|message| {
        config.command = Command::Refuse { message, run };
        Invocation::Run { tape: None }
    })
}

fn misplaced(words: &Words, subcommand: Option<&str>) -> Option<String> {
    words.flags.iter().find_map(|(flag, _)| match (SUBCOMMAND_FLAGS.iter().find(|(own, _)| own == flag), subcommand) {
        (Some((_, owner)), _) if Some(*owner) != subcommand => {
            Some(format!("{flag} belongs to `bingo {owner}`, where {owner} is the first word"))
        }
        (_, Some(subcommand)) if RUN_FLAGS.split(' ').any(|own| own == flag) => Some(format!(
            "`bingo {subcommand}` does not take {flag}; for the prompt \"{subcommand}\", put a flag before it"
        )),
        _ => None,
    })
}

fn read_subcommand(subcommand: &str, operands: &[&str], flags: &Flags) -> Result<Command, String> {
    Ok(match (subcommand, operands, last(&flags.older_than)) {
        ("serve", [], _) if flags.stdio => Command::Serve,
        ("serve", [], _) => {
            return Err("serve needs a transport: --stdio is the one there is".into());
        }
        ("sessions", [] | ["list"], None) => Command::ListSessions { json: flags.json },
        ("sessions", ["show", name], None) => Command::ShowSession {
            name: (*name).into(),
            json: flags.json,
        },
        ("sessions", ["delete", name], None) => Command::DeleteSession {
            name: (*name).into(),
        },
        ("sessions", ["prune"], Some(age)) => Command::PruneSessions {
            older_than_ms: age_ms(&age)?,
        },
        ("sessions", ..) => {
            return Err(
                "`bingo sessions` takes list, show ID, delete ID, or prune --older-than AGE".into(),
            );
        }
        ("config", [], _) => Command::ShowSettings,
        ("trust", [], _) => Command::Trust {
            revoke: flags.revoke,
        },
        ("schema", [], _) => Command::Print(bingo_core::RPC_SCHEMA.into()),
        ("replay", ..) => return Err("`bingo replay` takes one tape, made by --record FILE".into()),
        _ => {
            return Err(format!(
                "`bingo {subcommand}` takes no word such as `{}`",
                operands.join(" ")
            ));
        }
    })
}

/// An empty value is the same as none.
fn last(values: &[String]) -> Option<String> {
    values.last().filter(|value| !value.is_empty()).cloned()
}

fn all(values: &[String]) -> Vec<String> {
    values
        .iter()
        .filter(|value| !value.is_empty())
        .cloned()
        .collect()
}

fn choice<T: Copy>(
    flag: &str,
    values: &[String],
    choices: &[(&str, T)],
) -> Result<Option<T>, String> {
    let names = || {
        choices
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let find = |given: String| {
        choices
            .iter()
            .find(|(name, _)| *name == given)
            .map(|(_, value)| *value)
            .ok_or(format!("{flag} takes {}, not {given}", names()))
    };
    last(values).map(find).transpose()
}

fn number<T: FromStr + PartialOrd + From<u8>>(
    flag: &str,
    values: &[String],
    least: u8,
) -> Result<Option<T>, String> {
    let parse = |given: String| {
        given
            .trim()
            .parse()
            .ok()
            .filter(|number| *number >= least.into())
            .ok_or(format!(
                "{flag} takes a whole number from {least} up, not {given}"
            ))
    };
    last(values).map(parse).transpose()
}

fn seconds(flag: &str, values: &[String]) -> Result<Option<u64>, String> {
    let parse = |given: String| {
        let seconds = given
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|seconds| seconds.is_finite() && *seconds > 0.0);
        seconds
            .map(|seconds| (seconds * 1000.0).ceil() as u64)
            .ok_or(format!(
                "{flag} takes a number of seconds above 0, not {given}"
            ))
    };
    last(values).map(parse).transpose()
}

fn age_ms(age: &str) -> Result<u64, String> {
    let units = [
        ("s", 1),
        ("m", 60),
        ("h", 3600),
        ("d", 86_400),
        ("w", 604_800),
        ("", 86_400),
    ];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        age.strip_suffix(unit)?
            .parse::<u64>()
            .ok()?
            .checked_mul(seconds * 1000)
    });
    seconds.ok_or(format!(
        "--older-than takes an age such as 30d, 12h or 45m, not {age}"
    ))
}

fn read_run(flags: &Flags, run: &mut Run) -> Result<(), String> {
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

fn options(flags: &Flags) -> Result<Options, String> {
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
