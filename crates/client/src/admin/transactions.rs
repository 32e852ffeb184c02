//! Transactions and their producers, seen from outside.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use kampa_protocol::messages::describe_producers::{DescribeProducersRequest, ProducerState, TopicRequest};
use kampa_protocol::messages::describe_transactions::{DescribeTransactionsRequest, DescribeTransactionsResponse};
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::messages::list_transactions::ListTransactionsRequest;
use kampa_protocol::messages::write_txn_markers::{WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest};
use kampa_protocol::{BrokerId, ErrorCode, ProducerId, Str, Timestamp};

use super::check;
use crate::peer::millis;
use crate::{Client, ClientError, Target, TopicPartition, by_topic};

/// Which transactional ids to list. The default is all.
#[derive(Clone, Debug, Default)]
pub struct TransactionFilter {
    /// Only those that have one of these producer ids, unless there are none.
    pub producers: BTreeSet<ProducerId>,
    /// Only those whose transaction began longer ago than this.
    pub older_than: Option<Duration>,
    /// Only those that this regular expression matches as a whole.
    pub pattern: Option<Str>,
}

/// A transactional id, in brief.
#[derive(Clone, Debug)]
pub struct TransactionListing {
    /// The broker that keeps it.
    pub coordinator: BrokerId,
    /// The id of its latest producer.
    pub producer: ProducerId,
    /// Such as `Ongoing`.
    pub state: Str,
}

/// A transactional id and its latest transaction.
#[derive(Clone, Debug)]
pub struct Transaction {
    /// What a list has of it.
    pub listing: TransactionListing,
    /// The epoch of its latest producer.
    pub epoch: i16,
    /// That producer's `transaction.timeout.ms`.
    pub timeout_ms: i32,
    /// When the transaction began, unless there has been none.
    pub started_at: Option<Timestamp>,
    /// The partitions that are still due a marker.
    pub partitions: BTreeSet<TopicPartition>,
}

/// Whose open transaction a marker ends.
#[derive(Clone, Copy, Debug)]
pub struct Abort {
    /// The producer.
    pub producer: ProducerId,
    /// The producer's epoch.
    pub epoch: i16,
    /// The epoch of the coordinator that sent the producer's last marker, or a later one.
    pub coordinator_epoch: i32,
}

impl Client {
    /// The transactional ids that live brokers keep.
    pub async fn list_transactions(
        &self,
        filter: &TransactionFilter,
    ) -> Result<BTreeMap<Str, TransactionListing>, ClientError> {
        let request = ListTransactionsRequest {
            producer_id_filters: filter.producers.iter().map(|id| id.0).collect(),
            duration_filter: filter.older_than.map_or(-1, |age| age.as_millis().try_into().unwrap_or(i64::MAX)),
            transactional_id_pattern: filter.pattern.clone(),
            ..Default::default()
        };
        // A version that lacks a filter would list what it should leave out.
        let oldest = if filter.pattern.is_some() { 2 } else { filter.older_than.is_some().into() };
        let ask = |coordinator| {
            let request = &request;
            self.retrying(move || async move {
                let response = self.call_in(&Target::Broker(coordinator), oldest..=i16::MAX, request).await?;
                check(response.error_code, None, || format!("list the transactions of broker {coordinator}"))?;
                Ok(response.transaction_states.into_iter().map(move |it| {
                    let (producer, state) = (ProducerId(it.producer_id), it.transaction_state);
                    (it.transactional_id, TransactionListing { coordinator, producer, state })
                }))
            })
        };
        let brokers = self.brokers().await?;
        if brokers.is_empty() {
            return Err(ClientError::NoBrokers);
        }
        Ok(try_join_all(brokers.into_keys().map(ask)).await?.into_iter().flatten().collect())
    }

    /// A transactional id, if it exists.
    pub async fn describe_transaction(&self, id: &Str) -> Result<Option<Transaction>, ClientError> {
        let request = DescribeTransactionsRequest { transactional_ids: vec![id.clone()], ..Default::default() };
        let code = |it: &DescribeTransactionsResponse| {
            it.transaction_states.first().map_or(ErrorCode::NONE, |it| it.error_code)
        };
        let target = Target::TransactionCoordinator(id.clone());
        let found = self.call_settled(&target, &request, code).await?.transaction_states.pop();
        let Some(found) = found.filter(|it| it.error_code != ErrorCode::TRANSACTIONAL_ID_NOT_FOUND) else {
            return Ok(None);
        };
        check(found.error_code, None, || format!("describe transactional id {id}"))?;
        let coordinator = self.transaction_coordinator(id).await?.broker.expect("a coordinator is a broker");
        let partitions = (found.topics.iter())
            .flat_map(|it| it.partitions.iter().map(|&index| TopicPartition::new(it.topic.clone(), index)));
        Ok(Some(Transaction {
            partitions: partitions.collect(),
            listing: TransactionListing {
                coordinator,
                producer: ProducerId(found.producer_id),
                state: found.transaction_state,
            },
            epoch: found.producer_epoch,
            timeout_ms: found.transaction_timeout_ms,
            started_at: Some(Timestamp(found.transaction_start_time_ms)).filter(|time| time.0 >= 0),
        }))
    }

    /// The producers that one broker's replicas of `partitions` remember, in the order of partitions and ids.
    pub async fn describe_producers(
        &self,
        broker: BrokerId,
        partitions: &BTreeSet<TopicPartition>,
    ) -> Result<Vec<(TopicPartition, ProducerState)>, ClientError> {
        let topic = |name, partition_indexes| TopicRequest { name, partition_indexes, ..Default::default() };
        let topics = by_topic(partitions.iter().map(|it| (it, it.index)), topic);
        let request = DescribeProducersRequest { topics, ..Default::default() };
        let mut producers = Vec::new();
        for topic in self.call(&Target::Broker(broker), &request).await?.topics {
            for found in topic.partitions {
                let partition = TopicPartition::new(topic.name.clone(), found.partition_index);
                let action = || format!("describe the producers of {partition} on broker {broker}");
                check(found.error_code, found.error_message, action)?;
                producers.extend(found.active_producers.into_iter().map(|state| (partition.clone(), state)));
            }
        }
        producers.sort_by(|a, b| (&a.0, a.1.producer_id).cmp(&(&b.0, b.1.producer_id)));
        Ok(producers)
    }

    /// Has a partition's leader write an abort marker, without a word to the transaction's coordinator.
    pub async fn abort_transaction(
        &self,
        leader: BrokerId,
        partition: &TopicPartition,
        abort: Abort,
    ) -> Result<(), ClientError> {
        let (name, partition_indexes) = (partition.topic.clone(), vec![partition.index]);
        let marker = WritableTxnMarker {
            producer_id: abort.producer.0,
            producer_epoch: abort.epoch,
            transaction_result: false,
            topics: vec![WritableTxnMarkerTopic { name, partition_indexes, ..Default::default() }],
            coordinator_epoch: abort.coordinator_epoch,
            ..Default::default()
        };
        let request = WriteTxnMarkersRequest { markers: vec![marker], ..Default::default() };
        // Only once, since a second marker could meet the producer's next transaction.
        let response = self.call_once(&Target::Broker(leader), &request, Duration::ZERO).await?;
        let mut results = response.markers.iter().flat_map(|it| &it.topics).flat_map(|it| &it.partitions);
        let action = || format!("abort the transaction of producer {} in {partition}", abort.producer.0);
        results.try_for_each(|it| check(it.error_code, None, action))
    }

    /// Takes a transactional id from its producer, whose open transaction is aborted. Returns the next id and epoch.
    pub async fn fence_producer(&self, id: &Str, timeout: Duration) -> Result<(ProducerId, i16), ClientError> {
        let request = InitProducerIdRequest {
            transactional_id: Some(id.clone()),
            transaction_timeout_ms: millis(timeout),
            ..Default::default()
        };
        let target = Target::TransactionCoordinator(id.clone());
        let granted = self.call_settled(&target, &request, |it| it.error_code).await?;
        check(granted.error_code, None, || format!("take over transactional id {id}"))?;
        Ok((ProducerId(granted.producer_id), granted.producer_epoch))
    }
}
