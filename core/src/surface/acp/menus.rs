//! What an editor lets the user choose from: the mode, the model, the effort, and the commands.
//!
//! Newer editors read `configOptions` and older ones `modes`, so a change of mode is sent as both.

use crate::config::Options;
use crate::frame::Error;
use crate::model::catalog;
use crate::permission::Mode;
use crate::prelude::*;
use crate::settings::EFFORTS;
use crate::surface::Cx;

/// Each with its name and its description.
const MODES: [(Mode, &str, &str); 5] = [
    (
        Mode::Default,
        "Default",
        "Reads freely, and asks before it changes anything",
    ),
    (
        Mode::AcceptEdits,
        "Accept edits",
        "Edits the project's files without asking",
    ),
    (
        Mode::Plan,
        "Plan",
        "Puts a plan to you before it changes anything",
    ),
    (Mode::DontAsk, "Don't ask", "Denies what no rule allows"),
    (
        Mode::Bypass,
        "Bypass permissions",
        "Does all that no rule restricts",
    ),
];
/// The value that asks for no particular effort.
const DEFAULT: &str = "default";

/// As the editor was last shown them.
pub(super) struct Menus {
    pub options: Value,
    commands: Value,
    may_bypass: bool,
    /// It stays on the menu even if the catalog lacks it, so that the user can go back.
    first_model: String,
}

impl Menus {
    pub(super) fn new(cx: &Cx, session: &str) -> Menus {
        Menus {
            options: Value::Null,
            commands: Value::Null,
            may_bypass: cx
                .kernel
                .policy(session)
                .is_ok_and(|it| it.may_bypass || it.mode == Mode::Bypass),
            first_model: cx
                .kernel
                .profile(session)
                .map(|it| it.choice.model.clone())
                .unwrap_or_default(),
        }
    }

    /// For the response that opens the session. The commands follow it.
    pub(super) fn introduce(&mut self, cx: &Cx, session: &str) -> Value {
        self.options = self.current_options(cx, session).unwrap_or(json!([]));
        self.commands = Value::Null;
        let modes = self.modes().map(
            |(mode, name, about)| json!({"id": mode.name(), "name": name, "description": about}),
        );
        let modes = json!({
            "currentModeId": self.options[0]["currentValue"],
            "availableModes": Value::from_iter(modes),
        });
        json!({"modes": modes, "configOptions": self.options})
    }

    /// The updates that bring the editor up to date.
    pub(super) fn changes(&mut self, cx: &Cx, session: &str) -> Vec<Value> {
        let mut updates = Vec::new();
        if let Some(options) = self
            .current_options(cx, session)
            .ok()
            .filter(|it| *it != self.options)
        {
            let mode = &options[0]["currentValue"];
            if *mode != self.options[0]["currentValue"] {
                updates
                    .push(json!({"sessionUpdate": "current_mode_update", "currentModeId": mode}));
            }
            updates
                .push(json!({"sessionUpdate": "config_option_update", "configOptions": options}));
            self.options = options;
        }
        if let Some(commands) = commands(cx, session).ok().filter(|it| *it != self.commands) {
            updates.push(json!({
                "sessionUpdate": "available_commands_update",
                "availableCommands": commands,
            }));
            self.commands = commands;
        }
        updates
    }

    /// Refuses what the editor was not offered.
    pub(super) fn check(&self, option: &str, value: &str) -> Result<(), Error> {
        let mut all = self.options.as_array().into_iter().flatten();
        let found = all.find(|it| it["id"] == option);
        let found = found.ok_or_else(|| Error::invalid(format!("there is no option {option}")))?;
        let values = Vec::from_iter(
            found["options"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| it["value"].as_str()),
        );
        match values.contains(&value) {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "the {option} is one of {}, and not {value}",
                values.join(", ")
            ))),
        }
    }

    /// The session's options with another model or effort.
    pub(super) fn choose(
        &self,
        cx: &Cx,
        session: &str,
        option: &str,
        value: &str,
    ) -> Result<Options, Error> {
        self.check(option, value)?;
        let mut options = cx.kernel.options(session)?.clone();
        if option == "model" {
            options.model = Some(value.into());
            options.changed.model = true;
        } else {
            options.effort = (value != DEFAULT).then(|| value.into());
            options.changed.no_effort = value == DEFAULT;
        }
        Ok(options)
    }

    fn modes(&self) -> impl Iterator<Item = (Mode, &'static str, &'static str)> {
        MODES
            .into_iter()
            .filter(|it| it.0 != Mode::Bypass || self.may_bypass)
    }

    /// The mode comes first.
    fn current_options(&self, cx: &Cx, session: &str) -> Result<Value, Error> {
        let (profile, mode) = (cx.kernel.profile(session)?, cx.kernel.policy(session)?.mode);
        let select =
            |(id, name, category): (&str, &str, &str), current: &str, values: Vec<(&str, &str)>| {
                let options = Value::from_iter(
                    values
                        .iter()
                        .map(|(value, name)| json!({"value": value, "name": name})),
                );
                json!({
                    "id": id,
                    "name": name,
                    "category": category,
                    "type": "select",
                    "currentValue": current,
                    "options": options,
                })
            };
        let model = profile.choice.model.as_str();
        let mut models = Vec::from_iter(catalog::menu(&profile.choice.name, &self.first_model));
        models.extend(Some(model).filter(|it| !models.contains(it)));
        let efforts = [DEFAULT].into_iter().chain(EFFORTS);
        Ok(json!([
            select(
                ("mode", "Mode", "mode"),
                mode.name(),
                self.modes().map(|it| (it.0.name(), it.1)).collect()
            ),
            select(
                ("model", "Model", "model"),
                model,
                models.into_iter().map(|it| (it, it)).collect()
            ),
            select(
                ("effort", "Effort", "thought_level"),
                profile.effort.as_deref().unwrap_or(DEFAULT),
                efforts.map(|it| (it, it)).collect()
            ),
        ]))
    }
}

fn commands(cx: &Cx, session: &str) -> Result<Value, Error> {
    let command = |name: &str, description: &str, hint: &str| match hint {
        "" => json!({"name": name, "description": description}),
        _ => json!({"name": name, "description": description, "input": {"hint": hint}}),
    };
    let mut defined = cx.kernel.commands(session)?;
    defined.remove("compact");
    let defined = defined
        .iter()
        .map(|(name, it)| command(name, &it.description, &it.argument_hint));
    let compact = command(
        "compact",
        "Summarise the conversation so far",
        "[instructions]",
    );
    Ok(cx
        .kernel
        .profile(session)?
        .takes_commands
        .then_some(compact)
        .into_iter()
        .chain(defined)
        .collect())
}
