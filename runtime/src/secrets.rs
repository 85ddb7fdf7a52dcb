//! Keeps secrets from the core: holds the strings that it must not see, and fills in `${NAME}`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bingo_core::io::Text;

const HELD: &str = "BINGO_HELD_";

#[derive(Default)]
pub(crate) struct Secrets {
    held: Mutex<Vec<String>>,
}

impl Secrets {
    fn held(&self) -> MutexGuard<'_, Vec<String>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives a template that stands for the text.
    pub(crate) fn hold(&self, text: &str) -> String {
        let mut held = self.held();
        let index = held
            .iter()
            .position(|known| known == text)
            .unwrap_or_else(|| {
                held.push(text.into());
                held.len() - 1
            });
        format!("${{{HELD}{index}}}")
    }

    /// The text that a template from [`Secrets::hold`] stands for.
    pub(crate) fn recall(&self, template: &str) -> Option<String> {
        let index: usize = template
            .strip_prefix("${")?
            .strip_prefix(HELD)?
            .strip_suffix('}')?
            .parse()
            .ok()?;
        self.held().get(index).cloned()
    }

    /// An unset variable with no default stays as it was written.
    pub(crate) fn expand(&self, text: &Text) -> String {
        let Text::Template(template) = text else {
            return text.as_str().into();
        };
        let recalled = self.recall(template);
        let (mut rest, mut expanded) = (recalled.as_deref().unwrap_or(template), String::new());
        while let Some((before, (inside, after))) = rest
            .split_once("${")
            .and_then(|(before, open)| Some((before, open.split_once('}')?)))
        {
            let (name, default) = inside
                .split_once(":-")
                .map_or((inside, None), |(name, default)| (name, Some(default)));
            let value = std::env::var(name)
                .ok()
                .filter(|value| default.is_none() || !value.is_empty());
            expanded += before;
            expanded += &value
                .or(default.map(String::from))
                .unwrap_or_else(|| format!("${{{inside}}}"));
            rest = after;
        }
        expanded + rest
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
        assert_eq!(
            secrets.expand(&"${BINGO_UNSET:-a}".into()),
            "${BINGO_UNSET:-a}"
        );
    }
}
