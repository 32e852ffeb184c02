//! Finds out when a cluster is whole: its quorum has each controller once, and every replica is in sync.

use std::time::Duration;

use kampa_protocol::METADATA_TOPIC;
use kampa_protocol::messages::describe_quorum::{DescribeQuorumRequest, RequestedPartition, RequestedTopic};
use kampa_protocol::messages::metadata::MetadataResponsePartition;

use super::Client;
use super::route::{Target, all_topics};
use crate::{Breach, Event};

const PATIENCE: Duration = Duration::from_secs(30);

/// Long enough for the controller to give leaderships back, and for followers to hear of high watermarks.
const CALM: Duration = Duration::from_secs(6);

/// Keeps the ledger told which power cuts the cluster has got over.
pub(super) async fn work(mut client: Client) {
    while client.ledger.is_working() && client.ledger.topology.is_cluster() {
        let _ = examine(&mut client).await;
        client.pause(1_000).await;
    }
}

/// Returns once the cluster has been whole for a while.
pub(super) async fn await_whole(client: &mut Client) {
    let (began, mut calm_since) = (turmoil::elapsed(), turmoil::elapsed());
    while turmoil::elapsed() < calm_since + CALM {
        if let Err(complaint) = examine(client).await {
            calm_since = turmoil::elapsed();
            client.ledger.require(calm_since < began + PATIENCE, Breach::Unavailable, || complaint);
        }
        client.pause(1_000).await;
    }
    client.ledger.expect_fresh_answers();
}

/// A broker that has lost power speaks only after it has registered again, so its own word is never too old.
async fn examine(client: &mut Client) -> Result<(), String> {
    let power_cuts = client.ledger.tally()[Event::PowerCut];
    for broker in client.ledger.topology.brokers() {
        examine_partitions(client, broker).await?;
    }
    examine_quorum(client).await?;
    client.ledger.note_recovery_from(power_cuts);
    Ok(())
}

async fn examine_partitions(client: &mut Client, broker: i32) -> Result<(), String> {
    client.aim(Target::Broker(broker));
    let topics = client.try_call(12, &all_topics()).await.ok_or(format!("broker {broker} does not answer"))?.topics;
    if !topics.iter().any(|topic| topic.is_internal) {
        return Err(format!("broker {broker} knows of no topic for offsets"));
    }
    for topic in topics {
        // The topic for offsets may begin with fewer replicas, and is not safe until it has grown.
        let replicas_min = if topic.is_internal { client.ledger.topology.replicas() as usize } else { 1 };
        let is_whole = |it: &MetadataResponsePartition| {
            it.leader_id >= 0 && it.isr_nodes.len() >= it.replica_nodes.len().max(replicas_min)
        };
        if let Some(partition) = topic.partitions.iter().find(|partition| !is_whole(partition)) {
            return Err(format!("broker {broker} still says of {:?}: {partition:?}", topic.name));
        }
    }
    Ok(())
}

async fn examine_quorum(client: &mut Client) -> Result<(), String> {
    let partitions = vec![RequestedPartition::default()];
    let topics = vec![RequestedTopic { topic_name: METADATA_TOPIC.into(), partitions, ..Default::default() }];
    let response = client.try_call(2, &DescribeQuorumRequest { topics, ..Default::default() }).await;
    let log = response.and_then(|mut it| it.topics.pop()?.partitions.pop()).ok_or("no controller answers")?;
    let voters = Vec::from_iter(log.current_voters.iter().map(|voter| voter.replica_id));
    let is_whole = voters.len() == client.ledger.topology.controllers().count();
    if is_whole { Ok(()) } else { Err(format!("the quorum's voters are still {voters:?}")) }
}
