//! `Glob`: finds files by name.
//!
//! A [`Listing`] has the runtime walk the directory, and drops the files that the rules hide. This
//! sorts the rest.

use core::cmp::Reverse;

use super::listing::Listing;
use super::{Cx, Job, Plan, Step, Tool, USUAL, input, locate_root, object};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;

/// How many names the model gets. They are the newest, as the likeliest to matter.
const SHOWN: usize = 200;

pub(super) static GLOB: Tool = Tool {
    name: "Glob",
    description: "Lists the files that match a glob such as src/**/*.{rs,toml}, newest first, \
        leaving out what .gitignore does. A pattern with no slash matches at any depth.",
    schema: || {
        object(
            &["pattern"],
            json!({
                "pattern": {"type": "string"},
                "path": {"type": "string", "description": "Directory to search"},
            }),
        )
    },
    parallel: true,
    only_looks: true,
    summary_field: Some("pattern"),
    plan,
    ..USUAL
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let Input { pattern, path } = input(value)?;
    let base = locate_root(policy, path.as_deref())?;
    // The directories that a pattern starts with say where to look, and the gate must see that.
    let first_wildcard = pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len());
    let (root, glob) = match pattern[..first_wildcard].rfind('/') {
        // As in a `.gitignore`, the slash that the glob keeps ties it to that directory.
        Some(slash) => (
            path::absolute(&base, policy.home.as_deref(), &pattern[..=slash]),
            &pattern[slash..],
        ),
        None => (base, pattern.as_str()),
    };
    // A pattern that was only a directory means all that is in it.
    let globs = if glob.trim_matches('/').is_empty() {
        Vec::new()
    } else {
        vec![glob.into()]
    };
    let listing = Listing::new(root.clone(), globs, None);
    Plan::new(Access::Path(root, Use::Read), Glob { listing })
}

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
}

struct Glob {
    listing: Listing,
}

impl Job for Glob {
    fn start(&mut self, cx: &mut Cx) -> Step {
        self.listing.start(cx)
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        if let Some(step) = self.listing.wake(cx, wake) {
            return step;
        }
        let cwd = &cx.policy().cwd;
        let files = &mut self.listing.files;
        files.sort_by_key(|file| Reverse(file.modified));
        let mut lines: Vec<String> = files
            .iter()
            .take(SHOWN)
            .map(|file| path::shown(cwd, &file.path).into())
            .collect();
        if files.is_empty() {
            lines.push("No files found.".into());
        } else if files.len() > SHOWN {
            let at_least = if self.listing.is_partial {
                "at least "
            } else {
                ""
            };
            lines.push(format!(
                "[These are {SHOWN} of {at_least}{} files. Narrow the pattern to see others.]",
                files.len()
            ));
        }
        lines.extend(self.listing.notes(cwd));
        Step::ok(lines.join("\n"))
    }
}
