//! What a host's answer to `can_use_tool` means, and the permission updates that go with it.
//!
//! Only a well-formed `"behavior": "allow"` runs a tool. Everything else is a denial.

use crate::frame::{Answer, Error};
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::util::json::is_storable;

/// The host's response, which may be any JSON at all.
pub(super) struct Verdict(Value);

impl Verdict {
    /// An error response counts as a denial that gives the error as its reason.
    pub(super) fn new(response: Result<Value, String>) -> Verdict {
        Verdict(response.unwrap_or_else(|why| {
            json!({
                "behavior": "deny",
                "message": format!("Permission denied: the host failed to answer ({why})."),
            })
        }))
    }

    fn allows(&self) -> bool {
        self.0["behavior"] == "allow"
    }

    /// Whether the turn ends with this denial.
    pub(super) fn interrupts(&self) -> bool {
        !self.allows() && self.0["interrupt"] == true
    }

    /// The answer to a permission question about a call whose input was shown as `proposed`.
    pub(super) fn permission(&self, proposed: &Value) -> Answer {
        if self.0["behavior"] == "deny" {
            let message = self.0["message"].as_str();
            return Answer::deny(message.unwrap_or("Permission denied by the host."));
        }
        if !self.allows() {
            return Answer::deny(
                "Permission denied: the host's answer was neither allow nor deny.",
            );
        }
        let updated = &self.0["updatedInput"];
        if updated.is_null() || *updated == json!({}) || updated == proposed {
            Answer::AllowOnce { input: None }
        } else if updated.is_object() && is_storable(updated) {
            let input = Some(updated.clone());
            Answer::AllowOnce { input }
        } else {
            Answer::deny("Permission denied: the host's updatedInput is not a tool's input.")
        }
    }

    /// For `AskUserQuestion`, the host's refusal, if it gave a reason for one.
    pub(super) fn refusal(&self) -> Option<Answer> {
        let reason = self.0["message"].as_str()?;
        (!self.allows() && !reason.trim().is_empty()).then(|| Answer::deny(reason))
    }

    /// For `AskUserQuestion`, the answer to each question by its text. Null if the host declined.
    pub(super) fn answers(&self) -> Value {
        if self.allows() {
            self.0["updatedInput"]["answers"].clone()
        } else {
            Value::Null
        }
    }

    /// The changes to the rules that the host asks for, still in its own form.
    pub(super) fn updated_permissions(&self) -> Option<&Vec<Value>> {
        self.0["updatedPermissions"].as_array()
    }
}

/// One of [`Verdict::answers`], which is a label or a list of them. With none, it is cancelled.
pub(super) fn chosen(answer: &Value) -> Answer {
    let labels: Vec<&str> = match answer {
        Value::String(label) => vec![label],
        Value::Array(labels) => labels.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    };
    if labels.is_empty() {
        return Answer::Cancel;
    }
    let text = labels.join(", ");
    Answer::Text { text }
}

/// The update that a host can send back to allow `rule` for the rest of the session.
pub(super) fn suggestion(rule: &str) -> Value {
    let rule = match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((tool, content)) => json!({"toolName": tool, "ruleContent": content}),
        None => json!({"toolName": rule}),
    };
    json!({"type": "addRules", "rules": [rule], "behavior": "allow", "destination": "session"})
}

/// The host's updates as the kernel's: all of them, or none.
pub(super) fn permission_updates(updates: &[Value]) -> Result<Vec<PermissionUpdate>, Error> {
    let mut all = Vec::new();
    for update in updates {
        let Some(steps) = parse_update(update) else {
            return Err(Error::invalid(
                "one of them is not an update that bingo knows",
            ));
        };
        all.extend(steps);
    }
    Ok(all)
}

/// Whatever its destination, an update changes only the session.
fn parse_update(update: &Value) -> Option<Vec<PermissionUpdate>> {
    use PermissionUpdate::{Add, Clear, Mode, Remove};

    let behavior = || update["behavior"].as_str().map(String::from);
    let rules = || {
        update["rules"]
            .as_array()?
            .iter()
            .map(rule_text)
            .collect::<Option<_>>()
    };
    let directories = || Vec::deserialize(&update["directories"]).ok();
    Some(match update["type"].as_str()? {
        "setMode" => vec![Mode(update["mode"].as_str()?.into())],
        "addRules" => vec![Add {
            list: behavior()?,
            entries: rules()?,
        }],
        "removeRules" => vec![Remove {
            list: behavior()?,
            entries: rules()?,
        }],
        "replaceRules" => vec![
            Clear { list: behavior()? },
            Add {
                list: behavior()?,
                entries: rules()?,
            },
        ],
        "addDirectories" => vec![Add {
            list: "directories".into(),
            entries: directories()?,
        }],
        "removeDirectories" => vec![Remove {
            list: "directories".into(),
            entries: directories()?,
        }],
        _ => return None,
    })
}

/// A rule as a settings file has it: `Tool`, or `Tool(content)`.
fn rule_text(rule: &Value) -> Option<String> {
    let tool = rule["toolName"].as_str()?;
    match rule["ruleContent"].as_str() {
        Some(content) => Some(format!("{tool}({content})")),
        None => Some(tool.into()),
    }
}
