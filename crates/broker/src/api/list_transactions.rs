use kampa_coordinator::transactions::TransactionShard;
use kampa_coordinator::{CoordinatorError, check_regex};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::list_transactions::{ListTransactionsRequest, ListTransactionsResponse};

use super::Call;
use super::refusal::WireError;

pub(super) async fn handle(call: &Call<'_>, request: ListTransactionsRequest) -> ListTransactionsResponse {
    let failed = |error_code| ListTransactionsResponse { error_code, ..Default::default() };
    let pattern = request.transactional_id_pattern.as_ref().filter(|pattern| !pattern.is_empty());
    let Ok(pattern) = pattern.map(|pattern| check_regex(pattern)).transpose() else {
        return failed(ErrorCode::INVALID_REGULAR_EXPRESSION);
    };
    let mut transaction_states = Vec::new();
    for coordinator in call.node.transactions.coordinators() {
        match coordinator.call(|shard, now, _| shard.list(now, &request)).await {
            Ok(listed) => transaction_states.extend(listed),
            // Its new coordinator lists those ids.
            Err(CoordinatorError::NotCoordinator) => {}
            Err(error) => return failed(error.code()),
        }
    }
    transaction_states
        .retain(|it| pattern.as_ref().is_none_or(|pattern| pattern.is_match(it.transactional_id.as_bytes())));
    let unknown_state_filters = TransactionShard::unknown_states(&request);
    ListTransactionsResponse { transaction_states, unknown_state_filters, ..Default::default() }
}
