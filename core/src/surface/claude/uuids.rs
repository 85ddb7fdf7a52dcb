//! The `uuid` of each message. It follows from the item alone, so a line, its transcript's entry
//! and a later run all agree, and nothing has to map one to the other.

use crate::frame::{Body, Item};
use crate::journal::id_of;
use crate::prelude::*;

/// The key of an item's `meta` for a `uuid` that it was given: by a transcript, or at random as a
/// prompt.
pub(crate) const ENTRY: &str = "entry";
/// The same for a call's result.
pub(super) const RESULT_ENTRY: &str = "resultEntry";

/// `subagent` is the id of the item's session if that is one, and otherwise empty. So a fork's
/// messages keep the ids that they had.
pub(super) fn of_item(subagent: &str, item: &Item) -> String {
    let given = given_to(item);
    given.map_or_else(|| derive(subagent, item, "item"), String::from)
}

/// A host's own is in the label of its prompt.
pub(super) fn given_to(item: &Item) -> Option<&str> {
    item.meta["uuid"].as_str().or(item.meta[ENTRY].as_str())
}

pub(super) fn of_result(subagent: &str, call: &Item) -> String {
    let given = call.meta[RESULT_ENTRY].as_str();
    given.map_or_else(|| derive(subagent, call, "result"), String::from)
}

pub(super) fn is_prompt_with(item: &Item, uuid: &str) -> bool {
    matches!(item.body, Body::User { .. }) && of_item("", item) == uuid
}

/// Items of two sessions may have the same id and time, so what the model wrote goes in too.
fn derive(subagent: &str, item: &Item, side: &str) -> String {
    let written = match &item.body {
        Body::Assistant { text } | Body::Reasoning { text, .. } => text,
        Body::ToolCall { call_id, .. } => call_id,
        _ => "",
    };
    let (id, time) = (&item.id, item.started_at.0);
    id_of(&format!("{side} {subagent} {id} {time} {written}"))
}
