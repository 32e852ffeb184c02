use kampa_protocol::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};

use super::{Call, WireError, keep_first};

pub(super) async fn handle(call: &Call<'_>, mut request: DescribeTransactionsRequest) -> DescribeTransactionsResponse {
    keep_first(&mut request.transactional_ids, Clone::clone);
    let mut transaction_states = Vec::with_capacity(request.transactional_ids.len());
    for id in request.transactional_ids {
        let described =
            async { call.node.transactions.coordinator(&id)?.call(|shard, _, _| shard.describe(&id)).await };
        let described = described.await.unwrap_or_else(|error| Err(error.code()));
        let failed = |error_code| TransactionState { error_code, transactional_id: id, ..Default::default() };
        transaction_states.push(described.unwrap_or_else(failed));
    }
    DescribeTransactionsResponse { transaction_states, ..Default::default() }
}
