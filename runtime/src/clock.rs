//! The time that the machine is told, which never goes back.
//!
//! The OS's clock runs on while the process is suspended, by SIGSTOP or in a paused container. On
//! waking, a deadline may have passed although what it waited for is already there: an exit,
//! output, bytes on a socket. So when a deadline is found long past, this clock falls behind to
//! just before it, which leaves time to take those in. It catches up once no timer runs, since a
//! jump would cut short any timer that was set meanwhile.

use std::time::{Duration, Instant, SystemTime};

use bingo_core::io::Time;
use smol::{Timer, future};

/// A deadline that is met later than this was missed because the process did not run.
const LATE_MS: u64 = 25;
/// The same for a deadline that has been put off once. It is more, so that a process that is only
/// busy cannot put one off for ever.
const LATE_AGAIN_MS: u64 = 1000;
/// The most time that is left to take in what came during a suspension.
const GRACE_MS: u64 = 500;

/// The wall clock at the start, moved on by a clock that cannot jump.
pub(crate) struct Clock {
    /// The time from the Unix epoch to `start`.
    wall: Duration,
    start: Instant,
    lag: Lag,
    timer: Timer,
    /// When `timer` goes off, as a time since the epoch.
    alarm: Option<Duration>,
}

impl Clock {
    pub(crate) fn start() -> Clock {
        Clock {
            wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            start: Instant::now(),
            lag: Lag::default(),
            timer: Timer::never(),
            alarm: None,
        }
    }

    /// The time to tell a machine whose next deadline is this.
    pub(crate) fn now(&mut self, deadline: Option<Time>) -> Time {
        let real = self.since_epoch().as_millis() as u64;
        Time(self.lag.tell(real, deadline.map(|Time(millis)| millis)))
    }

    /// With no deadline, this never returns.
    pub(crate) async fn sleep_until(&mut self, deadline: Option<Time>) {
        let Some(Time(millis)) = deadline else {
            return future::pending().await;
        };
        let real = Duration::from_millis(millis.saturating_add(self.lag.behind));
        while millis > self.lag.told && real > self.since_epoch() {
            // Setting a timer wakes the reactor's thread, and the deadline moves with nearly every
            // input. So one that will go off too soon is left, and set again once it has.
            if self.alarm.is_none_or(|alarm| alarm > real) {
                self.timer
                    .set_after(real.saturating_sub(self.since_epoch()));
                self.alarm = Some(real);
            }
            (&mut self.timer).await;
            self.alarm = None;
        }
    }

    fn since_epoch(&self) -> Duration {
        self.wall + self.start.elapsed()
    }
}

/// How the time that is told stands to the real one. All are in milliseconds.
#[derive(Default)]
struct Lag {
    behind: u64,
    /// The latest time that was told.
    told: u64,
    /// The last deadline that was put off.
    put_off: Option<u64>,
}

impl Lag {
    fn tell(&mut self, real: u64, deadline: Option<u64>) -> u64 {
        match deadline {
            None => self.behind = 0,
            Some(deadline) if deadline > self.told => {
                let late = real.saturating_sub(self.behind).saturating_sub(deadline);
                let is_again = self.put_off == Some(deadline);
                if late > if is_again { LATE_AGAIN_MS } else { LATE_MS } {
                    // A short hitch earns a short grace, or load would slow every timer down.
                    self.behind += late + late.min(GRACE_MS);
                    self.put_off = Some(deadline);
                }
            }
            // The machine asks to be woken at once, as it does at its start.
            Some(_) => {}
        }
        self.told = self.told.max(real.saturating_sub(self.behind));
        self.told
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started_at(millis: u64) -> Lag {
        let mut lag = Lag::default();
        assert_eq!(lag.tell(millis, Some(0)), millis);
        lag
    }

    #[test]
    fn a_deadline_that_has_moved_either_way_is_slept_until() {
        const NEVER_MS: u64 = 1 << 40;
        for first_ms in [10, NEVER_MS] {
            let mut clock = Clock::start();
            let Time(start) = clock.now(None);
            let first = clock.sleep_until(Some(Time(start + first_ms)));
            smol::block_on(future::poll_once(first));

            smol::block_on(clock.sleep_until(Some(Time(start + 30))));
            assert!(clock.now(None) >= Time(start + 30));
        }
    }

    #[test]
    fn a_deadline_that_is_met_in_time_is_not_moved() {
        assert_eq!(started_at(1000).tell(3002, Some(3000)), 3002);
    }

    #[test]
    fn a_deadline_that_passed_in_a_suspension_comes_after_a_grace() {
        let mut lag = started_at(1000);
        assert_eq!(lag.tell(60_000, Some(3000)), 3000 - GRACE_MS);
        assert_eq!(lag.tell(60_000 + GRACE_MS, Some(3000)), 3000);
    }

    #[test]
    fn the_clock_never_goes_back_and_catches_up_only_when_no_timer_runs() {
        let mut lag = started_at(1000);
        assert_eq!(lag.tell(60_000, Some(1010)), 1000);
        assert_eq!(lag.tell(61_000, Some(9000)), 1510);
        assert_eq!(lag.tell(61_001, None), 61_001);
    }

    #[test]
    fn a_busy_process_puts_a_deadline_off_only_once() {
        let mut lag = started_at(1000);
        assert!(lag.tell(3100, Some(3000)) < 3000);
        assert!(lag.tell(3300, Some(3000)) >= 3000);
    }
}
