//! The uniform assignor: members keep what they can, the rest goes to those with the least, and then partitions move
//! from the fullest members until no move would help.
//!
//! In the end no member has a partition that a member with two fewer could take. Where all subscribe alike, that makes
//! the counts differ by at most one, with as few moves as there can be.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};

use kampa_protocol::{PartitionId, Uuid};

use super::{Demand, Partitions, Subscriber};

struct Plan<'a> {
    demand: &'a Demand,
    /// The partitions of each member. It gives them up from the back.
    shares: Vec<VecDeque<PartitionId>>,
    /// The members of each cohort, each after its count of partitions.
    ranks: Vec<BTreeSet<(usize, usize)>>,
}

pub(super) fn assign(demand: &Demand, subscribers: &[Subscriber<'_>]) -> Vec<Partitions> {
    let mut is_free: BTreeMap<Uuid, Vec<bool>> =
        demand.topics.iter().map(|(&id, topic)| (id, vec![true; topic.partition_count])).collect();
    let keep = |(subscriber, cohort): (&Subscriber<'_>, &usize)| {
        let mut claim = |partition: &PartitionId| {
            demand.topics.get(&partition.topic)?.cohorts.binary_search(cohort).ok()?;
            let slot = is_free.get_mut(&partition.topic)?.get_mut(usize::try_from(partition.index).ok()?)?;
            std::mem::take(slot).then_some(*partition)
        };
        let mut share = Vec::from_iter(subscriber.previous.iter().filter_map(&mut claim));
        // It then gives up some of each topic, not one topic whole, which may be the only busy one.
        share.sort_by_key(|partition| partition.index);
        VecDeque::from(share)
    };
    let shares = Vec::from_iter(subscribers.iter().zip(&demand.cohort_of).map(keep));
    let rank = |members: &Vec<usize>| members.iter().map(|&member| (shares[member].len(), member)).collect();
    let mut plan = Plan { demand, ranks: demand.cohorts.iter().map(rank).collect(), shares };

    // The topics that leave the least choice go first.
    let mut topics = Vec::from_iter(&demand.topics);
    topics.sort_by_cached_key(|(_, topic)| demand.subscriber_count(topic));
    for (&topic, _) in topics {
        for (index, _) in (0..).zip(&is_free[&topic]).filter(|&(_, &is_free)| is_free) {
            let (_, member) = plan.emptiest_subscriber(topic);
            plan.change(member, |share| share.push_back(PartitionId { topic, index }));
        }
    }

    // Each move lowers the sum of the squares of the counts, so this ends.
    while plan.even_out() {}
    plan.shares.into_iter().map(Partitions::from_iter).collect()
}

impl Plan<'_> {
    /// With its count of partitions first.
    fn emptiest_subscriber(&self, topic: Uuid) -> (usize, usize) {
        let firsts = self.demand.topics[&topic].cohorts.iter().filter_map(|&cohort| self.ranks[cohort].first());
        *firsts.min().expect("a wanted topic has a subscriber")
    }

    fn change<T>(&mut self, member: usize, change: impl FnOnce(&mut VecDeque<PartitionId>) -> T) -> T {
        let (rank, share) = (&mut self.ranks[self.demand.cohort_of[member]], &mut self.shares[member]);
        rank.remove(&(share.len(), member));
        let outcome = change(share);
        rank.insert((share.len(), member));
        outcome
    }

    /// Lets each member give until it cannot, the fullest first. Returns whether any did.
    fn even_out(&mut self) -> bool {
        let mut givers = BinaryHeap::from_iter(self.shares.iter().map(VecDeque::len).zip(0..));
        let (least, mut moved) = (self.shares.iter().map(VecDeque::len).min().unwrap_or(0), false);
        while let Some((_, giver)) = givers.pop().filter(|&(count, _)| count > least + 1) {
            if self.give_one(giver) {
                givers.push((self.shares[giver].len(), giver));
                moved = true;
            }
        }
        moved
    }

    fn give_one(&mut self, giver: usize) -> bool {
        let count = self.shares[giver].len();
        for _ in 0..count {
            let partition = self.shares[giver][count - 1];
            let (least, taker) = self.emptiest_subscriber(partition.topic);
            if least + 1 < count {
                self.change(giver, VecDeque::pop_back);
                self.change(taker, |share| share.push_back(partition));
                return true;
            }
            // What cannot move now is the last to be tried again.
            self.shares[giver].rotate_right(1);
        }
        false
    }
}
