//! Turns the `hooks` settings into a session's hooks. They add up over the layers, so a higher one
//! cannot remove a lower one's guard.

use super::foreign::PassedOver;
use super::{Layers, Workspace};
use crate::frame::Error;
use crate::hook::{self, Hook, Source};
use crate::permission::Policy;
use crate::permission::rule::Base;
use crate::prelude::*;
use crate::project::Origin;
use crate::tool;

const OWN_TIMEOUT_MS: u64 = 60_000;
/// Claude Code's, which the hooks in its files were written for.
const FOREIGN_TIMEOUT_MS: u64 = 600_000;

/// In the order in which they run. A mistake is an error only in bingo's own settings.
pub(super) fn read(
    layers: &Layers,
    workspace: &Workspace,
    policy: &Policy,
    passed_over: &mut Vec<PassedOver>,
) -> Result<Vec<Hook>, Error> {
    let disabled = layers.last("disableAllHooks").filter(|it| it.value == true);
    let tools = tool::names();
    let mut hooks = Vec::new();
    for setting in layers.all("hooks/*") {
        let origin = setting.origin.as_ref();
        if origin.is_some() && disabled.is_some() {
            continue;
        }
        let mut variables = match origin {
            Some(origin) => layers.foreign.layout.variables(origin),
            None => vec![("CLAUDE_PROJECT_DIR", workspace.project.clone())],
        };
        variables.push(("BINGO_PROJECT_DIR", variables[0].1.clone()));
        let source = Source {
            name: &setting.source,
            // Real ones name their scripts as `.claude/hooks/x.sh`.
            directory: match origin {
                Some(Origin::Project(directory)) => Some(directory),
                _ => None,
            },
            variables,
            timeout_ms: origin.map_or(OWN_TIMEOUT_MS, |_| FOREIGN_TIMEOUT_MS),
            base: Base {
                directory: &setting.base,
                home: policy.home.as_deref(),
                tools: &tools,
            },
            may_call_back: origin.is_none(),
        };
        let groups = setting.value.as_array().map_or(&[][..], Vec::as_slice);
        let parsed = hook::parse(&setting.key[1], groups, &source);
        if let Some(why) = parsed.mistakes.first().filter(|_| origin.is_none()) {
            return Err(setting.error(why));
        }
        let reasons = parsed.mistakes.iter().chain(&parsed.remarks);
        passed_over.extend(reasons.map(|why| PassedOver::key(setting, why)));
        hooks.extend(parsed.hooks);
    }
    Ok(hooks)
}
