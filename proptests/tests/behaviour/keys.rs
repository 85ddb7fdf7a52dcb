//! A key that a command prints.

use bingo_core::frame::Code;
use bingo_proptests::Plan;
use bingo_proptests::model::{refuse, say};

use crate::support::{agent, failure, read};

#[test]
fn one_run_of_the_command_serves_every_round_and_subagent() {
    for command in ["key", "key-daemon"] {
        let run = Plan::print()
            .with_key_command(command)
            .model([read("notes.txt"), agent("a")])
            .run();
        assert_eq!(
            (run.code, run.key_runs, run.requests.len()),
            (Some(0), 1, 4)
        );
    }
}

#[test]
fn a_refused_key_is_renewed_once_for_each_request() {
    let run = |steps: &[_]| {
        Plan::print()
            .with_key_command("key")
            .model(steps.to_vec())
            .run()
    };
    let expired = || refuse(401, "expired");
    let renewed = run(&[expired(), read("notes.txt"), expired(), say("a")]);
    assert_eq!((renewed.code, renewed.key_runs), (Some(0), 3));
    let refused = run(&[expired(), expired()]);
    assert_eq!(
        (failure(&refused), refused.key_runs),
        (Some(Code::AuthRequired), 2)
    );
    assert_eq!(run(&[refuse(403, "not yours")]).key_runs, 1);
}

#[test]
fn a_command_that_fails_or_hangs_is_named_and_nothing_is_sent() {
    for (command, why) in [("key-fail", "sealed"), ("key-hang", "over 120 s")] {
        let run = Plan::print().with_key_command(command).run();
        assert_eq!(
            (failure(&run), run.requests.len()),
            (Some(Code::AuthRequired), 0)
        );
        assert!(run.stderr.contains(why) && run.stderr.contains("apiKeyHelper"));
    }
}
