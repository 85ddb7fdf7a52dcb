//! The `initialize` control request, with which a host configures its session.
//!
//! Each field is turned into the flag or the inline settings that say the same, so that both are
//! checked by the same code. [`Fields::apply_field`] has an arm for each.

use crate::VERSION;
use crate::config::Options;
use crate::frame::Error;
use crate::model::catalog;
use crate::prelude::*;
use crate::project::built_in::BUILT_IN;
use crate::surface::Cx;
use crate::surface::claude::command::COMMANDS;

/// A mark that the TypeScript SDK puts between the parts of a system prompt.
const PROMPT_BOUNDARY: &str = "__SYSTEM_PROMPT_DYNAMIC_BOUNDARY__";

/// The fields of every `initialize` so far, the later over the earlier.
#[derive(Clone, Default)]
pub(super) struct Fields(serde_json::Map<String, Value>);

/// Hooks that the host runs itself, for the calls or events that one matcher takes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    matcher: Option<String>,
    /// The host's names for them, which come back to it in `hook_callback`.
    hook_callback_ids: Vec<String>,
    /// In seconds.
    timeout: Option<f64>,
}

impl Fields {
    /// Null if it has not been given.
    pub(super) fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    /// These fields with a request's over them. A null leaves a field as it was.
    pub(super) fn merged_with(&self, request: &Value) -> Fields {
        let mut merged = self.clone();
        for (name, value) in request.as_object().into_iter().flatten() {
            if !value.is_null() {
                merged.0.insert(name.clone(), value.clone());
            }
        }
        merged
    }

    /// The options with every field added, or the first field that is wrong.
    pub(super) fn apply(&self, options: &Options) -> Result<Options, Error> {
        let mut options = options.clone();
        for (name, value) in &self.0 {
            self.apply_field(&mut options, name, value)?;
        }
        Ok(options)
    }

    fn apply_field(&self, options: &mut Options, name: &str, value: &Value) -> Result<(), Error> {
        let wrong = |wanted: &str| Error::invalid(format!("initialize.{name} must be {wanted}"));
        let document = || match value {
            Value::Object(_) => Ok(value.to_string()),
            _ => Err(wrong("an object")),
        };
        match name {
            "systemPrompt" => {
                let text = prompt_text(value).ok_or_else(|| wrong("text, or a list of texts"))?;
                options.system_prompt = Some(text);
            }
            "appendSystemPrompt" => {
                let text = prompt_text(value).ok_or_else(|| wrong("text"))?;
                options.append_system_prompt = Some(text);
            }
            "settings" => match value {
                Value::String(path_or_json) => options.settings.push(path_or_json.clone()),
                _ => options.settings.push(document()?),
            },
            "disallowedTools" => {
                let settings = json!({"permissions": {"deny": value}});
                options.changed.fixed_settings.push(settings.to_string());
            }
            "hooks" => {
                let hooks = callback_hooks(value)
                    .ok_or_else(|| wrong("lists of matchers with hookCallbackIds"))?;
                let settings = json!({"hooks": hooks});
                options.changed.fixed_settings.push(settings.to_string());
            }
            "additionalDirectories" => {
                let paths = strings(value).ok_or_else(|| wrong("a list of paths"))?;
                options.add_dirs.extend(paths);
            }
            "jsonSchema" => options.json_schema = Some(document()?),
            "agents" => options.agents = Some(document()?),
            "mcpServers" => add_mcp_servers(options, value),
            "sdkMcpServers" => {
                let names = strings(value).ok_or_else(|| wrong("a list of names"))?;
                add_mcp_servers(options, &self.sdk_servers(names));
            }
            "plugins" => {
                let folders = plugin_folders(value);
                let wanted = r#"a list of {"type": "local", "path": …}"#;
                options
                    .plugin_dirs
                    .extend(folders.ok_or_else(|| wrong(wanted))?);
            }
            // To pass this over would run the session without something that the host relies on.
            "managedSettings" | "projectConfigRoot" | "toolAliases"
                if *value != json!([]) && *value != json!({}) =>
            {
                let message = format!("bingo does not support initialize.{name}");
                return Err(Error::invalid(message));
            }
            _ => {}
        }
        Ok(())
    }

    /// The configuration of the MCP servers that run inside the host, by their names.
    fn sdk_servers(&self, names: Vec<String>) -> Value {
        let configs = self.get("sdkMcpServerConfigs");
        let mut servers = json!({});
        for name in names {
            let config = &configs[&name];
            servers[name] =
                json!({"type": "sdk", "timeout": config["timeout"], "tools": config["tools"]});
        }
        servers
    }
}

pub(super) fn add_mcp_servers(options: &mut Options, servers: &Value) {
    let config = json!({"mcpServers": servers});
    options.mcp_config.push(config.to_string());
}

fn plugin_folders(value: &Value) -> Option<Vec<String>> {
    let folder = |it: &Value| {
        Some(
            it["path"]
                .as_str()
                .filter(|_| it["type"] == "local")?
                .into(),
        )
    };
    match value {
        Value::Object(fields) if fields.is_empty() => Some(Vec::new()),
        _ => value.as_array()?.iter().map(folder).collect(),
    }
}

fn strings(value: &Value) -> Option<Vec<String>> {
    Vec::deserialize(value).ok()
}

/// A text, or a list of texts as paragraphs. `None` if it is neither.
fn prompt_text(value: &Value) -> Option<String> {
    let parts = match value {
        Value::Array(parts) => parts,
        single => core::slice::from_ref(single),
    };
    let mut paragraphs = Vec::new();
    for part in parts {
        let text = part.as_str()?;
        if !text.is_empty() && text != PROMPT_BOUNDARY {
            paragraphs.push(text);
        }
    }
    Some(paragraphs.join("\n\n"))
}

/// The host's hooks as the `hooks` of a settings file. `None` if they have another shape.
fn callback_hooks(value: &Value) -> Option<Value> {
    let events = BTreeMap::<String, Vec<Group>>::deserialize(value).ok()?;
    let mut settings = json!({});
    for (event, groups) in events {
        if !groups.is_empty() {
            settings[event] = groups.iter().map(Group::to_settings).collect();
        }
    }
    Some(settings)
}

impl Group {
    fn to_settings(&self) -> Value {
        let hooks: Value = self
            .hook_callback_ids
            .iter()
            .map(|id| json!({"type": "callback", "id": id, "timeout": self.timeout}))
            .collect();
        json!({"matcher": self.matcher, "hooks": hooks})
    }
}

/// The response to an `initialize` that has been applied.
pub(super) fn describe_session(
    cx: &Cx,
    session: &str,
    takes_commands: bool,
) -> Result<Value, Error> {
    let profile = cx.kernel.profile(session)?;
    let (provider, current) = (&profile.choice.name, profile.choice.model.as_str());
    // A host takes the first for the one in use.
    let models: Value = catalog::menu(provider, current)
        .map(|id| json!({"value": id, "displayName": id, "description": provider}))
        .collect();
    let mut agents = BTreeMap::from(BUILT_IN);
    for (name, agent) in &profile.library.agents {
        agents.insert(name, &agent.description);
    }
    let agents: Value = agents
        .into_iter()
        .map(|(name, description)| json!({"name": name, "description": description}))
        .collect();
    let defined = cx.kernel.commands(session)?;
    let mut commands = BTreeMap::new();
    for (name, help) in &defined {
        commands.insert(&**name, (&*help.description, &*help.argument_hint));
    }
    for spec in COMMANDS.iter().filter(|_| takes_commands) {
        commands.insert(spec.name, (spec.description, spec.argument_hint));
    }
    let commands: Value = commands
        .into_iter()
        .map(|(name, (about, hint))| {
            json!({
                "name": name,
                "description": about,
                "argumentHint": hint,
            })
        })
        .collect();
    Ok(json!({
        "commands": commands,
        "agents": agents,
        "models": models,
        "output_style": profile.output_style.as_deref().unwrap_or("default"),
        "available_output_styles": ["default"],
        "account": {},
        "claude_code_version": VERSION,
        "current_permission_mode": cx.kernel.policy(session)?.mode.name(),
        "mcp_servers_applied": true,
        "settings_applied": true,
        "plugins_applied": true,
        "disallowed_tools_applied": true,
        "additional_directories_applied": true,
    }))
}
