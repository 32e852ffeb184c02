#![doc = include_str!("../README.md")]

mod aborted;
mod catalog;
mod check;
mod compaction;
mod config;
mod damage;
mod derived;
mod dir;
#[doc(hidden)]
pub mod disk;
mod epochs;
mod error;
mod file_cache;
mod flush;
#[doc(hidden)]
pub mod framed;
mod identity;
mod index;
mod journal;
mod layout;
mod log;
mod producers;
mod reader;
mod repair;
mod scanner;
mod segment;
mod shared;
mod snapshot;
mod store;
mod survey;

pub use error::Error;
pub use store::{EventLog, LogOptions, NewRecord, ReadOnlyLog, Reader, Record, Store};

// The engine under a `Store`, which Kampa's broker drives step by step. It may change in any release.
#[cfg(feature = "sim")]
#[doc(hidden)]
pub use disk::SimDisk;
#[doc(hidden)]
pub use {
    aborted::{AbortedTransaction, parse_aborted},
    check::{Checked, Finding, check_directory},
    compaction::{Compaction, CompactionOptions, CompactionReport, Step},
    config::{CompactionConfig, LogConfig, Options},
    damage::Damage,
    dir::{Departed, Transfer, settle_transfers},
    dir::{LogDir, LogSpec, PerformedRound, RecoveryReport, Round, Scrubbed, Trash, Truncation},
    disk::{Disk, DiskFile, OsDisk},
    epochs::{EpochEnd, EpochStart},
    error::{AppendError, ReadError},
    identity::Identity,
    log::tail::COPIED_BODY_MAX,
    log::{Appended, Chunk, Fetch, Fetched, Log, Offsets, TimedOffset},
    producers::ProducerState,
    reader::{PartitionReader, StoredBatches},
    repair::{Repair, RepairReport},
    snapshot::{ProducerBatch, parse_snapshot},
};
