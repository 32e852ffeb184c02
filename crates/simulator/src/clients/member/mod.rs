//! A member of the group that churns, and the checks that no other owns its partitions.
//!
//! Its answers may be lost, but its requests never come late: in either protocol, an old report of what it owns would
//! be taken for the truth.

mod classic;
mod consumer;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use kampa_harness::requests;
use kampa_protocol::{ErrorCode, PartitionId, Str, Uuid};

use super::Client;
use super::admin::{ORDERS, STEADY};
use super::route::Target;
use crate::{Breach, Event};

pub(super) const GROUP: &str = "churning";

pub(crate) const SESSION_TIMEOUT_MS: i32 = 3_000;

/// The shorter of the two, and so what a heartbeat is good for.
const REBALANCE_TIMEOUT_MS: i32 = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    /// Classic, and gives up every partition before it joins.
    Eager,
    /// Classic, and gives up only what its assignment lacks.
    Cooperative,
    /// KIP-848.
    Consumer,
}

/// Dropping it is a crash.
pub(super) struct Member {
    pub(super) client: Client,
    pub(super) id: Str,
    pub(super) instance_id: Option<Str>,
    /// The generation or epoch that `owned` came with, or 0 outside the group.
    pub(super) epoch: i32,
    pub(super) owned: BTreeSet<i32>,
    protocol: Protocol,
    /// Stays the same when `id` changes.
    identity: u64,
    topic: Uuid,
    /// Whether its next request must say everything: a join, or a full heartbeat.
    must_report: bool,
}

/// What a group's members choose from. Where that is both protocols, the group keeps changing from one to the other.
pub(super) fn some_protocols(rng: &mut Rng) -> &'static [Protocol] {
    use Protocol::*;
    match rng.u8(..4) {
        0 => &[Eager, Cooperative],
        1 => &[Consumer],
        _ => &[Eager, Cooperative, Consumer],
    }
}

impl Member {
    pub(super) fn new(parent: &mut Client, protocols: &[Protocol], instance_id: Option<&str>) -> Self {
        Self {
            client: parent.fork(Target::CoordinatorOf(GROUP)).patient(),
            id: Str::default(),
            instance_id: instance_id.map(Str::from),
            epoch: 0,
            owned: BTreeSet::new(),
            protocol: protocols[parent.rng.usize(..protocols.len())],
            identity: parent.rng.u64(..),
            topic: parent.ledger.partitions_of(ORDERS)[0].topic,
            must_report: true,
        }
    }

    /// Sends a heartbeat, or takes a step in a rebalance.
    pub(super) async fn poll(&mut self) {
        let answered = match self.protocol {
            Protocol::Eager | Protocol::Cooperative => self.poll_classic().await,
            Protocol::Consumer => self.poll_consumer().await,
        };
        if answered.is_none() {
            self.client.back_off().await;
        }
    }

    pub(super) async fn leave(&mut self) {
        self.own(BTreeSet::new());
        match self.protocol {
            Protocol::Eager | Protocol::Cooperative => self.leave_classic().await,
            Protocol::Consumer => self.leave_consumer().await,
        }
    }

    pub(super) fn choose_partition(&mut self) -> Option<PartitionId> {
        self.client.rng.choice(&self.owned).map(|&index| PartitionId { topic: self.topic, index })
    }

    /// If another member claims one of its partitions, finds out by a commit which of them the coordinator backs.
    pub(super) async fn contest(&mut self) {
        let ledger = self.client.ledger.clone();
        let Some(contest) = ledger.owners.borrow().contest(self.identity) else { return };
        ledger.count(Event::OwnershipContested);
        // An offset of the topic that is being copied would override those of transactions.
        let mut request = requests::commit(GROUP, STEADY, 0, 0);
        (request.member_id, request.generation_id_or_member_epoch) = (self.id.clone(), self.epoch);
        request.group_instance_id = self.instance_id.clone();
        let response = self.client.try_call(9, &request).await;
        if response.is_some_and(|it| it.topics[0].partitions[0].error_code == ErrorCode::NONE) {
            ledger.require(contest.lost.is_none(), Breach::TwoOwners, || {
                format!("{} has committed after another owner of partition {:?}", self.describe(), contest.lost)
            });
            ledger.owners.borrow_mut().win(&contest);
        }
    }

    /// Says whether it has had to give up any partition.
    fn own(&mut self, partitions: BTreeSet<i32>) -> bool {
        self.client.ledger.owners.borrow_mut().claim(self.identity, &partitions);
        !std::mem::replace(&mut self.owned, partitions).is_subset(&self.owned)
    }

    /// Notes that the coordinator has asked nothing of it, in answer to a request that was sent at `sent_at`.
    fn renew(&self, sent_at: Duration) {
        let (ledger, until) = (&self.client.ledger, sent_at + Duration::from_millis(REBALANCE_TIMEOUT_MS as u64));
        let shared = ledger.owners.borrow_mut().renew(self.identity, until, now());
        // A coordinator that has been deposed answers heartbeats until it hears of that.
        ledger.require(shared.is_none() || ledger.topology.is_cluster(), Breach::TwoOwners, || {
            format!("{} has partition {shared:?}, whose last owner's time is not up", self.describe())
        });
    }

    /// Drops everything, having been put out of the group.
    fn lose(&mut self) {
        self.client.ledger.count(Event::MemberFenced);
        self.own(BTreeSet::new());
        (self.epoch, self.must_report) = (0, true);
    }

    fn describe(&self) -> String {
        format!("{:?} member {} in epoch {}", self.protocol, self.id, self.epoch)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.own(BTreeSet::new());
    }
}

/// The same for all clients, whenever they were started.
fn now() -> Duration {
    turmoil::sim_elapsed().expect("a simulation is running")
}
