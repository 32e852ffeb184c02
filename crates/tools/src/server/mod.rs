//! Running nodes.

mod check;
mod log4j;
mod log_file;
mod logging;
mod recover_quorum;
mod serve;
mod start;
mod stop;
mod storage;
mod trial_cluster;

pub(crate) use check::Check;
pub(crate) use recover_quorum::RecoverQuorum;
pub(crate) use serve::Serve;
pub(crate) use start::{Start, hands_over};
pub(crate) use stop::{StopBrokers, StopControllers};
pub(crate) use storage::Storage;

/// What `ps` shows of a server, and so what the stop scripts know it by: its class, subcommand or script.
pub(crate) const BROKER: [&str; 3] = ["kafka.Kafka", "server-start", "kafka-server-start"];
pub(crate) const CONTROLLER: [&str; 3] =
    ["org.apache.zookeeper.server.quorum.QuorumPeerMain", "zookeeper-start", "zookeeper-server-start"];
