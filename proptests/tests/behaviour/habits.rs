//! What an imperfect model sends: loops, calls as text, thinking in tags, and paths that miss.

use bingo_core::frame::Code;
use bingo_core::script::Reply;
use bingo_proptests::Plan;
use bingo_proptests::model::{Api, Ending, Step, call, refuse, say};
use serde_json::json;

use crate::support::{bash, failure, read, sent, tool_results};

#[test]
fn a_call_that_keeps_failing_is_warned_of_and_then_ends_the_turn() {
    let steps = (0..20).flat_map(|_| [bash("touch a"), read("notes.txt")]);
    let run = Plan::print().model(steps).run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::TurnBudgetExhausted), 19)
    );
    let is_warned = |at: usize| run.requests[at].user.contains("repeating yourself");
    assert!(!is_warned(4) && is_warned(5));
    assert_eq!(Plan::print().run_on(run.disk).code, Some(0));
}

#[test]
fn a_failure_after_a_change_is_no_loop() {
    let steps = (0..12).flat_map(|_| [bash("touch a"), read("absent")]);
    let run = Plan::print().bypassing().model(steps).run();
    assert!(run.code == Some(0) && !sent(&run).contains("repeating"));
}

#[test]
fn a_call_in_text_is_no_answer_on_chat_completions() {
    let text = r#"{"name": "read", "arguments": {}}"#;
    let on = |api, times| Plan::print().on(api).model(vec![say(text); times]).run();
    assert_eq!(on(Api::Chat, 2).stdout, "answer 3\n");
    assert_eq!(failure(&on(Api::Chat, 3)), Some(Code::ToolFailed));
    assert_eq!(on(Api::Anthropic, 1).stdout.trim(), text);
}

#[test]
fn thinking_in_tags_is_no_part_of_the_answer_and_goes_back_after_a_resume() {
    for text in ["<think>a</think> b", "a\n</think>\nb"] {
        let first = Plan::print().on(Api::Chat).model([say(text)]).run();
        assert_eq!(first.stdout, "b\n");
        let next = Plan::print().on(Api::Chat).run_on(first.disk);
        assert_eq!(next.requests[0].assistant.trim_end(), text);
    }
}

#[test]
fn a_missing_file_names_its_neighbour_unless_a_rule_hides_that() {
    let edit = call(
        "Edit",
        json!({"file_path": "notes.md", "old_string": "a", "new_string": ""}),
    );
    let plan = Plan::print().bypassing().model([read("ntoes.txt"), edit]);
    assert!(
        tool_results(&plan.run())
            .iter()
            .all(|it| it.contains("mean notes.txt"))
    );
    let hidden = plan.with(|options| options.disallowed_tools = vec!["Read(notes.txt)".into()]);
    assert!(!tool_results(&hidden.run()).concat().contains("notes.txt"));
}

#[test]
fn a_name_with_another_kind_of_space_is_read_through_the_gate() {
    let plan = Plan::print().model([read("media/a b.pdf")]);
    assert!(
        plan.run().requests[1]
            .json
            .to_string()
            .contains("application/pdf")
    );
    let denying =
        plan.with(|options| options.disallowed_tools = vec!["Read(a\u{202f}b.pdf)".into()]);
    assert!(
        !denying.run().requests[1]
            .json
            .to_string()
            .contains("application/pdf")
    );
}

#[test]
fn a_pdf_goes_to_the_apis_that_read_one_until_it_is_refused() {
    for (api, word) in Api::ALL
        .into_iter()
        .zip(["\"document\"", "pdftotext", "\"input_file\""])
    {
        let steps = [
            read("media/a\u{202f}b.pdf"),
            refuse(400, "The PDF specified was not valid"),
        ];
        let run = Plan::print().on(api).model(steps).run();
        assert!(run.requests[1].json.to_string().contains(word));
        assert!(run.code == Some(0) && tool_results(&run)[0].contains("left out"));
    }
}

#[test]
fn a_miss_quotes_no_file_that_may_not_be_read() {
    let edit = json!({"file_path": "notes.txt", "old_string": "plain wards", "new_string": ""});
    let plan = Plan::print().bypassing().model([call("Edit", edit)]);
    assert!(tool_results(&plan.run())[0].ends_with("1\tplain words"));
    let denying = plan.with(|options| options.disallowed_tools = vec!["Read".into()]);
    assert!(!tool_results(&denying.run())[0].contains("words"));
}

#[test]
fn the_task_and_the_todo_list_outlive_two_compactions() {
    let todos = json!({"todos": [{"content": "say \"hi\"", "status": "pending"}]});
    let mut first = Plan::print().model([call("TodoWrite", todos)]);
    first.run.prompt = Some("the task".into());
    let large = Reply::default().call("Read", json!({"file_path": "notes.txt"}));
    let large = Step::Reply(large, Ending::Large(900_000));
    let steps = [
        large.clone(),
        say("summary 1"),
        read("notes.txt"),
        large,
        say("summary 2"),
    ];
    let sent = sent(&Plan::print().model(steps).run_on(first.run().disk));
    assert!(
        sent.contains("summary 2") && sent.contains("the task"),
        "{sent}"
    );
    assert!(sent.contains("[pending] say \"hi\""), "{sent}");
}

#[test]
fn the_tools_follow_a_change_of_model() {
    let first = Plan::print().run();
    let next = Plan::print()
        .on(Api::Chat)
        .with(|it| it.model = Some("gpt-5".into()));
    let tools = next.run_on(first.disk).requests.remove(0).tools;
    assert!(tools.contains(&"apply_patch".into()) && !tools.contains(&"WebSearch".into()));
}
