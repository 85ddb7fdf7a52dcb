//! Signing in to an MCP server: the login, the grants that need no person, and refreshing.

use bingo_core::config::{Command, NamedServer};
use bingo_proptests::model::call;
use bingo_proptests::{Action, Disk, GUARDED, Issuer, Plan, Run, TOKEN_FILE, Verdict, form_field};
use serde_json::{Value, json};

use crate::support::{control, note, read, tool_results, with_server};

const TOKEN_ENDPOINT: &str = "https://auth.test/token";

fn guarded(plan: Plan, oauth: &Value) -> Plan {
    with_server(plan.bypassing(), &json!({"url": GUARDED, "oauth": oauth}))
}

fn command(of: fn(NamedServer) -> Command, oauth: &Value, disk: Disk) -> Run {
    let mut server = NamedServer::default();
    server.name = "side".into();
    let mut plan = guarded(Plan::print(), oauth);
    plan.command = Some(of(server));
    plan.run_on(disk)
}

fn log_in(disk: Disk) -> Run {
    command(Command::LogIn, &Value::Null, disk)
}

fn calling(thens: &[&str], disk: Disk) -> Run {
    guarded(
        Plan::print().model(thens.iter().map(|it| note(it))),
        &Value::Null,
    )
    .run_on(disk)
}

fn signed_in() -> Disk {
    log_in(Disk::default()).disk
}

fn with_metadata(name: &str, value: Value) -> Disk {
    let mut disk = Disk::default();
    disk.issuer
        .pages
        .entry(Issuer::METADATA.into())
        .or_default()
        .1[name] = value;
    disk
}

#[test]
fn a_run_says_what_to_run_and_goes_on() {
    let run = calling(&[], Disk::default());
    assert!(run.code == Some(0) && run.stderr.contains("`bingo mcp login side`"));
    assert!(run.disk.issuer.requests.is_empty());
}

#[test]
fn a_login_serves_later_runs_until_the_logout() {
    let login = log_in(Disk::default());
    assert!(
        login
            .stderr
            .contains("code_challenge_method=S256&scope=read&resource=https%3A%2F%2Fmcp.test%2F\n")
    );
    let run = calling(&["answer"], login.disk);
    assert_eq!(tool_results(&run), ["noted 漢"]);
    let list = command(|_| Command::ListServers, &Value::Null, run.disk);
    assert_eq!(list.stdout, "side\tconnected\n");
    let logout = command(Command::LogOut, &Value::Null, list.disk);
    assert_eq!(
        command(|_| Command::ListServers, &Value::Null, logout.disk).stdout,
        "side\tneeds-auth\n"
    );
}

#[test]
fn a_store_of_the_first_format_is_read() {
    let mut disk = Disk::default();
    disk.files
        .insert(TOKEN_FILE.into(), Issuer::first_login().into());
    assert_eq!(
        tool_results(&calling(&["expire", "answer"], disk)),
        ["noted 漢"; 2]
    );
}

#[test]
fn a_login_stops_at_each_failed_check() {
    let mut other_resource = Disk::default();
    for (_, page) in other_resource.issuer.pages.values_mut() {
        page["resource"] = "https://mcp.test/other".into();
    }
    let answering = |answer: Value| {
        let mut disk = Disk::default();
        disk.issuer.answer = answer;
        disk
    };
    for (disk, words) in [
        (other_resource, "another resource"),
        (
            with_metadata("issuer", json!("https://auth.test/")),
            "that of the issuer",
        ),
        (
            with_metadata("code_challenge_methods_supported", json!(["plain"])),
            "S256",
        ),
        (
            with_metadata("token_endpoint", json!("http://auth.test/token")),
            "needs https",
        ),
        (
            with_metadata("authorization_endpoint", json!("file:///etc/passwd")),
            "needs https",
        ),
        (
            with_metadata(
                "authorization_response_iss_parameter_supported",
                json!(true),
            ),
            "does not name",
        ),
        (
            answering(json!({"code": "c", "iss": "https://other.test"})),
            "another issuer",
        ),
        (
            answering(json!({"error": "access_denied"})),
            "access_denied",
        ),
    ] {
        let run = log_in(disk);
        assert!(
            run.stderr.contains("code=AUTH_REQUIRED") && run.stderr.contains(words),
            "{}",
            run.stderr
        );
        assert!(run.code == Some(1) && run.disk.issuer.grants().is_empty());
    }
}

#[test]
fn a_token_is_refreshed_when_it_is_refused_or_has_expired() {
    let run = calling(&["expire", "answer"], signed_in());
    assert_eq!(tool_results(&run), ["noted 漢"; 2]);
    let later = guarded(Plan::print(), &Value::Null).run_later_on(run.disk);
    assert_eq!(
        later.disk.issuer.grants(),
        ["authorization_code", "refresh_token", "refresh_token"]
    );
}

#[test]
fn a_run_that_ends_during_a_refresh_still_saves_the_new_token() {
    let end = control(json!({"subtype": "end_session"}));
    let plan = Plan::hosted()
        .model([note("expire"), note("answer")])
        .client(Verdict::Ignore, [Action::Prompt, end]);
    let plan = guarded(plan, &Value::Null);
    // The dice put the end anywhere, and the simulator checks that the login has lasted.
    let runs = (0..200_u32).map(|seed| {
        let rolls =
            Vec::from_iter((0..400).map(|at| {
                ((seed + 1).wrapping_mul(2_654_435_761).wrapping_mul(at + 7) >> 24) as u8
            }));
        let mut disk = signed_in();
        disk.issuer.has_expired = true;
        plan.run_with(bingo_proptests::Dice::new(&rolls), disk, 0)
    });
    assert!(
        runs.filter(|run| run.disk.issuer.serial > 1 && run.requests.is_empty())
            .count()
            > 0
    );
}

#[test]
fn a_revoked_login_is_forgotten_and_an_issuer_that_is_down_changes_nothing() {
    let mut disk = signed_in();
    disk.issuer.has_expired = true;
    let mut down = disk.clone();
    down.issuer
        .pages
        .insert(TOKEN_ENDPOINT.into(), (503, json!({})));
    assert_eq!(
        calling(&[], down).disk.files[TOKEN_FILE],
        disk.files[TOKEN_FILE]
    );
    disk.issuer.is_revoked = true;
    let run = calling(&[], disk);
    assert!(run.stderr.contains("invalid_grant") && run.stderr.contains("mcp login side"));
    assert_eq!(calling(&[], run.disk).disk.issuer.grants().len(), 2);
}

#[test]
fn a_call_that_lacks_a_scope_has_the_next_login_ask_for_it() {
    let run = calling(&["write", "answer"], signed_in());
    assert!(
        tool_results(&run)[0].contains("mcp login side") && tool_results(&run)[1] == "noted 漢"
    );
    assert!(log_in(run.disk).stderr.contains("scope=read+write&"));
}

#[test]
fn grants_that_need_no_person_leave_a_persons_login_alone() {
    let idp = json!({"tokenEndpoint": "https://idp.test/", "clientId": "i", "idToken": "${ID}"});
    for (oauth, proof) in [
        (
            json!({"grant": "client_credentials", "clientId": "ci", "privateKeyFile": "k.pem"}),
            "client_assertion",
        ),
        (
            json!({"grant": "token_exchange", "clientId": "ci", "idp": idp}),
            "assertion",
        ),
    ] {
        let run = guarded(Plan::print().model([note("answer")]), &oauth).run();
        assert_eq!(tool_results(&run), ["noted 漢"]);
        assert!(form_field(run.disk.issuer.requests.last().unwrap(), proof).is_some());
        assert!(!run.disk.files.contains_key(TOKEN_FILE));
    }
}

#[test]
fn a_mistake_in_the_settings_costs_only_that_server() {
    for (oauth, words) in [
        (json!({"grant": "password"}), "grant"),
        (json!({"grant": "client_credentials"}), "clientSecret"),
        (
            json!({"scope": "read"}),
            "oauth.scope of the MCP server side is unknown",
        ),
    ] {
        let run = guarded(Plan::print(), &oauth).run();
        assert!(
            run.code == Some(0) && run.stderr.contains(words),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_server_with_its_own_authorization_header_just_fails() {
    let server = json!({"url": GUARDED, "headers": {"Authorization": "Bearer x"}});
    let run = with_server(Plan::print(), &server).run();
    assert!(run.stderr.contains("failed: HTTP 401") && !run.stderr.contains("mcp login"));
}

#[test]
fn no_file_tool_opens_the_store() {
    let grep = call(
        "Grep",
        json!({"pattern": "words", "path": "/home", "output_mode": "content"}),
    );
    let mut disk = Disk::default();
    disk.files.insert(TOKEN_FILE.into(), "its words".into());
    let run = Plan::print()
        .bypassing()
        .model([read(TOKEN_FILE), grep])
        .run_on(disk);
    assert!(
        tool_results(&run)[0].contains("tokens are kept")
            && !tool_results(&run)[1].contains("its words")
    );
}
