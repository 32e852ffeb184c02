//! One partition's part of a Fetch response, less what a reader must not see.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use kampa_protocol::Offset;
use kampa_protocol::batch::{BatchError, BatchHeader, Record, RecordBatch, Scratch, batches};
use kampa_protocol::messages::fetch::PartitionData;

use crate::{ClientError, TopicPartition};

/// A run of one partition's records, still in their batches.
#[derive(Debug)]
pub struct Fetched {
    /// Whose they are.
    pub partition: TopicPartition,
    /// Where reading goes on after them.
    pub next: Offset,
    from: Offset,
    batches: Vec<RecordBatch>,
}

impl Fetched {
    pub(super) fn nothing(partition: TopicPartition, at: Offset) -> Self {
        Self { partition, next: at, from: at, batches: Vec::new() }
    }

    /// Takes the sound batches at the start of `data`. A damaged one is an error once it comes first.
    pub(super) fn new(partition: TopicPartition, from: Offset, data: PartitionData) -> Result<Self, ClientError> {
        let mut fetched = Self::nothing(partition, from);
        let mut aborts = data.aborted_transactions.unwrap_or_default();
        aborts.sort_by_key(|abort| std::cmp::Reverse(abort.first_offset));
        let mut aborting = BTreeSet::new();
        let bytes = data.records.into_bytes().unwrap_or_default();
        for batch in batches(&bytes) {
            let batch = match batch.and_then(|batch| batch.verify_checksum().map(|()| batch)) {
                Ok(batch) => batch,
                Err(_) if fetched.next > from => break,
                Err(cause) => return Err(fetched.unreadable(from, cause)),
            };
            let header = batch.header;
            while let Some(abort) = aborts.pop_if(|abort| abort.first_offset <= header.last_offset().0) {
                aborting.insert(abort.producer_id);
            }
            if header.is_control() {
                aborting.remove(&header.producer_id);
            } else if !(header.is_transactional() && aborting.contains(&header.producer_id)) {
                fetched.batches.push(RecordBatch { header, body: bytes.slice_ref(batch.body) });
            }
            fetched.next = fetched.next.max(header.next_offset());
        }
        Ok(fetched)
    }

    /// Shows `visitor` each record, with its batch's header, until it breaks off.
    pub fn visit<B>(
        &self,
        scratch: &mut Scratch,
        mut visitor: impl FnMut(&BatchHeader, Record<'_>) -> ControlFlow<B>,
    ) -> Result<Option<B>, ClientError> {
        for batch in &self.batches {
            let unreadable = |cause| self.unreadable(batch.header.base_offset, cause);
            for record in batch.as_batch().records(scratch).map_err(unreadable)? {
                let record = record.map_err(unreadable)?;
                // A broker sends the whole batch that holds the offset asked for.
                if record.offset >= self.from
                    && let ControlFlow::Break(reason) = visitor(&batch.header, record)
                {
                    return Ok(Some(reason));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn unreadable(&self, offset: Offset, cause: BatchError) -> ClientError {
        ClientError::Unreadable { partition: self.partition.clone(), offset, cause }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use kampa_protocol::batch::BatchBuilder;
    use kampa_protocol::messages::fetch::AbortedTransaction;
    use kampa_protocol::{ProducerId, Timestamp};

    use super::*;

    #[test]
    fn markers_and_aborted_transactions_are_passed_over() {
        let of = |id| BatchBuilder::new().producer(ProducerId(id), 0, 0).transactional();
        let mut bytes = Vec::new();
        for (offset, mut builder) in (0..).zip([of(7), of(8), of(7).control(), of(7), of(8).control()]) {
            builder.push(Timestamp(0), None, None, &[]);
            let mut batch = builder.finish();
            batch.header.base_offset = Offset(offset);
            bytes.extend(batch.to_bytes());
        }
        let aborted_transactions = Some(vec![AbortedTransaction { producer_id: 7, ..Default::default() }]);
        let data = PartitionData { aborted_transactions, records: Bytes::from(bytes).into(), ..Default::default() };
        let fetched = Fetched::new(TopicPartition::new("t", 0), Offset(0), data).unwrap();
        let seen: Vec<_> = fetched.batches.iter().map(|batch| batch.header.base_offset.0).collect();
        assert_eq!((seen, fetched.next), (vec![1, 3], Offset(5)));
    }
}
