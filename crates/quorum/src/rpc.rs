//! What nodes ask of controllers. These are Kampa's own APIs, in Kafka's framing, and no client is told of them.

use std::ops::Range;

use bytes::Bytes;
use kampa_client::Address;
use kampa_protocol::{ApiKey, ErrorCode, Request, Str, Uuid, messages};

use crate::stored::{StoredLogId, StoredVoter};

/// The only version of each.
pub(crate) const VERSION: i16 = 0;

macro_rules! apis {
    ($($request:ident = $key:literal -> $response:ident,)*) => {$(
        impl Request for $request {
            const KEY: ApiKey = ApiKey($key);
            type Response = $response;
        }
    )*};
}

apis! {
    Append = 1100 -> PeerAnswer,
    Canvass = 1101 -> PeerAnswer,
    Install = 1102 -> PeerAnswer,
    HandOver = 1103 -> PeerAnswer,
    Probe = 1104 -> ProbeAnswer,
    Join = 1110 -> Answer,
    Register = 1111 -> Answer,
    Heartbeat = 1112 -> Answer,
    AlterIsr = 1113 -> Answer,
    Follow = 1114 -> Answer,
    Forward = 1115 -> Answer,
    ReportLogs = 1116 -> Answer,
    Enrol = 1117 -> Answer,
    ConfirmSeat = 1118 -> Answer,
    ReportTrouble = 1119 -> Answer,
}

/// The keys that are set aside for these.
pub(crate) const KEYS: Range<i16> = 1100..1200;

// Raft, between voters. Each names its addressee, so that a wiped node never answers for its former self.
messages! {
    pub(crate) struct Append(versions 0..=0, flexible 0..) {
        to: StoredVoter,
        vote: WireVote,
        previous: Option<StoredLogId>,
        committed: Option<StoredLogId>,
        /// As the log stores them.
        entries: Bytes,
    }

    pub(crate) struct Canvass(versions 0..=0, flexible 0..) {
        to: StoredVoter,
        vote: WireVote,
        last: Option<StoredLogId>,
        is_pre_vote: bool,
        handed_over_by: Option<WireVote>,
    }

    pub(crate) struct Install(versions 0..=0, flexible 0..) { to: StoredVoter, vote: WireVote, snapshot: Bytes }

    pub(crate) struct HandOver(versions 0..=0, flexible 0..) {
        to: StoredVoter,
        vote: WireVote,
        successor: StoredVoter,
        last: Option<StoredLogId>,
    }

    pub(crate) struct PeerAnswer(versions 0..=0, flexible 0..) {
        error_code: ErrorCode,
        accepted: bool,
        vote: Option<WireVote>,
        log_id: Option<StoredLogId>,
    }

    pub(crate) struct WireVote { term: i64, voter: StoredVoter, committed: bool }

    /// Asks any voter who it is, and whether it belongs to a quorum yet.
    pub(crate) struct Probe(versions 0..=0, flexible 0..) {}

    pub(crate) struct ProbeAnswer(versions 0..=0, flexible 0..) {
        voter: StoredVoter,
        is_formed: bool,
        /// Zero until it knows.
        cluster: Uuid,
        /// The controllers that its settings list.
        listed: Vec<WireAddress>,
        recovered_at: i64 [0.., tag 0],
        vote: Option<WireVote> [0.., tag 1],
        committed: Option<StoredLogId> [0.., tag 2],
        is_active: bool [0.., tag 3],
    }
}

// To the active controller.
messages! {
    pub(crate) struct Join(versions 0..=0, flexible 0..) { voter: StoredVoter, address: WireAddress, votes: bool }

    /// Is refused if the voter has been removed, or replaced by a namesake.
    pub(crate) struct ConfirmSeat(versions 0..=0, flexible 0..) { voter: StoredVoter }

    /// From a broker with `zookeeper.connect`, before it touches its folders.
    pub(crate) struct Enrol(versions 0..=0, flexible 0..) {
        cluster: Uuid,
        chroot: Str,
        /// Asks for a broker id above this, unless it is -1.
        id_above: i32,
    }

    /// The broker describes itself in a metadata record, whose epoch and status count for nothing.
    pub(crate) struct Register(versions 0..=0, flexible 0..) {
        cluster: Uuid,
        record: Bytes,
        held: Vec<WirePartition>,
        /// Only asks whether it would be refused.
        is_rehearsal: bool,
    }

    pub(crate) struct WirePartition { topic: Uuid, index: i32, latest_epoch: i32 [0.., tag 0] = -1 }

    pub(crate) struct Heartbeat(versions 0..=0, flexible 0..) {
        cluster: Uuid,
        broker: i32,
        broker_epoch: i64,
        /// The version of the last image that the broker has carried out.
        applied: i64,
        /// The least progress that its disks can have when they are next opened.
        progress: i64,
        /// Asks for the broker's leaderships to be moved away, and is answered once they have been.
        is_stopping: bool,
    }

    /// Its answer's body has one byte for each change.
    pub(crate) struct AlterIsr(versions 0..=0, flexible 0..) {
        cluster: Uuid,
        broker: i32,
        broker_epoch: i64,
        changes: Vec<WireIsr>,
    }

    pub(crate) struct WireIsr { topic: Uuid, index: i32, leader_epoch: i32, partition_epoch: i32, isr: Vec<WireReplica> }

    pub(crate) struct WireReplica { broker: i32, broker_epoch: i64 }

    pub(crate) struct ReportLogs(versions 0..=0, flexible 0..) {
        cluster: Uuid,
        broker: i32,
        broker_epoch: i64,
        logs: Vec<WireLog>,
    }

    pub(crate) struct WireLog { topic: Uuid, index: i32, leader_epoch: i32, last_epoch: i32, end: i64 }

    pub(crate) struct ReportTrouble(versions 0..=0, flexible 0..) {
        cluster: Uuid,
        broker: i32,
        broker_epoch: i64,
        replicas: Vec<WireTrouble>,
    }

    pub(crate) struct WireTrouble { topic: Uuid, index: i32, trouble: i8 }

    /// Waits a while for records after this version. Its answer's body has them.
    pub(crate) struct Follow(versions 0..=0, flexible 0..) { cluster: Uuid, after: i64 }

    /// A client's request, whose response is the answer's body. Both are frames without their size.
    pub(crate) struct Forward(versions 0..=0, flexible 0..) { cluster: Uuid, request: Bytes }

    pub(crate) struct Answer(versions 0..=0, flexible 0..) {
        error_code: ErrorCode,
        /// The cause of a refusal, or else something to warn of.
        message: Str,
        /// With NOT_CONTROLLER: where to ask instead, if that is known.
        controller: Option<WireAddress>,
        /// Images of this version or later hold whatever the request changed.
        version: i64,
        broker: i32,
        broker_epoch: i64,
        /// The body's records replace the image rather than continue it.
        is_snapshot: bool,
        body: Bytes,
    }

    pub(crate) struct WireAddress { host: Str, port: i32 }
}

impl Answer {
    pub(crate) fn at(version: u64) -> Self {
        Self { version: version as i64, ..Default::default() }
    }

    pub(crate) fn refusal(error_code: ErrorCode, message: impl ToString) -> Self {
        Self { error_code, message: message.to_string().into(), ..Default::default() }
    }
}

impl From<&Address> for WireAddress {
    fn from(Address { host, port }: &Address) -> Self {
        Self { host: host.clone(), port: (*port).into(), ..Default::default() }
    }
}

impl From<WireAddress> for Address {
    fn from(WireAddress { host, port, .. }: WireAddress) -> Self {
        Self { host, port: port as u16 }
    }
}
