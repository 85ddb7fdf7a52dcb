//! A whole runtime for `bingo-core` in one file, with std's threads and blocking I/O.
//!
//! It speaks plain HTTP to a local server, and runs shell commands. Every other operation is closed
//! as unsupported. It expands no `${NAME}`, so it sends no key, and it does not stop a command that
//! is cancelled.
//!
//! ```sh
//! export OPENAI_BASE_URL=http://127.0.0.1:8080/v1
//! cargo run -p bingo-core --example blocking -- "what is in here?"
//! ```

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{self, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use bingo_core::Machine;
use bingo_core::config::{Command, Config, Environment, Run};
use bingo_core::io::{
    Effect, Failure, FailureKind, FileKind, Http, Id, Input, Op, Outcome, Report, Resolved,
    Returned, Spawn, Stream, Time,
};

fn main() -> io::Result<()> {
    let cwd = std::env::current_dir()?;
    let seed = RandomState::new().hash_one(0);
    let environment = Environment::new(cwd.to_string_lossy(), seed, std::env::vars());
    let prompt = std::env::args().nth(1);
    let code = run(config(prompt, environment), &mut io::stdout());
    process::exit(code.into())
}

/// One turn that needs only what this runtime has: no journal, and no tool but Bash.
fn config(prompt: Option<String>, environment: Environment) -> Config {
    let mut run = Run::default();
    run.prompt = prompt;
    let mut config = Config::new(Command::Run(run), environment);
    config.options.no_session_persistence = true;
    config.options.tools = Some("Bash".into());
    config
}

/// The loop of every runtime: perform all the effects, wait for one input, and hand it over.
fn run(config: Config, stdout: &mut dyn Write) -> u8 {
    let mut machine = Machine::new(config);
    let (inbox, inputs) = channel();
    // For each operation on a thread, the channel that passes `Effect::More` on to it.
    let mut more_senders: HashMap<Id, Sender<()>> = HashMap::new();
    // The machine's time must never go back, and the wall clock may.
    let epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let start = Instant::now();
    let now = || Time((epoch + start.elapsed()).as_millis() as u64);
    let reporter = |id| Reporter {
        id,
        inbox: inbox.clone(),
    };
    loop {
        while let Some(effect) = machine.poll_effect() {
            match effect {
                Effect::Exit(code) => return code,
                Effect::Start(id, Op::Write(stream, bytes)) => {
                    let written = match stream {
                        Stream::Out => stdout.write_all(&bytes),
                        Stream::Err => io::stderr().write_all(&bytes),
                    };
                    reporter(id).close(written.map(|()| Returned::Nothing).map_err(failure));
                }
                Effect::Start(id, op) => {
                    let (more_sender, more) = channel();
                    more_senders.insert(id, more_sender);
                    let reporter = reporter(id);
                    thread::spawn(move || reporter.close(perform(op, &reporter, &more)));
                }
                Effect::More(id) => {
                    if let Some(more_sender) = more_senders.get(&id) {
                        let _ = more_sender.send(());
                    }
                }
                // The thread is left to end by itself. The machine drops whatever else it reports.
                Effect::Cancel(id) | Effect::Kill(id) => {
                    more_senders.remove(&id);
                    reporter(id).close(Err(Failure::cancelled()));
                }
            }
        }
        let wait = match machine.deadline() {
            Some(deadline) => Duration::from_millis(deadline.0.saturating_sub(now().0)),
            None => Duration::MAX,
        };
        let input = inputs.recv_timeout(wait).unwrap_or(Input::Tick);
        machine.handle(now(), input);
    }
}

/// Sends one operation's reports to the loop, from any thread.
struct Reporter {
    id: Id,
    inbox: Sender<Input>,
}

impl Reporter {
    fn report(&self, report: Report) {
        // This fails only when the run is over.
        let _ = self.inbox.send(Input::Report(self.id, report));
    }

    /// Every operation must be closed, or the machine never exits.
    fn close(&self, outcome: Outcome) {
        self.report(Report::Done(outcome));
    }
}

/// Performs one operation to its end, on a thread of its own.
fn perform(op: Op, reporter: &Reporter, more: &Receiver<()>) -> Outcome {
    match op {
        Op::Http(request) => post(&request, reporter, more).map_err(failure),
        Op::Spawn(spawn) => execute(&spawn, reporter).map_err(failure),
        Op::Resolve(paths) => Ok(Returned::Resolved(paths.into_iter().map(resolve).collect())),
        _ => Err(Failure::unsupported()),
    }
}

fn failure(error: io::Error) -> Failure {
    Failure::new(FailureKind::Other, error)
}

/// Follows symlinks, so that the permission rules judge the real path.
fn resolve(path: String) -> Resolved {
    let Ok(real) = std::fs::canonicalize(&path) else {
        return Resolved {
            path,
            kind: FileKind::Missing,
        };
    };
    let kind = if real.is_dir() {
        FileKind::Directory
    } else {
        FileKind::File
    };
    Resolved {
        path: real.to_string_lossy().into(),
        kind,
    }
}

/// Sends a request, and reports one piece of the body each time that the machine asks for more.
/// HTTP/1.0 has no chunks: the body ends when the connection does.
fn post(request: &Http, reporter: &Reporter, more: &Receiver<()>) -> io::Result<Returned> {
    let url = request.url.as_str();
    let (host, path) = url
        .strip_prefix("http://")
        .and_then(|url| url.split_once('/'))
        .ok_or(io::Error::other("only http:// works here"))?;
    let mut socket = TcpStream::connect(host)?;
    write!(
        socket,
        "POST /{path} HTTP/1.0\r\n\
         host: {host}\r\n\
         content-type: application/json\r\n\
         content-length: {}\r\n\r\n",
        request.body.len()
    )?;
    socket.write_all(&request.body)?;

    let mut response = BufReader::new(socket);
    let status = read_head(&mut response)
        .first()
        .and_then(|line| line.split(' ').nth(1)?.parse().ok())
        .ok_or(io::Error::other("no status line"))?;
    reporter.report(Report::Head {
        status,
        headers: Vec::new(),
    });
    while more.recv().is_ok() && !response.fill_buf()?.is_empty() {
        reporter.report(Report::Output(Stream::Out, response.buffer().into()));
        response.consume(response.buffer().len());
    }
    Ok(Returned::Nothing)
}

/// Reads the lines of an HTTP message up to the empty one, where its body starts.
fn read_head(message: &mut impl BufRead) -> Vec<String> {
    let lines = message.lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}

/// Runs a command to its end, and then reports its output and its exit, in that order.
fn execute(spawn: &Spawn, reporter: &Reporter) -> io::Result<Returned> {
    let mut command = process::Command::new("env");
    for name in &spawn.unset {
        command.args(["-u", name]);
    }
    for (name, value) in &spawn.env {
        command.arg(format!("{name}={}", value.as_str()));
    }
    let output = command
        .args(spawn.argv.iter().map(|word| word.as_str()))
        .current_dir(&spawn.cwd)
        .stdin(Stdio::null())
        .output()?;
    let bytes = [output.stdout, output.stderr].concat();
    reporter.report(Report::Output(Stream::Out, bytes));
    reporter.report(Report::Exited(output.status.code().unwrap_or(1)));
    Ok(Returned::Nothing)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use serde_json::{Deserializer, Value, json};

    use super::*;

    /// Answers one Chat Completions request with one delta, and gives the request's body.
    fn answer(server: &TcpListener, delta: Value) -> Value {
        let (mut socket, _) = server.accept().unwrap();
        let mut request = BufReader::new(socket.try_clone().unwrap());
        read_head(&mut request);
        let body = Deserializer::from_reader(request).into_iter().next();
        let chunk = json!({"choices": [{"delta": delta}]});
        let response = format!("HTTP/1.0 200 OK\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n");
        socket.write_all(response.as_bytes()).unwrap();
        body.unwrap().unwrap()
    }

    #[test]
    fn a_turn_with_a_tool_call_runs() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", server.local_addr().unwrap());
        let second_request = thread::spawn(move || {
            let call = json!({"name": "Bash", "arguments": r#"{"command": "ls examples"}"#});
            answer(&server, json!({"tool_calls": [{"function": call}]}));
            answer(&server, json!({"content": "one example"}))
        });
        let cwd = std::fs::canonicalize(env!("CARGO_MANIFEST_DIR")).unwrap();
        let variables = [("OPENAI_BASE_URL".into(), url)];
        let environment = Environment::new(cwd.to_string_lossy(), 0, variables);
        let config = config(Some("what is here?".into()), environment);
        let mut stdout = Vec::new();

        let code = run(config, &mut stdout);

        assert_eq!((code, stdout.as_slice()), (0, &b"one example\n"[..]));
        assert_eq!(
            second_request.join().unwrap()["messages"][3]["content"],
            "blocking.rs"
        );
    }
}
