//! The first frames of a session that has been created or reopened.

use super::{ROOT, import};
use crate::frame::{Event, KernelConfig, Level, SessionState, Summary};
use crate::io::{Op, Time};
use crate::kernel::context::Role;
use crate::kernel::log::Log;
use crate::kernel::message::{Open, Output, Reply, Ticket};
use crate::kernel::session::Session;
use crate::kernel::session::recovery::close_lost_turn;
use crate::kernel::store::open::OpenedSession;
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler};

/// Takes the journal out of `opened`, mends its end, and answers the request `ticket`.
pub(super) fn start(
    scheduler: &mut Scheduler,
    ticket: Ticket,
    opened: &mut OpenedSession,
) -> Session {
    let summary = summary(opened, scheduler.now);
    let mut loaded = core::mem::take(&mut opened.loaded);
    let is_new = loaded.is_empty();
    let old_cwd = loaded.state.summary.cwd.clone();
    let storage = core::mem::take(&mut opened.storage);
    let mut log = Log::new(loaded.state, storage, loaded.unwritten, scheduler.now);
    log.prompts = loaded.prompts;
    if let Some(length) = loaded.good_length {
        let owner = Owner::Session {
            tree: ticket,
            session: ROOT,
        };
        scheduler.acting_as(owner, |scheduler| {
            log.prepare(scheduler, |path| Op::Truncate { path, length });
        });
    }
    log.emit(Event::SessionUpdated {
        summary: Box::new(summary.clone()),
    });
    close_lost_turn(&mut log, &mut loaded.index, &loaded.open_lines);
    import::apply(&mut log, &mut loaded.index, &mut opened.compared);
    record_choices(&mut log, &opened.open);

    // A new session's snapshot comes before its first frame, and a reopened one's after its lost
    // turn has been closed. Only a client that stays has a use for the items.
    let snapshot = if !is_new && opened.open.is_served {
        log.state.clone()
    } else {
        SessionState {
            summary: summary.clone(),
            config: log.state.config.clone(),
            ..SessionState::default()
        }
    };
    if is_new {
        log.send_first(Output::Created(Box::new(summary)));
    } else if old_cwd != summary.cwd {
        let cwd = summary.cwd;
        let text = format!("this session was in {old_cwd}, and now works in {cwd}");
        log.notice(Level::Warn, "DIRECTORY_CHANGED", text);
    }
    log.send_first(Output::Reply(ticket, Ok(Reply::Opened(Box::new(snapshot)))));
    if loaded.unknown > 0 {
        let text = format!(
            "a later bingo wrote {} of this session's entries. They are kept, but this one passes \
            over what it does not know in them",
            loaded.unknown
        );
        log.notice(Level::Warn, "LATER_RELEASE", text);
    }
    for (code, text) in &opened.profile.notices {
        log.notice(Level::Warn, code, text);
    }
    let mut session = Session::new(log, loaded.index, Role::default());
    if opened.open.is_served {
        session.run_queue();
    }
    session
}

/// What the session was, with what this run has changed.
fn summary(opened: &OpenedSession, now: Time) -> Summary {
    let mut summary = opened.loaded.state.summary.clone();
    if opened.open.title.is_some() {
        summary.title.clone_from(&opened.open.title);
    }
    summary.cwd.clone_from(&opened.policy.cwd);
    summary.provider = Some(opened.profile.choice.name.clone());
    summary.model = Some(opened.profile.choice.model.clone());
    if opened.loaded.is_empty() || opened.open.fork.is_some() {
        summary.created_at = now;
    }
    summary.updated_at = now;
    summary
}

/// The prefix is built at the first turn, which may be in a later run. So what was asked of it is
/// journaled now.
fn record_choices(log: &mut Log, open: &Open) {
    let mut choices = KernelConfig {
        chosen_tools: open.options.tools.clone(),
        ..KernelConfig::default()
    };
    if open.is_served {
        choices.system_extra = open.options.append_system_prompt.clone();
    }
    if choices != KernelConfig::default() {
        log.configure(choices);
    }
}
