//! Changes how a model is asked, when its server has said what it wants otherwise.
//!
//! What is learned holds for the rest of the run. Each lesson can be learned only once, or only
//! downwards, so a server that keeps complaining still ends the turn.

use super::request::Goal;
use crate::frame::{KernelConfig, Level, ToolSpec};
use crate::kernel::context::{Cx, Learned, TreeState};
use crate::kernel::index::open_items;
use crate::model::{Complaint, Demands, catalog};
use crate::prelude::*;

/// What is known of a model so far.
pub(super) fn learned<'a>(tree: &'a mut TreeState, model: &str) -> &'a mut Learned {
    let choice = &tree.profile.choice;
    tree.learned.entry(model.into()).or_insert_with(|| Learned {
        api: choice.api(),
        output_limit: catalog::find(model).output,
        demands: choice
            .endpoint()
            .map_or(Demands::default(), |it| it.demands(model)),
        refused_tools: Vec::new(),
    })
}

/// Says whether the next try will differ. `message` is the server's.
pub(super) fn adapt(
    cx: &mut Cx,
    model: &str,
    goal: &Goal,
    complaint: Complaint,
    message: &str,
) -> bool {
    let is_users_limit = cx.tree.profile.max_tokens.is_some() && matches!(goal, Goal::Reply);
    let next_api = cx
        .tree
        .profile
        .choice
        .endpoint()
        .and_then(|it| it.next_api());
    let learned = learned(cx.tree, model);
    let raise = |flag: &mut bool| !core::mem::replace(flag, true);
    match complaint {
        Complaint::OutputLimit(limit) if limit < learned.output_limit && !is_users_limit => {
            learned.output_limit = limit;
            true
        }
        Complaint::OutputLimit(_) => false,
        Complaint::UseResponses => {
            let next = next_api.unwrap_or(learned.api);
            core::mem::replace(&mut learned.api, next).name != next.name
        }
        Complaint::MissingReasoning => raise(&mut learned.demands.reasoning),
        Complaint::MissingSignature => raise(&mut learned.demands.signatures),
        Complaint::BadSignature => {
            learned.demands.signatures = true;
            disown_history(cx)
        }
        Complaint::Schema(index) => leave_tool_out(cx, model, index, message),
    }
}

/// Has the calls so far sent as if another model had made them.
fn disown_history(cx: &mut Cx) -> bool {
    let state = &cx.log.state;
    let model_from = Some(state.items.len() - open_items(state).len());
    let is_new = state.config.kernel.model_from != model_from;
    if is_new {
        cx.log.configure(KernelConfig {
            model_from,
            ..KernelConfig::default()
        });
    }
    is_new
}

/// Only a server's tool can be done without.
fn leave_tool_out(cx: &mut Cx, model: &str, index: Option<usize>, message: &str) -> bool {
    let refused = &mut learned(cx.tree, model).refused_tools;
    let offered = cx.log.state.config.kernel.tools.iter().flatten();
    let sent: Vec<&ToolSpec> = offered.filter(|it| !refused.contains(&it.name)).collect();
    let named = sent
        .iter()
        .find(|it| message.contains(&format!("'{}'", it.name)));
    let blamed = named.or_else(|| sent.get(index?));
    let Some(name) = blamed
        .map(|it| it.name.clone())
        .filter(|it| it.starts_with("mcp__"))
    else {
        return false;
    };
    let text =
        format!("{name} is left out of this run, since {model} refuses its schema: {message}");
    refused.push(name);
    cx.log.notice(Level::Warn, "TOOL_DROPPED", text);
    true
}
