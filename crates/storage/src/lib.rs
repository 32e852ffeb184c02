//! A durable directory of Kafka partition logs.
//!
//! A [`LogDir`] keeps any number of [`Log`]s in Kafka's own file formats, and makes appends to all of them durable
//! with one synced write to a journal. The crate is blocking, starts no thread and reads no clock.
//!
//! ```
//! use std::sync::Arc;
//!
//! use kampa_protocol::batch::{BatchBuilder, batches};
//! use kampa_protocol::{LeaderEpoch, Offset, PartitionId, Timestamp, Uuid};
//! use kampa_storage::{Fetch, LogConfig, LogDir, LogSpec, Options, OsDisk};
//!
//! # let folder = tempfile::tempdir()?;
//! let now = Timestamp(1_800_000_000_000);
//! let dir = LogDir::open(Arc::new(OsDisk), folder.path(), Options::default(), now)?;
//! let id = PartitionId { topic: Uuid(7), index: 0 };
//! let log = &dir.create_logs([LogSpec { topic: "orders".into(), id, config: LogConfig::default() }])?[0];
//!
//! let mut batch = BatchBuilder::new();
//! batch.push(now, Some(b"key"), Some(b"value"), &[]);
//! let appended = log.append(batch.finish(), LeaderEpoch(0), now)?;
//! dir.commit(now)?; // From here on, the record survives a power cut.
//!
//! let mut bytes = Vec::new();
//! log.read_to_vec(Fetch { from: Offset(0), below: appended.end, max_bytes: 1 << 20, at_least_one: true }, &mut bytes)?;
//! assert_eq!(batches(&bytes).count(), 1);
//! dir.close()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A server drives the directory in steps instead of calling [`commit`](LogDir::commit), so that it chooses where
//! each one runs:
//!
//! - **Rounds**, back to back while [`has_work`](LogDir::has_work): [`take_round`](LogDir::take_round), then
//!   [`Round::perform`] on a thread that may block, then [`complete_round`](LogDir::complete_round).
//! - **Housekeeping**, beside the rounds: [`maintain`](LogDir::maintain) a few times a second, and
//!   [`apply_retention`](LogDir::apply_retention) now and then.
//!
//! A follower copies with [`Log::append_replicated`], and drops what its leader lacks with [`LogDir::truncate`].
//!
//! All I/O goes through a [`Disk`]. The `sim` feature adds one that loses power on demand.

mod catalog;
mod config;
mod dir;
pub mod disk;
mod epochs;
mod error;
mod file_cache;
mod flush;
pub mod framed;
mod identity;
mod index;
mod journal;
mod layout;
mod log;
mod producers;
mod reader;
mod scanner;
mod segment;
mod shared;

pub use config::{LogConfig, Options};
pub use dir::{LogDir, LogSpec, PerformedRound, RecoveryReport, Round, Trash, Truncation};
#[cfg(feature = "sim")]
pub use disk::SimDisk;
pub use disk::{Disk, DiskFile, OsDisk};
pub use epochs::{EpochEnd, EpochStart};
pub use error::{AppendError, Error, ReadError};
pub use identity::Identity;
pub use log::tail::COPIED_BODY_MAX;
pub use log::{Appended, Chunk, Fetch, Fetched, Log, Offsets, TimedOffset};
pub use producers::ProducerBatch;
pub use reader::{PartitionReader, StoredBatches};
