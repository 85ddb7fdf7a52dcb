//! `WebSearch`: has the session's provider search the web, in a request of its own.
//!
//! The provider's tool and its blocks never enter the conversation, since gateways refuse them.

use core::ops::ControlFlow;

use super::{Cx, Finished, Job, Plan, Step, Tool, USUAL, input, object};
use crate::frame::{Error, ToolOutput};
use crate::model::conversation::{self, Round};
use crate::model::provider::Endpoint;
use crate::model::{Api, Domains, Exchange, Kind, Reply, Request, Stop, Thinking};
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::{clip, head, one_line};

const QUERY_BYTES: usize = 8 << 10;
/// How much of the reply's text is given.
const TEXT_BYTES: usize = 64 << 10;
/// The output limit of that reply, unless the model's is lower.
const REPLY_TOKENS: u64 = 16_000;
const SYSTEM: &str = "Search the web for the user's query, and report briefly what you find.";

pub(super) static WEB_SEARCH: Tool = Tool {
    name: "WebSearch",
    description: "Searches the web, and gives a short report with its sources.",
    schema: || {
        let domains = json!({"type": "array", "items": {"type": "string"}});
        object(
            &["query"],
            json!({
                "query": {"type": "string"},
                "allowed_domains": domains,
                "blocked_domains": domains,
            }),
        )
    },
    parallel: true,
    suits: |api, _| api.search_tool.is_some(),
    summary_field: Some("query"),
    plan,
    ..USUAL
};

/// What a job needs to make a request of its own to the session's model.
pub(crate) struct Server<'a> {
    pub endpoint: &'a Endpoint,
    pub api: &'static Api,
    pub model: &'a str,
    pub output_limit: u64,
    /// Stands for what the provider's key program printed.
    pub key: &'a Value,
    pub idle_ms: u64,
    /// An error if that is spent.
    pub budget: Result<(), Error>,
}

#[derive(Deserialize)]
struct Input {
    query: String,
}

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let Input { query } = input(value)?;
    if query.trim().is_empty() || query.len() > QUERY_BYTES {
        return Err(format!("The query must have 1 to {QUERY_BYTES} bytes."));
    }
    let job = Search {
        query,
        domains: input(value)?,
        exchange: None,
    };
    Plan::new(Access::Web(None), job)
}

struct Search {
    query: String,
    domains: Domains,
    exchange: Option<Exchange>,
}

impl Search {
    fn send(&self, cx: &mut Cx) -> Result<Exchange, String> {
        const CANNOT: &str = "this provider has no search";
        let server = cx.server.as_ref().ok_or(CANNOT)?;
        let Server {
            endpoint,
            api,
            model,
            ..
        } = *server;
        let tool = api.search_tool.ok_or(CANNOT)?(&self.domains)?;
        server.budget.clone().map_err(|error| error.message)?;
        let request = Request {
            model,
            system: SYSTEM,
            providers_tool: Some(&tool),
            max_tokens: Some(server.output_limit.min(REPLY_TOKENS)),
            output_limit: server.output_limit,
            effort: None,
            thinking: Thinking::Unset,
            official: endpoint.defines_api(),
            is_continued: false,
        };
        let body = conversation::body(api, &request, &[Round::of_text(&self.query)]);
        let op = endpoint.request(api, model, body, server.key);
        let op = op.map_err(|error| error.message)?;
        let url = endpoint.shown_url(api, model);
        Ok(Exchange::send(cx.scheduler, api, op, url, server.idle_ms))
    }

    fn wait(&mut self, exchange: Exchange) -> Step {
        Step::Wait(self.exchange.insert(exchange).id)
    }
}

impl Job for Search {
    fn start(&mut self, cx: &mut Cx) -> Step {
        match self.send(cx) {
            Ok(exchange) => self.wait(exchange),
            Err(why) => Step::Done(failure(&why).into()),
        }
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        let Some(exchange) = self.exchange.take() else {
            return Step::failed("search", wake);
        };
        match exchange.wake(cx.scheduler, wake, &mut |reply| reply.fresh.clear()) {
            ControlFlow::Continue(exchange) => self.wait(exchange),
            ControlFlow::Break(Err(failed)) => Step::Done(failure(&failed.error.message).into()),
            ControlFlow::Break(Ok(reply)) => Step::Done(Finished::paid(result(&reply), &reply)),
        }
    }
}

fn failure(why: &str) -> ToolOutput {
    ToolOutput::error(format!(
        "Cannot search: {}.",
        head(why.trim_end_matches('.'), 2000)
    ))
}

fn result(reply: &Reply) -> ToolOutput {
    let searches = &reply.searches;
    match &searches.error {
        _ if reply.stop == Some(Stop::Refused) => return failure("the model or a filter refused"),
        Some(error) if !searches.has_run => {
            return failure(&format!("the provider's search failed ({error})"));
        }
        _ if !searches.has_run => return failure("the provider answered without searching"),
        _ => {}
    }
    let blocks = reply.blocks.iter().filter(|block| block.kind == Kind::Text);
    let text = String::from_iter(blocks.map(|block| block.text.as_str()));
    let mut text = clip(text.trim(), TEXT_BYTES).into_owned();
    if reply.stop != Some(Stop::Finished) {
        text += "\n[The report was cut short.]";
    }
    if let Some(error) = &searches.error {
        text += &format!("\n[One of the searches failed: {}]", head(error, 200));
    }
    text += if searches.sources.is_empty() {
        "\n\nNo source was named."
    } else {
        "\n\nSources:"
    };
    for (url, title) in &searches.sources {
        text += &format!(
            "\n- {} {}",
            one_line(&head(title, 200)),
            one_line(&head(url, 2000))
        );
    }
    ToolOutput::ok(text.trim_start())
}
