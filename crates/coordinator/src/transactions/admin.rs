//! What operators ask about transactions: DescribeTransactions and ListTransactions.

use std::collections::BTreeSet;
use std::time::Duration;

use kampa_protocol::messages::describe_transactions::{self, TopicData};
use kampa_protocol::messages::list_transactions::{self, ListTransactionsRequest};
use kampa_protocol::{ErrorCode, Str};

use super::{State, TransactionShard, age};
use crate::Now;

impl TransactionShard {
    /// Serves one id's part of a DescribeTransactions.
    pub fn describe(&self, id: &Str) -> Result<describe_transactions::TransactionState, ErrorCode> {
        let missing = if id.is_empty() { ErrorCode::INVALID_REQUEST } else { ErrorCode::TRANSACTIONAL_ID_NOT_FOUND };
        let transaction = self.transactions.get(id).ok_or(missing)?;
        Ok(describe_transactions::TransactionState {
            transactional_id: id.clone(),
            transaction_state: transaction.state.name().into(),
            transaction_timeout_ms: transaction.timeout_ms,
            transaction_start_time_ms: transaction.started_at.0,
            producer_id: transaction.producer.id.0,
            producer_epoch: transaction.producer.epoch,
            topics: transaction.topics(|topic, partitions| TopicData { topic, partitions, ..Default::default() }),
            ..Default::default()
        })
    }

    /// Serves this shard's part of a ListTransactions, but for its pattern.
    pub fn list(&self, now: Now, request: &ListTransactionsRequest) -> Vec<list_transactions::TransactionState> {
        let states: BTreeSet<_> = request.state_filters.iter().map(Str::as_str).collect();
        let producers: BTreeSet<_> = request.producer_id_filters.iter().collect();
        let longer_than = request.duration_filter.try_into().ok().map(Duration::from_millis);
        let wanted = self.transactions.iter().filter(|(_, it)| {
            (states.is_empty() || states.contains(it.state.name()))
                && (producers.is_empty() || producers.contains(&it.producer.id.0))
                && longer_than.is_none_or(|duration| age(it.started_at, now) > duration)
        });
        let listed = wanted.map(|(id, transaction)| list_transactions::TransactionState {
            transactional_id: id.clone(),
            producer_id: transaction.producer.id.0,
            transaction_state: transaction.state.name().into(),
            ..Default::default()
        });
        listed.collect()
    }

    /// The filters of a ListTransactions that name no state.
    pub fn unknown_states(request: &ListTransactionsRequest) -> Vec<Str> {
        request.state_filters.iter().filter(|name| !State::is_name(name)).cloned().collect()
    }
}
