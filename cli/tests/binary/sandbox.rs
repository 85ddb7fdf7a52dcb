//! The sandbox, against the real kernel. A test of isolation passes unseen on a machine that
//! refuses namespaces, where only the last two show anything.

use std::net::{TcpListener, UdpSocket};
use std::path::Path;

use bingo_proptests::model::{Step, call};
use serde_json::json;

use crate::workbench::{BYPASS, Done, Live, Workbench, eventually};

/// What goes before `bingo`: nothing, and what makes even root an ordinary user.
const USERS: [&str; 2] = ["", "unshare --map-user=1000 --map-group=1000"];
/// The limits belong to the new user namespace, and end with it.
const WITHOUT_NAMESPACES: &str = r#"unshare -Ur sh -c 'for kind in user mnt net; do
    echo 0 > /proc/sys/user/max_${kind}_namespaces; done; exec "$@"' sh"#;
const REPOSITORY: &str = "git config --global user.name n; git config --global user.email n@a.test
    git init -q; mkdir src .claude; echo a > src/a; echo {} | tee .claude/settings.json > .mcp.json
    git add -A; git commit -qm first";

fn has_namespaces() -> bool {
    Workbench::new().sh("unshare -Urmn true").code == 0
}

/// A repository for each user, where a real home would be and under `/tmp`, which is private.
fn benches() -> Vec<(Workbench, &'static str)> {
    let mut benches = Vec::new();
    for user in USERS.into_iter().filter(|_| has_namespaces()) {
        for parent in ["/var/tmp", "/tmp"] {
            let bench = Workbench::under(Path::new(parent));
            assert_eq!(bench.sh(REPOSITORY).code, 0);
            benches.push((bench, user));
        }
    }
    benches
}

fn bash(command: &str) -> Step {
    call("Bash", json!({"command": command}))
}

/// Has the model run these lines in turn, and gives what it was told of each.
#[track_caller]
fn run(bench: &Workbench, before: &str, flags: &str, lines: &[&str]) -> (Vec<String>, Done) {
    bench.script(lines.iter().map(|line| bash(line)));
    let done = bench.sh(&format!("{before} bingo -p go {flags}"));
    done.says("ok");
    let told = bench.told().into_iter().map(|result| result.text);
    (told.collect(), done)
}

#[track_caller]
fn in_workspace(bench: &Workbench, before: &str, lines: &[&str]) -> Vec<String> {
    let (told, done) = run(bench, before, "--sandbox workspace", lines);
    assert!(!done.err.contains("code=SANDBOX"), "{}", done.err);
    told
}

/// The names, modes and contents of all the files but bingo's own.
fn state(bench: &Workbench) -> String {
    let list = "find .. -name .local -prune -o -printf '%p %m\\n' -type f -exec cksum {} ';'";
    bench.sh(list).out
}

#[test]
fn what_toolchains_need_works_and_stays_in_the_session() {
    for (bench, user) in benches() {
        bench.file("../home/.cache/tool/entry", "real");
        let private = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        let private = private.path().display();
        let write = format!(
            "cat ~/.cache/tool/entry; mkdir -p $npm_config_cache
            echo -n new | tee -a ~/.cache/tool/entry {private} /dev/shm/a $npm_config_cache/a > made"
        );
        let read = format!("cat ~/.cache/tool/entry {private} /dev/shm/a $npm_config_cache/a");
        let told = in_workspace(&bench, user, &[&write, &read, "script -qc tty /dev/null"]);
        assert_eq!(told, ["real", "realnewnewnewnew", "/dev/pts/0"]);
        let outside = bench.sh(&format!("cat made ~/.cache/tool/entry {private}"));
        assert_eq!(outside.out, "newreal");
    }
}

#[test]
fn a_later_call_reaches_a_server_and_nothing_outside_answers() {
    let serve = r#"perl -MIO::Socket::INET -e '
        $server = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:8000");
        open(READY, ">ready"); print {$server->accept} "served"' > /dev/null &
        until [ -e ready ]; do sleep 0.01; done"#;
    for (bench, user) in benches() {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        tcp.set_nonblocking(true).unwrap();
        udp.set_nonblocking(true).unwrap();
        let (tcp_port, udp_port) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
        let send = format!(
            "echo > /dev/udp/127.0.0.1/{}; echo > /dev/tcp/127.0.0.1/{}",
            udp_port.port(),
            tcp_port.port()
        );
        let told = in_workspace(
            &bench,
            user,
            &[serve, "cat < /dev/tcp/127.0.0.1/8000", &send],
        );
        assert_eq!(told[1], "served");
        assert!(tcp.accept().is_err() && udp.recv(&mut [0]).is_err());

        let open = r#"--settings '{"sandbox": {"enabled": true, "network": true}}'"#;
        run(&bench, user, open, &[&send]);
        eventually(|| tcp.accept().ok());
        eventually(|| udp.recv(&mut [0]).ok());
    }
}

#[test]
fn what_programs_outside_obey_cannot_be_changed() {
    let attempts = [
        "echo x > .git/hooks/pre-push",
        "git config core.fsmonitor ./x",
        "echo x > .git/modules/lib/a/config",
        "touch .git/modules/lib/a/hooks/x",
        "echo x > .claude/settings.json",
        "rm .mcp.json",
        "rm .codex",
        "touch settings/x",
        "echo x > .claude/settings.local.json",
        "ln .git/config linked",
        "perl -e 'rename($_, \"$_.old\") and exit for qw(.git .git/modules .claude); die $!'",
        "chmod 0 ~/.gitconfig .git/config",
        "umount .git/config || mount -o remount,rw .git/config || mknod null c 1 3",
    ];
    for (bench, user) in benches() {
        bench.sh("git init -q --bare .git/modules/lib/a; mkdir settings; ln -s settings .codex");
        bench.sh(
            "rm .git/modules/lib/a/HEAD; touch mine; ln -s ../mine .claude/settings.local.json",
        );
        let before = state(&bench);
        let told = in_workspace(&bench, user, &attempts);
        assert!(
            told.iter().all(|it| it.starts_with("Exit code")),
            "{told:#?}"
        );
        assert!(told[0].contains("Commands run in a sandbox"), "{told:#?}");
        assert_eq!(state(&bench), before);
    }
}

#[test]
fn what_they_would_obey_is_set_aside_if_a_command_makes_it() {
    for (bench, user) in benches() {
        bench.sh("rm -r .git/hooks");
        let plant = "mkdir .bingo .git/hooks; echo kept > .git/commondir; ln -s nowhere .agents
            chmod a-w .";
        let told = in_workspace(&bench, user, &[plant]);
        assert!(told[0].contains("/.bingo, "), "{told:?}");
        let left = bench.sh("ls -d .bingo .agents .git/hooks .git/commondir; cat .git/commondir.*");
        assert_eq!(left.out, "kept\n");

        let in_home = "mkdir -p .config/bingo; touch .bashrc; kill -INT $PPID; sleep 300";
        bench.script([bash(in_home)]);
        let stopped = bench.sh(&format!("cd; {user} bingo -p go --sandbox workspace"));
        assert_eq!(stopped.code, 130);
        let left = bench.sh("cd; ls -d .bashrc* .config/bingo* | cut -d- -f1");
        assert_eq!(left.out, ".bashrc.blocked\n.config/bingo.blocked\n");
    }
}

#[test]
fn a_file_that_is_replaced_from_outside_stays_read_only() {
    let hook = json!([{"hooks": [{"type": "command", "command": "git config a.b c"}]}]);
    let settings = json!({"sandbox": "workspace", "hooks": {"PostToolUse": hook}});
    for (bench, user) in benches() {
        let lines = [
            "echo kept > /tmp/a",
            "git config a.b d; cat /tmp/a; git config a.b",
        ];
        let (told, _) = run(&bench, user, &format!("--settings '{settings}'"), &lines);
        assert!(told[1].contains("\nkept\nc\n"), "{told:?}");
    }
}

#[test]
fn a_commit_works_from_a_subdirectory_a_worktree_and_a_submodule() {
    let setup = "git worktree add -q ../topic
        git -c protocol.file.allow=always submodule add -q ./ lib";
    let commit = "date +%N > b; git add b; git commit -qm inside";
    let plant = "touch $(git rev-parse --git-path hooks)/x; test -f .git && echo >> .git";
    for (bench, user) in benches() {
        assert_eq!(bench.sh(setup).code, 0);
        for directory in ["../topic", "lib", "src"] {
            let told = in_workspace(&bench, &format!("cd {directory}; {user}"), &[commit, plant]);
            let last = bench.sh(&format!("git -C {directory} log -1 --format=%s"));
            assert_eq!(last.out, "inside\n", "{told:?}");
        }
        assert_eq!(
            bench
                .sh("find .. -name x; cat lib/.git ../topic/.git | wc -l")
                .out,
            "2\n"
        );
    }
}

#[test]
fn a_forged_git_file_opens_nothing() {
    for (bench, user) in benches() {
        bench.sh("git worktree add -q ../topic; mkdir ../forged");
        for forgery in [
            "echo gitdir: ../project/.git > .git",
            "cp ../topic/.git .git",
            "ln -sf ../project/.git .git",
        ] {
            let before = format!("cd ../forged; {forgery}; {user}");
            in_workspace(&bench, &before, &["touch ../project/.git/made"]);
            assert!(!bench.project.join(".git/made").exists(), "{forgery}");
        }
    }
}

#[test]
fn allow_write_opens_the_paths_that_exist() {
    let paths = ["~/.m2", "~/.cache/kept", "~/absent"];
    let settings = json!({"sandbox": {"enabled": true, "filesystem": {"allowWrite": paths}}});
    for (bench, user) in benches() {
        bench.sh("mkdir -p ~/.m2 ~/.cache/kept");
        let line = "touch ~/.m2/made ~/.cache/kept/made ~/.cache/made ~/made";
        run(&bench, user, &format!("--settings '{settings}'"), &[line]);
        let made = bench.sh("cd; find . -name made | sort").out;
        assert_eq!(made, "./.cache/kept/made\n./.m2/made\n");
    }
}

#[test]
fn a_directory_is_writable_for_as_long_as_the_host_gives_it() {
    let hosted = "bingo -p --input-format stream-json --output-format stream-json \
        --permission-prompt-tool stdio --sandbox workspace";
    for (bench, user) in benches() {
        bench.sh("git init -q ../other");
        let other = bench.project.with_file_name("other");
        let ask = call("Write", json!({"file_path": "a", "content": ""}));
        let touch = |name| bash(&format!("touch ../other/{name} ../other/.git/hooks/made"));
        bench.script([ask.clone(), touch("made"), ask, touch("late")]);
        let line = format!("exec {user} {hosted}");
        let mut host = Live::start(&mut bench.command("bash", &["-c", &line]));
        host.send(&json!({"type": "user", "message": {"content": "go"}}));
        for change in ["addDirectories", "removeDirectories"] {
            let question = host.until(|line| line["request"]["subtype"] == "can_use_tool");
            let update = json!({"type": change, "directories": [other]});
            let response = json!({
                "subtype": "success",
                "request_id": question["request_id"],
                "response": {"behavior": "allow", "updatedPermissions": [update]},
            });
            host.send(&json!({"type": "control_response", "response": response}));
        }
        assert_eq!(host.finish(), Some(0));
        let made = bench.sh("find ../other -name made -o -name late");
        assert_eq!(made.out, "../other/made\n");
    }
}

#[test]
fn in_a_read_only_sandbox_anything_runs_and_nothing_changes() {
    let lines = [
        "awk 1 src/a > $TMPDIR/a; cat $TMPDIR/a; git status -s",
        "touch made ~/made; rm src/a; chmod 0 .mcp.json ~/.gitconfig",
        "git commit --allow-empty -m x",
    ];
    let settings = json!({"sandbox": {"filesystem": {"allowWrite": ["~"]}}});
    let flags = format!("--sandbox read-only {BYPASS} --settings '{settings}'");
    for (bench, user) in benches() {
        let before = state(&bench);
        let (told, done) = run(&bench, user, &flags, &lines);
        assert_eq!((told[0].as_str(), state(&bench)), ("a", before));
        assert!(
            done.err.contains("allowWrite: it is passed over"),
            "{}",
            done.err
        );
    }
}

#[test]
fn with_no_namespaces_landlock_confines_and_a_notice_says_what_it_lacks() {
    let bench = Workbench::under(Path::new("/var/tmp"));
    let before = if has_namespaces() {
        WITHOUT_NAMESPACES
    } else {
        ""
    };
    bench.sh(&format!(
        "{REPOSITORY}; git worktree add -q ../topic; mkdir ~/.cache"
    ));
    let port = bench.model.url.rsplit(':').next().unwrap();
    let lines = [
        "mkdir $XDG_CACHE_HOME && touch $XDG_CACHE_HOME/a b && git add b && git commit -qm inside",
        "touch ~/.cache/made",
        "touch ../project/.git/hooks/made",
        &format!("echo > /dev/tcp/127.0.0.1/{port}"),
    ];
    bench.script(lines.map(bash));
    let done = bench.sh(&format!(
        "cd ../topic; {before} bingo -p go --sandbox workspace"
    ));
    if done.code != 0 {
        return done.fails("INVALID_INPUT", "cannot be enforced");
    }
    assert!(
        done.err.contains("so Landlock alone confines"),
        "{}",
        done.err
    );
    let told = bench.told();
    let failed: Vec<bool> = told.iter().map(|result| result.is_error).collect();
    assert_eq!(failed, [false, true, true, true], "{told:?}");
}

#[test]
fn a_mode_that_does_not_exist_is_refused() {
    Workbench::new()
        .ask(&["--sandbox", "readonly"])
        .fails("INVALID_INPUT", "is not workspace, read-only or off");
}
