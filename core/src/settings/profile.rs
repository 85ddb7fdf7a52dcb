//! What a session runs with, once flags, settings and the session's own past are reconciled.

use super::Limits;
use super::layers::{self, Setting};
use super::{Layers, Workspace};
use crate::config::{Environment, Options};
use crate::frame::{Code, Error};
use crate::hook::{self, Hook};
use crate::io::{Failure, Op, Returned, Text};
use crate::lookup::{Results, Suspend};
use crate::mcp::ServerConfig;
use crate::model::Thinking;
use crate::model::provider::{self, Endpoint, Provider, SCRIPT, Script};
use crate::permission::rule::canonical_name;
use crate::permission::rule::{Base, Rule, split_list};
use crate::permission::{Mode, Policy};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::tool::AgentDefinition;
use crate::util::path;

const PROMPT_FILE_BYTES: u64 = 4 << 20;
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

pub(crate) struct Profile {
    pub platform: String,
    pub child_env: ChildEnv,
    /// The directories that may hold instructions, outermost first.
    pub instruction_dirs: Vec<String>,
    pub choice: Choice,
    pub effort: Option<String>,
    pub thinking: Thinking,
    pub max_tokens: Option<u64>,
    pub window: Option<u64>,
    pub limits: Limits,

    pub system_prompt: Option<String>,
    /// Goes after the system prompt, whether that is bingo's or the user's.
    pub append_system_prompt: Option<String>,
    pub tool_flags: ToolFlags,
    pub schema: Option<Value>,
    pub agents: BTreeMap<String, AgentDefinition>,
    pub hooks: Vec<Hook>,
    pub servers: BTreeMap<String, ServerConfig>,
    pub notices: Vec<(&'static str, String)>,
}

/// What the flags say about tools. A reopened session keeps its list of tools whatever the settings
/// say, for the sake of the prompt cache, so only these can change it.
pub(crate) struct ToolFlags {
    /// The built-in tools that `--tools` chose.
    pub chosen: Option<Vec<String>>,
    /// The tools that `--allowed-tools` has a rule for.
    pub allowed: Vec<String>,
    /// Whether `--disallowed-tools` was given.
    pub has_denials: bool,
}

impl ToolFlags {
    fn new(options: &Options, notices: &mut Vec<(&'static str, String)>) -> ToolFlags {
        let rules = options
            .allowed_tools
            .iter()
            .flat_map(|list| split_list(list));
        ToolFlags {
            chosen: tools(options, notices),
            allowed: rules
                .filter_map(|rule| rule.split('(').next())
                .map(String::from)
                .collect(),
            has_denials: !options.disallowed_tools.is_empty(),
        }
    }
}

/// The provider and the model.
pub(crate) struct Choice {
    pub name: String,
    pub provider: Provider,
    pub model: String,
}

impl Profile {
    /// The policy comes apart, because a session changes it while it runs.
    ///
    /// `earlier` is the provider and model that a reopened session had.
    pub(crate) fn build(
        results: &Results,
        environment: &Environment,
        options: &Options,
        earlier: Option<&(String, String)>,
    ) -> Result<(Profile, Policy), Suspend> {
        let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
        let layers = Layers::gather(results, environment, options, &workspace)?;
        let mut notices = layers.notices.clone();
        let named_keys = layers
            .providers()
            .into_values()
            .filter_map(|named| named.api_key_env);
        let key_variables: Vec<String> = provider::key_variables()
            .map(String::from)
            .chain(named_keys)
            .collect();
        let (keys, env): (Vec<&Setting>, Vec<&Setting>) = layers
            .all("env/*")
            .partition(|setting| key_variables.contains(&setting.key[1]));
        for setting in keys {
            notices.push((
                "KEY_IN_SETTINGS",
                setting
                    .wrong("it is passed over; a provider's key comes from bingo's own environment")
                    .message,
            ));
        }
        if let Some(effort) = layers
            .last("effort")
            .filter(|effort| !EFFORTS.iter().any(|known| effort.value == *known))
        {
            return Err(effort
                .wrong(format!(
                    "{} is not one of {}",
                    effort.value,
                    EFFORTS.join(", ")
                ))
                .into());
        }
        let hooks = layers.all("hooks/*").map(|setting| {
            hook::parse(&setting.key[1], &setting.value).map_err(|why| setting.wrong(why))
        });
        let servers = layers.all("mcpServers/*").filter_map(|setting| {
            Some((
                setting.key[1].clone(),
                ServerConfig::deserialize(&setting.value).ok()?,
            ))
        });
        let mut policy = policy(
            results,
            environment,
            options,
            &layers,
            &workspace,
            &mut notices,
        )?;
        let mut profile = Profile {
            hooks: hooks.collect::<Result<Vec<_>, _>>()?.concat(),
            servers: servers.collect(),
            system_prompt: system_prompt(results, environment, options)?,
            append_system_prompt: options.append_system_prompt.clone(),
            tool_flags: ToolFlags::new(options, &mut notices),
            schema: options
                .json_schema
                .as_deref()
                .map(|given| schema(results, environment, given))
                .transpose()?,
            agents: options
                .agents
                .as_deref()
                .map(|given| agents(results, environment, given))
                .transpose()?
                .unwrap_or_default(),
            effort: layers.text("effort").map(String::from),
            thinking: thinking(options)?,
            max_tokens: layers.number("maxTokens"),
            window: layers.number("contextWindow"),
            limits: Limits::new(options, &layers),
            choice: choose(results, environment, options, &layers, earlier)?,
            child_env: ChildEnv {
                cwd: workspace.cwd,
                project: workspace.project,
                unset: key_variables,
                set: env
                    .iter()
                    .filter_map(|setting| {
                        Some((
                            setting.key[1].clone(),
                            Text::Template(setting.value.as_str()?.into()),
                        ))
                    })
                    .collect(),
            },
            platform: environment.platform.clone(),
            instruction_dirs: workspace.instruction_dirs,
            notices,
        };
        check_sandbox(results, &mut policy)?;
        add_server_rules(&profile.servers, &mut policy)?;
        if matches!(profile.choice.provider, Provider::Scripted(_)) {
            profile.notices.push((
                "SCRIPTED",
                format!(
                    "the replies are scripted: they come from {}, not from a model",
                    profile.choice.model
                ),
            ));
        }
        Ok((profile, policy))
    }
}

fn add_server_rules(
    servers: &BTreeMap<String, ServerConfig>,
    policy: &mut Policy,
) -> Result<(), Error> {
    let base = Base {
        directory: &policy.cwd,
        home: None,
        tools: &crate::tool::names(),
    };
    for (name, server) in servers {
        for (rules, setting) in [
            (&mut policy.deny, "always_deny"),
            (&mut policy.ask, "always_ask"),
        ] {
            for tool in server.tools_with(setting) {
                rules.push(Rule::parse(
                    &format!("mcp__{}__{tool}", crate::util::text::identifier(name)),
                    base,
                )?);
            }
        }
    }
    Ok(())
}

fn check_sandbox(results: &Results, policy: &mut Policy) -> Result<(), Suspend> {
    let Some(sandbox) = policy.sandbox() else {
        return Ok(());
    };
    let refuse = |failure: Failure| {
        Error::invalid(format!(
            "the sandbox cannot be enforced here ({failure}), so nothing was run"
        ))
    };
    results
        .ask(Op::CheckSandbox(sandbox))?
        .clone()
        .map_err(refuse)?;
    match results.ask(Op::MakeScratch)? {
        Ok(Returned::Text(scratch)) => policy.scratch = Some(scratch.clone()),
        outcome => return Err(refuse(Failure::of(outcome.clone())).into()),
    }
    Ok(())
}

fn policy(
    results: &Results,
    environment: &Environment,
    options: &Options,
    layers: &Layers,
    workspace: &Workspace,
    notices: &mut Vec<(&'static str, String)>,
) -> Result<Policy, Suspend> {
    let home = environment
        .home()
        .map(|home| results.resolve(vec![home.into()]))
        .transpose()?
        .and_then(|mut found| found.pop())
        .map(|found| found.path);
    let rules = |key: &str| {
        let listed = layers
            .all(key)
            .flat_map(|setting| setting.texts().map(move |text| (setting, text)));
        let parse = |(setting, text): (&Setting, &str)| {
            Rule::parse(
                text,
                Base {
                    directory: &setting.base,
                    home: home.as_deref(),
                    tools: &crate::tool::names(),
                },
            )
            .map_err(|error| setting.wrong(error.message))
        };
        listed.map(parse).collect::<Result<Vec<Rule>, Error>>()
    };
    let mut directories = Vec::new();
    for setting in layers.all("permissions/additionalDirectories") {
        for text in setting.texts() {
            match layers::directory(
                results,
                path::absolute(&setting.base, home.as_deref(), text),
            ) {
                Ok(directory) => directories.push(directory),
                // Settings are shared between machines, and a flag is not.
                Err(Suspend::Fail(error)) if setting.source != "--add-dir" => {
                    notices.push(("MISSING_DIRECTORY", setting.wrong(error.message).message))
                }
                Err(suspend) => return Err(suspend),
            }
        }
    }
    let mode = layers.last("permissions/defaultMode").map(|setting| {
        Mode::parse(setting.value.as_str().unwrap_or_default())
            .map_err(|error| setting.wrong(error.message))
    });
    let sandboxed = match layers
        .all("sandbox/*")
        .rfind(|setting| setting.key[1] != "network")
    {
        None => false,
        Some(setting) if setting.value == "off" || setting.value == false => false,
        Some(setting) if setting.value == "workspace" || setting.value == true => true,
        Some(setting) => {
            return Err(setting
                .wrong(format!("{} is not workspace or off", setting.value))
                .into());
        }
    };
    Ok(Policy {
        mode: mode.transpose()?.unwrap_or_default(),
        may_bypass: options.allow_bypass,
        allow: rules("permissions/allow")?,
        ask: rules("permissions/ask")?,
        deny: rules("permissions/deny")?,
        cwd: workspace.cwd.clone(),
        directories,
        scratch: None,
        home,
        sandboxed,
        has_network: layers
            .last("sandbox/network")
            .is_some_and(|setting| setting.value == true),
    })
}

/// Flags beat the session's own past, and that beats the settings.
fn choose(
    results: &Results,
    environment: &Environment,
    options: &Options,
    layers: &Layers,
    earlier: Option<&(String, String)>,
) -> Result<Choice, Suspend> {
    let in_files = |key: &'static str| {
        layers
            .all(key)
            .rfind(|setting| setting.source != format!("--{key}"))
            .and_then(|setting| setting.value.as_str())
    };
    let detected = || {
        provider::PROVIDERS
            .iter()
            .find(|builtin| builtin.is_configured(environment))
            .map(|builtin| builtin.name)
    };
    let name = options
        .provider
        .as_deref()
        .or(earlier.map(|(name, _)| name.as_str()))
        .or(in_files("provider"))
        .or_else(detected);
    let name = name.ok_or_else(|| {
        let advice = "set ANTHROPIC_API_KEY or OPENAI_API_KEY, or OPENAI_BASE_URL for a local server; `--provider \
            script --model FILE` needs none";
        Error::new(Code::AuthRequired, format!("no provider is set up: {advice}"))
    })?;
    let named = layers.providers();
    // A model in the settings was chosen for the provider in the settings.
    let is_other_provider = in_files("provider").map_or_else(
        || named.get(name).is_some_and(|entry| entry.model.is_some()),
        |usual| usual != name,
    );
    let earlier_model = earlier
        .filter(|(earlier, _)| earlier == name)
        .map(|(_, model)| model.as_str());
    let model = options
        .model
        .as_deref()
        .or(earlier_model)
        .or(in_files("model").filter(|_| !is_other_provider));
    if name == SCRIPT {
        let file = model.ok_or_else(|| {
            Error::invalid("--provider script needs --model FILE, a JSON list of replies")
        })?;
        let (shown, replies) = layers::named(results, environment, "the script", file)?;
        let replies = Vec::deserialize(replies).map_err(|error| {
            Error::invalid(format!("{shown} is not a list of replies: {error}"))
        })?;
        return Ok(Choice {
            name: name.into(),
            provider: Provider::Scripted(Script::new(replies)),
            model: file.into(),
        });
    }
    let endpoint = Endpoint::new(name, &named, environment)?;
    Ok(Choice {
        name: name.into(),
        model: model.unwrap_or(&endpoint.default_model).into(),
        provider: Provider::Remote(endpoint),
    })
}

fn thinking(options: &Options) -> Result<Thinking, Error> {
    match (options.thinking.as_deref(), options.max_thinking_tokens) {
        (Some("disabled"), _) | (None, Some(0)) => Ok(Thinking::Disabled),
        (None | Some("enabled"), Some(budget)) => Ok(Thinking::Budget(budget)),
        (Some("adaptive" | "enabled"), _) => Ok(Thinking::Adaptive),
        (None, None) => Ok(Thinking::Unset),
        (Some(other), _) => Err(Error::invalid(format!(
            "--thinking takes adaptive or disabled, not {other}"
        ))),
    }
}

fn system_prompt(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Option<String>, Suspend> {
    let (None, Some(file)) = (&options.system_prompt, &options.system_prompt_file) else {
        return Ok(options.system_prompt.clone());
    };
    let text = results.text(
        &path::absolute(&environment.cwd, environment.home(), file),
        PROMPT_FILE_BYTES,
    )?;
    Ok(Some(
        text.map_err(|failure| Error::invalid(format!("{file}: {failure}")))?
            .into(),
    ))
}

fn tools(options: &Options, notices: &mut Vec<(&'static str, String)>) -> Option<Vec<String>> {
    let mut chosen = Vec::new();
    for name in split_list(options.tools.as_deref()?)
        .into_iter()
        .map(canonical_name)
    {
        match crate::tool::builtin(name) {
            Some(tool) => chosen.push(tool.name.into()),
            None if name == "default" => {
                chosen.extend(crate::tool::BUILTINS.iter().map(|tool| tool.name.into()))
            }
            None if name.starts_with("mcp__") => {}
            None => notices.push((
                "UNKNOWN_TOOL",
                format!("--tools: bingo has no {name} tool, so it is passed over"),
            )),
        }
    }
    Some(chosen)
}

fn schema(results: &Results, environment: &Environment, given: &str) -> Result<Value, Suspend> {
    let (name, schema) = layers::named(results, environment, "--json-schema", given)?;
    let refuse = |why: &dyn core::fmt::Display| {
        Error::invalid(format!("{name} is not a usable JSON Schema: {why}"))
    };
    if !schema.is_object() || !crate::util::text::is_shallow(&schema) {
        return Err(refuse(&"it must be an object of at most 64 levels").into());
    }
    results
        .ask(Op::Validate {
            schema: schema.clone(),
            values: Vec::new(),
        })?
        .as_ref()
        .map_err(|failure| refuse(failure))?;
    Ok(schema)
}

fn agents(
    results: &Results,
    environment: &Environment,
    given: &str,
) -> Result<BTreeMap<String, AgentDefinition>, Suspend> {
    let (name, agents) = layers::named(results, environment, "--agents", given)?;
    let agents = BTreeMap::<String, AgentDefinition>::deserialize(agents)
        .map_err(|error| Error::invalid(format!("{name}: {error}")))?;
    // A subagent shares its parent's gate, so a narrower one of its own cannot be kept.
    for (id, agent) in &agents {
        let scoped = agent
            .tools
            .iter()
            .chain(&agent.disallowed_tools)
            .flatten()
            .find(|rule| rule.contains('('));
        let narrower = agent
            .permission_mode
            .as_ref()
            .filter(|mode| matches!(mode.as_str(), "plan" | "dontAsk"));
        if let Some(limit) = scoped.or(narrower) {
            return Err(Error::invalid(format!(
                "{name}: {id} cannot have {limit} of its own; name whole tools instead"
            ))
            .into());
        }
    }
    Ok(agents)
}
