//! Clients that write until the broker dies, and then count what a new one has lost.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use kampa_harness::{Client, requests, soon};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::{ErrorCode, Timestamp};

pub(crate) const TOPIC: &str = "ledger";

/// Writes batches of one size to one partition.
pub(crate) struct Producer {
    pub(crate) partition: i32,
    pub(crate) records_per_batch: i64,
    pub(crate) record_bytes: usize,
    /// It stops here, so that a fast producer cannot fill the disk while a slow one catches up.
    pub(crate) batches_max: u64,
}

impl Producer {
    /// Returns the offset and serial number of every record that was acknowledged.
    pub(crate) fn run(&self, mut client: Client, batches: &AtomicU64) -> Vec<(i64, i64)> {
        let mut acknowledged = Vec::new();
        while batches.load(Ordering::Relaxed) < self.batches_max {
            let first = acknowledged.len() as i64;
            let serials = first..first + self.records_per_batch;
            let values = Vec::from_iter(serials.clone().map(|serial| self.value(serial)));
            let batch = requests::batch(BatchBuilder::new(), Timestamp(-1), &values);
            let Ok(response) = client.try_call(9, &requests::produce(TOPIC, self.partition, &batch)) else { break };
            let response = &response.responses[0].partition_responses[0];
            assert_eq!(response.error_code, ErrorCode::NONE);
            acknowledged.extend((response.base_offset..).zip(serials));
            batches.fetch_add(1, Ordering::Relaxed);
        }
        acknowledged
    }

    /// How many of those records are not at their offsets.
    pub(crate) fn count_lost(&self, client: &mut Client, acknowledged: &[(i64, i64)]) -> usize {
        let mut found = BTreeMap::new();
        loop {
            let position = found.last_key_value().map_or(0, |(offset, _)| offset + 1);
            let response = client.call(12, &requests::fetch(TOPIC, &[(self.partition, position)]));
            let partition = &response.responses[0].partitions[0];
            assert_eq!(partition.error_code, ErrorCode::NONE);
            if position == partition.high_watermark {
                return acknowledged.iter().filter(|(offset, id)| found.get(offset) != Some(&self.value(*id))).count();
            }
            found.extend(requests::records_of(partition));
        }
    }

    fn value(&self, serial: i64) -> Vec<u8> {
        let mut value = format!("{} {} {serial}", self.partition, self.record_bytes).into_bytes();
        value.resize(self.record_bytes, b'.');
        value
    }
}

/// Commits 1, 2, 3 and so on, and keeps the last to be acknowledged in `acknowledged`.
pub(crate) fn commit(mut client: Client, group: &str, acknowledged: &AtomicU64) {
    for offset in 1.. {
        let Ok(response) = client.try_call(8, &requests::commit(group, TOPIC, 0, offset)) else { return };
        if response.topics[0].partitions[0].error_code == ErrorCode::NONE {
            acknowledged.store(offset as u64, Ordering::Relaxed);
        }
    }
}

/// The group's committed offset, or 0 if it has none.
pub(crate) fn committed(client: &mut Client, group: &str) -> u64 {
    let response = soon("the group to be loaded", || {
        Some(client.call(7, &requests::committed(group, TOPIC, 0))).filter(|it| it.error_code == ErrorCode::NONE)
    });
    response.topics[0].partitions[0].committed_offset.try_into().unwrap_or(0)
}
