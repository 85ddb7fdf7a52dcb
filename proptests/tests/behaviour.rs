//! Single behaviours of the core, each in a tame world.

use bingo_core::config::Format;
use bingo_core::frame::{Body, Code, Event, TurnStatus};
use bingo_core::script::Reply;
use bingo_proptests::model::{Api, Ending, Step, call, refuse, say};
use bingo_proptests::{Action, Dice, Disk, Fault, Plan, Run, Surface, Verdict};
use serde_json::{Value, json};

fn bash(command: &str) -> Step {
    call("Bash", json!({"command": command}))
}

fn ending(text: &str, ending: Ending) -> Step {
    Step::Reply(Reply::say(text), ending)
}

fn failure(run: &Run) -> Option<Code> {
    if let TurnStatus::Failed { error } = &run.state.last_turn.as_ref()?.status {
        Some(error.code)
    } else {
        None
    }
}

fn tool_results(run: &Run) -> Vec<&str> {
    run.requests.last().map_or(Vec::new(), |request| {
        request
            .results
            .iter()
            .map(|result| result.text.as_str())
            .collect()
    })
}

fn lines<'a>(run: &'a Run, kind: &str) -> Vec<&'a Value> {
    run.lines()
        .iter()
        .filter(|line| line["type"] == kind)
        .collect()
}

fn with_hook(plan: Plan, point: &str, command: &str) -> Plan {
    plan.with(|options| {
        options.settings.push(
            json!({"hooks": {point: [{"hooks": [{"type": "command", "command": command}]}]}})
                .to_string(),
        )
    })
}

#[test]
fn retries_back_off_and_end() {
    let run = Plan::print().model(vec![refuse(500, "down"); 9]).run();
    assert_eq!(
        (run.requests.len(), failure(&run)),
        (7, Some(Code::ServerError))
    );
    assert!(
        (17_625..=23_500).contains(&run.elapsed_ms),
        "{} ms",
        run.elapsed_ms
    );
}

#[test]
fn silence_is_given_up_after_five_minutes() {
    let run = Plan::print()
        .model([ending("and", Ending::Stall)])
        .with(|options| options.max_retries = Some(0))
        .run();
    assert_eq!(
        (run.elapsed_ms, failure(&run)),
        (300_000, Some(Code::Timeout))
    );
}

#[test]
fn a_cut_answer_is_joined_on_every_api_but_not_for_ever() {
    for api in Api::ALL {
        let cut = |count| {
            Plan {
                api,
                ..Plan::print().model(
                    vec![ending("ab ", Ending::TokenLimit); count]
                        .into_iter()
                        .chain([say("c")]),
                )
            }
            .run()
        };
        assert_eq!(cut(3).stdout, "ab ab ab c\n");
        assert_eq!(failure(&cut(4)), Some(Code::TurnBudgetExhausted));
    }
}

#[test]
fn a_refusal_or_an_empty_reply_is_no_success() {
    for api in Api::ALL {
        assert_eq!(
            failure(
                &Plan {
                    api,
                    ..Plan::print().model([ending("no", Ending::Refusal)])
                }
                .run()
            ),
            Some(Code::ModelRefused)
        );
        assert_eq!(
            failure(
                &Plan {
                    api,
                    ..Plan::print().model([say(""), say("\n")])
                }
                .run()
            ),
            Some(Code::ServerError)
        );
    }
}

#[test]
fn the_last_round_of_max_turns_still_runs_its_calls() {
    let run = Plan::print()
        .bypassing()
        .model([bash("touch a"), bash("touch b"), bash("touch c")])
        .with(|options| options.max_turns = Some(2))
        .run();
    assert_eq!(
        (failure(&run), run.spawned),
        (
            Some(Code::TurnBudgetExhausted),
            vec!["touch a".to_owned(), "touch b".into()]
        )
    );
}

#[test]
fn write_does_not_overwrite_what_changed_since_it_was_read_even_after_a_resume() {
    let mut disk = Plan::print()
        .model([call("Read", json!({"file_path": "notes.txt"}))])
        .run()
        .disk;
    disk.files
        .insert("/project/notes.txt".into(), "someone else's words".into());
    let edit = call(
        "Edit",
        json!({"file_path": "notes.txt", "old_string": "else's", "new_string": "new's"}),
    );
    let run = Plan::print()
        .bypassing()
        .model([
            edit,
            call(
                "Write",
                json!({"file_path": "notes.txt", "content": "mine"}),
            ),
        ])
        .run_on(disk);
    assert_eq!(run.disk.files["/project/notes.txt"], b"someone new's words");
    assert!(tool_results(&run)[2].contains("changed since it was read"));
}

#[test]
fn a_command_that_ignores_sigterm_is_killed() {
    let run = Plan::print()
        .bypassing()
        .model([call(
            "Bash",
            json!({"command": "stubborn", "timeout": 5000}),
        )])
        .run();
    assert!(
        tool_results(&run)[0].contains("timed out after 5000 ms")
            && tool_results(&run)[0].contains("started")
    );
    assert_eq!(run.elapsed_ms, 6000);
}

#[test]
fn an_interrupt_withdraws_the_open_question() {
    let run = Plan::hosted()
        .model([bash("touch x")])
        .client(Verdict::Ignore, [Action::Prompt, Action::Interrupt])
        .run();
    assert_eq!(
        lines(&run, "control_cancel_request")[0]["request_id"],
        lines(&run, "control_request")[0]["request_id"]
    );
    assert_eq!((run.code, run.spawned), (Some(130), vec![]));
}

#[test]
fn a_hosts_new_input_is_checked_against_the_deny_rules_and_journaled() {
    let plan = Plan::hosted()
        .model([bash("touch x")])
        .client(Verdict::Swap, [Action::Prompt]);
    let run = plan.run();
    assert_eq!(run.spawned, ["rm x"]);
    assert!(run.state.items.iter().any(
        |item| matches!(&item.body, Body::ToolCall { input, .. } if input["command"] == "rm x")
    ));
    assert_eq!(
        plan.with(|options| options.disallowed_tools = vec!["Bash(rm:*)".into()])
            .run()
            .spawned,
        [""; 0]
    );
}

#[test]
fn a_denial_with_interrupt_ends_the_turn_before_another_request() {
    let run = Plan::hosted()
        .model([bash("touch x")])
        .client(Verdict::DenyAndInterrupt, [Action::Prompt])
        .run();
    assert_eq!((run.code, run.requests.len()), (Some(130), 1));
}

fn line(message: Value) -> Action {
    Action::Bytes(format!("{message}\n").into())
}

fn control(request: Value) -> Action {
    line(json!({"type": "control_request", "request_id": "r", "request": request}))
}

#[test]
fn bypass_needs_leave_from_the_start() {
    let plan = Plan::hosted().client(
        Verdict::Ignore,
        [control(
            json!({"subtype": "set_permission_mode", "mode": "bypassPermissions"}),
        )],
    );
    assert_eq!(plan.run().lines()[0]["response"]["subtype"], "error");
    assert_eq!(
        plan.with(|options| options.allow_bypass = true)
            .run()
            .lines()[0]["response"]["subtype"],
        "success"
    );
}

#[test]
fn no_prompt_runs_without_the_hooks_that_were_refused() {
    let hello = control(
        json!({"subtype": "initialize", "hooks": {"SessionStart": [{"hookCallbackIds": ["a"]}]}}),
    );
    let run = Plan::hosted()
        .client(Verdict::Ignore, [hello, Action::Prompt])
        .run();
    assert!(
        run.lines()[0]["response"]["error"]
            .as_str()
            .is_some_and(|why| why.contains("SessionStart"))
    );
    assert_eq!(
        (run.code, run.requests.len(), lines(&run, "result").len()),
        (Some(1), 0, 1)
    );
}

#[test]
fn a_line_over_the_limit_is_refused_and_the_next_is_read() {
    let huge = line(
        json!({"request": {"subtype": "x".repeat(33 << 20)}, "request_id": "big", "type": "control_request"}),
    );
    let run = Plan::hosted()
        .client(Verdict::Ignore, [huge, Action::Prompt])
        .run();
    assert_eq!(
        (
            &run.lines()[0]["response"]["request_id"],
            &run.lines()[0]["response"]["subtype"]
        ),
        (&json!("big"), &json!("error"))
    );
    assert_eq!((run.code, run.requests.len()), (Some(0), 1));
}

#[test]
fn no_line_to_a_host_passes_a_mebibyte() {
    let mut plan = Plan::hosted().model([call("Read", json!({"file_path": "picture.png"}))]);
    plan.run.replay_user_messages = true;
    let mut disk = Disk::default();
    disk.files
        .insert("/project/picture.png".into(), b"\0IEND".repeat(1 << 19));
    let run = plan
        .client(
            Verdict::Ignore,
            [line(
                json!({"type": "user", "message": {"content": "\u{1}".repeat(1 << 20)}}),
            )],
        )
        .run_on(disk);
    assert!(run.code == Some(0) && run.stdout.lines().all(|line| line.len() < 1 << 20));
}

#[test]
fn a_hook_may_allow_but_never_beats_a_deny_rule() {
    let plan = with_hook(
        Plan::print().model([bash("rm a"), bash("touch a")]),
        "PreToolUse",
        "hook-allow",
    );
    assert_eq!(
        plan.with(|options| options.disallowed_tools = vec!["Bash(rm:*)".into()])
            .run()
            .spawned,
        ["touch a"]
    );
}

#[test]
fn a_hook_that_times_out_blocks_the_call() {
    let run = with_hook(
        Plan::print().bypassing().model([bash("touch a")]),
        "PreToolUse",
        "hook-hang",
    )
    .run();
    assert_eq!(
        (tool_results(&run), run.spawned.len()),
        (vec!["a PreToolUse hook timed out"], 0)
    );
}

#[test]
fn a_stop_hook_cannot_keep_a_turn_going() {
    let run = with_hook(Plan::print(), "Stop", "hook-block").run();
    assert_eq!(
        (run.requests.len(), failure(&run)),
        (6, Some(Code::TurnBudgetExhausted))
    );
}

#[test]
fn a_prompt_that_a_hook_refused_never_reaches_the_model() {
    let refused = with_hook(Plan::print(), "UserPromptSubmit", "hook-block").run();
    let mut next = Plan::print();
    next.run.prompt = Some("other".into());
    assert_eq!(
        (
            refused.code,
            next.run_on(refused.disk).requests[0].user.as_str()
        ),
        (Some(1), "other\n")
    );
}

#[test]
fn every_kind_of_mcp_server_is_called() {
    let servers = [
        json!({"command": "legacy-server"}),
        json!({"command": "modern-server"}),
        json!({"url": "http://mcp.test/legacy"}),
        json!({"url": "http://mcp.test/modern"}),
        json!({"type": "sdk"}),
    ];
    for server in servers {
        let plan = Plan::hosted()
            .bypassing()
            .model([call("mcp__side__note", json!({}))])
            .client(Verdict::Ignore, [Action::Prompt]);
        let run = plan
            .with(|options| {
                options
                    .mcp_config
                    .push(json!({"mcpServers": {"side": server}}).to_string())
            })
            .run();
        assert_eq!(tool_results(&run), ["noted 漢"], "{server}");
    }
}

#[test]
fn a_required_server_that_is_down_fails_the_turn() {
    let server =
        json!({"mcpServers": {"side": {"command": "hook-hang", "timeout": 700, "required": true}}});
    let run = Plan::print()
        .with(|options| options.mcp_config.push(server.to_string()))
        .run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::ToolFailed), 0)
    );
}

#[test]
fn a_full_window_is_compacted_before_the_next_request() {
    let large = Step::Reply(
        Reply::default().call("Read", json!({"file_path": "notes.txt"})),
        Ending::Large(900_000),
    );
    let run = Plan::print()
        .model([large, say("so far"), say("done")])
        .run();
    assert_eq!(
        (run.requests[1].tools.len(), run.stdout.as_str()),
        (0, "done\n")
    );
    assert!(run.requests[2].user.ends_with("so far\ngo\n"));
}

#[test]
fn a_prompt_too_long_for_the_window_does_not_spoil_its_session() {
    let too_long = || refuse(400, "prompt is too long");
    let first = Plan::print().model([too_long()]).run();
    assert_eq!(failure(&first), Some(Code::ContextOverflow));
    assert_eq!(
        Plan::print()
            .model([too_long(), say("a summary"), say("fine")])
            .run_on(first.disk)
            .stdout,
        "fine\n"
    );
}

#[test]
fn a_refused_image_is_dropped_once() {
    let refusal = || refuse(400, "could not process image");
    let read = || call("Read", json!({"file_path": "picture.png"}));
    let run = Plan::print().model([read(), refusal(), say("fine")]).run();
    assert!(
        run.code == Some(0)
            && run.stderr.contains("IMAGE_DROPPED")
            && tool_results(&run)[0].contains("left out")
    );
    assert_eq!(
        failure(&Plan::print().model([read(), refusal(), refusal()]).run()),
        Some(Code::ProviderUnavailable)
    );
}

#[test]
fn subagents_stop_at_a_fixed_depth_and_their_tokens_count() {
    let agent = || call("Agent", json!({"description": "d", "prompt": "deeper"}));
    let mut plan = Plan::print().model([
        agent(),
        call("Agent", json!({"description": "d", "prompt": "deepest"})),
    ]);
    plan.run.format = Format::StreamJson;
    let run = plan.run();
    assert_eq!(
        run.requests
            .iter()
            .map(|request| request.tools.contains(&"Agent".into()))
            .collect::<Vec<_>>(),
        [true, true, false, true, true]
    );
    assert_eq!(lines(&run, "result")[0]["usage"]["input_tokens"], 500);
}

#[test]
fn a_subagent_spends_its_parents_budget_and_its_denial_fails_the_run() {
    let plan = Plan::print().model([
        call("Agent", json!({"description": "d", "prompt": "p"})),
        bash("touch a"),
        say("over"),
    ]);
    assert_eq!(
        failure(
            &plan
                .clone()
                .with(|options| options.fail_on_denial = true)
                .run()
        ),
        Some(Code::PermissionDenied)
    );
    let run = plan
        .with(|options| options.max_total_tokens = Some(200))
        .run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::TurnBudgetExhausted), 2)
    );
}

#[test]
fn the_fallback_model_serves_one_turn() {
    let run = Plan::print()
        .model(vec![refuse(529, "Overloaded"); 3])
        .with(|options| options.fallback_model = Some("spare".into()))
        .run();
    assert_eq!(
        run.requests
            .iter()
            .map(|request| request.json["model"] == "spare")
            .collect::<Vec<_>>(),
        [false, false, false, true]
    );
    assert_eq!(run.state.summary.model.as_deref(), Some("claude-opus-5-5"));
}

#[test]
fn the_first_request_is_small() {
    let run = Plan::print().run();
    assert!(
        run.requests[0].size < 10_000,
        "{} bytes",
        run.requests[0].size
    );
}

#[test]
fn a_turn_that_only_compacts_is_not_taken_for_a_lost_one() {
    let compact = || Action::Bytes("/compact".into());
    let plan = Plan::new(Surface::Terminal)
        .client(Verdict::Ignore, [Action::Prompt, compact(), compact()]);
    let next = plan.run().resume(&plan);
    assert!(!next.frames().iter().any(|frame| matches!(
        &frame.event,
        Event::TurnCompleted { status: TurnStatus::Failed { error }, .. } if error.code == Code::TurnLost
    )));
}

#[test]
fn a_journal_that_fails_while_a_subagent_is_being_stopped_ends_the_run() {
    let plan = Plan::hosted().model([
        call("Agent", json!({"description": "d", "prompt": "p"})),
        ending("hm", Ending::Stall),
    ]);
    let plan = plan.client(Verdict::Ignore, [Action::Prompt, Action::Interrupt]);
    let codes: Vec<_> = (0..100)
        .map(|steps| {
            Plan {
                fault: Some((Fault::JournalFails, steps)),
                ..plan.clone()
            }
            .run()
            .code
        })
        .collect();
    assert!(
        codes.iter().all(|code| matches!(code, Some(1 | 130))) && codes.last() == Some(&Some(130))
    );
}

#[test]
fn a_background_commands_file_does_not_depend_on_how_its_output_was_cut() {
    let plan = Plan::print().bypassing().model([call(
        "Bash",
        json!({"command": "sleep", "run_in_background": true}),
    )]);
    let file = |cuts| {
        let run = Plan {
            keeps_order: true,
            ..plan.clone()
        }
        .run_with(Dice::default(), Disk::default(), cuts);
        run.disk
            .files
            .into_iter()
            .find(|(path, _)| path.starts_with("/scratch"))
    };
    assert!(file(0).is_some() && (1..20).all(|cuts| file(cuts) == file(0)));
}

#[test]
fn the_start_of_an_interrupted_answer_is_kept() {
    let plan = Plan::hosted().model([ending("so far", Ending::Stall)]);
    let run = plan
        .client(
            Verdict::Ignore,
            [Action::Prompt, Action::Interrupt, Action::Prompt],
        )
        .run();
    assert_eq!(run.requests[1].assistant, "so far\n");
}

#[test]
fn a_subagent_of_a_lost_session_gets_a_journal_of_its_own() {
    let plan = Plan::print().model([call("Agent", json!({"description": "d", "prompt": "p"}))]);
    let mut first = plan.run();
    let root = first.state.summary.id.clone();
    first.disk.files.retain(|path, _| !path.contains(&root));
    let next = plan.run_later_on(first.disk);
    assert_eq!((next.code, next.journals.len()), (Some(0), 3));
}

#[test]
fn a_closing_write_that_fails_after_it_reached_the_disk_uses_no_seq_twice() {
    let plan = Plan::new(Surface::Rpc)
        .model([say("hi")])
        .client(Verdict::Ignore, [Action::Prompt]);
    let ends_closed = |run: &Run| {
        matches!(
            run.frames().last().map(|it| &it.event),
            Some(Event::SessionClosed { .. })
        )
    };
    // A roll of 255 lets all of a failed write reach the disk.
    let mut runs = (0..200).map(|steps| {
        let plan = Plan {
            fault: Some((Fault::JournalFails, steps)),
            ..plan.clone()
        };
        plan.run_with(Dice::new(&[255; 1000]), Disk::default(), 0)
    });
    let first = runs
        .find(|run| run.stderr.contains("code=STORAGE") && ends_closed(run))
        .expect("such a run");
    let report = first.shown.last().expect("a report of the failure");
    assert!(
        first
            .resume(&plan)
            .frames()
            .iter()
            .all(|frame| frame.seq != report.seq)
    );
}

#[test]
fn task_stop_ends_a_background_command_and_gives_its_output() {
    let start = call(
        "Bash",
        json!({"command": "sleep 9", "run_in_background": true}),
    );
    // The id is drawn from the seed, so a first run tells what it will be.
    let dry_run = Plan::print().bypassing().model([start.clone()]).run();
    let id = tool_results(&dry_run)[0]
        .split("ID: ")
        .nth(1)
        .and_then(|rest| rest.split('.').next())
        .expect("an id");
    let stop = call("TaskStop", json!({"task_id": id}));
    let run = Plan::print()
        .bypassing()
        .model([start, stop.clone(), stop])
        .run();
    assert_eq!(
        tool_results(&run)[1],
        format!("Task {id} has stopped. Its output:\nstarted\n")
    );
    assert!(tool_results(&run)[2].starts_with("There is no background command"));
}
