//! Names the servers' tools in which the model's list is behind: those that it lacks, those that
//! have changed, and those that have gone.
//!
//! They may be thousands. So all are named once, as far as they fit, and after that only the new
//! ones.

use crate::frame::ToolSpec;
use crate::kernel::context::Cx;
use crate::prelude::*;
use crate::tool::mcp::CALL;
use crate::util::hash::fingerprint;

/// For the first telling, and for each later one.
const FIRST_BYTES: usize = 12 << 10;
const LATER_BYTES: usize = 2 << 10;
/// The length of the hash by which a session remembers that it has told of a tool.
const MARK_DIGITS: usize = 8;

pub(super) struct Unlisted<'a>(Vec<Entry<'a>>);

#[derive(Clone)]
struct Entry<'a> {
    server: &'a str,
    name: &'a str,
    is_gone: bool,
    mark: String,
}

impl<'a> Unlisted<'a> {
    /// There are none without `CallMcpTool`, since the list itself then follows the servers.
    pub(super) fn find(cx: &'a Cx, offered: &'a [ToolSpec]) -> Unlisted<'a> {
        let mut entries = Vec::new();
        let offered = BTreeMap::from_iter(offered.iter().map(|it| (it.name.as_str(), it)));
        for server in cx
            .tree
            .servers
            .listed()
            .filter(|_| offered.contains_key(CALL.name))
        {
            let mut add = |name: &'a str, is_gone: bool, version: &str| {
                let mark = fingerprint(&format!("{name} {is_gone} {version}"), MARK_DIGITS);
                entries.push(Entry {
                    server: server.name(),
                    name,
                    is_gone,
                    mark,
                });
            };
            for tool in cx.reach().tools_of(server) {
                match offered.get(tool.name()) {
                    None => add(tool.name(), false, ""),
                    Some(old) if *old != tool.spec() => {
                        add(tool.name(), false, &json!(tool.spec()).to_string());
                    }
                    Some(_) => {}
                }
            }
            let prefix = server.prefix();
            let own = offered
                .keys()
                .filter(|it| server.is_ready() && it.starts_with(&prefix));
            for name in own.filter(|it| cx.tree.servers.tool(it).is_none()) {
                add(name, true, "");
            }
        }
        Unlisted(entries)
    }

    /// Remembers them all.
    pub(super) fn marks(&self) -> String {
        self.0.iter().map(|it| it.mark.as_str()).collect()
    }

    pub(super) fn describe_all(&self) -> String {
        describe(&self.0, FIRST_BYTES)
    }

    /// Those that earlier [marks](Unlisted::marks) lack.
    pub(super) fn describe_since(&self, marks: &str) -> String {
        let known = BTreeSet::from_iter(marks.as_bytes().chunks(MARK_DIGITS));
        let new = self
            .0
            .iter()
            .filter(|it| !known.contains(it.mark.as_bytes()));
        describe(&Vec::from_iter(new.cloned()), LATER_BYTES)
    }
}

fn describe(entries: &[Entry], bytes: usize) -> String {
    let (gone, lacking): (Vec<&Entry>, _) = entries.iter().partition(|it| it.is_gone);
    let mut text = String::new();
    if !gone.is_empty() {
        text += &format!("These MCP tools are gone: {}.\n", names(&gone, LATER_BYTES));
    }
    if !lacking.is_empty() {
        text += "These MCP tools are not in your list, or differ from it. Get a definition with ToolSearch, \
            and call the tool with CallMcpTool.\n";
    }
    // What a small server leaves of its share goes to the larger ones.
    let mut servers = Vec::from_iter(lacking.chunk_by(|one, other| one.server == other.server));
    servers.sort_by_key(|it| it.len());
    for (at, tools) in servers.iter().enumerate() {
        let share = bytes.saturating_sub(text.len()) / (servers.len() - at);
        text += &format!("- {}: {}\n", tools[0].server, names(tools, share));
    }
    text.trim_end().into()
}

/// As many as fit.
fn names(entries: &[&Entry], bytes: usize) -> String {
    let mut text = String::new();
    for (at, entry) in entries.iter().enumerate() {
        let comma = if at == 0 { "" } else { ", " };
        if text.len() + entry.name.len() > bytes {
            return format!("{text}{comma}{} more", entries.len() - at);
        }
        text += comma;
        text += entry.name;
    }
    text
}
