//! One request to a model, from its first byte to a whole reply or a trouble.

use core::ops::ControlFlow;

use super::provider::{Endpoint, Script};
use super::{Block, Decoder, ModelError, Reply};
use crate::frame::Error;
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use crate::util::sse::Events;

const ERROR_BODY_LIMIT: usize = 64 << 10;
const STREAM_LIMIT: usize = 256 << 20;
/// How long to wait for what may follow the end of a reply: its usage, and the end that frees the
/// connection.
const LINGER_MS: u64 = 2000;

pub(crate) struct Exchange {
    pub id: Id,
    url: String,
    idle_ms: u64,
    stage: Stage,
}

enum Stage {
    Scripted(Reply),
    Sent(Box<dyn Decoder>),
    Refused {
        status: u16,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    Streaming(Box<Stream>),
}

struct Stream {
    decoder: Box<dyn Decoder>,
    events: Events,
    reply: Reply,
    received: usize,
}

type Ending = Result<Reply, ModelError>;

impl Exchange {
    pub(crate) fn send(
        scheduler: &mut Scheduler,
        endpoint: &Endpoint,
        model: &str,
        body: Vec<u8>,
        idle_ms: u64,
    ) -> Result<Exchange, Error> {
        let id = scheduler.start(endpoint.request(model, body)?);
        scheduler.alarm(id, idle_ms);
        Ok(Exchange {
            id,
            url: endpoint.shown_url(),
            idle_ms,
            stage: Stage::Sent((endpoint.api.decoder)()),
        })
    }

    pub(crate) fn scripted(scheduler: &mut Scheduler, script: &Script) -> Result<Exchange, Error> {
        let stage = Stage::Scripted(script.next()?.into());
        Ok(Exchange {
            id: scheduler.timer(0),
            url: String::new(),
            idle_ms: 0,
            stage,
        })
    }

    /// As much of the reply as has come.
    pub(crate) fn blocks(&self) -> &[Block] {
        if let Stage::Streaming(stream) = &self.stage {
            &stream.reply.blocks
        } else {
            &[]
        }
    }

    /// Calls `show` after each event, so that what is shown does not depend on how the bytes were
    /// cut.
    pub(crate) fn wake(
        mut self,
        scheduler: &mut Scheduler,
        wake: Wake,
        show: &mut dyn FnMut(&mut Reply),
    ) -> ControlFlow<Ending, Exchange> {
        self.stage = match self
            .stage
            .after(wake, &self.url, self.idle_ms, scheduler, show)
        {
            ControlFlow::Continue(stage) => stage,
            ControlFlow::Break(ending) => {
                if ending.is_ok() {
                    scheduler.drain(self.id, LINGER_MS);
                } else {
                    scheduler.abandon(self.id);
                }
                return ControlFlow::Break(ending);
            }
        };
        let expects_more = match &self.stage {
            Stage::Streaming(stream) => stream.reply.stop.is_none(),
            _ => false,
        };
        scheduler.pull(
            self.id,
            if expects_more {
                self.idle_ms
            } else {
                self.idle_ms.min(LINGER_MS)
            },
        );
        ControlFlow::Continue(self)
    }
}

impl Stage {
    fn after(
        self,
        wake: Wake,
        url: &str,
        idle_ms: u64,
        scheduler: &Scheduler,
        show: &mut dyn FnMut(&mut Reply),
    ) -> ControlFlow<Ending, Stage> {
        use ControlFlow::{Break, Continue};
        let lost = |wake: Wake| match wake {
            Wake::Alarm => ModelError::silent(idle_ms),
            Wake::Done(Err(failure)) => ModelError::of_transport(&failure, url),
            _ => ModelError::broken("the stream ended before the reply did"),
        };
        match (self, wake) {
            (Stage::Scripted(mut reply), _) => {
                show(&mut reply);
                Break(Ok(reply))
            }
            (
                Stage::Sent(decoder),
                Wake::Head {
                    status: 200..300, ..
                },
            ) => Continue(Stage::Streaming(Box::new(Stream {
                decoder,
                events: Events::default(),
                reply: Reply::default(),
                received: 0,
            }))),
            (Stage::Sent(_), Wake::Head { status, headers }) => Continue(Stage::Refused {
                status,
                headers,
                body: Vec::new(),
            }),
            (Stage::Sent(_), wake) => Break(Err(lost(wake))),
            (
                Stage::Refused {
                    status,
                    headers,
                    mut body,
                },
                Wake::Output(_, bytes),
            ) if body.len() < ERROR_BODY_LIMIT => {
                body.extend(bytes.iter().take(ERROR_BODY_LIMIT - body.len()));
                Continue(Stage::Refused {
                    status,
                    headers,
                    body,
                })
            }
            (
                Stage::Refused {
                    status,
                    headers,
                    body,
                },
                _,
            ) => Break(Err(ModelError::of_status(
                status,
                &headers,
                &body,
                scheduler.now,
            ))),
            (Stage::Streaming(mut stream), Wake::Output(_, bytes)) => {
                match stream.read(Some(&bytes), show) {
                    Continue(()) => Continue(Stage::Streaming(stream)),
                    Break(read) => Break(read.and_then(|()| {
                        stream.end(|| ModelError::broken("the reply ended with no stop reason"))
                    })),
                }
            }
            (Stage::Streaming(mut stream), wake) => {
                let read = if matches!(wake, Wake::Done(Ok(_))) {
                    stream.read(None, show).break_value()
                } else {
                    None
                };
                Break(
                    read.unwrap_or(Ok(()))
                        .and_then(|()| stream.end(|| lost(wake))),
                )
            }
        }
    }
}

impl Stream {
    /// Reads some bytes, or with `None` the end of them. Breaks at the last event.
    fn read(
        &mut self,
        bytes: Option<&[u8]>,
        show: &mut dyn FnMut(&mut Reply),
    ) -> ControlFlow<Result<(), ModelError>> {
        let Stream {
            decoder,
            events,
            reply,
            received,
        } = self;
        let mut each = |data: &[u8]| {
            let is_last = decoder.decode(data, reply);
            show(reply);
            if matches!(is_last, Ok(false)) {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(is_last.map(drop))
            }
        };
        let Some(bytes) = bytes else {
            return events.finish(&mut each);
        };
        events.push(bytes, &mut each)?;
        *received += bytes.len();
        if events.is_overfull() || *received > STREAM_LIMIT {
            return ControlFlow::Break(Err(ModelError::oversized(
                "32 MiB an event or 256 MiB in all",
            )));
        }
        ControlFlow::Continue(())
    }

    /// A reply is whole once it has a stop reason, whatever happens to the connection after that.
    fn end(self, otherwise: impl FnOnce() -> ModelError) -> Ending {
        let stray = &self.events.stray;
        if self.reply.stop.is_some() {
            Ok(self.reply)
        } else if serde_json::from_slice::<Value>(stray).is_ok_and(|body| !body["error"].is_null())
        {
            Err(ModelError::in_stream(stray))
        } else if self.reply.blocks.is_empty()
            && matches!(stray.trim_ascii_start().first(), Some(b'<' | b'{'))
        {
            let start = crate::util::text::one_line(&crate::util::text::head(
                &crate::util::text::lossy(stray),
                200,
            ));
            Err(ModelError::broken(format!(
                "the answer is not an event stream, so the base URL may be wrong: {start}"
            )))
        } else {
            Err(otherwise())
        }
    }
}
