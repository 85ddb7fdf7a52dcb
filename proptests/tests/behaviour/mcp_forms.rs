//! What an MCP server asks: forms, of whoever is there, and roots.

use bingo_core::frame::Event;
use bingo_proptests::{Action, Plan, Run, Surface, Verdict};
use serde_json::{Value, json};

use crate::support::{agent, control, lines, note, tool_results, with_server};

fn servers() -> [Value; 5] {
    [
        json!({"command": "legacy-server"}),
        json!({"command": "modern-server"}),
        json!({"url": "http://mcp.test/legacy"}),
        json!({"url": "http://mcp.test/modern"}),
        json!({"url": "http://mcp.test/sse"}),
    ]
}

/// What the server was answered, for the last call.
fn answered(run: &Run) -> Value {
    serde_json::from_str(tool_results(run)[0]).unwrap_or_default()
}

fn asking(surface: Surface, verdict: Verdict, then: &[Action], server: &Value) -> Run {
    let plan = Plan::new(surface).bypassing().model([note("ask")]);
    with_server(
        plan.client(verdict, [&[Action::Prompt], then].concat()),
        server,
    )
    .run()
}

#[test]
fn a_client_accepts_with_the_defaults_added_or_declines() {
    for server in servers() {
        for surface in [Surface::Host, Surface::Rpc] {
            let accepted = json!({"action": "accept", "content": {"name": "main", "force": false}});
            assert_eq!(
                answered(&asking(surface, Verdict::Allow, &[], &server)),
                accepted,
                "{server}"
            );
            let declined = answered(&asking(surface, Verdict::Deny, &[], &server));
            assert_eq!(declined, json!({"action": "decline"}), "{server}");
        }
    }
}

#[test]
fn with_nobody_there_or_no_clear_answer_a_form_is_cancelled() {
    for server in servers() {
        let unattended = with_server(Plan::print().bypassing().model([note("ask")]), &server).run();
        let unclear =
            [Verdict::Malformed, Verdict::Ignore].map(|it| asking(Surface::Host, it, &[], &server));
        for run in unclear.iter().chain([&unattended]) {
            assert_eq!(answered(run), json!({"action": "cancel"}), "{server}");
        }
    }
}

#[test]
fn an_interrupt_withdraws_a_form() {
    for server in servers() {
        let run = asking(
            Surface::Host,
            Verdict::Ignore,
            &[control(json!({"subtype": "interrupt"}))],
            &server,
        );
        assert_eq!(lines(&run, "control_cancel_request").len(), 1, "{server}");
    }
}

#[test]
fn a_calls_clock_stops_while_a_person_is_asked() {
    // The client never answers, so only the turn's own limit ends the wait.
    let plan = Plan::new(Surface::Rpc)
        .bypassing()
        .model([note("ask")])
        .with(|it| it.timeout_ms = Some(5000));
    let server = json!({"command": "legacy-server", "timeout": 700});
    let mut plan = with_server(plan.client(Verdict::Ignore, [Action::Prompt]), &server);
    plan.outwaits_timers = true;
    let run = plan.run();
    assert!(run.stdout.contains("TIMEOUT") && !run.stdout.contains("timed out after 700"));
}

#[test]
fn a_subagents_form_is_asked_in_its_own_session() {
    let plan = Plan::hosted()
        .bypassing()
        .model([agent("dig"), note("ask")]);
    let run = with_server(plan.client(Verdict::Allow, [Action::Prompt]), &servers()[0]).run();
    assert!(run.requests[2].results[0].text.contains("accept"));
    assert!(
        !run.frames()
            .iter()
            .any(|it| matches!(it.event, Event::InteractionOpened { .. }))
    );
}

#[test]
fn roots_are_the_working_directories_in_their_order() {
    for server in servers() {
        let plan = Plan::print()
            .bypassing()
            .model([note("roots")])
            .with_files(&[("/a b%/c", "")]);
        let run = with_server(plan.with(|it| it.add_dirs = vec!["/a b%".into()]), &server).run();
        assert_eq!(
            answered(&run),
            json!({"roots": [{"uri": "file:///project"}, {"uri": "file:///a%20b%25"}]})
        );
    }
}
