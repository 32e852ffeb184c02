use kampa_coordinator::transactions::{End, Producer};
use kampa_protocol::ProducerId;
use kampa_protocol::batch::Outcome;
use kampa_protocol::messages::end_txn::{EndTxnRequest, EndTxnResponse};

use super::Call;

/// Answers once the outcome is final, without waiting for the markers.
pub(super) async fn handle(call: &Call<'_>, request: EndTxnRequest) -> EndTxnResponse {
    let end = End {
        transactional_id: &request.transactional_id,
        producer: Producer { id: ProducerId(request.producer_id), epoch: request.producer_epoch },
        outcome: Outcome::from_wire(request.committed),
        bumps_epoch: call.version() >= 5,
    };
    match call
        .node
        .in_transaction(end.transactional_id, |shard, now, spare, effects| shard.end(now, &end, spare, effects))
        .await
    {
        Ok(Producer { id, epoch }) => EndTxnResponse { producer_id: id.0, producer_epoch: epoch, ..Default::default() },
        Err(code) => EndTxnResponse { error_code: call.fenced_since(2, code), ..Default::default() },
    }
}
