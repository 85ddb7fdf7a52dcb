//! [`Machine`], the one type that a runtime drives.
//!
//! It owns the scheduler, the kernel, the console and the run's surface. Each input goes to the
//! part that waits for it; then [`Machine::settle`] passes messages between the parts until none
//! has anything left to do.
//!
//! The machine decides when the run exits. With which code is decided by [`exit::code`], in
//! `surface/exit.rs`.

use crate::config::Config;
use crate::frame::{Code, Error};
use crate::io::{Effect, Failure, Id, Input, Report, Time};
use crate::kernel::{Kernel, Output};
use crate::otel::Exporter;
use crate::prelude::*;
use crate::scheduler::{Dispatch, InternalOp, Owner, Scheduler, Wake};
use crate::surface::exit::{self, Delivery};
use crate::surface::{self, AfterStop, Console, Cx, Stop, Surface};
use crate::trace::Trace;

/// After a signal, how long the last lines may take. A reader that has stopped reading must not
/// hold the exit.
const FLUSH_LIMIT_MS: u64 = 3000;
/// After a signal, how long an MCP server has to learn that its call is cancelled and exit by
/// itself.
const SERVER_EXIT_MS: u64 = 25;
/// With no signal, how long what nobody waits for may still take, such as an `async` hook.
const LINGER_MS: u64 = 1500;

/// A whole run of bingo. See the [crate's documentation](crate) for how to drive it.
pub struct Machine {
    scheduler: Scheduler,
    kernel: Kernel,
    console: Console,
    surface: Box<dyn Surface>,
    /// Only with `--debug`.
    trace: Option<Trace>,
    /// Only with `--otel`.
    exporter: Option<Exporter>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It has not been told the time yet, so nothing has started.
    New,
    Running,
    /// A signal came, or stdout failed.
    Stopping {
        /// When the run exits even if it has not finished.
        until: Time,
        /// Whether a signal has come. The next one exits at once.
        signalled: bool,
    },
    /// [`Effect::Exit`] has been queued, and inputs are ignored.
    Exited,
}

impl Machine {
    /// Prepares a run. It starts at the first call of [`handle`](Machine::handle), which the first
    /// [`deadline`](Machine::deadline) asks for at once.
    pub fn new(config: Config) -> Machine {
        let mut console = Console::new(&config.environment);
        for notice in &config.notices {
            console.notice("FLAG_IGNORED", notice);
        }
        let exporter = config
            .options
            .otel
            .then(|| Exporter::new(&config.environment, &mut console));
        Machine {
            exporter: exporter.flatten(),
            scheduler: Scheduler::new(config.environment.seed),
            trace: config.options.debug.then(Trace::default),
            surface: surface::choose(config.command, config.options, &config.environment),
            kernel: Kernel::new(config.environment),
            console,
            state: State::New,
        }
    }

    /// The next thing for the runtime to do. After every input, call this until it gives `None`.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.scheduler.effects.pop_front()
    }

    /// When to call [`handle`](Machine::handle) with [`Input::Tick`], if nothing has happened by
    /// then. Any input may change it. With `None`, no timer is running.
    pub fn deadline(&self) -> Option<Time> {
        let next_alarm = self.scheduler.deadline();
        match self.state {
            State::New => Some(Time(0)),
            State::Running => next_alarm,
            State::Stopping { until, .. } => Some(next_alarm.map_or(until, |at| at.min(until))),
            State::Exited => None,
        }
    }

    /// Tells the machine what happened, and when.
    ///
    /// The clock never goes back: a time in the past counts as the latest so far. A report for an
    /// unknown id is dropped, and so is every input after [`Effect::Exit`].
    pub fn handle(&mut self, now: Time, input: Input) {
        self.scheduler.now = self.scheduler.now.max(now);
        let old_effects = self.scheduler.effects.len();
        match self.state {
            State::Exited => return,
            State::New => {
                self.state = State::Running;
                self.with_surface(|surface, cx| surface.start(cx));
            }
            State::Running | State::Stopping { .. } => {}
        }

        match input {
            Input::Report(id, report) => self.handle_report(id, report),
            Input::Signal(_) if self.was_signalled() => {
                self.exit_now();
                return;
            }
            Input::Signal(signal) => self.stop(Stop::Signal(signal)),
            Input::Tick => {}
        }
        self.settle();

        if let Some(trace) = &mut self.trace {
            for effect in self.scheduler.effects.iter().skip(old_effects) {
                trace.effect(&mut self.console, effect);
            }
        }
        self.console.flush(&mut self.scheduler);
        self.scheduler.set_congested(self.console.is_behind());

        if self.has_finished() && self.scheduler.is_idle() {
            self.exit();
        } else if let State::Stopping { until, .. } = self.state
            && until <= self.scheduler.now
        {
            self.exit_now();
        }
    }

    /// The effects that have not been polled yet, for a tape to hash.
    pub(crate) fn pending_effects(&self) -> &VecDeque<Effect> {
        &self.scheduler.effects
    }

    /// Whether the surface has said its last. Its output and its children may still be pending.
    fn has_finished(&self) -> bool {
        self.surface.ending().is_some()
    }

    fn was_signalled(&self) -> bool {
        matches!(self.state, State::Stopping { signalled, .. } if signalled)
    }

    /// Lends the surface the other parts. What it starts meanwhile belongs to it.
    fn with_surface<T>(&mut self, work: impl FnOnce(&mut dyn Surface, &mut Cx) -> T) -> T {
        self.scheduler.owner = Owner::Surface;
        let mut cx = Cx {
            scheduler: &mut self.scheduler,
            kernel: &mut self.kernel,
            console: &mut self.console,
        };
        work(&mut *self.surface, &mut cx)
    }

    fn handle_report(&mut self, id: Id, report: Report) {
        if let Some(trace) = &mut self.trace {
            trace.report(&mut self.console, id, &report);
        }
        if let Some((owner, id, wake)) = self.scheduler.route(id, report) {
            self.wake(owner, id, wake);
        }
    }

    /// Gives news of an id to the part that owns it.
    fn wake(&mut self, owner: Owner, id: Id, wake: Wake) {
        match owner {
            Owner::Nobody => {}
            Owner::Surface => self.with_surface(|surface, cx| surface.wake(cx, id, wake)),
            Owner::Console => {
                if let Some(failure) = self.console.wake(id, wake) {
                    self.handle_stdout_failure(&failure);
                }
            }
            Owner::Exporter => {
                if let Some(exporter) = &mut self.exporter {
                    exporter.wake(&mut self.scheduler, &mut self.console, id, wake);
                }
            }
            Owner::Request(_) | Owner::Tree(_) | Owner::Session { .. } => {
                self.kernel.wake(&mut self.scheduler, owner, id, wake);
            }
        }
    }

    fn handle_stdout_failure(&mut self, failure: &Failure) {
        if !self.surface.is_normal_disconnect(failure) {
            let message = format!("cannot write to stdout: {failure}");
            self.console.error(&Error::new(Code::Storage, message));
        }
        self.stop(Stop::StdoutFailed);
    }

    /// Asks the surface to end the run and, unless it declines, limits how long that may take.
    fn stop(&mut self, stop: Stop) {
        if !self.has_finished() {
            let after = self.with_surface(|surface, cx| surface.stop(cx, stop));
            if after == AfterStop::Continue {
                return;
            }
        }
        self.console.retire_status();
        let until = match self.state {
            State::Stopping { until, .. } => until,
            _ => self.scheduler.now.plus(FLUSH_LIMIT_MS),
        };
        let signalled = self.was_signalled() || matches!(stop, Stop::Signal(_));
        self.state = State::Stopping { until, signalled };
    }

    /// Takes every step that needs no input.
    ///
    /// The surface's own steps come last, so it has seen all that one line of input caused before
    /// it takes the next.
    fn settle(&mut self) {
        loop {
            if let Some(output) = self.kernel.poll() {
                if let (Some(exporter), Output::Frame(frame)) = (&mut self.exporter, &output) {
                    exporter.observe(&mut self.scheduler, frame);
                }
                self.with_surface(|surface, cx| surface.handle_output(cx, output));
            } else if let Some(dispatch) = self.scheduler.dispatches.pop_front() {
                self.dispatch(dispatch);
            } else if let Some((owner, id, wake)) = self.scheduler.next_wake() {
                self.wake(owner, id, wake);
            } else if self.has_finished() {
                self.wind_down();
                // Cancelling an internal operation is a dispatch too.
                if self.scheduler.dispatches.is_empty() {
                    return;
                }
            } else if !self.with_surface(|surface, cx| surface.step(cx)) {
                return;
            }
        }
    }

    /// Gives an internal operation, or its cancellation, to the part that carries it out.
    fn dispatch(&mut self, dispatch: Dispatch) {
        if let Owner::Tree(tree) = dispatch.handler {
            self.kernel.dispatch(&mut self.scheduler, tree, dispatch);
            return;
        }
        let request = match dispatch.internal_op {
            Some(InternalOp::Host(request)) => Some(request),
            _ => None,
        };
        self.with_surface(|surface, cx| surface.ask_host(cx, dispatch.id, request));
    }

    /// Lets the last output go, and ends everything else.
    fn wind_down(&mut self) {
        self.console.release();
        let limit_ms = match self.state {
            State::Running => LINGER_MS,
            _ => SERVER_EXIT_MS,
        };
        self.scheduler.wind_down(limit_ms);
    }

    /// Exits without waiting for the operations that are still open.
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
