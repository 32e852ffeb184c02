//! What the cluster's metadata says of one partition.

use kampa_protocol::{BrokerId, LeaderEpoch};

/// A partition's replicas and leader, as the controller has committed them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    /// Every replica, the leader's too.
    pub replicas: Vec<Replica>,
    /// The in-sync replicas.
    pub isr: Vec<BrokerId>,
    /// The smallest ISR that commits anything.
    pub min_isr: usize,
    /// The leader.
    pub leader: Option<BrokerId>,
    /// Grows with each election.
    pub leader_epoch: LeaderEpoch,
    /// Grows with each change.
    pub partition_epoch: i32,
    /// The last epoch whose leader may have lacked committed records.
    pub unclean_epoch: Option<LeaderEpoch>,
    /// Whether the topic's settings throttle this broker's replica, in the role that it has.
    pub is_throttled: bool,
}

/// A broker that holds a partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replica {
    /// The broker.
    pub id: BrokerId,
    /// The epoch in which it last registered.
    pub broker_epoch: u64,
    /// Whether it is neither fenced nor shutting down.
    pub is_active: bool,
}
