//! The Raft quorum that keeps a Kampa cluster's metadata.
//!
//! A [`Quorum`] runs openraft over its own durable log and snapshots, replays what is committed into a
//! [`ClusterImage`](kampa_metadata::ClusterImage), and takes the controller's decisions one at a time. It has one
//! voter, which elects itself at once.

mod controller;
mod error;
mod folder;
mod log_store;
mod network;
mod raft_types;
mod state_machine;
mod stored;
#[cfg(test)]
mod tests;

pub use controller::{Committed, Quorum};
pub use error::{QuorumError, Unavailable};
