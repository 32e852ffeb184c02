//! Going on from metadata that may lack its latest changes, as after losing most controllers or restoring a backup.
//!
//! The brokers and their clients have seen those changes. So nothing is given out that those may have given out, and no
//! replica is taken to be complete: each partition waits for its [best](Draft::elect_best).

use kampa_protocol::{LeaderEpoch, PartitionId, ProducerId, Timestamp};

use crate::election::Cause;
use crate::{Broker, BrokerStatus, Draft, Record, RegisterError};

/// More than the lost changes can have given out.
const PRODUCER_IDS_SKIPPED: i64 = 1 << 40;

impl Draft {
    /// Begins a new history of the cluster, which outranks every earlier one.
    pub fn recover(&mut self, now: Timestamp) {
        let image = self.image().clone();
        let Some(id) = image.cluster_id() else { return };
        self.record(Record::Cluster { id, recovered_at: now.max(Timestamp(image.recovered_at().0 + 1)) });
        self.record(Record::ProducerIds { next: ProducerId(image.next_producer_id().0 + PRODUCER_IDS_SKIPPED) });
        for broker in image.brokers() {
            self.record(Record::Broker(Broker { status: BrokerStatus::Fenced, ..Broker::clone(broker) }));
        }
        for topic in image.topics() {
            topic.indexed_partitions().for_each(|(index, _)| self.change(topic.partition_id(index), Cause::Recovered));
        }
    }

    /// Refuses a broker whose log of a partition, in that `epoch`, shows that the metadata needs [recovering](Self::recover).
    pub fn check_log(&self, partition: PartitionId, epoch: Option<LeaderEpoch>) -> Result<(), RegisterError> {
        match self.image().partition(partition) {
            Some((topic, state)) if epoch > Some(state.leader_epoch) => {
                Err(RegisterError::AheadOfMetadata { topic: topic.name.clone(), index: partition.index })
            }
            _ => Ok(()),
        }
    }
}
