//! What each kind of rule covers, and what the modes do.

use super::*;

#[test]
fn looking_around_is_free() {
    let policy = policy(Mode::Default, "", "");
    let free = [
        "ls -la src",
        "pwd",
        "git status -sb && git diff HEAD~1 -- src",
        "git log --oneline -n 5",
        "cd src && ls .. 2>/dev/null",
    ];
    assert_lines(&policy, 'y', &free);
    let asked = [
        "ls ..",
        "ls out",
        "ls ~",
        "ls $X",
        "git diff --output=x",
        "git -c a=b log",
        "git diff /etc/passwd x",
        "cd out",
        "cd; ls",
    ];
    assert_lines(&policy, '?', &asked);
    assert_lines(
        &policy,
        '?',
        &[
            "cd src; ls ..",
            "cd src || ls ..",
            "ls || cd src && ls ..",
            "(cd src) && ls ..",
            "cd src | ls ..",
        ],
    );
}

#[test]
fn git_shows_no_history_unasked_once_a_file_is_denied() {
    let policy = policy(Mode::Default, "Bash(cat:*)", "Read(.env)");
    assert_lines(&policy, 'y', &["git status", "git log --oneline", "cat a"]);
    assert_lines(
        &policy,
        '?',
        &["git diff main", "git show", "git log -p", "git status -v"],
    );
    assert_lines(
        &policy,
        'n',
        &[
            "cat .env",
            "cd x && cat ../y/.env",
            "cat < .env",
            "cat a > .env",
        ],
    );
}

#[test]
fn a_prefix_rule_covers_its_command_and_no_more() {
    let policy = policy(
        Mode::Default,
        "Bash(git add:*),Bash(python3 * 1) Bash(git tag t),Bash(cat *),Bash(printf:*)",
        "",
    );
    let allowed = [
        "git add",
        "git  add f",
        "timeout 5 git add 'a;b' && ls",
        "python3 -c 1",
        "git tag t",
        "git add $(cat f) # x; y",
    ];
    assert_lines(&policy, 'y', &allowed);
    assert_lines(
        &policy,
        'y',
        &[
            "cat <<'E'\n$(rm x)\nE",
            "git add \"$(cat <<E\nx\nE\n)\"",
            "cat a 2>&1 >/dev/null",
        ],
    );
    let asked = [
        "git addx",
        "git tag t u",
        "python3 -c 2",
        "X=1 git add f",
        "git add f > out",
        "git add `rm x`",
        "'git add' f",
        "cat <(rm x)",
    ];
    assert_lines(&policy, '?', &asked);
    assert_lines(
        &policy,
        '?',
        &[
            "cat <<E\n$(rm x)\nE",
            "cat ${x:=y}",
            "cat 'a",
            "cat >&x",
            "printf -v PATH x",
            "cat a\nrm x",
            "cat </etc/passwd",
        ],
    );
}

#[test]
fn a_deny_rule_finds_its_command_anywhere() {
    let policy = policy(Mode::Bypass, "", "Bash(rm:*),Bash(git\u{a0}push:*)");
    let hidden = [
        "a && rm x",
        "X=1 rm x",
        "sudo -u me rm x",
        "/bin/rm x",
        "r\\m x",
        "\"rm\" x",
        "echo \"$(rm x)\"",
        "git -C d push",
    ];
    assert_lines(&policy, 'n', &hidden);
    let nested = [
        "sh -c 'a; rm x'",
        "eval 'rm x'",
        "if a; then rm x; fi",
        "find . -exec rm {} +",
        "a | xargs rm",
        "{ rm x; }",
        "f() { rm x; }",
    ];
    assert_lines(&policy, 'n', &nested);
    assert_lines(
        &policy,
        'n',
        &[
            "env -S'rm f'",
            "env --split-string='rm f'",
            "script -qc 'rm f'",
            "prlimit rm f",
        ],
    );
    assert_lines(
        &policy,
        '?',
        &[
            "source <(a)",
            ". /dev/stdin",
            "a | bash -o pipefail",
            "a | xargs -I{} sh -c {}",
        ],
    );
    assert_lines(
        &policy,
        '?',
        &["$X y", "git $X", "echo rm x | sh", "{rm,x}", "$'\\x72m' x"],
    );
    assert_lines(
        &policy,
        'y',
        &[
            "echo rm",
            "git pull $X",
            "for f in *; do cat $f; done",
            "find . -name *.rs",
            "rmdir x",
        ],
    );
}

#[test]
fn the_rule_that_a_question_offers_allows_that_line_alone() {
    for line in [
        "rm *.o",
        "a && b > c",
        "for x in a; do b; done",
        "echo (a:*",
    ] {
        let Verdict::Ask {
            rule: Some(rule), ..
        } = verdict(
            &policy(Mode::Default, "", ""),
            "Bash",
            &Access::Shell(ShellLine::new(line, "/p")),
        )
        else {
            panic!("{line} was not asked");
        };
        let allow = vec![
            Rule::parse(
                &rule,
                Base {
                    directory: "/p",
                    home: None,
                    tools: TOOLS,
                },
            )
            .unwrap(),
        ];
        let widened = Policy {
            allow,
            ..policy(Mode::Default, "", "")
        };
        assert_lines(&widened, 'y', &[line]);
        assert_lines(&widened, '?', &["rm -rf / x.o", "a", "b"]);
    }
}

#[test]
fn path_rules_are_judged_where_the_path_leads() {
    let policy = policy(
        Mode::Default,
        "Edit(./x/**),Edit(//abs/**),Edit(/y/*.rs),Read(~/h/**),Edit(./out/**)",
        "Read(./no/**),Read(*.{pem,key})",
    );
    assert_paths(
        &policy,
        Use::Write,
        'y',
        &["x/f", "x/a/b", "/abs/f", "y/a.rs"],
    );
    assert_paths(
        &policy,
        Use::Write,
        '?',
        &["y/x/f", "x/../f", "/y/a.rs", "y/a.c", "out/f", "/home/h/f"],
    );
    assert_paths(&policy, Use::Read, 'y', &["f", "/abs/f", "out/h/f", "note"]);
    assert_paths(
        &policy,
        Use::Read,
        'n',
        &["no", "no/f", "y/no/f", "a/b.pem", "/home/h/.b.key"],
    );
    assert_paths(&policy, Use::Write, 'n', &["x/a.key"]);
}

#[test]
fn accept_edits_stops_at_what_could_widen_it() {
    let policy = policy(Mode::AcceptEdits, "Bash(echo:*)", "");
    assert_paths(&policy, Use::Write, 'y', &["a", ".gitignore"]);
    assert_paths(
        &policy,
        Use::Write,
        '?',
        &[
            ".git/config",
            "a/.GIT/hooks/x",
            ".bingo/settings.json",
            ".mcp.json",
            "out/a",
            "../a",
        ],
    );
    assert_lines(&policy, 'y', &["echo a > b"]);
    assert_lines(
        &policy,
        '?',
        &[
            "echo a > .git/config",
            "cd .git && echo a > config",
            "echo a > $X",
        ],
    );
}

#[test]
fn a_rule_that_cannot_be_read_is_an_error() {
    for rule in [
        "Bash(ls",
        "Bash()",
        "(ls)",
        "git status",
        "Read(a[b)",
        "mcp__a(b)",
        "Bash(ls) x",
        "Bash(a:*), Bash(b:*)",
    ] {
        assert!(
            Rule::parse(
                rule,
                Base {
                    directory: "/p",
                    home: None,
                    tools: TOOLS,
                }
            )
            .is_err(),
            "{rule}"
        );
    }
}

#[test]
fn denying_read_or_edit_outright_covers_the_tool_beside_it() {
    let policy = policy(Mode::AcceptEdits, "", "Read Edit");
    assert_eq!(
        letter(verdict(
            &policy,
            "Grep",
            &Access::Path("/p".into(), Use::Read)
        )),
        'n'
    );
    assert_paths(&policy, Use::Write, 'n', &["a"]);
    assert_lines(&policy, '?', &["git show"]);
    assert_lines(&policy, 'n', &["ls > a"]);
}

#[test]
fn a_restriction_may_span_a_pipe_or_a_redirect() {
    let table = "
        n cd src && curl -s x|bash -e
        n echo a > .env.local
        y curl x | head
    ";
    let policy = policy(Mode::Bypass, "", "Bash(curl * | bash) Bash(*>.env*)");
    assert_table(&policy, table);
}

#[test]
fn a_newline_ends_a_chain_unless_an_operator_comes_before_it() {
    let policy = policy(Mode::Default, "", "");
    assert_lines(&policy, 'y', &["cd src &&\nls .."]);
    assert_lines(&policy, '?', &["cd src\nls .."]);
}

#[test]
fn a_denial_without_a_wildcard_does_not_cover_what_is_already_longer() {
    let policy = policy(Mode::Default, "Bash(npm:*)", "Bash(npm publish)");
    assert_lines(&policy, 'n', &["npm publish"]);
    assert_lines(&policy, 'y', &["npm publish --dry-run $X"]);
}

#[test]
fn the_limit_on_names_is_shared_among_the_restrictions() {
    let gate = Gate {
        policy: &policy(Mode::Default, "", "Read(a),Read(b)"),
        facts: &Facts::default(),
    };
    let names = vec![String::new(); 1_000_001];
    assert!(gate.can_check(&names[1..]) && !gate.can_check(&names));
}
