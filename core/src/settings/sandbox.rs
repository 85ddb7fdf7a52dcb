//! Turns the `sandbox` settings into a session's [`Confinement`], and has the runtime set it up.
//!
//! A sandbox that cannot be enforced stops the run, and one that is weaker than usual says so.

use super::{Layers, Notice};
use crate::config::Environment;
use crate::frame::Error;
use crate::io::{Failure, FileKind, Op, Outcome, Returned};
use crate::lookup::{Results, Suspend};
use crate::permission::Policy;
use crate::prelude::*;
use crate::sandbox::{Confinement, Survey};
use crate::util::path;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Off,
    Workspace,
    ReadOnly,
}

/// What the settings ask for. [`prepare`] completes it.
pub(super) fn read(
    results: &Results,
    layers: &Layers,
    home: Option<&str>,
    notices: &mut Vec<Notice>,
) -> Result<Option<Confinement>, Suspend> {
    let mode = mode(layers)?;
    if mode == Mode::Off {
        return Ok(None);
    }
    let mut allow_write = Vec::new();
    for setting in layers.all("sandbox/filesystem/allowWrite") {
        if mode == Mode::ReadOnly {
            let why = "it is passed over, since the sandbox is read-only";
            notices.push(setting.notice("SANDBOX", why));
            continue;
        }
        let written: Vec<&str> = setting.texts().collect();
        let paths = written
            .iter()
            .map(|it| path::absolute(&setting.base, home, it));
        for (text, found) in written.iter().zip(results.resolve_each(paths.collect())?) {
            match found.filter(|found| found.kind != FileKind::Missing) {
                Some(found) => allow_write.push(found.path),
                None if text.contains('*') => {
                    let why = format!("{text} is passed over: it takes paths, not patterns");
                    notices.push(setting.notice("SANDBOX", why));
                }
                // Settings are shared between machines.
                None => {}
            }
        }
    }
    let network = layers.last("sandbox/network");
    Ok(Some(Confinement {
        is_read_only: mode == Mode::ReadOnly,
        has_network: network.is_some_and(|setting| setting.value == true),
        allow_write,
        ..Confinement::default()
    }))
}

/// The last of `sandbox.mode` and `sandbox.enabled` wins, but to enable a read-only sandbox does
/// not open it.
fn mode(layers: &Layers) -> Result<Mode, Error> {
    let mut mode = Ok(Mode::Off);
    for setting in layers.all("sandbox/*") {
        mode = match (setting.key[1].as_str(), &setting.value) {
            ("enabled", Value::Bool(true)) if mode == Ok(Mode::ReadOnly) => mode,
            ("enabled", Value::Bool(true)) => Ok(Mode::Workspace),
            ("enabled", _) => Ok(Mode::Off),
            ("mode", name) if name == "workspace" => Ok(Mode::Workspace),
            ("mode", name) if name == "read-only" => Ok(Mode::ReadOnly),
            ("mode", name) if name == "off" => Ok(Mode::Off),
            ("mode", name) => {
                Err(setting.error(format!("{name} is not workspace, read-only or off")))
            }
            _ => mode,
        };
    }
    mode
}

/// If the policy has a sandbox, gives it a scratch directory, and the most isolation that the
/// runtime can enforce.
pub(super) fn prepare(
    results: &Results,
    environment: &Environment,
    policy: &mut Policy,
    notices: &mut Vec<Notice>,
) -> Result<(), Suspend> {
    let Some(mut confinement) = policy.confinement.take() else {
        return Ok(());
    };
    match results.ask(Op::MakeScratch)? {
        Ok(Returned::Text(scratch)) => policy.scratch = Some(scratch.clone()),
        outcome => return Err(refusal(outcome)),
    }
    let places = policy.places();
    confinement.survey = Survey::take(results, environment, &places.working, &policy.protected)?;
    confinement.is_isolated = true;
    if let Err(failure) = results.ask(Op::Isolate(confinement.sandbox(&places)))? {
        confinement.is_isolated = false;
        let checked = results.ask(Op::CheckSandbox(confinement.sandbox(&places)))?;
        if checked.is_err() {
            return Err(refusal(checked));
        }
        notices.push(("SANDBOX", what_is_lacking(&confinement, failure)));
    } else if confinement.survey.is_partial && !confinement.is_read_only {
        let text = "the repository has too many submodules and worktrees for the sandbox to keep \
            the hooks and config of all of them read-only";
        notices.push(("SANDBOX", text.into()));
    }
    policy.confinement = Some(confinement);
    Ok(())
}

fn refusal(outcome: &Outcome) -> Suspend {
    let failure = Failure::of(outcome.clone());
    Suspend::Fail(Error::invalid(format!(
        "the sandbox cannot be enforced here ({failure}), so nothing was run"
    )))
}

fn what_is_lacking(confinement: &Confinement, why: &Failure) -> String {
    let mut gaps = vec![if confinement.is_read_only {
        "commands can change the modes and times of files"
    } else {
        "commands can write git's hooks and config and agents' settings, and cannot commit from a \
         subdirectory"
    }];
    gaps.push("/tmp is not writable ($TMPDIR is)");
    if !confinement.has_network {
        gaps.push("UDP is not stopped, and no TCP works even on loopback");
    }
    format!(
        "the sandbox has no namespaces here ({why}), so Landlock alone confines: {}",
        gaps.join("; ")
    )
}
