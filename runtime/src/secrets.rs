//! Keeps secrets from the core, and so from the journals and tapes that it writes.
//!
//! The core refers to a secret by a [`Text::Template`]. That is either text with `${NAME}` for an
//! environment variable, or a placeholder for a string that is held here. It is expanded only on
//! its way into a request or a child.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bingo_core::io::{Failure, Returned, Text};
use serde_json::Value;

use crate::{document, invalid};

/// A placeholder is `${BINGO_HELD_N}`, where N is an index into [`Secrets::held`].
const PLACEHOLDER_PREFIX: &str = "BINGO_HELD_";
/// Likewise for a key, which may stand inside a template, and in which nothing is expanded.
const KEY_PREFIX: &str = "BINGO_KEY_";

/// The strings that were withheld from the core: inline settings, values in settings files, and
/// keys.
#[derive(Default)]
pub(crate) struct Secrets {
    /// It only grows, so a placeholder stays good for the whole run.
    held: Mutex<Vec<String>>,
}

impl Secrets {
    /// Keeps a text, and gives a placeholder for it. Equal texts get equal placeholders, so the
    /// core can still compare them.
    pub(crate) fn hold(&self, text: &str) -> String {
        let mut held = self.lock();
        let index = match held.iter().position(|known| known == text) {
            Some(index) => index,
            None => {
                held.push(text.into());
                held.len() - 1
            }
        };
        format!("${{{PLACEHOLDER_PREFIX}{index}}}")
    }

    /// Likewise for a key that a command has printed, or a file holds.
    pub(crate) fn hold_key(&self, key: &str) -> String {
        self.hold(key).replace(PLACEHOLDER_PREFIX, KEY_PREFIX)
    }

    /// Likewise for a field of a document. One that is no text, or is empty, becomes null.
    pub(crate) fn hold_value(&self, value: &Value) -> Value {
        let text = value.as_str().filter(|it| !it.is_empty());
        text.map(|it| self.hold_key(it)).into()
    }

    /// What stands between each `${` and `}` of a template.
    fn references(&self, template: &str) -> Vec<String> {
        let template = self.recall(template).unwrap_or_else(|| template.into());
        let opened = template.split("${").skip(1);
        opened
            .filter_map(|it| Some(it.split_once('}')?.0.into()))
            .collect()
    }

    /// The variables that a template names, or else the text itself as a variable's name.
    pub(crate) fn variables(&self, text: &str) -> Vec<String> {
        if !text.contains("${") {
            return vec![text.into()];
        }
        let name = |it: &String| it.split_once(":-").map_or(it.clone(), |it| it.0.into());
        self.references(text).iter().map(name).collect()
    }

    /// Like [`Secrets::expand`], but an unset variable with no default is an error.
    pub(crate) fn require(&self, text: &Text) -> Result<String, Failure> {
        match self.unset_references(text).first() {
            Some(name) => Err(invalid(format!("the variable {name} is not set"))),
            None => Ok(self.expand(text)),
        }
    }

    /// The variables that some texts need and that are not set. What is no variable's name is left
    /// out, since it may be part of a password.
    pub(crate) fn find_unset(&self, texts: &[Text]) -> Returned {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let unset = texts.iter().flat_map(|text| self.unset_references(text));
        let names = unset.filter(|it| !it.is_empty() && it.chars().all(is_in_name));
        document(names.collect())
    }

    fn unset_references(&self, text: &Text) -> Vec<String> {
        let Text::Template(template) = text else {
            return Vec::new();
        };
        let mut references = self.references(template);
        references.retain(|it| self.key(it).or_else(|| value_of(it)).is_none());
        references
    }

    fn key(&self, variable: &str) -> Option<String> {
        let index: usize = variable.strip_prefix(KEY_PREFIX)?.parse().ok()?;
        self.lock().get(index).cloned()
    }

    /// The text behind a placeholder from [`Secrets::hold`], or `None` for any other string.
    pub(crate) fn recall(&self, placeholder: &str) -> Option<String> {
        let name = placeholder.strip_prefix("${")?.strip_suffix('}')?;
        let index: usize = name.strip_prefix(PLACEHOLDER_PREFIX)?.parse().ok()?;
        self.lock().get(index).cloned()
    }

    /// Fills in a template. A held string may have variables in it too. An unset variable with no
    /// default stays as it was written.
    pub(crate) fn expand(&self, text: &Text) -> String {
        self.expand_with(text, &[])
    }

    /// Likewise, with some variables that come before the environment's.
    pub(crate) fn expand_with(&self, text: &Text, defined: &[(String, String)]) -> String {
        let Text::Template(template) = text else {
            return text.as_str().into();
        };
        let recalled = self.recall(template);
        let mut rest = recalled.as_deref().unwrap_or(template);
        let mut expanded = String::new();
        while let Some((before, opened)) = rest.split_once("${")
            && let Some((variable, after)) = opened.split_once('}')
        {
            expanded += before;
            let known = defined.iter().find(|(name, _)| name == variable);
            let value = known
                .map(|(_, it)| it.clone())
                .or_else(|| self.key(variable))
                .or_else(|| value_of(variable));
            expanded += &value.unwrap_or_else(|| format!("${{{variable}}}"));
            rest = after;
        }
        expanded + rest
    }

    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Looks up `NAME` or `NAME:-default`. As in a shell, the default replaces an empty value too.
fn value_of(variable: &str) -> Option<String> {
    let Some((name, default)) = variable.split_once(":-") else {
        return std::env::var(variable).ok();
    };
    match std::env::var(name) {
        Ok(value) if !value.is_empty() => Some(value),
        _ => Some(default.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_templates_expand() {
        let secrets = Secrets::default();
        let template = |text: &str| secrets.expand(&Text::Template(text.into()));
        assert_eq!(
            template("${BINGO_UNSET:-a} ${BINGO_UNSET} $HOME ${"),
            "a ${BINGO_UNSET} $HOME ${"
        );
        assert_eq!(template(&secrets.hold("x ${BINGO_UNSET:-b}")), "x b");
        let key = secrets.hold_key("${BINGO_UNSET:-c}");
        assert_eq!(
            template(&format!("Bearer {key}")),
            "Bearer ${BINGO_UNSET:-c}"
        );
        assert_eq!(
            secrets.expand(&"${BINGO_UNSET:-a}".into()),
            "${BINGO_UNSET:-a}"
        );
    }
}
