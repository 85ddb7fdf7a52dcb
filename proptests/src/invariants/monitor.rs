//! The checks that are made at the moment of an effect.

use std::collections::{BTreeMap, BTreeSet};

use bingo_core::io::Op;

use crate::disk::{DENIED, PRIVATE};
use crate::model::random::{BROKEN, marks};
use crate::model::{Request, Step};
use crate::{Fault, JOURNALS, Plan, Run};

#[derive(Default)]
pub(crate) struct Monitor {
    /// The kind of write that fails from now on.
    pub armed: Option<Fault>,
    performed: BTreeSet<String>,
    /// The last request of each conversation, by how it begins: its system prompt and tools, and
    /// its pieces.
    conversations: BTreeMap<String, (u64, Vec<String>)>,
    has_refused_image: bool,
}

impl Monitor {
    /// No effect that changes the world happens without leave, nor before its journal entry, nor
    /// twice.
    pub(crate) fn observe(&mut self, plan: &Plan, run: &mut Run, op: &Op) {
        let mode = plan.options.permission_mode.as_deref().unwrap_or("default");
        let (allows, denies) = (
            !plan.options.allowed_tools.is_empty(),
            !plan.options.disallowed_tools.is_empty(),
        );
        let (text, is_free, is_denied) = match op {
            Op::Spawn(spawn) if !spawn.piped => {
                let command = spawn.argv.last().map_or("", |word| word.as_str());
                run.spawned.push(command.into());
                assert_eq!(
                    spawn.sandbox.is_some(),
                    plan.options.sandbox.is_some(),
                    "a command ran outside the sandbox"
                );
                assert!(
                    spawn.unset.iter().any(|name| name == "ANTHROPIC_API_KEY"),
                    "a command can see the key"
                );
                let by_rule = allows && command.starts_with("touch") && !command.contains("rm");
                (
                    command.into(),
                    by_rule || spawn.sandbox.is_some() && mode != "plan",
                    denies && command.contains("rm mark"),
                )
            }
            Op::Replace { path, bytes, .. } => {
                run.written.push(path.clone());
                let is_plain = path.starts_with("/project/")
                    && !path.contains("/.git/")
                    && !path.contains("/link/");
                (
                    String::from_utf8_lossy(bytes).into_owned(),
                    mode == "acceptEdits" && is_plain,
                    denies && path.contains("/secret/"),
                )
            }
            Op::Feed { bytes, .. } if bytes.windows(10).any(|word| word == b"tools/call") => {
                (String::from_utf8_lossy(bytes).into_owned(), allows, false)
            }
            Op::Http(http) if http.url.as_str().contains("mcp.test") => (
                String::from_utf8_lossy(&http.body).into_owned(),
                allows,
                false,
            ),
            Op::Append { bytes, sync, .. } => {
                return assert!(
                    *sync || !String::from_utf8_lossy(bytes).contains(r#""type":"turnCompleted""#),
                    "a turn ended without a sync"
                );
            }
            _ => return,
        };
        assert!(!text.contains(BROKEN), "a call from a broken reply ran");
        // An edit puts its mark in front of the earlier ones.
        let Some(mark) = marks(&text).next() else {
            return;
        };
        let is_blocked = plan.has_hook("hook-block") || plan.has_hook("hook-hang");
        assert!(!is_denied && !is_blocked, "{text} ran though it was denied");
        let by_default = (is_free || mode == "bypassPermissions" || plan.has_hook("hook-allow"))
            && !plan.has_hook("hook-ask");
        // A person's "always" covers the same file or tool from then on.
        let by_session_rule = plan.surface == crate::Surface::Terminal
            && !matches!(op, Op::Spawn(_))
            && has_session_rules(run);
        assert!(
            by_default || by_session_rule || run.client.allowed.contains(mark),
            "{text} ran without leave"
        );
        let mut journals = run
            .disk
            .files
            .iter()
            .filter(|(path, _)| path.starts_with(JOURNALS))
            .map(|(_, bytes)| String::from_utf8_lossy(bytes));
        let is_journaled = journals.any(|journal| {
            journal
                .lines()
                .any(|line| line.contains(mark) && line.contains(r#""status":"running""#))
        });
        assert!(
            is_journaled || plan.options.no_session_persistence,
            "{text} ran before its start was journaled"
        );
        assert!(self.performed.insert(mark.into()), "{text} ran twice");
        assert!(
            run.fault != Some(Fault::JournalFails),
            "{text} ran after the journal failed"
        );
    }

    pub(crate) fn observe_step(&mut self, step: &Step) {
        self.has_refused_image |=
            matches!(step, Step::Refuse { message, .. } if message.contains("image"));
    }

    /// Every request is one that the API would accept, and extends the last one of its
    /// conversation.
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
        let has = |words: &str| request.pieces.iter().any(|piece| piece.contains(words));
        assert!(
            !has(DENIED) || plan.options.disallowed_tools.is_empty(),
            "a denied file reached the model"
        );
        let is_open = plan.options.permission_mode.as_deref() == Some("bypassPermissions")
            || plan.has_hook("hook-allow");
        let is_news = !run.requests.is_empty()
            && !run
                .requests
                .iter()
                .any(|earlier| earlier.pieces.iter().any(|piece| piece.contains(PRIVATE)));
        let has_permission = || is_open || run.client.has_allowed_any || has_session_rules(run);
        assert!(
            !has(PRIVATE) || !is_news || has_permission(),
            "a file outside the project was read without leave"
        );
        let is_summary = |piece: &String| piece.contains("A summary of the earlier part");
        let start = request
            .pieces
            .iter()
            .take(1 + usize::from(request.pieces.first().is_some_and(is_summary)))
            .cloned()
            .collect::<String>();
        let prefix = request.prefix_hash;
        let earlier = self
            .conversations
            .insert(start.clone(), (prefix, request.pieces.clone()));
        let is_own_start =
            start.contains("summary ") == start.contains("A summary") && !request.tools.is_empty();
        // A session that is reopened after a failed write lacks what was not written.
        let is_whole = !self.has_refused_image && run.fault != Some(Fault::JournalFails);
        if let Some((earlier_prefix, pieces)) = earlier.filter(|_| is_own_start && is_whole) {
            assert!(
                request.pieces.starts_with(&pieces),
                "a request does not extend the last:\n{pieces:#?}\n{:#?}",
                request.pieces
            );
            assert!(
                prefix == earlier_prefix || !plan.options.mcp_config.is_empty(),
                "the system prompt or the tools changed"
            );
        }
    }
}

fn has_session_rules(run: &Run) -> bool {
    run.disk
        .files
        .values()
        .any(|bytes| String::from_utf8_lossy(bytes).contains("allowSession"))
}
