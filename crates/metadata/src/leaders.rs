//! Elections that are asked for: by an operator, for balance, or after every safe replica was lost.

use std::cmp::Reverse;

use kampa_protocol::{BrokerId, LeaderEpoch, Offset, PartitionId};

use crate::draft::Draft;
use crate::election::Cause;

/// The kinds of election in an ElectLeaders request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Election {
    /// The first replica takes over, if it is in sync.
    Preferred,
    /// Any active replica takes over a partition that has no leader.
    Unclean,
}

/// Why no leader is elected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ElectionError {
    #[error("No such topic or partition.")]
    Unknown,
    #[error("Leader election not needed for topic partition.")]
    NotNeeded,
    #[error("The preferred leader is not in sync; start it, and wait until it has caught up.")]
    PreferredUnavailable,
    #[error("No replica can lead; start the brokers that hold this partition.")]
    NoEligibleLeader,
}

impl Draft {
    /// Holds an election that an operator asks for.
    pub fn elect_leader(&mut self, topic: &str, index: i32, election: Election) -> Result<(), ElectionError> {
        let topic = self.image().topic(topic).ok_or(ElectionError::Unknown)?;
        let state = topic.partition(index).ok_or(ElectionError::Unknown)?;
        let cause = match election {
            Election::Preferred if state.leader == Some(state.replicas[0]) => Err(ElectionError::NotNeeded),
            Election::Preferred if state.isr.contains(&state.replicas[0]) => Ok(Cause::Preferred),
            Election::Preferred => Err(ElectionError::PreferredUnavailable),
            Election::Unclean if state.leader.is_some() => Err(ElectionError::NotNeeded),
            Election::Unclean => {
                let active = state.replicas.iter().copied().find(|&id| state.is_online(id, self.image()));
                active.map(Cause::Unclean).ok_or(ElectionError::NoEligibleLeader)
            }
        }?;
        self.change(topic.partition_id(index), cause);
        Ok(())
    }

    /// Revives one of the [leaderless partitions](crate::ClusterImage::leaderless_partitions) with the best of `logs`:
    /// each a broker, its last leader epoch and its log end. Returns the leader.
    ///
    /// Nothing happens until every replica that is still registered is active and among `logs`, since the missing one
    /// may be the best: those that were last in sync are the ones that may have lost records. Even the best may lack
    /// committed records, so the election counts as unclean.
    pub fn elect_best(
        &mut self,
        partition: PartitionId,
        logs: &[(BrokerId, Option<LeaderEpoch>, Offset)],
    ) -> Option<BrokerId> {
        let image = self.image();
        let (_, state) = image.partition(partition).filter(|(_, state)| state.has_no_safe_replica())?;
        let log_of = |&id: &BrokerId| logs.iter().find(|log| log.0 == id && state.is_online(id, image));
        let is_registered = |id: &&BrokerId| image.broker(**id).is_some();
        // If those that were last in sync have all been unregistered, an operator must choose.
        state.last_known_elr.iter().find(is_registered)?;
        let candidates: Vec<_> = state.replicas.iter().filter(is_registered).map(log_of).collect::<Option<_>>()?;
        let &(best, ..) = candidates.into_iter().min_by_key(|&&(_, epoch, end)| Reverse((epoch, end)))?;
        self.change(partition, Cause::Unclean(best));
        Some(best)
    }

    /// The controller's housekeeping: settles shared settings, grows internal topics, and gives leadership back to
    /// preferred replicas.
    pub fn tend(&mut self) {
        self.agree();
        self.grow_internal_topics();
        if !self.config.broker.auto_leader_rebalance {
            return;
        }
        for topic in self.image().clone().topics() {
            for (index, state) in topic.indexed_partitions() {
                if state.leader != Some(state.replicas[0]) && state.isr.contains(&state.replicas[0]) {
                    self.change(topic.partition_id(index), Cause::Preferred);
                }
            }
        }
    }
}
