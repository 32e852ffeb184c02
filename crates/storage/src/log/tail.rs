//! The newest bytes of a log, in memory, and where its newest batches start.
//!
//! - The bytes are a gap-free suffix of the log. They are immutable, so rounds and readers share them without copying.
//! - Both the bytes and the batch starts reach back at least to the first byte that is not yet written.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::{Bytes, BytesMut};
use kampa_protocol::Offset;
use kampa_protocol::batch::{BatchHeader, RecordBatch};

use crate::segment::Address;

/// An append copies a body up to this size, since a reference would pin the whole buffer that it was received in.
pub const COPIED_BODY_MAX: usize = 32 << 10;
const BLOCK_MIN: usize = 1 << 10;
const BLOCK_MAX: usize = 64 << 10;

/// A boundary between two batches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Point {
    pub(crate) offset: Offset,
    pub(crate) address: Address,
}

#[derive(Debug, Default)]
pub(crate) struct Tail {
    /// Each with the address of its first byte.
    pieces: VecDeque<(Address, Bytes)>,
    /// The bytes after the last piece, and room for more.
    block: BytesMut,
    end: Address,
    /// The end of the last body that is held by reference.
    borrowed_until: Address,
    starts: VecDeque<Point>,
}

impl Tail {
    pub(crate) fn at(end: Address) -> Self {
        Self { end, ..Self::default() }
    }

    /// The address of the first byte in memory.
    pub(crate) fn start(&self) -> Address {
        self.pieces.front().map_or(self.end - self.block.len() as u64, |piece| piece.0)
    }

    pub(crate) fn starts(&self) -> &VecDeque<Point> {
        &self.starts
    }

    /// Whether a caller's buffer is held for any byte from `address` on.
    pub(crate) fn borrows_from(&self, address: Address) -> bool {
        self.borrowed_until > address
    }

    /// Roughly the memory in use.
    pub(crate) fn footprint(&self) -> usize {
        self.len()
            + (self.block.capacity() - self.block.len())
            + self.pieces.capacity() * size_of::<(Address, Bytes)>()
            + self.starts.capacity() * size_of::<Point>()
    }

    /// Adds a batch to a log that ended at `offset`, so that a read from within a gap finds the batch after it.
    pub(crate) fn push(&mut self, offset: Offset, RecordBatch { header, body }: RecordBatch) {
        self.starts.push_back(Point { offset, address: self.end });
        if body.len() <= COPIED_BODY_MAX {
            self.copy(&header, &body);
        } else {
            self.copy(&header, &[]);
            self.freeze();
            let address = self.end;
            self.end += body.len() as u64;
            self.borrowed_until = self.end;
            self.pieces.push_back((address, body));
        }
    }

    /// Shares the bytes in `range`, all of which must be in memory.
    pub(crate) fn share(&mut self, range: Range<Address>) -> impl Iterator<Item = Bytes> {
        assert!(self.start() <= range.start && range.end <= self.end, "{range:?} is not in memory");
        if range.end > self.end - self.block.len() as u64 {
            self.freeze();
        }
        let first = self.pieces.partition_point(|(address, bytes)| address + bytes.len() as u64 <= range.start);
        self.pieces.range(first..).take_while(move |piece| piece.0 < range.end).map(move |(address, bytes)| {
            bytes.slice(range.start.saturating_sub(*address) as usize..bytes.len().min((range.end - address) as usize))
        })
    }

    /// Lets go of the bytes below `limit`, except for about the last `keep` of them. Borrowed ones are never kept.
    pub(crate) fn release_bytes(&mut self, limit: Address, keep: u64) {
        let limit = limit.saturating_sub(keep).max(self.borrowed_until.min(limit));
        if limit == self.end {
            self.freeze();
        }
        while self.pieces.pop_front_if(|(address, bytes)| *address + bytes.len() as u64 <= limit).is_some() {}
    }

    /// Forgets where the batches below `limit` start.
    pub(crate) fn release_starts(&mut self, limit: Address) {
        self.starts.drain(..self.starts.partition_point(|start| start.address < limit));
    }

    /// Gives back the memory that is only reserved.
    pub(crate) fn shrink(&mut self) {
        self.freeze();
        self.block = BytesMut::new();
        self.pieces.shrink_to_fit();
        self.starts.shrink_to_fit();
    }

    fn len(&self) -> usize {
        (self.end - self.start()) as usize
    }

    fn copy(&mut self, header: &BatchHeader, body: &[u8]) {
        let len = BatchHeader::LEN + body.len();
        if self.block.capacity() - self.block.len() < len {
            self.freeze();
            if !self.block.try_reclaim(len) {
                // Blocks grow with the log's pace, so that a thousand slow logs do not each reserve a large one.
                let pace = if body.is_empty() { 0 } else { self.len() };
                self.block = BytesMut::with_capacity(pace.clamp(BLOCK_MIN, BLOCK_MAX).max(len));
            }
        }
        self.block.extend_from_slice(&header.to_bytes());
        self.block.extend_from_slice(body);
        self.end += len as u64;
    }

    fn freeze(&mut self) {
        if !self.block.is_empty() {
            self.pieces.push_back((self.end - self.block.len() as u64, self.block.split().freeze()));
        }
    }
}
