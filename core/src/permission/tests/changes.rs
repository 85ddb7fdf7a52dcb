//! The file commands that `acceptEdits` covers.

use super::*;

#[test]
fn they_run_inside_the_project_and_only_in_accept_edits() {
    let table = "
        y mkdir -p a/b && touch a/b/c
        y cp README.md src && cp -r web site
        y mv src/*.py web/
        y sed -i s/a/b/ src/*.py && cat src/*.py
        y sed s/a/b/ README.md > tmp && mv tmp README.md
        y rm -rf web && cp -r src web
        y echo a | tee -a b
        ? sed -i.bak s/a/b/ README.md
        ? touch out/a
        ? cp -t .. README.md
        ? cp out/diary a
        ? cp -r web/. links
        ? mv out/diary .
        ? rm -r out/
        ? rm -rf ../p
        ? mkdir -p ../q/../p/a
        ? ln -s a b
    ";
    assert_table(&policy(Mode::AcceptEdits, "", ""), table);
    assert_lines(&policy(Mode::Default, "Edit", ""), '?', &["touch a"]);
    assert_lines(&policy(Mode::AcceptEdits, "", "Edit"), '?', &["touch a"]);
}

#[test]
fn they_spare_what_is_protected() {
    let mut policy = policy(Mode::AcceptEdits, "", "");
    policy.protected = start_up_files("/home").collect();
    policy.protected.push("/p/ci/agent.json".into());
    let table = "
        ? cp README.md .git/config
        ? cp README.md .claude
        ? rm -r nested
        ? cp -r nested copy
        ? rm -rf .[a-z]*
        ? touch src/.BASHRC
        ? echo a >> dots/rc
        ? mv ci old
        y touch ci/other.json .gitignore
    ";
    assert_table(&policy, table);
    assert_paths(
        &policy,
        Use::Write,
        '?',
        &["ci/agent.json", "dots/rc", ".config/git/config"],
    );
}

#[test]
fn a_directory_stands_for_all_that_is_below_it() {
    let table = "
        ? cp -r conf copy
        ? mv conf moved
        ? rm -r web
        ? cp -r src site
        n cp README.md web/index.js
        n cp src/a.py site
        y cp -r web copy
    ";
    let deny = "Read(./conf/prod.key) Edit(//p/web/index.js) Edit(//p/site/a.py)";
    assert_table(&policy(Mode::AcceptEdits, "", deny), table);
}

#[test]
fn one_command_may_not_move_the_ground_under_another() {
    let table = "
        y mv links moved
        ? mv links moved && touch moved/home/a
        ? cp -r links copy; cat copy/h*/diary
        ? mv links moved && cd moved/home && make
        ? mv links src/links/home/diary src
        ? rm deep && mkdir deep && touch deep/../../a
        ? cd web/lib && mv ../lib ../../lib && cat ../../README.md
        ? touch ./-omade && sort R*  *
        ? mkdir d && touch d/prod.key && mv d conf2
        ? mkdir n && cd n && rm -rf ../.gi*
        ? mkdir n && cat n/../o*/diary
        y rm -r links && ls
    ";
    assert_table(&policy(Mode::AcceptEdits, "Bash(make)", ""), table);
    let moving = policy(Mode::Default, "Bash(mv:*)", "");
    assert_lines(&moving, '?', &["mv links moved && cat moved/home/diary"]);
}
