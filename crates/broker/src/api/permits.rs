//! The part of a Produce that comes first if it is in a transaction: one question to the coordinator, for all partitions.

use std::collections::BTreeMap;

use kampa_coordinator::transactions::Producer;
use kampa_protocol::batch::BatchHeader;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ErrorCode, PartitionId, ProducerId, Records};
use kampa_replication::{Partition, Permit};

use super::{Call, Refusal};
use crate::transactions::confirm::{self, Claim};
use crate::view::{TopicRef, View};

/// Clients use these versions of Produce in a transaction only under version 2 of its protocol (KIP-890).
pub(super) const TRANSACTIONS_V2_SINCE: i16 = 12;
const ABORTABLE_SINCE: i16 = 11;

/// The leave that a request's producer has to write to each partition.
#[derive(Default)]
pub(super) struct Permits(BTreeMap<PartitionId, Result<Permit, ErrorCode>>);

impl Permits {
    /// The request's first transactional batch says who the producer is.
    pub(super) async fn obtain(call: &Call<'_>, view: &View, request: &ProduceRequest) -> Self {
        let Some(transactional_id) = &request.transactional_id else { return Self::default() };
        let (mut producer, mut partitions) = (None, BTreeMap::new());
        for data in &request.topic_data {
            let topic = view.topic(TopicRef::new(call.version() >= 13, &data.name, data.topic_id)).ok();
            let Some(topic) = topic.filter(|topic| !topic.settings.is_internal) else { continue };
            for data in &data.partition_data {
                if let Records::Bytes(bytes) = &data.records
                    && let Ok(header) = BatchHeader::parse(bytes)
                    && header.is_transactional()
                    && let Ok(partition) = topic.partition(data.index)
                {
                    producer
                        .get_or_insert(Producer { id: ProducerId(header.producer_id), epoch: header.producer_epoch });
                    partitions.insert(partition.log().id(), partition);
                }
            }
        }
        let Some(producer) = producer else { return Self::default() };
        let claim = Claim { transactional_id, producer, adds: call.version() >= TRANSACTIONS_V2_SINCE };
        let (ids, partitions): (Vec<_>, Vec<_>) = partitions.into_iter().unzip();
        // Boxed, so that a connection does not carry room for it.
        Self(ids.into_iter().zip(Box::pin(confirm::permits(call.node, &claim, &partitions)).await).collect())
    }

    /// The permit for a transactional batch.
    pub(super) fn get(&self, call: &Call<'_>, partition: &Partition, batch: &BatchHeader) -> Result<Permit, Refusal> {
        let (code, message) = match self.0.get(&partition.log().id()) {
            Some(&Ok(permit)) if (permit.producer.0, permit.epoch) == (batch.producer_id, batch.producer_epoch) => {
                return Ok(permit);
            }
            Some(Ok(_)) => {
                (ErrorCode::INVALID_PRODUCER_ID_MAPPING, "The request's batches are from several producers.")
            }
            None => {
                (ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, "A transactional batch needs a transactional id.")
            }
            Some(&Err(code @ ErrorCode::TRANSACTION_ABORTABLE)) => (
                if call.version() >= ABORTABLE_SINCE { code } else { ErrorCode::INVALID_TXN_STATE },
                "The partition has not been added to an open transaction.",
            ),
            Some(&Err(code @ ErrorCode::CONCURRENT_TRANSACTIONS)) => (
                if call.version() >= TRANSACTIONS_V2_SINCE { code } else { ErrorCode::NOT_ENOUGH_REPLICAS },
                "The last transaction is still being ended.",
            ),
            // Not every client retries a Produce after a coordinator's error.
            Some(&Err(ErrorCode::COORDINATOR_NOT_AVAILABLE)) => {
                (ErrorCode::NOT_ENOUGH_REPLICAS, "The transaction's coordinator cannot be reached.")
            }
            Some(&Err(code)) => return Err(Refusal::new(code, code.to_string())),
        };
        Err(Refusal::new(code, message))
    }
}
