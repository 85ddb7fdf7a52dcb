//! What the calls of a reply mean for the turn, besides their results.

use crate::frame::{Part, TYPED_ANSWER, Usage};
use crate::prelude::*;
use crate::tool::{self, Finished, structured};
use crate::util::hash::fingerprint;

#[derive(Default)]
pub(crate) struct Tally {
    /// From hooks, for the model.
    pub context: Vec<String>,
    /// The real paths of the files that they read or changed.
    pub touched: Vec<String>,
    /// Whether one of them gave a valid typed answer.
    pub has_value: bool,
    /// What was wrong with the last typed answer, if it was not valid.
    pub wrong_value: Option<String>,
    /// The tokens of their own requests, until the turn takes them.
    pub usage: Usage,
    /// In order. A call that only looked at something has none.
    pub effects: Vec<Effect>,
}

/// What a call did, as far as that tells work from a loop.
pub(crate) enum Effect {
    /// It succeeded, and may have changed what other calls give.
    Succeeded,
    Failed {
        /// Of its tool, its input and its result.
        fingerprint: String,
        /// As it is shown.
        call: String,
    },
}

impl Tally {
    pub(super) fn add(&mut self, name: &str, input: &Value, finished: &Finished) {
        let Finished { output, meta } = finished;
        if name == structured::NAME {
            self.has_value |= meta.get(TYPED_ANSWER).is_some();
            self.wrong_value = output.is_error.then(|| Part::join(&output.parts));
        }
        let paths = tool::files_in(meta).filter_map(|file| file["path"].as_str());
        self.touched.extend(paths.map(String::from));
        self.usage.add(Usage::of_call(meta).unwrap_or_default());
        if output.is_error {
            self.effects.push(Effect::Failed {
                fingerprint: failure_fingerprint(name, input, finished),
                call: tool::summary(name, input),
            });
        } else if !tool::builtin(name).is_some_and(|tool| tool.only_looks) {
            self.effects.push(Effect::Succeeded);
        }
    }
}

fn failure_fingerprint(name: &str, input: &Value, finished: &Finished) -> String {
    let mut input = input.clone();
    input.sort_all_objects();
    let mut result = Part::join(&finished.output.parts);
    // That file has a new name each time.
    if let Some(file) = finished.meta["outputFile"].as_str() {
        result = result.replace(file, "");
    }
    fingerprint(&format!("{name}\0{input}\0{result}"), 32)
}
