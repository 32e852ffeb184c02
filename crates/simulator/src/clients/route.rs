//! Finding the broker that a request is for.

use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataResponsePartition};
use kampa_protocol::{ErrorCode, PartitionId};

use super::Client;

/// Whom a client wants to talk to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Any,
    Broker(i32),
    LeaderOf(PartitionId),
    CoordinatorOf(&'static str),
    TransactionCoordinatorOf(&'static str),
}

pub(super) fn all_topics() -> MetadataRequest {
    MetadataRequest { topics: None, ..Default::default() }
}

/// What a broker says of a partition, if it answers and knows the topic.
pub(super) async fn describe(client: &mut Client, broker: i32, id: PartitionId) -> Option<MetadataResponsePartition> {
    let topics = client.exchange(broker, 12, &[all_topics()]).await.pop()?.topics;
    Some(topics.into_iter().find(|topic| topic.topic_id == id.topic)?.partitions.swap_remove(id.index as usize))
}

/// The broker that is `target`, if one chosen at random knows.
pub(super) async fn locate(client: &mut Client, target: Target) -> Option<i32> {
    let any = client.rng.i32(client.ledger.topology.brokers());
    match target {
        Target::Broker(broker) => Some(broker),
        Target::Any => Some(any),
        Target::LeaderOf(_) if !client.ledger.topology.is_cluster() => Some(any),
        Target::LeaderOf(id) => {
            let partition = describe(client, any, id).await?;
            // Like Kafka's clients, these never go back to the leader of an earlier epoch.
            let mut epochs = client.ledger.leader_epochs.borrow_mut();
            let latest = epochs.entry(id).or_default();
            *latest = partition.leader_epoch.max(*latest);
            (partition.leader_id >= 0 && partition.leader_epoch == *latest).then_some(partition.leader_id)
        }
        Target::CoordinatorOf(key) | Target::TransactionCoordinatorOf(key) => {
            let key_type = matches!(target, Target::TransactionCoordinatorOf(_)).into();
            let request = FindCoordinatorRequest { key: key.into(), key_type, ..Default::default() };
            let found = client.exchange(any, 3, &[request]).await.pop()?;
            (found.error_code == ErrorCode::NONE).then_some(found.node_id)
        }
    }
}
