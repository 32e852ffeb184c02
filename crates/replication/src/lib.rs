//! Live partitions: leadership, high watermarks, waiters and fetch sessions.
//!
//! A [`LiveDir`] runs the rounds and the housekeeping of one log directory. As a round ends, each of its
//! [`Partition`]s raises its high watermark and wakes the acknowledgements and [fetches](fetch) that wait for it.
//! Nothing here polls, and an idle partition costs no task and no timer.

mod controller;
mod error;
pub mod fetch;
mod live_dir;
mod partition;
mod replicas;
mod watcher;

pub use controller::{Controller, IsrProposal, IsrVerdict};
pub use error::PartitionError;
pub use live_dir::{Housekeeping, LiveDir};
pub use partition::{Bounds, CommitPoint, Partition};
pub use replicas::Replicas;
