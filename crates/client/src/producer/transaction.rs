//! What a transactional producer asks of its coordinator, in the old protocol, which every broker serves.

use std::time::Duration;

use kampa_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, AddPartitionsToTxnTopic,
};
use kampa_protocol::messages::end_txn::EndTxnRequest;
use kampa_protocol::{ErrorCode, Str};

use super::queue::Identity;
use crate::{Client, ClientError, Target, TopicPartition, by_topic};

/// Makes a producer's records count only once it has [committed](super::Producer::commit) them.
#[derive(Clone, Debug)]
pub struct TransactionConfig {
    /// The `transactional.id`. Whoever had it before is fenced, and its open transaction aborted.
    pub id: Str,
    /// How long a transaction may stay open before the coordinator aborts it.
    pub timeout: Duration,
}

impl TransactionConfig {
    /// With a timeout of one minute.
    pub fn new(id: impl Into<Str>) -> Self {
        Self { id: id.into(), timeout: Duration::from_secs(60) }
    }

    /// Adds `partitions`, which come sorted, to the open transaction, or begins one with them.
    pub(super) async fn enlist(
        &self,
        client: &Client,
        identity: Identity,
        partitions: &[TopicPartition],
    ) -> Result<(), ClientError> {
        let topic = |name, partitions| AddPartitionsToTxnTopic { name, partitions, ..Default::default() };
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: identity.id.0,
            v3_and_below_producer_epoch: identity.epoch,
            v3_and_below_topics: by_topic(partitions.iter().map(|it| (it, it.index)), topic),
            ..Default::default()
        };
        let response = client.call_settled(&self.coordinator(), &request, cause).await?;
        let refused = |code| ClientError::refused(format!("add partitions to the transaction of {}", self.id), code);
        cause(&response).into_result().map_err(refused)
    }

    pub(super) async fn commit(&self, client: &Client, identity: Identity) -> Result<(), ClientError> {
        let request = EndTxnRequest {
            transactional_id: self.id.clone(),
            producer_id: identity.id.0,
            producer_epoch: identity.epoch,
            committed: true,
            ..Default::default()
        };
        let code = client.call_settled(&self.coordinator(), &request, |it| it.error_code).await?.error_code;
        code.into_result().map_err(|code| ClientError::refused(format!("commit the transaction of {}", self.id), code))
    }

    fn coordinator(&self) -> Target {
        Target::TransactionCoordinator(self.id.clone())
    }
}

/// When one partition is refused, the others only say that they were not tried.
fn cause(response: &AddPartitionsToTxnResponse) -> ErrorCode {
    let results = response.results_by_topic_v3_and_below.iter().flat_map(|topic| &topic.results_by_partition);
    let errors = results.map(|it| it.partition_error_code).filter(|code| code.is_error());
    errors.min_by_key(|&code| code == ErrorCode::OPERATION_NOT_ATTEMPTED).unwrap_or_default()
}
