//! A journal that a later release wrote opens, resumes and forks here, and loses nothing.

use crate::workbench::Workbench;

const ID: &str = "f16d05ec-6b29-848d-ac61-adb1e9263f78";
const COPY: &str = "00000000-0000-4000-8000-000000000000";
const SESSIONS: &str = "../home/.local/share/bingo/sessions";

/// What a later release might write in place of today's words. Each has `later` in it.
const NOVELTIES: &[(&str, &str)] = &[
    (r#""type":"intentAck""#, r#""type":"laterEvent""#),
    (
        r#""ts":"#,
        r#""later":{"z":123456789012345678901234567890,"a":1.0},"ts":"#,
    ),
    (r#""origin":"submit""#, r#""origin":"later""#),
    (
        r#""outcome":{"kind":"#,
        r#""outcome":{"kind":"later","was":"#,
    ),
    (r#""kind":"permission""#, r#""kind":"later""#),
    (r#""kind":"diff""#, r#""kind":"later""#),
    (r#""kind":"deny""#, r#""kind":"later""#),
    (r#""kind":"client""#, r#""kind":"later""#),
    (r#""kind":"reasoning""#, r#""kind":"later""#),
    (r#""kind":"completed""#, r#""kind":"later""#),
    (
        r#""kind":"completed""#,
        r#""kind":"interrupted","reason":"later""#,
    ),
    (
        r#""kind":"completed""#,
        r#""kind":"failed","error":{"code":"later","message":""}"#,
    ),
    (r#""status":"failed""#, r#""status":"later""#),
    (r#""parts":[{"#, r#""parts":[{"type":"later"},{"#),
    (r#""kind":"toolCall""#, r#""later":true,"kind":"toolCall""#),
    (r#""summary":{"#, r#""summary":{"later":true,"#),
];

fn store(bench: &Workbench, old: &str, new: &str) -> String {
    let fixture = include_str!("../fixtures/journal-v1.jsonl");
    assert!(fixture.contains(old), "the fixture has no {old}");
    let journal = fixture.replace(old, new);
    bench.file(&format!("{SESSIONS}/{ID}.jsonl"), &journal);
    journal
}

#[test]
fn whatever_is_new_is_shown_forked_and_kept_as_it_was_stored() {
    for (old, new) in NOVELTIES {
        let bench = Workbench::new();
        let journal = store(&bench, old, new);
        let shown = bench.bingo(&["sessions", "show", ID, "--json"]);
        assert_eq!(shown.out, journal.split_once('\n').unwrap().1, "{new}");

        let fork = ["--resume", ID, "--fork-session", "--session-id", COPY];
        bench.ask(&fork).says("ok");
        let expected = journal.replace(ID, COPY).replace(r#""key":"fixture","#, "");
        let copy = bench.read(&format!("{SESSIONS}/{COPY}.jsonl"));
        assert!(copy.starts_with(&expected), "{new}");

        for session in [ID, COPY] {
            bench.ask(&["--resume", session]).says("ok");
            assert!(bench.heard().contains("queued prompt"), "{new}");
        }
        let resumed = bench.read(&format!("{SESSIONS}/{ID}.jsonl"));
        assert!(resumed.starts_with(&journal), "{new}");
    }
}

#[test]
fn closing_a_lost_turn_keeps_what_is_new_in_its_items() {
    for new in [r#""kind":"later""#, r#""later":true,"kind":"toolCall""#] {
        let bench = Workbench::new();
        let journal = store(&bench, r#""kind":"toolCall""#, new);
        bench.ask(&["--resume", ID]).says("ok");
        let resumed = bench.read(&format!("{SESSIONS}/{ID}.jsonl"));
        let mut added = resumed[journal.len()..].lines();
        let closing = added.find(|line| line.contains(r#""status":"interrupted""#));
        assert!(closing.unwrap().contains(new));
    }
}

#[test]
fn what_is_passed_over_is_said() {
    let bench = Workbench::new();
    store(&bench, r#""type":"intentAck""#, r#""type":"laterEvent""#);
    assert!(bench.ask(&["--resume", ID]).err.contains("LATER_RELEASE"));

    store(&bench, r#""deny":[]"#, r#""deny":["Bash<later>"]"#);
    assert!(bench.ask(&["--resume", ID]).err.contains("Bash<later>"));
}

#[test]
fn a_known_event_that_is_malformed_is_still_damage() {
    for (old, new) in [
        (r#""inputs":"#, r#""later":"#),
        (r#""origin":"submit""#, r#""origin":7"#),
        (r#""status":{"kind":"completed"}"#, r#""status":{}"#),
    ] {
        let bench = Workbench::new();
        store(&bench, old, new);
        bench
            .ask(&["--resume", ID])
            .fails("STORAGE", "damaged at line");
    }
}
