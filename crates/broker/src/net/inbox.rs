//! Cuts a connection's bytes into frames.
//!
//! Small frames share the connection's own buffer, and several arrive in one read. A large one is read straight into a
//! buffer of its own, which its batches keep until they are written. Either grows only as bytes arrive.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{BufMut, Bytes, BytesMut};
use kampa_host::Connection;
use kampa_protocol::frame::{self, FrameError, PREFIX_LEN};
use tokio::io::AsyncReadExt;

use super::BufferPool;

/// The storage layer copies the batches of a frame up to this size, so they never pin the shared buffer.
const SMALL_FRAME_MAX: usize = kampa_storage::COPIED_BODY_MAX;

/// The least room that a read is given.
const READ_MIN: usize = 2 << 10;

pub(super) struct Inbox {
    pool: Arc<BufferPool>,
    size_max: usize,
    small: BytesMut,
    /// The large frame that is arriving, and its size.
    large: Option<(Vec<u8>, usize)>,
}

impl Inbox {
    pub(super) fn new(pool: Arc<BufferPool>, size_max: usize) -> Self {
        Self { pool, size_max, small: BytesMut::new(), large: None }
    }

    /// Whether no byte of the next request has arrived.
    pub(super) fn is_empty(&self) -> bool {
        self.small.is_empty() && self.large.is_none()
    }

    /// The next frame without its prefix, if all of it has arrived.
    pub(super) fn next_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        if self.large.is_some() {
            let whole = self.large.take_if(|(buffer, size)| buffer.len() == *size);
            return Ok(whole.map(|(buffer, _)| self.pool.lend(buffer)));
        }
        match frame::size(&self.small, self.size_max)? {
            Some(size) if size > SMALL_FRAME_MAX => {
                let arrived = self.small.split_to(self.small.len().min(PREFIX_LEN + size));
                let mut buffer = self.pool.take(size);
                buffer.extend_from_slice(&arrived[PREFIX_LEN..]);
                self.large = Some((buffer, size));
                self.next_frame()
            }
            _ => frame::split(&mut self.small, self.size_max),
        }
    }

    /// Reads once, when [`next_frame`](Self::next_frame) has nothing. Zero means that the peer has stopped sending.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>, stream: &mut dyn Connection) -> Poll<io::Result<usize>> {
        let Some((buffer, size)) = &mut self.large else {
            // Room for as much again as is waiting lets the buffer grow to suit its client.
            self.small.reserve(self.small.len().max(READ_MIN));
            return pin!(stream.read_buf(&mut self.small)).poll(cx);
        };
        if buffer.len() == buffer.capacity() {
            buffer.reserve_exact((buffer.len() + 1).next_power_of_two().max(2 * SMALL_FRAME_MAX) - buffer.len());
        }
        let missing = *size - buffer.len();
        pin!(stream.read_buf(&mut buffer.limit(missing))).poll(cx)
    }
}
