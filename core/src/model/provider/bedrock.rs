//! Claude on Amazon Bedrock, by the two routes that speak the Messages API as it is.
//!
//! Without a Bedrock key, requests are signed. Access keys come from the environment or a profile,
//! and any other way of logging in is left to the `aws` program.

use super::credentials::{AWS_FIELDS, Credentials, KeyProgram};
use super::vendor::{Address, BEARER, Chosen, USUAL, Vendor, host_label, key};
use super::{Builtin, Setup};
use crate::frame::Error;
use crate::io::{FailureKind, KeyFile, Op, Returned};
use crate::lookup::Suspend;
use crate::model::{api, catalog};
use crate::prelude::*;
use crate::util::path;

/// Each in the order of [`AWS_FIELDS`].
const VARIABLES: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];
const IN_PROFILE: [&str; 3] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_session_token",
];
const GATEWAY: &str = "CLAUDE_CODE_SKIP_BEDROCK_AUTH";

const BEDROCK: Vendor = Vendor {
    chosen: Chosen::BySwitch("CLAUDE_CODE_USE_BEDROCK"),
    base_url_variable: Some("ANTHROPIC_BEDROCK_BASE_URL"),
    locate: |setup| {
        let region = region(setup)?;
        Ok(Address {
            base_url: Some(format!("https://bedrock-runtime.{region}.amazonaws.com")),
            path: "/anthropic".into(),
            aws_service: Some("bedrock"),
            region,
            ..Address::default()
        })
    },
    hosts: &[".vpce.amazonaws.com"],
    keys: &[key("AWS_BEARER_TOKEN_BEDROCK", BEARER)],
    log_in: Some(log_in),
    signs: true,
    gateway_switch: Some(GATEWAY),
    default_model: Some("opus"),
    serves_claude: true,
    model_id: inference_profile,
    ..USUAL
};

pub(super) const RUNTIME: Builtin = Builtin {
    name: "bedrock",
    label: "Amazon Bedrock",
    vendor: &BEDROCK,
    api: |_| &api::anthropic::API,
    next_api: None,
};

pub(super) const MANTLE: Builtin = Builtin {
    name: "mantle",
    label: "Amazon Bedrock Mantle",
    vendor: &Vendor {
        chosen: Chosen::BySwitch("CLAUDE_CODE_USE_MANTLE"),
        base_url_variable: Some("ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
        locate: |setup| {
            let region = region(setup)?;
            Ok(Address {
                base_url: Some(format!("https://bedrock-mantle.{region}.api.aws/anthropic")),
                aws_service: Some("bedrock-mantle"),
                region,
                ..Address::default()
            })
        },
        model_id: |model, _| match model.starts_with("claude-") {
            true => format!("anthropic.{model}"),
            false => model.into(),
        },
        ..BEDROCK
    },
    ..RUNTIME
};

/// Keeps a bare id within the region's geography, where there is a profile for that.
fn inference_profile(model: &str, region: &str) -> String {
    if !model.starts_with("claude-") {
        return model.into();
    }
    let geography = match region.split_once('-') {
        Some(("us", rest)) if rest.starts_with("gov-") => "us-gov",
        Some((geography @ ("us" | "eu"), _)) => geography,
        _ => "global",
    };
    // An older id needs its date and version, of which the user may have given the first.
    let spec = catalog::find(model);
    let whole = format!("{}{}", spec.id, spec.bedrock_version);
    let model = if whole.starts_with(model) && model.len() >= spec.id.len() {
        &whole
    } else {
        model
    };
    format!("{geography}.anthropic.{model}")
}

fn region(setup: Setup) -> Result<String, Suspend> {
    for variable in ["AWS_REGION", "AWS_DEFAULT_REGION"] {
        if let Some(region) = setup.environment.value(variable) {
            return Ok(host_label(region, variable)?.into());
        }
    }
    for (file, section) in profile(setup)? {
        if let Some(region) = section["region"].as_str() {
            return Ok(host_label(region, &format!("the region in {}", file.path))?.into());
        }
    }
    // A gateway signs for a region of its own.
    if setup.environment.is_on(GATEWAY)? {
        return Ok(String::new());
    }
    Err(Error::invalid("Bedrock needs a region: set AWS_REGION").into())
}

fn log_in(setup: Setup) -> Result<Credentials, Suspend> {
    let in_environment = |name| {
        setup
            .environment
            .is_set(name)
            .then(|| format!("${{{name}}}"))
    };
    if let parts @ [Some(_), Some(_), _] = VARIABLES.map(in_environment) {
        return Ok(Credentials::Aws(
            AWS_FIELDS.into_iter().zip(parts).collect(),
        ));
    }
    let sections = profile(setup)?;
    // The keys of a profile that names a role are only for assuming it.
    let has_role = sections.iter().any(|(_, it)| !it["role_arn"].is_null());
    let has_keys = |section: &Value| IN_PROFILE[..2].iter().all(|it| section[it].is_string());
    if let Some((file, _)) = sections
        .into_iter()
        .find(|(_, it)| !has_role && has_keys(it))
    {
        return Ok(Credentials::Program(KeyProgram::of_file(file, &IN_PROFILE)));
    }
    let line = "aws configure export-credentials --format process";
    let advice = "Set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
        log in to the profile that AWS_PROFILE names";
    Ok(Credentials::Program(KeyProgram::of_cloud(
        line,
        &AWS_FIELDS,
        advice,
    )))
}

/// The profile's section in each of AWS's two files that exists, with how it was read.
fn profile<'a>(setup: Setup<'a>) -> Result<Vec<(KeyFile, &'a Value)>, Suspend> {
    let environment = setup.environment;
    let name = environment
        .value("AWS_PROFILE")
        .map_or("default", str::trim);
    let mut in_config = vec![format!("profile {name}")];
    in_config.extend((name == "default").then(|| name.into()));
    let mut sections = Vec::new();
    for (variable, usual, headings) in [
        (
            "AWS_SHARED_CREDENTIALS_FILE",
            "~/.aws/credentials",
            vec![name.into()],
        ),
        ("AWS_CONFIG_FILE", "~/.aws/config", in_config),
    ] {
        let Some(written) = environment
            .value(variable)
            .or(environment.home().and(Some(usual)))
        else {
            continue;
        };
        let file = path::absolute(&environment.cwd, environment.home(), written);
        let read = KeyFile {
            path: file.clone(),
            sections: headings,
            public: ["region", "role_arn"].map(String::from).into(),
            secret: IN_PROFILE.map(String::from).into(),
        };
        match setup.results.ask(Op::ReadKeyFile(read.clone()))? {
            Ok(Returned::Document { value, .. }) => sections.push((read, value)),
            Err(failure)
                if !failure.is_absence()
                    && failure.kind != FailureKind::Unsupported
                    && file != "/dev/null" =>
            {
                return Err(Error::invalid(format!("{file}: {failure}")).into());
            }
            _ => {}
        }
    }
    Ok(sections)
}
