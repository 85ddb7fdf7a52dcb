//! Closes a turn that died with its process.
//!
//! A journal is only appended to, so whatever its last writer left open is finished with frames of
//! its own. After that the session is like any other whose last turn failed.

use crate::frame::{
    Body, Code, Error, Event, Item, KernelConfig, Status, ToolOutput, TurnOrigin, TurnStatus,
    Withdrawal,
};
use crate::kernel::index::{Index, open_items};
use crate::kernel::log::Log;
use crate::kernel::queue;
use crate::prelude::*;

const OUTCOME_UNKNOWN: &str = "bingo was stopped while this call ran, so its outcome is unknown. \
    It has not been run again: check its effects first.";
const NOT_RUN: &str = "This call was not run: bingo was stopped before it began.";

/// Ends the tasks that were running too. `lines` has each open item's, by its id.
pub(crate) fn close_lost_turn(log: &mut Log, index: &mut Index, lines: &BTreeMap<String, Vec<u8>>) {
    for task in log.state.tasks.clone() {
        let end = task.cut_off();
        index.observe_end(&end);
        log.emit(Event::TaskEnded(Box::new(end)));
    }
    // A prompt is journaled first, then its leaving the queue, and then the start of its turn.
    if let Some(intent) = log.state.items.last().and_then(|it| it.intent.clone()) {
        queue::remove(log, index, &intent);
    }
    if index.owes_a_turn {
        start_owed_turn(log);
    }
    let Some(turn) = log.state.turn.clone() else {
        return;
    };
    for interaction in log.state.interactions.clone() {
        log.emit(Event::InteractionCancelled {
            id: interaction.id,
            reason: Withdrawal::SessionClosed,
        });
    }
    for mut item in open_items(&log.state) {
        if let Body::ToolCall { output, .. } = &mut item.body {
            // A call's start is journaled before it runs, so its status can be believed.
            let text = match item.status {
                Status::Running => OUTCOME_UNKNOWN,
                _ => NOT_RUN,
            };
            *output = Some(ToolOutput::error(text));
        }
        let line = lines.get(&item.id).map_or(&[][..], Vec::as_slice);
        log.complete_stored(item, Status::Interrupted, line);
    }
    if log.state.displaced_model().is_some() {
        // The summary has the model that this run goes on with.
        let model = log.state.summary.model.clone();
        log.configure(KernelConfig {
            usual_model: model.clone(),
            model,
            ..KernelConfig::default()
        });
    }
    let message = "the process that ran this turn ended before the turn did";
    let error = Error::new(Code::TurnLost, message);
    log.emit(Event::TurnCompleted {
        turn: turn.id,
        status: TurnStatus::Failed { error },
        usage: turn.usage,
        cost_usd: None,
        models: BTreeMap::new(),
    });
}

fn start_owed_turn(log: &mut Log) {
    let Some(Item {
        id,
        turn: Some(turn),
        ..
    }) = log.state.items.last().cloned()
    else {
        return;
    };
    log.emit(Event::TurnStarted {
        turn,
        inputs: vec![id],
        origin: TurnOrigin::Submit,
    });
}
