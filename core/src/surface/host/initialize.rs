//! The `initialize` control request.

use crate::config::Options;
use crate::frame::Error;
use crate::model::catalog::MODELS;
use crate::prelude::*;
use crate::surface::Cx;

/// A mark that the TypeScript SDK puts between the parts of a system prompt.
const PROMPT_BOUNDARY: &str = "__SYSTEM_PROMPT_DYNAMIC_BOUNDARY__";

pub(super) fn describe_session(cx: &Cx, session: &str) -> Result<Value, Error> {
    let profile = cx.kernel.profile(session)?;
    let models = MODELS
        .iter()
        .filter(|model| model.provider == profile.choice.name);
    let models = models.map(
        |model| json!({"value": model.id, "displayName": model.id, "description": model.provider}),
    );
    let agents = profile
        .agents
        .iter()
        .map(|(name, agent)| json!({"name": name, "description": agent.description}));
    Ok(json!({
        "commands": [],
        "agents": agents.collect::<Value>(),
        "models": models.collect::<Value>(),
        "output_style": "default",
        "available_output_styles": ["default"],
        "account": {},
        "claude_code_version": crate::VERSION,
        "current_permission_mode": cx.kernel.policy(session)?.mode.name(),
        "mcp_servers_applied": true,
        "settings_applied": true,
        "disallowed_tools_applied": true,
        "additional_directories_applied": true,
    }))
}

/// Turns the fields of `initialize` into the flags that say the same, so that both are checked by
/// the same code.
pub(super) fn apply(
    options: &Options,
    fields: &serde_json::Map<String, Value>,
) -> Result<Options, Error> {
    let mut options = options.clone();
    for (field, value) in fields {
        let wrong = |wanted: &str| Error::invalid(format!("initialize.{field} must be {wanted}"));
        let document = || {
            value
                .as_object()
                .map(|_| value.to_string())
                .ok_or_else(|| wrong("an object"))
        };
        match field.as_str() {
            "systemPrompt" => {
                options.system_prompt = Some(prompt_text(value).ok_or_else(|| wrong("text, or a list of texts"))?)
            }
            "appendSystemPrompt" => {
                options.append_system_prompt = Some(prompt_text(value).ok_or_else(|| wrong("text"))?)
            }
            "settings" => options.settings.push(value.as_str().map_or_else(document, |given| Ok(given.into()))?),
            "disallowedTools" => options.settings.push(json!({"permissions": {"deny": value}}).to_string()),
            "additionalDirectories" => {
                options.add_dirs.extend(Vec::deserialize(value).map_err(|_| wrong("a list of paths"))?)
            }
            "managedSettings" | "plugins" if *value != json!([]) && *value != json!({}) => {
                return Err(Error::invalid(format!("bingo does not support initialize.{field}")));
            }
            "jsonSchema" => options.json_schema = Some(document()?),
            "agents" => options.agents = Some(document()?),
            "mcpServers" => options.mcp_config.push(json!({"mcpServers": value}).to_string()),
            "sdkMcpServers" => {
                let names = Vec::<String>::deserialize(value).map_err(|_| wrong("a list of names"))?;
                let server = |name: String| {
                    let config = fields.get("sdkMcpServerConfigs").map_or(&Value::Null, |configs| &configs[&name]);
                    (name, json!({"type": "sdk", "timeout": config["timeout"], "tools": config["tools"]}))
                };
                let servers: Value = names.into_iter().map(server).collect();
                options.mcp_config.push(json!({"mcpServers": servers}).to_string());
            }
            "hooks" => options.settings.push(
                json!({"hooks": callbacks(value).map_err(|_| wrong("lists of matchers with hookCallbackIds"))?})
                    .to_string(),
            ),
            _ => {}
        }
    }
    Ok(options)
}

fn prompt_text(value: &Value) -> Option<String> {
    let parts = value
        .as_array()
        .map_or(core::slice::from_ref(value), Vec::as_slice);
    let parts: Vec<&str> = parts.iter().map(Value::as_str).collect::<Option<_>>()?;
    Some(
        parts
            .into_iter()
            .filter(|part| !part.is_empty() && *part != PROMPT_BOUNDARY)
            .collect::<Vec<_>>()
            .join("\n\n"),
    )
}

fn callbacks(hooks: &Value) -> Result<Value, serde_json::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Group {
        matcher: Option<String>,
        hook_callback_ids: Vec<String>,
        timeout: Option<f64>,
    }
    let group = |Group {
                     matcher,
                     hook_callback_ids,
                     timeout,
                 }| {
        let hooks = hook_callback_ids
            .iter()
            .map(|id| json!({"type": "callback", "id": id, "timeout": timeout}));
        json!({"matcher": matcher, "hooks": hooks.collect::<Value>()})
    };
    let events = BTreeMap::<String, Vec<Group>>::deserialize(hooks)?
        .into_iter()
        .filter(|(_, groups)| !groups.is_empty());
    Ok(events
        .map(|(event, groups)| (event, groups.into_iter().map(group).collect::<Value>()))
        .collect())
}
