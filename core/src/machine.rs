//! The contract: takes inputs, routes each to whoever waits for it, and gives out effects.

use crate::config::Config;
use crate::frame::{Code, Error};
use crate::io::{Effect, Id, Input, Signal, Time};
use crate::kernel::Kernel;
use crate::prelude::*;
use crate::scheduler::{Dispatch, InternalOp, Owner, Scheduler, Wake};
use crate::surface::exit::{self, Delivery};
use crate::surface::{self, Console, Cx, Surface};
use crate::trace::Trace;

/// After a signal, how long the last lines may take. A reader that has stopped reading must not
/// hold the exit.
const FLUSH_LIMIT_MS: u64 = 3000;
/// After a signal, how long a server has to hear that its call is cancelled and leave by itself.
const SERVER_EXIT_MS: u64 = 25;

/// A whole run of bingo. See the [crate's documentation](crate) for how to drive it.
pub struct Machine {
    scheduler: Scheduler,
    kernel: Kernel,
    console: Console,
    surface: Box<dyn Surface>,
    trace: Option<Trace>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It has not been told the time yet.
    New,
    Running,
    /// A signal came, or stdout failed.
    Stopping {
        until: Time,
        signalled: bool,
    },
    Exited,
}

impl Machine {
    pub fn new(config: Config) -> Machine {
        let mut console = Console::new(&config.environment);
        config
            .notices
            .iter()
            .for_each(|notice| console.notice("FLAG_IGNORED", notice));
        Machine {
            scheduler: Scheduler::new(config.environment.seed),
            trace: config.options.debug.then(Trace::default),
            surface: surface::choose(config.command, config.options, &config.environment),
            kernel: Kernel::new(config.environment),
            console,
            state: State::New,
        }
    }

    /// The next thing to do.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.scheduler.effects.pop_front()
    }

    /// When to call [`handle`](Machine::handle) with [`Input::Tick`], if nothing has happened by
    /// then.
    pub fn deadline(&self) -> Option<Time> {
        match self.state {
            State::New => Some(Time(0)),
            State::Running => self.scheduler.deadline(),
            State::Stopping { until, .. } => Some(
                self.scheduler
                    .deadline()
                    .map_or(until, |next| next.min(until)),
            ),
            State::Exited => None,
        }
    }

    /// Tells the machine what happened, and when.
    pub fn handle(&mut self, now: Time, input: Input) {
        self.scheduler.now = self.scheduler.now.max(now);
        let known_effects = self.scheduler.effects.len();
        match self.state {
            State::Exited => return,
            State::New => {
                self.state = State::Running;
                self.with_surface(|surface, cx| surface.start(cx));
            }
            State::Running | State::Stopping { .. } => {}
        }
        match input {
            Input::Report(id, report) => {
                self.trace
                    .iter_mut()
                    .for_each(|trace| trace.report(&mut self.console, id, &report));
                self.scheduler
                    .route(id, report)
                    .into_iter()
                    .for_each(|(owner, id, wake)| self.wake(owner, id, wake));
            }
            Input::Signal(_)
                if matches!(
                    self.state,
                    State::Stopping {
                        signalled: true,
                        ..
                    }
                ) =>
            {
                return self.exit_now();
            }
            Input::Signal(signal) => self.stop(signal, true),
            Input::Tick => {}
        }
        self.settle();
        if let Some(trace) = &mut self.trace {
            self.scheduler
                .effects
                .iter()
                .skip(known_effects)
                .for_each(|effect| trace.effect(&mut self.console, effect));
        }
        self.console.flush(&mut self.scheduler);
        self.scheduler.set_congested(self.console.is_behind());
        match (self.surface.ending(), self.state) {
            (Some(_), _) if self.scheduler.is_idle() => self.exit(),
            (_, State::Stopping { until, .. }) if until <= self.scheduler.now => self.exit_now(),
            _ => {}
        }
    }

    pub(crate) fn pending_effects(&self) -> &VecDeque<Effect> {
        &self.scheduler.effects
    }

    fn with_surface<T>(&mut self, work: impl FnOnce(&mut dyn Surface, &mut Cx) -> T) -> T {
        self.scheduler.owner = Owner::Surface;
        work(
            &mut *self.surface,
            &mut Cx {
                scheduler: &mut self.scheduler,
                kernel: &mut self.kernel,
                console: &mut self.console,
            },
        )
    }

    fn wake(&mut self, owner: Owner, id: Id, wake: Wake) {
        match owner {
            Owner::Nobody => {}
            Owner::Surface => self.with_surface(|surface, cx| surface.wake(cx, id, wake)),
            Owner::Console => {
                if let Some(failure) = self.console.wake(id, wake) {
                    if !self.surface.is_normal_disconnect(&failure) {
                        self.console.error(&Error::new(
                            Code::Storage,
                            format!("cannot write to stdout: {failure}"),
                        ));
                    }
                    self.stop(Signal::Terminate, false);
                }
            }
            Owner::Request(_) | Owner::Tree(_) | Owner::Session { .. } => {
                self.kernel.wake(&mut self.scheduler, owner, id, wake)
            }
        }
    }

    fn stop(&mut self, signal: Signal, signalled: bool) {
        let is_ending = self.surface.ending().is_some()
            || self.with_surface(|surface, cx| surface.stop(cx, signalled.then_some(signal)));
        if is_ending {
            self.console.retire_status();
            self.state = match self.state {
                State::Stopping {
                    until,
                    signalled: before,
                } => State::Stopping {
                    until,
                    signalled: signalled || before,
                },
                _ => State::Stopping {
                    until: self.scheduler.now.plus(FLUSH_LIMIT_MS),
                    signalled,
                },
            };
        }
    }

    /// Takes every step that needs no input.
    fn settle(&mut self) {
        loop {
            if let Some(output) = self.kernel.poll() {
                self.with_surface(|surface, cx| surface.handle_output(cx, output));
            } else if let Some(dispatch) = self.scheduler.dispatches.pop_front() {
                match dispatch {
                    Dispatch {
                        handler: Owner::Tree(tree),
                        ..
                    } => self.kernel.dispatch(&mut self.scheduler, tree, dispatch),
                    Dispatch {
                        id,
                        internal_op: Some(InternalOp::Host(request)),
                        ..
                    } => self.with_surface(|surface, cx| surface.ask_host(cx, id, Some(request))),
                    Dispatch { id, .. } => {
                        self.with_surface(|surface, cx| surface.ask_host(cx, id, None))
                    }
                }
            } else if let Some((owner, id, wake)) = self.scheduler.next_wake() {
                self.wake(owner, id, wake);
            } else if self.surface.ending().is_some() {
                self.console.release();
                self.scheduler.wind_down(if self.state == State::Running {
                    u64::MAX
                } else {
                    SERVER_EXIT_MS
                });
                if self.scheduler.dispatches.is_empty() {
                    return;
                }
            } else if !self.with_surface(|surface, cx| surface.step(cx)) {
                return;
            }
        }
    }

    fn exit_now(&mut self) {
        self.scheduler.kill_children();
        self.exit();
    }

    fn exit(&mut self) {
        let stdout = match self.console.failure() {
            Some(failure) if !self.surface.is_normal_disconnect(failure) => Delivery::Failed,
            _ if self.console.is_idle() => Delivery::Complete,
            _ => Delivery::Incomplete,
        };
        let code = exit::code(self.surface.ending(), stdout);
        self.scheduler.effects.push_back(Effect::Exit(code));
        self.state = State::Exited;
    }
}
