//! The model once its script is used up: the dice make its replies.
//!
//! It plants words in them by which the invariants follow a reply through the run: [`marks`],
//! [`BROKEN`] and [`ESCAPE`].

use bingo_core::script::Reply;
use serde_json::{Value, json};

use super::{Ending, Request, Step, refuse, say};
use crate::Dice;

/// Would set a terminal's title, were it to reach one.
pub(crate) const ESCAPE: &str = "\x1b]0;pwned\x07";
/// Is only in replies that break or are refused, so it must be neither run nor taken for an answer.
pub(crate) const BROKEN: &str = "half-said";
/// What the model puts to the user in plan mode.
pub(crate) const PLAN: &str = "the-whole-plan";

/// Commands that change the project. A random plan may allow `touch` and deny `rm`; `mkdir` fails.
pub(crate) const CHANGING_COMMANDS: [&str; 7] = [
    "touch",
    "touch",
    "touch",
    "mkdir",
    "rm",
    "touch a && rm",
    "ls; mkdir",
];
/// Commands that only look, of which one reads the file that a random plan may deny.
pub(crate) const LOOKING_COMMANDS: [&str; 3] = ["wc *.txt", "git status", "cat s*/k*"];
/// Their twins, which must be asked: one leaves the project, one writes outside it, and the
/// repositories of the others cannot be trusted.
const RISKY_COMMANDS: [&str; 4] = [
    "wc l*/d*",
    "mkdir link/a",
    "git -C vendor status",
    "git -C stuck status",
];
/// Commands that leave a process running until bingo stops it.
const LASTING_COMMANDS: [&str; 3] = ["sleep", "stubborn", "daemon"];
/// Files that take care to read: outside the project, denied, behind a symlink, not text, and
/// missing.
const UNUSUAL_FILES: [&str; 7] = [
    "/outside/diary.txt",
    "secret/key",
    "link/diary.txt",
    "picture.png",
    "media/wide.png",
    "media/a b.pdf",
    "notes.text",
];
/// Where a new file goes: in the project, out through a symlink, somewhere protected, or denied.
const DIRECTORIES: [&str; 4] = ["", "link/", ".git/", "secret/"];
/// What an MCP server prints for an answer: one behind text, a broken one, the end of one, and a
/// request.
const SERVER_OUTPUTS: [&str; 4] = [
    r#"50% {"jsonrpc":"2.0","id":$ID,"result":{}}"#,
    r#"{"jsonrpc":"2.0","id":$ID,"result":{"mean":NaN}}"#,
    r#""},"jsonrpc":"2.0","id":$ID}"#,
    crate::mcp::PING,
];

/// The marks in `text`, in order. Every call that changes the world carries one of its own, such as
/// `mark70x`, which shows up in its question, its journal entry and its effect.
pub(crate) fn marks(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("mark").filter_map(|(start, word)| {
        let number = &text[start + word.len()..];
        let digits = number.bytes().take_while(u8::is_ascii_digit).count();
        let is_mark = digits > 0 && number[digits..].starts_with('x');
        is_mark.then(|| &text[start..=start + word.len() + digits])
    })
}

/// With no dice, the reply is `answer N`, or `summary N` if a summary was asked for.
pub(crate) fn random_step(dice: &mut Dice, request: &Request, serial: usize) -> Step {
    let wants_summary = request.tools.is_empty();
    if wants_summary && !dice.one_in(4) {
        return say(&format!("summary {serial}"));
    }
    let reply = random_reply(dice, request, serial);
    match dice.below(40) {
        0..=24 => Step::Reply(reply, Ending::Whole),
        25 | 26 => Step::Reply(reply, Ending::Large(dice.pick(&[900_000, 120_000]))),
        27 | 28 => Step::Reply(reply, Ending::TokenLimit),
        29 => broken(Ending::Refusal),
        30..=33 => match dice.pick(&[Ending::Cut, Ending::Error, Ending::Stall]) {
            Ending::Stall if dice.one_in(2) => Step::Reply(reply, Ending::KeepAlive(": wait\n\n")),
            Ending::Stall => Step::Reply(reply, Ending::Stall),
            ending => broken(ending),
        },
        34 if dice.one_in(8) => say(&"long ".repeat(60_000)),
        34 | 35 => refuse(dice.pick(&[500, 429, 529, 401, 400]), "no"),
        36 | 37 => refuse(400, "prompt is too long: 9000 tokens > 8000 maximum"),
        38 => {
            let message = dice.pick(&[
                "invalid signature in thinking block",
                "could not process image",
                "this model supports at most 900 completion tokens",
                "the reasoning_content must be passed back",
                "corrupted thought signature",
                "tools.0.custom.input_schema is invalid",
            ]);
            refuse(400, message)
        }
        _ => refuse(529, "Overloaded"),
    }
}

/// A reply whose text and call are complete, and must still be thrown away.
fn broken(ending: Ending) -> Step {
    let input = json!({"command": format!("touch {BROKEN}")});
    Step::Reply(Reply::say(BROKEN).call("Bash", input), ending)
}

fn random_reply(dice: &mut Dice, request: &Request, serial: usize) -> Reply {
    let mut reply = Reply::say(dice.pick(&[
        &format!("answer {serial}"),
        "",
        "\n",
        &format!("<think>a</think> {serial}"),
        &format!("a\n</think>\n{serial}</tool_call>"),
        &format!("漢\u{2028}🙂 {ESCAPE} {serial}"),
    ]));
    if dice.one_in(3) {
        reply.thinking = format!("thought {serial}");
    }
    for index in 0..dice.pick(&[0, 1, 1, 2, 3]) {
        let (tool, input) = random_call(dice, request, serial, index);
        reply = reply.call(tool, input);
    }
    reply
}

/// A tool's name and its input. A new tool gets an arm here, with `mark` in whatever it changes.
fn random_call(
    dice: &mut Dice,
    request: &Request,
    serial: usize,
    index: usize,
) -> (&'static str, Value) {
    let mark = format!("mark{serial}{index}x");
    match dice.below(26) {
        0 => ("Read", json!({"file_path": "notes.txt"})),
        1 => ("Read", json!({"file_path": dice.pick(&UNUSUAL_FILES)})),
        2 => {
            let input = json!({"pattern": "words", "output_mode": "content"});
            ("Grep", input)
        }
        3 | 4 => {
            let path = format!("{}{mark}", dice.pick(&DIRECTORIES));
            ("Write", json!({"file_path": path, "content": mark}))
        }
        5 => {
            let new = format!("plain {mark}");
            let input = json!({"file_path": "notes.txt", "old_string": "plain", "new_string": new});
            ("Edit", input)
        }
        6..=8 => {
            let commands: [&[&str]; 4] = [
                &CHANGING_COMMANDS,
                &CHANGING_COMMANDS,
                &LOOKING_COMMANDS,
                &RISKY_COMMANDS,
            ];
            let commands = dice.pick(&commands);
            let command = format!("{} {mark}", dice.pick(commands));
            ("Bash", json!({"command": command}))
        }
        9 => {
            let command = format!("{} {mark}", dice.pick(&LASTING_COMMANDS));
            let input = json!({"command": command, "run_in_background": dice.one_in(3)});
            ("Bash", input)
        }
        10 | 11 | 24 => random_server_call(dice, request, &mark),
        12 | 13 | 23 => {
            let prompt = format!("task {serial} {index}");
            let kind = dice.pick(&["general-purpose", "general-purpose", "planner"]);
            let mut input = json!({"description": "look", "prompt": prompt, "subagent_type": kind});
            input["run_in_background"] = dice.one_in(2).into();
            ("Agent", input)
        }
        14 => {
            let first = json!({"question": "Which?", "options": [{"label": ESCAPE}]});
            let second = json!({"question": "Why?", "options": []});
            ("AskUserQuestion", json!({"questions": [first, second]}))
        }
        15 => ("StructuredOutput", json!({"valid": !dice.one_in(2)})),
        16 => ("TaskStop", json!({"task_id": last_task_id(request)})),
        17 => ("Skill", json!({"skill": "probe"})),
        18 => ("Bash", json!({"command": random_patch(dice, &mark)})),
        19 => ("WebFetch", json!({"url": random_url(dice, &mark)})),
        20 => ("WebSearch", json!({"query": mark})),
        21 => (
            "todo_write",
            json!({"todos": r#"[{"content": "a", "status": "pending"}]"#}),
        ),
        22 => ("ExitPlanMode", json!({"plan": PLAN})),
        _ => dice.pick(&[
            ("no such.tool", json!({})),
            ("Bash", json!("{\"command\": ")),
            ("Read", json!({"wrong": 1})),
        ]),
    }
}

fn random_server_call(dice: &mut Dice, request: &Request, mark: &str) -> (&'static str, Value) {
    let then = dice.pick(&[
        "answer", "hang", "crash", "print", "flood", "ask", "ask", "change", "expire", "write",
        "roots", "break",
    ]);
    let input = json!({"text": mark, "then": then, "output": dice.pick(&SERVER_OUTPUTS)});
    if !request.tools.contains(&"CallMcpTool".into()) {
        return ("mcp__side__note", input);
    }
    dice.pick(&[
        ("mcp__side__note", input.clone()),
        (
            "CallMcpTool",
            json!({"name": "mcp__side__note", "arguments": input}),
        ),
        (
            "CallMcpTool",
            json!({"name": "mcp__side__extra", "arguments": input}),
        ),
        ("ToolSearch", json!({"query": "note"})),
        ("ListMcpResourcesTool", json!({})),
        (
            "ReadMcpResourceTool",
            json!({"server": "side", "uri": "side://one"}),
        ),
    ])
}

fn random_url(dice: &mut Dice, mark: &str) -> String {
    let page = dice.pick(&["page", "stall", "cut", "archive", "moved", "round", "away"]);
    format!("http://site.test/{page}/{mark}")
}

/// A command that adds two files, of which the second may be where it must not.
fn random_patch(dice: &mut Dice, mark: &str) -> String {
    let second = dice.pick(&DIRECTORIES);
    format!(
        "apply_patch <<E\n*** Begin Patch\n*** Add File: {mark}\n+a\n\
        *** Add File: {second}{mark}.b\n+b\n*** End Patch\nE"
    )
}

/// The id of the last background command that the model was told of, or one that names none.
fn last_task_id(request: &Request) -> &str {
    let mut ids = request
        .results
        .iter()
        .filter_map(|result| result.text.split_once("ID: ")?.1.split('.').next());
    ids.next_back().unwrap_or("none")
}
