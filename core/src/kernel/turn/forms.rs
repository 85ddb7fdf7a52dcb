//! Puts MCP servers' forms to the client, as questions of the turn whose call they belong to.
//!
//! No rule, mode or hook can answer one. The root's turn also takes those whose call is not known.

use crate::frame::{Answer, Event, Interaction, Question, Withdrawal};
use crate::kernel::context::Cx;
use crate::mcp::FormId;
use crate::prelude::*;

/// Those that the client has been asked, by the ids of their interactions.
#[derive(Default)]
pub(super) struct Forms(BTreeMap<String, FormId>);

impl Forms {
    /// Asks the new ones, and withdraws those that no longer wait.
    pub(super) fn follow(&mut self, cx: &mut Cx) {
        let (own, is_root) = (cx.scheduler.owner, cx.role.is_root());
        let waiting = cx
            .tree
            .servers
            .forms()
            .filter(|(_, session, _)| session.map_or(is_root, |it| it == own));
        let waiting = Vec::from_iter(waiting);
        for (id, _) in self
            .0
            .extract_if(.., |_, asked| waiting.iter().all(|it| it.0 != *asked))
        {
            cx.log.emit(Event::InteractionCancelled {
                id,
                reason: Withdrawal::Expired,
            });
        }
        for (form_id, _, form) in waiting {
            if self.0.values().any(|asked| *asked == form_id) {
                continue;
            }
            let id = cx.log.name("q");
            let interaction = Box::new(Interaction {
                turn: Some(cx.log.turn()),
                ..Interaction::new(
                    id.clone(),
                    cx.log.id(),
                    cx.scheduler.now,
                    Question::Form(form.clone()),
                )
            });
            cx.log.emit(Event::InteractionOpened { interaction });
            self.0.insert(id, form_id);
        }
    }

    /// Gives the answer back if it is not for a form.
    pub(super) fn answer(
        &mut self,
        cx: &mut Cx,
        interaction: &str,
        answer: Answer,
    ) -> Option<Answer> {
        let Some(form) = self.0.remove(interaction) else {
            return Some(answer);
        };
        cx.tree.answer_form(cx.scheduler, &form, answer);
        None
    }

    /// For a turn that is ending. The servers are told when their calls are cancelled.
    pub(super) fn withdraw(&mut self, cx: &mut Cx, reason: Withdrawal) {
        for id in core::mem::take(&mut self.0).into_keys() {
            cx.log.emit(Event::InteractionCancelled { id, reason });
        }
    }
}
