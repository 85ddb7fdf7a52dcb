//! The `script` provider: replies from a list, so that all but the model can run with no server.

use alloc::sync::Arc;
use core::sync::atomic::{AtomicUsize, Ordering};

use crate::frame::{Code, Error};
use crate::prelude::*;
use crate::script;

/// A list of replies and a position in it. Clones share the position, so a subagent takes its
/// replies from the same script as its parent.
#[derive(Clone)]
pub(crate) struct Script {
    replies: Arc<[script::Reply]>,
    /// How many have been asked for. It is atomic only so that the machine is `Send`.
    used: Arc<AtomicUsize>,
}

impl Script {
    pub(crate) fn new(replies: Vec<script::Reply>) -> Script {
        Script {
            replies: replies.into(),
            used: Arc::default(),
        }
    }

    /// Takes the next reply, or fails if the script has run out.
    pub(crate) fn next(&self) -> Result<script::Reply, Error> {
        let index = self.used.fetch_add(1, Ordering::Relaxed);
        let Some(reply) = self.replies.get(index) else {
            let count = self.replies.len();
            let message = format!("the script has no reply left after its {count}: add one");
            return Err(Error::new(Code::ProviderUnavailable, message));
        };
        Ok(reply.clone())
    }
}
