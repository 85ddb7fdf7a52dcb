//! The time that the machine is told, which never goes back.

use std::time::{Duration, Instant, SystemTime};

use bingo_core::io::Time;
use smol::{Timer, future};

/// The wall clock at the start, moved on by a clock that cannot jump.
pub(crate) struct Clock {
    /// The time from the Unix epoch to `start`.
    wall: Duration,
    start: Instant,
}

impl Clock {
    pub(crate) fn start() -> Clock {
        Clock {
            wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            start: Instant::now(),
        }
    }

    pub(crate) fn now(&self) -> Time {
        Time(self.since_epoch().as_millis() as u64)
    }

    /// With no deadline, this never returns.
    pub(crate) async fn sleep_until(&self, deadline: Option<Time>) {
        let Some(Time(millis)) = deadline else {
            return future::pending().await;
        };
        let wait = Duration::from_millis(millis).saturating_sub(self.since_epoch());
        if !wait.is_zero() {
            Timer::after(wait).await;
        }
    }

    fn since_epoch(&self) -> Duration {
        self.wall + self.start.elapsed()
    }
}
