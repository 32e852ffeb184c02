//! Raft's values as the bodies of frames, in Kafka's flexible encoding.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, Bytes};
use kampa_client::Address;
use kampa_protocol::{BrokerId, Encoder, Message, Uuid, messages};
use openraft::impls::leader_id_adv::LeaderId;
use openraft::{EntryPayload, StoredMembership};

use crate::raft_types::{Change, Entry, LogId, Membership, Snapshot, SnapshotMeta, Vote, VoterId};
use crate::rpc::WireAddress;

/// Why bytes whose checksum is good cannot be read.
pub(crate) type Unreadable = Box<dyn std::error::Error + Send + Sync>;

/// One step in the life of a voter's log. The log file is the list of them.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// With the birthmark of the folder in which the log is known to be complete, or zero.
    Created(VoterId, u64),
    Voted(Vote),
    Appended(Entry),
    Committed(Option<LogId>),
    TruncatedAfter(Option<LogId>),
    Purged(LogId),
}

const CREATED: i8 = 0;
const VOTED: i8 = 1;
const APPENDED: i8 = 2;
const COMMITTED: i8 = 3;
const TRUNCATED_AFTER: i8 = 4;
const PURGED: i8 = 5;

messages! {
    /// Each kind uses the fields that it needs. An entry with neither records nor a membership is blank.
    struct StoredEvent(versions 0..=0, flexible 0..) {
        kind: i8,
        log_id: Option<StoredLogId>,
        voter: Option<StoredVoter>,
        term: i64,
        vote_committed: bool,
        records: Option<Bytes>,
        membership: Option<StoredMembers>,
        birthmark: i64 [0.., tag 0],
    }

    struct StoredSnapshot(versions 0..=0, flexible 0..) {
        last_log_id: Option<StoredLogId>,
        membership_log_id: Option<StoredLogId>,
        membership: StoredMembers,
        records: Bytes,
    }

    pub(crate) struct StoredLogId { term: i64, leader: StoredVoter, index: i64 }

    pub(crate) struct StoredVoter { node: i32, directory: Uuid }

    /// There are two sets of voters while one is giving way to another. Members that are in neither are learners.
    struct StoredMembers {
        voter_sets: Vec<StoredVoterSet>,
        members: Vec<StoredVoter>,
        /// Those of the members, in order. A lone node needs none.
        addresses: Vec<WireAddress> [0.., tag 0],
    }

    struct StoredVoterSet { voters: Vec<StoredVoter> }
}

pub(crate) fn encode_events(events: &[Event]) -> Bytes {
    let mut encoder = Encoder::new();
    events.iter().for_each(|event| StoredEvent::from(event).encode(&mut encoder, 0));
    encoder.take().0
}

pub(crate) fn decode_events(mut bytes: Bytes) -> Result<Vec<Event>, Unreadable> {
    std::iter::from_fn(|| bytes.has_remaining().then(|| StoredEvent::decode_next(&mut bytes, 0)?.try_into())).collect()
}

pub(crate) fn encode_snapshot(Snapshot { meta, snapshot }: &Snapshot) -> Bytes {
    let stored = StoredSnapshot {
        last_log_id: meta.last_log_id.map(Into::into),
        membership_log_id: meta.last_membership.log_id().map(Into::into),
        membership: meta.last_membership.membership().into(),
        records: snapshot.records.clone(),
        ..Default::default()
    };
    stored.to_bytes(0)
}

pub(crate) fn decode_snapshot(bytes: &Bytes) -> Result<Snapshot, Unreadable> {
    let StoredSnapshot { last_log_id, membership_log_id, membership, records, .. } = Message::decode(bytes, 0)?;
    let last_membership = StoredMembership::new(membership_log_id.map(Into::into), membership.try_into()?);
    let meta = SnapshotMeta { last_log_id: last_log_id.map(Into::into), last_membership };
    Ok(Snapshot { meta, snapshot: Change { records, term: None } })
}

impl From<&Event> for StoredEvent {
    fn from(event: &Event) -> Self {
        let at = |kind, log_id: Option<LogId>| Self { kind, log_id: log_id.map(Into::into), ..Default::default() };
        match event {
            &Event::Created(voter, birthmark) => {
                Self { voter: Some(voter.into()), birthmark: birthmark as i64, ..at(CREATED, None) }
            }
            Event::Voted(vote) => Self {
                voter: Some(vote.leader_id.node_id.into()),
                term: vote.leader_id.term as i64,
                vote_committed: vote.committed,
                ..at(VOTED, None)
            },
            Event::Appended(Entry { log_id, payload }) => {
                let blank = at(APPENDED, Some(*log_id));
                match payload {
                    EntryPayload::Blank => blank,
                    EntryPayload::Normal(change) => {
                        Self { records: Some(change.records.clone()), term: change.term.unwrap_or(0) as i64, ..blank }
                    }
                    EntryPayload::Membership(membership) => Self { membership: Some(membership.into()), ..blank },
                }
            }
            Event::Committed(log_id) => at(COMMITTED, *log_id),
            Event::TruncatedAfter(log_id) => at(TRUNCATED_AFTER, *log_id),
            Event::Purged(log_id) => at(PURGED, Some(*log_id)),
        }
    }
}

impl TryFrom<StoredEvent> for Event {
    type Error = Unreadable;

    fn try_from(stored: StoredEvent) -> Result<Self, Unreadable> {
        Ok(match (stored.kind, stored.log_id.map(LogId::from), stored.voter.map(VoterId::from)) {
            (CREATED, _, Some(voter)) => Self::Created(voter, stored.birthmark as u64),
            (VOTED, _, Some(voter)) => {
                Self::Voted(Vote { committed: stored.vote_committed, ..Vote::new(stored.term as u64, voter) })
            }
            (APPENDED, Some(log_id), _) => {
                let payload = match (stored.records, stored.membership) {
                    (Some(records), _) => EntryPayload::Normal(Change {
                        // An entry stays until the next snapshot, and a slice would pin the buffer that it arrived in.
                        records: Bytes::copy_from_slice(&records),
                        term: Some(stored.term as u64).filter(|&term| term > 0),
                    }),
                    (None, Some(membership)) => EntryPayload::Membership(membership.try_into()?),
                    (None, None) => EntryPayload::Blank,
                };
                Self::Appended(Entry { log_id, payload })
            }
            (COMMITTED, log_id, _) => Self::Committed(log_id),
            (TRUNCATED_AFTER, log_id, _) => Self::TruncatedAfter(log_id),
            (PURGED, Some(log_id), _) => Self::Purged(log_id),
            (kind, ..) => return Err(format!("it has an event of kind {kind}").into()),
        })
    }
}

impl From<VoterId> for StoredVoter {
    fn from(VoterId { node, directory }: VoterId) -> Self {
        Self { node: node.0, directory, ..Default::default() }
    }
}

impl From<StoredVoter> for VoterId {
    fn from(StoredVoter { node, directory, .. }: StoredVoter) -> Self {
        Self { node: BrokerId(node), directory }
    }
}

impl From<LogId> for StoredLogId {
    fn from(LogId { leader_id, index }: LogId) -> Self {
        Self {
            term: leader_id.term as i64,
            leader: leader_id.node_id.into(),
            index: index as i64,
            ..Default::default()
        }
    }
}

impl From<StoredLogId> for LogId {
    fn from(StoredLogId { term, leader, index, .. }: StoredLogId) -> Self {
        Self::new(LeaderId { term: term as u64, node_id: leader.into() }, index as u64)
    }
}

impl From<&Membership> for StoredMembers {
    fn from(membership: &Membership) -> Self {
        let store = |voters: &BTreeSet<VoterId>| StoredVoterSet {
            voters: voters.iter().map(|&voter| voter.into()).collect(),
            ..Default::default()
        };
        Self {
            voter_sets: membership.get_joint_config().iter().map(store).collect(),
            members: membership.nodes().map(|(&member, _)| member.into()).collect(),
            addresses: membership.nodes().map(|(_, address)| address.into()).collect(),
            ..Default::default()
        }
    }
}

impl TryFrom<StoredMembers> for Membership {
    type Error = Unreadable;

    fn try_from(StoredMembers { voter_sets, members, addresses, .. }: StoredMembers) -> Result<Self, Unreadable> {
        let voter_sets = voter_sets.into_iter().map(|set| set.voters.into_iter().map(Into::into).collect()).collect();
        let addresses = addresses.into_iter().map(Address::from).chain(std::iter::repeat(Address::default()));
        let members: BTreeMap<VoterId, _> = members.into_iter().map(Into::into).zip(addresses).collect();
        Ok(Self::new(voter_sets, members)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_does_not_pin_the_buffer_that_it_arrived_in() {
        let log_id = Some(StoredLogId::default());
        let stored = StoredEvent { kind: APPENDED, log_id, records: Some("records".into()), ..Default::default() };
        let arrived = Bytes::copy_from_slice(&encode_events(&[Event::try_from(stored).unwrap()]));
        let events = decode_events(arrived.clone()).unwrap();
        assert!(matches!(events[..], [Event::Appended(_)]) && arrived.is_unique());
    }
}
