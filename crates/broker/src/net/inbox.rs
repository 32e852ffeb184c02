//! Cuts a connection's bytes into frames.
//!
//! Small frames share the connection's own buffer, and several arrive in one read. A large one is read straight into a
//! buffer of its own, which its batches keep until they are written. Either takes memory only as bytes arrive.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use kampa_host::Connection;
use kampa_protocol::frame::{self, PREFIX_LEN};
use tokio::io::AsyncReadExt;

use super::buffers::{BufferPool, Loan};
use super::connection::Closed;

/// The storage layer copies the batches of a frame up to this size, so they never pin the shared buffer.
const SMALL_FRAME_MAX: usize = kampa_storage::COPIED_BODY_MAX;

/// The least room that a read is given.
const READ_MIN: usize = 2 << 10;

pub(super) struct Inbox {
    pool: Arc<BufferPool>,
    size_max: usize,
    small: BytesMut,
    /// The large frame that is arriving.
    large: Option<Loan>,
}

impl Inbox {
    pub(super) fn new(pool: Arc<BufferPool>, size_max: usize, arrived: BytesMut) -> Self {
        Self { pool, size_max, small: arrived, large: None }
    }

    /// The next frame without its prefix, if all of it has arrived.
    pub(super) fn next_frame(&mut self) -> Result<Option<Bytes>, Closed> {
        if self.large.is_none() {
            let Some(size) = frame::size(&self.small, self.size_max)?.filter(|&size| size > SMALL_FRAME_MAX) else {
                return Ok(frame::split(&mut self.small, self.size_max)?);
            };
            let arrived = self.small.split_to(self.small.len().min(PREFIX_LEN + size)).split_off(PREFIX_LEN);
            let large = self.large.insert(self.pool.lend(size)?);
            large.unfilled()[..arrived.len()].copy_from_slice(&arrived);
            large.advance(arrived.len());
        }
        Ok(self.large.take_if(|large| large.unfilled().is_empty()).map(Loan::into_bytes))
    }

    /// Reads once, when [`next_frame`](Self::next_frame) has nothing. Zero means that the peer has stopped sending.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>, stream: &mut dyn Connection) -> Poll<io::Result<usize>> {
        let Some(large) = &mut self.large else {
            // Room for as much again as is waiting lets the buffer grow to suit its client.
            self.small.reserve(self.small.len().max(READ_MIN));
            return pin!(stream.read_buf(&mut self.small)).poll(cx);
        };
        pin!(stream.read(large.unfilled())).poll(cx).map_ok(|read| {
            large.advance(read);
            read
        })
    }
}
