//! Signing in to an MCP server with a real listener, store and lock, and where its secrets end up.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::thread;

use bingo_proptests::model::call;
use serde_json::{Value, json};

use crate::server::read_request;
use crate::workbench::{BINGO, Done, Live, Workbench, eventually};

/// A server that is its own issuer. Its tokens end in their number, and each refresh token works
/// once.
#[derive(Default)]
struct Guarded {
    origin: String,
    serial: usize,
    has_expired: bool,
    /// The body of each request for a token.
    grants: Vec<String>,
}

impl Guarded {
    fn start(bench: &Workbench, oauth: &Value) -> Arc<Mutex<Guarded>> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let settings =
            json!({"mcpServers": {"wiki": {"url": format!("{origin}/mcp"), "oauth": oauth}}});
        bench.file("../home/.config/bingo/settings.json", settings.to_string());
        let state = Arc::new(Mutex::new(Guarded {
            origin,
            ..Guarded::default()
        }));
        let served = state.clone();
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let Some((head, body)) = read_request(&socket) else {
                    continue;
                };
                let (status, answer) = served
                    .lock()
                    .unwrap()
                    .serve(&head, String::from_utf8(body).unwrap());
                let _ = write!(
                    socket,
                    "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{answer}"
                );
            }
        });
        state
    }

    fn serve(&mut self, head: &[String], body: String) -> (u16, Value) {
        let bearer = format!("Bearer secret-access-{}", self.serial);
        match head[0].split(' ').nth(1).unwrap() {
            "/register" => (201, json!({"client_id": "c"})),
            "/token" => self.grant(body),
            "/mcp" if self.has_expired || !head.iter().any(|it| it.ends_with(&bearer)) => {
                (401, json!({}))
            }
            "/mcp" => {
                let result = json!({"supportedVersions": ["2026-07-28"], "instructions": bearer});
                let id = &serde_json::from_str::<Value>(&body).unwrap()["id"];
                (200, json!({"jsonrpc": "2.0", "id": id, "result": result}))
            }
            _ => (404, json!({})),
        }
    }

    fn grant(&mut self, form: String) -> (u16, Value) {
        let is_spent = form.contains("refresh_token=")
            && !form.contains(&format!("secret-refresh-{}&", self.serial));
        if is_spent || form.contains("wrong") {
            return (
                400,
                json!({"error": "invalid_grant", "error_description": form}),
            );
        }
        self.grants.push(form);
        self.serial += 1;
        self.has_expired = false;
        let [access, refresh] =
            ["access", "refresh"].map(|it| format!("secret-{it}-{}", self.serial));
        (
            200,
            json!({"access_token": access, "refresh_token": refresh, "id_token": "secret-id"}),
        )
    }
}

/// Gives the first line of the response.
fn visit(address: &str, target: &str) -> String {
    let mut socket = TcpStream::connect(address).unwrap();
    write!(socket, "GET {target} HTTP/1.1\r\nhost: {address}\r\n\r\n").unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response.lines().next().unwrap().into()
}

fn log_in(bench: &Workbench, server: &Mutex<Guarded>) {
    let browser = bench.file(
        "a browser",
        "#!/bin/sh\necho \"$1\" > url.part; mv url.part url",
    );
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    let mut login = Live::start(
        bench
            .command(BINGO, &["mcp", "login", "wiki", "--record", "login.tape"])
            .env("BROWSER", browser),
    );
    let url = eventually(|| fs::read_to_string(bench.project.join("url")).ok());
    assert!(url.starts_with(&format!("{}/authorize?", server.lock().unwrap().origin)));
    let between =
        |start: &str, end: &str| url.split_once(start).unwrap().1.split_once(end).unwrap().0;
    let (address, state) = (
        format!("127.0.0.1:{}", between("127.0.0.1%3A", "%")),
        between("state=", "&"),
    );
    let _unused = TcpStream::connect(&address).unwrap();
    assert!(visit(&address, "/callback?code=stale&state=other").contains("400"));
    assert!(
        visit(
            &address,
            &format!("/callback?code=secret-code&state={state}")
        )
        .contains("200")
    );
    assert_eq!(login.wait(), Some(0));
}

fn list(bench: &Workbench) -> Done {
    bench.bingo(&["mcp", "list"])
}

#[test]
fn a_login_is_private_and_no_tape_has_its_secrets() {
    let bench = Workbench::new();
    let server = Guarded::start(&bench, &Value::Null);
    assert_eq!(list(&bench).out, "wiki\tneeds-auth\n");
    log_in(&bench, &server);
    server.lock().unwrap().has_expired = true;
    let run = bench.ask(&["--record", "run.tape"]);
    assert_eq!(server.lock().unwrap().serial, 2);
    assert_eq!(bench.bingo(&["replay", "run.tape"]), run);
    let holders = bench.sh("grep -rl secret- .. | xargs stat -c '%a %n'").out;
    assert!(
        holders.lines().count() == 1
            && holders.starts_with("600 ../home/.local/share/bingo/mcp-tokens/")
    );
    assert_eq!(bench.bingo(&["mcp", "logout", "wiki"]).code, 0);
    assert_eq!(bench.sh("grep -rl secret- ..").out, "");
}

#[test]
fn processes_that_share_a_refresh_token_use_it_once() {
    let bench = Workbench::new();
    let server = Guarded::start(&bench, &Value::Null);
    log_in(&bench, &server);
    server.lock().unwrap().has_expired = true;
    let all = bench.sh("for n in $(seq 20); do bingo mcp list & done; wait");
    assert_eq!(all.out, "wiki\tconnected\n".repeat(20));
    assert_eq!(server.lock().unwrap().grants.len(), 2);
}

#[test]
fn a_clients_secret_reaches_no_child_and_no_error() {
    let bench = Workbench::new();
    let idp = |origin: &str| {
        json!({
            "tokenEndpoint": format!("{origin}/token"),
            "idToken": "${ID_TOKEN}",
        })
    };
    let oauth = json!({
        "grant": "token_exchange",
        "clientId": "ci",
        "clientSecret": "${SECRET}",
        "idp": idp("${IDP}"),
    });
    let server = Guarded::start(&bench, &oauth);
    let variables = format!(
        "IDP={} SECRET=hunter2 ID_TOKEN=wrong/hunter3",
        server.lock().unwrap().origin
    );
    bench.script([call("Bash", json!({"command": "env"}))]);
    let run = bench.sh(&format!(
        "{variables} bingo -p go --dangerously-skip-permissions"
    ));
    assert!(
        run.err.contains("invalid_grant") && run.err.contains("[key]"),
        "{}",
        run.err
    );
    let told = bench.told().pop().unwrap().text;
    assert!(told.contains("IDP=") && !(told + &run.err).contains("hunter"));
    assert!(list(&bench).err.contains("the variable IDP is not set"));
}
