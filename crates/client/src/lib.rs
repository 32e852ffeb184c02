#![doc = include_str!("../README.md")]

mod address;
pub mod admin;
mod backoff;
mod bootstrap;
mod client;
mod connection;
pub mod consumer;
mod error;
mod frames;
mod meters;
mod offsets;
mod partition;
mod peer;
pub mod producer;
mod routes;

pub use address::Address;
pub use client::{Client, ClientConfig};
pub use connection::CallError;
pub use error::{ClientError, Endpoint};
/// The types of records and requests.
pub use kampa_protocol as protocol;
pub use offsets::{Isolation, Offsets, Position};
pub use partition::TopicPartition;
pub use routes::Target;

// For calls between nodes, and for the tools.
#[doc(hidden)]
pub use self::{
    backoff::Backoff,
    connection::Connection,
    frames::FrameReader,
    meters::{Meters, Samples},
    partition::by_topic,
};
