//! From a command line to the core's [`Config`]: picks the subcommand, and checks that the flags
//! and words suit it. What the values mean is the core's to check.

use argh::FromArgs;
use bingo_core::config::{Command, Config, NamedServer, Run, StoredSession, TrustUser};

use crate::claude;
use crate::flags::Flags;
use crate::options::{options, read_run};
use crate::values::{age_ms, last};
use crate::words::Words;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const HELP: &str = include_str!("help.txt");

/// The first words that are not a prompt. [`read_subcommand`] says what each takes.
const SUBCOMMANDS: &[&str] = &["serve", "sessions", "config", "trust", "schema", "replay"];
/// These were prompts in the first release, and still are where the flags show that they are.
const LATER_SUBCOMMANDS: &[&str] = &["mcp", "acp"];

/// The flags that no subcommand takes.
const RUN_FLAGS: &[&str] = &[
    "--print",
    "--output-format",
    "--input-format",
    "--stdin",
    "--image",
    "--continue",
    "--resume",
    "--resume-session-at",
    "--resume-drops-turn",
    "--session-mirror",
    "--session-id",
    "--job",
    "--fork-session",
    "--include-partial-messages",
    "--replay-user-messages",
    "--permission-prompt-tool",
    "--permission-prompts",
];

/// The flags that only one subcommand takes, each with that subcommand.
const SUBCOMMAND_FLAGS: &[(&str, &str)] = &[
    ("--stdio", "serve"),
    ("--json", "sessions"),
    ("--older-than", "sessions"),
    ("--revoke", "trust"),
    ("--user", "trust"),
];

/// Which entry point of the runtime the command line asks for.
pub(crate) enum Invocation {
    /// Run the config, and record it if there is a path for a tape.
    Run { tape: Option<String> },
    /// Play the tape at this path, which has a config of its own.
    Replay(String),
}

/// Fills in the command, the options and the notices. `arguments` starts with the program's name.
/// It cannot fail: a mistake becomes [`Command::Refuse`].
pub(crate) fn read(arguments: &[String], config: &mut Config) -> Invocation {
    let mut arguments = arguments.iter();
    let program = arguments.next().and_then(|path| path.rsplit('/').next());
    let mut run = Run::default();
    run.as_claude = program.is_some_and(|name| claude::NAMES.contains(&name));
    // Only the first word can be a subcommand, so `-p serve` is a prompt.
    let (subcommand, rest) = match arguments.as_slice() {
        [first, rest @ ..] if SUBCOMMANDS.contains(&first.as_str()) => (Some(first.as_str()), rest),
        [first, second, ..] if run.as_claude && first == "auth" && !second.starts_with('-') => {
            (Some("auth"), &arguments.as_slice()[1..])
        }
        [first, rest @ ..]
            if LATER_SUBCOMMANDS.contains(&first.as_str()) && !is_for_a_run(rest) =>
        {
            (Some(first.as_str()), rest)
        }
        rest => (None, rest),
    };
    let words = Words::read(rest, run.as_claude);
    match interpret(&words, subcommand, &mut run, config) {
        Ok(invocation) => invocation,
        Err(message) => {
            config.command = Command::Refuse { message, run };
            Invocation::Run { tape: None }
        }
    }
}

fn is_for_a_run(words: &[String]) -> bool {
    let is_run_flag =
        |word: &str| word == "-p" || RUN_FLAGS.contains(&word.split('=').next().unwrap_or(word));
    words.first().is_some_and(|it| it.starts_with('-')) && words.iter().any(|it| is_run_flag(it))
}

/// After an error, `run` has as much as could be read, for the format of the refusal.
fn interpret(
    words: &Words,
    subcommand: Option<&str>,
    run: &mut Run,
    config: &mut Config,
) -> Result<Invocation, String> {
    let flags = Flags::from_args(&["bingo"], &words.for_argh()).map_err(|exit| exit.output)?;
    if words.wants_help || flags.version {
        let text = if words.wants_help {
            HELP.into()
        } else {
            version(run)
        };
        config.command = Command::Print(text);
        return Ok(Invocation::Run { tape: None });
    }

    // The formats are read before any error is returned, but a wrong flag is reported ahead of a
    // wrong value.
    let run_result = read_run(&flags, run);
    if let Some(mistake) = &words.mistake {
        return Err(mistake.clone());
    }
    for flag in &words.flags {
        check_flag_belongs(&flag.name, subcommand)?;
    }
    run_result?;
    config.options = options(&flags)?;
    if run.as_claude {
        claude::adjust(&mut config.options)?;
    }
    config.notices = words.notices.clone();

    let operands: Vec<&str> = flags.words.iter().map(String::as_str).collect();
    config.command = match (subcommand, operands.as_slice()) {
        (None, [] | [_]) => Command::Run(run.clone()),
        (None, [_, extra, ..]) => {
            return Err(format!(
                "there is one prompt, and `{extra}` is an extra word: put the prompt in quotes, \
                 and commas in a list"
            ));
        }
        (Some("replay"), [tape]) => return Ok(Invocation::Replay((*tape).into())),
        (Some(subcommand), operands) => read_subcommand(subcommand, operands, &flags)?,
    };
    Ok(Invocation::Run {
        tape: last(&flags.record),
    })
}

fn version(run: &Run) -> String {
    if run.as_claude {
        // The SDKs read a leading x.y.z.
        format!("{} (bingo {VERSION})\n", claude::VERSION)
    } else {
        format!("bingo {VERSION}\n")
    }
}

/// Refuses a flag that would have no effect with this subcommand, or with none.
fn check_flag_belongs(flag: &str, subcommand: Option<&str>) -> Result<(), String> {
    if let Some(&(_, owner)) = SUBCOMMAND_FLAGS.iter().find(|(name, _)| *name == flag)
        && subcommand != Some(owner)
        && (flag, subcommand) != ("--json", Some("auth"))
    {
        return Err(format!(
            "{flag} belongs to `bingo {owner}`, where {owner} is the first word"
        ));
    }
    if let Some(subcommand) = subcommand
        && RUN_FLAGS.contains(&flag)
    {
        return Err(format!(
            "`bingo {subcommand}` does not take {flag}; for the prompt \"{subcommand}\", put a \
             flag before it"
        ));
    }
    Ok(())
}

/// A well-formed `replay` does not come here, since it is no command of the core's.
fn read_subcommand(subcommand: &str, operands: &[&str], flags: &Flags) -> Result<Command, String> {
    match (subcommand, operands) {
        ("serve", []) if flags.stdio => Ok(Command::Serve),
        ("serve", []) => Err("serve needs a transport: --stdio is the one there is".into()),
        ("sessions", _) => read_sessions(operands, flags),
        ("acp", []) => Ok(Command::Acp),
        ("mcp", _) => read_mcp(operands),
        ("auth", ["status"]) => Ok(Command::AuthStatus),
        ("auth", _) => Err("`auth` takes only status: a key comes from the environment".into()),
        ("config", []) => Ok(Command::ShowSettings),
        ("trust", []) if flags.user => {
            let mut trust = TrustUser::default();
            trust.revoke = flags.revoke;
            Ok(Command::TrustUser(trust))
        }
        ("trust", []) => Ok(Command::Trust {
            revoke: flags.revoke,
        }),
        ("schema", []) => Ok(Command::Print(bingo_core::RPC_SCHEMA.into())),
        ("replay", _) => Err("`bingo replay` takes one tape, made by --record FILE".into()),
        _ => Err(format!(
            "`bingo {subcommand}` takes no word such as `{}`",
            operands.join(" ")
        )),
    }
}

fn read_mcp(operands: &[&str]) -> Result<Command, String> {
    let mut server = NamedServer::default();
    server.name = operands.last().copied().unwrap_or_default().into();
    match operands {
        [] | ["list"] => Ok(Command::ListServers),
        ["login", _] => Ok(Command::LogIn(server)),
        ["logout", _] => Ok(Command::LogOut(server)),
        _ => Err("`bingo mcp` takes list, login NAME or logout NAME".into()),
    }
}

fn read_sessions(operands: &[&str], flags: &Flags) -> Result<Command, String> {
    const USAGE: &str = "`bingo sessions` takes list, show ID, diff ID, undo ID, delete ID, or prune --older-than AGE";
    let json = flags.json;
    let stored = |name: &str| {
        let mut session = StoredSession::default();
        session.name = name.into();
        session
    };
    match (operands, last(&flags.older_than)) {
        ([] | ["list"], None) => Ok(Command::ListSessions { json }),
        (&["show", name], None) => Ok(Command::ShowSession {
            name: name.into(),
            json,
        }),
        (&["diff", name], None) if !json => Ok(Command::DiffSession(stored(name))),
        (&["undo", name], None) if !json => Ok(Command::UndoSession(stored(name))),
        (&["delete", name], None) => Ok(Command::DeleteSession { name: name.into() }),
        (["prune"], Some(age)) => Ok(Command::PruneSessions {
            older_than_ms: age_ms(&age)?,
        }),
        _ => Err(USAGE.into()),
    }
}
