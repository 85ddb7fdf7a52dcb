//! Server-sent events, from bytes cut anywhere.

use core::ops::ControlFlow;

use crate::prelude::*;
use crate::util::lines::LINE_LIMIT;
use crate::util::text::BOM;

const STRAY_LIMIT: usize = 8192;

#[derive(Default)]
pub(crate) struct Events {
    partial: Vec<u8>,
    data: Vec<u8>,
    after_cr: bool,
    /// Lines that are no part of any event. A server that answers with JSON or HTML says here what
    /// went wrong.
    pub stray: Vec<u8>,
    /// The last `id` field, with which a broken stream can be resumed.
    pub last_id: Option<String>,
    /// The last `retry` field, in milliseconds.
    pub retry: Option<u64>,
}

impl Events {
    /// Calls `each` with the data of every event that these bytes complete, until it breaks.
    pub(crate) fn push<B>(
        &mut self,
        mut bytes: &[u8],
        each: &mut impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        while let Some(&first) = bytes.first() {
            if core::mem::take(&mut self.after_cr) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                break;
            };
            self.after_cr = bytes[end] == b'\r';
            if self.partial.is_empty() {
                self.line(&bytes[..end], each)?;
            } else {
                let mut line = core::mem::take(&mut self.partial);
                line.extend_from_slice(&bytes[..end]);
                self.line(&line, each)?;
            }
            bytes = &bytes[end + 1..];
        }
        self.partial.extend_from_slice(bytes);
        ControlFlow::Continue(())
    }

    /// Ends the stream. Some servers leave out the blank line after their last event.
    pub(crate) fn finish<B>(
        &mut self,
        each: &mut impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.push(b"\n\n\n", each)
    }

    pub(crate) fn is_overfull(&self) -> bool {
        self.partial.len() + self.data.len() > LINE_LIMIT
    }

    fn line<B>(
        &mut self,
        line: &[u8],
        each: &mut impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if line.is_empty() {
            let data = self.data.trim_ascii();
            let flow = if data.is_empty() {
                ControlFlow::Continue(())
            } else {
                each(data)
            };
            self.data.clear();
            return flow;
        } else if let Some(id) = line.strip_prefix(b"id:") {
            self.last_id = Some(crate::util::text::lossy(id.trim_ascii()));
        } else if let Some(millis) = line.strip_prefix(b"retry:") {
            self.retry = crate::util::text::lossy(millis.trim_ascii()).parse().ok();
        } else if !line.starts_with(b"event:") && !line.starts_with(b":") {
            self.stray.extend(
                line.iter()
                    .chain(b"\n")
                    .take(STRAY_LIMIT - self.stray.len()),
            );
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_and_every_cut_gives_the_same_events() {
        let stream = b"\xef\xbb\xbfdata: a\r\n\r\n: note\rdata:b\rdata:c\r\revent: x\ndata: d";
        for size in 1..stream.len() {
            let (mut events, mut seen) = (Events::default(), Vec::new());
            let mut each = |data: &[u8]| {
                seen.push(crate::util::text::lossy(data));
                ControlFlow::<()>::Continue(())
            };
            assert!(
                stream
                    .chunks(size)
                    .all(|piece| events.push(piece, &mut each).is_continue())
            );
            assert!(events.finish(&mut each).is_continue());
            assert_eq!(seen, ["a", "b\nc", "d"]);
        }
    }
}
