//! `ToolSearch` and `CallMcpTool`: the way to a server's tools that are not in the model's list.
//!
//! They are ordinary tools, so they work on every provider and leave the list as it is.

use core::cmp::Reverse;

use super::content::TEXT_BYTES;
use super::is_tool_name;
use crate::frame::ToolSpec;
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::{Cx, Job, Plan, Step, Tool, USUAL, input, object};
use crate::util::text::head;

const USUAL_RESULTS: usize = 5;
const RESULT_LIMIT: usize = 50;
/// Of a longer query, only this many words count.
const WORD_LIMIT: usize = 32;

pub(crate) static SEARCH: Tool = Tool {
    name: "ToolSearch",
    description: "Finds MCP tools that are not in your list, and gives their definitions.",
    schema: || {
        object(
            &["query"],
            json!({
                "query": {"type": "string", "description": "Words, or select:name1,name2"},
                "max_results": {"type": "integer"},
            }),
        )
    },
    parallel: true,
    only_looks: true,
    summary_field: Some("query"),
    plan,
    ..USUAL
};

/// A good call of it never runs as itself: see [`unwrap_call`].
pub(crate) static CALL: Tool = Tool {
    name: "CallMcpTool",
    description: "Calls an MCP tool that ToolSearch has found, by its full name.",
    schema: || {
        object(
            &["name"],
            json!({
                "name": {"type": "string"},
                "arguments": {"type": "object", "additionalProperties": true},
            }),
        )
    },
    plan: |_, policy| {
        Err(match policy.restricts_whole(&["CallMcpTool"]) {
            true => "A rule restricts this tool. Call the MCP tool by its own name.".into(),
            false => {
                "It needs a name that starts with mcp__, and arguments that are an object.".into()
            }
        })
    },
    ..USUAL
};

/// The name and the input of the call inside a `CallMcpTool`. That is what rules, hooks and clients
/// see.
pub(crate) fn unwrap_call(input: &Value) -> Option<(String, Value)> {
    let name = input["name"].as_str().filter(|it| is_tool_name(it))?;
    match &input["arguments"] {
        Value::Null => Some((name.into(), json!({}))),
        arguments => arguments
            .is_object()
            .then(|| (name.into(), arguments.clone())),
    }
}

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    Plan::new(Access::Free(None), input::<Search>(value)?)
}

#[derive(Deserialize)]
struct Search {
    query: String,
    max_results: Option<usize>,
}

impl Search {
    /// Takes each tool's name and description, and gives the best names first.
    fn find<'a>(&self, tools: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<&'a str> {
        let query = self.query.trim();
        if let Some(list) = query.strip_prefix("select:") {
            let names = BTreeSet::from_iter(list.split(',').map(str::trim));
            let is_named = |name: &&str| names.contains(name) || names.contains(own_name(name));
            return tools
                .map(|it| it.0)
                .filter(is_named)
                .take(RESULT_LIMIT)
                .collect();
        }
        let query = query.to_lowercase();
        let words = query
            .split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty());
        let words = Vec::from_iter(words.take(WORD_LIMIT));
        let mut scored = Vec::from_iter(tools.map(|tool| (score(tool, &query, &words), tool.0)));
        scored.retain(|((_, matched, _), _)| *matched > 0);
        scored.sort_by_key(|(score, _)| Reverse(*score));
        let wanted = self
            .max_results
            .unwrap_or(USUAL_RESULTS)
            .clamp(1, RESULT_LIMIT);
        scored
            .into_iter()
            .take(wanted)
            .map(|(_, tool)| tool)
            .collect()
    }
}

/// What follows `mcp__server__`.
fn own_name(name: &str) -> &str {
    name.splitn(3, "__").last().unwrap_or(name)
}

/// Whether the query is its name, how many of the words it has, and how well it has them.
fn score(tool: (&str, &str), query: &str, words: &[&str]) -> (bool, usize, usize) {
    let (name, description) = (tool.0.to_lowercase(), tool.1.to_lowercase());
    let has_whole = |text: &str, word: &str| {
        text.split(|c: char| !c.is_alphanumeric())
            .any(|it| it == word)
    };
    let weight = |word: &&str| match (name.contains(word), description.contains(word)) {
        (true, _) => 3 + usize::from(has_whole(&name, word)),
        (false, true) => 1 + usize::from(has_whole(&description, word)),
        (false, false) => 0,
    };
    let weights = Vec::from_iter(words.iter().map(weight).filter(|it| *it > 0));
    (
        name == query || own_name(&name) == query,
        weights.len(),
        weights.iter().sum(),
    )
}

impl Job for Search {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let mut text = String::new();
        let found = self.find(cx.reach().tools().map(|it| (it.name(), it.description())));
        for tool in found.into_iter().filter_map(|it| cx.servers.tool(it)) {
            let ToolSpec {
                name,
                description,
                input_schema,
            } = tool.spec();
            // Half a schema would be of no use.
            if text.len() > TEXT_BYTES {
                text += &format!("{name} is left out for its size; select it alone.\n");
            } else {
                let schema = input_schema.to_string();
                text += &format!(
                    "{name}\n{description}\nInput schema: {}\n\n",
                    head(&schema, TEXT_BYTES)
                );
            }
        }
        if text.is_empty() {
            return Step::ok("No tool matches. Try other words.");
        }
        Step::ok(text.trim_end())
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        Step::failed("search", wake)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_with_most_of_the_words_comes_first() {
        let tools = [
            ("mcp__a__pay_list", "Lists invoices."),
            ("mcp__a__op", "Refunds a PAYMENT."),
            ("mcp__a__pay", "Pays."),
            ("mcp__b__other", "Unrelated."),
        ];
        let found = |query: &str| {
            let search = Search {
                query: query.into(),
                max_results: None,
            };
            Vec::from_iter(search.find(tools.into_iter()).into_iter().map(own_name))
        };
        assert_eq!(found("pay refund"), ["op", "pay_list", "pay"]);
        assert_eq!(found("pay")[0], "pay");
        assert_eq!(found("select:other, mcp__a__op"), ["op", "other"]);
    }
}
