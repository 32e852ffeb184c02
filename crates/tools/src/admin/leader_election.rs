//! `kafka-leader-election`, and its forerunner `kafka-preferred-replica-election`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ArgGroup;
use kampa_client::admin::Election;
use kampa_client::{Client, ClientError, TopicPartition};
use kampa_host::Host;
use kampa_protocol::{ErrorCode, Str};
use serde_json::{Value, json};

use super::{AdminOptions, bracketed, exceptions, joined, json_file, on_standard_output};
use crate::{Call, Era, Error, Result, Tool, failure, say, warn};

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

type Partitions = BTreeSet<TopicPartition>;

fn read_partitions(file: &Path) -> Result<Partitions> {
    Ok(json_file::read_partitions::<NothingMore>(file, "")?.into_keys().collect())
}

/// Whether a partition is left without the leader that was asked for.
fn has_failed(error: &ClientError) -> bool {
    error.code() != Some(ErrorCode::ELECTION_NOT_NEEDED)
}

impl Tool for PreferredReplicaElection {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let listed = self.path_to_json_file.as_deref().map(read_partitions).transpose();
        if self.cluster.era() != Era::ZooKeeper {
            return elect(&self.cluster.connect(call, host).await?, Kind::Preferred, listed?).await;
        }
        let outcome = async { elect_as_in_zookeeper(listed?, &self.cluster.connect(call, host).await?).await };
        on_standard_output("Failed to start preferred replica election\n", outcome.await)
    }
}

/// Kafka 0.11 only asked for the election, so its output has no place for one that fails.
async fn elect_as_in_zookeeper(listed: Option<Partitions>, client: &Client) -> Result {
    let all = Partitions::from_iter(client.describe_cluster(None).await?.partitions().map(|(partition, _)| partition));
    let (known, unknown): (Partitions, Partitions) =
        listed.as_ref().unwrap_or(&all).iter().cloned().partition(|partition| all.contains(partition));
    let outcomes = client.elect_leaders(Election::Preferred, Some(&known)).await?;
    let entries = Value::from_iter(known.iter().map(|it| json!({"topic": it.topic, "partition": it.index})));
    say!("Created preferred replica election path with {}", json!({"version": 1, "partitions": entries}))?;
    let names = joined(known.iter().map(bracketed), ", ");
    say!("Successfully started preferred replica election for partitions Set({names})")?;
    for name in unknown.iter().map(bracketed) {
        say!("Skipping preferred replica leader election for partition {name} since it doesn't exist.")?;
    }
    let failed = Vec::from_iter(outcomes.into_values().filter_map(Result::err).filter(has_failed));
    failed.iter().for_each(|error| warn!("error: {error}"));
    if failed.is_empty() && unknown.is_empty() { Ok(()) } else { Err(Error::Reported) }
}

impl Tool for LeaderElection {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let named = self.topic.zip(self.partition).map(|(topic, index)| [TopicPartition { topic, index }].into());
        let listed = self.path_to_json_file.as_deref().map(read_partitions).transpose()?;
        elect(&self.cluster.connect(call, host).await?, self.election_type, named.or(listed)).await
    }
}

async fn elect(client: &Client, kind: Kind, partitions: Option<Partitions>) -> Result {
    let (election, name) = match kind {
        Kind::Preferred => (Election::Preferred, "PREFERRED"),
        Kind::Unclean => (Election::Unclean, "UNCLEAN"),
    };
    let (mut elected, mut needless, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (partition, outcome) in client.elect_leaders(election, partitions.as_ref()).await? {
        match outcome {
            Ok(()) => elected.push(partition),
            Err(error) if has_failed(&error) => failed.push((partition, error)),
            Err(_) => needless.push(partition),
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
