//! What a log remembers of its idempotent producers (KIP-98), and Kafka's snapshot format for it.
//!
//! A producer's state outlives its records. It goes only when the producer has been silent for long, by the broker's
//! clock, since the timestamps in batches are the client's to choose.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::{Buf, BufMut};
use kampa_protocol::batch::BatchHeader;
use kampa_protocol::{Offset, ProducerId, Timestamp};

use crate::disk::{Disk, read_file};
use crate::error::{AppendError, At, Error, Result};
use crate::layout::FileKind;
use crate::segment::millis_between;

/// A producer may have this many batches in flight, so any of them may be sent again.
const BATCHES_KEPT: usize = 5;

const SNAPSHOT_VERSION: i16 = 1;
const SNAPSHOT_HEADER_LEN: usize = 10;
const SNAPSHOT_CHECKSUMMED_FROM: usize = 6;
const SNAPSHOT_ENTRY_LEN: usize = 46;

/// One of a producer's latest batches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProducerBatch {
    /// Who sent it.
    pub producer: ProducerId,
    /// The producer's epoch.
    pub epoch: i16,
    /// The last record's sequence number.
    pub last_sequence: i32,
    /// The last record's offset.
    pub last_offset: Offset,
    /// The last offset less the first.
    pub offset_delta: i32,
    /// The latest timestamp in the batch.
    pub timestamp: Timestamp,
}

impl ProducerBatch {
    /// `None` for a batch without a producer or a sequence.
    pub(crate) fn of(header: &BatchHeader) -> Option<Self> {
        Some(Self {
            producer: header.producer().filter(|_| header.base_sequence >= 0)?,
            epoch: header.producer_epoch,
            last_sequence: header.last_sequence(),
            last_offset: header.last_offset(),
            offset_delta: header.last_offset_delta,
            timestamp: header.max_timestamp,
        })
    }
}

/// Boxed, since a map's node has room for eleven, and many logs never see a second producer.
#[derive(Debug, Default)]
pub(crate) struct Producers(BTreeMap<ProducerId, Box<Producer>>);

#[derive(Debug)]
struct Producer {
    seen_at: Timestamp,
    /// Newest first, and all of one epoch.
    batches: [ProducerBatch; BATCHES_KEPT],
    len: usize,
}

impl Producer {
    fn batches(&self) -> &[ProducerBatch] {
        &self.batches[..self.len]
    }
}

impl Producers {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, producer: ProducerId) -> bool {
        self.0.contains_key(&producer)
    }

    /// Refuses a batch that is out of turn, and returns the original of one that is a retry.
    ///
    /// As in Kafka, an unknown producer may start at any sequence: its state may have expired.
    pub(crate) fn check(&self, header: &BatchHeader) -> Result<Option<ProducerBatch>, AppendError> {
        let Some(new) = ProducerBatch::of(header) else { return Ok(None) };
        let Some(batches) = self.0.get(&new.producer).map(|known| known.batches()) else { return Ok(None) };
        let (producer, last) = (new.producer, batches[0]);
        if new.epoch < last.epoch {
            return Err(AppendError::InvalidProducerEpoch { producer, found: new.epoch, current: last.epoch });
        }
        let sequences = |batch: &ProducerBatch| (batch.epoch, batch.last_sequence, batch.offset_delta);
        let original = batches.iter().find(|&batch| sequences(batch) == sequences(&new)).copied();
        let expected = if new.epoch > last.epoch { 0 } else { last.last_sequence.checked_add(1).unwrap_or(0) };
        if original.is_none() && header.base_sequence != expected {
            return Err(AppendError::OutOfOrderSequence { producer, found: header.base_sequence, expected });
        }
        Ok(original)
    }

    pub(crate) fn record(&mut self, batch: ProducerBatch, now: Timestamp) {
        let newcomer = || Box::new(Producer { seen_at: now, batches: [batch; BATCHES_KEPT], len: 0 });
        let producer = self.0.entry(batch.producer).or_insert_with(newcomer);
        let kept = if batch.epoch == producer.batches[0].epoch { producer.len } else { 0 };
        producer.batches.copy_within(..BATCHES_KEPT - 1, 1);
        producer.batches[0] = batch;
        producer.len = BATCHES_KEPT.min(kept + 1);
        producer.seen_at = now;
    }

    pub(crate) fn expire(&mut self, now: Timestamp, max_idle_ms: u64) {
        self.0.retain(|_, producer| millis_between(producer.seen_at, now) < max_idle_ms);
    }

    /// Kafka writes only each producer's newest batch, and so forgets the others at a restart. This writes them all,
    /// oldest first. Kafka reads that too, and keeps the last.
    pub(crate) fn to_snapshot(&self) -> Vec<u8> {
        let batches = || self.0.values().flat_map(|producer| producer.batches().iter().rev());
        let mut bytes = Vec::new();
        bytes.put_i16(SNAPSHOT_VERSION);
        bytes.put_u32(0);
        bytes.put_u32(batches().count() as u32);
        for batch in batches() {
            bytes.put_i64(batch.producer.0);
            bytes.put_i16(batch.epoch);
            bytes.put_i32(batch.last_sequence);
            bytes.put_i64(batch.last_offset.0);
            bytes.put_i32(batch.offset_delta);
            bytes.put_i64(batch.timestamp.0);
            bytes.put_i32(-1); // No coordinator epoch,
            bytes.put_i64(-1); // and no open transaction.
        }
        let (header, checksummed) = bytes.split_at_mut(SNAPSHOT_CHECKSUMMED_FROM);
        header[2..].copy_from_slice(&crc32c::crc32c(checksummed).to_be_bytes());
        bytes
    }
}

/// Reads the snapshot of the producers' state below `offset`.
pub(crate) fn read_snapshot(disk: &dyn Disk, folder: &Path, offset: Offset) -> Result<Vec<ProducerBatch>> {
    let path = FileKind::Snapshot.path(folder, offset);
    let bytes = read_file(disk, &path).at(&path)?.ok_or_else(|| Error::damaged(&path, "it is missing"))?;
    parse_snapshot(&bytes).ok_or_else(|| Error::damaged(&path, "its version, length or checksum is wrong"))
}

fn parse_snapshot(bytes: &[u8]) -> Option<Vec<ProducerBatch>> {
    let (mut header, entries) = bytes.split_at_checked(SNAPSHOT_HEADER_LEN)?;
    let intact = header.get_i16() == SNAPSHOT_VERSION
        && header.get_u32() == crc32c::crc32c(&bytes[SNAPSHOT_CHECKSUMMED_FROM..])
        && u64::from(header.get_u32()) * SNAPSHOT_ENTRY_LEN as u64 == entries.len() as u64;
    let parse = |mut entry: &[u8]| ProducerBatch {
        producer: ProducerId(entry.get_i64()),
        epoch: entry.get_i16(),
        last_sequence: entry.get_i32(),
        last_offset: Offset(entry.get_i64()),
        offset_delta: entry.get_i32(),
        timestamp: Timestamp(entry.get_i64()),
    };
    intact.then(|| entries.chunks_exact(SNAPSHOT_ENTRY_LEN).map(parse).collect())
}
