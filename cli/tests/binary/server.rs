//! The simulator's fake model, behind a loopback socket.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use bingo_proptests::model::{Ending, Request, Step, say};

pub(crate) struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(crate) struct State {
    /// Once these are used up, it says "ok".
    pub steps: VecDeque<Step>,
    pub requests: Vec<Request>,
    /// Each request's first line and headers.
    pub heads: Vec<String>,
    /// How many silent responses the client has hung up on.
    pub hang_ups: usize,
}

impl Server {
    pub(crate) fn start() -> Server {
        let (listener, state) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            Arc::<Mutex<State>>::default(),
        );
        let server = Server {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: state.clone(),
        };
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || serve(socket, &state));
            }
        });
        server
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut socket: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(socket.try_clone().ok()?);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut body = vec![
        0;
        head.iter().find_map(|line| line
            .to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok())?
    ];
    reader.read_exact(&mut body).ok()?;
    let request = Request::read(head[0].split(' ').nth(1)?, &body);
    let response = {
        let mut state = state.lock().ok()?;
        let step = state.steps.pop_front().unwrap_or(say("ok"));
        let step = if request.violations.is_empty() {
            step
        } else {
            bingo_proptests::model::refuse(400, &request.violations.join("; "))
        };
        let response = step.respond(&request, state.requests.len());
        state.requests.push(request);
        state.heads.push(head.join("\n"));
        response
    };
    let is_whole = !matches!(response.ending, Ending::Cut | Ending::Stall);
    let length = response.body.len() + usize::from(!is_whole);
    write!(
        socket,
        "HTTP/1.1 {} X\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n",
        response.status
    )
    .ok()?;
    socket.write_all(&response.body).ok()?;
    if response.ending == Ending::Stall {
        let _ = reader.read(&mut [0]);
        state.lock().ok()?.hang_ups += 1;
    }
    None
}
