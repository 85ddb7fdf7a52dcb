//! The simulator's fake model, behind a loopback socket.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use bingo_proptests::model::{Ending, Request, Response, Step, refuse, say};

/// Listens on a free port until the tests end, with a thread for each connection.
pub(crate) struct Server {
    /// With no path, such as `http://127.0.0.1:4321`.
    pub url: String,
    state: Arc<Mutex<State>>,
}

/// The model's script, and its record of what it was sent.
#[derive(Default)]
pub(crate) struct State {
    /// Once these are used up, it says "ok".
    pub steps: VecDeque<Step>,
    /// In the order of their arrival, from every run of the test.
    pub requests: Vec<Request>,
    /// Each request's first line and headers.
    pub heads: Vec<String>,
    /// How many silent responses the client has hung up on.
    pub hang_ups: usize,
}

impl Server {
    pub(crate) fn start() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::<Mutex<State>>::default();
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

    /// The server answers nothing while this is held.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    /// Takes the next step of the script, but refuses a request that a real API would refuse.
    fn respond(&mut self, head: &[String], request: Request) -> Response {
        let mut step = self.steps.pop_front().unwrap_or(say("ok"));
        if !request.violations.is_empty() {
            step = refuse(400, &request.violations.join("; "));
        }
        let response = step.respond(&request, self.requests.len());
        self.requests.push(request);
        self.heads.push(head.join("\n"));
        response
    }
}

/// Answers the one request of a connection. `None` if the connection broke first, which is no
/// failure: many tests interrupt or kill the client.
fn serve(mut socket: TcpStream, state: &Mutex<State>) -> Option<()> {
    let (head, body) = read_request(&socket)?;
    let url = head[0].split(' ').nth(1)?;
    let request = Request::read(url, &body);
    let response = state.lock().ok()?.respond(&head, request);
    // Promising one byte more than is sent makes the body end too soon, or never.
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
        // The client sends no more, so this returns when it hangs up.
        let _ = socket.read(&mut [0]);
        state.lock().ok()?.hang_ups += 1;
    }
    Some(())
}

/// Its first line and headers, and its body.
pub(crate) fn read_request(socket: &TcpStream) -> Option<(Vec<String>, Vec<u8>)> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    head.first()?;
    let mut body = vec![
        0;
        head.iter()
            .find_map(|line| content_length(line))
            .unwrap_or(0)
    ];
    reader.read_exact(&mut body).ok()?;
    Some((head, body))
}

fn content_length(header: &str) -> Option<usize> {
    let header = header.to_lowercase();
    header.strip_prefix("content-length: ")?.parse().ok()
}
