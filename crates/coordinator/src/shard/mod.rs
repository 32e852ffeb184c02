//! All the groups of one partition of `__consumer_offsets`.
//!
//! - Offsets change, and groups are deleted, only by applying a record, so a replay of the log gives the same state.
//! - A group is kept only while it has members, pending ids, or records that no tombstone has cancelled.

mod admin;
mod commit;
mod consumer;
mod membership;
mod retention;
mod transactional;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use kampa_metadata::ClusterImage;
use kampa_protocol::{DecodeError, Encoder, ErrorCode, ProducerId, Str};

use crate::catalog::Catalog;
use crate::context::Context;
use crate::member_id::MemberIds;
use crate::membership::Membership;
use crate::offsets::Offsets;
use crate::record::consumer::ConsumerRecord;
use crate::record::{self, Record};
use crate::timers::Timers;
use crate::{Effects, GroupConfig, Now};

/// The coordinator of the groups in one partition of `__consumer_offsets`. The [crate's page](crate) says how to
/// drive it.
#[derive(Debug)]
pub struct GroupShard {
    config: GroupConfig,
    catalog: Catalog,
    /// Boxed, because a tree's nodes are often half empty and a group is large.
    groups: BTreeMap<Str, Box<Group>>,
    /// The groups in which each producer's open transaction has committed offsets.
    transactions: BTreeMap<ProducerId, BTreeSet<Str>>,
    timers: Timers,
    member_ids: MemberIds,
    scratch: Encoder,
}

#[derive(Debug, Default)]
struct Group {
    membership: Membership,
    offsets: Offsets,
    /// A commit creates a group, which then lasts until its tombstone even if the offsets go first.
    has_committed: bool,
}

impl Group {
    fn holds_nothing(&self) -> bool {
        self.membership.is_deserted()
            && !self.membership.is_recorded()
            && !self.has_committed
            && self.offsets.is_empty()
    }
}

impl GroupShard {
    /// A shard without groups. Member ids are drawn from `seed`, so give each shard a new random one.
    pub fn new(config: GroupConfig, seed: u128) -> Self {
        let (catalog, member_ids) = (Catalog::default(), MemberIds(seed));
        Self {
            config,
            catalog,
            groups: BTreeMap::new(),
            transactions: BTreeMap::new(),
            timers: Timers::default(),
            member_ids,
            scratch: Encoder::new(),
        }
    }

    /// Takes note of the cluster's topics and its groups' settings. A group acts on a change at its next heartbeat.
    pub fn observe(&mut self, image: &ClusterImage) {
        self.catalog.observe(image);
    }

    /// Applies the log's next record, before [`finish_loading`](Self::finish_loading). One of an unknown type is
    /// skipped.
    ///
    /// # Errors
    /// If the record cannot be read, in which case nothing has changed.
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), DecodeError> {
        if let Some(record) = Record::decode(key, value)? {
            self.apply(record);
        }
        Ok(())
    }

    /// Brings the replayed groups to life and starts their members' sessions. Call it once, before any request.
    pub fn finish_loading(&mut self, now: Now) {
        let group_ids: Vec<Str> = self.groups.keys().cloned().collect();
        for group_id in &group_ids {
            self.with_group_quietly(now, group_id, Membership::restore);
        }
    }

    /// When [`tick`](Self::tick) next has work. Any call that takes a [`Now`] can move this, even to that very moment.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.timers.next_deadline()
    }

    /// Ends the sessions and the phases of rebalances whose time is up.
    pub fn tick(&mut self, now: Now, effects: &mut Effects) {
        while let Some((group_id, timeout)) = self.timers.pop_due(now.instant) {
            self.with_group(now, &group_id, effects, |group, cx| group.on_timeout(cx, timeout));
        }
    }

    fn write(&mut self, record: Record, effects: &mut Effects) {
        effects.records.push(record.encode(&mut self.scratch));
        self.apply(record);
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Offset(key, Some(value)) => {
                let group = self.groups.entry(key.group).or_default();
                group.offsets.insert(key.topic, key.partition, value.into());
                group.has_committed = true;
            }
            Record::Offset(key, None) => {
                if let Some(group) = self.groups.get_mut(&key.group) {
                    group.offsets.remove(&key.topic, key.partition);
                }
            }
            Record::Group(key, Some(value)) => {
                self.groups.entry(key.group).or_default().membership.classic.apply(value)
            }
            Record::Group(key, None) => {
                let Some(group) = self.groups.get_mut(&key.group) else { return };
                group.membership.classic.apply_tombstone(&mut self.timers);
                self.bury(&key.group);
            }
            Record::Consumer(group_id, record) => {
                let ends_group = matches!(record, ConsumerRecord::Metadata(None));
                self.groups.entry(group_id.clone()).or_default().membership.apply(record);
                if ends_group {
                    self.bury(&group_id);
                }
            }
        }
    }

    /// Drops a group after its tombstone. Compaction keeps any record that has none of its own, so a replay must too.
    fn bury(&mut self, group_id: &str) {
        if self.groups.get(group_id).is_some_and(|group| group.offsets.is_empty() && !group.membership.is_recorded()) {
            self.groups.remove(group_id);
        }
    }

    /// Runs `act` on a group. An unknown one is like an empty one, and is kept only if `act` leaves something in it.
    fn with_group<T>(
        &mut self,
        now: Now,
        group_id: &Str,
        effects: &mut Effects,
        act: impl FnOnce(&mut Membership, &mut Context<'_>) -> T,
    ) -> T {
        let Self { config, catalog, groups, timers, member_ids, scratch, .. } = self;
        let group = groups.entry(group_id.clone()).or_default();
        let mut cx = Context { group_id, now, config, catalog, timers, member_ids, scratch, effects };
        let outcome = act(&mut group.membership, &mut cx);
        if group.holds_nothing() {
            groups.remove(group_id);
        }
        outcome
    }

    /// Like [`with_group`](Self::with_group), for what neither writes a record nor answers a ticket.
    fn with_group_quietly<T>(
        &mut self,
        now: Now,
        group_id: &Str,
        act: impl FnOnce(&mut Membership, &mut Context<'_>) -> T,
    ) -> T {
        let mut effects = Effects::default();
        let outcome = self.with_group(now, group_id, &mut effects, act);
        assert!(effects.records.is_empty() && effects.replies.is_empty(), "nobody would perform {effects:?}");
        outcome
    }
}

/// For the APIs that refuse an empty id. Those that old clients used without naming a group accept one.
fn check_named(group_id: &str) -> Result<(), ErrorCode> {
    if group_id.is_empty() { Err(ErrorCode::INVALID_GROUP_ID) } else { check_storable(group_id) }
}

fn check_storable(group_id: &str) -> Result<(), ErrorCode> {
    if record::fits(group_id) { Ok(()) } else { Err(ErrorCode::INVALID_GROUP_ID) }
}

fn code_of(outcome: Result<(), ErrorCode>) -> ErrorCode {
    outcome.err().unwrap_or(ErrorCode::NONE)
}
