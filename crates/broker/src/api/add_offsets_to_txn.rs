use kampa_client::TopicPartition;
use kampa_coordinator::partition_for;
use kampa_coordinator::transactions::Producer;
use kampa_metadata::OFFSETS_TOPIC;
use kampa_protocol::messages::add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use kampa_protocol::{ErrorCode, ProducerId};

use super::{Call, add_partitions_to_txn};
use crate::auto_create;

pub(super) async fn handle(call: &Call<'_>, request: AddOffsetsToTxnRequest) -> AddOffsetsToTxnResponse {
    let producer = Producer { id: ProducerId(request.producer_id), epoch: request.producer_epoch };
    let error_code = match auto_create::internal(call.node, OFFSETS_TOPIC).await {
        Some(topic) => {
            let partition =
                TopicPartition::new(OFFSETS_TOPIC, partition_for(&request.group_id, topic.partitions.len() as i32));
            add_partitions_to_txn::add(call, &request.transactional_id, producer, &[partition]).await
        }
        None => ErrorCode::COORDINATOR_NOT_AVAILABLE,
    };
    AddOffsetsToTxnResponse { error_code, ..Default::default() }
}
