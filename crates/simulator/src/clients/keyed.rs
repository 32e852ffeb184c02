//! Keyed records on the wire. A tombstone has no value, so a record's stamp is in a header.

use std::collections::BTreeMap;

use kampa_harness::requests;
use kampa_protocol::batch::{BatchBuilder, Header, Record};
use kampa_protocol::messages::produce::{ProduceRequest, ProduceResponse};
use kampa_protocol::{ErrorCode, PartitionId, ProducerId};

use super::wall_time;
use crate::Breach;
use crate::history::{Entry, TransactionId};
use crate::ledger::Ledger;

/// One epoch of a producer.
pub(super) struct Session {
    pub(super) producer: ProducerId,
    pub(super) epoch: i16,
    sequences: BTreeMap<PartitionId, i32>,
}

impl Session {
    pub(super) fn new(producer: ProducerId, epoch: i16) -> Self {
        Self { producer, epoch, sequences: BTreeMap::new() }
    }

    /// The request for a log's next batch, in any version.
    pub(super) fn produce(
        &mut self,
        ledger: &Ledger,
        transactional_id: Option<&str>,
        log: PartitionId,
        entries: &[Entry],
    ) -> ProduceRequest {
        let sequence = self.sequences.entry(log).or_default();
        let mut batch = BatchBuilder::new().producer(self.producer, self.epoch, *sequence);
        *sequence += entries.len() as i32;
        if transactional_id.is_some() {
            batch = batch.transactional();
        }
        for entry in entries {
            let stamp = [entry.transaction.0.to_be_bytes(), entry.serial.to_be_bytes()].concat();
            let (header, value) = (Header { key: b"stamp", value: Some(&stamp) }, &b"value"[..]);
            batch.push(wall_time(), Some(&entry.key.to_be_bytes()), (!entry.is_tombstone).then_some(value), &[header]);
        }
        let mut request = requests::produce(ledger.history.borrow().logs[&log].topic, log.index, &batch.finish());
        (request.topic_data[0].topic_id, request.transactional_id) = (log.topic, transactional_id.map(Into::into));
        request
    }
}

/// Enters the answer to a batch that was sent only once all before it were acknowledged, and returns its code.
pub(super) fn settle(ledger: &Ledger, log: PartitionId, entries: &[Entry], response: &ProduceResponse) -> ErrorCode {
    let response = &response.responses[0].partition_responses[0];
    ledger.require(response.error_code != ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, Breach::RecordLost, || {
        format!("the batch before {:?} has been forgotten: {:?}", entries[0], response.error_message)
    });
    if response.error_code == ErrorCode::NONE {
        for (offset, &entry) in (response.base_offset..).zip(entries) {
            ledger.enter(|history| history.place(log, offset, entry));
        }
    }
    response.error_code
}

pub(super) fn entry_of(record: &Record<'_>) -> Option<Entry> {
    let (transaction, serial) = record.headers.clone().next()?.ok()?.value?.split_first_chunk()?;
    Some(Entry {
        transaction: TransactionId(u32::from_be_bytes(*transaction)),
        serial: u32::from_be_bytes(serial.try_into().ok()?),
        key: i64::from_be_bytes(record.key?.try_into().ok()?),
        is_tombstone: record.value.is_none(),
    })
}
