//! Running nodes.

mod logging;
mod serve;
mod trial_cluster;

pub(crate) use serve::Serve;
