//! The Raft quorum that keeps a Kampa cluster's metadata, and every node's way to it.
//!
//! **Internal to Kampa.** Any release may change this API.
//!
//! A node's [`Quorum`] gives it each new [`ClusterImage`](kampa_metadata::ClusterImage), and carries its requests to
//! the active controller, wherever that is.
//!
//! - A **voter** runs openraft over its own durable log and snapshots. The one that leads is the active controller: it
//!   takes decisions one at a time, and watches the brokers' heartbeats.
//! - Any **other node** keeps no metadata on disk, and long-polls the controller for what has been committed.
//!
//! All of this runs as control tasks and on connections of its own, so that clients' load causes no election.

mod chores;
mod controller;
mod error;
mod files;
mod folder;
mod follower;
mod formation;
mod inspect;
mod link;
mod liveness;
mod log_store;
mod membership;
mod network;
mod quorum;
mod raft_types;
mod recovery;
mod roll_call;
mod rpc;
mod runtime;
mod service;
mod session;
mod state_machine;
mod stored;
mod strangers;
mod survivors;
#[cfg(test)]
mod tests;
mod voter;

pub use controller::Committed;
pub use error::{QuorumError, Unavailable};
pub use inspect::{StoredChange, check, read_changes};
pub use link::Listed;
pub use membership::VoterError;
pub use quorum::{Controller, Forwarded, Quorum, QuorumConfig, random_id};
pub use recovery::Recovery;
pub use session::{BrokerSession, IsrOutcome};
pub use survivors::Survivor;
pub use voter::{MemberStatus, QuorumStatus};
