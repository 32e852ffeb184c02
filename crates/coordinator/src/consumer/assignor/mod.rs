//! Dividing partitions among members: each partition of a subscribed topic goes to exactly one of its subscribers.
//!
//! Members with the same subscription form a cohort. Most groups have one, or two during a deployment, so work that
//! is done for each cohort is not done for each member.

mod range;
mod uniform;

use std::collections::{BTreeMap, BTreeSet};

use kampa_config::Assignor;
use kampa_metadata::ClusterImage;
use kampa_protocol::{Str, Uuid};

use super::Partitions;

/// A member, as an assignor sees it.
pub(super) struct Subscriber<'a> {
    pub(super) names: &'a [Str],
    /// The topics that its regular expression matches.
    pub(super) matched: &'a [Str],
    /// Its last target, which may have gone out of date in any way.
    pub(super) previous: &'a Partitions,
}

/// Members and cohorts are known by their indexes.
struct Demand {
    /// The members of each cohort, in order.
    cohorts: Vec<Vec<usize>>,
    /// The cohort of each member.
    cohort_of: Vec<usize>,
    topics: BTreeMap<Uuid, Wanted>,
}

/// A topic that exists and has a subscriber.
struct Wanted {
    partition_count: usize,
    /// In order.
    cohorts: Vec<usize>,
}

/// The target of each of `subscribers`.
pub(super) fn assign(assignor: Assignor, image: &ClusterImage, subscribers: &[Subscriber<'_>]) -> Vec<Partitions> {
    let demand = Demand::new(image, subscribers);
    match assignor {
        Assignor::Uniform => uniform::assign(&demand, subscribers),
        Assignor::Range => range::assign(&demand),
    }
}

impl Demand {
    fn new(image: &ClusterImage, subscribers: &[Subscriber<'_>]) -> Self {
        let mut demand = Self { cohorts: Vec::new(), cohort_of: Vec::new(), topics: BTreeMap::new() };
        let mut by_subscription = BTreeMap::new();
        for (member, &Subscriber { names, matched, .. }) in subscribers.iter().enumerate() {
            let cohort =
                *by_subscription.entry((names, matched)).or_insert_with(|| demand.add_cohort(image, names, matched));
            demand.cohorts[cohort].push(member);
            demand.cohort_of.push(cohort);
        }
        demand
    }

    fn add_cohort(&mut self, image: &ClusterImage, names: &[Str], matched: &[Str]) -> usize {
        let cohort = self.cohorts.len();
        self.cohorts.push(Vec::new());
        for topic in BTreeSet::from_iter(names.iter().chain(matched)).into_iter().filter_map(|name| image.topic(name)) {
            let unwanted = Wanted { partition_count: topic.partitions.len(), cohorts: Vec::new() };
            self.topics.entry(topic.id).or_insert(unwanted).cohorts.push(cohort);
        }
        cohort
    }

    fn subscriber_count(&self, topic: &Wanted) -> usize {
        topic.cohorts.iter().map(|&cohort| self.cohorts[cohort].len()).sum()
    }
}
