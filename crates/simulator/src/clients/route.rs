//! Finding the broker that a request is for.

use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataResponsePartition};
use kampa_protocol::{ErrorCode, PartitionId};

use super::Client;

/// Whom a client wants to talk to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Any,
    Broker(i32),
    LeaderOf(PartitionId),
    CoordinatorOf(&'static str),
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
        _ if !client.ledger.topology.is_cluster() => Some(any),
        Target::LeaderOf(id) => {
            let partition = describe(client, any, id).await?;
            // Like Kafka's clients, these never go back to the leader of an earlier epoch.
            client.ledger.with_log(id, |log| {
                log.leader_epoch = log.leader_epoch.max(partition.leader_epoch);
                (partition.leader_id >= 0 && partition.leader_epoch == log.leader_epoch).then_some(partition.leader_id)
            })?
        }
        Target::CoordinatorOf(group) => {
            let request = FindCoordinatorRequest { key: group.into(), ..Default::default() };
            let found = client.exchange(any, 3, &[request]).await.pop()?;
            (found.error_code == ErrorCode::NONE).then_some(found.node_id)
        }
    }
}
