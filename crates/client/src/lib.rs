//! Connections to servers that speak Kafka's protocol, for calls between nodes.

mod address;
mod connection;
mod frames;

pub use address::Address;
pub use connection::{CallError, Connection};
pub use frames::FrameReader;
