//! bingo as a process: what others can read of it, and what holds when it is killed, suspended or
//! starved.

#![cfg(target_os = "linux")]

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::time::Duration;
use std::{fs, thread};

use bingo_proptests::model::{Step, call};
use rustix::process::{Pid, Resource, Rlimit, Signal, geteuid, setrlimit};
use serde_json::{Value, json};

use crate::workbench::{BINGO, BYPASS, Done, KEY, Live, Workbench, eventually};

/// A user id that owns nothing else, for tests that root would pass unfairly.
const STRANGER: u32 = 61_235;

fn bash(command: &str) -> Step {
    call("Bash", json!({"command": command}))
}

fn start_turn(bench: &Workbench, flags: &[&str]) -> Live {
    bench.start(&[&["-p", "go", "--stdin", "ignore", BYPASS], flags].concat())
}

/// The letter in `/proc/PID/stat`, or `None` for a process that is gone.
fn state(pid: Pid) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

/// An orphan stays a zombie where the first process reaps none, as in some containers.
fn await_end(pid: Pid) {
    eventually(|| matches!(state(pid), None | Some('Z')).then_some(()));
}

/// The watchdog hears of a child just after its start, and bingo then goes to sleep.
fn await_idle(bingo: &Live) {
    eventually(|| (state(bingo.pid()) == Some('S')).then_some(()));
}

/// Runs `bingo -p go` under a limit, and not as root.
fn ask_unprivileged(bench: &Workbench, resource: Resource, limit: u64) -> Done {
    let arguments = ["-p", "go", BYPASS, "--max-retries", "0"];
    let mut command = bench.command(BINGO, &arguments);
    if geteuid().is_root() {
        // The build directory may be closed to the stranger.
        let copy = bench.home.join("bingo");
        if !copy.exists() {
            assert_eq!(bench.sh(&format!("cp '{BINGO}' ~")).code, 0);
        }
        for path in [bench.home.parent().unwrap(), &bench.home, &bench.project] {
            chown(path, Some(STRANGER), Some(STRANGER)).unwrap();
        }
        command = bench.command(copy, &arguments);
        command.uid(STRANGER).gid(STRANGER);
    }
    let limit = Rlimit {
        current: Some(limit),
        maximum: Some(limit),
    };
    // SAFETY: `setrlimit` is one system call, which is safe between `fork` and `exec`.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, limit)?)) };
    command.output().unwrap().into()
}

#[test]
fn no_command_or_tool_finds_the_key_in_bingo_or_its_watchdog() {
    let bench = Workbench::new();
    let look = "for pid in $PPID $(cat /proc/$PPID/task/*/children); do cat /proc/$pid/environ; \
        done | tr -d '\\0'; echo $HOME";
    let read = call("Read", json!({"file_path": "/proc/self/environ"}));
    bench.script([bash(look), read]).ask(&[BYPASS]).says("ok");
    let told = bench.told();
    assert!(told[0].text.ends_with(bench.home.to_str().unwrap()));
    assert!(told.iter().all(|result| !result.text.contains(KEY)));
    assert!(bench.model.state().heads[0].contains(KEY));
}

#[test]
fn bingos_memory_is_closed_to_its_own_user() {
    let bench = Workbench::new();
    bench.script([bash("exec 3< /proc/$PPID/mem")]);
    ask_unprivileged(&bench, Resource::Core, 0).says("ok");
    assert!(bench.told()[0].text.contains("Permission denied"));
}

#[test]
fn sigkill_leaves_no_child_whatever_group_it_is_in() {
    let bench = Workbench::new();
    let sleeper = |name: &str| format!("sh -c 'echo $$ > {name}; exec sleep 300'");
    bench.script([
        bash("true"),
        bash(&format!("{} &", sleeper("left"))),
        bash(&format!("setsid {} &", sleeper("daemon"))),
        bash(&format!(
            "timeout 300 {} & {} | cat",
            sleeper("regrouped"),
            sleeper("piped")
        )),
    ]);
    let live = start_turn(&bench, &[]);
    let pids = ["left", "daemon", "regrouped", "piped"].map(|name| bench.pid_in(name));
    await_idle(&live);
    live.signal(Signal::KILL);
    for pid in pids {
        await_end(pid);
    }
}

#[test]
fn sigkill_spares_a_child_that_bingo_did_not_start() {
    let bench = Workbench::new();
    bench.script([bash("echo $$ > own; exec sleep 300")]);
    let line = format!(
        "(until [ -e go ]; do sleep 0.02; done; echo $$ > spared) & \
            exec bingo -p go --stdin ignore {BYPASS}"
    );
    let live = Live::start(&mut bench.command("bash", &["-c", &line]));
    let own = bench.pid_in("own");
    await_idle(&live);
    live.signal(Signal::KILL);
    await_end(own);
    bench.file("go", "");
    bench.pid_in("spared");
}

/// Suspends bingo past the timeout of a command that waits for the file `go`, and gives what the
/// model was told.
fn suspend_during_a_command(meanwhile: impl FnOnce(&Workbench, Pid)) -> String {
    let bench = Workbench::new();
    let command = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo finished";
    bench.script([call("Bash", json!({"command": command, "timeout": 2000}))]);
    let mut live = start_turn(&bench, &[]);
    let shell = bench.pid_in("pid");
    live.signal(Signal::STOP);
    meanwhile(&bench, shell);
    thread::sleep(Duration::from_secs(3));
    live.signal(Signal::CONT);
    assert_eq!(live.wait(), Some(0));
    bench.told().remove(0).text
}

#[test]
fn a_command_that_ended_during_a_suspension_did_not_time_out() {
    let told = suspend_during_a_command(|bench, shell| {
        bench.file("go", "");
        await_end(shell);
    });
    assert_eq!(told, "finished");
}

#[test]
fn a_command_that_still_runs_after_a_suspension_times_out() {
    assert!(suspend_during_a_command(|_, _| {}).contains("timed out"));
}

#[test]
fn a_run_without_threads_or_descriptors_answers_or_reports_an_error() {
    let bench = Workbench::new();
    bench.file("a.txt", "text");
    let threads = (1..8).map(|limit| (Resource::Nproc, limit));
    let descriptors = (5..30).map(|limit| (Resource::Nofile, limit));
    for (resource, limit) in threads.chain(descriptors) {
        bench.script([call("Read", json!({"file_path": "a.txt"})), bash("true")]);
        let done = ask_unprivileged(&bench, resource, limit);
        let has_answered = done.code == 0 && done.out == "ok\n";
        let has_reported = done.code == 1 && done.err.contains("[error] code=");
        assert!(
            (has_answered || has_reported) && !done.err.contains("panicked"),
            "{resource:?} {limit}: {done:?}"
        );
    }
}

/// Sends a request to a server, and gives its result.
fn request(server: &mut Live, method: &str, params: Value) -> Value {
    let id = server.seen.len();
    server.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    server.until(|line| line["id"] == id)["result"].take()
}

#[test]
fn a_closed_session_takes_its_scratch_directory_and_no_other() {
    let bench = Workbench::new();
    let scratch = bench.home.join("scratch");
    fs::create_dir(&scratch).unwrap();
    let mut command = bench.command(BINGO, &["serve", "--stdio", BYPASS]);
    let server = &mut Live::start(command.env("TMPDIR", &scratch));
    let client = json!({"name": "test", "surface": "test"});
    request(
        server,
        "initialize",
        json!({"client": client, "protocol": 1}),
    );

    let mut sessions = Vec::new();
    for name in ["first", "second"] {
        // It writes to its directory as it ends, which must not bring that back.
        let command = format!(
            "own=$(dirname $(until grep -rl {name} $TMPDIR; do echo {name} >&2; sleep 0.02; done)); \
                trap 'sleep 0.1; mkdir -p $own/late' TERM; echo $$ > {name}; sleep 300 & wait"
        );
        let input = json!({"command": command, "run_in_background": true});
        bench.script([call("Bash", input)]);
        let selector = json!({"kind": "create", "spec": {"cwd": "."}});
        let session =
            request(server, "session/open", json!({"selector": selector}))["session"].take();
        let input = json!({"kind": "text", "text": "go"});
        let params = json!({"session": session, "intent": name, "input": input});
        request(server, "session/submit", params);
        server.until(|line| line["params"]["event"]["type"] == "turnCompleted");
        sessions.push((session, bench.pid_in(name)));
    }
    for (left, (session, shell)) in sessions.into_iter().enumerate().rev() {
        request(server, "session/close", json!({"session": session}));
        await_end(shell);
        eventually(|| (fs::read_dir(&scratch).unwrap().count() == left).then_some(()));
    }
    assert_eq!(server.finish(), Some(0));
}
