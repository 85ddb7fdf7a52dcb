//! `ListMcpResourcesTool` and `ReadMcpResourceTool`. They need no rule, but one that restricts a
//! whole server holds for its resources.

use super::ask;
use super::content::{self, TEXT_BYTES};
use super::reach::as_strs;
use crate::io::{Failure, Returned};
use crate::mcp::{self, ListedServer};
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::{Cx, Job, Plan, Step, Tool, USUAL, input, object};
use crate::util::text::{head, one_line};

/// Each method, with the key of its list.
const LISTS: [(&str, &str); 2] = [
    ("resources/templates/list", "resourceTemplates"),
    ("resources/list", "resources"),
];
/// For one list. A server could name new pages for ever.
const PAGE_LIMIT: usize = 1000;
const DESCRIPTION_BYTES: usize = 300;

pub(crate) static LIST_RESOURCES: Tool = Tool {
    name: "ListMcpResourcesTool",
    description: "Lists the resources and URI templates of the MCP servers, or of one.",
    schema: || object(&[], json!({"server": {"type": "string"}})),
    parallel: true,
    only_looks: true,
    plan: plan_listing,
    ..USUAL
};

pub(crate) static READ_RESOURCE: Tool = Tool {
    name: "ReadMcpResourceTool",
    description: "Reads a resource of an MCP server.",
    schema: || {
        object(
            &["server", "uri"],
            json!({"server": {"type": "string"}, "uri": {"type": "string"}}),
        )
    },
    parallel: true,
    only_looks: true,
    summary_field: Some("uri"),
    plan: plan_reading,
    ..USUAL
};

fn access(server: Option<&str>) -> Access {
    Access::Resources(server.map(mcp::rule_names).unwrap_or_default())
}

fn plan_listing(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let listing: Listing = input(value)?;
    Plan::new(access(listing.server.as_deref()), listing)
}

fn plan_reading(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let reading: Reading = input(value)?;
    Plan::new(access(Some(&reading.server)), reading)
}

fn servers<'a>(cx: &'a Cx) -> impl Iterator<Item = ListedServer<'a>> {
    cx.reach().servers().filter(|it| it.has_resources())
}

/// The result for a server that has no resources to give. `None` if it has.
fn refuse(cx: &Cx, server: &str) -> Option<Step> {
    let names = Vec::from_iter(servers(cx).map(ListedServer::name));
    let failure = cx
        .reach()
        .servers()
        .find(|it| it.name() == server)
        .and_then(ListedServer::failure);
    let why =
        failure.unwrap_or_else(|| format!("Those that have resources are: {}", names.join(", ")));
    (!names.contains(&server))
        .then(|| Step::error(format!("Cannot read from the server {server}. {why}.")))
}

#[derive(Deserialize)]
struct Reading {
    server: String,
    uri: String,
}

impl Job for Reading {
    fn start(&mut self, cx: &mut Cx) -> Step {
        refuse(cx, &self.server)
            .unwrap_or_else(|| ask(cx, &self.server, "resources/read", json!({"uri": self.uri})))
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        let Wake::Done(Ok(Returned::Document { value, .. })) = wake else {
            return Step::failed(&format!("read {}", self.uri), wake);
        };
        let contents = value["contents"].as_array().into_iter().flatten();
        let parts = contents.map(|it| content::part(&json!({"type": "resource", "resource": it})));
        Step::Done(content::joined(parts, "\n", TEXT_BYTES).into())
    }
}

#[derive(Default, Deserialize)]
struct Listing {
    server: Option<String>,
    /// Each server with each of [`LISTS`]. The first is being read.
    #[serde(skip)]
    left: VecDeque<(String, (&'static str, &'static str))>,
    /// The cursors of that one so far.
    #[serde(skip)]
    seen: BTreeSet<String>,
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    has_failure: bool,
    #[serde(skip)]
    has_entry: bool,
}

impl Listing {
    fn next(&mut self, cx: &mut Cx, params: Value) -> Step {
        match self.left.front() {
            Some(_) if self.text.len() > TEXT_BYTES => Step::ok(format!(
                "{}\n[The rest is left out.]",
                head(&self.text, TEXT_BYTES)
            )),
            Some((server, (method, _))) => ask(cx, server, method, params),
            None if self.has_failure && !self.has_entry => Step::error(self.text.trim_end()),
            None if self.text.is_empty() => Step::ok("There are no resources."),
            None => Step::ok(head(self.text.trim_end(), TEXT_BYTES)),
        }
    }

    fn add(&mut self, server: &str, entry: &Value) {
        let text = |name: &str| entry[name].as_str();
        let uri = text("uri").or(text("uriTemplate")).unwrap_or_default();
        let about = ["name", "mimeType", "description"]
            .into_iter()
            .filter_map(text);
        let about = Vec::from_iter(about).join(", ");
        self.text += &one_line(&format!(
            "{server}: {uri} ({})",
            head(&about, DESCRIPTION_BYTES)
        ));
        self.text.push('\n');
        self.has_entry = true;
    }
}

impl Job for Listing {
    fn start(&mut self, cx: &mut Cx) -> Step {
        if let Some(refusal) = self.server.as_ref().and_then(|it| refuse(cx, it)) {
            return refusal;
        }
        for server in servers(cx) {
            let name = server.name();
            match &self.server {
                Some(wanted) if wanted != name => {}
                // The gate has judged only a server that was named.
                None if cx.policy().restricts_whole(&as_strs(&server.rule_names())) => {
                    self.text += &format!("{name}: listed only if it is named as the server\n");
                }
                _ => self.left.extend(LISTS.map(|list| (name.into(), list))),
            }
        }
        self.next(cx, json!({}))
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        let (Wake::Done(outcome), Some((server, (_, key)))) = (wake, self.left.front().cloned())
        else {
            return Step::error("The listing was lost.");
        };
        match outcome {
            Ok(Returned::Document { value, .. }) => {
                for entry in value[key].as_array().into_iter().flatten() {
                    self.add(&server, entry);
                }
                let cursor = value["nextCursor"]
                    .as_str()
                    .filter(|it| self.seen.insert((*it).into()));
                match cursor {
                    Some(cursor) if self.seen.len() < PAGE_LIMIT => {
                        return self.next(cx, json!({"cursor": cursor}));
                    }
                    Some(_) => self.text += &format!("{server}: its later pages are left out\n"),
                    None => {}
                }
            }
            // Many servers that have resources lack the method for templates.
            _ if key != "resources" => {}
            outcome => {
                self.text += &format!("{server}: cannot be listed: {}\n", Failure::of(outcome));
                self.has_failure = true;
            }
        }
        self.left.pop_front();
        self.seen.clear();
        self.next(cx, json!({}))
    }
}
