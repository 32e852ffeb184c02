use kampa_protocol::ErrorCode;
use kampa_protocol::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Call, Refusal};

/// Without a transactional id, a producer gets a new id each time, even if it brings an old one.
pub(super) async fn handle(call: &Call<'_>, request: InitProducerIdRequest) -> InitProducerIdResponse {
    let outcome = if request.transactional_id.is_some() {
        Err(Refusal::no_transactions().code)
    } else if (request.producer_id == -1) != (request.producer_epoch == -1) {
        Err(ErrorCode::INVALID_REQUEST)
    } else {
        call.node.producer_ids.next(call.node).await.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
    };
    match outcome {
        Ok(id) => InitProducerIdResponse { producer_id: id.0, producer_epoch: 0, ..Default::default() },
        Err(error_code) => InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() },
    }
}
