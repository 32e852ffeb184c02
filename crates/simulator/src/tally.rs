//! Counts of what happened, which show that a run reached the paths that it is meant to test.

use std::fmt;
use std::ops::{AddAssign, Index};

macro_rules! events {
    ($($name:ident: $label:literal,)*) => {
        /// Something worth counting.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event {
            $(#[doc = $label] $name,)*
        }

        impl Event {
            /// Every event.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            fn label(self) -> &'static str {
                match self {
                    $(Self::$name => $label,)*
                }
            }
        }
    };
}

events! {
    Second: "simulated seconds",
    PowerCut: "power cuts",
    Kill: "kills",
    CleanStop: "clean stops",
    IoError: "I/O errors at any call",
    ReadError: "reads that failed",
    WriteError: "writes that failed halfway",
    SyncError: "syncs that failed",
    DeadDrive: "drives that failed every call",
    HungDrive: "drives that hung",
    FullDrive: "drives filled by another program",
    ClockJump: "jumps of a wall clock",
    StalledConsumers: "crowds of consumers that stopped reading",
    Flood: "floods of connections",
    FaultInFirstStart: "faults during a first start",
    FaultInRecovery: "faults during a recovery",
    StoppedByDrive: "nodes that a drive stopped",
    DirectoryGivenUp: "directories given up by a broker that went on",
    HangNoticed: "directories taken offline while they hung",
    HangOver: "directories taken back after a hang",
    ReserveDrawn: "reserves drawn on",
    ReserveRefilled: "reserves made whole again",
    StartOnFullDrive: "starts completed on a full drive",
    WriteRefused: "batches refused for their drive's sake, and sent again",
    ClockJumpNoticed: "jumps of the clock that a node noticed",
    ClientsKeptWaiting: "brokers that ran out of room for connections",
    ReplicaMoved: "replicas moved between directories",
    StalledFetchAnswered: "fetches answered whole after a stall",
    CleanOpen: "directories found new or closed",
    JournalReplayed: "directories whose journal was replayed",
    TornTailCut: "directories with a torn tail",
    SegmentRolled: "logs left with several segments",
    MetadataSnapshot: "nodes left with a metadata snapshot",
    BatchAcknowledged: "batches acknowledged",
    RecordAcknowledged: "records acknowledged",
    RetryRecognised: "retried batches that the broker already had",
    RecordRead: "records read and checked",
    ProducerIdIssued: "producer ids issued",
    CommitAcknowledged: "offset commits acknowledged",
    GroupSynced: "generations synced",
    TopicCreated: "topics created",
    TopicDeleted: "topics deleted",
    TopicChangeRecognised: "retried topic changes that had already been made",
    RecordsDeleted: "log starts moved",
    EpochBegun: "leader epochs begun",
    CommittedInV1: "transactions committed in the old protocol",
    CommittedInV2: "transactions committed in version 2",
    TransactionAborted: "transactions aborted",
    CommitInDoubt: "commits whose outcome the producer never learnt",
    TransactionAbandoned: "transactions left open by a producer's crash",
    TransactionTimedOut: "transactions that timed out",
    ProducerRefused: "requests refused to a producer that was fenced or too late",
    LateRequest: "requests held up on an abandoned connection",
    AnswerLost: "answers lost",
    CommittedRecordRead: "committed records read and checked",
    AbortedRecordSkipped: "aborted records skipped",
    RecordCopied: "records copied exactly once",
    OffsetUnstable: "offsets withheld until their transaction ends",
    TableCleaned: "cleanings of the compacted topic",
    OffsetsCleaned: "cleanings of __consumer_offsets",
    TransactionsCleaned: "cleanings of __transaction_state",
    TombstoneRemoved: "deleted keys of which a replica was left with no trace",
    ClassicRebalance: "rebalances of the classic protocol",
    ConsumerRebalance: "assignments of the consumer protocol",
    MemberFenced: "members that found themselves out of their group",
    OwnershipContested: "commits by members that claimed one partition",
    Blackout: "power cuts of a whole cluster",
    Absence: "long absences",
    Pause: "pauses",
    Isolation: "nodes cut off from all others",
    OneWayPartition: "one-way partitions",
    SlowLink: "slow links",
    SlowDisk: "slow disks",
    Wipe: "nodes wiped",
    DriveWipe: "drives wiped beside another",
    DirectoryMissed: "directories found to have been emptied",
    Rollback: "nodes rolled back to a copy",
    VoterRollback: "voters among those",
    SegmentHarmed: "segments damaged",
    IndexHarmed: "indexes, snapshots and checkpoint files damaged",
    JournalHarmed: "journals damaged",
    CatalogHarmed: "catalogs damaged",
    MetadataHarmed: "metadata logs damaged",
    RunningNodeHarmed: "bits flipped under a running node",
    EveryReplicaHarmed: "partitions damaged on every replica",
    RotRefused: "fetches that failed the consumer's checksum",
    SegmentRepaired: "segments repaired from other replicas",
    FileRebuilt: "files rebuilt from the records",
    MetadataSetAside: "controllers that set their metadata aside",
    PromotionBegun: "promotions of wiped controllers begun",
    VoterPromoted: "promotions completed at once",
    PromotionResumed: "promotions completed after an interruption",
    Reassignment: "reassignments begun",
    ReassignmentCancelled: "reassignments cancelled",
    SurvivorElected: "partitions led by their best survivor",
    ControllerElected: "controllers elected",
    DeadBrokerFenced: "brokers fenced for refusing connections",
    SilentBrokerFenced: "brokers fenced for silence",
    IsrShrunk: "ISRs shrunk",
    IsrGrown: "ISRs grown",
    Truncation: "followers' logs cut to match their leader",
}

impl Event {
    /// Whether it cannot happen to a lone node.
    pub fn needs_cluster(self) -> bool {
        self as usize >= Self::Blackout as usize
    }

    /// Whether it can happen in a [plain](crate::Scenario::plain) scenario.
    pub fn is_plain(self) -> bool {
        !(Self::CommittedInV1 as usize..Self::Blackout as usize).contains(&(self as usize))
    }
}

/// How often each [`Event`] occurred.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally([u64; Event::ALL.len()]);

impl Default for Tally {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Tally {
    pub(crate) fn add(&mut self, event: Event, times: u64) {
        self.0[event as usize] += times;
    }

    /// Faults of all kinds.
    pub fn faults(&self) -> u64 {
        use Event::*;
        let of_any_node = &self.0[PowerCut as usize..=Flood as usize];
        of_any_node.iter().chain(&self.0[Pause as usize..=SlowDisk as usize]).sum()
    }
}

impl Index<Event> for Tally {
    type Output = u64;

    fn index(&self, event: Event) -> &u64 {
        &self.0[event as usize]
    }
}

impl AddAssign<&Self> for Tally {
    fn add_assign(&mut self, other: &Self) {
        Event::ALL.iter().for_each(|&event| self.add(event, other[event]));
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Event::ALL.iter().try_for_each(|&event| writeln!(f, "{:>10}  {}", self[event], event.label()))
    }
}
