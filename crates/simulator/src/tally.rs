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
    IoError: "I/O errors",
    FaultInFirstStart: "faults during a first start",
    FaultInRecovery: "faults during a recovery",
    StoppedByIoError: "brokers that an I/O error stopped",
    CleanOpen: "directories found new or closed",
    JournalReplayed: "directories whose journal was replayed",
    TornTailCut: "directories with a torn tail",
    SegmentRolled: "logs left with several segments",
    MetadataSnapshot: "seeds left with a metadata snapshot",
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
}

/// How often each [`Event`] occurred.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally([u64; Event::ALL.len()]);

impl Tally {
    pub(crate) fn add(&mut self, event: Event, times: u64) {
        self.0[event as usize] += times;
    }

    /// Faults of all kinds.
    pub fn faults(&self) -> u64 {
        self[Event::PowerCut] + self[Event::Kill] + self[Event::CleanStop] + self[Event::IoError]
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
