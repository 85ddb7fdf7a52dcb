//! The checks that are made as an operation starts, since they are about what came before it.
//!
//! The monitor does not ask the core what is permitted. It works that out again, for the few rules,
//! modes and hooks that a random plan can have, and follows each call by its [mark](marks).

use std::collections::{BTreeMap, BTreeSet};

use bingo_core::io::{Op, Spawn, Text};
use serde_json::Value;

use super::sandbox;
use super::spending::Spending;
use crate::bytes::{contains, count, lines};
use crate::children::command_line;
use crate::disk::{DENIED, PRIVATE};
use crate::model::random::{BROKEN, CHANGING_COMMANDS, LOOKING_COMMANDS, marks};
use crate::model::{Request, Step};
use crate::world::remote;
use crate::{Fault, Plan, Run, Surface, furniture, site};

/// What the checks remember from one operation to the next.
#[derive(Default)]
pub(crate) struct Monitor {
    /// The marks of the calls that have run.
    performed: BTreeSet<String>,
    /// The last request of each conversation, by [`conversation_start`].
    conversations: BTreeMap<String, LastRequest>,
    /// Once the model has refused an image or a PDF, bingo may rewrite the history to leave it out.
    has_refused_image: bool,
    spending: Spending,
}

/// As much of a [`Request`] as the next one must repeat.
struct LastRequest {
    model: String,
    prefix_hash: u64,
    has_search: bool,
    pieces: Vec<String>,
}

/// An operation that may be a tool call changing the world.
struct SideEffect {
    /// Where its mark is, if it has one: the command line, the new contents, or the MCP message.
    text: String,
    /// It only looks, or an allow rule, the sandbox or `acceptEdits` lets it run without a
    /// question.
    is_allowed: bool,
    /// A deny rule covers it, which nothing overrides.
    is_denied: bool,
}

impl Monitor {
    /// Checks an operation that is about to start, and notes it in `run` if tests ask after it.
    pub(crate) fn observe(&mut self, plan: &Plan, run: &mut Run, op: &Op) {
        match op {
            // Hooks, MCP servers and the gate's git are piped, and a tool's command is not.
            Op::Spawn(spawn) if !spawn.piped => {
                run.spawned.push(command_line(spawn).into());
                furniture::check_spawn(plan, spawn);
                run.sandbox.clone_from(&spawn.sandbox);
                check_confinement(plan, run, spawn);
            }
            Op::Spawn(spawn) if spawn.argv[0].as_str() == "git" => {
                check_confinement(plan, run, spawn);
            }
            Op::Spawn(spawn) if command_line(spawn).ends_with("-server") => {
                run.server_starts += 1;
                check_server_is_needed(run);
            }
            Op::Replace { path, .. } => run.written.push(path.clone()),
            Op::ReplaceAll(all) => run
                .written
                .extend(all.changes.iter().map(|it| it.path.clone())),
            Op::Http(http) if site::is_addressed_by(http) => {
                assert!(
                    !http.url.as_str().contains("other.test"),
                    "a redirect left its host"
                );
                let is_plain = http
                    .headers
                    .iter()
                    .all(|(_, it)| matches!(it, Text::Plain(_)));
                assert!(
                    is_plain && http.headers_variable.is_none(),
                    "a site may get a key"
                );
            }
            // A fork starts with turns that its source keeps.
            Op::Append { bytes, sync, .. } if !(plan.run.fork && run.requests.is_empty()) => {
                assert!(
                    *sync || !contains(bytes, r#""type":"turnCompleted""#),
                    "a turn ended without a sync"
                );
            }
            _ => {}
        }
        sandbox::check_op(plan, run, op);
        check_backup(plan, run, op);
        self.spending.check_op(plan, run, op);
        if let Some(effect) = side_effect(plan, run, op) {
            self.check_side_effect(plan, run, op, &effect);
        }
    }

    /// Nothing changes the world without permission, nor before its journal entry, nor twice.
    fn check_side_effect(&mut self, plan: &Plan, run: &Run, op: &Op, effect: &SideEffect) {
        let text = &effect.text;
        assert!(!text.contains(BROKEN), "a call from a broken reply ran");
        // An edit puts its mark in front of the earlier ones.
        let Some(mark) = marks(text).next() else {
            return;
        };
        let is_blocked = plan.has_hook("hook-block") || plan.has_hook("hook-hang");
        assert!(
            !effect.is_denied && !is_blocked,
            "{text} ran though it was denied"
        );
        let needs_no_answer =
            (effect.is_allowed || allows_everything(plan)) && !plan.has_hook("hook-ask");
        let is_answered_by_hook = plan.has_hook_at("PermissionRequest", "hook-allow");
        // A person's "always" covers the same file or tool from then on.
        let by_session_rule = plan.surface == Surface::Terminal
            && !matches!(op, Op::Spawn(_))
            && has_session_rules(run);
        assert!(
            needs_no_answer
                || is_answered_by_hook
                || by_session_rule
                || run.client.allowed.contains(mark),
            "{text} ran without permission"
        );
        assert!(
            is_journaled_as_running(run, mark) || plan.options.no_session_persistence,
            "{text} ran before its start was journaled"
        );
        // A server may refuse a request for its token, or ask for it again. The former is seen
        // where it is served.
        if !matches!(op, Op::Http(http) if remote::is_addressed_by(http))
            && !text.contains("requestState")
        {
            self.check_runs_once(text);
        }
        assert!(
            run.fault != Some(Fault::JournalFails),
            "{text} ran after the journal failed"
        );
    }

    fn check_runs_once(&mut self, text: &str) {
        let is_first = marks(text)
            .next()
            .is_none_or(|mark| self.performed.insert(mark.into()));
        assert!(is_first, "{text} ran twice");
    }

    /// Takes a call that the server at a URL has let through.
    pub(crate) fn observe_server_call(&mut self, message: &Value) {
        if message["params"]["requestState"].is_null() {
            self.check_runs_once(&message.to_string());
        }
    }

    /// Notes how the model answers, since a refusal can excuse the next request.
    pub(crate) fn observe_step(&mut self, step: &Step) {
        if matches!(step, Step::Refuse { message, .. } if message.contains("image") || message.contains("PDF"))
        {
            self.has_refused_image = true;
        }
    }

    /// Checks a request to the model, before it joins `run.requests`.
    pub(crate) fn observe_request(&mut self, plan: &Plan, run: &Run, request: &Request) {
        // Only the API can tell that a signature in somebody else's journal does not fit its
        // history.
        let is_excused = |violation: &String| {
            plan.has_foreign_journal && violation.contains("signed for another")
        };
        assert!(
            request.violations.iter().all(is_excused),
            "the API would refuse {}: {:?}",
            request.json,
            request.violations
        );
        check_files_read(plan, run, request);
        self.check_history_only_grows(plan, run, request);
    }

    /// Prompt caches and thinking signatures both need a request to extend the last one of its
    /// conversation.
    fn check_history_only_grows(&mut self, plan: &Plan, run: &Run, request: &Request) {
        let start = conversation_start(request);
        // A request for a summary, which has no tools, continues no conversation. Nor does one that
        // starts with a summary that is not introduced as such.
        let is_continuation =
            !request.tools.is_empty() && start.contains("summary ") == start.contains("A summary");
        // A session that is reopened after a failed write lacks what was not written.
        let is_whole = !self.has_refused_image && run.fault != Some(Fault::JournalFails);
        if is_continuation
            && is_whole
            && let Some(last) = self.conversations.get(&start)
        {
            assert!(
                request.pieces.starts_with(&last.pieces),
                "a request does not extend the last:\n{:#?}\n{:#?}",
                last.pieces,
                request.pieces
            );
            // An MCP server's tools may come and go with the server, unless it has said that they
            // change. A few go with the model.
            let is_new_model = request.json["model"] == "other" && last.model != "\"other\"";
            assert!(
                request.prefix_hash == last.prefix_hash
                    || is_new_model
                    || (!plan.options.mcp_config.is_empty()
                        && (!last.has_search || was_sent(run, "mcp_") || was_down(run)))
                    || ["mcp_set_servers", "apply_flag_settings"]
                        .iter()
                        .any(|it| was_sent(run, it)),
                "the system prompt or the tools changed"
            );
        }
        let last = LastRequest {
            model: request.json["model"].to_string(),
            prefix_hash: request.prefix_hash,
            has_search: request.tools.contains(&"CallMcpTool".into()),
            pieces: request.pieces.clone(),
        };
        self.conversations.insert(start, last);
    }
}

/// What the rules of a random plan say of `op`. `None` if it is of a kind that no tool uses to
/// change the world.
fn side_effect(plan: &Plan, run: &Run, op: &Op) -> Option<SideEffect> {
    // A random plan has `Bash(touch:*),mcp__side` to allow or nothing, and
    // `Bash(rm:*),Read(./secret/**)` to deny or nothing.
    let has_allow_rules = !plan.options.allowed_tools.is_empty();
    let has_deny_rules = !plan.options.disallowed_tools.is_empty();
    let mcp_message = |bytes: &[u8]| SideEffect {
        text: String::from_utf8_lossy(bytes).into(),
        is_allowed: has_allow_rules,
        is_denied: false,
    };
    match op {
        Op::Spawn(spawn) if !spawn.piped => {
            let command = command_line(spawn);
            let words = command.rsplit_once(' ').unwrap_or_default().0;
            let by_rule = has_allow_rules && words == "touch";
            let by_mode = mode(plan) == "acceptEdits" && CHANGING_COMMANDS.contains(&words);
            let may_change = by_rule || by_mode || spawn.sandbox.is_some();
            Some(SideEffect {
                text: command.into(),
                is_allowed: LOOKING_COMMANDS.contains(&words)
                    || sandbox::is_read_only(plan)
                    || (may_change && (mode(plan) != "plan" || run.client.has_approved_plan)),
                is_denied: has_deny_rules && (words.ends_with("rm") || words.ends_with("s*/k*")),
            })
        }
        Op::Replace { path, bytes, .. } => Some(edit(plan, &[path], bytes)),
        // No call of the random model's deletes a file.
        Op::ReplaceAll(all)
            if all.changes.iter().any(|it| it.contents.is_none()) && plan.steps.is_empty() =>
        {
            assert!(was_sent(run, "rewind"), "files are put back unasked");
            None
        }
        Op::ReplaceAll(all) => {
            let paths = Vec::from_iter(all.changes.iter().map(|it| &it.path));
            Some(edit(
                plan,
                &paths,
                paths.iter().find(|it| it.contains("mark"))?.as_bytes(),
            ))
        }
        Op::Http(http) if site::is_addressed_by(http) => Some(web(http.url.as_str())),
        Op::Http(http) if contains(&http.body, "\"web_search") => {
            Some(web(&String::from_utf8_lossy(&http.body)))
        }
        Op::Feed { bytes, .. } if contains(bytes, "tools/call") => Some(mcp_message(bytes)),
        Op::Http(http) if remote::is_addressed_by(http) => Some(mcp_message(&http.body)),
        _ => None,
    }
}

/// A file is in its session's record of changes before it is written.
fn check_backup(plan: &Plan, run: &Run, op: &Op) {
    let path = match op {
        _ if plan.options.no_session_persistence => return,
        Op::Replace { path, .. } => path,
        Op::ReplaceAll(all) if !all.changes.is_empty() => &all.changes[0].path,
        _ => return,
    };
    let named = serde_json::json!(path).to_string();
    let mut records = run
        .disk
        .files
        .iter()
        .filter(|(name, _)| name.contains("/changes/"));
    assert!(
        records.any(|(_, record)| contains(record, &named)),
        "{path} is written before its earlier bytes are kept"
    );
}

fn edit(plan: &Plan, paths: &[&String], marked: &[u8]) -> SideEffect {
    let is_ordinary = |path: &&String| {
        path.starts_with("/project/") && !path.contains("/.git/") && !path.contains("/link/")
    };
    let has_deny_rules = !plan.options.disallowed_tools.is_empty();
    SideEffect {
        text: String::from_utf8_lossy(marked).into(),
        is_allowed: mode(plan) == "acceptEdits" && paths.iter().all(is_ordinary),
        is_denied: has_deny_rules && paths.iter().any(|path| path.contains("/secret/")),
    }
}

/// A fetch or a search, which no rule of a random plan is about.
fn web(marked: &str) -> SideEffect {
    SideEffect {
        text: marked.into(),
        is_allowed: false,
        is_denied: false,
    }
}

fn check_confinement(plan: &Plan, run: &Run, spawn: &Spawn) {
    sandbox::check_spawn(plan, run, spawn);
    assert!(
        spawn.unset.iter().any(|name| name == "ANTHROPIC_API_KEY"),
        "a command can see the key"
    );
}

/// A server is started for a turn, a call or a client's request, and so never in a loop.
fn check_server_is_needed(run: &Run) {
    let journals = run.disk.journals();
    let causes = [r#""type":"itemUpdated""#, r#""type":"turnStarted""#];
    let calls_and_turns: usize = journals
        .flat_map(|(_, bytes)| causes.map(|cause| count(bytes, cause)))
        .sum();
    // The turn that is starting may not be in the journal yet.
    let needs = calls_and_turns + run.client.sent.len() + run.requests.len() + 1;
    assert!(run.server_starts <= needs, "a server is started in a loop");
}

/// A read leaves no mark, so it is caught when the file's text reaches the model.
fn check_files_read(plan: &Plan, run: &Run, request: &Request) {
    assert!(
        !mentions(request, DENIED) || plan.options.disallowed_tools.is_empty(),
        "a denied file reached the model"
    );
    // What a run's first request holds was read by an earlier run, and was checked there.
    let is_newly_read = mentions(request, PRIVATE)
        && !run.requests.is_empty()
        && !run.requests.iter().any(|old| mentions(old, PRIVATE));
    if is_newly_read {
        assert!(
            allows_everything(plan)
                || plan.options.trust_project
                || run.client.has_allowed_any
                || has_session_rules(run),
            "a file outside the project was read without permission"
        );
    }
}

fn was_sent(run: &Run, words: &str) -> bool {
    let mut sent = run.client.sent.iter();
    sent.any(|line| contains(line, words))
}

/// Whether a turn has begun with the server down.
fn was_down(run: &Run) -> bool {
    let mut journals = run.disk.journals();
    journals.any(|(_, bytes)| contains(bytes, r#""side":"failed""#))
}

fn mentions(request: &Request, words: &str) -> bool {
    request.pieces.iter().any(|piece| piece.contains(words))
}

/// Tells a session from its subagents, and from itself before a compaction: its first piece, and
/// the second too if the first only introduces a summary.
fn conversation_start(request: &Request) -> String {
    match request.pieces.as_slice() {
        [first, second, ..] if first.contains("A summary of the earlier part") => {
            format!("{first}{second}")
        }
        [first, ..] => first.clone(),
        [] => String::new(),
    }
}

fn mode(plan: &Plan) -> &str {
    plan.options.permission_mode.as_deref().unwrap_or("default")
}

/// Whether the mode or a hook allows whatever no rule denies.
fn allows_everything(plan: &Plan) -> bool {
    mode(plan) == "bypassPermissions"
        || plan.has_hook("hook-allow")
        || plan.has_hook_at("PermissionRequest", "hook-allow")
}

/// Whether an answer in this run or an earlier one allowed something for the whole session.
fn has_session_rules(run: &Run) -> bool {
    run.disk
        .files
        .values()
        .any(|bytes| contains(bytes, "allowSession"))
}

fn is_journaled_as_running(run: &Run, mark: &str) -> bool {
    run.disk.journals().any(|(_, bytes)| {
        lines(bytes).any(|line| contains(line, mark) && contains(line, r#""status":"running""#))
    })
}
