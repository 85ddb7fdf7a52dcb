//! Where each provider sends a request, and with what. No other test may reach these addresses.

use super::*;
use crate::io::{Http, Op};
use crate::lookup::Suspend;

/// `variables` is `NAME=value`, with spaces between.
fn resolve(name: &str, variables: &str, entry: Value) -> Result<(Endpoint, Environment), String> {
    let pairs = variables
        .split_whitespace()
        .filter_map(|it| it.split_once('='));
    let environment = Environment::new("/", 0, pairs.map(|(name, it)| (name.into(), it.into())));
    let setup = Setup {
        results: &Results::default(),
        environment: &environment,
        named: &BTreeMap::deserialize(json!({name: entry})).unwrap(),
        key_helper: None,
    };
    match Endpoint::new(name, setup) {
        Ok(endpoint) => Ok((endpoint, environment)),
        Err(Suspend::Fail(error)) => Err(error.message),
        Err(Suspend::Need(op)) => panic!("{op:?}"),
    }
}

fn url(name: &str, variables: &str) -> String {
    let endpoint = resolve(name, variables, json!({})).map(|it| it.0);
    endpoint.map_or_else(|why| why, |it| it.shown_url(it.api, "m@1/${A}"))
}

fn request(name: &str, variables: &str, entry: Value) -> Http {
    let (endpoint, _) = resolve(name, variables, entry).unwrap();
    let op = endpoint.request(endpoint.api, "m", Vec::new(), &Value::Null);
    op.unwrap().http().unwrap().clone()
}

/// The headers that hold a variable.
fn keys(request: &Http) -> Vec<String> {
    let lines = request
        .headers
        .iter()
        .map(|(name, it)| format!("{name}: {}", it.as_str()));
    lines.filter(|line| line.contains('$')).collect()
}

#[test]
fn each_default_address_is_the_vendors() {
    let set = "AWS_REGION=eu-west-1 ANTHROPIC_FOUNDRY_RESOURCE=r \
        AZURE_OPENAI_ENDPOINT=https://r.openai.azure.com/";
    for (name, expected) in [
        ("anthropic", "api.anthropic.com/v1/messages"),
        ("openai", "api.openai.com/v1/responses"),
        ("openai-chat", "api.openai.com/v1/chat/completions"),
        (
            "bedrock",
            "bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1/messages",
        ),
        (
            "mantle",
            "bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages",
        ),
        ("foundry", "r.services.ai.azure.com/anthropic/v1/messages"),
        ("azure", "r.openai.azure.com/openai/v1/responses"),
        (
            "gemini",
            "generativelanguage.googleapis.com/v1beta/openai/chat/completions",
        ),
        ("openrouter", "openrouter.ai/api/v1/chat/completions"),
    ] {
        assert_eq!(url(name, set), format!("https://{expected}"));
    }
    for (region, host) in [
        ("global", "aiplatform"),
        ("eu", "aiplatform.eu.rep"),
        ("us-east5", "us-east5-aiplatform"),
    ] {
        assert_eq!(
            url(
                "vertex",
                &format!("CLOUD_ML_REGION={region} ANTHROPIC_VERTEX_PROJECT_ID=p")
            ),
            format!(
                "https://{host}.googleapis.com/v1/projects/p/locations/{region}/publishers/\
                anthropic/models/m@1%2F%24%7BA%7D:streamRawPredict"
            )
        );
    }
}

#[test]
fn openai_speaks_responses_only_at_its_own_hosts_and_azures() {
    for (base, path) in [
        ("https://eu.api.openai.com", "/v1/responses"),
        ("https://r.openai.azure.com/openai/v1", "/responses"),
        ("https://api.groq.com/openai/v1", "/chat/completions"),
        ("https://api.openai.com.example/v1", "/chat/completions"),
    ] {
        assert_eq!(
            url("openai", &format!("OPENAI_BASE_URL={base}")),
            format!("{base}{path}")
        );
    }
}

#[test]
fn a_path_that_the_base_already_has_is_not_doubled() {
    assert_eq!(
        url("anthropic", "ANTHROPIC_BASE_URL=http://v1/v1/"),
        "http://v1/v1/messages"
    );
    for given in ["", "/openai", "/openai/v1/"] {
        let url = url("azure", &format!("AZURE_OPENAI_ENDPOINT=http://box{given}"));
        assert_eq!(url, "http://box/openai/v1/responses");
    }
}

#[test]
fn what_is_missing_or_wrong_is_named() {
    for (name, variables, named) in [
        ("bedrock", "", "AWS_REGION"),
        (
            "bedrock",
            "AWS_DEFAULT_REGION=other.example/",
            "AWS_DEFAULT_REGION",
        ),
        (
            "mantle",
            "AWS_REGION=r CLAUDE_CODE_SKIP_BEDROCK_AUTH=1",
            "MANTLE_BASE_URL",
        ),
        ("vertex", "", "CLOUD_ML_REGION"),
        (
            "vertex",
            "CLOUD_ML_REGION=us",
            "ANTHROPIC_VERTEX_PROJECT_ID",
        ),
        ("foundry", "", "ANTHROPIC_FOUNDRY_RESOURCE"),
        ("azure", "", "AZURE_OPENAI_ENDPOINT"),
    ] {
        assert!(url(name, variables).contains(named), "{name} {variables}");
    }
}

#[test]
fn a_key_goes_to_its_own_vendor_and_never_to_an_address_in_the_settings() {
    let every_key: String = key_variables().map(|it| format!("{it}=k ")).collect();
    let set = every_key
        + "AWS_REGION=r CLOUD_ML_REGION=r ANTHROPIC_VERTEX_PROJECT_ID=p ANTHROPIC_CUSTOM_HEADERS=a:b \
        ANTHROPIC_FOUNDRY_RESOURCE=r AZURE_OPENAI_ENDPOINT=http://box";
    for builtin in PROVIDERS {
        let own = request(builtin.name, &set, json!({}));
        let first = builtin.vendor.keys.iter().take(1);
        let sent = first.map(|it| {
            format!(
                "{}: {}${{{}}}",
                it.header.name, it.header.prefix, it.variable
            )
        });
        assert_eq!(keys(&own), Vec::from_iter(sent));
        assert_eq!(own.headers_variable.is_some(), builtin.vendor.serves_claude);
        for elsewhere in [
            "https://lab/v1",
            "https://lab#.api.openai.com",
            "http://api.openai.com",
        ] {
            let lab = request(
                "lab",
                &set,
                json!({"api": builtin.name, "baseUrl": elsewhere}),
            );
            assert!(keys(&lab).is_empty() && lab.headers_variable.is_none());
        }
    }
}

#[test]
fn access_keys_sign_unless_a_gateway_does() {
    let set = "AWS_REGION=r AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b ANTHROPIC_AUTH_TOKEN=t";
    let (endpoint, _) = resolve("mantle", set, json!({})).unwrap();
    let op = endpoint.request(endpoint.api, "m", Vec::new(), &Value::Null);
    assert!(
        matches!(op, Ok(Op::SignedHttp(it)) if it.service == "bedrock-mantle" && it.token.is_none())
    );
    let set =
        format!("{set} CLAUDE_CODE_SKIP_BEDROCK_AUTH=1 ANTHROPIC_BEDROCK_BASE_URL=http://box");
    let sent = keys(&request("bedrock", &set, json!({})));
    assert_eq!(sent, ["authorization: Bearer ${ANTHROPIC_AUTH_TOKEN}"]);
}

#[test]
fn a_model_is_sent_as_its_provider_spells_it() {
    for (name, region, named, sent) in [
        ("anthropic", "", "sonnet[1m]", "claude-sonnet-5-6"),
        ("anthropic", "", "fable", "pinned"),
        ("openai", "", "opus", "opus"),
        ("mantle", "r", "opus", "anthropic.claude-opus-5-6"),
        (
            "bedrock",
            "eu-west-1",
            "opus",
            "eu.anthropic.claude-opus-5-6",
        ),
        (
            "bedrock",
            "ap-south-1",
            "claude-opus-9",
            "global.anthropic.claude-opus-9",
        ),
        (
            "bedrock",
            "us-east-1",
            "claude-haiku-4-5-20251001",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
        ),
        (
            "bedrock",
            "us-east-1",
            "arn:aws:bedrock:a/b",
            "arn:aws:bedrock:a/b",
        ),
    ] {
        let set = format!("AWS_REGION={region} ANTHROPIC_DEFAULT_FABLE_MODEL=pinned[1m]");
        let (endpoint, environment) = resolve(name, &set, json!({})).unwrap();
        assert_eq!(endpoint.model_id(named, &environment), sent);
    }
}

#[test]
fn the_core_sees_each_vendors_address_and_switches_and_none_of_its_keys() {
    let is_readable = |name: &str| {
        let environment = Environment::new("/", 0, [(name.into(), "x".into())]);
        environment.value(name).is_some()
    };
    for Builtin { vendor, .. } in PROVIDERS {
        assert!(
            vendor
                .base_url_variable
                .into_iter()
                .chain(vendor.gateway_switch)
                .all(is_readable)
        );
        assert!(!matches!(vendor.chosen, Chosen::BySwitch(it) if !is_readable(it)));
        assert!(!vendor.keys.iter().any(|key| is_readable(key.variable)));
    }
    assert!(!is_readable(anthropic::CUSTOM_HEADERS));
}
