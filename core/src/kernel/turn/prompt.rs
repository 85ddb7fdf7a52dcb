//! How a prompt enters the history: at the start of its own turn, or by steering a running one.

use super::Next;
use super::command::may_be_command;
use super::hooks::Moment;
use crate::frame::{Body, Event, Item, QueueEntry, Status};
use crate::hook::HookEvent;
use crate::kernel::context::Cx;
use crate::kernel::queue;
use crate::prelude::*;

/// Journals a prompt of the turn `turn`, and only then takes it out of the queue. So wherever the
/// process dies, it is in one of the two. Gives the id of its item.
pub(crate) fn record(cx: &mut Cx, turn: &str, intent: &str, (body, meta): (Body, Value)) -> String {
    let item = Item {
        turn: Some(turn.into()),
        intent: Some(intent.into()),
        meta,
        ..cx.log.item(body, Status::Pending)
    };
    let id = item.id.clone();
    // The model is sent only completed prompts, so one that may be refused or replaced stays open.
    let may_be_refused = cx.has_hooks(HookEvent::UserPromptSubmit.about(None));
    if cx.role.is_root() && (may_be_refused || may_be_command(&cx.tree.profile, &item)) {
        let item = Box::new(item);
        cx.log.emit(Event::ItemStarted { item });
    } else {
        cx.log.complete(item, Status::Completed);
    }
    queue::remove(cx.log, &mut cx.cache.index, intent);
    id
}

/// What a waiting prompt's item is made of.
pub(crate) fn of_entry(entry: &QueueEntry) -> (Body, Value) {
    let (parts, origin) = (entry.parts.clone(), entry.origin.clone());
    (Body::User { parts, origin }, entry.meta.clone())
}

/// Has the first steering prompt join the turn, through the hooks that any prompt must pass. A job
/// takes none, since its key stands for one prompt.
pub(super) fn steer(cx: &mut Cx) -> Option<Next> {
    let entry = cx.log.state.queue.iter().find(|it| it.steerable)?;
    let cause = cx.log.cause.as_ref();
    let is_unwatched = cause.is_some_and(|it| cx.cache.unwatched.contains(it));
    if is_unwatched || cx.log.prompts.running_job().is_some() {
        return None;
    }
    let (intent, prompt) = (entry.intent.clone(), of_entry(entry));
    cx.tree.backups.prompt = Some(record(cx, &cx.log.turn(), &intent, prompt));
    Some(Next::Hooks(Moment::Prompt))
}
