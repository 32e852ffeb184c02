//! A client of Kafka's protocol, for Kampa and for Apache Kafka from 0.11 on.
//!
//! - A [`Client`] finds a cluster's brokers, and sends any request to the right one.
//! - A [`Producer`](producer::Producer) and a [`Consumer`](consumer::Consumer) move records through one.
//! - A bare [`Connection`] negotiates nothing and never times out. Nodes call each other through it.
//!
//! ```no_run
//! use std::sync::Arc;
//! use kampa_client::{Address, Client, ClientConfig};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let config = ClientConfig::new(vec![Address { host: "localhost".into(), port: 9092 }]);
//! let client = Client::new(Arc::new(kampa_host::OsHost::new()?), config);
//! println!("{} topics", client.metadata(None).await?.topics.len());
//! # Ok(())
//! # }
//! ```

mod address;
pub mod admin;
mod backoff;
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
#[doc(hidden)]
pub use backoff::Backoff;
pub use client::{Client, ClientConfig};
pub use connection::{CallError, Connection};
pub use error::{ClientError, Endpoint};
pub use frames::FrameReader;
pub use meters::{Meters, Samples};
pub use offsets::{Isolation, Offsets, Position};
pub use partition::{TopicPartition, by_topic};
pub use routes::Target;
