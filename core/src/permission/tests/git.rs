//! What a repository's configuration does to a git command that only looks.

use super::*;

fn configured(scope: &'static str, key: &'static str, value: &'static str) -> World {
    World {
        configuration: vec![("/p", scope, key, value)],
        ..World::default()
    }
}

#[test]
fn git_is_free_where_it_only_reports() {
    let table = "
        y git -C src --no-pager log -S x --format='%h %s' -- a.py
        y git branch -a; git tag -l 'v*'; git remote -v; git stash list
        ? git -C out status
        ? git branch made
        ? git stash
        ? git log --format=%G?
        ? git grep -Osh x
        ? git blame --contents out/diary README.md
    ";
    assert_table(&policy(Mode::Default, "", ""), table);
}

#[test]
fn a_program_that_the_repository_names_costs_a_question() {
    let policy = policy(Mode::Default, "Bash(git log:*)", "");
    for key in [
        "diff.external",
        "diff.a.b.textconv",
        "filter.x.process",
        "gpg.ssh.program",
    ] {
        let table = "
            ? git diff
            y git log
            y cd nested && git diff
        ";
        assert_table_in(&configured("local", key, "x"), &policy, table);
        assert_lines_in(&configured("global", key, "x"), &policy, 'y', &["git diff"]);
    }
    let mut repeated = configured("local", "filter.lfs.clean", "x");
    repeated
        .configuration
        .push(("/p", "system", "filter.lfs.clean", "x"));
    assert_lines_in(&repeated, &policy, 'y', &["git diff"]);
}

#[test]
fn so_does_one_that_a_submodule_names() {
    let world = World {
        configuration: vec![("/p/sub", "local", "filter.x.clean", "x")],
        has_submodule: true,
        has_hook: false,
    };
    let table = "
        ? git status
        y git log
    ";
    assert_table_in(&world, &policy(Mode::Default, "", ""), table);
}

#[test]
fn hooks_are_turned_off_only_where_no_other_git_could_need_them() {
    let policy = policy(Mode::Default, "Bash(make) Bash(git log:*)", "");
    let turns_hooks_off = |line| {
        let variables = ShellLine::new(line, "/p").variables(&policy);
        variables
            .iter()
            .any(|(_, value)| value.contains("hooksPath"))
    };
    let lines = [
        "git status | head",
        "git status && make",
        "git log",
        "git commit",
    ];
    assert_eq!(lines.map(turns_hooks_off), [true, false, false, false]);

    let table = "
        y git status | head
        ? git status && make
    ";
    let hooked = World {
        has_hook: true,
        ..World::default()
    };
    assert_table_in(&hooked, &policy, table);
    assert_table_in(
        &configured("local", "remote.a.promisor", "true"),
        &policy,
        table,
    );
    assert_lines(&policy, 'y', &["git status && make"]);
}

#[test]
fn a_line_may_not_change_what_its_git_will_obey() {
    let policy = policy(Mode::AcceptEdits, "", "");
    let table = "
        y touch a && git status
        ? touch store/config && git status
        ? mkdir new && git -C new status
    ";
    assert_table(&policy, table);
    let including = configured("local", "include.path", "../a");
    assert_lines_in(&including, &policy, '?', &["touch a && git status"]);
}

#[test]
fn a_file_that_the_repository_has_git_quote_must_be_readable() {
    let policy = policy(Mode::Default, "", "Read(./conf/**)");
    for (file, expected) in [
        (".git-blame-ignore-revs", 'y'),
        ("links/key", '?'),
        ("../home/diary", '?'),
        ("~/diary", '?'),
    ] {
        let world = configured("local", "blame.ignorerevsfile", file);
        assert_lines_in(&world, &policy, expected, &["git blame README.md"]);
    }
}

#[test]
fn a_diff_of_uncommitted_changes_is_free_if_no_restricted_file_is_tracked() {
    let table = "
        y git diff; git diff --cached; git diff HEAD
        ? git diff HEAD~1
        ? git add -A && git diff --cached
        n git show 1234abc:.env
        n git cat-file -p HEAD:.env
    ";
    assert_table(
        &policy(Mode::Default, "Bash(git add:*)", "Read(.env)"),
        table,
    );
    let tracked = policy(Mode::Default, "", "Read(./conf/**)");
    assert_lines(&tracked, '?', &["git diff", "git diff HEAD"]);
}

#[test]
fn git_is_free_in_a_folder_below_its_repositorys_root() {
    let policy = Policy {
        cwd: "/p/src".into(),
        ..policy(Mode::Default, "", "")
    };
    // With this key, git is asked where the root is.
    let world = World {
        configuration: vec![("/p/src", "local", "core.worktree", "..")],
        ..World::default()
    };
    let access = Access::Shell(ShellLine::new("git status", "/p/src"));
    assert_eq!(letter(verdict_in(&world, &policy, "Bash", &access)), 'y');
}
