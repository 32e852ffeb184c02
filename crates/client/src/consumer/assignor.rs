//! How a group's leader shares out partitions.

use std::collections::{BTreeMap, BTreeSet};

use kampa_protocol::Str;

use crate::TopicPartition;

/// A way to share out partitions, with the same outcome as its namesake in Java.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    /// Each member gets a run of each topic's partitions.
    Range,
    /// All partitions are dealt out in turn.
    RoundRobin,
}

impl Assignor {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
        }
    }

    /// A share for each of `subscriptions`, of topics with `counts` partitions.
    pub(super) fn assign(
        self,
        subscriptions: &[Vec<Str>],
        counts: &BTreeMap<Str, usize>,
    ) -> Vec<BTreeSet<TopicPartition>> {
        let mut shares = vec![BTreeSet::new(); subscriptions.len()];
        let subscriptions: Vec<_> = subscriptions.iter().map(BTreeSet::from_iter).collect();
        let mut turn = 0;
        for (topic, &count) in counts {
            let takers: Vec<_> = (0..shares.len()).filter(|&member| subscriptions[member].contains(topic)).collect();
            let owners: Vec<usize> = match self {
                _ if takers.is_empty() => continue,
                Self::Range => {
                    let share = |place| count / takers.len() + usize::from(place < count % takers.len());
                    takers.iter().enumerate().flat_map(|(place, &member)| vec![member; share(place)]).collect()
                }
                Self::RoundRobin => {
                    let first = takers.partition_point(|&member| member < turn);
                    takers.iter().copied().cycle().skip(first).take(count).collect()
                }
            };
            for (index, member) in (0..).zip(owners) {
                shares[member].insert(TopicPartition::new(topic.clone(), index));
                turn = member + 1;
            }
        }
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_go_only_to_members_that_want_their_topic() {
        let subscriptions = [vec!["a".into(), "b".into()], vec!["a".into(), "b".into()], vec!["c".into()]];
        let counts = BTreeMap::from([("a".into(), 3), ("b".into(), 3), ("c".into(), 1), ("unwanted".into(), 1)]);
        let cases = [
            (Assignor::Range, ["a-0 a-1 b-0 b-1", "a-2 b-2", "c-0"]),
            (Assignor::RoundRobin, ["a-0 a-2 b-1", "a-1 b-0 b-2", "c-0"]),
        ];
        for (assignor, wanted) in cases {
            let shares = assignor.assign(&subscriptions, &counts);
            let shown = shares.iter().map(|share| share.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
            assert_eq!(shown.collect::<Vec<_>>(), wanted);
        }
    }
}
