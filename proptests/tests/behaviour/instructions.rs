//! Which instruction files reach the model, when, and how often.

use bingo_core::io::Op;
use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, say};
use bingo_proptests::{Disk, Plan, Run};
use serde_json::json;

use crate::support::{read, sent};

fn project(files: &[(&str, &str)]) -> Plan {
    Plan::print().with_files(files)
}

/// The words of a run's last request that are in capitals and start with `X`, in order.
fn marks(run: &Run) -> Vec<String> {
    let text = sent(run);
    let words = text.split(|c: char| !c.is_ascii_uppercase());
    words
        .filter(|it| it.starts_with('X'))
        .map(String::from)
        .collect()
}

#[test]
fn the_most_general_come_first_and_an_import_follows_its_file() {
    let run = project(&[
        ("CLAUDE.local.md", "XLOCAL"),
        (".claude/rules/a/b.md", "---\nglobs: x\n---\nXRULE"),
        (
            "CLAUDE.md",
            "XCLAUDE @docs/a.md, @AGENTS.override.md `@docs/b.md`",
        ),
        ("docs/a.md", "XIMPORT @../CLAUDE.md"),
        ("docs/b.md", "XQUOTED"),
        ("AGENTS.override.md", "XOVERRIDE"),
        ("AGENTS.md", "XREPLACED"),
        ("/home/.claude/CLAUDE.md", "XHOME"),
        ("/home/.codex/AGENTS.md", "XCODEX"),
    ])
    .run();
    let expected = "XCODEX XHOME XOVERRIDE XCLAUDE XIMPORT XRULE XLOCAL";
    assert_eq!(
        (marks(&run).join(" ").as_str(), run.stderr.as_str()),
        (expected, "")
    );
}

#[test]
fn imports_end_after_four_hops_and_that_is_said() {
    let chain = [
        ("CLAUDE.md", "@a"),
        ("a", "@b"),
        ("b", "@c"),
        ("c", "@d"),
        ("d", "XLAST @e"),
    ];
    let run = project(&chain).with_files(&[("e", "XDEEP")]).run();
    assert_eq!(marks(&run), ["XLAST"]);
    assert!(
        run.stderr.contains("/project/e is passed over"),
        "{}",
        run.stderr
    );
}

#[test]
fn an_import_from_outside_needs_trust_in_every_mode_and_a_denied_one_is_never_read() {
    let mut plan = project(&[("CLAUDE.md", "@link/diary.txt @secret/key")]).bypassing();
    plan.options.disallowed_tools = vec!["Read(./secret/**)".into()];
    let never_reads_it = Disk {
        lacks: |op| {
            assert!(!matches!(op, Op::ReadTexts(read) if read.paths.concat().contains("secret")));
            false
        },
        ..Disk::default()
    };
    let run = plan.run_on(never_reads_it);
    assert!(!sent(&run).contains("private words") && run.stderr.contains("`bingo trust`"));
    plan.options.trust_project = true;
    assert!(sent(&plan.run()).contains("private words"));
}

#[test]
fn those_below_come_once_with_a_file_there_even_after_a_restart_and_again_after_a_summary() {
    let plan = project(&[
        ("web/CLAUDE.md", "XWEB"),
        ("web/ui/AGENTS.md", "XUI"),
        ("web/ui/a.tsx", "a"),
        ("cli/CLAUDE.md", "XCLI"),
        (
            ".claude/rules/ts.md",
            "---\npaths: lib/*, *.{ts,tsx}\n---\nXRULE",
        ),
    ]);
    let reading = plan
        .clone()
        .model([read("notes.txt"), read("web/ui/a.tsx")]);
    let first = reading.run();
    assert!(!first.requests[1].user.contains('X'));
    assert_eq!(marks(&first), ["XRULE", "XWEB", "XUI"]);
    let second = reading.run_later_on(first.disk.clone());
    assert_eq!(marks(&second), marks(&first));

    let call = Reply::default().call("Read", json!({"file_path": "notes.txt"}));
    let large = Step::Reply(call, Ending::Large(900_000));
    let steps = [large, say("so far"), read("web/ui/a.tsx")];
    let third = plan.model(steps).run_later_on(first.disk);
    assert_eq!(marks(&third), ["XRULE", "XWEB", "XUI"]);
}

#[test]
fn an_older_runtime_still_has_the_files_with_known_names() {
    let older = Disk {
        lacks: |op| matches!(op, Op::Collect(_) | Op::ReadTexts(_)),
        ..Disk::default()
    };
    let files = [
        ("CLAUDE.md", "XMAIN @a"),
        ("a", "XIMPORT"),
        (".claude/rules/a.md", "XRULE"),
    ];
    let run = project(&files).run_on(older);
    assert_eq!(marks(&run), ["XMAIN", "XIMPORT"]);
    assert!(
        run.stderr.contains(".claude/rules is passed over"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_rule_about_a_link_to_a_folder_keeps_an_import_from_that_folder_out() {
    let files = [
        ("CLAUDE.md", "@/outside/more.md"),
        ("/outside/more.md", "XMORE"),
    ];
    let plan = project(&files).with(|it| it.trust_project = true);
    assert_eq!(marks(&plan.run()), ["XMORE"]);
    let denying = plan.with(|it| it.disallowed_tools = vec!["Read(./link/**)".into()]);
    assert!(marks(&denying.run()).is_empty());
}
