//! One group of the classic protocol, in which the members join, their leader assigns, and all sync.
//!
//! - An `Empty` group has no members. A `CompletingRebalance` or `Stable` one has a protocol, and a leader among them.
//! - Only joins are parked in `PreparingRebalance`, only syncs in `CompletingRebalance`, and nothing otherwise.
//! - A member has at most one parked request, and its session does not run out meanwhile.
//! - An `Empty` or `Stable` group is what its last record says. After a restart in the middle of a rebalance the group
//!   is back at that record, and its members find out and join again.
//!
//! Eager and cooperative rebalancing differ only in what members put in their subscriptions and assignments.

mod describe;
mod durable;
mod join;
mod member;
mod migration;
mod parked;
mod rebalance;
mod roster;
mod session;
mod sync;

use std::collections::BTreeMap;

use kampa_protocol::{Str, Timestamp};

pub(crate) use self::join::{MEMBER_ID_REQUIRED_SINCE, check_limits};
pub(crate) use self::member::{Member, Profile, Protocol};
pub(crate) use self::parked::Parked;
use self::rebalance::InitialDelay;
use self::roster::Roster;
use crate::Now;
use crate::context::Context;
use crate::record::GroupMetadataValue;
use crate::timers::{Timeout, Timer};

/// Kafka's fifth state, `Dead`, is a group that the shard does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Empty,
    /// Waiting for the members to join.
    PreparingRebalance(Option<InitialDelay>),
    /// Waiting for the leader's assignment.
    CompletingRebalance,
    Stable,
}

#[derive(Debug, Default)]
pub(crate) struct ClassicGroup {
    state: State,
    state_since: Option<Timestamp>,
    generation: i32,
    /// Empty until a member has joined, which it never does if the group only stores offsets.
    protocol_type: Str,
    protocol: Option<Str>,
    leader: Option<Str>,
    members: Roster,
    /// Ids that were handed out with `MEMBER_ID_REQUIRED`, and have not been used yet.
    pending: BTreeMap<Str, Timer>,
    /// By member id.
    parked: BTreeMap<Str, Parked>,
    phase_timer: Timer,
    /// The group's last record, which is all that survives a restart.
    recorded: Option<GroupMetadataValue>,
}

impl ClassicGroup {
    pub(crate) fn is_empty(&self) -> bool {
        self.state == State::Empty
    }

    /// Whether the group is empty, and expects nobody either.
    pub(crate) fn is_deserted(&self) -> bool {
        self.is_empty() && self.pending.is_empty()
    }

    pub(crate) fn on_timeout(&mut self, cx: &mut Context<'_>, timeout: Timeout) {
        match timeout {
            Timeout::Session(member_id) => self.expire_session(cx, &member_id),
            Timeout::Phase => self.expire_phase(cx),
            Timeout::Reconciliation(_) => unreachable!("only a group of the consumer protocol reconciles"),
        }
    }

    fn enter(&mut self, state: State, now: Now) {
        self.state = state;
        self.state_since = Some(now.unix);
    }

    fn is_leader(&self, member_id: &Str) -> bool {
        self.leader.as_ref() == Some(member_id)
    }
}
