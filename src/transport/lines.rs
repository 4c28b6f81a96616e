//! One message a line, as on stdio.

use std::io;

use bytes::{Buf, BytesMut};
use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{Decoder, FramedRead};

use super::{Fault, Inbound, queue};
use crate::wire::{Ends, splice};

const BUFFER: usize = 64 << 10;

/// The messages on `reader`, until it ends or fails. Blank lines are skipped.
pub fn read(reader: impl AsyncRead + Unpin, limit: usize) -> impl Stream<Item = Inbound> {
    let lines = FramedRead::with_capacity(reader, Lines { limit, searched: 0, overflow: None }, BUFFER);
    super::taking_turns(lines).scan((), |(), line| std::future::ready(line.ok()))
}

/// Writes the queue's messages until it is closed. Those that wait together go in one write.
pub async fn write(mut writer: impl AsyncWrite + Unpin, mut queue: queue::Receiver) -> io::Result<()> {
    let mut buffer = Vec::new();
    while let Some(message) = queue.recv().await {
        splice::push_line(&mut buffer, &message);
        while buffer.len() < BUFFER
            && let Some(message) = queue.try_recv()
        {
            splice::push_line(&mut buffer, &message);
        }
        writer.write_all(&buffer).await?;
        writer.flush().await?;
        buffer.clear();
        buffer.shrink_to(2 * BUFFER);
    }
    Ok(())
}

struct Lines {
    limit: usize,
    /// How much of the buffer is known to have no line break.
    searched: usize,
    /// The ends of a line that is over the limit, and is being dropped as it comes.
    overflow: Option<Ends>,
}

impl Lines {
    fn finish(&mut self, mut line: BytesMut) -> Option<Inbound> {
        self.searched = 0;
        if line.ends_with(b"\r") {
            line.truncate(line.len() - 1);
        }
        if self.overflow.is_some() || line.len() > self.limit {
            let mut ends = self.overflow.take().unwrap_or_default();
            ends.push(&line);
            return Some(Fault::too_long(self.limit, ends.salvage()));
        }
        (!line.trim_ascii_start().is_empty()).then(|| super::parse(line.freeze()))
    }
}

impl Decoder for Lines {
    type Item = Inbound;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Inbound>> {
        while let Some(found) = memchr::memchr(b'\n', buffer.get(self.searched..).unwrap_or_default()) {
            let line = buffer.split_to(self.searched + found);
            buffer.advance(1);
            if let Some(inbound) = self.finish(line) {
                return Ok(Some(inbound));
            }
        }
        // One byte more may be the CR of a line that just fits.
        if self.overflow.is_some() || buffer.len() > self.limit + 1 {
            self.overflow.get_or_insert_default().push(buffer);
            buffer.clear();
        }
        // A buffer that grew for one long line is not kept for the short ones.
        if buffer.is_empty() && buffer.try_reclaim(16 * BUFFER) {
            *buffer = BytesMut::with_capacity(BUFFER);
        }
        buffer.reserve(BUFFER / 16);
        self.searched = buffer.len();
        Ok(None)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Inbound>> {
        Ok(self.decode(buffer)?.or_else(|| self.finish(buffer.split())))
    }
}

#[cfg(test)]
mod tests;
