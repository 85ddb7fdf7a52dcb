//! Holds the core's modules to one order, so that each can be read knowing only those before it.

use std::fs;
use std::path::Path;

/// A module may import only those before it.
const CRATE: &[&str] = &[
    "prelude",
    "util",
    "io",
    "frame",
    "config",
    "script",
    "scheduler",
    "lookup",
    "process",
    "journal",
    "sandbox",
    "permission",
    "project",
    "model",
    "hook",
    "mcp",
    "tool",
    "settings",
    "kernel",
    "surface",
    "otel",
    "trace",
    "machine",
    "tape",
];

/// The same inside the kernel. `mod` stands for the items of `kernel/mod.rs`.
const KERNEL: &[&str] = &[
    "copy", "message", "log", "index", "queue", "budget", "scratch", "context", "call", "turn",
    "session", "store", "tree", "mod", "requests",
];

/// The modules of `surface` that are no surface. The others may not import each other.
const SHARED_BY_SURFACES: &[&str] = &["claude", "common", "exit", "mod"];

/// A path from the crate's root, such as `["kernel", "turn", "Turn"]`.
type ItemPath = Vec<String>;

/// Why `module` may not import `target`, if it may not.
fn objection(module: &[String], target: &[String]) -> Option<String> {
    let (from, to) = (module.first()?, target.first()?);
    let to = match to.as_str() {
        "Machine" => "machine",
        "VERSION" | "RPC_SCHEMA" => return None,
        name => name,
    };
    if from != to {
        return against(CRATE, from, to);
    }
    let (inner_from, inner_to) = (child(module), child(target));
    match to {
        "kernel" => against(KERNEL, inner_from, inner_to),
        "surface" if inner_from == "mod" => None,
        "surface" if is_in_host(target) && !is_in_host(module) => {
            Some(format!("{inner_from} may not import the surface host"))
        }
        "surface" if inner_from == inner_to => None,
        "surface" if !SHARED_BY_SURFACES.contains(&inner_to) => Some(format!(
            "{inner_from} may not import the surface {inner_to}"
        )),
        _ => None,
    }
}

/// Whether a path leads into the one surface in `claude`.
fn is_in_host(path: &[String]) -> bool {
    path.get(2).is_some_and(|name| name == "host")
}

/// The second name in a path if that is a module's, and otherwise `mod`.
fn child(path: &[String]) -> &str {
    match path.get(1) {
        Some(name) if name.starts_with(char::is_lowercase) => name,
        _ => "mod",
    }
}

fn against(order: &[&str], from: &str, to: &str) -> Option<String> {
    let place = |name| order.iter().position(|known| *known == name);
    match (place(from), place(to)) {
        (Some(at), Some(target)) if target <= at => None,
        (Some(_), Some(_)) => Some(format!("{from} comes before {to}")),
        _ => Some(format!("{from} or {to} has no place in the order")),
    }
}

/// Every path in a module's source that starts with `crate::` or `super::`.
fn imports(module: &[String], source: &str) -> Vec<ItemPath> {
    let lines = source.lines().filter(|line| !line.trim().starts_with("//"));
    let code = lines.collect::<Vec<_>>().join("\n");
    // To a file's own tests, `super` is the file.
    let code = code.replace("    use super::*;", "");
    let mut found = Vec::new();
    for (start, base) in [("crate::", &[][..]), ("super::", module)] {
        for (at, _) in code.match_indices(start) {
            if !code[..at].ends_with("::") {
                let mut rest = &code[at..];
                read_tree(&mut rest, base.to_vec(), &mut found);
            }
        }
    }
    found
}

/// Reads `a::b::{c, d::e}` from the start of `text`.
fn read_tree(text: &mut &str, mut path: ItemPath, found: &mut Vec<ItemPath>) {
    loop {
        if let Some(rest) = text.strip_prefix('{') {
            *text = rest.trim_start();
            while !text.starts_with('}') {
                read_tree(text, path.clone(), found);
                let rest = text.trim_start_matches(|c| c != ',' && c != '}');
                *text = rest.trim_start_matches(',').trim_start();
            }
            *text = &text[1..];
            return;
        }
        let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        match &text[..text.len() - rest.len()] {
            "crate" | "self" | "" => {}
            "super" => path.truncate(path.len().saturating_sub(1)),
            name => path.push(name.into()),
        }
        *text = rest;
        match rest.strip_prefix("::") {
            Some(rest) => *text = rest,
            None => return found.push(path),
        }
    }
}

/// Checks every file under `directory`, which holds `module`, and counts the imports.
fn check(directory: &Path, module: &[String], objections: &mut Vec<String>) -> usize {
    let mut count = 0;
    for entry in fs::read_dir(directory).expect("a directory of sources") {
        let path = entry.expect("an entry").path();
        let name = path.file_stem().expect("a name").to_string_lossy();
        let mut inner = module.to_vec();
        if name != "mod" && name != "lib" {
            inner.push(name.into());
        }
        if path.is_dir() {
            count += check(&path, &inner, objections);
            continue;
        }
        for target in imports(&inner, &fs::read_to_string(&path).expect("a source file")) {
            count += 1;
            if let Some(why) = objection(&inner, &target) {
                let (file, target) = (path.display(), target.join("::"));
                objections.push(format!("{file} imports {target}: {why}"));
            }
        }
    }
    count
}

#[test]
fn imports_point_one_way() {
    let mut objections = Vec::new();
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let count = check(&sources, &[], &mut objections);
    assert!(count > 1000, "only {count} imports were found");
    assert!(objections.is_empty(), "{}", objections.join("\n"));
}

#[test]
fn an_import_against_the_order_is_caught_however_it_is_written() {
    for (module, source, is_caught) in [
        ("tool/bash", "use crate::settings::Profile;", true),
        ("tool/bash", "use crate::{io::{Id, Op}, kernel};", true),
        ("tool/bash", "let _ = super::super::kernel::f();", true),
        ("tool/bash", "use super::{Cx, Job}; // fine", false),
        ("kernel/call", "use super::turn::Turn;", true),
        ("kernel/turn/reply", "use crate::kernel::Output;", true),
        ("kernel/turn/reply", "use crate::kernel::log::Log;", false),
        ("surface/print", "use super::host::Host;", true),
        ("surface/print", "use super::{Cx, common::view};", false),
        ("newcomer", "use crate::io::Id;", true),
    ] {
        let module: ItemPath = module.split('/').map(String::from).collect();
        let found = imports(&module, source);
        let caught = found.iter().any(|it| objection(&module, it).is_some());
        assert_eq!(caught, is_caught, "{source}");
    }
}
