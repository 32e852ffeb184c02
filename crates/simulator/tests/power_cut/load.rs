//! Clients that write until the power is cut, and then count what has gone wrong.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use kampa_harness::requests;
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::{ErrorCode, ProducerId, Timestamp};

use crate::Outcome;
use crate::caller::Caller;

pub(crate) const TOPIC: &str = "ledger";

/// What a producer writes: batches of one size, to one partition.
pub(crate) struct Plan {
    pub(crate) partition: i32,
    pub(crate) records_per_batch: usize,
    pub(crate) record_bytes: usize,
    /// It stops here, so that a fast producer cannot fill the disk while a slow one catches up.
    pub(crate) batches_max: u64,
}

/// An idempotent producer with `acks=all`. Each of its records holds its own sequence number.
pub(crate) struct Producer {
    plan: Plan,
    id: ProducerId,
    /// The offset of each record that was acknowledged, by sequence number.
    offsets: Vec<i64>,
}

impl Producer {
    pub(crate) fn new(plan: Plan, caller: &mut Caller) -> Self {
        let request = InitProducerIdRequest { transactional_id: None, ..Default::default() };
        Self { plan, id: ProducerId(caller.demand(4, &request, |it| it.error_code).producer_id), offsets: Vec::new() }
    }

    pub(crate) fn run(&mut self, mut caller: Caller, batches: &AtomicU64) {
        while batches.load(Ordering::Relaxed) < self.plan.batches_max {
            let Some(code) = self.send(&mut caller) else { return };
            assert_eq!(code, ErrorCode::NONE);
            batches.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Sends again the batch that the power cut left in doubt, as a real producer would, and reads everything back.
    pub(crate) fn audit(mut self, caller: &mut Caller, outcome: &mut Outcome) {
        outcome.records += self.offsets.len();
        outcome.retries_refused += usize::from(self.send(caller) != Some(ErrorCode::NONE));
        let found = self.read_own_records(caller);
        let is_lost = |&(sequence, offset): &(usize, &i64)| found.get(offset) != Some(&self.value(sequence));
        outcome.records_lost += self.offsets.iter().enumerate().filter(is_lost).count();
        let is_misplaced = |&(place, value): &(usize, &Vec<u8>)| *value != self.value(place);
        outcome.records_repeated_or_reordered += found.values().enumerate().filter(is_misplaced).count();
    }

    /// Sends the first batch that has not been acknowledged.
    fn send(&mut self, caller: &mut Caller) -> Option<ErrorCode> {
        let (first, &Plan { partition, records_per_batch, .. }) = (self.offsets.len(), &self.plan);
        let values = Vec::from_iter((first..).take(records_per_batch).map(|sequence| self.value(sequence)));
        let batch = requests::batch(BatchBuilder::new().producer(self.id, 0, first as i32), Timestamp(-1), &values);
        let request = requests::produce(TOPIC, partition, &batch);
        let response = caller.call(9, &request, |it| it.responses[0].partition_responses[0].error_code)?;
        let response = &response.responses[0].partition_responses[0];
        if response.error_code == ErrorCode::NONE {
            self.offsets.extend((response.base_offset..).take(records_per_batch));
        }
        Some(response.error_code)
    }

    fn read_own_records(&self, caller: &mut Caller) -> BTreeMap<i64, Vec<u8>> {
        let (mut found, mut position, signature) = (BTreeMap::new(), 0, self.signature());
        loop {
            let request = requests::fetch(TOPIC, &[(self.plan.partition, position)]);
            let response = caller.demand(12, &request, |it| it.responses[0].partitions[0].error_code);
            let partition = &response.responses[0].partitions[0];
            if position == partition.high_watermark {
                return found;
            }
            let records = requests::records_of(partition);
            position = records.last().map_or(position, |(offset, _)| offset + 1);
            found.extend(records.into_iter().filter(|(_, value)| value.starts_with(&signature)));
        }
    }

    fn signature(&self) -> [u8; 8] {
        self.id.0.to_be_bytes()
    }

    fn value(&self, sequence: usize) -> Vec<u8> {
        let mut value = [self.signature(), (sequence as u64).to_be_bytes()].concat();
        value.resize(self.plan.record_bytes, b'.');
        value
    }
}

/// Commits 1, 2, 3 and so on, and keeps the last to be acknowledged in `acknowledged`.
pub(crate) fn commit(mut caller: Caller, group: &str, acknowledged: &AtomicU64) {
    for offset in 1.. {
        let request = requests::commit(group, TOPIC, 0, offset);
        let Some(response) = caller.call(8, &request, |it| it.topics[0].partitions[0].error_code) else { return };
        assert_eq!(response.topics[0].partitions[0].error_code, ErrorCode::NONE);
        acknowledged.store(offset as u64, Ordering::Relaxed);
    }
}

/// The group's committed offset, or 0 if it has none.
pub(crate) fn committed(caller: &mut Caller, group: &str) -> u64 {
    let response = caller.demand(7, &requests::committed(group, TOPIC, 0), |it| it.error_code);
    response.topics[0].partitions[0].committed_offset.try_into().unwrap_or(0)
}
