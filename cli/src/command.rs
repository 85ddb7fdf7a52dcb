//! From a command line to the core's [`Config`]. What the values mean is the core's to check.

use argh::FromArgs;
use bingo_core::config::{Command, Config, Run};

use crate::flags::Flags;
use crate::options::{options, read_run};
use crate::values::{age_ms, last};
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
