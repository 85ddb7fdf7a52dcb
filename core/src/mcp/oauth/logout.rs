//! `bingo mcp logout`. It only forgets the tokens; their issuer is not told.

use super::flow::{Cx, Flow};
use super::{Account, store};
use crate::frame::{Code, Error};
use crate::io::{Id, Op};
use crate::lookup::Suspend;
use crate::mcp::ServerConfig;
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};

pub(crate) struct Logout {
    config: ServerConfig,
    flow: Flow,
}

impl Logout {
    pub(crate) fn new(config: &ServerConfig) -> Logout {
        Logout {
            config: config.clone(),
            flow: Flow::default(),
        }
    }

    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        self.flow.wake(scheduler, id, wake);
    }

    /// Once it is over, says whether the server had any tokens.
    pub(crate) fn advance(&mut self, scheduler: &mut Scheduler) -> Option<Result<bool, Error>> {
        self.flow.run(scheduler, |cx| log_out(cx, &self.config))
    }
}

fn log_out(cx: Cx, config: &ServerConfig) -> Result<bool, Suspend> {
    let Some(account) = Account::find(cx, config)? else {
        return Ok(false);
    };
    // Without the lock, a refresh that is under way would put them back.
    store::lock(cx, &account)?;
    let path = store::path(&account)?;
    match cx.results.ask(Op::Remove(path.into()))? {
        Err(failure) if !failure.is_absence() => {
            Err(Error::new(Code::Storage, format!("cannot remove {path}: {failure}")).into())
        }
        outcome => Ok(outcome.is_ok()),
    }
}
