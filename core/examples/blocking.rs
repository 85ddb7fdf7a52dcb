//! A whole runtime for `bingo-core` in one file, with std's threads and blocking I/O.
//!
//! It speaks plain HTTP to a local server, and runs shell commands. Every other operation is closed
//! as unsupported.
//!
//!     OPENAI_BASE_URL=http://127.0.0.1:8080/v1 cargo run -p bingo-core --example blocking -- "what is in here?"

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{self, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use bingo_core::Machine;
use bingo_core::config::{Command, Config, Environment, Run};
use bingo_core::io::{
    Effect, Failure, FailureKind, FileKind, Http, Input, Op, Report, Resolved, Returned, Spawn,
    Stream, Time,
};

fn main() -> io::Result<()> {
    let environment = Environment::new(
        std::env::current_dir()?.to_string_lossy(),
        RandomState::new().hash_one(0),
        std::env::vars(),
    );
    let code = run(
        config(std::env::args().nth(1), environment),
        &mut io::stdout(),
    );
    process::exit(code.into())
}

fn config(prompt: Option<String>, environment: Environment) -> Config {
    let mut run = Run::default();
    run.prompt = prompt;
    let mut config = Config::new(Command::Run(run), environment);
    (config.options.no_session_persistence, config.options.tools) = (true, Some("Bash".into()));
    config
}

fn run(config: Config, stdout: &mut dyn Write) -> u8 {
    let (mut machine, (inbox, inputs), mut pulls) = (
        Machine::new(config),
        channel(),
        HashMap::<_, Sender<()>>::new(),
    );
    let (epoch, start) = (
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        Instant::now(),
    );
    let now = || Time((epoch + start.elapsed()).as_millis() as u64);
    loop {
        while let Some(effect) = machine.poll_effect() {
            let inbox = inbox.clone();
            match effect {
                Effect::Exit(code) => return code,
                Effect::Start(id, Op::Write(stream, bytes)) => {
                    let written = if stream == Stream::Out {
                        stdout.write_all(&bytes)
                    } else {
                        io::stderr().write_all(&bytes)
                    };
                    let _ = inbox.send(Input::Report(
                        id,
                        Report::Done(written.map(|()| Returned::Nothing).map_err(failure)),
                    ));
                }
                Effect::Start(id, op) => {
                    let (pull, pulled) = channel();
                    pulls.insert(id, pull);
                    thread::spawn(move || {
                        let report = |report| _ = inbox.send(Input::Report(id, report));
                        report(Report::Done(perform(op, &report, &pulled)));
                    });
                }
                Effect::More(id) => _ = pulls.get(&id).map(|pull| pull.send(())),
                // The thread is left to end by itself. The machine drops whatever else it reports.
                Effect::Cancel(id) | Effect::Kill(id) => {
                    _ = (
                        pulls.remove(&id),
                        inbox.send(Input::Report(id, Report::Done(Err(Failure::cancelled())))),
                    )
                }
            }
        }
        let wait = machine.deadline().map_or(Duration::MAX, |at| {
            Duration::from_millis(at.0.saturating_sub(now().0))
        });
        let input = inputs.recv_timeout(wait).unwrap_or(Input::Tick);
        machine.handle(now(), input);
    }
}

fn failure(error: io::Error) -> Failure {
    Failure::new(FailureKind::Other, error)
}

fn perform(op: Op, report: &dyn Fn(Report), pulled: &Receiver<()>) -> Result<Returned, Failure> {
    let resolve = |path: String| match std::fs::canonicalize(&path) {
        Ok(real) => Resolved {
            kind: if real.is_dir() {
                FileKind::Directory
            } else {
                FileKind::File
            },
            path: real.to_string_lossy().into(),
        },
        Err(_) => Resolved {
            path,
            kind: FileKind::Missing,
        },
    };
    match op {
        Op::Http(request) => post(&request, report, pulled).map_err(failure),
        Op::Spawn(spawn) => execute(&spawn, report).map_err(failure),
        Op::Resolve(paths) => Ok(Returned::Resolved(paths.into_iter().map(resolve).collect())),
        _ => Err(Failure::unsupported()),
    }
}

/// HTTP/1.0 has no chunks: the body ends when the connection does.
fn post(request: &Http, report: &dyn Fn(Report), pulled: &Receiver<()>) -> io::Result<Returned> {
    let (host, path) = request
        .url
        .as_str()
        .strip_prefix("http://")
        .and_then(|url| url.split_once('/'))
        .ok_or(io::Error::other("only http:// works here"))?;
    let mut socket = TcpStream::connect(host)?;
    write!(
        socket,
        "POST /{path} HTTP/1.0\r\nhost: {host}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
        request.body.len()
    )?;
    socket.write_all(&request.body)?;
    let mut response = BufReader::new(socket);
    let head: Vec<String> = response
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let status = head
        .first()
        .and_then(|line| line.split(' ').nth(1)?.parse().ok())
        .ok_or(io::Error::other("no status line"))?;
    report(Report::Head {
        status,
        headers: Vec::new(),
    });
    while pulled.recv().is_ok() && !response.fill_buf()?.is_empty() {
        report(Report::Output(Stream::Out, response.buffer().into()));
        response.consume(response.buffer().len());
    }
    Ok(Returned::Nothing)
}

fn execute(spawn: &Spawn, report: &dyn Fn(Report)) -> io::Result<Returned> {
    let mut command = process::Command::new("env");
    command
        .args(spawn.unset.iter().flat_map(|name| ["-u", name]))
        .args(
            spawn
                .env
                .iter()
                .map(|(name, value)| format!("{name}={}", value.as_str())),
        );
    let output = command
        .args(spawn.argv.iter().map(|word| word.as_str()))
        .current_dir(&spawn.cwd)
        .stdin(Stdio::null())
        .output()?;
    report(Report::Output(
        Stream::Out,
        [output.stdout, output.stderr].concat(),
    ));
    report(Report::Exited(output.status.code().unwrap_or(1)));
    Ok(Returned::Nothing)
}

#[test]
fn a_turn_with_a_tool_call_runs() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let variables = [(
        "OPENAI_BASE_URL".into(),
        format!("http://{}/v1", server.local_addr().unwrap()),
    )];
    let deltas = [
        r#"{"tool_calls": [{"function": {"name": "Bash", "arguments": "{\"command\": \"ls examples\"}"}}]}"#,
        r#"{"content": "one example"}"#,
    ];
    let requests = thread::spawn(move || {
        deltas.map(|delta| {
            let (mut socket, _) = server.accept().unwrap();
            let mut request = BufReader::new(socket.try_clone().unwrap());
            request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            let body: serde_json::Value =
                serde_json::Deserializer::from_reader(request).into_iter().next().unwrap().unwrap();
            write!(
                socket,
                "HTTP/1.0 200 OK\r\n\r\ndata: {{\"choices\": [{{\"delta\": {delta}}}]}}\n\ndata: [DONE]\n\n"
            )
            .unwrap();
            body
        })
    });
    let (cwd, mut stdout) = (
        std::fs::canonicalize(env!("CARGO_MANIFEST_DIR")).unwrap(),
        Vec::new(),
    );
    let code = run(
        config(
            Some("what is here?".into()),
            Environment::new(cwd.to_string_lossy(), 0, variables),
        ),
        &mut stdout,
    );
    assert_eq!((code, stdout.as_slice()), (0, &b"one example\n"[..]));
    assert_eq!(
        requests.join().unwrap()[1]["messages"][3]["content"],
        "blocking.rs"
    );
}
