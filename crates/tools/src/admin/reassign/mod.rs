//! `kafka-reassign-partitions`.

mod folders;
mod plan;
mod proposal;
mod throttle;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::ArgGroup;
use kampa_client::admin::{Cluster, Outcomes, Reassignment};
use kampa_client::{Client, TopicPartition};
use kampa_host::Host;
use kampa_protocol::{BrokerId, Str};
use serde_json::{Value, json};

use self::folders::{Progress, Whereabouts};
use self::plan::Plan;
use super::{AdminOptions, bracketed, broker_id, exceptions, joined, json_file, numbers, on_standard_output, say_json};
use crate::{Call, Era, Error, Result, Tool, failure, progress_bar, say};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Move partitions between brokers, and between one broker's log directories.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
pub(crate) struct Reassign {
    /// Print the present assignment of some topics, and propose one on other brokers
    #[arg(long, group = "action", requires = "topics_to_move_json_file", requires = "broker_list")]
    generate: bool,
    /// Start the moves in the reassignment file
    #[arg(long, group = "action", requires = "reassignment_json_file")]
    execute: bool,
    /// Say how far they have come, and once all are done remove the throttles
    #[arg(long, group = "action", requires = "reassignment_json_file")]
    verify: bool,
    /// Take them back
    #[arg(long, group = "action", requires = "reassignment_json_file")]
    cancel: bool,
    /// List every move that is under way
    #[arg(long, group = "action")]
    list: bool,
    /// As in {"topics":[{"topic":"orders"}]}
    #[arg(long, value_name = "FILE")]
    topics_to_move_json_file: Option<PathBuf>,
    /// The ids of the brokers to spread those over, with commas between them
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = broker_id)]
    broker_list: Vec<BrokerId>,
    /// Spread them with no regard to racks
    #[arg(long)]
    disable_rack_aware: bool,
    /// As in {"partitions":[{"topic":"orders","partition":0,"replicas":[1,2]}]}
    #[arg(long, value_name = "FILE")]
    reassignment_json_file: Option<PathBuf>,
    /// Limit each broker's copying to this many bytes a second
    #[arg(long, value_name = "RATE", value_parser = clap::value_parser!(u64).range(1..))]
    throttle: Option<u64>,
    /// Limit each broker's copying between its own log directories to this many bytes a second
    #[arg(long, value_name = "RATE", value_parser = clap::value_parser!(u64).range(1..))]
    replica_alter_log_dirs_throttle: Option<u64>,
    /// Execute although other moves are under way, or to change the throttle
    #[arg(long)]
    additional: bool,
    /// Refuse a move that changes a partition's count of replicas
    #[arg(long)]
    disallow_replication_factor_change: bool,
    /// Leave the throttles in place after --verify or --cancel
    #[arg(long)]
    preserve_throttles: bool,
    /// With --execute or --verify, wait until the moves are done, and verify them
    #[arg(long, conflicts_with_all = ["generate", "cancel", "list"])]
    wait: bool,
    /// How long a replica may take to reach its broker, before it can be given its log directory
    #[arg(long, value_name = "MS", default_value_t = 10_000)]
    timeout: u64,
    /// List as JSON
    #[arg(long, conflicts_with_all = ["generate", "execute", "verify", "cancel"])]
    json: bool,
    #[command(flatten)]
    cluster: AdminOptions,
}

#[derive(serde::Deserialize)]
struct TopicsToMove {
    topics: Vec<TopicToMove>,
}

#[derive(serde::Deserialize)]
struct TopicToMove {
    topic: Str,
}

impl Tool for Reassign {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let client = self.cluster.connect(call, host).await?;
        let prefix = if self.is_old() { "Partitions reassignment failed due to " } else { "Error: " };
        on_standard_output(prefix, self.act(&client).await)
    }
}

impl Reassign {
    fn is_old(&self) -> bool {
        self.cluster.era() == Era::ZooKeeper
    }

    async fn act(&self, client: &Client) -> Result {
        match (self, &self.topics_to_move_json_file, &self.reassignment_json_file) {
            (Self { generate: true, .. }, Some(file), _) => {
                let TopicsToMove { topics } = json_file::read(file, r#"{"topics":[{"topic":"orders"}]}"#)?;
                self.generate(client, topics.into_iter().map(|it| it.topic).collect()).await
            }
            (Self { execute: true, .. }, _, Some(file)) => self.execute(client, &Plan::read(file)?).await,
            (Self { verify: true, .. }, _, Some(file)) => self.verify(client, &Plan::read(file)?).await,
            (Self { cancel: true, .. }, _, Some(file)) => self.cancel(client, &Plan::read(file)?).await,
            _ => self.list(&client.reassignments().await?),
        }
    }

    async fn generate(&self, client: &Client, topics: BTreeSet<Str>) -> Result {
        let cluster = client.describe_cluster(Some(&Vec::from_iter(topics.iter().cloned()))).await?;
        if let Some(topic) = topics.iter().find(|&topic| !cluster.topics.contains_key(topic)) {
            return Err(failure!("Topic {topic} not found."));
        }
        let rack = |id| cluster.brokers.get(&id).and_then(|it| it.rack.clone()).filter(|_| !self.disable_rack_aware);
        let proposed = proposal::spread(&cluster, &self.broker_list.iter().map(|&id| (id, rack(id))).collect())?;
        let current = self.current(client, &cluster, &proposed).await?;
        say!("Current partition replica assignment\n{current}\n")?;
        say!("Proposed partition reassignment configuration\n{}", proposed.to_json(!self.is_old()))
    }

    /// Where the partitions of `plan` are now, as a reassignment file. Kafka 0.11 listed their whole topics.
    async fn current(&self, client: &Client, cluster: &Cluster, plan: &Plan) -> Result<Value> {
        let partitions = match self.is_old() {
            true => Vec::from_iter(cluster.partitions().map(|(partition, _)| partition)),
            false => plan.targets().map(|(partition, _)| partition.clone()).collect(),
        };
        Ok(Plan::current(client, cluster, &partitions).await?.to_json(!self.is_old()))
    }

    async fn execute(&self, client: &Client, plan: &Plan) -> Result {
        let moves = client.reassignments().await?;
        let cluster = client.describe_cluster(Some(&plan.topics())).await?;
        self.check(&cluster, plan)?;
        if !moves.is_empty() && !self.additional {
            if !self.is_old() {
                return Err(failure!(
                    "Cannot execute because there is an existing partition assignment. Add --additional."
                ));
            }
            // Before there was --additional, running the same plan again was the way to change its throttle.
            say!("There is an existing assignment running.")?;
            let is_under_way = plan.targets().any(|(partition, _)| moves.contains_key(partition));
            let rate = self.throttle.filter(|_| is_under_way);
            let rate = rate.ok_or_else(|| failure!("other moves; wait for their end, or add --additional"))?;
            return self.set_throttle(client, &cluster, &moves, &Plan::default(), rate).await;
        }
        say!("Current partition replica assignment\n\n{}\n", self.current(client, &cluster, plan).await?)?;
        say!("Save this to use as the --reassignment-json-file option during rollback")?;
        if self.throttle.or(self.replica_alter_log_dirs_throttle).is_some() {
            let (verify, more) = match self.is_old() {
                true => {
                    ("Verify", " You can also alter the throttle by rerunning the Execute command passing a new value.")
                }
                false => ("--verify", ""),
            };
            say!(
                "Warning: You must run {verify} periodically, until the reassignment completes, \
                 to ensure the throttle is removed.{more}"
            )?;
        }
        if let Some(rate) = self.throttle {
            self.set_throttle(client, &cluster, &moves, plan, rate).await?;
        }
        if let Some(rate) = self.replica_alter_log_dirs_throttle {
            throttle::set_between_folders(client, folders::brokers(&plan.folders), rate).await?;
            say!("The replica-alter-dir throttle limit was set to {rate} B/s")?;
        }
        let targets =
            plan.targets().map(|(partition, replicas)| (partition.clone(), Some(replicas.to_vec()))).collect();
        all_succeeded(
            "reassigning partition(s)",
            &client.reassign(&targets, !self.disallow_replication_factor_change).await?,
        )?;
        match self.is_old() {
            true => say!("Successfully started reassignment of partitions.")?,
            false => say!("Successfully started partition {}", counted("reassignment", " for ", targets.keys()))?,
        }
        folders::start(client, plan.folders.clone(), Duration::from_millis(self.timeout)).await?;
        if self.wait { self.verify(client, plan).await } else { Ok(()) }
    }

    /// Refuses a plan with a broker that is not live. Kafka 0.11 named the partitions that do not exist before that.
    fn check(&self, cluster: &Cluster, plan: &Plan) -> Result {
        let partitions = plan.targets().map(|(partition, _)| partition);
        let partitions = Vec::from_iter(partitions.filter(|it| cluster.partition(it).is_none()));
        let brokers = BTreeSet::from_iter(plan.brokers().filter(|id| !cluster.brokers.contains_key(id)));
        Err(match (partitions.first(), brokers.first(), self.is_old()) {
            (None, None, true) | (_, None, false) => return Ok(()),
            (Some(_), _, true) => failure!(
                "The proposed assignment contains non-existent partitions: List({})",
                joined(partitions.into_iter().map(bracketed), ", ")
            ),
            (_, _, true) => {
                failure!("The proposed assignment contains non-existent brokerIDs: {}", joined(brokers, ","))
            }
            (_, Some(id), false) => failure!("Unknown broker id {id}"),
        })
    }

    async fn set_throttle(
        &self,
        client: &Client,
        cluster: &Cluster,
        moves: &BTreeMap<TopicPartition, Reassignment>,
        plan: &Plan,
        rate: u64,
    ) -> Result {
        throttle::set(client, cluster, moves, plan, rate).await?;
        say!("The {}throttle limit was set to {rate} B/s", if self.is_old() { "" } else { "inter-broker " })
    }

    async fn verify(&self, client: &Client, plan: &Plan) -> Result {
        let moves = if self.wait { await_end(client, plan).await? } else { client.reassignments().await? };
        let (cluster, mut outcome) = (client.describe_cluster(Some(&plan.topics())).await?, Ok(()));
        say!("Status of partition reassignment:{}", if self.is_old() { " " } else { "" })?;
        for (partition, wanted) in plan.targets() {
            let replicas = cluster.partition(partition).map_or(&[][..], |state| &state.replicas);
            let name = if self.is_old() { bracketed(partition) } else { partition.to_string() };
            let is_moving = moves.contains_key(partition);
            if !is_moving && replicas != wanted {
                outcome = Err(Error::Reported);
            }
            match (is_moving, replicas == wanted, self.is_old()) {
                (true, _, true) => say!("Reassignment of partition {name} is still in progress")?,
                (true, _, false) => say!("Reassignment of partition {name} is still in progress.")?,
                (_, true, true) => say!("Reassignment of partition {name} completed successfully")?,
                (_, true, false) => say!("Reassignment of partition {name} is completed.")?,
                (_, false, true) => say!(
                    "ERROR: Assigned replicas ({}) don't match the list of replicas for reassignment ({}) for \
                     partition {name}\nReassignment of partition {name} failed",
                    joined(replicas, ","),
                    joined(wanted, ","),
                )?,
                (_, false, false) => say!(
                    "There is no active reassignment of partition {name}, but replica set is {} rather than {}.",
                    joined(replicas, ","),
                    joined(wanted, ","),
                )?,
            }
        }
        let (progress, lines) = Whereabouts::of(client, &cluster, &plan.folders).await?.judge(&plan.folders);
        if !self.is_old() || !lines.is_empty() {
            say!("{}", lines.join("\n"))?;
        }
        if progress.contains(&Progress::Stopped) {
            outcome = Err(Error::Reported);
        }
        // Others' moves need the brokers' throttles too.
        if moves.is_empty() && !progress.contains(&Progress::Pending) {
            self.clear_throttles(client, &cluster).await?;
        }
        outcome
    }

    async fn cancel(&self, client: &Client, plan: &Plan) -> Result {
        let moves = client.reassignments().await?;
        let active = plan.targets().filter(|(partition, _)| moves.contains_key(partition));
        let targets = BTreeMap::from_iter(active.map(|(partition, _)| (partition.clone(), None)));
        if targets.is_empty() {
            say!("None of the specified partition reassignments are active.")?;
        } else {
            all_succeeded("cancelling partition reassignment(s)", &client.reassign(&targets, true).await?)?;
            say!("Successfully cancelled partition {}", counted("reassignment", " for: ", targets.keys()))?;
        }
        let cluster = client.describe_cluster(Some(&plan.topics())).await?;
        let origins = Whereabouts::of(client, &cluster, &plan.folders).await?.origins(&plan.folders);
        if origins.is_empty() {
            say!("None of the specified partition moves are active.")?;
        }
        folders::start(client, origins, Duration::from_millis(self.timeout)).await?;
        self.clear_throttles(client, &cluster).await
    }

    async fn clear_throttles(&self, client: &Client, cluster: &Cluster) -> Result {
        if self.preserve_throttles {
            return Ok(());
        }
        match (throttle::clear(client, cluster).await?, self.is_old()) {
            (true, true) => say!("Throttle was removed."),
            (false, true) => Ok(()),
            (_, false) => say!(
                "Clearing broker-level throttles on {}\nClearing topic-level throttles on {}",
                counted("broker", " ", cluster.brokers.keys()),
                counted("topic", " ", cluster.topics.keys()),
            ),
        }
    }

    fn list(&self, moves: &BTreeMap<TopicPartition, Reassignment>) -> Result {
        if self.json {
            return say_json(Value::from_iter(moves.iter().map(|(partition, it)| {
                let [replicas, adding, removing] = [&it.replicas, &it.adding, &it.removing].map(|ids| numbers(ids));
                json!({"topic": partition.topic, "partition": partition.index, "replicas": replicas, "adding": adding, "removing": removing})
            })));
        }
        say!(
            "{}",
            if moves.is_empty() { "No partition reassignments found." } else { "Current partition reassignments:" }
        )?;
        moves.iter().try_for_each(|(partition, Reassignment { replicas, adding, removing })| {
            let lists = [("replicas", replicas), ("adding", adding), ("removing", removing)].into_iter();
            let lists =
                lists.filter(|(_, ids)| !ids.is_empty()).map(|(label, ids)| format!("{label}: {}.", joined(ids, ",")));
            say!("{partition}: {}", joined(lists, " "))
        })
    }
}

/// Returns the moves that are still under way when those of `plan` are over.
async fn await_end(client: &Client, plan: &Plan) -> Result<BTreeMap<TopicPartition, Reassignment>> {
    let progress = progress_bar("Moving partitions", plan.targets().len() as u64);
    loop {
        let (moves, cluster) = (client.reassignments().await?, client.describe_cluster(Some(&[])).await?);
        let origins = Whereabouts::of(client, &cluster, &plan.folders).await?.origins(&plan.folders);
        let moving = BTreeSet::from_iter(moves.keys().chain(origins.keys().map(|(_, partition)| partition)));
        let done = plan.targets().filter(|(partition, _)| !moving.contains(partition)).count();
        if done == plan.targets().len() {
            return Ok(moves);
        }
        progress.set_position(done as u64);
        client.host().sleep(POLL_INTERVAL).await;
    }
}

fn all_succeeded(action: &str, outcomes: &Outcomes) -> Result {
    let errors = outcomes.iter().filter_map(|(partition, outcome)| Some((partition, outcome.as_ref().err()?)));
    let lines = joined(errors.map(|(partition, error)| format!("{partition}: {}", exceptions::message(error))), "\n");
    if lines.is_empty() { Ok(()) } else { Err(failure!("Error {action}:\n{lines}")) }
}

/// Such as `broker 1`, or `brokers 1,2`.
fn counted(noun: &str, link: &str, items: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    format!("{noun}{}{link}{}", if items.len() == 1 { "" } else { "s" }, joined(items, ","))
}
