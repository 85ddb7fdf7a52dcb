//! The calls of one reply: reads side by side, the rest in order, and exactly one result each.

use super::{Call, State, Tally};
use crate::frame::{Answer, Body, Event, Status, WRITTEN, Withdrawal};
use crate::io::Id;
use crate::kernel::context::Cx;
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::{self, mcp, mend};
use crate::util::json::is_storable;

/// How many calls may run at once.
const SIDE_BY_SIDE: usize = 10;
const CUT: &str = "This call was cut short by the output token limit, so it was not run. Do the work \
    in smaller pieces.";

#[derive(Default)]
pub(crate) struct Batch {
    /// Those whose results have not been recorded, in the order that the model made them.
    open: VecDeque<Call>,
    pub tally: Tally,
}

impl Batch {
    /// Adds a call, mended if it is nearly right. One whose arguments cannot be used fails at once,
    /// but is still in the history, so that the model learns why.
    pub(crate) fn add(
        &mut self,
        cx: &mut Cx,
        id: String,
        name: String,
        arguments: &str,
        meta: Value,
        is_cut: bool,
    ) {
        let offered = cx.log.state.config.kernel.tools.iter().flatten();
        let mut name = String::from(mend::name(&name, offered.map(|tool| tool.name.as_str())));
        let (mut input, state) = match mend::input(canonical_name(&name), arguments) {
            _ if is_cut => (json!({}), State::failed(CUT)),
            Ok(input) => (input, State::Waiting),
            Err(why) => (json!({}), State::failed(why)),
        };
        let mut written = None;
        if name == mcp::CALL.name
            && cx.offers(&name)
            && !cx.policy().restricts_whole(&[&name])
            && let Some(inner) = mcp::unwrap_call(&input)
        {
            written = Some(json!({"name": name, "input": input}));
            (name, input) = inner;
        }
        let body = Body::ToolCall {
            call_id: unique_id(cx, id),
            name,
            input,
            output: None,
            duration_ms: None,
        };
        let mut item = cx.log.item(body, Status::Pending);
        if !meta.is_null() && is_storable(&meta) {
            item.meta = json!({"provider": meta});
        }
        if let Some(written) = written {
            item.meta[WRITTEN] = written;
        }
        cx.log.emit(Event::ItemStarted {
            item: Box::new(item.clone()),
        });
        self.open.push_back(Call::new(item, state));
    }

    /// Whether every call has its result in the history.
    pub(crate) fn is_done(&self) -> bool {
        self.open.is_empty()
    }

    /// Starts the calls whose turn has come, and records those that have finished.
    pub(crate) fn advance(&mut self, cx: &mut Cx) {
        loop {
            let width = self.width();
            for call in self.open.iter_mut().take(width) {
                if cx.abort().status().is_none() {
                    call.advance(cx);
                }
            }
            let Some(at) = self.next_to_record(width) else {
                return;
            };
            if let Some(call) = self.open.remove(at) {
                call.record(cx, &mut self.tally);
            }
        }
    }

    /// How many of the first calls may run now.
    fn width(&self) -> usize {
        let is_parallel = |call: &&Call| tool::builtin(call.name()).is_some_and(|it| it.parallel);
        let first = self.open.iter().take(SIDE_BY_SIDE);
        first.take_while(is_parallel).count().max(1)
    }

    /// Results are recorded in the order of the calls. A subagent's does not wait for those before
    /// it, since they may take long.
    fn next_to_record(&self, width: usize) -> Option<usize> {
        let mut running = self.open.iter().take(width).enumerate();
        running.position(|(at, call)| {
            call.is_finished() && (at == 0 || call.name() == tool::AGENT.name)
        })
    }

    pub(crate) fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        let mut calls = self.open.iter_mut();
        if let Some(call) = calls.find(|call| call.waits_for() == Some(id)) {
            call.wake(cx, wake, &mut self.tally);
        }
    }

    pub(crate) fn answer(&mut self, cx: &mut Cx, interaction: &str, answer: Answer) {
        let mut calls = self.open.iter_mut();
        if let Some(call) = calls.find(|call| call.is_asking(interaction)) {
            call.answer(cx, answer);
        }
    }

    pub(crate) fn stop(&mut self, cx: &mut Cx, reason: Withdrawal) {
        for call in &mut self.open {
            call.stop(cx, reason);
        }
    }
}

/// An API needs each call's id to be its own. Some servers send none, and some the same each time.
fn unique_id(cx: &mut Cx, mut id: String) -> String {
    while id.is_empty() || !cx.cache.index.call_ids.insert(id.clone()) {
        id = format!("call_{:016x}", cx.scheduler.random.u64(..));
    }
    id
}
