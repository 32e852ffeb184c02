//! A snapshot of a partition's idempotent producers.

use std::path::Path;

use bytes::Bytes;
use kampa_protocol::{Message, messages};

use super::{Dump, optional};
use crate::{Result, failure};

const VERSION: i16 = 1;
const CHECKSUMMED_FROM: usize = 6;

messages! {
    struct Snapshot(versions 1..=1) {
        version: i16,
        crc: i32,
        entries: Vec<Entry>,
    }

    struct Entry {
        producer_id: i64,
        epoch: i16,
        last_sequence: i32,
        last_offset: i64,
        offset_delta: i32,
        timestamp: i64,
        coordinator_epoch: i32,
        transaction_start: i64,
    }
}

pub(super) fn dump(path: &Path, dump: &mut Dump) -> Result {
    let bytes = Bytes::from(std::fs::read(path)?);
    let snapshot = Snapshot::decode(&bytes, VERSION)?;
    if snapshot.version != VERSION || snapshot.crc.cast_unsigned() != crc32c::crc32c(&bytes[CHECKSUMMED_FROM..]) {
        return Err(failure!("its version or its checksum is wrong"));
    }
    snapshot.entries.iter().try_for_each(|entry| {
        let Entry {
            producer_id, epoch, last_sequence, last_offset, offset_delta, timestamp, coordinator_epoch, ..
        } = entry;
        let (transaction, first_sequence) =
            (optional(entry.transaction_start), last_sequence.wrapping_sub(*offset_delta) & i32::MAX);
        dump.line(format_args!(
            "producerId: {producer_id} producerEpoch: {epoch} coordinatorEpoch: {coordinator_epoch} \
             currentTxnFirstOffset: {transaction} lastTimestamp: {timestamp} firstSequence: {first_sequence} \
             lastSequence: {last_sequence} lastOffset: {last_offset} offsetDelta: {offset_delta} timestamp: {timestamp}"
        ))
    })
}
