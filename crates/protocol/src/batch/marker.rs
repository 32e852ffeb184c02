//! The control record that ends a transaction in one partition.
//!
//! Its key is a version and a type, and its value a version and the coordinator's epoch. Sarama parses both.

use super::{Batch, BatchBuilder, Compression, Record, RecordBatch, RecordIter};
use crate::{ProducerId, Timestamp};

/// How a transaction ends. The numbers are the types of its marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Consumers with `read_committed` skip its records.
    Abort = 0,
    /// Its records stand.
    Commit = 1,
}

impl Outcome {
    /// The outcome that a request's `committed` flag stands for.
    pub fn from_wire(committed: bool) -> Self {
        if committed { Self::Commit } else { Self::Abort }
    }
}

/// The end of a producer's transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    /// What became of the transaction.
    pub outcome: Outcome,
    /// The leader epoch of the coordinator that decided so, or -1 if an operator did.
    pub coordinator_epoch: i32,
}

impl Marker {
    /// Reads a record of a control batch, unless it is a control record of another type.
    pub fn parse(record: &Record<'_>) -> Option<Self> {
        let outcome = match record.key? {
            [_, _, 0, 0, ..] => Outcome::Abort,
            [_, _, 0, 1, ..] => Outcome::Commit,
            _ => return None,
        };
        Some(Self { outcome, coordinator_epoch: i32::from_be_bytes(*record.value?.get(2..)?.first_chunk()?) })
    }

    /// The control batch that holds this marker.
    pub fn to_batch(self, producer: ProducerId, epoch: i16, now: Timestamp) -> RecordBatch {
        let mut batch = BatchBuilder::new().producer(producer, epoch, -1).transactional().control();
        let [a, b, c, d] = self.coordinator_epoch.to_be_bytes();
        batch.push(now, Some(&[0, 0, 0, self.outcome as u8]), Some(&[0, 0, a, b, c, d]), &[]);
        batch.finish()
    }
}

impl Batch<'_> {
    /// The marker in a control batch, unless compaction has removed it.
    #[inline]
    pub fn marker(&self) -> Option<Marker> {
        if !self.header.is_control() || self.header.compression() != Compression::None {
            return None;
        }
        Marker::parse(&RecordIter::new(&self.header, self.body).next()?.ok()?)
    }
}
