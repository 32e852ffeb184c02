//! What a driver hands to a shard along with a request, and what it gets back besides the response.

use std::time::Instant;

use bytes::Bytes;
use kampa_protocol::messages::join_group::JoinGroupResponse;
use kampa_protocol::messages::sync_group::SyncGroupResponse;
use kampa_protocol::{ProducerId, Str, Timestamp};

/// One moment on two clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Times sessions and rebalances, which must not notice when the wall clock is set.
    pub instant: Instant,
    /// Times the retention of offsets, which goes on across restarts.
    pub unix: Timestamp,
}

/// Who sent a JoinGroup or a ConsumerGroupHeartbeat.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The version of the request.
    pub api_version: i16,
    /// From the request's header, and empty if that had none.
    pub client_id: Str,
    /// As DescribeGroups should show it. Kafka's form is `/127.0.0.1`.
    pub client_host: Str,
}

/// The driver's name for a request that may have to wait for other members. Each is answered exactly once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// The answer to a [`Ticket`].
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// For a ticket given to [`join`](crate::GroupShard::join).
    Join(JoinGroupResponse),
    /// For a ticket given to [`sync`](crate::GroupShard::sync).
    Sync(SyncGroupResponse),
}

/// What the driver must do after a call. A shard only ever adds to it.
#[derive(Debug, Default)]
pub struct Effects {
    /// Keys and values to append in this order, where no value is a tombstone. The shard has applied them already.
    pub records: Vec<(Bytes, Option<Bytes>)>,
    /// The producer, and its epoch, whose transaction the records are part of.
    pub transaction: Option<(ProducerId, i16)>,
    /// Answers to this request or to earlier ones, to be sent once the records are committed.
    pub replies: Vec<(Ticket, Reply)>,
}
