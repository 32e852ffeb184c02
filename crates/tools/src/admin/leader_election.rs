//! `kafka-leader-election`, and its forerunner `kafka-preferred-replica-election`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgGroup;
use kampa_client::admin::Election;
use kampa_client::{ClientError, TopicPartition};
use kampa_host::Host;
use kampa_protocol::{ErrorCode, Str};

use super::{AdminOptions, exceptions, joined, json_file};
use crate::{Call, Result, Tool, failure, say};

/// Elect partitions' leaders anew.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("partitions").required(true))]
pub(crate) struct LeaderElection {
    #[arg(long, value_name = "TYPE", ignore_case = true)]
    election_type: Kind,
    /// In every partition that needs it
    #[arg(long, group = "partitions")]
    all_topic_partitions: bool,
    /// In one partition of this topic
    #[arg(long, group = "partitions", requires = "partition")]
    topic: Option<Str>,
    /// That partition's number
    #[arg(long, conflicts_with_all = ["all_topic_partitions", "path_to_json_file"])]
    partition: Option<i32>,
    /// In those of a file such as {"partitions":[{"topic":"orders","partition":0}]}
    #[arg(long, value_name = "FILE", group = "partitions")]
    path_to_json_file: Option<PathBuf>,
    #[command(flatten)]
    cluster: AdminOptions,
}

/// Give partitions back to their first replicas.
#[derive(clap::Args)]
pub(crate) struct PreferredReplicaElection {
    /// Only those of a file such as {"partitions":[{"topic":"orders","partition":0}]} [default: all]
    #[arg(long, value_name = "FILE")]
    path_to_json_file: Option<PathBuf>,
    #[command(flatten)]
    cluster: AdminOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// The first replica, if it is in sync
    Preferred,
    /// Where there is no leader, any live replica, even if that loses records
    Unclean,
}

#[derive(serde::Deserialize)]
struct NothingMore {}

impl Tool for PreferredReplicaElection {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let election = LeaderElection {
            election_type: Kind::Preferred,
            all_topic_partitions: self.path_to_json_file.is_none(),
            topic: None,
            partition: None,
            path_to_json_file: self.path_to_json_file,
            cluster: self.cluster,
        };
        election.run(call, host).await
    }
}

impl Tool for LeaderElection {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let partitions = match &self.path_to_json_file {
            Some(file) => Some(json_file::read_partitions::<NothingMore>(file, "")?.into_keys().collect()),
            None => {
                self.topic.zip(self.partition).map(|(topic, index)| BTreeSet::from([TopicPartition { topic, index }]))
            }
        };
        let (election, name) = match self.election_type {
            Kind::Preferred => (Election::Preferred, "PREFERRED"),
            Kind::Unclean => (Election::Unclean, "UNCLEAN"),
        };
        let (mut elected, mut needless, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for (partition, outcome) in
            self.cluster.connect(call, host).await?.elect_leaders(election, partitions.as_ref()).await?
        {
            match outcome {
                Ok(()) => elected.push(partition),
                Err(ClientError::Refused { code: ErrorCode::ELECTION_NOT_NEEDED, .. }) => needless.push(partition),
                Err(error) => failed.push((partition, error)),
            }
        }
        if !elected.is_empty() {
            say!("Successfully completed leader election ({name}) for partitions {}", joined(elected, ", "))?;
        }
        if !needless.is_empty() {
            say!("Valid replica already elected for partitions {}", joined(needless, ", "))?;
        }
        for (partition, error) in &failed {
            say!(
                "Error completing leader election ({name}) for partition: {partition}: {}",
                exceptions::with_class(error)
            )?;
        }
        if failed.is_empty() { Ok(()) } else { Err(failure!("{} replica(s) could not be elected", failed.len())) }
    }
}
