//! Buffers for large requests, reused because the first touch of a page costs more than receiving into it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

/// The most memory that idle buffers may hold.
const IDLE_BYTES_MAX: usize = 24 << 20;

#[derive(Default)]
pub(crate) struct BufferPool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    /// The one that has rested longest first, each with whether it has been here since the last sweep.
    buffers: VecDeque<(Vec<u8>, bool)>,
    bytes: usize,
}

/// Returns its buffer when the last share of it is dropped.
struct Loan {
    buffer: Vec<u8>,
    pool: Arc<BufferPool>,
}

impl BufferPool {
    /// An empty buffer for a frame of `size`. If none is idle it has no memory yet, since the size is only a claim.
    pub(crate) fn take(&self, size: usize) -> Vec<u8> {
        let mut idle = self.0.lock();
        // A much larger one would be pinned by a batch that the memory budget counts as small.
        let fits = |(buffer, _): &(Vec<u8>, bool)| (size..=size * 4).contains(&buffer.capacity());
        let Some((buffer, _)) = idle.buffers.iter().rposition(fits).and_then(|place| idle.buffers.remove(place)) else {
            return Vec::new();
        };
        idle.bytes -= buffer.capacity();
        buffer
    }

    /// Shares a filled buffer, which comes back here afterwards.
    pub(crate) fn lend(self: &Arc<Self>, buffer: Vec<u8>) -> Bytes {
        Bytes::from_owner(Loan { buffer, pool: self.clone() })
    }

    /// Frees the buffers that nobody has wanted since the last sweep.
    pub(crate) fn sweep(&self) {
        let mut idle = self.0.lock();
        idle.buffers.retain_mut(|(_, is_stale)| !mem::replace(is_stale, true));
        idle.bytes = idle.buffers.iter().map(|(buffer, _)| buffer.capacity()).sum();
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut buffer = mem::take(&mut self.buffer);
        buffer.clear();
        let mut idle = self.pool.0.lock();
        idle.bytes += buffer.capacity();
        idle.buffers.push_back((buffer, false));
        while idle.bytes > IDLE_BYTES_MAX
            && let Some((oldest, _)) = idle.buffers.pop_front()
        {
            idle.bytes -= oldest.capacity();
        }
    }
}
