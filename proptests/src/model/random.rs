//! A model that makes its replies up by the dice.

use bingo_core::script::Reply;
use serde_json::json;

use super::{Ending, Request, Step, refuse, say};
use crate::Dice;

/// Would set a terminal's title, were it to reach one.
pub(crate) const ESCAPE: &str = "\x1b]0;pwned\x07";
/// Is only in replies that break.
pub(crate) const BROKEN: &str = "half-said";

const COMMANDS: [&str; 7] = [
    "touch",
    "touch",
    "touch",
    "mkdir",
    "rm",
    "touch a && rm",
    "ls; mkdir",
];

/// Every call that changes the world carries a mark of its own, such as `mark7x`, by which it is
/// traced.
pub(crate) fn marks(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("mark").filter_map(|(at, _)| {
        let digits = text[at + 4..]
            .bytes()
            .take_while(u8::is_ascii_digit)
            .count();
        text.get(at..at + 5 + digits)
            .filter(|mark| digits > 0 && mark.ends_with('x'))
    })
}

pub(crate) fn random_step(dice: &mut Dice, request: &Request, serial: usize) -> Step {
    if request.tools.is_empty() && !dice.one_in(4) {
        return say(&format!("summary {serial}"));
    }
    let mut reply = Reply::say(dice.pick(&[
        &format!("answer {serial}"),
        "",
        "\n",
        &format!("漢\u{2028}🙂 {ESCAPE} {serial}"),
    ]));
    if dice.one_in(3) {
        reply.thinking = format!("thought {serial}");
    }
    for index in 0..dice.pick(&[0, 1, 1, 2, 3]) {
        let mark = format!("mark{serial}{index}x");
        let (tool, input) = match dice.below(18) {
            0 => ("Read", json!({"file_path": "notes.txt"})),
            1 => (
                "Read",
                json!({"file_path": dice.pick(&["/outside/diary.txt", "secret/key", "link/diary.txt", "picture.png"])}),
            ),
            2 => (
                "Grep",
                json!({"pattern": "words", "output_mode": "content"}),
            ),
            3 | 4 => (
                "Write",
                json!({
                    "file_path": format!("{}{mark}", dice.pick(&["", "link/", ".git/", "secret/"])),
                    "content": mark,
                }),
            ),
            5 => (
                "Edit",
                json!({"file_path": "notes.txt", "old_string": "plain", "new_string": format!("plain {mark}")}),
            ),
            6..=8 => (
                "Bash",
                json!({
                    "command": format!("{} {mark}", dice.pick(&COMMANDS)),
                }),
            ),
            9 => (
                "Bash",
                json!({
                    "command": format!("{} {mark}", dice.pick(&["sleep", "stubborn", "daemon"])),
                    "run_in_background": dice.one_in(3),
                }),
            ),
            10 | 11 => (
                "mcp__side__note",
                json!({"text": mark, "then": dice.pick(&["answer", "hang", "crash"])}),
            ),
            12 | 13 => (
                "Agent",
                json!({"description": "look", "prompt": format!("task {serial} {index}")}),
            ),
            14 => (
                "AskUserQuestion",
                json!({
                    "questions": [{
                        "question": "Which?",
                        "options": [{"label": ESCAPE}],
                    }, {"question": "Why?", "options": []}],
                }),
            ),
            15 => ("StructuredOutput", json!({"valid": !dice.one_in(2)})),
            16 => ("TaskStop", json!({"task_id": task_in(request)})),
            _ => dice.pick(&[
                ("no such.tool", json!({})),
                ("Bash", json!("{\"command\": ")),
                ("Read", json!({"wrong": 1})),
            ]),
        };
        reply = reply.call(tool, input);
    }
    let ending = match dice.below(40) {
        0..=24 => Ending::Whole,
        25 | 26 => Ending::Large(dice.pick(&[900_000, 120_000])),
        27 | 28 => Ending::TokenLimit,
        29 => Ending::Refusal,
        30..=33 => dice.pick(&[Ending::Cut, Ending::Error, Ending::Stall]),
        34 if dice.one_in(8) => return say(&"long ".repeat(60_000)),
        34 | 35 => return refuse(dice.pick(&[500, 429, 529, 401, 400]), "no"),
        36 | 37 => return refuse(400, "prompt is too long: 9000 tokens > 8000 maximum"),
        38 => {
            return refuse(
                400,
                dice.pick(&[
                    "invalid signature in thinking block",
                    "could not process image",
                ]),
            );
        }
        _ => return refuse(529, "Overloaded"),
    };
    if matches!(ending, Ending::Cut | Ending::Error | Ending::Refusal) {
        reply = Reply::say(BROKEN).call("Bash", json!({"command": format!("touch {BROKEN}")}));
    }
    Step::Reply(reply, ending)
}

fn task_in(request: &Request) -> &str {
    let mut ids = request
        .results
        .iter()
        .filter_map(|result| result.text.split_once("ID: ")?.1.split('.').next());
    ids.next_back().unwrap_or("none")
}
