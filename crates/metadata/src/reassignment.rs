//! Moving a partition to other brokers.
//!
//! Old replicas go only once every target replica is in sync, and cancelling never drops the last safe copy.

use kampa_config::BrokerConfig;
use kampa_protocol::BrokerId;

use crate::draft::Draft;
use crate::election::{Cause, without};
use crate::placement::{PlacementError, Ring, check_assignment};
use crate::topic_name::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, is_internal};

/// The fewest replicas that an internal topic has, once there are brokers for them.
const INTERNAL_REPLICAS: i16 = 3;

/// How many replicas an internal topic gets, as brokers for them join.
pub fn internal_replicas(config: &BrokerConfig, topic: &str) -> i16 {
    INTERNAL_REPLICAS.max(match topic {
        OFFSETS_TOPIC => config.offsets_topic_replication_factor,
        TRANSACTIONS_TOPIC => config.transactions_topic_replication_factor,
        _ => 0,
    })
}

/// Why a reassignment is neither started nor cancelled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ReassignError {
    #[error("No such topic or partition.")]
    Unknown,
    #[error("No partition reassignment is in progress.")]
    NotInProgress,
    #[error("The replication factor would change from {from} to {to}; name {from} brokers, or allow the change.")]
    FactorChanges { from: usize, to: usize },
    #[error(transparent)]
    InvalidAssignment(#[from] PlacementError),
}

impl Draft {
    /// Starts moving a partition to `target`, or with `None` cancels the move.
    pub fn reassign(&mut self, topic: &str, index: i32, target: Option<Vec<BrokerId>>) -> Result<(), ReassignError> {
        let topic = self.image().topic(topic).ok_or(ReassignError::Unknown)?;
        let state = topic.partition(index).ok_or(ReassignError::Unknown)?;
        let cause = match &target {
            Some(target) => check_assignment(self.image(), target, target.len()).map(|()| Cause::Reassign(target))?,
            None if !state.is_reassigning() => return Err(ReassignError::NotInProgress),
            None => {
                let lists = [&state.isr, &state.elr, &state.last_known_elr];
                let best = lists.into_iter().find(|list| !list.is_empty());
                if best.is_some_and(|best| without(best, &state.adding).is_empty()) {
                    return Err(PlacementError::OnlyNewReplicasInSync.into());
                }
                Cause::Cancel
            }
        };
        self.change(topic.partition_id(index), cause);
        Ok(())
    }

    /// Like [`reassign`](Self::reassign), but refuses to change how many replicas the partition ends up with.
    pub fn reassign_keeping_factor(
        &mut self,
        topic: &str,
        index: i32,
        target: Option<Vec<BrokerId>>,
    ) -> Result<(), ReassignError> {
        let state = self.image().topic(topic).and_then(|topic| topic.partition(index)).ok_or(ReassignError::Unknown)?;
        let from = state.replicas.len() - state.removing.len();
        match target.as_ref().map(Vec::len) {
            Some(to) if to != from => Err(ReassignError::FactorChanges { from, to }),
            _ => self.reassign(topic, index, target),
        }
    }

    pub(crate) fn grow_internal_topics(&mut self) {
        let image = self.image().clone();
        let ring = Ring::new(&image);
        for topic in image.topics().filter(|topic| is_internal(&topic.name)) {
            let goal = internal_replicas(&self.config.broker, &topic.name) as usize;
            for (index, state) in topic.indexed_partitions().filter(|(_, state)| state.removing.is_empty()) {
                let target = ring.extend(state.replicas.clone(), goal, index as usize);
                if target != state.replicas {
                    self.change(topic.partition_id(index), Cause::Reassign(&target));
                }
            }
        }
    }
}
