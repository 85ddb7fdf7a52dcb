//! A person at a pseudo-terminal.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call, say};
use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::json;

use crate::workbench::{BINGO, Workbench, eventually};

/// The binary, with a pseudo-terminal for all three streams. It is killed when this is dropped.
struct Terminal {
    /// The master side: what is written here is typed.
    keyboard: File,
    /// All that was ever written to the terminal, escapes included.
    screen: Arc<Mutex<Vec<u8>>>,
    /// The offset in `screen` just past the last words that were waited for.
    seen: usize,
    child: Child,
}

impl Terminal {
    fn start(bench: &Workbench, arguments: &[&str]) -> Terminal {
        Terminal::of(bench.command(BINGO, arguments))
    }

    fn of(mut command: Command) -> Terminal {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&master).unwrap();
        unlockpt(&master).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let side = || {
            OpenOptions::new()
                .read(true)
                .write(true)
                .custom_flags(libc::O_NOCTTY)
                .open(&name)
                .unwrap()
        };
        command
            .env("TERM", "xterm")
            .env("NO_COLOR", "1")
            .stdin(side())
            .stdout(side())
            .stderr(side());
        // As its controlling terminal, the pty turns Ctrl-C into a signal.
        // SAFETY: both are plain system calls.
        unsafe {
            command.pre_exec(|| {
                setsid()?;
                ioctl_tiocsctty(rustix::stdio::stdin())?;
                Ok(())
            });
        }
        let terminal = Terminal {
            keyboard: master.into(),
            screen: Arc::default(),
            seen: 0,
            child: command.spawn().unwrap(),
        };
        let mut output = terminal.keyboard.try_clone().unwrap();
        let screen = terminal.screen.clone();
        std::thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut piece) {
                screen.lock().unwrap().extend(&piece[..count]);
            }
        });
        terminal
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into()
    }

    /// Waits for these words to be shown, and then types these keys.
    #[track_caller]
    fn after(&mut self, words: &str, keys: &str) -> &mut Terminal {
        self.seen += eventually(|| self.screen()[self.seen..].find(words)) + words.len();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// The exit code, and whether the terminal echoes again.
    fn end(&mut self) -> (Option<i32>, bool) {
        let status = eventually(|| self.child.try_wait().unwrap());
        let modes = tcgetattr(&self.keyboard).unwrap().local_modes;
        let is_restored = modes.contains(LocalModes::ECHO | LocalModes::ICANON);
        (status.code(), is_restored)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_conversation_asks_is_interrupted_and_says_how_to_resume() {
    let bench = Workbench::new();
    let touch = |name: &str| {
        call(
            "Bash",
            json!({"command": format!("touch {name} # \x1b[2K\rharmless")}),
        )
    };
    bench.script([
        touch("a"),
        touch("b"),
        say("first \x1b]0;title\x07answer"),
        Step::Reply(Reply::say("and so on"), Ending::Stall),
    ]);
    let mut terminal = Terminal::start(&bench, &[]);
    terminal
        .after("> ", "\x1b[200~two\r漢 lines\x1b[201~\r")
        .after("why: ", "y\r")
        .after("touch b", "")
        .after("why: ", "no, not b\r")
        .after("answer", "");
    terminal
        .after("> ", "/model other\r")
        .after("model is other", "")
        .after("> ", "more\r")
        .after("so on", "\x03")
        .after("was interrupted", "");
    terminal.after("> ", "\x04").after("bingo --resume ", "");
    assert_eq!(terminal.end(), (Some(0), true));
    assert!(
        bench.project.join("a").exists()
            && bench.told()[1].text.ends_with("not b")
            && bench.heard().starts_with("two\n漢 lines")
    );
    assert!(
        ["\x1b[2K\rharmless", "\x1b]0;", "\x1b[1m"]
            .iter()
            .all(|raw| !terminal.screen().contains(raw))
    );
}

#[test]
fn print_asks_at_a_terminal_and_a_signal_there_restores_it() {
    let bench = Workbench::new();
    let mut terminal = Terminal::start(
        bench.script([call(
            "Write",
            json!({"file_path": "a", "content": "new line\n"}),
        )]),
        &["-p", "go"],
    );
    terminal.after("+new line", "").after("why: ", "");
    kill_process(Pid::from_child(&terminal.child), Signal::TERM).unwrap();
    assert_eq!(
        (terminal.end(), bench.read("a")),
        ((Some(130), true), String::new())
    );
}

#[test]
fn a_withdrawn_question_takes_no_line_and_leaves_none() {
    let bench = Workbench::new();
    bench.script([
        call("Write", json!({"file_path": "a", "content": "new line\n"})),
        say("next answer"),
    ]);
    let mut terminal = Terminal::start(&bench, &["--timeout", "3", "go"]);
    terminal
        .after("why: ", "y")
        .after("was withdrawn", "")
        .after("> ", "more\r")
        .after("next answer", "");
    terminal.after("> ", "\x04");
    assert_eq!(
        (terminal.end(), bench.read("a")),
        ((Some(0), true), String::new())
    );
    assert_eq!(bench.heard(), "go\nmore\n");
}

#[test]
fn what_was_typed_before_a_question_does_not_answer_it() {
    let bench = Workbench::new();
    let touch = |name| call("Bash", json!({"command": format!("touch {name}")}));
    let mut terminal = Terminal::start(
        bench.script([touch("a"), touch("b"), say("over")]),
        &["-p", "go"],
    );
    terminal
        .after("why: ", "n pasted\ry\ry")
        .after("touch b", "")
        .after("why: ", "n seen\r")
        .after("over", "");
    assert_eq!(terminal.end(), (Some(0), true));
    assert!(bench.told()[1].text.ends_with(": seen") && !bench.project.join("b").exists());
}

#[test]
fn tab_completes_a_command_and_a_skill() {
    let bench = Workbench::new();
    bench.file(
        ".claude/skills/tidy/SKILL.md",
        "---\ndescription: d\n---\nTidy $ARGUMENTS.",
    );
    let mut terminal = Terminal::start(bench.script([say("tidied")]), &[]);
    terminal.after("> ", "/hel\t\r").after("Ctrl-D leaves", "");
    terminal.after("> ", "/ti\tup\r").after("tidied", "");
    assert!(bench.heard().contains("Tidy up."));
}

#[test]
fn ctrl_c_at_a_question_ends_the_turn_and_ctrl_d_declines() {
    let bench = Workbench::new();
    let touch = || call("Bash", json!({"command": "touch a"}));
    let mut terminal = Terminal::start(bench.script([touch(), touch(), say("unreached")]), &["go"]);
    terminal
        .after("why: ", "\x04")
        .after("why: ", "y\x03")
        .after("was interrupted", "");
    terminal.after("> ", "\x04");
    assert_eq!(terminal.end(), (Some(0), true));
    assert!(!bench.project.join("a").exists());
}

#[test]
fn every_line_that_was_typed_ahead_is_kept() {
    let bench = Workbench::new();
    let mut terminal = Terminal::start(bench.script([say("1st"), say("2nd"), say("3rd")]), &[]);
    terminal.after("> ", "one\rtwo\rthree\r").after("3rd", "");
    assert_eq!(bench.heard(), "one\ntwo\nthree\n");
}

#[test]
fn an_answer_with_an_arrow_key_in_it_is_asked_for_again() {
    let bench = Workbench::new();
    bench.script([call("Bash", json!({"command": "touch a"})), say("over")]);
    let mut terminal = Terminal::start(&bench, &["-p", "go"]);
    terminal
        .after("why: ", "y\x1b[D\r")
        .after("why: ", "y\r")
        .after("over", "");
    assert!(bench.project.join("a").exists());
}

#[test]
fn ctrl_z_suspends_a_prompt_and_a_question_and_fg_takes_them_up() {
    let bench = Workbench::new();
    bench.script([call("Bash", json!({"command": "touch a"})), say("over")]);
    let job = r#"set -m; pause() { stty -a; echo paused; read; }; "$0"; pause; fg; pause; fg"#;
    let mut terminal = Terminal::of(bench.command("bash", &["-c", job, BINGO]));
    terminal
        .after("> ", "ac\x1a")
        .after(" icanon", "")
        .after("paused", "\r")
        .after("> ac", "\x1b[Db\r")
        .after("why: ", "n\x1a")
        .after("isig", "")
        .after("paused", "\r")
        .after("why: ", "y\r")
        .after("over", "");
    terminal.after("> ", "\x04");
    assert_eq!(terminal.end(), (Some(0), true));
    assert!(bench.heard().starts_with("abc\n") && bench.project.join("a").exists());
    assert!(!terminal.screen().contains("-isig"));
}

#[test]
fn a_reopened_session_is_said_to_be_one() {
    let bench = Workbench::new();
    bench.ask(&[]).says("ok");
    for (flags, is_reopened) in [(&["--continue"][..], true), (&[], false)] {
        let mut terminal = Terminal::start(&bench, flags);
        terminal.after("> ", "");
        assert_eq!(terminal.screen().contains("Going on with"), is_reopened);
    }
}
