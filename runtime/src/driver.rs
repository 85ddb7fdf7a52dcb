//! The loop that drives the machine, and the table from each operation to the code that performs
//! it.
//!
//! A new [`Op`] is one row in [`Driver::start`]. The row picks a way to run from [`Tasks`], and
//! calls a function that gives the [`Outcome`].

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use async_channel::Receiver;
use bingo_core::Machine;
use bingo_core::config::{Command, Config, Run};
use bingo_core::frame::{Code, Error};
use bingo_core::io::{
    Effect, Failure, Http, Id, Input, KeyCommand, Op, Outcome, Report, Returned, Source, Spawn,
    Stream,
};
use smol::LocalExecutor;
use smol::future::{self, FutureExt};

use crate::children::Children;
use crate::clock::Clock;
use crate::journals::Journals;
use crate::scratch::Scratches;
use crate::secrets::Secrets;
use crate::tape::Recorder;
use crate::tasks::{Control, Tasks};
use crate::{
    Extras, LineRequest, descriptors, documents, done, files, html, http, images, keys, oauth,
    search, signals, stdio,
};

/// How many inputs may wait, and so how far the children's output may run ahead of the machine.
const INBOX_CAPACITY: usize = 8;

/// Sets the process up, runs the machine to its exit, and cleans up after it.
pub(crate) fn run(mut config: Config, extras: Extras) -> u8 {
    let secrets = Arc::new(Secrets::default());
    // This comes before the tape, whose first line is the config.
    for document in config.options.inline_documents() {
        *document = secrets.hold(document);
    }
    let recorder = match &extras.tape {
        Some(path) => record_or_refuse(path, &mut config),
        None => None,
    };
    if matches!(config.command, Command::Serve | Command::Acp) {
        descriptors::expect_many();
    }

    let executor = Rc::new(LocalExecutor::new());
    let (inbox, inputs) = async_channel::bounded(INBOX_CAPACITY);
    match signals::forward(inbox.clone()) {
        Ok(forwarding) => executor.spawn(forwarding).detach(),
        Err(error) => {
            let message = format!("cannot listen for signals: {error}");
            return stdio::report_error(&Error::new(Code::Internal, message));
        }
    }
    let mut driver = Driver {
        tasks: Tasks::new(executor.clone(), inbox),
        secrets,
        clients: Rc::default(),
        children: Children::new(executor.clone()),
        journals: Journals::default(),
        listeners: oauth::Listeners::default(),
        scratches: Scratches::default(),
        line_editor: extras.line_editor,
        line_reader: extras.line_reader,
        completions: Vec::new(),
    };
    let code = smol::block_on(executor.run(driver.drive(Machine::new(config), recorder, &inputs)));

    driver.children.kill_orphans();
    driver.scratches.remove_all();
    // The process is about to end, and closing connections and threads first would only delay that.
    std::mem::forget(driver);
    code
}

/// Starts a tape. If that fails the command becomes a refusal, so that the machine reports the
/// error in the output format that was asked for.
fn record_or_refuse(path: &Path, config: &mut Config) -> Option<Recorder> {
    let error = match Recorder::create(path, config) {
        Ok(recorder) => return Some(recorder),
        Err(error) => error,
    };
    let run = match &config.command {
        Command::Run(run) => run.clone(),
        _ => Run::default(),
    };
    let message = format!("cannot record to {}: {error}", path.display());
    config.command = Command::Refuse { message, run };
    None
}

/// Performs the machine's effects, and owns all that outlasts a single operation.
struct Driver {
    tasks: Tasks,
    /// Shared with the threads that decode settings.
    secrets: Arc<Secrets>,
    clients: Rc<http::Clients>,
    children: Children,
    journals: Journals,
    listeners: oauth::Listeners,
    scratches: Scratches,
    line_editor: Option<fn(Op) -> Outcome>,
    line_reader: Option<fn(LineRequest) -> Outcome>,
    /// For the next line that is read.
    completions: Vec<String>,
}

impl Driver {
    /// The loop of the core's contract: perform every effect, then hand over one input.
    async fn drive(
        &mut self,
        mut machine: Machine,
        mut recorder: Option<Recorder>,
        inputs: &Receiver<Input>,
    ) -> u8 {
        let mut clock = Clock::start();
        loop {
            while let Some(effect) = machine.poll_effect() {
                match effect {
                    Effect::Start(id, op) => self.start(id, op),
                    Effect::More(id) => self.control(id, Control::More),
                    Effect::Cancel(id) => self.control(id, Control::Cancel),
                    Effect::Kill(id) => self.children.kill(id),
                    Effect::Exit(code) => {
                        // Freeing a long session would only delay the exit.
                        std::mem::forget(machine);
                        return match recorder.map(Recorder::finish) {
                            Some(Err(error)) => stdio::report_error(&error),
                            Some(Ok(())) | None => code,
                        };
                    }
                }
            }
            let input = match self.tasks.pop_ready() {
                Some(input) => input,
                None => {
                    let tick = async {
                        clock.sleep_until(machine.deadline()).await;
                        Ok(Input::Tick)
                    };
                    inputs.recv().or(tick).await.unwrap_or(Input::Tick)
                }
            };
            if let Input::Report(id, Report::Done(_)) = &input {
                self.tasks.forget(*id);
                self.children.forget(*id);
            }
            let now = clock.now(machine.deadline());
            match &mut recorder {
                Some(recorder) => recorder.handle(&mut machine, now, input),
                None => machine.handle(now, input),
            }
        }
    }

    /// A child is cancelled by a signal. Any other operation that does not listen runs to its end.
    fn control(&mut self, id: Id, control: Control) {
        if let Some(listener) = self.tasks.listener(id) {
            let _ = listener.try_send(control);
        } else if control == Control::Cancel {
            self.children.terminate(id);
        }
    }

    /// Begins an operation. Every row closes it, at once or from a task.
    fn start(&mut self, id: Id, op: Op) {
        let tasks = &mut self.tasks;
        match op {
            Op::Write(stream, bytes) => self.write(id, stream, bytes),
            Op::ReadStdin => self.read_stdin(id),
            Op::InspectStdin => tasks.spawn_cancellable(id, |_| stdio::inspect_stdin()),
            Op::ReadLine { .. } => self.read_line(id, op),
            Op::OfferCompletions(words) => {
                self.completions = words;
                tasks.close(id, Ok(Returned::Nothing));
            }
            Op::DropTypeahead => tasks.close(id, done(stdio::drop_typeahead())),
            Op::Http(request) => self.send_request(id, request, None),
            Op::SignedHttp(request) => {
                let signer = http::Signer::new(&request, &self.secrets);
                self.send_request(id, request.http, Some(signer));
            }
            Op::RunKeyCommand(command) => self.run_key_command(id, command),
            Op::ReadKeyFile(file) => tasks.close(id, keys::read_file(&file, &self.secrets)),
            Op::Spawn(spawn) => self.spawn_child(id, &spawn),
            Op::Feed { child, bytes, last } => {
                tasks.spawn(id, self.children.feed(child, bytes, last));
            }
            Op::Resolve(paths) => tasks.spawn_cancellable(id, move |_| files::resolve(&paths)),
            Op::Read {
                path,
                offset,
                limit,
            } => tasks.spawn_cancellable(id, move |_| files::read(&path, offset, limit)),
            Op::ReadText { path, limit } => {
                tasks.spawn_cancellable(id, move |_| files::read_text(&path, limit));
            }
            Op::ReadTexts(read) => {
                tasks.spawn_cancellable(id, move |_| files::read_texts(&read));
            }
            Op::Collect(wanted) => tasks.spawn_cancellable(id, move |_| files::collect(&wanted)),
            Op::Decode { source, withhold } => self.decode(id, source, withhold),
            Op::Validate { schema, values } => {
                tasks.spawn_cancellable(id, move |_| documents::validate(schema, &values));
            }
            Op::ScaleImage(scale) => tasks.spawn_cancellable(id, move |_| images::scale(&scale)),
            Op::ConvertHtml(it) => {
                tasks.spawn_cancellable(id, move |_| Ok(Returned::Text(html::to_text(&it.text))));
            }
            Op::FindUnset(it) => tasks.close(id, Ok(self.secrets.find_unset(&it.texts))),
            Op::Modes(modes) => tasks.close(id, files::modes(&modes.paths)),
            Op::List(directory) => tasks.spawn_cancellable(id, move |_| files::list(&directory)),
            Op::Scan(scan) => tasks.spawn_cancellable(id, move |_| files::scan(&scan)),
            Op::Find(find) => tasks.spawn_cancellable(id, move |stop| search::find(&find, stop)),
            Op::Search(search) => {
                tasks.spawn_cancellable(id, move |stop| search::search(&search, stop));
            }
            op => self.start_write(id, op),
        }
    }

    /// The operations that change something on the disk, and so are not cancelled.
    fn start_write(&mut self, id: Id, op: Op) {
        let tasks = &mut self.tasks;
        match op {
            Op::Add(it) if it.sync => tasks.spawn_blocking(id, move || done(files::add(&it))),
            Op::Add(addition) => tasks.close(id, done(files::add(&addition))),
            Op::Replace {
                path,
                bytes,
                expected,
            } => tasks.spawn_blocking(id, move || files::replace(&path, &bytes, &expected)),
            Op::ReplaceAll(all) => tasks.spawn_blocking(id, move || files::replace_all(&all)),
            // Short of a sync these only touch the page cache, and doing them here keeps them in
            // order.
            Op::Lock { path, create } => tasks.close(id, self.journals.lock(path, create)),
            Op::Append { path, bytes, sync } if sync => self.append_and_sync(id, &path, &bytes),
            Op::Append { path, bytes, .. } => tasks.close(id, self.journals.append(&path, &bytes)),
            Op::Truncate { path, length } => tasks.close(id, self.journals.truncate(&path, length)),
            Op::Unlock(path) => tasks.close(id, self.journals.unlock(&path)),
            Op::Save { path, bytes } => tasks.close(id, files::save(&path, &bytes)),
            Op::Remove(path) => tasks.close(id, files::remove(&path)),
            Op::MakeScratch => tasks.close(id, self.scratches.make()),
            Op::RemoveScratch(scratch) => self.remove_scratch(id, &scratch.path),
            Op::CheckSandbox(sandbox) | Op::Isolate(sandbox) => {
                tasks.close(id, self.children.sandboxes.check(&sandbox));
            }
            Op::SetAside(request) => tasks.close(id, files::set_aside(request)),
            op => self.start_sign_in(id, op),
        }
    }

    /// The operations of signing in to a server.
    fn start_sign_in(&mut self, id: Id, op: Op) {
        let (tasks, secrets) = (&mut self.tasks, self.secrets.clone());
        match op {
            Op::Expand(wanted) => tasks.close(id, oauth::expand(wanted, &secrets)),
            Op::ReadSecrets(file) => tasks.close(id, oauth::read(&file, &secrets)),
            Op::SaveSecrets(file) => tasks.spawn_blocking(id, move || oauth::save(file, &secrets)),
            Op::HoldLock(lock) => {
                let holding = oauth::hold_lock(lock.path, tasks.reporter(id), tasks.listen(id));
                tasks.spawn(id, holding);
            }
            Op::FetchJson(request) => {
                let fetching =
                    http::fetch(self.clients.clone(), secrets, request, tasks.listen(id));
                tasks.spawn(id, fetching);
            }
            Op::Sign(assertion) => tasks.close(id, oauth::sign(&assertion, &secrets)),
            Op::MakeVerifier => tasks.close(id, oauth::make_verifier(&secrets)),
            Op::Listen(listener) => tasks.close(id, self.listeners.listen(listener.port)),
            Op::AwaitRedirect(wanted) => {
                let waiting = self
                    .listeners
                    .await_redirect(wanted, secrets, tasks.listen(id));
                tasks.spawn(id, waiting);
            }
            Op::Launch(launch) => tasks.close(id, oauth::launch(&launch.spawn, &secrets)),
            _ => tasks.close(id, Err(Failure::unsupported())),
        }
    }

    fn write(&mut self, id: Id, stream: Stream, bytes: Vec<u8>) {
        if stdio::can_write_now(stream, bytes.len()) {
            self.tasks.close(id, stdio::write(stream, &bytes));
        } else {
            self.tasks
                .spawn_blocking(id, move || stdio::write(stream, &bytes));
        }
    }

    fn read_stdin(&mut self, id: Id) {
        if stdio::can_read_now() {
            // Through the inbox, so that a stdin that is always ready cannot keep a signal out.
            self.tasks.spawn(id, future::ready(stdio::read()));
        } else {
            self.tasks.spawn_waiting(id, |_| stdio::read());
        }
    }

    fn read_line(&mut self, id: Id, op: Op) {
        let completions = std::mem::take(&mut self.completions);
        match (self.line_reader, self.line_editor) {
            (Some(read), _) => self.tasks.spawn_waiting(id, move |is_cancelled| {
                read(LineRequest {
                    op,
                    completions,
                    is_cancelled,
                })
            }),
            (None, Some(edit)) => self.tasks.spawn_waiting(id, move |_| edit(op)),
            (None, None) => self.tasks.close(id, Err(Failure::unsupported())),
        }
    }

    fn send_request(&mut self, id: Id, request: Http, signer: Option<http::Signer>) {
        let exchange = http::exchange(
            self.clients.clone(),
            self.secrets.clone(),
            request,
            signer,
            self.tasks.reporter(id),
            self.tasks.listen(id),
        );
        self.tasks.spawn(id, exchange);
    }

    fn spawn_child(&mut self, id: Id, spawn: &Spawn) {
        let reporter = self.tasks.reporter(id);
        match self.children.spawn(spawn, &self.secrets, reporter) {
            Ok(watching) => self.tasks.spawn(id, watching),
            Err(failure) => self.tasks.close(id, Err(failure)),
        }
    }

    fn run_key_command(&mut self, id: Id, command: KeyCommand) {
        let reporter = self.tasks.reporter(id);
        match keys::run_command(&mut self.children, self.secrets.clone(), command, reporter) {
            Ok(watching) => self.tasks.spawn(id, watching),
            Err(failure) => self.tasks.close(id, Err(failure)),
        }
    }

    fn decode(&mut self, id: Id, source: Source, withhold: Vec<String>) {
        // A file that the user named may be a pipe, whose writer may never finish.
        let may_block = matches!(source, Source::Named(_));
        let secrets = self.secrets.clone();
        let decode = move || documents::decode(&source, &withhold, &secrets);
        if may_block {
            self.tasks.spawn_waiting(id, move |_| decode());
        } else {
            self.tasks.close(id, decode());
        }
    }

    fn remove_scratch(&mut self, id: Id, path: &str) {
        match self.scratches.take(path) {
            Ok(directory) => {
                self.children.sandboxes.close(path);
                let writers_gone = self.children.signalled_have_ended();
                let remove = move || done(directory.close());
                self.tasks.spawn_blocking_after(id, writers_gone, remove);
            }
            Err(failure) => self.tasks.close(id, Err(failure)),
        }
    }

    /// Appends on the spot, to keep appends in order. Only the wait for the disk needs a thread.
    fn append_and_sync(&mut self, id: Id, path: &str, bytes: &[u8]) {
        let appended = self.journals.append(path, bytes);
        match appended.and_then(|_| self.journals.syncer(path)) {
            Ok(sync) => self.tasks.spawn_blocking(id, sync),
            Err(failure) => self.tasks.close(id, Err(failure)),
        }
    }
}
