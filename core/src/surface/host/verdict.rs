//! The host's answer to `can_use_tool`.

use crate::frame::Answer;
use crate::permission::PermissionUpdate;
use crate::prelude::*;

pub(super) fn chosen(answer: &Value) -> Answer {
    let labels: Vec<&str> = answer
        .as_array()
        .map_or(core::slice::from_ref(answer), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect();
    if labels.is_empty() {
        Answer::Cancel
    } else {
        Answer::Text {
            text: labels.join(", "),
        }
    }
}

pub(super) fn suggestion(rule: &str) -> Value {
    let rule = match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((tool, content)) => json!({"toolName": tool, "ruleContent": content}),
        None => json!({"toolName": rule}),
    };
    json!({"type": "addRules", "rules": [rule], "behavior": "allow", "destination": "session"})
}

/// Whatever its destination, an update changes only the session.
pub(super) fn permission_updates(update: &Value) -> Option<Vec<PermissionUpdate>> {
    let rule = |rule: &Value| {
        let tool = rule["toolName"].as_str()?;
        Some(
            rule["ruleContent"]
                .as_str()
                .map_or(tool.into(), |content| format!("{tool}({content})")),
        )
    };
    let kind = update["type"].as_str()?;
    let (list, entries): (String, Vec<String>) = match kind {
        "setMode" => {
            return Some(vec![PermissionUpdate::Mode(
                update["mode"].as_str()?.into(),
            )]);
        }
        "addDirectories" | "removeDirectories" => (
            "directories".into(),
            Vec::deserialize(&update["directories"]).ok()?,
        ),
        _ => (
            update["behavior"].as_str()?.into(),
            update["rules"]
                .as_array()?
                .iter()
                .map(rule)
                .collect::<Option<_>>()?,
        ),
    };
    match kind {
        "addRules" | "addDirectories" => Some(vec![PermissionUpdate::Add { list, entries }]),
        "removeRules" | "removeDirectories" => {
            Some(vec![PermissionUpdate::Remove { list, entries }])
        }
        "replaceRules" => Some(vec![
            PermissionUpdate::Clear { list: list.clone() },
            PermissionUpdate::Add { list, entries },
        ]),
        _ => None,
    }
}
