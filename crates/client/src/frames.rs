//! Reads whole frames from a stream.

use std::io;

use bytes::{Bytes, BytesMut};
use kampa_protocol::frame;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::CallError;

/// The least room that a read is given.
const READ_MIN: usize = 4 << 10;

/// The bytes that have arrived and are not a frame yet.
#[derive(Debug)]
pub struct FrameReader {
    buffer: BytesMut,
    size_max: usize,
}

impl FrameReader {
    /// A reader that refuses frames above `size_max`.
    pub fn new(size_max: usize) -> Self {
        Self { buffer: BytesMut::new(), size_max }
    }

    /// This reader, for a stream from which `arrived` has been read already.
    pub fn starting_with(self, arrived: &[u8]) -> Self {
        Self { buffer: arrived.into(), ..self }
    }

    /// The next frame, without its prefix. Dropping the future loses nothing.
    pub async fn next(&mut self, stream: &mut (impl AsyncRead + Unpin + ?Sized)) -> Result<Bytes, CallError> {
        loop {
            if let Some(frame) = frame::split(&mut self.buffer, self.size_max)? {
                return Ok(frame);
            }
            // The buffer grows with what has arrived, not with what the prefix claims.
            if self.buffer.capacity() - self.buffer.len() < READ_MIN {
                self.buffer.reserve(self.buffer.len().max(READ_MIN));
            }
            if stream.read_buf(&mut self.buffer).await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed").into());
            }
        }
    }
}
