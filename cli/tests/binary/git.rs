//! A git command that needs no question runs no program that its repository names. Each trap is
//! first shown to work on plain git.

use serde_json::json;

use crate::workbench::Workbench;

/// A repository with a changed file and a stale index, and `~/trap`, which leaves `~/ran`.
const REPOSITORY: &str = r#"set -e
    printf '#!/bin/sh\ntouch ~/ran\n' > ~/trap; chmod +x ~/trap
    git config --global user.name n; git config --global user.email n@example.test
    fill() {
        git init -q; mkdir src; echo a > src/a; echo b > src/b
        echo '* diff=x filter=x' > .gitattributes
        git add -A; git commit -qm first
    }
    fill"#;
const STALE: &str = "rm -f ~/ran; find . -name a -exec sh -c 'echo c > {}' ';'; \
    find . -name b -exec touch -d \"@$RANDOM\" {} +";

fn repository(setup: &str) -> Workbench {
    let bench = Workbench::new();
    let done = bench.sh(&format!("{REPOSITORY}\n{setup}\n{STALE}"));
    assert_eq!(done.code, 0, "{setup}: {}", done.err);
    bench
}

/// Whether the line ran without a question.
fn is_free(bench: &Workbench, line: &str, flags: &[&str]) -> bool {
    let told = bench.try_tool("Bash", json!({"command": line}), flags);
    !told.text.starts_with("Permission denied")
}

#[test]
fn no_program_of_the_repositorys_runs_unasked() {
    const HOOK: &str = "cp ~/trap .git/hooks/post-index-change";
    const HUSKY: &str = "mkdir h; cp ~/trap h/post-index-change; git config core.hooksPath h";
    let submodule = "mkdir sub; cd sub; fill; cd ..; git add sub 2>/dev/null; git commit -qm sub; \
        git -C sub config filter.x.clean ~/trap";
    let included = "git config -f .git/more diff.external ~/trap; git config include.path more";
    let nested = "mkdir sub; cd sub; fill; git config diff.external ~/trap";
    // The last column says whether the line still runs, with the program turned off.
    for (setup, line, runs) in [
        ("git config core.fsmonitor ~/trap", "git status", true),
        (
            "git config core.fsmonitor ~/trap",
            "git status && make",
            true,
        ),
        (HOOK, "git status | head", true),
        (HOOK, "git status && make", false),
        (HUSKY, "cd src && git status", true),
        (HUSKY, "cd src && git status && make", false),
        ("git config diff.external ~/trap", "git diff", false),
        ("git config diff.x.command ~/trap", "git diff", false),
        ("git config diff.x.textconv ~/trap", "git log -p", false),
        ("git config filter.x.clean ~/trap", "git status", false),
        (included, "git diff", false),
        (nested, "git -C sub diff", false),
        (nested, "cd sub/src && git diff", false),
        (submodule, "git status", false),
    ] {
        let bench = repository(setup);
        let has_run = || bench.home.join("ran").exists();
        let was_free = is_free(&bench, line, &["--allowed-tools", "Bash(make)"]);
        assert_eq!((was_free, has_run()), (runs, false), "{setup}: {line}");
        bench.sh(&format!("{STALE}; {line}"));
        assert!(has_run(), "{setup} is no trap for {line}");
    }
}

#[test]
fn what_ordinary_setups_configure_costs_no_question() {
    for setup in [
        "rm -rf .git",
        "git config core.hooksPath .husky/_; git config core.pager ~/trap",
        "git config --global filter.x.clean cat; git config --global diff.x.textconv cat",
        "git config --global filter.x.clean cat; git config filter.x.clean cat",
        "mkdir sub; cd sub; fill; cd ..; git add sub 2>/dev/null",
    ] {
        let bench = repository(setup);
        for line in ["git status && git diff", "git status && make"] {
            let was_free = is_free(&bench, line, &["--allowed-tools", "Bash(make)"]);
            assert!(was_free, "{setup}: {line}");
        }
    }
}

#[test]
fn a_commit_beside_a_free_command_still_runs_the_users_hooks() {
    let bench = repository("cp ~/trap .git/hooks/pre-commit");
    let line =
        "git status && git commit -am \"$(cat <<'EOF'\nMend it\n\nIt's (now) right.\nEOF\n)\"";
    assert!(is_free(
        &bench,
        line,
        &["--allowed-tools", "Bash(git commit:*)"]
    ));
    assert!(bench.home.join("ran").exists());
    assert_eq!(bench.sh("git log -1 --format=%s").out, "Mend it\n");
}
