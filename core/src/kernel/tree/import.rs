//! Brings the history of a session that is opening in line with its client's
//! [copy](crate::kernel::copy).

use crate::frame::{Body, Event, HistoryCut, Item, KernelConfig, Level};
use crate::kernel::copy::{Comparison, IMPORTED};
use crate::kernel::index::Index;
use crate::kernel::log::Log;

pub(super) fn apply(log: &mut Log, index: &mut Index, found: &mut Comparison) {
    for warning in found.warnings.drain(..) {
        log.notice(Level::Warn, "TRANSCRIPT", warning);
    }
    if let Some(kept) = found.kept {
        cut(log, index, kept);
    }
    if found.added.is_empty() {
        return;
    }
    // No provider could verify their reasoning or their calls. This comes first, so that it holds
    // for however many are written before a crash.
    let all = Some(log.state.items.len() + found.added.len());
    log.configure(KernelConfig {
        reasoning_from: all,
        model_from: all,
        ..KernelConfig::default()
    });
    for item in found.added.drain(..) {
        add(log, index, item);
    }
}

fn cut(log: &mut Log, index: &mut Index, kept: usize) {
    let Some(dropped @ [first, ..]) = log.state.items.get(kept..) else {
        return;
    };
    let from = first.id.clone();
    // News that goes with them must be told again.
    let mut told = log.state.config.kernel.told.clone();
    for item in dropped {
        if let (Body::Notice { code, .. }, Some(told)) = (&item.body, &mut told)
            && let Some(hash) = told.get_mut(&code.to_ascii_lowercase())
        {
            hash.clear();
        }
    }
    if told != log.state.config.kernel.told {
        log.configure(KernelConfig {
            told,
            ..KernelConfig::default()
        });
    }
    index.instructions.clear();
    log.emit(Event::HistoryCut(HistoryCut { from }));
}

fn add(log: &mut Log, index: &mut Index, mut item: Item) {
    item.id = log.name("i");
    item.meta[IMPORTED] = true.into();
    if let Body::ToolCall { call_id, .. } = &mut item.body {
        while call_id.is_empty() || !index.call_ids.insert(call_id.clone()) {
            *call_id += &item.id;
        }
    }
    let status = item.status;
    log.complete(item, status);
}
