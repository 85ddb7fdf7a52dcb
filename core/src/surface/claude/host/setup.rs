//! All that a host has configured, and what each of its requests changes of that.

use super::initialize::{Fields, add_mcp_servers};
use crate::config::Options;
use crate::frame::Error;
use crate::mcp::{ServerConfig, ServerStatus};
use crate::prelude::*;

/// Its parts are kept apart, so that a later request can replace what an earlier one gave.
#[derive(Clone, Default)]
pub(super) struct Setup {
    /// The flags, with the changes that `set_*` requests have made.
    pub flags: Options,
    /// From `initialize`.
    pub fields: Fields,
    /// `effortLevel` of `apply_flag_settings`.
    effort: Option<String>,
    /// From `mcp_set_servers`.
    servers: serde_json::Map<String, Value>,
}

/// The response to `mcp_set_servers`.
#[derive(Default, Serialize)]
pub(super) struct ServerChanges {
    added: Vec<String>,
    removed: Vec<String>,
    errors: BTreeMap<String, String>,
}

impl Setup {
    pub(super) fn new(flags: Options) -> Setup {
        Setup {
            flags,
            ..Setup::default()
        }
    }

    /// The whole as a session's options.
    pub(super) fn options(&self) -> Result<Options, Error> {
        let mut options = self.fields.apply(&self.flags)?;
        options.effort = self.effort.clone().or(options.effort);
        if !self.servers.is_empty() {
            add_mcp_servers(&mut options, &json!(self.servers));
        }
        Ok(options)
    }

    /// No model, a blank one and `default` all drop the choice that a flag or a request had made.
    pub(super) fn set_model(&mut self, model: &Value) -> Result<(), Error> {
        let is_chosen = |model: &String| !matches!(model.trim(), "" | "default");
        self.flags.model = text_or_null("model", model)?.filter(is_chosen);
        self.flags.changed.model = self.flags.model.is_some();
        Ok(())
    }

    /// A flag beats `--settings`, so the keys that have one change that instead.
    pub(super) fn change_settings(&mut self, settings: &Value) -> Result<(), Error> {
        for (key, value) in object("settings", settings)? {
            match key.as_str() {
                "model" => self.set_model(value)?,
                "effortLevel" => self.effort = text_or_null(key, value)?,
                _ => drop(
                    self.flags
                        .changed
                        .settings
                        .insert(key.clone(), value.clone()),
                ),
            }
        }
        Ok(())
    }

    /// An entry that is no server is left out, and does not hold up the others.
    pub(super) fn set_servers(&mut self, servers: &Value) -> Result<ServerChanges, Error> {
        let wanted = object("servers", servers)?;
        let mut earlier = core::mem::take(&mut self.servers);
        let mut changes = ServerChanges::default();
        for (name, config) in wanted {
            let checked = object(name, config).map(|_| ServerConfig::deserialize(config));
            if let Err(error) = checked.and_then(|it| it.map_err(Error::invalid)) {
                changes.errors.insert(name.clone(), error.message);
                continue;
            }
            if earlier.remove(name).as_ref() != Some(config) {
                changes.added.push(name.clone());
            }
            self.servers.insert(name.clone(), config.clone());
        }
        changes.removed = earlier.into_iter().map(|(name, _)| name).collect();
        Ok(changes)
    }

    /// Adds why each of the host's servers is down.
    pub(super) fn add_failures(&self, changes: &mut ServerChanges, statuses: Vec<ServerStatus>) {
        for server in statuses {
            if let Some(why) = server.failure
                && self.servers.contains_key(&server.name)
            {
                changes.errors.insert(server.name, why);
            }
        }
    }
}

fn text_or_null(name: &str, value: &Value) -> Result<Option<String>, Error> {
    Option::deserialize(value).map_err(|_| Error::invalid(format!("{name} must be a string")))
}

fn object<'a>(name: &str, value: &'a Value) -> Result<&'a serde_json::Map<String, Value>, Error> {
    let wrong = || Error::invalid(format!("{name} must be an object"));
    value.as_object().ok_or_else(wrong)
}
