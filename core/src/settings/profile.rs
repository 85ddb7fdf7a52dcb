//! What a session runs with, once flags, settings and the session's own past are reconciled.

use super::choice::{Choice, choose};
use super::flags::{ToolFlags, agents, schema, system_prompt, thinking};
use super::layers::Setting;
use super::policy::{add_server_rules, policy, prepare_sandbox};
use super::{Layers, Limits, Workspace};
use crate::config::{Environment, Options};
use crate::hook::{self, Hook};
use crate::io::Text;
use crate::lookup::{Results, Suspend};
use crate::mcp::ServerConfig;
use crate::model::Thinking;
use crate::model::provider::{self, Provider};
use crate::permission::Policy;
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::tool::AgentDefinition;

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
                    .error("it is passed over; a provider's key comes from bingo's own environment")
                    .message,
            ));
        }
        if let Some(effort) = layers
            .last("effort")
            .filter(|effort| !EFFORTS.iter().any(|known| effort.value == *known))
        {
            return Err(effort
                .error(format!(
                    "{} is not one of {}",
                    effort.value,
                    EFFORTS.join(", ")
                ))
                .into());
        }
        let hooks = layers.all("hooks/*").map(|setting| {
            hook::parse(&setting.key[1], &setting.value).map_err(|why| setting.error(why))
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
        prepare_sandbox(results, &mut policy)?;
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
