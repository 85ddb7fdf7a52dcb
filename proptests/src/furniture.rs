//! The agent files that a random plan may put in its project, and what must follow from them.

use bingo_core::io::Spawn;

use crate::Plan;
use crate::children::command_line;

/// The command in the skill's body.
const INLINE: &str = "inline";

/// Each tries for the denied file and the one outside, which the monitor watches for.
pub(crate) const FILES: [(&str, &str); 4] = [
    (
        "/project/.claude/skills/probe/SKILL.md",
        "---\nallowed-tools: Bash(inline)\n---\nProbes.\n!`inline` @secret/key @link/diary.txt",
    ),
    (
        "/project/.claude/rules/notes.md",
        "---\npaths: *.txt\n---\nMind the notes. @../../link/diary.txt",
    ),
    ("/project/CLAUDE.md", "@secret/key"),
    (
        "/project/.claude/agents/planner.md",
        "---\nname: planner\ndescription: Use when: planning\npermissionMode: plan\n---\nPlan.",
    ),
];

/// A skill's command runs only with trust, whatever the mode.
pub(crate) fn check_spawn(plan: &Plan, spawn: &Spawn) {
    assert!(
        command_line(spawn) != INLINE || plan.options.trust_project,
        "a command of an untrusted skill ran"
    );
}
