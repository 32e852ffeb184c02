//! Kafka's snapshot of a log's producers: a version, a checksum of the rest, a count, and entries of a fixed size.

use std::path::Path;

use bytes::{Buf, BufMut};
use kampa_protocol::{Offset, ProducerId, Timestamp};

use crate::disk::{Disk, read_file};
use crate::error::{At, Error, Result};
use crate::layout::FileKind;

const VERSION: i16 = 1;
const HEADER_LEN: usize = 10;
const CHECKSUMMED_FROM: usize = 6;
const ENTRY_LEN: usize = 46;

/// One of a producer's latest batches, and the state of its transaction.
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
    /// The latest timestamp in the batch, or that of a marker that has followed it.
    pub timestamp: Timestamp,
    /// The epoch of the coordinator that sent the producer's last marker, or -1.
    pub coordinator_epoch: i32,
    /// The first offset of the producer's open transaction.
    pub transaction_start: Option<Offset>,
}

impl ProducerBatch {
    fn lies_below(&self, end: Offset) -> bool {
        self.offset_delta >= 0 && self.last_offset < end && self.transaction_start < Some(end)
    }
}

pub(crate) fn encode(entries: impl Iterator<Item = ProducerBatch>) -> Vec<u8> {
    let mut bytes = vec![0; HEADER_LEN];
    for entry in entries {
        bytes.put_i64(entry.producer.0);
        bytes.put_i16(entry.epoch);
        bytes.put_i32(entry.last_sequence);
        bytes.put_i64(entry.last_offset.0);
        bytes.put_i32(entry.offset_delta);
        bytes.put_i64(entry.timestamp.0);
        bytes.put_i32(entry.coordinator_epoch);
        bytes.put_i64(Offset::to_wire(entry.transaction_start));
    }
    let count = (bytes.len() - HEADER_LEN) / ENTRY_LEN;
    let (mut header, checksummed) = bytes.split_at_mut(CHECKSUMMED_FROM);
    (&mut checksummed[..]).put_u32(count as u32);
    header.put_i16(VERSION);
    header.put_u32(crc32c::crc32c(checksummed));
    bytes
}

/// Reads the snapshot of the producers' state below `offset`.
pub(crate) fn read_snapshot(disk: &dyn Disk, folder: &Path, offset: Offset) -> Result<Vec<ProducerBatch>> {
    let path = FileKind::Snapshot.path(folder, offset);
    let bytes = read_file(disk, &path).at(&path)?.ok_or_else(|| Error::damaged(&path, "it is missing"))?;
    match parse_snapshot(&bytes) {
        None => Err(Error::damaged(&path, "its version, length or checksum is wrong")),
        // No checksum covers a file's name.
        Some(entries) if entries.iter().all(|entry| entry.lies_below(offset)) => Ok(entries),
        Some(_) => Err(Error::damaged(&path, "it tells of records that are not below its offset")),
    }
}

/// The entries of a `.snapshot` file, unless its version, length or checksum is wrong.
pub fn parse_snapshot(bytes: &[u8]) -> Option<Vec<ProducerBatch>> {
    let (mut header, entries) = bytes.split_at_checked(HEADER_LEN)?;
    let intact = header.get_i16() == VERSION
        && header.get_u32() == crc32c::crc32c(&bytes[CHECKSUMMED_FROM..])
        && u64::from(header.get_u32()) * ENTRY_LEN as u64 == entries.len() as u64;
    let parse = |mut entry: &[u8]| ProducerBatch {
        producer: ProducerId(entry.get_i64()),
        epoch: entry.get_i16(),
        last_sequence: entry.get_i32(),
        last_offset: Offset(entry.get_i64()),
        offset_delta: entry.get_i32(),
        timestamp: Timestamp(entry.get_i64()),
        coordinator_epoch: entry.get_i32(),
        transaction_start: Offset::from_wire(entry.get_i64()),
    };
    intact.then(|| entries.chunks_exact(ENTRY_LEN).map(parse).collect())
}
