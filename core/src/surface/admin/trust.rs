//! `bingo trust`: records that the user accepts what some files run and grant, and lists all of it.

use super::Printout;
use crate::config::{Environment, Options};
use crate::frame::{Code, Error};
use crate::io::Op;
use crate::journal;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::project::{Gated, Instructions, Origin, Reader, Trust};
use crate::settings::{Layers, Workspace};
use crate::util::text::one_line;

/// Trusts the project as it is now: bingo's own settings there, and other agents' files in each
/// directory from the repository's root down.
pub(super) fn trust(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Printout, Suspend> {
    let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
    let store = journal::store(environment)?;
    let project = one_line(&workspace.project);
    let layers = gather(results, environment, &workspace, "project,local")?;
    let gated = all_gated(results, &layers)?;
    if layers.project_digest.is_none() && gated.is_empty() {
        let text = format!("{project} has no settings, so there is nothing to trust.\n");
        return Ok(Printout::Text(text));
    }
    if let Some(digest) = &layers.project_digest {
        let record = format!("{digest}\n{project}\n");
        save(results, store.trust(&workspace.project), record)?;
    }
    for origin in BTreeSet::from_iter(gated.iter().map(|it| &it.origin)) {
        if let Some(path) = Trust::record_path(&store, origin) {
            save(results, path, Trust::record(origin, &gated))?;
        }
    }
    let mut text = format!("{project} is trusted until its settings change:\n");
    let own = layers.effective().filter(|it| it.origin.is_none());
    for setting in own.chain(&layers.foreign.disabled_servers) {
        text += &one_line(&format!("{} = {}", setting.key.join("."), setting.shown()));
        text.push('\n');
    }
    Ok(Printout::Text(text + &listing(&gated)))
}

/// `--user`.
pub(super) fn trust_home(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Printout, Suspend> {
    let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
    let layers = gather(results, environment, &workspace, "user")?;
    if let Some(path) = Trust::record_path(&journal::store(environment)?, &Origin::Home) {
        save(results, path, String::new())?;
    }
    let text =
        "Your home's files for Claude Code and Codex are trusted, whatever they come to hold:";
    Ok(Printout::Text(format!(
        "{text}\n{}",
        listing(&layers.foreign.gated)
    )))
}

/// `--revoke`. It succeeds for a project that was never trusted.
pub(super) fn revoke(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Printout, Suspend> {
    let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
    let store = journal::store(environment)?;
    let origins = workspace.chain.iter().cloned().map(Origin::Project);
    let records = origins.filter_map(|origin| Trust::record_path(&store, &origin));
    for path in records.chain([store.trust(&workspace.project)]) {
        remove(results, path)?;
    }
    let project = one_line(&workspace.project);
    Ok(Printout::Text(format!("{project} is not trusted.\n")))
}

/// `--user --revoke`.
pub(super) fn revoke_home(
    results: &Results,
    environment: &Environment,
) -> Result<Printout, Suspend> {
    if let Some(path) = Trust::record_path(&journal::store(environment)?, &Origin::Home) {
        remove(results, path)?;
    }
    let text = "Your home's files for Claude Code and Codex are not trusted.\n";
    Ok(Printout::Text(text.into()))
}

/// The settings of some scopes, with nothing held back.
fn gather(
    results: &Results,
    environment: &Environment,
    workspace: &Workspace,
    scopes: &str,
) -> Result<Layers, Suspend> {
    let options = Options {
        setting_sources: Some(scopes.into()),
        ..Options::default()
    };
    Layers::gather(results, environment, &options, workspace)
}

/// What the files run and grant, and what outside the repository they would have the model read.
fn all_gated(results: &Results, layers: &Layers) -> Result<Vec<Gated>, Suspend> {
    let foreign = &layers.foreign;
    let mut reader = Reader::new(results, &foreign.layout, &foreign.restrictions);
    Instructions::load_with_waiting(&mut reader)?;
    foreign.library.read_mentions(&mut reader)?;
    Ok([&foreign.gated[..], &foreign.outside, &reader.outside].concat())
}

fn listing(gated: &[Gated]) -> String {
    let mut seen = BTreeSet::new();
    let lines = gated.iter().filter(|it| seen.insert(&it.shown));
    lines.map(|it| one_line(&it.shown) + "\n").collect()
}

fn save(results: &Results, path: String, record: String) -> Result<(), Suspend> {
    let bytes = record.into();
    change(results, &path.clone(), Op::Save { path, bytes })
}

fn remove(results: &Results, path: String) -> Result<(), Suspend> {
    change(results, &path.clone(), Op::Remove(path))
}

fn change(results: &Results, path: &str, op: Op) -> Result<(), Suspend> {
    let is_removal = matches!(op, Op::Remove(_));
    match results.ask(op)? {
        Err(failure) if !(is_removal && failure.is_absence()) => {
            Err(Error::new(Code::Storage, format!("cannot change {path}: {failure}")).into())
        }
        _ => Ok(()),
    }
}
