//! One request to a model, from its first byte to a whole reply or an error.
//!
//! An exchange is one try. It keeps the idle timeout and the limits on size, and leaves retrying to
//! the kernel.

use core::ops::ControlFlow::{self, Break, Continue};

use super::provider::Script;
use super::silence::Silence;
use super::{Api, Block, Decoder, Flow, ModelError, Reply, Stop};
use crate::frame::{Error, Usage};
use crate::io::{Id, Op, Time};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use crate::util::sse::Events;
use crate::util::text::{head, lossy, one_line};

/// How many bytes of an error's body are read to find out what it means.
const ERROR_BODY_LIMIT: usize = 64 << 10;
/// The most bytes in one response, so that a server that never stops cannot fill the memory.
const STREAM_LIMIT: usize = 256 << 20;
/// How long to wait for what may follow the end of a reply: its usage, and the end that frees the
/// connection.
const LINGER_MS: u64 = 2000;

/// A request that has been sent and has not ended.
pub(crate) struct Exchange {
    /// The operation whose news goes to [`Exchange::wake`].
    pub id: Id,
    /// For error messages, so without its secrets.
    url: String,
    /// How long the server may be silent.
    idle_ms: u64,
    silence: Silence,
    stage: Stage,
}

/// How far the response has got.
enum Stage {
    /// There is no server. The reply is given when a timer of no length fires.
    Scripted(Reply),
    /// The response's head has not come.
    Sent(Box<dyn Decoder>),
    /// The status was an error, and the body is being read for the reason.
    Refused(ErrorResponse),
    /// The status was 2xx, and the body is being decoded.
    Streaming(Box<Stream>),
}

/// A response that is not 2xx.
struct ErrorResponse {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// A successful response's body on its way to being a reply: bytes, then events, then blocks.
struct Stream {
    decoder: Box<dyn Decoder>,
    events: Events,
    reply: Reply,
    /// The bytes so far, to hold against [`STREAM_LIMIT`].
    received: usize,
}

/// How far a response has got. A piece that leaves this as it was is only a keep-alive.
#[derive(Default, PartialEq)]
struct Progress {
    is_refused: bool,
    additions: u64,
    usage: Usage,
    stop: Option<Stop>,
}

type Ending = Result<Reply, ModelError>;

impl Exchange {
    /// Starts the operation that an endpoint has made. `url` is for messages.
    pub(crate) fn send(
        scheduler: &mut Scheduler,
        api: &Api,
        request: Op,
        url: String,
        idle_ms: u64,
    ) -> Exchange {
        let id = scheduler.start(request);
        let mut silence = Silence::default();
        scheduler.alarm(id, silence.next_alarm(idle_ms));
        Exchange {
            id,
            url,
            idle_ms,
            silence,
            stage: Stage::Sent((api.decoder)()),
        }
    }

    /// Takes a script's next reply. It comes by a wake, as a server's does, so the caller has one
    /// path for both.
    pub(crate) fn scripted(scheduler: &mut Scheduler, script: &Script) -> Result<Exchange, Error> {
        let stage = Stage::Scripted(script.next()?.into());
        Ok(Exchange {
            id: scheduler.timer(0),
            url: String::new(),
            idle_ms: 0,
            silence: Silence::default(),
            stage,
        })
    }

    /// As much of the reply as has come.
    pub(crate) fn blocks(&self) -> &[Block] {
        match &self.stage {
            Stage::Streaming(stream) => &stream.reply.blocks,
            _ => &[],
        }
    }

    /// Takes news of the request, and either goes on waiting or ends.
    ///
    /// Calls `show` after each event, so that what is shown does not depend on how the bytes were
    /// cut.
    pub(crate) fn wake(
        mut self,
        scheduler: &mut Scheduler,
        wake: Wake,
        show: &mut dyn FnMut(&mut Reply),
    ) -> ControlFlow<Ending, Exchange> {
        let before = self.stage.progress();
        match self
            .stage
            .after(wake, &self.url, &self.silence, scheduler.now, show)
        {
            Continue(stage) => {
                self.stage = stage;
                if self.stage.progress() == before {
                    self.silence.extend(scheduler, self.id);
                } else {
                    self.silence = Silence::default();
                }
                let timeout_ms = self.timeout_ms();
                scheduler.pull(self.id, self.silence.next_alarm(timeout_ms));
                Continue(self)
            }
            Break(Ok(reply)) => {
                scheduler.drain(self.id, LINGER_MS);
                Break(Ok(reply))
            }
            Break(Err(error)) => {
                scheduler.abandon(self.id);
                Break(Err(error))
            }
        }
    }

    /// How long to wait for the next piece. Only an unfinished reply is worth the whole timeout.
    fn timeout_ms(&self) -> u64 {
        match &self.stage {
            Stage::Streaming(stream) if stream.reply.stop.is_none() => self.idle_ms,
            _ => self.idle_ms.min(LINGER_MS),
        }
    }
}

impl Stage {
    fn progress(&self) -> Progress {
        match self {
            Stage::Streaming(stream) => Progress {
                is_refused: false,
                additions: stream.reply.additions,
                usage: stream.reply.usage,
                stop: stream.reply.stop,
            },
            _ => Progress {
                is_refused: matches!(self, Stage::Refused(_)),
                ..Progress::default()
            },
        }
    }

    /// The stage that follows some news, or else the exchange's end.
    fn after(
        self,
        wake: Wake,
        url: &str,
        silence: &Silence,
        now: Time,
        show: &mut dyn FnMut(&mut Reply),
    ) -> ControlFlow<Ending, Stage> {
        match (self, wake) {
            (Stage::Scripted(mut reply), _) => {
                show(&mut reply);
                Break(Ok(reply))
            }
            (Stage::Sent(decoder), Wake::Head { status, headers }) => Continue(match status {
                200..300 => Stage::Streaming(Stream::new(decoder)),
                _ => Stage::Refused(ErrorResponse {
                    status,
                    headers,
                    body: Vec::new(),
                }),
            }),
            (Stage::Sent(_), wake) => Break(Err(ended_early(wake, url, silence))),
            (Stage::Refused(mut response), Wake::Output(_, bytes)) if response.room() > 0 => {
                response.body.extend(bytes.iter().take(response.room()));
                Continue(Stage::Refused(response))
            }
            (Stage::Refused(response), _) => Break(Err(response.into_error(now))),
            (Stage::Streaming(mut stream), Wake::Output(_, bytes)) => {
                let no_stop = || ModelError::broken("the reply ended with no stop reason");
                match stream.read(&bytes, show) {
                    Ok(Flow::Continue) => Continue(Stage::Streaming(stream)),
                    Ok(Flow::Done) => Break(stream.end(no_stop)),
                    Err(error) => Break(Err(error)),
                }
            }
            (Stage::Streaming(mut stream), wake) => {
                if matches!(wake, Wake::Done(Ok(_)))
                    && let Err(error) = stream.flush(show)
                {
                    return Break(Err(error));
                }
                Break(stream.end(|| ended_early(wake, url, silence)))
            }
        }
    }
}

/// The error for a response that stopped, or never began, before the reply was whole.
fn ended_early(wake: Wake, url: &str, silence: &Silence) -> ModelError {
    match wake {
        Wake::Alarm => silence.error(),
        Wake::Done(Err(failure)) => ModelError::of_transport(&failure, url),
        _ => ModelError::broken("the stream ended before the reply did"),
    }
}

impl ErrorResponse {
    /// How many more bytes of the body are wanted.
    fn room(&self) -> usize {
        ERROR_BODY_LIMIT - self.body.len()
    }

    fn into_error(self, now: Time) -> ModelError {
        ModelError::of_status(self.status, &self.headers, &self.body, now)
    }
}

impl Stream {
    fn new(decoder: Box<dyn Decoder>) -> Box<Stream> {
        Box::new(Stream {
            decoder,
            events: Events::default(),
            reply: Reply::default(),
            received: 0,
        })
    }

    /// Decodes the events that these bytes complete, stopping at the API's last.
    fn read(&mut self, bytes: &[u8], show: &mut dyn FnMut(&mut Reply)) -> Result<Flow, ModelError> {
        let mut each = |data: &[u8]| decode(&mut *self.decoder, data, &mut self.reply, show);
        if let Break(result) = self.events.push(bytes, &mut each) {
            return result.map(|()| Flow::Done);
        }
        self.received += bytes.len();
        if self.events.is_overfull() || self.received > STREAM_LIMIT {
            return Err(ModelError::oversized("32 MiB an event or 256 MiB in all"));
        }
        Ok(Flow::Continue)
    }

    /// Decodes an event that the body's end left without its blank line.
    fn flush(&mut self, show: &mut dyn FnMut(&mut Reply)) -> Result<(), ModelError> {
        let mut each = |data: &[u8]| decode(&mut *self.decoder, data, &mut self.reply, show);
        match self.events.finish(&mut each) {
            Break(result) => result,
            Continue(()) => Ok(()),
        }
    }

    /// A reply is whole once it has a stop reason, whatever happens to the connection after that.
    ///
    /// Without one, a body that was no event stream may explain more than `otherwise` does.
    fn end(mut self, otherwise: impl FnOnce() -> ModelError) -> Ending {
        if self.reply.stop.is_some() {
            self.decoder.finish(&mut self.reply);
            return Ok(self.reply);
        }
        let stray = &self.events.stray;
        if serde_json::from_slice::<Value>(stray).is_ok_and(|body| !body["error"].is_null()) {
            return Err(ModelError::in_stream(stray));
        }
        let is_html_or_json = matches!(stray.trim_ascii_start().first(), Some(b'<' | b'{'));
        if self.reply.blocks.is_empty() && is_html_or_json {
            let start = one_line(&head(&lossy(stray), 200));
            return Err(ModelError::broken(format!(
                "the answer is not an event stream, so the base URL may be wrong: {start}"
            )));
        }
        Err(otherwise())
    }
}

/// Decodes one event and shows what it added. Breaks at the last event, or at an error.
fn decode(
    decoder: &mut dyn Decoder,
    data: &[u8],
    reply: &mut Reply,
    show: &mut dyn FnMut(&mut Reply),
) -> ControlFlow<Result<(), ModelError>> {
    let flow = decoder.decode(data, reply);
    show(reply);
    match flow {
        Ok(Flow::Continue) => Continue(()),
        Ok(Flow::Done) => Break(Ok(())),
        Err(error) => Break(Err(error)),
    }
}
