//! What a session runs with, once flags, settings and the session's own past are reconciled.
//!
//! All of it is checked here, so that a mistake is reported before the first request is sent.

use super::choice::{Choice, choose};
use super::flags::{self, ToolFlags};
use super::foreign::{self, PassedOver};
use super::layers::Setting;
use super::{Layers, Limits, Notice, Workspace, hooks, policy, sandbox, servers};
use crate::config::{Environment, Options};
use crate::frame::Error;
use crate::hook::Hook;
use crate::io::Text;
use crate::lookup::{Results, Suspend};
use crate::mcp::ServerConfig;
use crate::model::provider::{self, Endpoint, Provider};
use crate::model::{ANTHROPIC, Thinking};
use crate::permission::Policy;
use crate::permission::rule::Scope;
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::project::{self, AgentDefinition, Layout, Library, built_in};
use crate::tool::{self, structured};
use crate::util::text::head;

/// The values of `effort`, least first.
pub(crate) const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// The configuration of a session and its subagents. A reconfiguration replaces it whole.
pub(crate) struct Profile {
    /// The operating system, for the system prompt.
    pub platform: String,
    pub child_env: ChildEnv,
    /// Where instructions are looked for.
    pub layout: Layout,
    /// The skills, the commands and the named subagents.
    pub library: Library,
    /// False with `--disable-slash-commands`.
    pub takes_commands: bool,
    /// What `--agent` names. An unknown name is no error until a turn starts, since a host may
    /// define it later.
    pub agent: Result<Option<AgentDefinition>, Error>,
    pub choice: Choice,
    /// How hard the model should think: one of [`EFFORTS`].
    pub effort: Option<String>,
    pub thinking: Thinking,
    /// The most tokens in one reply, if the user set that.
    pub max_tokens: Option<u64>,
    /// The model's context window in tokens, if the user set that.
    pub window: Option<u64>,
    pub limits: Limits,

    /// Takes the place of bingo's own.
    pub system_prompt: Option<String>,
    /// Goes after the system prompt, whether that is bingo's or the user's.
    pub append_system_prompt: Option<String>,
    /// See [`Layers::output_style`].
    pub output_style: Option<String>,
    pub tool_flags: ToolFlags,
    /// The JSON Schema that a turn's final answer must satisfy.
    pub schema: Option<Value>,
    /// In the order in which they run: lowest layer first.
    pub hooks: Vec<Hook>,
    /// The MCP servers, by name.
    pub servers: BTreeMap<String, ServerConfig>,
    /// What the user should be told about these settings.
    pub notices: Vec<Notice>,
    /// For `bingo config`: the keys of the settings that are passed over.
    pub passed_over: Vec<PassedOver>,
}

impl Profile {
    /// The policy is returned beside the profile, because a session changes it while it runs.
    ///
    /// `earlier` is the provider and the model that a reopened session had.
    pub(crate) fn build(
        results: &Results,
        environment: &Environment,
        options: &Options,
        earlier: Option<&(String, String)>,
    ) -> Result<(Profile, Policy), Suspend> {
        let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
        let mut layers = Layers::gather(results, environment, options, &workspace)?;
        let mut notices = layers.notices.clone();
        let servers = servers::read(&layers, environment, options, &workspace);
        let child_env = child_env(&layers, &workspace, &servers, &mut notices);
        notices.extend(switch_notices(&layers, environment));
        let effort = effort(&layers)?.filter(|_| !options.changed.no_effort);
        let mut policy = policy::build(
            results,
            environment,
            options,
            &layers,
            &workspace,
            &mut notices,
        )?;
        let mut passed_over = layers.foreign.passed_over.clone();
        notices.extend(unknown_tool_notices(&layers, &policy, &mut passed_over));
        let hooks = hooks::read(&layers, &workspace, &policy, &mut passed_over)?;
        notices.extend(foreign::notices(&passed_over, &layers.foreign.findings));
        let library = core::mem::take(&mut layers.foreign.library);
        let mut profile = Profile {
            hooks,
            servers,
            system_prompt: flags::system_prompt(results, environment, options)?,
            append_system_prompt: options.append_system_prompt.clone(),
            output_style: layers.output_style.take(),
            tool_flags: ToolFlags::new(options, &mut notices),
            schema: flags::schema(results, environment, options)?,
            library: with_agents(library, flags::agents(results, environment, options)?),
            takes_commands: !options.disable_slash_commands,
            agent: Ok(None),
            effort,
            thinking: flags::thinking(options)?,
            max_tokens: layers.number("maxTokens"),
            window: layers.number("contextWindow"),
            limits: Limits::new(options, &layers),
            choice: choose(
                results,
                environment,
                options,
                &layers,
                earlier,
                &mut notices,
            )?,
            child_env,
            platform: environment.platform.clone(),
            layout: layers.foreign.layout,
            notices,
            passed_over,
        };
        profile.follow_choice(environment);
        profile.follow_agent(options);
        sandbox::prepare(results, environment, &mut policy, &mut profile.notices)?;
        policy::add_server_rules(&profile.servers, &mut policy)?;
        if matches!(profile.choice.provider, Provider::Scripted(_)) {
            let script = &profile.choice.model;
            let text =
                format!("the replies are scripted: they come from {script}, not from a model");
            profile.notices.push(("SCRIPTED", text));
        }
        Ok((profile, policy))
    }

    /// Makes the model of `--agent` the session's.
    fn follow_agent(&mut self, options: &Options) {
        let Some(name) = &options.agent else {
            return;
        };
        let known = built_in::with_built_in(self.library.agents.keys());
        if !known.contains(&name.as_str()) {
            let why = format!("--agent takes one of {}, not {name}", known.join(", "));
            self.agent = Err(Error::invalid(why));
            return;
        }
        let mut agent = self.library.agent(name);
        if let Some(agent) = &mut agent {
            self.notices
                .extend(agent.notice().map(|text| (project::NOTICE, text)));
            if let Some(model) = agent.model.take().filter(|_| !options.changed.model) {
                self.choice.model = model;
            }
        }
        self.agent = Ok(agent);
    }

    /// Settles what depends on the provider.
    fn follow_choice(&mut self, environment: &Environment) {
        for agent in self.library.agents.values_mut() {
            self.choice.choose_for(agent, environment);
        }
        if self.choice.api().name != ANTHROPIC.name
            && !matches!(self.thinking, Thinking::Unset | Thinking::Disabled)
        {
            let text =
                "--thinking and --max-thinking-tokens are passed over on this API; use --effort";
            self.notices.push(("PROVIDER", text.into()));
        }
        if let Some(model) = &mut self.limits.fallback_model {
            *model = self.choice.model_id(model, environment);
        }
        for variable in self
            .choice
            .endpoint()
            .into_iter()
            .flat_map(Endpoint::secret_variables)
        {
            if !self.child_env.unset.contains(variable) {
                self.child_env.unset.push(variable.clone());
            }
        }
    }
}

/// `--agents` beats a file.
fn with_agents(mut library: Library, agents: BTreeMap<String, AgentDefinition>) -> Library {
    library.agents.extend(agents);
    library
}

/// A deny or an ask rule that names no tool is no error, since it may be meant for another program
/// too. But its author may believe that `Shell(rm:*)` holds.
fn unknown_tool_notices(
    layers: &Layers,
    policy: &Policy,
    passed_over: &mut Vec<PassedOver>,
) -> BTreeSet<Notice> {
    let mut known = tool::names();
    known.push(structured::NAME);
    let mut notices = BTreeSet::new();
    for rule in policy.deny.iter().chain(&policy.ask) {
        // A server's tools are not known yet, and a host may add a server later.
        let before_wildcard = rule.tool.split_once('*').map(|(start, _)| start);
        let may_be_mcp = rule.tool.starts_with("mcp__")
            || before_wildcard.is_some_and(|start| "mcp__".starts_with(start));
        // With a wildcard in the name, parentheses are compared with a subagent's name, and no
        // more.
        let is_misread = before_wildcard.is_some()
            && matches!(&rule.scope, Scope::Name(name)
                if name.contains('*') || !rule.names(&[tool::AGENT.name]));
        let why = if is_misread {
            "a command or a path needs the whole name of its tool".into()
        } else if may_be_mcp || rule.names(&known) {
            continue;
        } else {
            format!(
                "bingo has no such tool. It has {}",
                tool::names().join(", ")
            )
        };
        let holds_it = |it: &&Setting| it.texts().any(|text| text.trim() == rule.text);
        let mut lists = layers.settings.iter().filter(|it| it.is_restricting_list());
        if let Some(setting) = lists.rfind(holds_it).filter(|it| it.origin.is_some()) {
            let why = "bingo has no such tool, so the rule restricts nothing";
            passed_over.push(PassedOver::item(setting, &rule.text, why));
            continue;
        }
        let text = format!(
            "the rule {} restricts nothing: {why}",
            head(&rule.text, 200)
        );
        notices.insert(("UNKNOWN_TOOL", text));
    }
    notices
}

/// Children get the `env` of the settings, and no variable that holds a provider's key.
pub(super) fn child_env(
    layers: &Layers,
    workspace: &Workspace,
    servers: &BTreeMap<String, ServerConfig>,
    notices: &mut Vec<Notice>,
) -> ChildEnv {
    let named = layers.providers().into_values();
    let key_variables: Vec<String> = provider::key_variables()
        .map(String::from)
        .chain(named.filter_map(|provider| provider.api_key_env))
        .collect();
    let mut set = Vec::new();
    for setting in layers.all("env/*") {
        let name = &setting.key[1];
        if key_variables.contains(name) {
            let why = "it is passed over; a provider's key comes from bingo's own environment";
            notices.push(setting.notice("KEY_IN_SETTINGS", why));
        } else if let Some(value) = setting.value.as_str() {
            set.push((name.clone(), Text::Template(value.into())));
        }
    }
    let secrets = servers
        .values()
        .flat_map(ServerConfig::secrets)
        .map(String::from)
        .collect();
    ChildEnv {
        cwd: workspace.cwd.clone(),
        set,
        // A gateway's key is often in a header of its own.
        unset: [
            key_variables,
            vec![provider::CUSTOM_HEADERS.into()],
            secrets,
        ]
        .concat(),
    }
}

/// Claude Code would obey a cloud's switch in `env`, so its author may believe that bingo does.
fn switch_notices(layers: &Layers, environment: &Environment) -> Vec<Notice> {
    let is_unheeded =
        |it: &&Setting| provider::is_switch(&it.key[1]) && !environment.is_set(&it.key[1]);
    let why = "it does not choose bingo's provider; set it in bingo's own environment";
    layers
        .all("env/*")
        .filter(is_unheeded)
        .map(|it| it.notice("PROVIDER", why))
        .collect()
}

fn effort(layers: &Layers) -> Result<Option<String>, Error> {
    if let Some(setting) = layers.last("effort")
        && !EFFORTS.iter().any(|known| setting.value == *known)
    {
        let why = format!("{} is not one of {}", setting.value, EFFORTS.join(", "));
        return Err(setting.error(why));
    }
    Ok(layers.text("effort").map(String::from))
}
