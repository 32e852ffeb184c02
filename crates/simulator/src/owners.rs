//! Which members of a group believe that they own which partitions.
//!
//! Two may believe it at once, since a member that is put out of its group is not told. But then the coordinator must
//! take commits from only one, and must have given the other all the time that it had been promised.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

#[derive(Default)]
pub struct Owners {
    /// By member and partition.
    claims: BTreeMap<(u64, i32), Claim>,
    claims_made: u64,
}

struct Claim {
    serial: u64,
    /// The coordinator cannot have put the member out before this.
    safe_until: Duration,
    /// A rival that claims the same partition has had a commit taken since this claim was made.
    is_beaten: bool,
}

/// How a member's claims stood when it sent a commit.
pub struct Contest {
    rivals: BTreeSet<u64>,
    /// A partition that has since been another's, so the commit must be refused.
    pub lost: Option<i32>,
}

impl Owners {
    /// Replaces a member's claims. Those that it had go on as they were.
    pub fn claim(&mut self, member: u64, partitions: &BTreeSet<i32>) {
        self.claims.retain(|(owner, partition), _| *owner != member || partitions.contains(partition));
        for &partition in partitions {
            self.claims_made += 1;
            let claim = Claim { serial: self.claims_made, safe_until: Duration::ZERO, is_beaten: false };
            self.claims.entry((member, partition)).or_insert(claim);
        }
    }

    /// Makes a member's claims safe for longer, and returns a partition on which another's is safe too.
    pub fn renew(&mut self, member: u64, until: Duration, now: Duration) -> Option<i32> {
        self.claims.iter_mut().filter(|((owner, _), _)| *owner == member).for_each(|(_, it)| it.safe_until = until);
        self.rivals_of(member).find(|(_, rival)| now < until.min(rival.safe_until)).map(|(partition, _)| partition)
    }

    /// What a commit of this member's would prove, if anything.
    pub fn contest(&self, member: u64) -> Option<Contest> {
        let rivals = BTreeSet::from_iter(self.rivals_of(member).map(|(_, rival)| rival.serial));
        let lost = self.claims.iter().find(|((owner, _), it)| *owner == member && it.is_beaten).map(|(key, _)| key.1);
        (lost.is_some() || !rivals.is_empty()).then_some(Contest { rivals, lost })
    }

    /// Notes that the commit has been taken.
    pub fn win(&mut self, contest: &Contest) {
        self.claims.values_mut().for_each(|claim| claim.is_beaten |= contest.rivals.contains(&claim.serial));
    }

    fn rivals_of(&self, member: u64) -> impl Iterator<Item = (i32, &Claim)> {
        let claims = self.claims.iter();
        let rivals =
            claims.filter(move |&(&(owner, it), _)| owner != member && self.claims.contains_key(&(member, it)));
        rivals.map(|(&(_, partition), claim)| (partition, claim))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_is_lost_once_a_rival_commits_and_until_it_is_made_anew() {
        let mut owners = Owners::default();
        owners.claim(1, &[0, 1].into());
        assert!(owners.contest(1).is_none());
        owners.claim(2, &[1].into());
        let contest = owners.contest(2).unwrap();
        assert_eq!(contest.lost, None);
        owners.win(&contest);
        for (partitions, lost) in [([0, 1], Some(1)), ([0, 2], None), ([0, 1], None)] {
            owners.claim(1, &partitions.into());
            assert_eq!(owners.contest(1).and_then(|contest| contest.lost), lost);
        }
    }

    #[test]
    fn two_claims_may_not_be_safe_at_once() {
        for (now, shared) in [(4, Some(0)), (5, None)] {
            let mut owners = Owners::default();
            owners.claim(1, &[0].into());
            assert_eq!(owners.renew(1, Duration::from_secs(5), Duration::ZERO), None);
            owners.claim(2, &[0].into());
            assert_eq!(owners.renew(2, Duration::from_secs(9), Duration::from_secs(now)), shared);
        }
    }
}
