//! The gate's verdicts, from rules as a user writes them to calls as a model makes them.

mod changes;
mod git;
mod looking;
mod rules;
mod world;

use super::rule::{Base, Rule, split_list};
use super::*;
use crate::prelude::*;
use crate::util::path;
use world::World;

const TOOLS: &[&str] = &["Read", "Edit", "Write", "Glob", "Grep", "Bash", "Agent"];

/// The policy of a session in `/p`, with rules as `--allowed-tools` takes them.
fn policy(mode: Mode, allow: &str, deny: &str) -> Policy {
    let base = Base {
        directory: "/p",
        home: Some("/home"),
        tools: TOOLS,
    };
    let rules = |list: &str| {
        split_list(list)
            .into_iter()
            .map(|rule| Rule::parse(rule, base).unwrap())
            .collect()
    };
    Policy {
        mode,
        allow: rules(allow),
        deny: rules(deny),
        cwd: "/p".into(),
        home: Some("/home".into()),
        ..Policy::default()
    }
}

/// Decides as the kernel has it done: again and again, until the gate wants no more facts.
fn verdict_in(world: &World, policy: &Policy, tool: &str, access: &Access) -> Verdict {
    let mut facts = Facts::default();
    loop {
        let gate = Gate {
            policy,
            facts: &facts,
        };
        let verdict = gate.decide(tool, access);
        if !world.answer_all(&mut facts) {
            return verdict;
        }
    }
}

fn verdict(policy: &Policy, tool: &str, access: &Access) -> Verdict {
    verdict_in(&World::default(), policy, tool, access)
}

/// `y` for allow, `?` for ask and `n` for deny.
fn letter(verdict: Verdict) -> char {
    match verdict {
        Verdict::Allow => 'y',
        Verdict::Ask { .. } => '?',
        Verdict::Deny { .. } => 'n',
    }
}

#[track_caller]
fn assert_lines_in(world: &World, policy: &Policy, expected: char, lines: &[&str]) {
    let is_wrong = |line: &&&str| {
        let access = Access::Shell(ShellLine::new(line, "/p"));
        letter(verdict_in(world, policy, "Bash", &access)) != expected
    };
    let wrong: Vec<_> = lines.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "not `{expected}`: {wrong:#?}");
}

#[track_caller]
fn assert_lines(policy: &Policy, expected: char, lines: &[&str]) {
    assert_lines_in(&World::default(), policy, expected, lines);
}

/// For a table of lines, each after the letter of its verdict and a space.
#[track_caller]
fn assert_table(policy: &Policy, table: &str) {
    assert_table_in(&World::default(), policy, table);
}

#[track_caller]
fn assert_table_in(world: &World, policy: &Policy, table: &str) {
    let rows = table.trim().lines().map(|row| row.trim().split_at(2));
    for expected in ['y', '?', 'n'] {
        let chosen = rows.clone().filter(|(mark, _)| mark.starts_with(expected));
        let lines: Vec<&str> = chosen.map(|(_, line)| line).collect();
        assert_lines_in(world, policy, expected, &lines);
    }
}

#[track_caller]
fn assert_paths(policy: &Policy, how: Use, expected: char, paths: &[&str]) {
    for name in paths {
        let tool = if how == Use::Read { "Read" } else { "Write" };
        assert_eq!(
            letter(verdict(
                policy,
                tool,
                &Access::Path(path::join("/p", name), how)
            )),
            expected,
            "{name}"
        );
    }
}
