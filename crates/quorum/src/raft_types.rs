//! The types that openraft is instantiated with.

use std::fmt;

use bytes::Bytes;
use kampa_client::Address;
use kampa_protocol::{BrokerId, Uuid};
use openraft::alias::{EntryOf, LeaderIdOf, LogIdOf, MembershipOf, SnapshotMetaOf, SnapshotOf, VoteOf};

openraft::declare_raft_types!(
    pub(crate) Types: D = Change, R = bool, NodeId = VoterId, Node = Address, AsyncRuntime = crate::runtime::HostRuntime
);

pub(crate) type Entry = EntryOf<Types>;
pub(crate) type LeaderId = LeaderIdOf<Types>;
pub(crate) type LogId = LogIdOf<Types>;
pub(crate) type Membership = MembershipOf<Types>;
pub(crate) type Raft = openraft::Raft<Types, crate::state_machine::StateMachine>;
pub(crate) type Snapshot = SnapshotOf<Types, Change>;
pub(crate) type SnapshotMeta = SnapshotMetaOf<Types>;
pub(crate) type Vote = VoteOf<Types>;

/// A voter is a node together with its disk: one that has been wiped has forgotten its votes, so it is someone else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct VoterId {
    pub(crate) node: BrokerId,
    pub(crate) directory: Uuid,
}

/// Metadata records, encoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) records: Bytes,
    /// The term in which it was decided, and outside of which it is void. A snapshot has none.
    pub(crate) term: Option<u64>,
}

impl Change {
    pub(crate) fn is_void_at(&self, log_id: LogId) -> bool {
        self.term.is_some_and(|term| term != log_id.leader_id.term)
    }
}

impl fmt::Display for VoterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.node, self.directory)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of records", self.records.len())
    }
}
