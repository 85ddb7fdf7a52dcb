//! Tells an unknown key that holds a restriction from one that can be passed over.
//!
//! Whoever wrote `permissions.denied` believes in a protection, and nobody reads the notices of an
//! unattended run. So such a key refuses the run. It is known by its name and its value together:
//! `blockedTools: ["Bash"]` restricts, and `blockCursor: true` or an empty list does not.

use super::layers::Setting;
use crate::frame::Error;
use crate::permission::rule::{canonical_name, split_list};
use crate::prelude::*;
use crate::tool;

const DENY: &str = "write permissions.deny";
const ASK: &str = "write permissions.ask";

/// Words that can only mean a denial. Here and below, a word in a key may go on: `disallowedTools`.
const DENYING: &[&str] = &[
    "deny",
    "denie",
    "denial",
    "disallow",
    "forbid",
    "prohibit",
    "blocklist",
    "blacklist",
];
/// Words that mean a denial where the rest of the key, or the value, is about what tools may do.
const BLOCKING: &[&str] = &[
    "block", "ban", "reject", "refuse", "restrict", "never", "disable", "exclude", "protect",
];
/// The same, for a question.
const ASKING: &[&str] = &["ask", "confirm", "prompt", "approval"];
/// What a list of restrictions may be a list of.
const SUBJECTS: &[&str] = &[
    "tool", "command", "path", "file", "dir", "rule", "server", "mcp",
];
/// Words for a grant, whose loss leaves bingo stricter than was meant.
const GRANTING: &[&str] = &[
    "allow",
    "permit",
    "grant",
    "approve",
    "accept",
    "auto",
    "trust",
    "whitelist",
];
/// Keys that would turn the sandbox on, without their case and punctuation.
const SANDBOX_SWITCHES: &[&str] = &[
    "sandbox",
    "sandboxed",
    "sandboxing",
    "sandboxmode",
    "sandboxenabled",
    "usesandbox",
    "enablesandbox",
];

/// Fails if a setting that bingo does not know holds a restriction, at any depth.
pub(super) fn refuse_restriction(setting: &Setting) -> Result<(), Error> {
    search(&setting.source, &mut setting.key.clone(), &setting.value)
}

/// The same for a document's servers, where other programs list the tools to leave out.
pub(super) fn refuse_server_restriction(document: &Setting) -> Result<(), Error> {
    for (server, entry) in document.value["mcpServers"]
        .as_object()
        .into_iter()
        .flatten()
    {
        for (field, value) in entry.as_object().into_iter().flatten() {
            if value.is_array() && rule_list(&Name::new(field), value).is_some() {
                let key = format!("mcpServers.{server}.{field}");
                let advice = format!("{DENY} or permissions.ask, with mcp__{server}__TOOL");
                return Err(refusal(&document.source, &key, &advice));
            }
        }
    }
    Ok(())
}

/// The value is left out, since it may hold a secret.
fn refusal(source: &str, key: &str, advice: &str) -> Error {
    Error::invalid(format!(
        "{source}: {key} is not a setting, and what it restricts would be lost; {advice}"
    ))
}

fn search(source: &str, key: &mut Vec<String>, value: &Value) -> Result<(), Error> {
    if let Some(advice) = advice(key, value) {
        return Err(refusal(source, &key.join("."), advice));
    }
    let items = value.as_array().map(Vec::as_slice);
    let objects = items.unwrap_or(core::slice::from_ref(value)).iter();
    for (name, inner) in objects.filter_map(Value::as_object).flatten() {
        key.push(name.clone());
        search(source, key, inner)?;
        key.pop();
    }
    Ok(())
}

/// What to write in the place of a key, if the key itself restricts.
fn advice(key: &[String], value: &Value) -> Option<&'static str> {
    // `"permissions.deny"` is one key to JSON, and two to its author. The last few parts decide.
    let parts = key.iter().rev().flat_map(|part| part.rsplit('.'));
    let names: Vec<Name> = parts.take(4).map(Name::new).collect();
    let (name, above) = names.split_first()?;
    let is_under = |group| above.iter().any(|name| name.is_near(group));
    let in_permissions = is_under("permissions") || name.is_near("permissions");
    if let Some(advice) = sandbox(name, is_under("sandbox"), value) {
        return Some(advice);
    }
    let is_mode = name.is_near("defaultmode") || name.is_near("permissionmode") || name.is("mode");
    let text = Name::new(value.as_str().unwrap_or_default());
    if is_mode && (text.is("plan") || text.is("dontask") || (in_permissions && text.is("default")))
    {
        return Some("write permissions.defaultMode");
    }
    // As in `{"permission": {"bash": "deny"}}`.
    if text.is("deny") {
        return Some(DENY);
    }
    if in_permissions && text.is("ask") {
        return Some(ASK);
    }
    if !holds_something(value) {
        return None;
    }
    if name.is_near("pretooluse") {
        return Some("write hooks.PreToolUse");
    }
    if name.is_near("userpromptsubmit") {
        return Some("write hooks.UserPromptSubmit");
    }
    if name.is("disablebypasspermissionsmode") {
        return Some("bingo has no such switch, but permissions.deny holds in every mode");
    }
    if let Some(advice) = rule_list(name, value) {
        return Some(advice);
    }
    let is_grant = |name: &Name| name.has_word(GRANTING) || name.is_near("allow");
    if !has_rule(value) || names.iter().any(is_grant) {
        None
    } else if in_permissions {
        Some("write permissions.deny, permissions.ask or permissions.allow")
    } else {
        (above.is_empty() && name.is("tools")).then_some("pass --tools, or write permissions.deny")
    }
}

fn sandbox(name: &Name, in_sandbox: bool, value: &Value) -> Option<&'static str> {
    let is_on = match value {
        Value::String(mode) => !["", "off", "none", "false", "disabled"].contains(&mode.as_str()),
        other => *other == true || *other == 1,
    };
    let is_any = |keys: &[&str]| keys.iter().any(|key| name.is_near(key));
    let is_switch = is_any(SANDBOX_SWITCHES)
        || (in_sandbox && (is_any(&["mode", "enabled", "active", "on"]) || value == "workspace"));
    if is_on && is_switch {
        return Some("write sandbox.mode or sandbox.enabled");
    }
    let is_network = name.is_near("network") || name.has_word(&["network"]);
    (in_sandbox && is_network && value == false).then_some("write sandbox.network")
}

/// The list that a key was meant to be, going by its name.
fn rule_list(name: &Name, value: &Value) -> Option<&'static str> {
    // In Claude Code's settings, these commands run outside the sandbox.
    if !holds_something(value) || name.is("excludedcommands") {
        return None;
    }
    let is_list = value.is_array();
    let is_alone = name.words.len() == 1;
    let is_about_tools = has_rule(value) || (is_list && name.has_word(SUBJECTS));
    let denies = name.has_word(DENYING) && (is_about_tools || is_alone || !value.is_string());
    let blocks = name.has_word(BLOCKING) && is_about_tools;
    let is_known_list = ["block", "blocked", "banned", "notallowed", "ignorepatterns"]
        .iter()
        .any(|known| name.is(known));
    let is_misspelt = name.is_near("deny") || name.is_near("disallowedtools");
    if denies || blocks || (is_list && is_known_list) || (is_misspelt && is_about_tools) {
        return Some(DENY);
    }
    let asks = name.has_word(ASKING) && is_about_tools;
    (asks || (is_list && name.is("ask"))).then_some(ASK)
}

fn holds_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Number(_) => false,
        Value::Bool(is_on) => *is_on,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(holds_something),
    }
}

/// Whether a value is rules as a flag takes them, or a list with such an item.
fn has_rule(value: &Value) -> bool {
    let is_rule = |text: &&str| match text.split_once('(') {
        Some((tool, rest)) => !tool.is_empty() && rest.ends_with(')'),
        None => {
            let is_it = |tool: &&str| tool.eq_ignore_ascii_case(canonical_name(text));
            text.starts_with("mcp__") || text.starts_with("Web") || tool::names().iter().any(is_it)
        }
    };
    match value {
        Value::String(text) => {
            let rules = split_list(text);
            !rules.is_empty() && rules.iter().all(is_rule)
        }
        Value::Array(items) => items.iter().any(has_rule),
        _ => false,
    }
}

/// One part of a key, however its author joins words.
struct Name {
    /// In lower case.
    words: Vec<String>,
    /// The words with nothing between them.
    joined: String,
}

impl Name {
    fn new(text: &str) -> Name {
        let mut spaced = String::new();
        let mut previous = ' ';
        // No key that matters is longer, and each is looked at again for every value under it.
        for c in text.chars().take(64) {
            if c.is_uppercase() && previous.is_lowercase() {
                spaced.push(' ');
            }
            spaced.push(if c.is_alphanumeric() {
                c.to_ascii_lowercase()
            } else {
                ' '
            });
            previous = c;
        }
        let words: Vec<String> = spaced.split_whitespace().map(String::from).collect();
        Name {
            joined: words.concat(),
            words,
        }
    }

    fn is(&self, joined: &str) -> bool {
        self.joined == joined
    }

    fn has_word(&self, starts: &[&str]) -> bool {
        let fits = |word: &String| starts.iter().any(|start| word.starts_with(start));
        self.words.iter().any(fits)
    }

    /// Whether it is `joined` but for one letter that is added, lost, changed or swapped.
    fn is_near(&self, joined: &str) -> bool {
        let (mine, theirs) = (self.joined.as_bytes(), joined.as_bytes());
        let same = mine.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        match (&mine[same..], &theirs[same..]) {
            ([], []) => true,
            ([_, rest @ ..], other) | (other, [_, rest @ ..]) if rest == other => true,
            ([_, rest @ ..], [_, other @ ..]) if rest == other => true,
            ([a, b, rest @ ..], [c, d, other @ ..]) => a == d && b == c && rest == other,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Layers;

    fn add(text: &str) -> Result<Layers, Error> {
        let mut layers = Layers::default();
        let value = serde_json::from_str(text).unwrap();
        layers.add_own(Setting::document("s.json", "/", value))?;
        Ok(layers)
    }

    /// The document, the key that its error names, and the spelling that it gives.
    const REFUSED: &str = r#"
        {"permisions": {"deny": ["Read(.env)"]}} | permisions.deny | permissions.deny
        {"permissions": {"DENY": "Edit"}} | permissions.DENY | permissions.deny
        {"permissions": {"dney": ["Bash"]}} | permissions.dney | permissions.deny
        {"permissions": {"disallow": ["rm"]}} | permissions.disallow | permissions.deny
        {"permissions": {"nope": ["Bash(rm:*)"]}} | permissions.nope | permissions.deny
        {"permissions": {"Bash": "ask"}} | permissions.Bash | permissions.ask
        {"permissions": {"aks": ["Bash"]}} | permissions.aks | permissions.ask
        {"permissions.deny": ["Bash"]} | permissions.deny | permissions.deny
        {"disallowed_tools": "Bash(rm -r:*), Edit"} | disallowed_tools | permissions.deny
        {"blockedCommands": ["rm"]} | blockedCommands | permissions.deny
        {"tools": {"exclude": ["WebFetch"]}} | tools.exclude | permissions.deny
        {"rules": [{"tool": "Bash", "action": "deny"}]} | rules.action | permissions.deny
        {"ask": ["git push"]} | ask | permissions.ask
        {"requireApproval": ["mcp__db"]} | requireApproval | permissions.ask
        {"tools": ["Read"]} | tools | --tools
        {"permissionMode": "plan"} | permissionMode | permissions.defaultMode
        {"sandobx": "workspace"} | sandobx | sandbox.mode
        {"Sandbox": {"enabled": true}} | Sandbox.enabled | sandbox.enabled
        {"sandbox": {"enable": true}} | sandbox.enable | sandbox.enabled
        {"permissions": {"sandbox": true}} | permissions.sandbox | sandbox.enabled
        {"sandbox": {"netwrk": false}} | sandbox.netwrk | sandbox.network
        {"sandbox": {"fs": {"denyRead": ["~"]}}} | sandbox.fs.denyRead | permissions.deny
        {"hook": {"PreToolUse": [{}]}} | hook.PreToolUse | hooks.PreToolUse
        {"mcpServers": {"a": {"disabledTools": ["x"]}}} | mcpServers.a.disabledTools | mcp__a__
    "#;

    #[test]
    fn a_restriction_under_an_unknown_key_is_refused_with_the_right_spelling() {
        for row in REFUSED.trim().lines() {
            let cells: Vec<&str> = row.split(" | ").collect();
            let message = add(cells[0]).err().expect(row).message;
            let (problem, advice) = message.split_once("; ").unwrap();
            assert!(
                problem.starts_with(&format!("s.json: {} is", cells[1])),
                "{message}"
            );
            assert!(advice.contains(cells[2]), "{message}");
        }
    }

    #[test]
    fn any_other_unknown_key_is_a_notice() {
        for text in [
            r#"{"deny": []}"#,
            r#"{"permission": {"allow": ["Bash"], "deny": []}}"#,
            r#"{"permissions": {"alow": ["Bash(ls:*)"]}}"#,
            r#"{"allowedTools": ["Bash"]}"#,
            r#"{"blockCursor": true}"#,
            r#"{"askOnExit": true}"#,
            r#"{"task": ["Read"]}"#,
            r#"{"denyMessage": "Read the guide"}"#,
            r#"{"disableAllHooks": true}"#,
            r#"{"editor": {"mode": "vim"}}"#,
            r#"{"sandbx": "off"}"#,
            r#"{"sandbox": {"autoAllowBashIfSandboxed": true}}"#,
            r#"{"sandbox": {"excludedCommands": ["docker"]}}"#,
        ] {
            assert_eq!(add(text).expect(text).notices.len(), 1, "{text}");
        }
    }
}
