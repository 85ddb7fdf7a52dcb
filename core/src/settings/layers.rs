//! Finds the settings files, checks them, decides what a project may set, and lists every value
//! with its source.

use super::keys::{KEYS, WITHHELD, fits, leads_to};
use crate::frame::Error;
use crate::prelude::*;
use crate::util::text::public_url;

/// One value from one source.
#[derive(Clone)]
pub(crate) struct Setting {
    pub key: Vec<String>,
    pub value: Value,
    pub source: String,
    /// What a relative path in it starts from.
    pub base: String,
}

impl Setting {
    pub(crate) fn error(&self, why: impl core::fmt::Display) -> Error {
        Error::invalid(format!("{}: {}: {why}", self.source, self.key.join(".")))
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }

    /// The value as it may be printed.
    pub(crate) fn shown(&self) -> Value {
        let url = |url: &Value| {
            url.as_str()
                .map_or(Value::Null, |url| public_url(url).into())
        };
        match &self.value {
            _ if WITHHELD.iter().any(|pattern| fits(pattern, &self.key)) => "(hidden)".into(),
            value if fits("providers/*/baseUrl", &self.key) => url(value),
            Value::Object(server) => {
                let fields = server.iter().map(|(name, value)| match name.as_str() {
                    "env" | "headers" | "args" => (name.clone(), "(hidden)".into()),
                    "url" => (name.clone(), url(value)),
                    _ => (name.clone(), value.clone()),
                });
                Value::Object(fields.collect())
            }
            value => value.clone(),
        }
    }
}

/// Every setting that applies, lowest first.
#[derive(Default)]
pub(crate) struct Layers {
    pub settings: Vec<Setting>,
    /// Each with its code.
    pub notices: Vec<(&'static str, String)>,
    /// A hash of the project's files, if it has any.
    pub project_digest: Option<String>,
}

impl Layers {
    pub(super) fn add(&mut self, source: &str, base: &str, document: &Value) -> Result<(), Error> {
        self.add_value(Setting {
            key: Vec::new(),
            value: document.clone(),
            source: source.into(),
            base: base.into(),
        })
    }

    fn add_value(&mut self, mut setting: Setting) -> Result<(), Error> {
        if fits("sandbox", &setting.key) && setting.value.is_string() {
            setting.key.push("mode".into());
        }
        if fits("env/*", &setting.key) && (setting.value.is_number() || setting.value.is_boolean())
        {
            setting.value = setting.value.to_string().into();
        }
        let check = KEYS.iter().find(|(pattern, _)| fits(pattern, &setting.key));
        match (check, setting.value.take()) {
            (_, Value::Null) => {}
            (_, Value::Object(_)) if fits("sandbox/network", &setting.key) => {
                self.notices.push((
                    "UNKNOWN_SETTING",
                    setting
                        .error("it takes only true or false, so TCP stays closed")
                        .message,
                ));
            }
            (Some((_, check)), value) => {
                let value = crate::util::text::with_whole_numbers(value);
                check(&value).map_err(|error| setting.error(error))?;
                self.settings.push(Setting { value, ..setting });
            }
            _ if fits("$schema", &setting.key) => {}
            _ if !KEYS
                .iter()
                .any(|(pattern, _)| leads_to(&setting.key, pattern)) =>
            {
                self.notices.push((
                    "UNKNOWN_SETTING",
                    format!(
                        "{}: {} is not a setting, so it is passed over",
                        setting.source,
                        setting.key.join(".")
                    ),
                ));
            }
            (None, Value::Object(fields)) => {
                for (name, value) in fields {
                    self.add_value(Setting {
                        key: [&setting.key[..], &[name]].concat(),
                        value,
                        ..setting.clone()
                    })?;
                }
            }
            _ if setting.key.is_empty() => {
                return Err(Error::invalid(format!(
                    "{}: settings must be a JSON object",
                    setting.source
                )));
            }
            _ => return Err(setting.error("it must be an object")),
        }
        Ok(())
    }

    pub(crate) fn all<'a>(
        &'a self,
        pattern: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a Setting> {
        self.settings
            .iter()
            .filter(move |setting| fits(pattern, &setting.key))
    }

    pub(crate) fn last<'a>(&'a self, key: &'a str) -> Option<&'a Setting> {
        self.all(key).next_back()
    }

    pub(crate) fn text<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.last(key)?.value.as_str()
    }

    pub(crate) fn number(&self, key: &str) -> Option<u64> {
        self.last(key)?.value.as_u64()
    }

    /// Those that no higher layer replaces. Lists add up.
    pub(crate) fn effective(&self) -> impl Iterator<Item = &Setting> {
        let is_replaced = |at: usize, setting: &Setting| {
            self.settings[at + 1..]
                .iter()
                .any(|higher| higher.key == setting.key)
        };
        self.settings
            .iter()
            .enumerate()
            .filter(move |(at, setting)| setting.value.is_array() || !is_replaced(*at, setting))
            .map(|(_, setting)| setting)
    }

    /// The entries of `providers`, merged over the layers.
    pub(crate) fn providers(&self) -> BTreeMap<String, crate::model::provider::Named> {
        let mut merged = json!({});
        for setting in self
            .settings
            .iter()
            .filter(|setting| setting.key[0] == "providers")
        {
            *setting.key[1..]
                .iter()
                .fold(&mut merged, |object, part| &mut object[part]) = setting.value.clone();
        }
        BTreeMap::deserialize(merged).unwrap_or_default()
    }
}
