//! Responses on their way out: encoded bytes, with record data spliced in from memory and from files.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};

use kampa_host::{Connection, FileSource};
use kampa_protocol::{Encoder, Request, RequestHeader, frame};
use kampa_storage::{Chunk, DiskFile};

use crate::budget::{Budget, RETAINED_BYTES_MAX};

/// The most slices that one write may have on Linux.
const SLICES_MAX: usize = 1024;

/// The buffers that are kept for the next response even in a crowd.
const RETAINED_BYTES_MIN: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Outbox {
    encoder: Encoder,
    /// What fills the encoder's gaps, in order.
    pub(super) chunks: Vec<Chunk>,
}

struct Segment<'a>(&'a dyn DiskFile);

impl Outbox {
    /// Queues the answer to the request that had this header.
    pub(super) fn push<R: Request>(&mut self, header: &RequestHeader, response: &R::Response) {
        frame::write_response::<R>(&mut self.encoder, header.correlation_id, header.api_version, response);
    }

    pub(super) fn encoder(&mut self) -> &mut Encoder {
        &mut self.encoder
    }

    pub(super) fn is_empty(&self) -> bool {
        self.encoder.is_empty()
    }

    /// The memory that it takes, apart from records.
    pub(super) fn footprint(&self) -> usize {
        self.encoder.bytes().len() + size_of_val(&self.chunks[..])
    }

    /// Forgets what has been sent.
    pub(super) fn clear(&mut self, budget: &Budget) {
        let footprint = self.footprint();
        if footprint > RETAINED_BYTES_MAX || (footprint > RETAINED_BYTES_MIN && budget.is_crowded()) {
            *self = Self::default();
        }
        self.encoder.clear();
        self.chunks.clear();
    }

    /// Sends everything, with one write for each stretch between two files, and counts the bytes as they go.
    pub(super) async fn send(&self, stream: &mut dyn Connection, moved: &AtomicUsize) -> io::Result<()> {
        let bytes = self.encoder.bytes();
        if self.chunks.is_empty() {
            write_all(stream, &mut [IoSlice::new(bytes)], false, moved).await?;
        } else {
            let (mut slices, mut chunks, mut sent) =
                (Vec::with_capacity(2 * self.chunks.len() + 1), self.chunks.iter(), 0);
            for gap in self.encoder.gaps() {
                slices.push(IoSlice::new(&bytes[sent..gap.at]));
                sent = gap.at;
                let mut unfilled = gap.len;
                while unfilled > 0 {
                    let chunk = chunks.next().expect("a gap is as large as its chunks");
                    unfilled -= chunk.size();
                    match chunk {
                        Chunk::Memory(bytes) => slices.push(IoSlice::new(bytes)),
                        Chunk::File { file, position, len } => {
                            write_all(stream, &mut slices, true, moved).await?;
                            slices.clear();
                            send_file(stream, &Segment(&**file), *position, *len, moved).await?;
                        }
                    }
                }
            }
            slices.push(IoSlice::new(&bytes[sent..]));
            write_all(stream, &mut slices, false, moved).await?;
        }
        Ok(())
    }
}

async fn write_all(
    stream: &mut dyn Connection,
    mut slices: &mut [IoSlice<'_>],
    more: bool,
    moved: &AtomicUsize,
) -> io::Result<()> {
    IoSlice::advance_slices(&mut slices, 0);
    while !slices.is_empty() {
        let written = poll_fn(|cx| match &slices[..slices.len().min(SLICES_MAX)] {
            some if more => stream.poll_write_more(cx, some),
            [only] => Pin::new(&mut *stream).poll_write(cx, only),
            some => Pin::new(&mut *stream).poll_write_vectored(cx, some),
        });
        match written.await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => {
                moved.fetch_add(written, Ordering::Relaxed);
                IoSlice::advance_slices(&mut slices, written);
            }
        }
    }
    Ok(())
}

/// The frame's size has already been sent, so if the file falls short the connection cannot go on.
async fn send_file(
    stream: &mut dyn Connection,
    file: &Segment<'_>,
    mut position: u64,
    mut len: usize,
    moved: &AtomicUsize,
) -> io::Result<()> {
    while len > 0 {
        let sent = poll_fn(|cx| stream.poll_send_file(cx, file, position, len)).await?;
        if sent == 0 {
            return Err(io::Error::other("a segment ended before the records that were being sent from it"));
        }
        moved.fetch_add(sent, Ordering::Relaxed);
        position += sent as u64;
        len -= sent;
    }
    Ok(())
}

impl FileSource for Segment<'_> {
    fn as_std(&self) -> Option<&std::fs::File> {
        self.0.as_std()
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.0.read_at(buffer, position)
    }
}
