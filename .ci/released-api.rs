//! The released API of `bingo-core` and `bingo-runtime`, as another crate may rely on it.
//! `.ci/released-api` compiles this file, and nothing runs it.
//!
//! A release's own programs do not use every item, nor each in its strictest way. So this file
//! builds every closed struct and variant, matches every closed enum with no wildcard, reads every
//! field of the open types, and asks for the traits that they implement.
//!
//! Add to it when an item is released. Changing or removing a line breaks a promise.

#![allow(dead_code)]

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use bingo_core::config::*;
use bingo_core::frame::*;
use bingo_core::io::*;
use bingo_core::{Machine, script, tape};
use bingo_runtime::Extras;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Stands for a value of any type.
fn any<T>() -> T {
    unimplemented!()
}

/// What every type of plain data in the API implements.
trait Data: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync {}
impl<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync> Data for T {}

/// Each of the types implements the trait.
macro_rules! implements {
    ($bound:path: $($type:ty),*) => {{
        fn check<T: $bound>() {}
        $(check::<$type>();)*
    }};
}

/// Structs that a program may write as literals, so they can gain no field.
macro_rules! closed_structs {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        implements!(Data: $name);
        let _ = $name { $($field: any::<$type>()),* };
    )*};
}

/// Structs that may gain fields, and must keep these.
macro_rules! open_structs {
    ($($name:path { $($field:ident: $type:ty),* })*) => {$(
        implements!(Data: $name);
        $(let _: $type = any::<$name>().$field;)*
    )*};
}

/// Enums that may gain variants. A program may build the ones named, so those can gain no field.
macro_rules! open_enums {
    ($($name:ident {
        $($variant:ident $(($($item:ty),*))? $({ $($field:ident: $type:ty),* })?),*
    })*) => {$(
        implements!(Data: $name);
        $(let _: $name = $name::$variant $(($(any::<$item>()),*))? $({
            $($field: any::<$type>()),*
        })?;)*
    )*};
}

/// Enums that a program may also match with no wildcard, so they can gain no variant.
macro_rules! closed_enums {
    ($($name:ident { $($variant:ident $(($($item:ty),*))?),* })*) => {$(
        open_enums! { $name { $($variant $(($($item),*))?),* } }
        match any::<$name>() {
            $($name::$variant { .. } => {})*
        }
    )*};
}

/// Variants that may gain fields, and must keep these.
macro_rules! open_variants {
    ($($name:ident { $($variant:ident { $($field:ident: $type:ty),* }),* })*) => {$($(
        if let $name::$variant { $($field,)* .. } = any::<$name>() {
            $(let _: $type = $field;)*
        }
    )*)*};
}

fn machine_and_runtime() {
    let _: &'static str = bingo_core::RPC_SCHEMA;
    let _: fn(Config) -> Machine = Machine::new;
    let _: fn(&mut Machine) -> Option<Effect> = Machine::poll_effect;
    let _: fn(&Machine) -> Option<Time> = Machine::deadline;
    let _: fn(&mut Machine, Time, Input) = Machine::handle;
    let _: fn(&Config) -> Vec<u8> = tape::header;
    let _: fn(&mut Machine, Time, Input) -> Vec<u8> = tape::record;
    let _: fn(&mut tape::Replay, &[u8]) -> Result<Vec<Effect>, Error> = tape::Replay::line;

    let _: fn() -> std::io::Result<Environment> = bingo_runtime::environment;
    let _: fn(Config) -> u8 = bingo_runtime::run;
    let _: fn(Config, Extras) -> u8 = bingo_runtime::run_with;
    let _: fn(&Path) -> u8 = bingo_runtime::replay;
    let _: Option<PathBuf> = any::<Extras>().tape;
    let _: Option<fn(Op) -> Outcome> = any::<Extras>().line_editor;

    implements!(Send: Machine, tape::Replay, Extras);
    implements!(Default: tape::Replay, Extras);
}

fn io() {
    closed_enums! {
        Effect { Start(Id, Op), More(Id), Cancel(Id), Kill(Id), Exit(u8) }
        Stream { Out, Err }
        Text { Plain(String), Template(String) }
        Source { Found(String), Named(String), Inline(String) }
        Expected { Absent, Stamp(String) }
        FileKind { Missing, File, Directory, Other }
    }
    closed_structs! {
        Chunk { bytes: Vec<u8>, size: u64, stamp: String, image: Option<Image> }
        Image { media_type: String, width: usize, height: usize }
        Resolved { path: String, kind: FileKind }
        Entry { path: String, modified: Time }
        Hit { path: String, line: u64, text: String, matched: bool }
        Failure { kind: FailureKind, message: String }
    }
    open_enums! {
        Input { Report(Id, Report), Signal(Signal), Tick }
        Signal { Interrupt, Terminate }
        Report {
            Head { status: u16, headers: Vec<(String, String)> },
            Output(Stream, Vec<u8>), Exited(i32), Done(Outcome)
        }
        Op {
            Write(Stream, Vec<u8>), ReadStdin, InspectStdin, Http(Http), Spawn(Spawn),
            Resolve(Vec<String>), Remove(String), List(String), Search(Search), Unlock(String),
            MakeScratch, CheckSandbox(Sandbox),
            ReadLine { prompt: String, remember: bool, history: Option<String> },
            Feed { child: Id, bytes: Vec<u8>, last: bool },
            Read { path: String, offset: u64, limit: u64 },
            ReadText { path: String, limit: u64 },
            Decode { source: Source, withhold: Vec<String> },
            Replace { path: String, bytes: Vec<u8>, expected: Expected },
            Save { path: String, bytes: Vec<u8> },
            Walk { root: String, globs: Vec<String>, file_type: Option<String>, limit: usize },
            Lock { path: String, create: bool },
            Append { path: String, bytes: Vec<u8>, sync: bool },
            Truncate { path: String, length: u64 },
            Validate { schema: Value, values: Vec<Value> }
        }
        Returned {
            Nothing, Flag(bool), Text(String), Bytes(Vec<u8>), Chunk(Chunk),
            Document { value: Value, digest: String },
            Resolved(Vec<Resolved>), Entries(Vec<Entry>), Hits(Vec<Hit>)
        }
        FailureKind {
            Cancelled, Unsupported, NotFound, Locked, Changed, Invalid, Unreachable, Closed, Other
        }
    }
    open_structs! {
        Http { method: String, url: Text, headers: Vec<(String, Text)>, body: Vec<u8> }
        Spawn {
            argv: Vec<Text>, cwd: String, unset: Vec<String>, env: Vec<(String, Text)>,
            piped: bool, sandbox: Option<Sandbox>
        }
        Sandbox { writable: Vec<String>, network: bool }
        Search {
            files: Vec<String>, pattern: String, ignore_case: bool, multiline: bool,
            only_matching: bool, context: (usize, usize), count_only: bool, limit: usize,
            width: usize
        }
    }
    let _: fn(u64) -> Id = Id;
    let _: fn(u64) -> Time = Time;
    let _: Result<Returned, Failure> = any::<Outcome>();
    let _: fn(&Text) -> &str = Text::as_str;
    let _: Text = Text::from("");
    let _: Failure = Failure::new(FailureKind::Other, any::<&dyn Display>());
    let _: [fn() -> Failure; 2] = [Failure::cancelled, Failure::unsupported];

    implements!(Data: Id, Time);
    implements!(Copy: Id, Time, Stream, Signal, FileKind, FailureKind);
    implements!(Eq: Stream, Signal, Text, FileKind, FailureKind);
    implements!(Ord: Id, Time);
    implements!(Hash: Id);
    implements!(Default: Time, Chunk, Spawn, Sandbox);
    implements!(Display: Time, Failure);
}

fn config_and_script() {
    open_enums! {
        Command {
            Run(Run), Serve, ShowSettings, Print(String),
            ListSessions { json: bool },
            ShowSession { name: String, json: bool },
            DeleteSession { name: String },
            PruneSessions { older_than_ms: u64 },
            Trust { revoke: bool },
            Refuse { message: String, run: Run }
        }
        Format { Text, Json, StreamJson }
        Stdin { Auto, Wait, Ignore }
    }
    open_structs! {
        Config {
            command: Command, options: Options, environment: Environment, notices: Vec<String>
        }
        Run {
            prompt: Option<String>, images: Vec<String>, print: bool, format: Format, hosted: bool,
            host_answers: bool, partial_messages: bool, replay_user_messages: bool, stdin: Stdin,
            resume: Option<String>, latest: bool, key: Option<String>, fork: bool, as_claude: bool
        }
        Options {
            cwd: Option<String>, add_dirs: Vec<String>, provider: Option<String>,
            model: Option<String>, fallback_model: Option<String>, effort: Option<String>,
            thinking: Option<String>, max_thinking_tokens: Option<u64>, max_tokens: Option<u64>,
            system_prompt: Option<String>, system_prompt_file: Option<String>,
            append_system_prompt: Option<String>, tools: Option<String>, max_turns: Option<u32>,
            max_retries: Option<u32>, max_total_tokens: Option<u64>, idle_timeout_ms: Option<u64>,
            timeout_ms: Option<u64>, fail_on_denial: bool, permission_mode: Option<String>,
            allow_bypass: bool, allowed_tools: Vec<String>, disallowed_tools: Vec<String>,
            sandbox: Option<String>, settings: Vec<String>, setting_sources: Option<String>,
            trust_project: bool, mcp_config: Vec<String>, strict_mcp_config: bool,
            json_schema: Option<String>, agents: Option<String>, no_session_persistence: bool,
            verbose: bool, debug: bool
        }
        Environment { cwd: String, platform: String, seed: u64, terminal: Terminal }
        Terminal { stdin: bool, stdout: bool, stderr: bool }
        script::Reply { thinking: String, text: String, calls: Vec<script::Call> }
        script::Call { name: String, input: Value }
    }
    let _: fn(Command, Environment) -> Config = Config::new;
    let _: Environment = Environment::new("", any::<u64>(), any::<Vec<(String, String)>>());
    let _: Option<&mut String> = any::<&mut Options>().inline_documents().next();
    let _: script::Reply = script::Reply::say("").call("", any::<Value>());

    implements!(Copy: Format, Stdin, Terminal);
    implements!(Eq: Format, Stdin);
    implements!(Default: Run, Format, Stdin, Options, Environment, Terminal, script::Reply);
}

fn events() {
    open_variants! {
        Event {
            SessionUpdated { summary: Box<Summary> },
            SessionClosed { reason: CloseReason },
            TurnStarted { turn: String, inputs: Vec<String>, origin: TurnOrigin },
            TurnRetrying {
                turn: String, attempt: u32, max: u32, delay_ms: u64, dropped: Vec<String>,
                reason: String
            },
            TurnUsage { turn: String, usage: Usage, context: Context },
            TurnCompleted { turn: String, status: TurnStatus, usage: Usage },
            ItemStarted { item: Box<Item> },
            ItemUpdated { item: Box<Item> },
            ItemCompleted { item: Box<Item> },
            ItemDelta { item: String, n: u64, kind: DeltaKind, data: String },
            QueueChanged { revision: u64, entries: Vec<QueueEntry> },
            InteractionOpened { interaction: Box<Interaction> },
            InteractionResolved { id: String, answer: Answer, by: Answerer },
            InteractionCancelled { id: String, reason: Withdrawal },
            IntentAck { intent: String, outcome: Ack },
            ConfigChanged { config: Box<SessionConfig> },
            Notice { level: Level, code: String, text: String }
        }
    }
    open_enums! {
        Event { Compacted(Compacted), Unknown }
        TurnStatus { Completed, Failed { error: Error }, Interrupted { reason: InterruptReason } }
        InterruptReason { UserCancel, Shutdown }
        TurnOrigin { Submit, Queue }
        CloseReason { Client, Shutdown, Deleted, Error { message: String } }
        DeltaKind { Text, Reasoning, Tail }
        Ack {
            TurnStarted { turn: String }, Queued { position: usize }, Applied { result: Value },
            Rejected { error: Error }
        }
        Code {
            InvalidInput, AuthRequired, RateLimited, ServerError, Timeout, Offline,
            ProviderUnavailable, ModelRefused, ContextOverflow, TurnBudgetExhausted, TurnLost,
            PermissionDenied, ToolFailed, SessionNotFound, SessionLocked, SessionClosed,
            InteractionClosed, NotInitialized, Storage, Internal
        }
    }
    open_structs! {
        Frame { seq: u64, ts: Time, session: String, cause: Option<String>, event: Event }
        Error { code: Code, message: String }
        Summary {
            id: String, key: Option<String>, title: Option<String>, cwd: String,
            parent: Option<Parent>, provider: Option<String>, model: Option<String>,
            created_at: Time, updated_at: Time, usage: Usage, busy: bool
        }
        Parent { session: String, item: Option<String> }
        Usage {
            input_tokens: u64, output_tokens: u64, cache_read_tokens: u64, cache_write_tokens: u64,
            reasoning_tokens: u64
        }
        Context { used: u64, window: u64, trigger: u64 }
        QueueEntry {
            intent: String, position: usize, preview: String, steerable: bool, origin: Origin,
            parts: Vec<Part>
        }
    }
    let _: fn(&Event) -> bool = Event::is_durable;
    let _: Error = Error::new(Code::Internal, any::<&dyn Display>());

    implements!(Copy: Usage, Context, Code, InterruptReason, TurnOrigin, DeltaKind);
    implements!(Eq: Code);
    implements!(Default: Summary, Usage);
    implements!(Display: Code);
    implements!(std::error::Error: Error);
}

fn items_and_interactions() {
    open_variants! {
        Body {
            User { parts: Vec<Part>, origin: Origin },
            Assistant { text: String },
            Reasoning { text: String, provider_metadata: Value },
            ToolCall {
                call_id: String, name: String, input: Value, output: Option<ToolOutput>,
                duration_ms: Option<u64>
            },
            Compaction {
                summary: String, replaced: usize, before: u64, after: u64, duration_ms: u64
            },
            Interruption { marker: String },
            Notice { level: Level, code: String, text: String }
        }
        Question {
            Permission {
                tool: String, summary: String, reason: String, preview: Option<Preview>,
                session_scope: Option<String>
            },
            Question {
                question: String, header: Option<String>, options: Vec<Choice>, free_text: bool,
                multi: bool
            }
        }
    }
    open_enums! {
        Body { Unknown }
        Status { Pending, Running, Completed, Failed, Interrupted }
        Part { Text { text: String }, Image { media_type: String, data: String } }
        Level { Info, Warn, Error }
        Preview { Diff { unified: String }, Command { command: String, cwd: String } }
        Answer {
            AllowOnce { input: Option<Value> }, AllowSession { scope: String },
            Deny { feedback: Option<String> }, Choice { ids: Vec<String> }, Text { text: String },
            Cancel
        }
        Answerer { Client { name: String, surface: String }, Kernel, Policy }
        Withdrawal { TurnEnded, Interrupted, SessionClosed }
    }
    open_structs! {
        Item {
            id: String, turn: Option<String>, round: u32, status: Status, started_at: Time,
            completed_at: Option<Time>, intent: Option<String>, body: Body, meta: Value
        }
        ToolOutput { parts: Vec<Part>, is_error: bool }
        Origin { surface: String }
        Interaction {
            id: String, session: String, turn: Option<String>, item: Option<String>,
            opened_at: Time, kind: Question, answers: Vec<String>
        }
        Choice { id: String, label: String, description: Option<String> }
    }
    implements!(Data: Question);
    implements!(Copy: Status, Level, Withdrawal);
}

fn session_state() {
    open_structs! {
        SessionState {
            seq: u64, summary: Summary, config: SessionConfig, items: Vec<Item>,
            turn: Option<OpenTurn>, queue: Vec<QueueEntry>, interactions: Vec<Interaction>,
            last_turn: Option<LastTurn>, compacted: Option<Compacted>, context: Option<Context>,
            closed: bool
        }
        OpenTurn { id: String, started_at: Time, origin: TurnOrigin, round: u32, usage: Usage }
        LastTurn { id: String, status: TurnStatus, started_at: Time, ended_at: Time, usage: Usage }
        Compacted { generation: u64, boundary: String, summary: String, kept: Vec<String> }
        SessionConfig { kernel: KernelConfig }
        KernelConfig {
            provider: Option<String>, model: Option<String>, system: Option<String>,
            tools: Option<Vec<ToolSpec>>, permission_mode: Option<String>,
            session_rules: Option<SessionRules>, mcp_servers: Option<BTreeMap<String, String>>,
            chosen_tools: Option<String>, system_extra: Option<String>,
            told: Option<BTreeMap<String, String>>, reasoning_from: Option<usize>,
            images_from: Option<usize>
        }
        ToolSpec { name: String, description: String, input_schema: Value }
        SessionRules {
            allow: Vec<String>, ask: Vec<String>, deny: Vec<String>, directories: Vec<String>
        }
    }
    let _: fn(&mut SessionState, &Frame) = SessionState::apply;

    implements!(Default: SessionState, SessionConfig, KernelConfig, SessionRules);
}
