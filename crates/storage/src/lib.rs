//! A durable directory of Kafka partition logs.

pub mod disk;

#[cfg(feature = "sim")]
pub use disk::SimDisk;
pub use disk::{Disk, DiskFile, OsDisk};
