//! `Glob`: finds files by name.
//!
//! The runtime walks the directory. The core then drops the files that the rules hide, and sorts
//! the rest.

use core::cmp::Reverse;

use super::{Cx, Job, Plan, Step, Tool, content_response, input, locate_root, object};
use crate::io::{Op, Returned};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;

/// The most files that one search lists, which bounds its memory.
pub(super) const WALK_LIMIT: usize = 200_000;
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
    summary_field: Some("pattern"),
    path_field: None,
    hook_response: content_response,
    plan,
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let Input { pattern, path } = input(value)?;
    let base = locate_root(policy, path.as_deref())?;
    // The directories that a pattern starts with say where to look, and the gate must see that.
    let first_wildcard = pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len());
    let job = match pattern[..first_wildcard].rfind('/') {
        Some(slash) => Glob {
            root: path::absolute(&base, policy.home.as_deref(), &pattern[..=slash]),
            glob: pattern[slash..].into(),
        },
        None => Glob {
            root: base,
            glob: pattern,
        },
    };
    Plan::new(Access::Path(job.root.clone(), Use::Read), job)
}

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
}

struct Glob {
    /// The directory that the gate judges.
    root: String,
    /// Relative to `root`. As in a `.gitignore`, a leading slash ties it to that directory.
    glob: String,
}

impl Job for Glob {
    fn start(&mut self, cx: &mut Cx) -> Step {
        // A pattern that was only a directory means all that is in it.
        let globs = if self.glob.trim_matches('/').is_empty() {
            Vec::new()
        } else {
            vec![self.glob.clone()]
        };
        cx.start(Op::Walk {
            root: cx.real_path(&self.root),
            globs,
            file_type: None,
            limit: WALK_LIMIT,
        })
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        let Wake::Done(Ok(Returned::Entries(mut files))) = wake else {
            return Step::failed(&format!("search {}", self.root), wake);
        };
        let at_least = if files.len() >= WALK_LIMIT {
            "at least "
        } else {
            ""
        };
        // The gate has judged only the root, and a rule may hide files under it.
        files.retain(|file| !cx.gate().conceals(&self.root, &file.path));
        if files.is_empty() {
            return Step::ok("No files found.");
        }
        files.sort_by_key(|file| Reverse(file.modified));
        let mut lines: Vec<String> = files
            .iter()
            .take(SHOWN)
            .map(|file| path::shown(&cx.policy().cwd, &file.path).into())
            .collect();
        if files.len() > SHOWN {
            lines.push(format!(
                "[These are {SHOWN} of {at_least}{} files. Narrow the pattern to see others.]",
                files.len()
            ));
        }
        Step::ok(lines.join("\n"))
    }
}
