//! The clouds, key commands and model names, with real files and programs. Every base URL here is
//! the loopback model's.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use bingo_proptests::model::{Api, call, refuse, say};
use serde_json::{Value, json};

use crate::workbench::{BYPASS, Done, KEY, Workbench};

const BEDROCK: &str = "CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BEDROCK_BASE_URL=$ANTHROPIC_BASE_URL";

/// Runs `bingo -p go` with stand-ins for the clouds' programs, which print `printed` and count
/// their runs in `$N`.
fn ask(bench: &Workbench, printed: &str, variables: &str, flags: &str) -> Done {
    for name in ["aws", "gcloud"] {
        let script = format!("#!/bin/sh\necho >> ~/runs; N=$(wc -l < ~/runs)\n{printed}\n");
        let path = bench.file(&format!("../home/bin/{name}"), script);
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    bench.sh(&format!("PATH=~/bin:$PATH {variables} bingo -p go {flags}"))
}

fn settings(bench: &Workbench, settings: Value) {
    bench.file("../home/.config/bingo/settings.json", settings.to_string());
}

fn last_head(bench: &Workbench) -> String {
    bench.model.state().heads.last().unwrap().clone()
}

fn last_model(bench: &Workbench) -> Value {
    bench.model.state().requests.last().unwrap().json["model"].clone()
}

#[test]
fn a_switch_takes_anthropics_place_even_in_a_resumed_session_unless_the_flag_names_it() {
    let bench = Workbench::new();
    bench.ask(&[]).says("ok");
    let set = format!("{BEDROCK} AWS_REGION=eu-west-1 AWS_BEARER_TOKEN_BEDROCK=cloud-key");
    ask(&bench, "exit 1", &set, "--continue").says("ok");
    let head = last_head(&bench);
    assert!(head.contains("/anthropic/v1/messages") && head.contains("Bearer cloud-key"));
    assert!(!head.contains(KEY) && last_model(&bench) == "eu.anthropic.claude-opus-5-5");
    ask(&bench, "exit 1", &set, "--provider anthropic").says("ok");
    assert!(last_head(&bench).contains(KEY));
    ask(&bench, "exit 1", "CLAUDE_CODE_USE_VERTEX=maybe", "").fails("INVALID_INPUT", "1 or 0");
}

#[test]
fn an_aws_profile_is_read_as_people_save_it_and_its_keys_stay_off_the_tape() {
    let bench = Workbench::new();
    bench.file(
        "../home/.aws/config",
        "\u{feff}# mine\r\n[profile  \"work\"]\r\ns3 =\r\n  region = nested\r\nregion=us-west-2 \r\n",
    );
    bench.file(
        "../home/.aws/credentials",
        "[default]\naws_access_key_id = OTHER\n\n[work]\n  AWS_ACCESS_KEY_ID = AKID\n  \
        aws_secret_access_key = hidden/a+b\n  aws_session_token = hidden==\n",
    );
    let set = format!("{BEDROCK} AWS_PROFILE=work");
    ask(&bench, "exit 1", &set, "--record tape").says("ok");
    let head = last_head(&bench);
    assert!(
        head.contains("Credential=AKID/") && head.contains("/us-west-2/bedrock/"),
        "{head}"
    );
    assert!(
        head.contains("x-amz-security-token: hidden==") && !bench.read("tape").contains("hidden")
    );
    bench.bingo(&["replay", "tape"]).says("ok");
}

#[test]
fn a_profile_is_read_again_after_a_403() {
    let bench = Workbench::new();
    let keys = "[default]\naws_access_key_id = OLD\naws_secret_access_key = hidden\n";
    bench.file("../home/.aws/credentials", keys);
    bench.file(
        "../home/.aws/config",
        "[profile default]\nregion = eu-west-1",
    );
    let refresh = json!({"command": "sed -i s/OLD/NEW/ ~/.aws/credentials"});
    bench.script([call("Bash", refresh), refuse(403, "expired")]);
    ask(&bench, "exit 1", BEDROCK, BYPASS).says("ok");
    assert!(last_head(&bench).contains("Credential=NEW/"));
}

#[test]
fn the_aws_program_runs_again_after_a_403() {
    let bench = Workbench::new();
    let set = format!("{BEDROCK} AWS_REGION=us-east-1");
    bench.script([refuse(403, "expired")]);
    let printed = r#"echo "{\"AccessKeyId\": \"ID$N\", \"SecretAccessKey\": \"s\"}""#;
    ask(&bench, printed, &set, "").says("ok");
    assert!(last_head(&bench).contains("Credential=ID2/"));
    ask(&bench, "echo {}", &set, "").fails("AUTH_REQUIRED", "AWS_ACCESS_KEY_ID");
}

#[test]
fn vertex_has_the_model_in_the_path_and_a_token_from_gcloud() {
    let bench = Workbench::new();
    let set = "CLAUDE_CODE_USE_VERTEX=1 ANTHROPIC_VERTEX_BASE_URL=$ANTHROPIC_BASE_URL/v1 \
        CLOUD_ML_REGION=eu ANTHROPIC_VERTEX_PROJECT_ID=p";
    ask(&bench, "echo token-$N", set, "--model haiku").says("ok");
    let head = last_head(&bench);
    assert!(
        head.contains("/models/claude-haiku-5-5:streamRawPredict")
            && head.contains("Bearer token-1")
    );
    assert!(last_model(&bench).is_null());
}

#[test]
fn a_helpers_key_is_kept_nowhere() {
    let bench = Workbench::new();
    let ask = |flags: &str| bench.sh(&format!("unset ANTHROPIC_API_KEY; bingo -p go {flags}"));
    settings(
        &bench,
        json!({"apiKeyHelper": "sleep 99 & k=minted; echo ${k:-other}-key"}),
    );
    bench.script(vec![refuse(401, "minted-key is wrong"); 2]);
    let done = ask("--debug --record tape");
    done.fails("AUTH_REQUIRED", "apiKeyHelper");
    assert!(last_head(&bench).contains("x-api-key: minted-key"));
    assert!(!done.err.contains("minted") && bench.sh("grep -r minted tape ~/.local").code == 1);

    settings(
        &bench,
        json!({"apiKeyHelper": "set -x; echo minted-key; exit 3"}),
    );
    let done = ask("");
    done.fails("AUTH_REQUIRED", "exited with 3");
    assert!(!done.err.contains("minted"));
    settings(&bench, json!({"apiKeyHelper": "echo minted-key )"}));
    let done = ask("");
    done.fails("AUTH_REQUIRED", "syntax error");
    assert!(!done.err.contains("minted"));
}

#[test]
fn custom_headers_go_to_claudes_providers_and_to_no_command() {
    let bench = Workbench::new();
    let set = "ANTHROPIC_CUSTOM_HEADERS=$'x-team: red\\r\\n\\nX-Trace: a:b' GEMINI_API_KEY=g";
    bench.script([call("Bash", json!({"command": "env"}))]);
    ask(&bench, "", set, BYPASS).says("ok");
    assert!(last_head(&bench).contains("x-team: red\nx-trace: a:b"));
    assert!(!bench.told()[0].text.contains("x-team") && !bench.told()[0].text.contains("GEMINI"));
    ask(&bench, "", set, "--provider openai").says("ok");
    assert!(!last_head(&bench).contains("x-team"));
}

#[test]
fn an_alias_counts_wherever_a_model_is_named() {
    let bench = Workbench::new();
    settings(&bench, json!({"model": "fable"}));
    for (variables, flags, sent) in [
        ("", "", "claude-fable-5-2"),
        (
            "ANTHROPIC_MODEL=sonnet ANTHROPIC_DEFAULT_SONNET_MODEL=pin",
            "",
            "pin",
        ),
        (
            "ANTHROPIC_MODEL=sonnet",
            "--model 'opus[1m]'",
            "claude-opus-5-6",
        ),
        ("ANTHROPIC_MODEL=sonnet", "--provider openai", "fable"),
    ] {
        ask(&bench, "", variables, flags).says("ok");
        assert_eq!(last_model(&bench), sent);
    }
    bench.script([refuse(529, "Overloaded")]);
    bench
        .ask(&["--fallback-model=haiku", "--max-retries=0"])
        .says("ok");
    assert_eq!(last_model(&bench), "claude-haiku-5-5");
}

#[test]
fn openai_moves_to_responses_when_it_is_told_to() {
    let bench = Workbench::new();
    let steps = [
        refuse(400, "use /v1/responses"),
        call("Glob", json!({"pattern": "*"})),
        say("a"),
    ];
    bench.script(steps).ask(&["--provider", "openai"]).says("a");
    let apis = Vec::from_iter(bench.model.state().requests.iter().map(|it| it.api));
    assert_eq!(apis, [Api::Chat, Api::Responses, Api::Responses]);
}
