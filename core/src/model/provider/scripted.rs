//! The `script` provider.

use alloc::sync::Arc;
use core::sync::atomic::{AtomicUsize, Ordering};

use crate::frame::{Code, Error};
use crate::prelude::*;
use crate::script;

/// A subagent takes its replies from the same script as its parent.
#[derive(Clone)]
pub(crate) struct Script {
    replies: Arc<[script::Reply]>,
    used: Arc<AtomicUsize>,
}

impl Script {
    pub(crate) fn new(replies: Vec<script::Reply>) -> Script {
        Script {
            replies: replies.into(),
            used: Arc::default(),
        }
    }

    pub(crate) fn next(&self) -> Result<script::Reply, Error> {
        let spent = || {
            Error::new(
                Code::ProviderUnavailable,
                format!(
                    "the script has no reply left after its {}: add one",
                    self.replies.len()
                ),
            )
        };
        self.replies
            .get(self.used.fetch_add(1, Ordering::Relaxed))
            .cloned()
            .ok_or_else(spent)
    }
}
