//! Waits for a cluster to be whole again.

use std::time::Duration;

use kampa_protocol::messages::metadata::MetadataResponsePartition;

use super::Client;
use super::route::{Target, all_topics};
use crate::Breach;

const PATIENCE: Duration = Duration::from_secs(30);

/// Long enough for the controller to give leaderships back, and for followers to hear of high watermarks.
const CALM: Duration = Duration::from_secs(6);

/// Returns once every broker has said for a while that every partition has a leader and all its replicas in sync.
pub(super) async fn await_whole(client: &mut Client) {
    let (began, mut calm_since) = (turmoil::elapsed(), turmoil::elapsed());
    while turmoil::elapsed() < calm_since + CALM {
        if let Some(complaint) = complaint(client).await {
            calm_since = turmoil::elapsed();
            client.ledger.require(calm_since < began + PATIENCE, Breach::Unavailable, || complaint);
        }
        client.pause(1_000).await;
    }
    client.ledger.expect_fresh_answers();
}

async fn complaint(client: &mut Client) -> Option<String> {
    let topology = client.ledger.topology;
    let is_whole =
        |it: &MetadataResponsePartition| it.leader_id >= 0 && it.isr_nodes.len() == topology.replicas() as usize;
    for broker in topology.brokers() {
        client.aim(Target::Broker(broker));
        let Some(response) = client.try_call(12, &all_topics()).await else {
            return Some(format!("broker {broker} does not answer"));
        };
        for topic in response.topics {
            if let Some(partition) = topic.partitions.iter().find(|partition| !is_whole(partition)) {
                return Some(format!("broker {broker} still says of {:?}: {partition:?}", topic.name));
            }
        }
    }
    None
}
