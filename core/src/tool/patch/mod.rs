//! `apply_patch`: the edits of several files in the format that GPT models are trained on.
//!
//! [`mod@parse`] reads a patch into the actions of a [`rewrite`], so it applies whole or not at
//! all. [`update`] places a file's hunks.

mod parse;
mod update;

use super::{Plan, Tool, USUAL, input, locate, object, rewrite};
use crate::permission::{PATCH_TOOL, Policy};
use crate::prelude::*;
use crate::util::path;

pub(super) static APPLY_PATCH: Tool = Tool {
    name: PATCH_TOOL,
    description: "Changes files by a patch, all of them or none. Between `*** Begin Patch` and `*** \
        End Patch`, give `*** Add File: PATH` with + lines, `*** Delete File: PATH`, or `*** Update \
        File: PATH`, perhaps `*** Move to: PATH`, and hunks that start with @@ and have lines after a \
        space, - or +.",
    schema: || object(&["input"], json!({"input": {"type": "string"}})),
    suits: |_, model| path::file_name(model).starts_with("gpt-"),
    summary_field: Some("input"),
    plan: |value, policy| plan(&input::<Input>(value)?.input, None, policy),
    ..USUAL
};

#[derive(Deserialize)]
struct Input {
    input: String,
}

/// Paths start in `directory`, or else in the session's.
fn plan(patch: &str, directory: Option<&str>, policy: &Policy) -> Result<Plan, String> {
    let start = directory.map(|it| locate(policy, it)).transpose()?;
    let actions = parse::parse(patch, &|file| match &start {
        Some(start) if !file.is_empty() => {
            locate(policy, &path::absolute(start, policy.home.as_deref(), file))
        }
        _ => locate(policy, file),
    })?;
    rewrite::plan_all(actions, start)
}

/// The plan for a shell line that is just `apply_patch` with a here-document, perhaps after a `cd`.
/// Models send that too, and no such program exists.
pub(super) fn plan_command(line: &str, policy: &Policy) -> Option<Result<Plan, String>> {
    let (first, rest) = line.trim().split_once('\n')?;
    let (commands, delimiter) = first.split_once("<<")?;
    let (directory, program) = match commands.split_once("&&") {
        Some((cd, program)) => (Some(only_word(cd.strip_prefix("cd ")?)?), program),
        None => (None, commands),
    };
    if ![PATCH_TOOL, "applypatch"].contains(&program.trim()) {
        return None;
    }
    let delimiter = only_word(delimiter.trim_start_matches('-'))?;
    let (patch, last) = rest.rsplit_once('\n')?;
    let is_all = last.trim() == delimiter && !patch.lines().any(|it| it == delimiter);
    is_all.then(|| plan(patch, directory.as_deref(), policy))
}

/// The one word in a text, if the shell would take it as it is.
fn only_word(text: &str) -> Option<String> {
    let [word] = shlex::split(text)?.try_into().ok()?;
    (!text.contains(['$', '`', '*', '?', ';', '|', '&', '<', '>'])).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_patch_only_if_it_is_nothing_else() {
        let policy = Policy {
            cwd: "/p".into(),
            ..Policy::default()
        };
        let paths = |before: &str, after: &str| {
            let line =
                format!("{before}\n*** Begin Patch\n*** Delete File: a\n*** End Patch\n{after}");
            let plan = plan_command(&line, &policy)?.unwrap();
            Some(plan.access.paths()[0].clone())
        };
        assert_eq!(paths("apply_patch <<'EOF'", "EOF\n").unwrap(), "/p/a");
        assert_eq!(
            paths("cd 'a b'&& applypatch<<-E", "\tE").unwrap(),
            "/p/a b/a"
        );
        for (before, after) in [
            ("apply_patch <<E", "E\nls\nE"),
            ("apply_patch <<E; ls", "E"),
            ("ls && apply_patch <<E", "E"),
            ("cd $X && apply_patch <<E", "E"),
            ("cat <<E", "E"),
        ] {
            assert_eq!(paths(before, after), None, "{before}");
        }
    }
}
