//! Runs real Kampa and Apache Kafka processes, for tests and benchmarks.
//!
//! Whatever goes wrong here panics, with the process's output where there is any.

#![expect(clippy::disallowed_methods, reason = "real processes live in real time")]

mod client;
mod cluster;
#[cfg(target_os = "linux")]
mod image;
mod kafka;
mod port;
mod process;
pub mod requests;
mod server;

pub use client::Client;
pub use cluster::Cluster;
#[cfg(target_os = "linux")]
pub use image::{Image, as_root};
pub use kafka::Kafka;
pub use port::Port;
pub use process::{Profile, build_kampa, output_of, soon, target_dir, workspace_dir};
pub use rustix::process::Signal;
pub use server::Server;
