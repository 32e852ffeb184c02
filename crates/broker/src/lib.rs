#![doc = include_str!("../README.md")]

mod api;
mod applier;
mod auto_create;
mod budget;
mod clock;
mod coordinators;
mod data_dirs;
mod disks;
mod embedded;
mod error;
mod forwarding;
mod inspector;
mod net;
mod node;
mod producer_ids;
mod registration;
mod server;
mod topic_settings;
mod transactions;
mod validator;
mod view;

pub use embedded::{EmbeddedBroker, Error};

// For the binary and the simulator, which bring a `Host` and a `Disk` of their own.
#[doc(hidden)]
pub use self::{
    data_dirs::{CLUSTER_ID_FILE, find_metadata_dir},
    error::BrokerError,
    inspector::Inspector,
    server::{Broker, Options},
};
