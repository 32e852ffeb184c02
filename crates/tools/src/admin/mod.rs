//! The tools that describe and change a cluster.

mod api_versions;
mod cluster;
mod configs;
mod consumer_groups;
mod delete_records;
mod exceptions;
mod features;
mod get_offsets;
mod groups;
mod json_file;
mod leader_election;
mod log_dirs;
mod metadata_quorum;
mod options;
mod reassign;
mod table;
mod topics;
mod transactions;
mod update_offsets;
mod zookeeper_shell;

use std::fmt::Display;
use std::io::{self, IsTerminal};

pub(crate) use api_versions::ApiVersions;
pub(crate) use cluster::Cluster;
pub(crate) use configs::Configs;
pub(crate) use consumer_groups::ConsumerGroups;
pub(crate) use delete_records::DeleteRecords;
pub(crate) use features::Features;
pub(crate) use get_offsets::GetOffsets;
pub(crate) use groups::Groups;
use kampa_client::TopicPartition;
use kampa_protocol::BrokerId;
pub(crate) use leader_election::{LeaderElection, PreferredReplicaElection};
pub(crate) use log_dirs::LogDirs;
pub(crate) use metadata_quorum::MetadataQuorum;
use options::AdminOptions;
pub(crate) use reassign::Reassign;
use regex::Regex;
use serde_json::Value;
pub(crate) use topics::Topics;
pub(crate) use transactions::Transactions;
pub(crate) use update_offsets::UpdateOffsets;
pub(crate) use zookeeper_shell::ZooKeeperShell;

use crate::{Error, Result, failure, say, warn};

/// Reports a failure on standard output, after `prefix`, for the tools of Kafka's that do so.
fn on_standard_output(prefix: &str, outcome: Result) -> Result {
    let Err(Error::Failed(cause)) = outcome else { return outcome };
    let _ = say!("{prefix}{cause}");
    // A script that captures the output would otherwise fail without a word.
    Err(if io::stdout().is_terminal() { Error::Reported } else { Error::Failed(cause) })
}

/// Matches whole topic names, as Kafka's `--topic` does: commas separate alternatives, and spaces and quotes are idle.
pub(crate) fn topic_pattern(text: &str) -> Result<Regex> {
    let pattern = text.replace(',', "|").replace(' ', "");
    Regex::new(&format!("^(?:{})$", pattern.trim_matches(['"', '\''])))
        .map_err(|_| failure!("{text} is an invalid regex."))
}

/// For options.
fn broker_id(text: &str) -> Result<BrokerId, &'static str> {
    text.trim().parse().ok().and_then(BrokerId::from_wire).ok_or("give a broker's id, which is a number")
}

pub(crate) fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

/// A partition as Kafka 0.11 printed it.
fn bracketed(TopicPartition { topic, index }: &TopicPartition) -> String {
    format!("[{topic},{index}]")
}

/// For JSON.
fn numbers(brokers: &[BrokerId]) -> Vec<i32> {
    brokers.iter().map(|id| id.0).collect()
}

fn say_json(value: impl Into<Value>) -> Result {
    say!("{:#}", value.into())
}

/// Tells of an option that is accepted for old scripts' sake.
fn has_no_effect(option: &str) {
    warn!("warning: {option} has no effect in Kampa");
}
