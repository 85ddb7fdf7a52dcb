//! `--record` and `bingo replay`: a tape gives the same run again, and holds no key.

use std::os::unix::fs::MetadataExt;

use bingo_core::io::{Input, Report, Returned};
use bingo_proptests::model::{call, refuse};
use serde_json::{Value, json};

use crate::workbench::{BYPASS, KEY, Workbench};

/// A line of a tape as text to search. Bytes that came in are base64 there, which hides a secret.
fn decoded(line: &str) -> String {
    let mut entry: Value = serde_json::from_str(line).unwrap();
    match serde_json::from_value(entry["input"].take()) {
        Ok(Input::Report(
            _,
            Report::Output(_, bytes) | Report::Done(Ok(Returned::Bytes(bytes))),
        )) => String::from_utf8_lossy(&bytes).into(),
        _ => line.to_owned(),
    }
}

#[test]
fn a_failed_run_plays_back_with_no_secret_on_its_tape() {
    let bench = Workbench::new();
    bench.script([
        call("Bash", json!({"command": "echo $RANDOM | tee -a log"})),
        refuse(401, &format!("{KEY} and header-secret are wrong")),
    ]);
    let settings =
        json!({"providers": {"anthropic": {"headers": {"x-more": "header-secret"}}}}).to_string();
    let recorded = bench.ask(&[
        BYPASS,
        "--output-format=stream-json",
        "--record=tape",
        "--settings",
        &settings,
    ]);
    let replayed = bench.sh("env -i \"$(command -v bingo)\" replay tape");
    assert_eq!(recorded.code, 1);
    assert_eq!(replayed, recorded);
    assert_eq!(bench.read("log").lines().count(), 1);
    let mode = bench.project.join("tape").metadata().unwrap().mode();
    assert_eq!(mode & 0o77, 0);
    let inputs: String = bench.read("tape").lines().map(decoded).collect();
    assert!(
        inputs.contains("[key] and [key] are wrong")
            && !inputs.contains(KEY)
            && !inputs.contains("header-secret")
    );
}

#[test]
fn a_tape_that_is_cut_foreign_or_edited_says_where() {
    let bench = Workbench::new();
    bench.ask(&["--record", "tape"]).says("ok");
    let tape = bench.read("tape");
    let cut: String = tape.split_inclusive('\n').take(4).collect();
    for (spoiled, words) in [
        (cut, "cut at line 5"),
        (
            tape.replacen("\"tape\":\"", "\"tape\":\"9", 1),
            "another build",
        ),
        (
            tape.replacen("\"go\"", "\"stay\"", 1),
            "departs from the tape at line",
        ),
    ] {
        bench.file("tape", spoiled);
        bench
            .bingo(&["replay", "tape"])
            .fails("INVALID_INPUT", words);
    }
}
