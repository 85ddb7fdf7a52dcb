//! Closes a turn that died with its process.

use crate::frame::{
    Body, Code, Error, Event, Item, Status, ToolOutput, TurnOrigin, TurnStatus, Withdrawal,
};
use crate::kernel::index::{Index, open_items};
use crate::kernel::log::Log;
use crate::prelude::*;

const UNKNOWN: &str = "bingo was stopped while this call ran, so its outcome is unknown. It has not been run again: \
    check its effects first.";
const NOT_RUN: &str = "This call was not run: bingo was stopped before it began.";

/// Finishes, with frames, whatever the journal's last writer left open.
pub(crate) fn close_lost_turn(log: &mut Log, index: &mut Index) {
    // A prompt is journaled first, then its leaving the queue, and then the start of its turn.
    if let Some(Item {
        id,
        turn: Some(turn),
        intent,
        ..
    }) = log
        .state
        .items
        .last()
        .filter(|_| index.owes_a_turn)
        .cloned()
    {
        if log
            .state
            .queue
            .first()
            .is_some_and(|entry| Some(&entry.intent) == intent.as_ref())
        {
            let rest = log.state.queue[1..].to_vec();
            super::queue::set_queue(log, index, rest);
        }
        log.emit(Event::TurnStarted {
            turn,
            inputs: vec![id],
            origin: TurnOrigin::Submit,
        });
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
            *output = Some(ToolOutput::error(if item.status == Status::Running {
                UNKNOWN
            } else {
                NOT_RUN
            }));
        }
        log.complete(item, Status::Interrupted);
    }
    let error = Error::new(
        Code::TurnLost,
        "the process that ran this turn ended before the turn did",
    );
    log.emit(Event::TurnCompleted {
        turn: turn.id,
        status: TurnStatus::Failed { error },
        usage: turn.usage,
    });
}
