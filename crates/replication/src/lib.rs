//! Live partitions: leadership, high watermarks, waiters, fetch sessions and the followers' fetchers.
//!
//! **Internal to Kampa.** Any release may change this API.
//!
//! A [`LiveDir`] runs the rounds, housekeeping, cleaner, scrub and repairs of one directory, and [`Replicas`] has each
//! [`Partition`] in it lead or follow. Replication is Kafka's, with a leader, an ISR and leader epochs, except that progress means
//! durable progress: followers [fetch] a record while the leader is still syncing it, and [acknowledge](ack) it once
//! they have synced it too. Nothing here polls, and an idle partition costs no task and no timer.

pub mod ack;
mod assignment;
mod cleaner;
mod controller;
pub mod copy;
mod divergence;
mod error;
pub mod fetch;
mod fetcher;
mod fitness;
mod leadership;
mod live_dir;
mod mender;
mod moves;
mod partition;
mod replicas;
mod reviews;
mod scrubber;
mod throttle;
mod watcher;

pub use assignment::{Assignment, Replica};
pub use cleaner::Cleaning;
pub use controller::{Controller, IsrProposal, IsrVerdict};
pub use error::PartitionError;
pub use leadership::FollowerId;
pub use live_dir::{Housekeeping, LiveDir};
pub use mender::{Fellows, FindFellows};
pub use moves::{FutureReplica, Moves, Placement};
pub use partition::{Acks, Bounds, CommitPoint, Ending, Partition, Permit};
pub use replicas::Replicas;
pub use scrubber::Scrubbing;
