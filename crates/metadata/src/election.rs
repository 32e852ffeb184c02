//! The one function through which an existing partition changes.
//!
//! - Every in-sync replica is on an active broker, and not offline there. The leader is one of them, and there is one unless the ISR is empty.
//! - The ISR and the eligible leader replicas (ELR) hold all committed records. Leaders freeze the high watermark while
//!   the ISR is below its minimum, so only then does a replica that leaves become eligible (KIP-966).
//! - Any other replica leads only by an unclean election, which the partition remembers.
//! - The partition epoch rises with every change, and the leader epoch with every election. It also rises when a replica
//!   is removed, so that the leader forgets its progress even if it is added again at once.

use kampa_protocol::{BrokerId, LeaderEpoch};

use crate::image::{ClusterImage, PartitionState};

/// More than a partition can have gone through in a stretch of metadata that was lost.
const EPOCHS_SKIPPED: i32 = 1_000_000;

/// What a partition's topic asks of elections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rules {
    pub min_isr: usize,
    pub unclean: bool,
    pub caching: bool,
}

/// Why a partition is looked at.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause<'a> {
    /// A broker has become active, or a setting has changed.
    Review,
    /// The broker leaves the ISR with its data.
    Left(BrokerId),
    /// The broker has started again with its data. It stays in sync if it was, since nothing was committed without it.
    Restarted(BrokerId),
    /// The broker may have lost committed records.
    Lost(BrokerId),
    /// The same, since its files are a copy, which may also hold records that compaction has deleted since.
    Restored(BrokerId),
    /// Later changes may have been lost, so nothing is known of any replica, and later epochs may have been used.
    Recovered,
    /// The broker leaves the ISR with its data, and cannot use that until it says so or starts again.
    Offline(BrokerId),
    /// The broker can use its data again.
    Online(BrokerId),
    /// The leader wants this ISR.
    Isr(&'a [BrokerId]),
    /// The ELR was gathered under another minimum ISR, so it proves nothing now.
    MinIsrChanged,
    /// The first replica is to lead, if it is in sync.
    Preferred,
    /// This replica is to lead, if none that is safe can.
    Unclean(BrokerId),
    /// These are to be the replicas.
    Reassign(&'a [BrokerId]),
    /// The replicas that are being added are to go.
    Cancel,
}

/// The partition's next state, if it changes.
pub(crate) fn elect(old: &PartitionState, cause: Cause, rules: Rules, image: &ClusterImage) -> Option<PartitionState> {
    let mut new = old.clone();
    new.follow(cause);
    new.finish_reassignment();
    (new.isr, new.offline) = (only(&new.isr, &new.replicas), only(&new.offline, &new.replicas));

    let former = joined(&old.elr, &old.isr);
    let mut eligible = only(&former, &new.replicas);
    match cause {
        Cause::Lost(broker) | Cause::Restored(broker) => eligible.retain(|&id| id != broker),
        Cause::MinIsrChanged | Cause::Recovered => eligible.clear(),
        _ => {}
    }

    let deposed = old.leader.filter(|&leader| matches!(cause, Cause::Restarted(broker) if broker == leader));
    let stays = old.leader.filter(|leader| new.isr.contains(leader) && !matches!(cause, Cause::Preferred));
    let active = || new.replicas.iter().copied().filter(|&id| new.is_online(id, image));
    let safe = stays
        .filter(|_| deposed.is_none())
        .or_else(|| active().filter(|id| new.isr.contains(id)).min_by_key(|&id| Some(id) == deposed))
        .or_else(|| active().find(|id| eligible.contains(id)));
    new.leader = safe.or_else(|| match cause {
        Cause::Unclean(broker) => Some(broker),
        // A sole replica has nobody to wait for.
        _ => active().next().filter(|_| rules.unclean || new.replicas.len() == 1),
    });

    let from_outside = new.leader.filter(|leader| !new.isr.contains(leader));
    new.isr.extend(from_outside);
    new.restored = without(&only(&new.restored, &new.replicas), &new.isr);
    let has_shrunk = old.replicas.iter().any(|id| !new.replicas.contains(id));
    if new.leader != old.leader || from_outside.or(deposed).is_some() || has_shrunk {
        new.leader_epoch = LeaderEpoch(new.leader_epoch.0 + 1);
    }
    let unclean = new.leader.is_some() && safe.is_none();
    if unclean {
        new.unclean_epoch = Some(new.leader_epoch);
    }
    if unclean || new.isr.len() >= rules.min_isr {
        (new.elr, new.last_known_elr) = Default::default();
    } else {
        new.elr = without(&eligible, &new.isr);
        let known = only(&joined(&new.last_known_elr, &former), &new.replicas);
        new.last_known_elr = without(&known, &joined(&new.isr, &new.elr));
    }

    if new == *old {
        return None;
    }
    new.partition_epoch += 1;
    assert!(new.leader.map_or(new.isr.is_empty(), |id| new.isr.contains(&id)), "a leader outside the ISR: {new:?}");
    assert!(
        new.isr.iter().all(|&id| new.is_online(id, image) || old.isr.contains(&id)),
        "an absent broker joins: {new:?}"
    );
    assert!(new.isr.iter().all(|id| new.replicas.contains(id) && !new.elr.contains(id)), "a stray member: {new:?}");
    Some(new)
}

impl PartitionState {
    /// Whether a replica may lead and be in sync.
    pub fn is_online(&self, replica: BrokerId, image: &ClusterImage) -> bool {
        image.is_active(replica) && !self.offline.contains(&replica)
    }

    fn follow(&mut self, cause: Cause) {
        match cause {
            Cause::Left(broker) => self.isr.retain(|&id| id != broker),
            Cause::Lost(broker) => {
                (self.isr, self.offline) = (without(&self.isr, &[broker]), without(&self.offline, &[broker]))
            }
            Cause::Restored(broker) => {
                self.follow(Cause::Lost(broker));
                self.restored = joined(&self.restored, &[broker]);
            }
            Cause::Recovered => {
                (self.isr, self.last_known_elr) = (Vec::new(), self.replicas.clone());
                self.partition_epoch += EPOCHS_SKIPPED;
                self.leader_epoch = LeaderEpoch(self.leader_epoch.0 + EPOCHS_SKIPPED);
                self.unclean_epoch = Some(self.leader_epoch);
            }
            Cause::Offline(broker) => {
                (self.isr, self.offline) = (without(&self.isr, &[broker]), joined(&self.offline, &[broker]))
            }
            Cause::Online(broker) => self.offline.retain(|&id| id != broker),
            Cause::Restarted(broker) => {
                self.isr.sort_by_key(|&id| id == broker);
                self.offline.retain(|&id| id != broker);
            }
            Cause::Isr(wanted) => self.isr = joined(&only(&self.isr, wanted), wanted),
            Cause::Reassign(target) => {
                // What an earlier reassignment was adding stays marked so, since cancelling must remove it too.
                self.adding.extend(without(target, &self.replicas));
                self.removing = without(&self.replicas, target);
                self.replicas = joined(target, &self.removing);
            }
            Cause::Cancel => {
                self.replicas = without(&self.replicas, &self.adding);
                (self.adding, self.removing) = Default::default();
            }
            Cause::Review | Cause::MinIsrChanged | Cause::Preferred | Cause::Unclean(_) => {}
        }
    }

    fn finish_reassignment(&mut self) {
        let target = without(&self.replicas, &self.removing);
        if target.iter().all(|id| self.isr.contains(id)) {
            self.replicas = target;
            (self.adding, self.removing) = Default::default();
        }
    }
}

fn only(ids: &[BrokerId], kept: &[BrokerId]) -> Vec<BrokerId> {
    ids.iter().copied().filter(|id| kept.contains(id)).collect()
}

pub(crate) fn without(ids: &[BrokerId], dropped: &[BrokerId]) -> Vec<BrokerId> {
    ids.iter().copied().filter(|id| !dropped.contains(id)).collect()
}

fn joined(first: &[BrokerId], then: &[BrokerId]) -> Vec<BrokerId> {
    [first, &without(then, first)].concat()
}
