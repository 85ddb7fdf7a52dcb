//! What a person at a terminal is shown.

use bingo_proptests::model::{Step, call, say};
use bingo_proptests::{Action, Plan, Surface, Verdict, fuzz};
use serde_json::json;

fn conversation(steps: impl IntoIterator<Item = Step>) -> Plan {
    Plan::new(Surface::Terminal)
        .model(steps)
        .client(Verdict::Allow, [Action::Prompt])
}

/// The answer as it is shown, with `<1>` for the start of bold and `<0>` for the end of any style.
fn shown(answer: &str) -> String {
    let mut screen = conversation([say(answer)]).run().stdout;
    for style in [0, 1, 2, 3, 36] {
        screen = screen.replace(&format!("\x1b[{style}m"), &format!("<{style}>"));
    }
    screen.trim_end().into()
}

#[test]
fn markdown_is_shown_in_styles() {
    for (answer, expected) in [
        ("*a **b** c*", "<3>a **b** c<0>"),
        ("这是**重点**内容", "这是<1>重点<0>内容"),
        ("## A **title**\r\ntext", "<1>A title<0>\ntext"),
        (
            "- **one** and *two*\n  * `a*b`\n> so",
            "• <1>one<0> and <3>two<0>\n  • <36>a*b<0>\n│ so",
        ),
        (
            "```sh\n# no *title*\n- `x`\n```\n# Yes",
            "<2>```sh<0>\n# no *title*\n- `x`\n<2>```<0>\n<1>Yes<0>",
        ),
        (
            "````\n```\n````\n``a`b``",
            "<2>````<0>\n```\n<2>````<0>\n<36>a`b<0>",
        ),
    ] {
        assert_eq!(shown(answer), expected);
        fuzz::markdown(answer);
    }
}

#[test]
fn a_tables_columns_are_lined_up() {
    let table = "| a | b |\r\n|---|--:|\r\n| **one** | `x\\|y` |\n| 漢字 | z | more";
    let lined_up = "a    │ b\n─────┼─────┼─────\n<1>one<0>  │ <36>x|y<0>\n漢字 │ z   │ more";
    assert_eq!(shown(table), lined_up);
    assert_eq!(
        shown(&format!("so:\n{table}\nend")),
        format!("so:\n{lined_up}\nend")
    );
    assert!(shown(&format!("```\n{table}\n```")).contains("|---|--:|"));
    fuzz::markdown(&format!("{table}\n").repeat(80));
    fuzz::markdown(&format!("{table}{}", "é".repeat(600)));
}

#[test]
fn what_only_looks_like_markdown_stays() {
    let long = format!("`{}", "é".repeat(600));
    for answer in [
        "2 * 3 * 4",
        "*.rs and *.py",
        "src/**/*.rs",
        "a*b*c",
        "char *p, *q; def f(*args, **kwargs)",
        "| not\n| a table",
        "|x| is 1",
        "#1 is `open\nand` **not",
        "-1",
        "* * *",
        "    x = a *b* c",
        &long,
    ] {
        assert_eq!(shown(answer), answer);
    }
}

#[test]
fn with_no_colour_or_no_terminal_markdown_stays() {
    let mut plain = conversation([say("# **a**")]);
    plain.variables.push(("NO_COLOR", "1"));
    for plan in [plain, Plan::print().model([say("# **a**")])] {
        assert_eq!(plan.run().stdout, "# **a**\n");
    }
}

#[test]
fn the_todo_list_and_background_tasks_are_shown() {
    let todo = |content, status| json!({"content": content, "status": status, "activeForm": "f"});
    let todos = [
        todo("one", "completed"),
        todo("two", "in_progress"),
        todo("three", "pending"),
    ];
    let run = conversation([
        call("TodoWrite", json!({"todos": todos})),
        call(
            "Bash",
            json!({"command": "sleep 1", "run_in_background": true}),
        ),
        say("done"),
    ])
    .run();
    for words in [
        "[x] one",
        "[>] two",
        "[ ] three",
        "in the background: sleep 1",
        "a background task ",
    ] {
        assert!(
            run.stderr.contains(words),
            "{words} is not in {}",
            run.stderr
        );
    }
}

#[test]
fn a_question_is_shown_without_its_call() {
    let question = json!({"question": "Tea?", "options": [{"label": "yes"}]});
    let run = conversation([call("AskUserQuestion", json!({"questions": [question]}))]).run();
    assert!(run.stdout.contains("Tea?") && !run.stderr.contains("options"));
}

#[test]
fn any_mix_of_marks_and_rows_keeps_its_letters() {
    let long = "é".repeat(250);
    let pieces = [
        "\n|",
        "\n|-|-|\n|",
        "|",
        "\\|",
        "\n",
        "\n```",
        "*",
        "**",
        "`",
        " ",
        "-",
        "a",
        "漢",
        &long,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let answer: String = (0..random.usize(..30))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        fuzz::markdown(&answer);
    }
}
