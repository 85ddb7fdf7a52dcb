//! The calls of one reply: reads side by side, the rest in order, and exactly one result each.

use crate::frame::{Answer, Body, Event, Item, Status, Withdrawal};
use crate::io::Id;
use crate::kernel::call::{Call, Tally};
use crate::kernel::context::Cx;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::{head, is_shallow};

const SIDE_BY_SIDE: usize = 10;

#[derive(Default)]
pub(crate) struct Batch {
    /// Those whose results have not been recorded.
    open: VecDeque<Call>,
    pub tally: Tally,
}

/// The input, or what the model is told in place of a result.
fn parse(arguments: &str, is_cut: bool) -> Result<Value, String> {
    match serde_json::from_str::<Value>(arguments) {
        _ if is_cut => {
            Err("This call was cut short by the output token limit, so it was not run. Do the work in smaller pieces."
                .into())
        }
        _ if matches!(arguments.trim(), "" | "null") => Ok(json!({})),
        Ok(input) if input.is_object() && is_shallow(&input) => Ok(input),
        Ok(_) => Err("The arguments must be a JSON object of at most 64 levels, so the call was not run.".into()),
        Err(error) => Err(format!(
            "The arguments are not valid JSON ({error}), so the call was not run. They began: {}",
            head(arguments, 200)
        )),
    }
}

impl Batch {
    pub(crate) fn add(
        &mut self,
        cx: &mut Cx,
        id: String,
        name: String,
        arguments: &str,
        meta: Value,
        is_cut: bool,
    ) {
        // Some servers send no id, and some the same one each time.
        let mut call_id = id;
        while call_id.is_empty() || !cx.cache.index.call_ids.insert(call_id.clone()) {
            call_id = format!("call_{:016x}", cx.scheduler.random.u64(..));
        }
        let (input, flaw) = parse(arguments, is_cut)
            .map_or_else(|flaw| (json!({}), Some(flaw)), |input| (input, None));
        let item = cx.log.item(
            Body::ToolCall {
                call_id,
                name,
                input,
                output: None,
                duration_ms: None,
            },
            Status::Pending,
        );
        let item = Item {
            meta: if meta.is_null() || !is_shallow(&meta) {
                Value::Null
            } else {
                json!({"provider": meta})
            },
            ..item
        };
        cx.log.emit(Event::ItemStarted {
            item: Box::new(item.clone()),
        });
        self.open.push_back(Call::new(item, flaw));
    }

    pub(crate) fn is_done(&self) -> bool {
        self.open.is_empty()
    }

    pub(crate) fn advance(&mut self, cx: &mut Cx) {
        loop {
            let width = self
                .open
                .iter()
                .take(SIDE_BY_SIDE)
                .take_while(|call| call.is_parallel())
                .count()
                .max(1);
            for call in self.open.iter_mut().take(width) {
                if cx.tree.abort.status().is_none() {
                    call.advance(cx);
                }
            }
            // Results are recorded in the order of the calls. A subagent's does not wait, since it
            // may take long.
            let mut finished = self
                .open
                .iter()
                .take(width)
                .enumerate()
                .filter(|(_, call)| call.is_finished());
            let Some((at, _)) = finished.find(|(at, call)| *at == 0 || call.is_agent()) else {
                return;
            };
            self.open
                .remove(at)
                .into_iter()
                .for_each(|call| call.record(cx, &mut self.tally));
        }
    }

    pub(crate) fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        if let Some(call) = self
            .open
            .iter_mut()
            .find(|call| call.waits_for() == Some(id))
        {
            call.wake(cx, wake, &mut self.tally);
        }
    }

    pub(crate) fn answer(&mut self, cx: &mut Cx, interaction: &str, answer: Answer) {
        if let Some(call) = self
            .open
            .iter_mut()
            .find(|call| call.question() == Some(interaction))
        {
            call.answer(cx, answer);
        }
    }

    pub(crate) fn stop(&mut self, cx: &mut Cx, reason: Withdrawal) {
        self.open.iter_mut().for_each(|call| call.stop(cx, reason));
    }
}
