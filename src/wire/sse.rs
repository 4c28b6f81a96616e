//! Server-sent events. They are always decoded and written anew, so a host reads only framing that assent wrote.

use bytes::{Buf, Bytes, BytesMut};

use super::{Ends, Salvaged};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SseEvent {
    pub comment: Option<Bytes>,
    pub name: Option<Bytes>,
    pub id: Option<Bytes>,
    pub retry: Option<u64>,
    pub data: Option<Bytes>,
}

impl SseEvent {
    /// The event for a message that is yet to be put in it.
    pub fn named_message() -> Self {
        Self { name: Some(Bytes::from_static(b"message")), ..Self::default() }
    }

    pub fn keep_alive() -> Self {
        Self { comment: Some(Bytes::from_static(b"keep-alive")), ..Self::default() }
    }

    /// Whether its name is one under which an MCP client reads its data.
    pub fn is_message(&self) -> bool {
        self.name.as_ref().is_none_or(|name| name.is_empty() || name == "message")
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Appends the event to `out`. Line breaks in the data start new `data:` lines.
    pub fn encode(&self, out: &mut BytesMut) {
        out.reserve(self.data.as_ref().map_or(0, Bytes::len) + 64);
        self.encode_fields(out);
        match &self.data {
            Some(data) => {
                out.extend_from_slice(b"data: ");
                encode_data(data, out);
                out.extend_from_slice(b"\n\n");
            }
            None => out.extend_from_slice(b"\n"),
        }
    }

    fn encode_fields(&self, out: &mut BytesMut) {
        let mut field = |name: &[u8], value: &[u8]| {
            for part in [name, b": ", value, b"\n"] {
                out.extend_from_slice(part);
            }
        };
        for (name, value) in [(&b""[..], &self.comment), (b"event", &self.name), (b"id", &self.id)] {
            if let Some(value) = value {
                field(name, value);
            }
        }
        if let Some(retry) = self.retry {
            field(b"retry", retry.to_string().as_bytes());
        }
    }
}

fn encode_data(data: &[u8], out: &mut BytesMut) {
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', data) {
        out.extend_from_slice(data.get(start..end).unwrap_or_default());
        out.extend_from_slice(b"\ndata: ");
        start = end + 1;
    }
    out.extend_from_slice(data.get(start..).unwrap_or_default());
}

/// Writes events as [`SseEvent::encode`] does, but a long one a piece at a time, so that it is never copied whole.
#[derive(Debug, Default)]
pub struct Encoder {
    /// The data that is still to be written, of the event that has been begun.
    rest: Bytes,
}

impl Encoder {
    const PIECE: usize = 128 << 10;

    pub fn is_mid_event(&self) -> bool {
        !self.rest.is_empty()
    }

    /// Call it only between events.
    pub fn begin(&mut self, event: &SseEvent, out: &mut BytesMut) {
        match &event.data {
            Some(data) if data.len() > Self::PIECE => {
                event.encode_fields(out);
                out.extend_from_slice(b"data: ");
                self.rest = data.clone();
            }
            _ => event.encode(out),
        }
    }

    /// What comes next in the event that has been begun, if that is long and has no line break. It needs no copy.
    pub fn take_verbatim(&mut self) -> Option<Bytes> {
        // The last byte is left for `resume`, which ends the event.
        let (_, most) = self.rest.split_last()?;
        let length = memchr::memchr2(b'\n', b'\r', most).unwrap_or(most.len());
        if length < Self::PIECE { None } else { Some(self.rest.split_to(length)) }
    }

    /// Writes the next piece of the event that has been begun.
    pub fn resume(&mut self, out: &mut BytesMut) {
        out.reserve(Self::PIECE + 2);
        encode_data(&self.rest.split_to(self.rest.len().min(Self::PIECE)), out);
        if self.rest.is_empty() {
            // An empty slice would still keep the whole buffer alive.
            self.rest = Bytes::new();
            out.extend_from_slice(b"\n\n");
        }
    }
}

/// What the decoder yields.
#[derive(Debug)]
pub enum Decoded {
    Event(SseEvent),
    /// An event over the limit, which was dropped as it came.
    TooLong(Salvaged),
}

/// Decodes a stream however it is cut into reads, as the HTML standard describes.
#[derive(Debug, Default)]
pub struct Decoder {
    limit: usize,
    unread: Bytes,
    /// The start of a line whose end has not come.
    partial: BytesMut,
    event: SseEvent,
    /// The data, once it has a second line.
    joined: BytesMut,
    overflow: Option<Overflow>,
    mid_line: bool,
    after_cr: bool,
    past_first_line: bool,
}

/// An event that is being dropped as it comes.
#[derive(Debug)]
struct Overflow {
    ends: Ends,
    is_reported: bool,
}

impl Decoder {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Gives the decoder its next read. Call it only after [`Decoder::decode`] has returned `None`.
    pub fn feed(&mut self, read: Bytes) {
        self.unread = read;
    }

    pub fn decode(&mut self) -> Option<Decoded> {
        while !self.unread.is_empty() {
            if std::mem::take(&mut self.after_cr) && self.unread.starts_with(b"\n") {
                self.unread.advance(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', &self.unread);
            let piece = self.unread.split_to(end.unwrap_or(self.unread.len()));
            self.mid_line |= !piece.is_empty();
            self.check_size(&piece);
            if end.is_none() {
                if self.overflow.is_none() {
                    self.partial.extend_from_slice(&piece);
                }
                break;
            }
            self.after_cr = self.unread.get_u8() == b'\r';
            let decoded = if std::mem::take(&mut self.mid_line) { self.line(piece) } else { self.dispatch() };
            self.past_first_line = true;
            if decoded.is_some() {
                return decoded;
            }
        }
        // An idle stream must not keep its last read alive.
        self.unread = Bytes::new();
        None
    }

    /// How many bytes of an event that has not ended it holds.
    pub fn held(&self) -> usize {
        self.event.data.as_deref().unwrap_or(&self.joined).len() + self.partial.len()
    }

    /// Whether the event that has not ended is being dropped.
    pub fn is_dropping(&self) -> bool {
        self.overflow.is_some()
    }

    /// Drops the event that has not ended, and the rest of it as that comes. Returns what is known of it.
    pub fn skip_event(&mut self) -> Salvaged {
        let overflow = match &mut self.overflow {
            Some(overflow) => overflow,
            None => self.drop_event(&[]),
        };
        overflow.is_reported = true;
        overflow.ends.salvage()
    }

    fn check_size(&mut self, piece: &[u8]) {
        const FIELD_NAME: usize = b"data: ".len();
        if let Some(overflow) = &mut self.overflow {
            overflow.ends.push(piece);
        } else if self.held() + piece.len() > self.limit + FIELD_NAME {
            self.drop_event(piece);
        }
    }

    fn drop_event(&mut self, piece: &[u8]) -> &mut Overflow {
        let mut ends = Ends::default();
        let joined = std::mem::take(&mut self.joined);
        ends.push(self.event.data.take().as_deref().unwrap_or(&joined));
        let partial = std::mem::take(&mut self.partial);
        let mut line = Buf::chain(&*partial, piece);
        let name = line.copy_to_bytes(line.remaining().min(b"data:".len()));
        if name != "data:" {
            ends.push(&name);
        }
        ends.push(line.first_ref());
        ends.push(line.last_ref());
        self.overflow.insert(Overflow { ends, is_reported: false })
    }

    fn line(&mut self, mut line: Bytes) -> Option<Decoded> {
        if self.overflow.is_some() {
            return None;
        } else if !self.partial.is_empty() {
            self.partial.extend_from_slice(&line);
            line = std::mem::take(&mut self.partial).freeze();
        }
        if !self.past_first_line && line.starts_with("\u{feff}".as_bytes()) {
            line.advance(3);
        }
        let name = line.split_to(memchr::memchr(b':', &line).unwrap_or(line.len()));
        line.advance(if line.starts_with(b": ") { 2 } else { line.len().min(1) });
        match &*name {
            b"data" => self.data(line),
            b"event" => self.event.name = plain(&line),
            b"id" => self.event.id = plain(&line).or(self.event.id.take()),
            b"retry" => self.event.retry = str::from_utf8(&line).ok()?.parse().ok().or(self.event.retry),
            // A keep-alive need not be followed by a blank line, so it is passed on at once.
            b"" => {
                let comment = Some(plain(&line).unwrap_or_default());
                return Some(Decoded::Event(SseEvent { comment, ..SseEvent::default() }));
            }
            _ => {}
        }
        None
    }

    fn data(&mut self, line: Bytes) {
        if self.joined.is_empty() && self.event.data.is_none() {
            self.event.data = Some(line);
            return;
        }
        for part in [&self.event.data.take().unwrap_or_default(), &b"\n"[..], &line] {
            self.joined.extend_from_slice(part);
        }
    }

    fn dispatch(&mut self) -> Option<Decoded> {
        let mut event = std::mem::take(&mut self.event);
        if let Some(Overflow { ends, is_reported }) = self.overflow.take() {
            return if is_reported { None } else { Some(Decoded::TooLong(ends.salvage())) };
        } else if !self.joined.is_empty() {
            event.data = Some(std::mem::take(&mut self.joined).freeze());
        }
        (!event.is_empty()).then_some(Decoded::Event(event))
    }
}

/// A copy of a short field, unless some reader might see a line break in it.
fn plain(value: &[u8]) -> Option<Bytes> {
    let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let fits = value.len() <= 4096 && !str::from_utf8(value).ok()?.contains(breaks);
    if !fits {
        None
    } else if value == b"message" {
        Some(Bytes::from_static(b"message"))
    } else {
        Some(Bytes::copy_from_slice(value))
    }
}

#[cfg(test)]
mod tests;
