//! How a server stands, for a client that asks.

use super::server::Server;
use crate::prelude::*;

/// One server's state, and what it offers.
pub(crate) struct ServerStatus {
    /// Its key in the settings.
    pub name: String,
    /// Such as `connected` or `failed`.
    pub state: &'static str,
    /// By the server's own names for them.
    pub tools: Vec<String>,
    /// Why it is down, if it is.
    pub failure: Option<String>,
    /// The `serverInfo` that it gave, or null.
    pub info: Value,
}

impl ServerStatus {
    pub(super) fn of(server: &Server) -> ServerStatus {
        let tools = server.offer.tools.iter();
        ServerStatus {
            name: server.name.clone(),
            state: server.state.name(),
            tools: tools.map(|tool| tool.own_name.clone()).collect(),
            failure: server.failure(),
            info: server.offer.info.clone(),
        }
    }
}
