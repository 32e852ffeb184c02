//! A snapshot of a partition's idempotent producers.

use std::path::Path;

use kampa_protocol::Offset;
use kampa_storage::{ProducerBatch, parse_snapshot};

use super::{Dump, optional};
use crate::{Result, failure};

pub(super) fn dump(path: &Path, dump: &mut Dump) -> Result {
    let entries = parse_snapshot(&std::fs::read(path)?);
    entries.ok_or_else(|| failure!("its version, length or checksum is wrong"))?.iter().try_for_each(|entry| {
        let ProducerBatch {
            producer,
            epoch,
            last_sequence,
            last_offset,
            offset_delta,
            timestamp,
            coordinator_epoch,
            ..
        } = entry;
        let transaction = optional(Offset::to_wire(entry.transaction_start));
        let first_sequence = last_sequence.wrapping_sub(*offset_delta) & i32::MAX;
        dump.line(format_args!(
            "producerId: {producer} producerEpoch: {epoch} coordinatorEpoch: {coordinator_epoch} \
             currentTxnFirstOffset: {transaction} lastTimestamp: {timestamp} firstSequence: {first_sequence} \
             lastSequence: {last_sequence} lastOffset: {last_offset} offsetDelta: {offset_delta} timestamp: {timestamp}"
        ))
    })
}
