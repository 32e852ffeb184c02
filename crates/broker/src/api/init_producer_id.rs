use kampa_coordinator::transactions::Producer;
use kampa_protocol::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use kampa_protocol::{ErrorCode, ProducerId};

use super::Call;

/// Without a transactional id, a producer gets a new id each time, even if it brings an old one.
pub(super) async fn handle(call: &Call<'_>, request: InitProducerIdRequest) -> InitProducerIdResponse {
    let (node, timeout_ms) = (call.node, request.transaction_timeout_ms);
    let current = ProducerId::from_wire(request.producer_id).map(|id| Producer { id, epoch: request.producer_epoch });
    let outcome = match &request.transactional_id {
        _ if (request.producer_id == -1) != (request.producer_epoch == -1) => Err(ErrorCode::INVALID_REQUEST),
        Some(id) if id.is_empty() => Err(ErrorCode::INVALID_REQUEST),
        Some(id) => {
            node.in_transaction(id, |shard, now, spare, effects| {
                shard.init_producer(now, id, current, timeout_ms, spare, effects)
            })
            .await
        }
        None => match node.producer_ids.next(node).await {
            Ok(id) => Ok(Producer { id, epoch: 0 }),
            Err(_) => Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
        },
    };
    match outcome {
        Ok(Producer { id, epoch }) => {
            InitProducerIdResponse { producer_id: id.0, producer_epoch: epoch, ..Default::default() }
        }
        Err(code) => {
            InitProducerIdResponse { error_code: call.fenced_since(4, code), producer_epoch: -1, ..Default::default() }
        }
    }
}
