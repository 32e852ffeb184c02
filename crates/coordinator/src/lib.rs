//! Consumer groups, their committed offsets, and [transactions].
//!
//! **Internal to Kampa.** Any release may change this API.
//!
//! Each group belongs to one partition of `__consumer_offsets` ([`partition_for`]), and that partition's leader keeps
//! a [`GroupShard`] for it. A shard has no socket, lock or clock: a call takes a request and the time, and leaves
//! records and replies in [`Effects`]. [`Groups`] drives the shards of a broker. Any driver must
//!
//! 1. [`replay`](GroupShard::replay) the partition, then call [`finish_loading`](GroupShard::finish_loading);
//! 2. append the records of each call as one batch;
//! 3. hold every response, even to a read, until all that has been appended so far is committed;
//! 4. drop the shard and load it again if a write fails, because a shard never undoes anything;
//! 5. let the shard [`observe`](GroupShard::observe) the cluster before each call, and before it finishes loading.
//!
//! ```
//! use std::time::Instant;
//!
//! use kampa_coordinator::{Effects, GroupConfig, GroupShard, Now};
//! use kampa_protocol::Timestamp;
//! use kampa_protocol::messages::offset_commit::*;
//! use kampa_protocol::messages::offset_fetch::OffsetFetchRequestGroup;
//!
//! let now = Now { instant: Instant::now(), unix: Timestamp(1_700_000_000_000) };
//! let mut shard = GroupShard::new(GroupConfig::default(), 1);
//! shard.finish_loading(now);
//!
//! let partitions = vec![OffsetCommitRequestPartition { committed_offset: 42, ..Default::default() }];
//! let topics = vec![OffsetCommitRequestTopic { name: "orders".into(), partitions, ..Default::default() }];
//! let commit = OffsetCommitRequest { group_id: "billing".into(), topics, ..Default::default() };
//! let mut effects = Effects::default();
//! shard.commit_offsets(now, 9, &commit, &mut effects);
//!
//! // The records are all that a successor needs.
//! let mut successor = GroupShard::new(GroupConfig::default(), 2);
//! for (key, value) in &effects.records {
//!     successor.replay(key, value.as_deref())?;
//! }
//! successor.finish_loading(now);
//! let fetch = OffsetFetchRequestGroup { group_id: "billing".into(), topics: None, ..Default::default() };
//! assert_eq!(successor.fetch_offsets(&fetch).topics[0].partitions[0].committed_offset, 42);
//! # Ok::<(), kampa_protocol::DecodeError>(())
//! ```

mod call;
mod catalog;
mod classic;
mod config;
mod consumer;
mod context;
mod member_id;
mod membership;
mod offsets;
mod placement;
pub mod record;
mod service;
mod shard;
mod tally;
mod timers;
pub mod transactions;

pub use call::{Caller, Effects, Now, Reply, Ticket};
pub use config::GroupConfig;
pub use consumer::check_regex;
pub use placement::partition_for;
pub use service::{
    Coordinator, CoordinatorError, Coordinators, Groups, MarkerWriter, ServiceConfig, Shard, Transactions,
};
pub use shard::GroupShard;
