//! Buffers for large requests, reused because the first touch of a page costs more than receiving into it.
//!
//! Each is a mapping of its own. So it takes memory only as bytes arrive, never has to be moved to grow, and goes back
//! to the system when it is dropped, where the allocator would hold on to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{io, mem};

use bytes::Bytes;
use memmap2::{MmapMut, MmapOptions};
use parking_lot::Mutex;

/// The most memory that idle buffers may hold, on any machine.
const IDLE_BYTES_MAX: usize = 24 << 20;

const PAGE_BYTES: usize = 4 << 10;

pub(crate) struct BufferPool {
    idle: Mutex<Idle>,
    idle_bytes_max: usize,
}

#[derive(Default)]
struct Idle {
    /// The one that has rested longest first, each with whether it has been here since the last sweep.
    buffers: VecDeque<(Buffer, bool)>,
    bytes: usize,
}

struct Buffer {
    memory: MmapMut,
    /// How much of it has ever been filled, and so is resident.
    touched: usize,
}

/// Room for one frame. Its buffer returns to the pool when it is dropped.
pub(super) struct Loan {
    buffer: Option<Buffer>,
    pool: Arc<BufferPool>,
    size: usize,
    filled: usize,
}

impl BufferPool {
    pub(crate) fn new(idle_bytes_max: usize) -> Self {
        Self { idle: Mutex::default(), idle_bytes_max: idle_bytes_max.min(IDLE_BYTES_MAX) }
    }

    pub(super) fn lend(self: &Arc<Self>, size: usize) -> io::Result<Loan> {
        let buffer = match self.take(size) {
            Some(buffer) => buffer,
            None => {
                let memory = MmapOptions::new().len(size.next_power_of_two()).no_reserve_swap().map_anon()?;
                Buffer { memory, touched: 0 }
            }
        };
        Ok(Loan { buffer: Some(buffer), pool: self.clone(), size, filled: 0 })
    }

    /// Frees the buffers that nobody has wanted since the last sweep.
    pub(crate) fn sweep(&self) {
        let mut idle = self.idle.lock();
        idle.buffers.retain_mut(|(_, is_stale)| !mem::replace(is_stale, true));
        idle.bytes = idle.buffers.iter().map(|(buffer, _)| buffer.touched).sum();
    }

    fn take(&self, size: usize) -> Option<Buffer> {
        let mut idle = self.idle.lock();
        // A much larger one would be pinned by a batch that the memory budget counts as small.
        let fits = |(buffer, _): &(Buffer, bool)| buffer.memory.len() >= size && buffer.touched <= 4 * size;
        let place = idle.buffers.iter().rposition(fits)?;
        let (buffer, _) = idle.buffers.remove(place)?;
        idle.bytes -= buffer.touched;
        Some(buffer)
    }

    fn put_back(&self, buffer: Buffer) {
        let mut idle = self.idle.lock();
        idle.bytes += buffer.touched;
        idle.buffers.push_back((buffer, false));
        while idle.bytes > self.idle_bytes_max
            && let Some((oldest, _)) = idle.buffers.pop_front()
        {
            idle.bytes -= oldest.touched;
        }
    }
}

impl Loan {
    /// Where the rest of the frame goes.
    pub(super) fn unfilled(&mut self) -> &mut [u8] {
        self.buffer.as_mut().map_or(&mut [], |buffer| &mut buffer.memory[self.filled..self.size])
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The memory that it takes so far.
    pub(super) fn resident(&self) -> usize {
        self.buffer.as_ref().map_or(0, |buffer| buffer.touched.max(self.filled).next_multiple_of(PAGE_BYTES))
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        self.filled += bytes;
    }

    pub(super) fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        self.buffer.as_ref().map_or(&[], |buffer| &buffer.memory[..self.filled])
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // Nothing is gained by keeping one that a client claimed and never filled.
        if let Some(buffer) = self.buffer.take().filter(|_| self.filled == self.size) {
            self.pool.put_back(Buffer { touched: buffer.touched.max(self.filled), ..buffer });
        }
    }
}
