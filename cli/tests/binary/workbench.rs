//! What every test starts from: a [`Workbench`] to run the binary in, a [`Done`] for a run that has
//! ended, and a [`Live`] for one that is spoken to while it runs.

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

/// The path of the binary under test.
pub(crate) const BINGO: &str = env!("CARGO_BIN_EXE_bingo");
/// The provider key of every run, which must show up nowhere but in a request's header.
pub(crate) const KEY: &str = "sk-test-0123456789";
/// Lets tools run without a question.
pub(crate) const BYPASS: &str = "--dangerously-skip-permissions";
/// Past this, something that was waited for counts as never coming.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A home, a project and a model of a test's own. The directories go when it is dropped.
pub(crate) struct Workbench {
    /// What `ANTHROPIC_BASE_URL` and `OPENAI_BASE_URL` point to.
    pub model: Server,
    /// `HOME`. From the project it is `../home`.
    pub home: PathBuf,
    /// The working directory, which starts empty.
    pub project: PathBuf,
    _root: tempfile::TempDir,
}

/// A process that has ended, and all that it wrote.
#[derive(Debug, PartialEq)]
pub(crate) struct Done {
    /// -1 if a signal killed it.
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
    /// Asserts that it succeeded, and printed exactly this answer and a newline.
    #[track_caller]
    pub(crate) fn says(&self, answer: &str) {
        assert_eq!(
            (self.code, self.out.as_str()),
            (0, format!("{answer}\n").as_str()),
            "{}",
            self.err
        );
    }

    /// Asserts that it exited with 1 and an empty stdout, and that an error line with this code has
    /// these words.
    #[track_caller]
    pub(crate) fn fails(&self, code: &str, words: &str) {
        let is_the_error = |line: &str| {
            line.starts_with(&format!("[error] code={code} msg=")) && line.contains(words)
        };
        assert!(
            self.code == 1 && self.out.is_empty() && self.err.lines().any(is_the_error),
            "{self:?}"
        );
    }
}

/// Tries until it gets a value, so that no test sleeps for a guessed time.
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

/// A number from the test's own environment, such as `SEED`.
pub(crate) fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// A process that has exited counts until it is reaped.
pub(crate) fn is_alive(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

impl Workbench {
    pub(crate) fn new() -> Workbench {
        Workbench::under(&std::env::temp_dir())
    }

    pub(crate) fn under(parent: &Path) -> Workbench {
        let root = tempfile::tempdir_in(parent).unwrap();
        // bingo reports real paths, and the temporary directory may be behind a symlink.
        let real_root = root.path().canonicalize().unwrap();
        let home = real_root.join("home");
        let project = real_root.join("project");
        fs::create_dir(&home).unwrap();
        fs::create_dir(&project).unwrap();
        Workbench {
            model: Server::start(),
            home,
            project,
            _root: root,
        }
    }

    /// Replaces what the model has yet to say. After the last step it says "ok".
    pub(crate) fn script(&self, steps: impl IntoIterator<Item = Step>) -> &Workbench {
        self.model.state().steps = steps.into_iter().collect();
        self
    }

    /// Writes a file, and the directories above it. `name` is relative to the project.
    pub(crate) fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// A file of the project, or nothing if it cannot be read.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap_or_default()
    }

    /// Waits for a command to write a pid to this file.
    pub(crate) fn pid_in(&self, name: &str) -> Pid {
        eventually(|| Pid::from_raw(self.read(name).trim().parse().ok()?))
    }

    /// A program in the project, with no stdin and none of the test's environment but `PATH`, on
    /// which the binary under test comes first.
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
            .stdin(Stdio::null())
            .env("ANTHROPIC_BASE_URL", &self.model.url)
            .env("ANTHROPIC_API_KEY", KEY)
            .env("OPENAI_BASE_URL", format!("{}/v1", self.model.url));
        command
    }

    /// Runs the binary to its end.
    pub(crate) fn bingo(&self, arguments: &[&str]) -> Done {
        self.command(BINGO, arguments).output().unwrap().into()
    }

    /// Runs `bingo -p go` with these flags.
    pub(crate) fn ask(&self, flags: &[&str]) -> Done {
        self.bingo(&[&["-p", "go"], flags].concat())
    }

    /// Runs a line of bash, for a test that needs a pipe, a redirection or a variable.
    pub(crate) fn sh(&self, line: &str) -> Done {
        self.command("bash", &["-c", line]).output().unwrap().into()
    }

    /// Has the model make one call, and gives what it was told.
    #[track_caller]
    pub(crate) fn try_tool(&self, tool: &str, input: Value, flags: &[&str]) -> ToolResult {
        self.script([call(tool, input)]).ask(flags).says("ok");
        self.told().pop().unwrap()
    }

    /// The tool results in the model's last request, oldest first.
    pub(crate) fn told(&self) -> Vec<ToolResult> {
        self.model.state().requests.last().unwrap().results.clone()
    }

    /// The user's texts in the model's last request, each followed by a newline.
    pub(crate) fn heard(&self) -> String {
        self.model.state().requests.last().unwrap().user.clone()
    }

    /// Waits until the model has had at least this many requests.
    pub(crate) fn await_requests(&self, count: usize) {
        eventually(|| (self.model.state().requests.len() >= count).then_some(()));
    }

    /// Starts the binary, and leaves it running.
    pub(crate) fn start(&self, arguments: &[&str]) -> Live {
        Live::start(&mut self.command(BINGO, arguments))
    }
}

/// A running process whose stdout is read as JSON lines. It is killed when it is dropped.
pub(crate) struct Live {
    child: Child,
    /// `None` once it is closed.
    stdin: Option<ChildStdin>,
    /// From a thread that drains stdout, so that the process never blocks on a full pipe.
    lines: Receiver<String>,
    /// Every line that `until` or `wait` has read.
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
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Live {
            stdin: child.stdin.take(),
            child,
            lines,
            seen: Vec::new(),
        }
    }

    /// Writes one line to its stdin.
    pub(crate) fn send(&mut self, message: &Value) {
        writeln!(self.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Reads up to the next line that is wanted, and gives it.
    #[track_caller]
    pub(crate) fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let text = self.lines.recv_timeout(PATIENCE).unwrap();
            let line: Value = serde_json::from_str(&text).unwrap();
            self.seen.push(line.clone());
            if is_wanted(&line) {
                return line;
            }
        }
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Waits for it to exit, with its stdin left open. `None` if a signal killed it.
    pub(crate) fn wait(&mut self) -> Option<i32> {
        let status = eventually(|| self.child.try_wait().unwrap());
        self.seen.extend(
            self.lines
                .iter()
                .filter_map(|line| serde_json::from_str(&line).ok()),
        );
        status.code()
    }

    /// Closes its stdin, and waits.
    pub(crate) fn finish(&mut self) -> Option<i32> {
        self.stdin = None;
        self.wait()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
