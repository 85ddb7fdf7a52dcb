//! Gives the model the project's [`Instructions`]: at a turn's start those that always hold, and
//! after its calls those that the files which they touched call for.

use super::hooks::Moment;
use super::{Next, Progress, prefix, request};
use crate::frame::{Body, Level, Status};
use crate::kernel::context::Cx;

use crate::lookup::Lookup;
use crate::prelude::*;
use crate::project::{self, Instructions, Reader};

/// The code of the notice that brings those of a subdirectory or a rule.
const MORE: &str = "MORE_INSTRUCTIONS";

/// Reading instruction files.
#[derive(Default)]
pub(super) struct Loading {
    pub lookup: Lookup,
    /// The real paths of the files that calls have touched. Empty at a turn's start.
    touched: Vec<String>,
}

impl Loading {
    /// `None` if these files call for nothing more, as far as can be told without looking.
    pub(super) fn after_calls(cx: &Cx, touched: Vec<String>) -> Option<Box<Loading>> {
        let lookup = Lookup::default();
        let may_grow = cx.cache.instructions.may_grow(&cx.policy().cwd, &touched);
        may_grow.then(|| Box::new(Loading { lookup, touched }))
    }

    /// Gives `None` while a file is being read. The files are read at each turn, since they may
    /// change.
    pub(super) fn advance(&mut self, cx: &mut Cx, progress: &Progress) -> Option<Next> {
        let (tree, known) = (&*cx.tree, &cx.cache.instructions);
        let loaded = self.lookup.run(cx.scheduler, |results| {
            let mut reader = Reader::new(results, &tree.profile.layout, tree.permissions.policy());
            let instructions = match self.touched.as_slice() {
                [] => Instructions::load(&mut reader)?,
                touched => known.after(&mut reader, touched)?,
            };
            Ok((instructions, reader.findings))
        })?;
        let (mut instructions, findings) = match loaded {
            Ok(loaded) => loaded,
            Err(error) => return Some(error.into()),
        };
        for text in project::notices(&findings) {
            cx.tree.notices.say(prefix::INSTRUCTIONS, text);
        }
        let text = core::mem::take(&mut instructions.text);
        if !self.touched.is_empty() {
            tell_more(cx, &text, &instructions.files);
            cx.cache.instructions = instructions;
            return Some(Next::NewRound);
        }
        cx.cache.first_instructions = instructions.clone();
        instructions
            .given
            .extend(cx.cache.index.instructions.iter().cloned());
        cx.cache.instructions = instructions;
        let lead =
            "The project's instructions follow. Obey them; the later of two that differ wins.";
        let text = if text.is_empty() {
            text
        } else {
            format!("{lead}{text}")
        };
        prefix::update(cx, &request::model(cx, progress), &text);
        Some(Next::Hooks(Moment::Prompt))
    }
}

/// The item names the files, so that a reopened session does not send them again.
fn tell_more(cx: &mut Cx, text: &str, files: &[String]) {
    if text.is_empty() {
        return;
    }
    let lead = "More of the project's instructions, for the files that you are working on.";
    let body = Body::Notice {
        level: Level::Info,
        code: MORE.into(),
        text: format!("<system-reminder>\n{lead}{text}\n</system-reminder>"),
    };
    let mut item = cx.log.item(body, Status::Completed);
    item.meta = json!({"instructions": files});
    cx.cache.index.observe_item(&item);
    cx.log.complete(item, Status::Completed);
}

/// A summary has taken the place of what was given since the start, so it may be given again.
pub(super) fn forget_later(cx: &mut Cx) {
    cx.cache.index.instructions.clear();
    cx.cache.instructions = cx.cache.first_instructions.clone();
}
