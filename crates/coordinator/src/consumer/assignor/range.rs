//! The range assignor: each topic is cut into runs, one for each subscriber in order, the longer runs first.
//!
//! So topics with the same size and the same subscribers are cut alike, which joins rely on.

use kampa_protocol::PartitionId;

use super::{Demand, Partitions};

pub(super) fn assign(demand: &Demand) -> Vec<Partitions> {
    let mut targets = vec![Partitions::new(); demand.cohort_of.len()];
    for (&id, topic) in &demand.topics {
        let (partition_count, subscriber_count) = (topic.partition_count, demand.subscriber_count(topic));
        // Any further members get nothing.
        let first_few = topic.cohorts.iter().flat_map(|&cohort| demand.cohorts[cohort].iter().take(partition_count));
        let mut members = Vec::from_iter(first_few.copied());
        members.sort_unstable();

        let mut partitions = (0..partition_count as i32).map(|index| PartitionId { topic: id, index });
        for (place, member) in members.into_iter().enumerate() {
            let run = partition_count / subscriber_count + usize::from(place < partition_count % subscriber_count);
            targets[member].extend(partitions.by_ref().take(run));
        }
    }
    targets
}
