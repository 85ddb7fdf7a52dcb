//! The lines that only look, each beside a twin that does more.

use super::*;

#[test]
fn a_program_is_free_with_its_harmless_options_only() {
    let table = r#"
        y sort -rn -k 2 README.md | uniq -c | head -20
        ? sort -ro made README.md
        ? sort README.md --o made
        ? uniq README.md made
        y tail -n +2 README.md
        ? tail -f README.md
        ? tail +1f README.md
        y sed -n '/a/,/b/p;$=' README.md
        y sed -E 's|[|]w x|b|g' README.md
        ? sed 's/a/b/w made' README.md
        ? sed -n 1p -e '1e id' README.md
        y find . -name '*.py' -not -path './.git/*' -print0
        ? find . -name x -delete
        ? find -L . -name x
        y jq -r --arg a b .env README.md
        ? jq -n env
        y grep -c /etc/passwd README.md
        ? grep -e x /etc/passwd
        ? grep -f /etc/passwd README.md
        ? grep -R x .
        y rg -n -t py x | rg y
        ? rg --pre sh x
        y diff -u src/a.py /dev/null
        ? diff src web
        ? diff /dev/stdin src/a.py < links
        ? grep -r x - < .
        y [ -d web ] && echo "status $?"
        ? [ -v 'a[$(id)]' ]
        ? printf -v PATH x
        ? cat $?
        ? ./cat README.md
    "#;
    assert_table(&policy(Mode::Default, "", ""), table);
}

#[test]
fn an_expansion_is_judged_as_if_it_were_spelled_out() {
    let table = r"
        y wc -l src/*.py {README.md,web/*.js}
        y cd web && cat *.js nothing*
        y cat ./odd/*
        ? cd odd && sort *
        ? cat links/h*/diary
        ? cat {README.md,../home/diary}
        ? cat ~/diary
        ? echo ../home/*
        ? cat $HOME/../p/README.md
        ? cat links/loop
    ";
    assert_table(&policy(Mode::Default, "", ""), table);
}

#[test]
fn a_cd_holds_through_a_pipe_unless_it_is_in_it() {
    let table = "
        y cd src && cat a.py | head && cat ../README.md
        y cd src && ls | cat ../README.md && cd .. && ls
        ? cd src | cat ../README.md
        ? cd src | ls && cat ../README.md
        ? ls | cd src && cat ../README.md
        ? ls || cd src && ls | cat ../README.md
    ";
    assert_table(&policy(Mode::Default, "", ""), table);
}

#[test]
fn no_free_line_shows_a_variable() {
    let policy = policy(Mode::Default, "", "");
    let asked = [
        "echo $A",
        "cat <<< $A",
        "(cat) <<< $A",
        "cat <<E\n$A\nE",
        "set",
    ];
    assert_lines(&policy, '?', &asked);
    assert_lines(&policy, 'y', &["cat <<< a", "cat <<'E'\n$A\nE"]);
}

#[test]
fn braces_cannot_put_an_expansion_together() {
    let table = r"
        ? echo {$,}A
        ? echo {a,$}{x:='$(id)'}
        ? echo {Z..a}id{a..Z..1}
        y echo {'$',}A {a..c} '{Z..a}' a$
    ";
    assert_table(&policy(Mode::Default, "Bash(echo:*)", ""), table);
}

#[test]
fn a_denied_file_is_found_behind_any_spelling_in_every_mode() {
    let table = r#"
        n cat .e*
        n cat .{env,x}
        n cat c*/*.key
        n cat links/k*
        n cd src && cat ../.[e]nv
        n cat < .en?
        n cat "${HOME}"/diary
        n cd; cat diary
        n bash -c 'cd ~ && cat d*'
        n for f in .e*; do cat $f; done
        n F=.env; cat $F
        n dd if=.env
        n echo .env | xargs cat
        n cat $(echo .env)
        y echo .env | grep .env
        y cat *.md
        ? cat .[[:alpha:]]nv
    "#;
    for mode in [Mode::Default, Mode::Plan, Mode::Bypass] {
        let policy = policy(
            mode,
            "Bash(cat:*)",
            "Read(.env) Read(./conf/**) Read(~/diary)",
        );
        assert_table(&policy, table);
    }
}

#[test]
fn a_search_is_free_if_no_restricted_file_is_below_it() {
    let table = "
        y grep -rn x src web
        ? grep -rn x
        ? rg x conf
        y rg --files
        y cat README.md | rg x
        y git grep x -- src
        ? git grep x
        ? git grep x HEAD -- src
        y git diff HEAD~1 -- src/a.py
        y git diff --stat
        ? git diff -- src
        y git show HEAD:src/a.py
        ? cd src && git show HEAD:conf/prod.key
    ";
    assert_table(&policy(Mode::Default, "", "Read(//p/conf/prod.key)"), table);
    let table = "
        y ls
        ? cat README.md
        ? wc < README.md
    ";
    assert_table(&policy(Mode::Default, "", "Read"), table);
}

#[test]
fn an_allow_rule_sees_through_what_changes_nothing() {
    let table = r#"
        y cd web && CI=1 npm test 2>&1 | tail -20
        y env NO_COLOR=1 timeout -k 5 60s nice -n 3 npm test
        y set -o pipefail; time npm test && cat README.md
        y source x && npm test | sort
        ? source x && cat README.md
        ? time cd out && cat diary
        ? PATH=. npm test
        ? CI=$(cat README.md) npm test
        ? LANG=C; npm test
        ? env -C out npm test
        ? time -o made npm test
        ? npm test | tee made
    "#;
    let policy = policy(
        Mode::Default,
        "Bash(npm test:*) Bash(source x) Bash(cd:*)",
        "",
    );
    assert_table(&policy, table);
    assert_lines(&policy, 'y', &["npm test \"$(cat <<'E'\n`a`\nE\n)\""]);
}

#[test]
fn plan_mode_runs_only_what_is_free() {
    let mut policy = policy(Mode::Plan, "Bash Bash(touch:*) Bash(touch a) Edit", "");
    policy.confinement = Some(Default::default());
    assert_lines(&policy, 'y', &["grep -r x src | head"]);
    for line in ["touch a", "echo a > b"] {
        let verdict = verdict(&policy, "Bash", &Access::Shell(ShellLine::new(line, "/p")));
        assert!(matches!(verdict, Verdict::Ask { rule: None, .. }), "{line}");
    }
}

#[test]
fn denying_edits_stops_a_redirect() {
    let table = "
        n echo a > b
        n sh -c 'echo a >> b'
        n echo a 1<b >/dev/stdout
        n echo a <b >/dev/stdin
        y echo a 2>&1 >/dev/null >/dev/stderr
    ";
    assert_table(&policy(Mode::Bypass, "", "Edit"), table);
}

#[test]
fn a_script_that_looks_like_an_option_hides_no_command() {
    let table = "
        n bash -c -- '-a; rm x'
        n eval a -o ';' rm x
        ? git push $NOTHING
    ";
    assert_table(
        &policy(Mode::Bypass, "", "Bash(rm:*) Bash(git push)"),
        table,
    );
}

#[test]
fn advice_names_the_allow_rules_and_stays_short() {
    let few = policy(Mode::Default, "Bash(make:*) Read(x) Bash(npm test)", "");
    assert!(
        few.shell_advice()
            .ends_with(": Bash(make:*), Bash(npm test).")
    );
    let many: String = (0..500).map(|n| format!("Bash(task{n}:*) ")).collect();
    let advice = policy(Mode::Default, &many, "").shell_advice();
    assert!(
        advice.len() < 1000 && advice.ends_with(" more."),
        "{advice}"
    );
}

#[test]
fn a_glob_gives_names_as_bash_does_with_a_slash_only_between_its_parts() {
    let line = shell::split("ls s*/*.py");
    let mut facts = Facts::default();
    let found = loop {
        if let Some(found) =
            shell::Expander::new(&facts, None).expand(&line.commands[0].words[1], "/p")
        {
            break found;
        }
        assert!(World::default().answer_all(&mut facts));
    };
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| &it.text)),
        ["src/a.py", "src/b.py"]
    );
}
