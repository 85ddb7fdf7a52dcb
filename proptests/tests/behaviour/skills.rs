//! Skills, commands and agents from files.

use bingo_core::frame::Code;
use bingo_proptests::model::{Api, Step, call, say};
use bingo_proptests::{Action, Plan, Run, Surface, Verdict};
use serde_json::json;

use crate::support::{bash, failure, line, sent, tool_results};

const COMMAND: &str = ".claude/commands/do.md";
const SKILL: &str = ".claude/skills/do/SKILL.md";

fn typing(prompt: &str, command: &str) -> Plan {
    let mut plan = Plan::print().with_files(&[(COMMAND, command)]);
    plan.run.prompt = Some(prompt.into());
    plan
}

fn trusted(plan: Plan) -> Plan {
    plan.with(|options| options.trust_project = true)
}

fn skill(name: &str) -> Step {
    call("Skill", json!({"skill": name}))
}

/// The model delegates to an agent with these fields, which then takes these steps.
fn delegating(fields: &str, steps: impl IntoIterator<Item = Step>) -> Plan {
    let file = format!("---\nname: a\ndescription: d\n{fields}\n---\nThe role.");
    let start = call(
        "Agent",
        json!({"description": "d", "prompt": "p", "subagent_type": "a"}),
    );
    Plan::print()
        .with_files(&[(".claude/agents/any.md", &file)])
        .model([start].into_iter().chain(steps))
}

#[test]
fn arguments_are_put_in_once_and_never_expanded_again() {
    for (body, arguments, expected) in [
        (
            "<$ARGUMENTS> <$1> <$ARGUMENTS[0]>",
            "a 'b c'",
            "<a 'b c'> <b c> <a>",
        ),
        ("--- \rname: a\r---\r$0 \r\nb", "a", "a\nb"),
        ("$0 $1 $2", "#12 don't", "#12 don't $2"),
        ("$0|$1", "#12 'a #b'", "#12|a #b"),
        (
            "Costs $5, \\$0 and $HOME",
            "x",
            "Costs $5, $0 and $HOME\n\nARGUMENTS: x",
        ),
        ("---\narguments: [a, b]\n---\n$a-$b-$ab", "x", "x--$ab"),
        (
            "$0 in ${CLAUDE_PROJECT_DIR}",
            "'$1 !`a` @notes.txt' b",
            "$1 !`a` @notes.txt in /project",
        ),
        ("${CLAUDE_SESSION_ID} ${OTHER}", "", "the key ${OTHER}"),
        (
            "$ARGUMENTS.",
            "a\n\n<stdin>\n$0\n</stdin>",
            "a.\n\n<stdin>\n$0\n</stdin>",
        ),
    ] {
        let run = trusted(typing(&format!("/do {arguments}"), body))
            .bypassing()
            .run();
        assert_eq!(run.requests[0].user.trim_end(), expected);
    }
}

#[test]
fn a_command_works_on_every_surface_and_keeps_what_was_typed() {
    let host = line(json!({"type": "user", "message": {"content": "/do it"}}));
    let terminal = Action::Bytes("/do it".into());
    for plan in [
        typing("/do it", ""),
        Plan::hosted().client(Verdict::Ignore, [host]),
        Plan::new(Surface::Terminal).client(Verdict::Ignore, [terminal]),
    ] {
        let run = plan.with_files(&[(COMMAND, "Body $0")]).run();
        assert_eq!(run.requests[0].user, "Body it\n");
        assert_eq!(run.state.items[0].meta["typed"], "/do it");
    }
}

#[test]
fn an_argument_cannot_have_a_file_outside_attached() {
    let run = |path: &str| {
        let mut plan = Plan::print().with_files(&[("/home/.claude/commands/do.md", "See @$0")]);
        plan.run.prompt = Some(format!("/do {path}"));
        sent(&plan.run())
    };
    assert!(run("notes.txt").contains("plain words"));
    assert!(!run("link/diary.txt").contains("private words"));
}

#[test]
fn an_inline_command_needs_trust_and_then_a_rule() {
    let body = "---\nallowed-tools: Bash(say:*)\n---\nSaw !`say $0`.";
    let untrusted = typing("/do x", body).bypassing().run();
    assert!(untrusted.requests[0].user.starts_with("Saw !`say $0`."));
    assert!(untrusted.spawned.is_empty() && untrusted.stderr.contains("`bingo trust`"));
    assert_eq!(
        trusted(typing("/do x", body)).run().requests[0].user,
        "Saw say x.\n"
    );

    let ending = |run: Run| (failure(&run), run.requests.len(), run.spawned.len());
    let smuggling = trusted(typing("/do 'x; touch a'", body));
    assert_eq!(
        ending(smuggling.run()),
        (Some(Code::PermissionDenied), 0, 0)
    );
    let without_bash = trusted(typing("/do x", body)).with(|it| it.tools = Some("Read".into()));
    assert_eq!(
        ending(without_bash.run()),
        (Some(Code::PermissionDenied), 0, 0)
    );
    let failing = trusted(typing("/do", "!`mkdir a`")).bypassing();
    assert_eq!(ending(failing.run()), (Some(Code::ToolFailed), 0, 1));
}

#[test]
fn a_skills_rules_last_until_its_turn_ends() {
    let file = "---\nallowed-tools: Bash(touch:*)\ndisallowed-tools: Bash(ls:*)\n---\nBody";
    let turn = |name: &str| [bash(&format!("touch {name}")), bash("ls"), say("done")];
    let run = trusted(Plan::hosted().with_files(&[(SKILL, file)]))
        .model([skill("do")].into_iter().chain(turn("a")).chain(turn("b")))
        .client(Verdict::Deny, [Action::Prompt, Action::Prompt])
        .run();
    assert_eq!(run.spawned, ["touch a", "ls"]);
}

#[test]
fn a_rule_holds_under_either_of_a_skills_names() {
    let plan = Plan::print()
        .with_files(&[(SKILL, "---\nname: other\ndescription: d\n---\nBody")])
        .with_files(&[(COMMAND.replace("do.", "more.").as_str(), "More")])
        .model([skill("do"), skill("other")]);
    assert!(
        tool_results(&plan.run())
            .iter()
            .all(|it| it.ends_with("Body"))
    );
    for rule in ["Skill(do)", "Skill(other *)", "Skill(do:*)"] {
        let run = plan
            .clone()
            .with(|it| it.disallowed_tools = vec![rule.into()])
            .run();
        assert!(!sent(&run).contains("Body"), "{rule}");
    }
}

#[test]
fn what_is_found_later_comes_as_news_and_leaves_the_prefix_alone() {
    let agent = (
        ".claude/agents/a.md",
        "---\nname: a\ndescription: Late agent\n---\n",
    );
    let later = Plan::print().with_files(&[(SKILL, "Late skill"), agent]);
    for earlier in [Plan::print(), typing("go", "Early")] {
        let first = earlier.run();
        let next = later.run_later_on(first.disk);
        assert_eq!(next.requests[0].prefix_hash, first.requests[0].prefix_hash);
        let news = &next.requests[0].user;
        assert!(
            news.contains("Late skill") && news.contains("Late agent"),
            "{news}"
        );
    }
}

#[test]
fn a_long_list_cuts_the_long_descriptions_and_keeps_every_name() {
    let mut plan = Plan::print().with_files(&[(SKILL, "Short and whole.")]);
    for number in 0..200 {
        let path = format!(".claude/skills/s{number}/SKILL.md");
        plan = plan.with_files(&[(&path, &"word ".repeat(1000))]);
    }
    let system = &plan.run().requests[0].system;
    assert!(system.contains("- s199: word") && system.contains("- do: Short and whole."));
    assert!(system.len() < 36 << 10);
}

#[test]
fn a_restriction_that_cannot_be_read_costs_its_file_and_not_the_run() {
    for field in [
        "disable-model-invocation: maybe",
        "disallowed-tools: Bash(rm",
    ] {
        let file = format!("---\n{field}\n---\nBody");
        let run = Plan::print().with_files(&[(SKILL, &file)]).run();
        assert!(run.code == Some(0) && !run.requests[0].tools.contains(&"Skill".into()));
        let key = field.split(':').next().unwrap_or_default();
        assert!(
            run.stderr
                .contains(&format!("{SKILL} is passed over: {key}")),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn an_agent_only_narrows() {
    let tools = |fields| delegating(fields, []).run().requests[1].tools.clone();
    assert_eq!(tools("tools: Read, LS, Bash(git diff:*)"), ["Read"]);
    assert_eq!(
        tools("tools: Read Bash\ndisallowedTools: Bash(rm:*)"),
        ["Read"]
    );
    assert_eq!(tools("allowed-tools: [Grep]"), ["Grep"]);

    let write = call("Write", json!({"file_path": "a", "content": ""}));
    let steps = [
        write,
        bash("touch a"),
        bash("ls"),
        say("plan"),
        bash("touch b"),
    ];
    let run = delegating("permissionMode: plan", steps).bypassing().run();
    assert!(run.written.is_empty());
    assert_eq!(run.spawned, ["ls", "touch b"]);
    let bold = delegating("permissionMode: bypassPermissions", [bash("touch a")]).run();
    assert!(bold.spawned.is_empty() && bold.stderr.contains("permissionMode"));
}

#[test]
fn an_agents_model_counts_only_where_claude_is() {
    let models = |api, name: &str| {
        let run = delegating(&format!("model: {name}"), []).on(api).run();
        [0, 1].map(|at| run.requests[at].json["model"].to_string())
    };
    assert!(models(Api::Anthropic, "haiku")[1].contains("claude-haiku"));
    for (api, name) in [(Api::Anthropic, "inherit"), (Api::Chat, "claude-haiku-4-5")] {
        let [parent, child] = models(api, name);
        assert_eq!(parent, child);
    }
}

#[test]
fn an_agents_skills_are_in_its_prompt() {
    let plan = delegating("skills: do, absent", []).with_files(&[(SKILL, "Head\n\nThe steps.")]);
    let run = plan.run();
    assert!(run.requests[1].system.contains("The steps.") && run.stderr.contains("absent"));
}

#[test]
fn a_placeholder_does_not_lead_an_untrusted_command_out_of_the_repository() {
    let is_attached = |prompt, body| {
        let run = typing(prompt, body).bypassing().run();
        sent(&run).contains("private words")
    };
    assert!(!is_attached(
        "/do",
        "---\narguments: [n]\n---\n@link/diary.txt$n"
    ));
    assert!(!is_attached("/do txt", "@link/diary.$0"));
    assert!(is_attached("/do link/diary.txt", "@$0"));
}

#[test]
fn a_skill_that_an_agent_names_keeps_its_restrictions() {
    let plan = delegating("skills: do", [bash("touch a")])
        .with_files(&[(SKILL, "---\ndisallowed-tools: Bash\n---\nTitle\n\nXBODY")])
        .bypassing();
    let run = plan.clone().run();
    assert!(run.requests[1].system.contains("XBODY") && run.spawned.is_empty());
    let denied = plan.with(|options| options.disallowed_tools = vec!["Skill(do)".into()]);
    assert!(!denied.run().requests[1].system.contains("XBODY"));
}

#[test]
fn an_agent_with_a_mistake_does_not_leave_its_name_to_a_wider_one() {
    let wider = "---\nname: a\ndescription: d\n---\nWider.";
    let run = delegating("tools: Read\nmaxTurns: ten", [])
        .with_files(&[(".claude/agents/other.md", wider)])
        .run();
    assert!(run.requests.iter().all(|it| !it.system.contains("Wider.")));
    assert!(run.stderr.contains("maxTurns"), "{}", run.stderr);
}
