//! What every test starts from.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};
use std::{fs, thread};

use bingo_proptests::model::{Step, ToolResult, call};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;

use crate::server::Server;

pub(crate) const BINGO: &str = env!("CARGO_BIN_EXE_bingo");
pub(crate) const KEY: &str = "sk-test-0123456789";
pub(crate) const BYPASS: &str = "--dangerously-skip-permissions";
/// Past this, something that was waited for counts as never coming.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Workbench {
    pub model: Server,
    pub home: PathBuf,
    pub project: PathBuf,
    _root: tempfile::TempDir,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Done {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Done {
    fn from(output: Output) -> Done {
        Done {
            code: output.status.code().unwrap_or(-1),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Done {
    #[track_caller]
    pub(crate) fn says(&self, answer: &str) {
        assert_eq!(
            (self.code, self.out.as_str()),
            (0, format!("{answer}\n").as_str()),
            "{}",
            self.err
        );
    }

    #[track_caller]
    pub(crate) fn fails(&self, code: &str, words: &str) {
        let is_it = |line: &str| {
            line.starts_with(&format!("[error] code={code} msg=")) && line.contains(words)
        };
        assert!(
            self.code == 1 && self.out.is_empty() && self.err.lines().any(is_it),
            "{self:?}"
        );
    }
}

#[track_caller]
pub(crate) fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) fn is_alive(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

impl Workbench {
    pub(crate) fn new() -> Workbench {
        let root = tempfile::tempdir().unwrap();
        let [home, project] =
            ["home", "project"].map(|name| root.path().canonicalize().unwrap().join(name));
        [&home, &project]
            .into_iter()
            .for_each(|directory| fs::create_dir(directory).unwrap());
        Workbench {
            model: Server::start(),
            home,
            project,
            _root: root,
        }
    }

    pub(crate) fn script(&self, steps: impl IntoIterator<Item = Step>) -> &Workbench {
        self.model.state().steps = steps.into_iter().collect();
        self
    }

    pub(crate) fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(&path, contents))
            .unwrap();
        path
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap_or_default()
    }

    /// The pid that a command wrote to a file.
    pub(crate) fn pid_in(&self, name: &str) -> Pid {
        eventually(|| Pid::from_raw(self.read(name).trim().parse().ok()?))
    }

    pub(crate) fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        let path = format!(
            "{}:{}",
            Path::new(BINGO).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .args(arguments)
            .current_dir(&self.project)
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.home)
            .stdin(Stdio::null());
        command
            .env("ANTHROPIC_BASE_URL", &self.model.url)
            .env("ANTHROPIC_API_KEY", KEY)
            .env("OPENAI_BASE_URL", format!("{}/v1", self.model.url));
        command
    }

    pub(crate) fn bingo(&self, arguments: &[&str]) -> Done {
        self.command(BINGO, arguments).output().unwrap().into()
    }

    pub(crate) fn ask(&self, flags: &[&str]) -> Done {
        self.bingo(&[&["-p", "go"], flags].concat())
    }

    pub(crate) fn sh(&self, line: &str) -> Done {
        self.command("bash", &["-c", line]).output().unwrap().into()
    }

    /// Has the model make one call, and gives what it was told.
    #[track_caller]
    pub(crate) fn try_tool(&self, tool: &str, input: Value, flags: &[&str]) -> ToolResult {
        self.script([call(tool, input)]).ask(flags).says("ok");
        self.told().pop().unwrap()
    }

    pub(crate) fn told(&self) -> Vec<ToolResult> {
        self.model.state().requests.last().unwrap().results.clone()
    }

    pub(crate) fn heard(&self) -> String {
        self.model.state().requests.last().unwrap().user.clone()
    }

    pub(crate) fn await_requests(&self, count: usize) {
        eventually(|| (self.model.state().requests.len() >= count).then_some(()));
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Live {
        Live::start(&mut self.command(BINGO, arguments))
    }
}

/// A running binary whose stdout is read as JSON lines.
pub(crate) struct Live {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    pub seen: Vec<Value>,
}

impl Live {
    pub(crate) fn start(command: &mut Command) -> Live {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let ((sender, lines), stdout) = (channel(), BufReader::new(child.stdout.take().unwrap()));
        thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Live {
            stdin: child.stdin.take(),
            child,
            lines,
            seen: Vec::new(),
        }
    }

    pub(crate) fn send(&mut self, message: &Value) {
        writeln!(self.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    #[track_caller]
    pub(crate) fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line: Value =
                serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap();
            self.seen.push(line.clone());
            if is_wanted(&line) {
                return line;
            }
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn wait(&mut self) -> Option<i32> {
        let status = eventually(|| self.child.try_wait().unwrap());
        self.seen.extend(
            self.lines
                .iter()
                .filter_map(|line| serde_json::from_str(&line).ok()),
        );
        status.code()
    }

    pub(crate) fn finish(&mut self) -> Option<i32> {
        self.stdin = None;
        self.wait()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
