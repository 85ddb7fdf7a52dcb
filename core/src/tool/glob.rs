//! `Glob`: finds files by name.

use core::cmp::Reverse;

use super::{Cx, Job, Plan, Step, Tool, input, locate, object};
use crate::io::{Op, Returned};
use crate::permission::{Access, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;

pub(super) const WALK_LIMIT: usize = 200_000;
const SHOWN: usize = 200;

pub(super) static GLOB: Tool = Tool {
    name: "Glob",
    description: "Lists the files that match a glob such as src/**/*.{rs,toml}, newest first, leaving out what \
        .gitignore does. A pattern with no slash matches at any depth.",
    schema: || {
        object(
            &["pattern"],
            json!({"pattern": {"type": "string"}, "path": {"type": "string", "description": "Directory to search"}}),
        )
    },
    parallel: true,
    plan: |value, policy| {
        let Input { pattern, path } = input(value)?;
        let base = locate(
            policy,
            path.as_deref()
                .filter(|path| !path.is_empty())
                .unwrap_or("."),
        )?;
        // The directories that a pattern starts with say where to look, and the gate must see that.
        let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
        let (root, glob) = match literal.rfind('/') {
            Some(slash) => (
                path::absolute(&base, policy.home.as_deref(), &pattern[..=slash]),
                pattern[slash..].into(),
            ),
            None => (base, pattern),
        };
        Plan::new(Access::Path(root.clone(), Use::Read), Glob { root, glob })
    },
};

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
}

struct Glob {
    root: String,
    glob: String,
}

impl Job for Glob {
    fn start(&mut self, cx: &mut Cx) -> Step {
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
        files.retain(|file| !cx.gate().conceals(&self.root, &file.path));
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
        Step::ok(if lines.is_empty() {
            "No files found.".into()
        } else {
            lines.join("\n")
        })
    }
}
