//! Clusters of real processes, as clients and operators see them. Each test has a cluster of its own.

mod admin;
mod backups;
mod compaction;
mod damage;
#[cfg(target_os = "linux")]
mod disks;
mod faults;
mod fixture;
mod mistakes;
mod moves;
mod replicas;
mod router;
mod workload;
mod zookeeper;
