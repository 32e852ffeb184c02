//! Partitions' leaders, replicas, folders and oldest records.

use std::collections::{BTreeMap, BTreeSet};

use kampa_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use kampa_protocol::messages::alter_replica_log_dirs::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic, AlterReplicaLogDirsRequest,
};
use kampa_protocol::messages::delete_records::{DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic};
use kampa_protocol::messages::describe_log_dirs::{DescribeLogDirsRequest, DescribeLogDirsResult};
use kampa_protocol::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use kampa_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use kampa_protocol::{BrokerId, ErrorCode, Offset, Str};

use super::{check, from_wire, to_wire};
use crate::offsets::topics_of;
use crate::{Client, ClientError, Offsets, Target, TopicPartition, by_topic};

/// How a request went for each of its partitions.
pub type Outcomes<T = ()> = BTreeMap<TopicPartition, Result<T, ClientError>>;

/// Whom an election may choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Election {
    /// The first replica, if it is in sync.
    Preferred,
    /// Any live replica of a partition that has no leader, even at the cost of records.
    Unclean,
}

/// A partition's move, while it lasts.
#[derive(Clone, Debug, Default)]
pub struct Reassignment {
    /// The old replicas and the new.
    pub replicas: Vec<BrokerId>,
    /// Those that it is gaining.
    pub adding: Vec<BrokerId>,
    /// Those that it will lose.
    pub removing: Vec<BrokerId>,
}

impl Client {
    /// Holds elections in `partitions`, or wherever one is needed.
    pub async fn elect_leaders(
        &self,
        election: Election,
        partitions: Option<&BTreeSet<TopicPartition>>,
    ) -> Result<Outcomes, ClientError> {
        let topic = |topic, partitions| TopicPartitions { topic, partitions, ..Default::default() };
        let request = ElectLeadersRequest {
            election_type: election as i8,
            topic_partitions: partitions.map(|partitions| by_topic(partitions.iter().map(|it| (it, it.index)), topic)),
            timeout_ms: self.timeout_ms(),
            ..Default::default()
        };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        check(response.error_code, None, || "elect leaders".into())?;
        let mut outcomes = Outcomes::new();
        for topic in response.replica_election_results {
            for result in topic.partition_result {
                let partition = TopicPartition::new(topic.topic.clone(), result.partition_id);
                let outcome =
                    check(result.error_code, result.error_message, || format!("elect a leader of {partition}"));
                outcomes.insert(partition, outcome);
            }
        }
        Ok(outcomes)
    }

    /// The moves that are under way. A cluster from before Kafka 2.4 tells of none.
    pub async fn reassignments(&self) -> Result<BTreeMap<TopicPartition, Reassignment>, ClientError> {
        let request = ListPartitionReassignmentsRequest { timeout_ms: self.timeout_ms(), ..Default::default() };
        let response = match self.ask_controller(&request, |it| it.error_code).await {
            Err(ClientError::Unsupported { .. }) => return Ok(BTreeMap::new()),
            response => response?,
        };
        check(response.error_code, response.error_message, || "list reassignments".into())?;
        let mut moves = BTreeMap::new();
        for topic in response.topics {
            for it in topic.partitions {
                let [replicas, adding, removing] =
                    [it.replicas, it.adding_replicas, it.removing_replicas].map(from_wire);
                let partition = TopicPartition::new(topic.name.clone(), it.partition_index);
                moves.insert(partition, Reassignment { replicas, adding, removing });
            }
        }
        Ok(moves)
    }

    /// Starts moving each partition to its new replicas, or with `None` takes its move back.
    pub async fn reassign(
        &self,
        targets: &BTreeMap<TopicPartition, Option<Vec<BrokerId>>>,
        allow_replication_factor_change: bool,
    ) -> Result<Outcomes, ClientError> {
        let entries = targets.iter().map(|(partition, replicas)| {
            let (partition_index, replicas) = (partition.index, replicas.as_deref().map(to_wire));
            (partition, ReassignablePartition { partition_index, replicas, ..Default::default() })
        });
        let request = AlterPartitionReassignmentsRequest {
            timeout_ms: self.timeout_ms(),
            allow_replication_factor_change,
            topics: by_topic(entries, |name, partitions| ReassignableTopic { name, partitions, ..Default::default() }),
            ..Default::default()
        };
        let response = self.ask_controller(&request, |it| it.error_code).await?;
        check(response.error_code, response.error_message, || "reassign partitions".into())?;
        let mut outcomes = Outcomes::new();
        for topic in response.responses {
            for result in topic.partitions {
                let partition = TopicPartition::new(topic.name.clone(), result.partition_index);
                let outcome = check(result.error_code, result.error_message, || format!("reassign {partition}"));
                outcomes.insert(partition, outcome);
            }
        }
        Ok(outcomes)
    }

    /// Deletes the records before each offset, or for -1 all of them, and says where each partition now starts.
    pub async fn delete_records(&self, before: &Offsets) -> Result<Outcomes<Offset>, ClientError> {
        let cluster = self.describe_cluster(Some(&topics_of(before.keys()))).await?;
        let refused = |partition: &_, code| ClientError::refused(format!("delete records of {partition}"), code);
        let (mut shares, mut outcomes) = (BTreeMap::<_, Vec<_>>::new(), Outcomes::new());
        for (partition, offset) in before {
            let state = cluster.partition(partition).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
            let entry =
                DeleteRecordsPartition { partition_index: partition.index, offset: offset.0, ..Default::default() };
            match state.and_then(|state| state.leader.ok_or(ErrorCode::LEADER_NOT_AVAILABLE)) {
                Ok(leader) => shares.entry(leader).or_default().push((partition, entry)),
                Err(code) => drop(outcomes.insert(partition.clone(), Err(refused(partition, code)))),
            }
        }
        for (leader, share) in shares {
            let topics =
                by_topic(share, |name, partitions| DeleteRecordsTopic { name, partitions, ..Default::default() });
            let request = DeleteRecordsRequest { topics, timeout_ms: self.timeout_ms(), ..Default::default() };
            for topic in self.call(&Target::Broker(leader), &request).await?.topics {
                for result in topic.partitions {
                    let partition = TopicPartition::new(topic.name.clone(), result.partition_index);
                    let outcome = result.error_code.into_result().map_err(|code| refused(&partition, code));
                    outcomes.insert(partition, outcome.map(|()| Offset(result.low_watermark)));
                }
            }
        }
        Ok(outcomes)
    }

    /// Starts moving a broker's replicas, each to one of its log directories. Naming the present one ends a move.
    pub async fn move_replicas(
        &self,
        broker: BrokerId,
        dirs: &BTreeMap<TopicPartition, Str>,
    ) -> Result<Outcomes, ClientError> {
        let dir = |path: &Str| {
            let bound_there = dirs.iter().filter(|(_, dir)| *dir == path).map(|(it, _)| (it, it.index));
            let topic = |name, partitions| AlterReplicaLogDirTopic { name, partitions, ..Default::default() };
            AlterReplicaLogDir { path: path.clone(), topics: by_topic(bound_there, topic), ..Default::default() }
        };
        let paths = BTreeSet::from_iter(dirs.values());
        let request = AlterReplicaLogDirsRequest { dirs: paths.into_iter().map(dir).collect(), ..Default::default() };
        let mut outcomes = Outcomes::new();
        for topic in self.call(&Target::Broker(broker), &request).await?.results {
            for result in topic.partitions {
                let partition = TopicPartition::new(topic.topic_name.clone(), result.partition_index);
                let dir = dirs.get(&partition).cloned().unwrap_or_default();
                let outcome =
                    check(result.error_code, None, || format!("move {partition} to {dir} on broker {broker}"));
                outcomes.insert(partition, outcome);
            }
        }
        Ok(outcomes)
    }

    /// A broker's log directories, and the partitions in each.
    pub async fn log_dirs(&self, broker: BrokerId) -> Result<Vec<DescribeLogDirsResult>, ClientError> {
        let request = DescribeLogDirsRequest { topics: None, ..Default::default() };
        let response = self.call(&Target::Broker(broker), &request).await?;
        check(response.error_code, None, || format!("describe the log directories of broker {broker}"))?;
        Ok(response.results)
    }
}
