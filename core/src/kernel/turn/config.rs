//! What a turn journals of its session's configuration besides the prefix: the model, and what
//! clients may offer their users.

use crate::frame::{Available, KernelConfig};
use crate::kernel::context::Cx;

/// Records a change of provider or model, if there is one.
pub(super) fn follow_model(cx: &mut Cx, model: &str) {
    let change = model_change(cx, model);
    if change != KernelConfig::default() {
        cx.log.configure(change);
    }
}

pub(super) fn model_change(cx: &Cx, model: &str) -> KernelConfig {
    let config = &cx.log.state.config.kernel;
    let mut change = KernelConfig {
        provider: changed(&config.provider, cx.tree.profile.choice.name.clone()),
        model: changed(&config.model, model.into()),
        ..KernelConfig::default()
    };
    // If the process dies in a fallback model's turn, the next must know what to return to.
    if model != cx.usual_model() || config.usual_model.is_some() {
        change.usual_model = changed(&config.usual_model, cx.usual_model().into());
    }
    if config.model.is_some() && (change.provider.is_some() || change.model.is_some()) {
        change.model_from = Some(cx.log.state.items.len());
    }
    // One provider cannot verify another's reasoning.
    if config.provider.is_some() && change.provider.is_some() {
        change.reasoning_from = Some(cx.log.state.items.len());
    }
    change
}

/// A `configChanged` holds only the keys whose values differ.
pub(super) fn changed<T: PartialEq>(old: &Option<T>, new: T) -> Option<T> {
    (old.as_ref() != Some(&new)).then_some(new)
}

/// The commands, skills, agents and plugins, for clients.
pub(super) fn available(cx: &Cx) -> Available {
    let profile = &cx.tree.profile;
    if !cx.role.is_root() {
        return Available::default();
    }
    let skills = || profile.library.skills.values();
    let plugins = profile.layout.plugins.iter();
    Available {
        commands: cx.tree.commands().into_keys().collect(),
        skills: skills()
            .filter(|it| it.folder.is_some())
            .map(|it| it.name.clone())
            .collect(),
        agents: profile.library.agents.keys().cloned().collect(),
        plugins: plugins
            .map(|it| (it.name.clone(), it.root.clone()))
            .collect(),
        output_style: profile.output_style.clone(),
    }
}
