//! Moves partitions between brokers and between directories, and often changes its mind before they arrive.

use kampa_metadata::OFFSETS_TOPIC;
use kampa_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use kampa_protocol::messages::alter_replica_log_dirs::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic, AlterReplicaLogDirsRequest,
};
use kampa_protocol::{ErrorCode, PartitionId};

use super::Client;
use super::admin::CACHED;
use super::route::Target;
use crate::Event;
use crate::drives::LOG_DIRS;
use crate::ledger::{Hazard, Ledger};

pub(super) async fn work(mut client: Client) {
    while client.ledger.is_working() && client.ledger.topology.is_cluster() {
        // Moves in quick succession can take a replica away and bring it back before every broker has heard.
        let pause_max = if client.rng.bool() { 200 } else { 12_000 };
        client.pause(pause_max).await;
        let Some((id, topic)) = client.rng.choice(movable(&client.ledger)) else { continue };
        let mut target = Vec::from_iter(client.ledger.topology.brokers());
        client.rng.shuffle(&mut target);
        target.truncate(client.rng.usize(2..=3));
        if !reassign(&mut client, topic, id.index, Some(target)).await {
            continue;
        }
        client.ledger.count(Event::Reassignment);
        if client.ledger.hazard == Hazard::Cancellations {
            client.pause(100).await;
            let was_in_time = reassign(&mut client, topic, id.index, None).await;
            client.ledger.add(Event::ReassignmentCancelled, was_in_time.into());
        }
    }
}

/// The answers promise nothing that the other clients do not check.
pub(super) async fn work_within_brokers(mut client: Client) {
    while client.ledger.is_working() {
        let pause_max = if client.rng.u8(..4) == 0 { 50 } else { 6_000 };
        client.pause(pause_max).await;
        let mut choices = Vec::from_iter(movable(&client.ledger).into_iter().map(|(id, topic)| (topic, id.index)));
        choices.extend([(CACHED, 0), (OFFSETS_TOPIC, 0)]);
        let (name, index) = choices[client.rng.usize(..choices.len())];
        let topics = vec![AlterReplicaLogDirTopic { name: name.into(), partitions: vec![index], ..Default::default() }];
        let path = LOG_DIRS[client.rng.usize(..LOG_DIRS.len())].into();
        let dirs = vec![AlterReplicaLogDir { path, topics, ..Default::default() }];
        let broker = Target::Broker(client.rng.i32(client.ledger.topology.brokers()));
        client.aim(broker);
        client.try_call(2, &AlterReplicaLogDirsRequest { dirs, ..Default::default() }).await;
    }
}

fn movable(ledger: &Ledger) -> Vec<(PartitionId, &'static str)> {
    let (logs, history) = (ledger.logs.borrow(), ledger.history.borrow());
    let keyless = logs.iter().filter(|(_, log)| !log.write_caching).map(|(&id, log)| (id, log.topic));
    keyless.chain(history.logs.iter().map(|(&id, log)| (id, log.topic))).collect()
}

/// Tries once to start a move, or with no `replicas` to cancel it, and says whether it is known to have done so.
async fn reassign(client: &mut Client, topic: &str, partition_index: i32, replicas: Option<Vec<i32>>) -> bool {
    let partitions = vec![ReassignablePartition { partition_index, replicas, ..Default::default() }];
    let topics = vec![ReassignableTopic { name: topic.into(), partitions, ..Default::default() }];
    let response = client.try_call(0, &AlterPartitionReassignmentsRequest { topics, ..Default::default() }).await;
    let code = response.and_then(|mut it| Some(it.responses.pop()?.partitions.pop()?.error_code));
    if code.is_none() {
        client.back_off().await;
    }
    code == Some(ErrorCode::NONE)
}
