//! The loop, and the table from each operation to the code that performs it.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use async_channel::{Receiver, Sender};
use bingo_core::Machine;
use bingo_core::config::{Command, Config};
use bingo_core::frame::{Code, Error};
use bingo_core::io::{Effect, Failure, Id, Input, Op, Outcome, Report, Returned, Source, Time};
use smol::future::{self, FutureExt};
use smol::{LocalExecutor, Timer, unblock};

use crate::children::Children;
use crate::journals::Journals;
use crate::secrets::Secrets;
use crate::tape::Recorder;
use crate::{Extras, descriptors, documents, files, http, sandbox, search, signals, stdio};

/// How far the children's output may run ahead of the machine.
const INBOX: usize = 8;

/// What the machine can say to an operation under way.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    More,
    Cancel,
}

/// An operation's line back to the machine.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub id: Id,
    inbox: Sender<Input>,
}

impl Reporter {
    pub(crate) async fn report(&self, report: Report) {
        // The inbox closes only when the run is over.
        let _ = self.inbox.send(Input::Report(self.id, report)).await;
    }
}

struct Driver {
    executor: Rc<LocalExecutor<'static>>,
    inbox: Sender<Input>,
    /// The reports of operations that were done on the spot.
    ready: VecDeque<Input>,
    controls: HashMap<Id, Sender<Control>>,
    secrets: Arc<Secrets>,
    clients: Rc<http::Clients>,
    children: Children,
    journals: Journals,
    scratch: Vec<tempfile::TempDir>,
    line_editor: Option<fn(Op) -> Outcome>,
}

/// The wall clock at the start, moved on by a clock that cannot jump.
struct Clock {
    wall: Duration,
    start: Instant,
}

impl Clock {
    fn now(&self) -> Time {
        Time((self.wall + self.start.elapsed()).as_millis() as u64)
    }

    async fn reach(&self, deadline: Option<Time>) {
        match deadline
            .map(|at| Duration::from_millis(at.0).saturating_sub(self.wall + self.start.elapsed()))
        {
            Some(Duration::ZERO) => {}
            Some(wait) => drop(Timer::after(wait).await),
            None => future::pending().await,
        }
    }
}

pub(crate) fn run(mut config: Config, extras: Extras) -> u8 {
    let secrets = Arc::new(Secrets::default());
    config
        .options
        .inline_documents()
        .for_each(|document| *document = secrets.hold(document));
    let recorder = extras.tape.and_then(|path| {
        let refused = |error| {
            let run = if let Command::Run(run) = &config.command {
                run.clone()
            } else {
                Default::default()
            };
            Command::Refuse {
                message: format!("cannot record to {}: {error}", path.display()),
                run,
            }
        };
        Recorder::create(&path, &config)
            .map_err(refused)
            .map_err(|refusal| config.command = refusal)
            .ok()
    });
    if config.command == Command::Serve {
        descriptors::expect_many();
    }
    let (executor, (inbox, inputs)) =
        (Rc::new(LocalExecutor::new()), async_channel::bounded(INBOX));
    match signals::forward(inbox.clone()) {
        Ok(forwarding) => executor.spawn(forwarding).detach(),
        Err(error) => {
            return stdio::report_error(&Error::new(
                Code::Internal,
                format!("cannot listen for signals: {error}"),
            ));
        }
    }
    let (ready, controls, clients, journals, scratch) = Default::default();
    let children = Children::new(executor.clone());
    let mut driver = Driver {
        executor: executor.clone(),
        inbox,
        ready,
        controls,
        secrets,
        clients,
        children,
        journals,
        scratch,
        line_editor: extras.line_editor,
    };
    let code = smol::block_on(executor.run(driver.drive(Machine::new(config), recorder, &inputs)));
    driver.children.kill_orphans();
    driver.scratch.clear();
    // The process is about to end, and closing connections and threads first would only delay that.
    std::mem::forget(driver);
    code
}

impl Driver {
    async fn drive(
        &mut self,
        mut machine: Machine,
        mut recorder: Option<Recorder>,
        inputs: &Receiver<Input>,
    ) -> u8 {
        let clock = Clock {
            wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            start: Instant::now(),
        };
        loop {
            while let Some(effect) = machine.poll_effect() {
                match effect {
                    Effect::Start(id, op) => self.start(id, op),
                    Effect::More(id) => self.control(id, Control::More),
                    Effect::Cancel(id) => self.control(id, Control::Cancel),
                    Effect::Kill(id) => self.children.kill(id),
                    Effect::Exit(code) => {
                        std::mem::forget(machine);
                        return recorder
                            .map_or(Ok(()), Recorder::finish)
                            .map_or_else(|error| stdio::report_error(&error), |()| code);
                    }
                }
            }
            let input = match self.ready.pop_front() {
                Some(input) => input,
                None => {
                    let tick = async {
                        clock.reach(machine.deadline()).await;
                        Ok(Input::Tick)
                    };
                    inputs.recv().or(tick).await.unwrap_or(Input::Tick)
                }
            };
            if let Input::Report(id, Report::Done(_)) = &input {
                self.controls.remove(id);
                self.children.forget(*id);
            }
            match &mut recorder {
                Some(recorder) => recorder.handle(&mut machine, clock.now(), input),
                None => machine.handle(clock.now(), input),
            }
        }
    }

    fn control(&mut self, id: Id, control: Control) {
        if let Some(controls) = self.controls.get(&id) {
            let _ = controls.try_send(control);
        } else if control == Control::Cancel {
            self.children.terminate(id);
        }
    }

    fn start(&mut self, id: Id, op: Op) {
        let (reporter, secrets) = (
            Reporter {
                id,
                inbox: self.inbox.clone(),
            },
            self.secrets.clone(),
        );
        let outcome = match op {
            Op::Write(stream, bytes) if stdio::can_write_now(stream, bytes.len()) => {
                stdio::write(stream, &bytes)
            }
            Op::ReadStdin if stdio::can_read_now() => {
                return self.finish(reporter, future::ready(stdio::read()));
            }
            Op::Write(stream, bytes) => {
                return self.finish(reporter, unblock(move || stdio::write(stream, &bytes)));
            }
            Op::ReadStdin => return self.spawn_cancellable(reporter, |_| stdio::read()),
            Op::InspectStdin => {
                return self
                    .spawn_cancellable(reporter, |_| Ok(Returned::Flag(stdio::is_left_open())));
            }
            Op::ReadLine { .. } => match self.line_editor {
                Some(edit) => return self.spawn_cancellable(reporter, move |_| edit(op)),
                None => Err(Failure::unsupported()),
            },
            Op::Http(request) => {
                let controls = self.take_controls(id);
                return self.finish(
                    reporter.clone(),
                    http::exchange(self.clients.clone(), secrets, request, reporter, controls),
                );
            }
            Op::Spawn(spawn) => match self.children.spawn(&spawn, &secrets, reporter.clone()) {
                Ok(life) => return self.finish(reporter, life),
                Err(failure) => Err(failure),
            },
            Op::Feed { child, bytes, last } => {
                return self.finish(reporter, self.children.feed(child, bytes, last));
            }
            Op::Resolve(paths) => {
                return self.spawn_cancellable(reporter, move |_| files::resolve(&paths));
            }
            Op::Read {
                path,
                offset,
                limit,
            } => {
                return self
                    .spawn_cancellable(reporter, move |_| files::read(&path, offset, limit));
            }
            Op::ReadText { path, limit } => {
                return self
                    .spawn_cancellable(reporter, move |_| documents::read_text(&path, limit));
            }
            Op::Decode {
                source: source @ Source::Named(_),
                withhold,
            } => {
                return self.spawn_cancellable(reporter, move |_| {
                    documents::decode(&source, &withhold, &secrets)
                });
            }
            Op::Validate { schema, values } => {
                return self
                    .spawn_cancellable(reporter, move |_| documents::validate(schema, &values));
            }
            Op::List(directory) => {
                return self.spawn_cancellable(reporter, move |_| files::list(&directory));
            }
            Op::Walk {
                root,
                globs,
                file_type,
                limit,
            } => {
                return self.spawn_cancellable(reporter, move |stop| {
                    search::walk(&root, &globs, file_type.as_deref(), limit, stop)
                });
            }
            Op::Search(search) => {
                return self.spawn_cancellable(reporter, move |stop| search::search(&search, stop));
            }
            Op::Replace {
                path,
                bytes,
                expected,
            } => {
                return self.finish(
                    reporter,
                    unblock(move || files::replace(&path, &bytes, &expected)),
                );
            }
            Op::Append {
                path,
                bytes,
                sync: true,
            } => {
                match self
                    .journals
                    .append(&path, &bytes)
                    .and_then(|_| self.journals.syncer(&path))
                {
                    Ok(sync) => return self.finish(reporter, unblock(sync)),
                    Err(failure) => Err(failure),
                }
            }
            // These only touch the page cache, and doing them here keeps them in order.
            Op::Append {
                path,
                bytes,
                sync: false,
            } => self.journals.append(&path, &bytes),
            Op::Decode { source, withhold } => documents::decode(&source, &withhold, &secrets),
            Op::Lock { path, create } => self.journals.lock(path, create),
            Op::Truncate { path, length } => self.journals.truncate(&path, length),
            Op::Unlock(path) => self.journals.unlock(&path),
            Op::Save { path, bytes } => files::save(&path, &bytes),
            Op::Remove(path) => files::done(std::fs::remove_file(path)),
            Op::MakeScratch => files::scratch(&mut self.scratch),
            Op::CheckSandbox(sandbox) => files::done(sandbox::confined(&sandbox, || Ok(()))),
            _ => Err(Failure::unsupported()),
        };
        self.ready
            .push_back(Input::Report(id, Report::Done(outcome)));
    }

    fn take_controls(&mut self, id: Id) -> Receiver<Control> {
        let (sender, receiver) = async_channel::unbounded();
        self.controls.insert(id, sender);
        receiver
    }

    /// Closes an operation with the outcome of some work.
    fn finish(&self, reporter: Reporter, work: impl Future<Output = Outcome> + 'static) {
        self.executor
            .spawn(async move { reporter.report(Report::Done(work.await)).await })
            .detach();
    }

    /// Runs blocking work that changes nothing, so that a cancel need not wait for it. It is told
    /// when to give up.
    fn spawn_cancellable(
        &mut self,
        reporter: Reporter,
        work: impl FnOnce(&AtomicBool) -> Outcome + Send + 'static,
    ) {
        let (controls, stop) = (
            self.take_controls(reporter.id),
            Arc::new(AtomicBool::new(false)),
        );
        let told = stop.clone();
        let cancelled = async move {
            let _ = controls.recv().await;
            stop.store(true, Ordering::Relaxed);
            Err(Failure::cancelled())
        };
        self.finish(reporter, unblock(move || work(&told)).or(cancelled));
    }
}
