//! `kafka-metadata-quorum`.

use std::sync::Arc;

use clap::ArgGroup;
use kampa_client::admin::Quorum;
use kampa_client::{Client, ClientError};
use kampa_config::Settings;
use kampa_host::Host;
use kampa_protocol::messages::add_raft_voter::Listener;
use kampa_protocol::messages::describe_quorum::ReplicaState;
use kampa_protocol::{BrokerId, Uuid};
use serde_json::{Value, json};

use super::table::Table;
use super::{AdminOptions, broker_id, exceptions, joined, say_json};
use crate::{Call, Result, Tool, failure, files, misuse, say, warn};

/// Describe the controllers' quorum, or change who is in it.
#[derive(clap::Args)]
pub(crate) struct MetadataQuorum {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: AdminOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the leader, or how far each node has come
    Describe(Describe),
    /// Give a vote to the running controller whose properties file is --command-config
    AddController {
        /// Only say what would be done
        #[arg(long)]
        dry_run: bool,
    },
    /// Take a controller out of the quorum
    RemoveController {
        /// Its node.id
        #[arg(short = 'i', long, value_name = "ID", value_parser = broker_id)]
        controller_id: BrokerId,
        /// Its DirectoryId in describe --replication
        #[arg(short = 'd', long, value_name = "ID", allow_hyphen_values = true)]
        controller_directory_id: Uuid,
        /// Have Apache Kafka forget it too, as Kampa always does
        #[arg(long)]
        unregister: bool,
        /// Only say what would be done
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("view").required(true))]
struct Describe {
    /// A summary
    #[arg(long, group = "view")]
    status: bool,
    /// A line for each node
    #[arg(long, group = "view")]
    replication: bool,
    /// With --replication, show times as ages
    #[arg(long, conflicts_with = "status")]
    human_readable: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Tool for MetadataQuorum {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let client = self.cluster.connect(call, host).await?;
        match self.action {
            Action::Describe(describe @ Describe { status: true, .. }) => {
                let cluster_id = client.registry(self.cluster.names_controllers(), false).await?.cluster_id;
                describe.status(&cluster_id, &client.describe_quorum().await?)
            }
            Action::Describe(describe) => describe.replication(&client.describe_quorum().await?, &**client.host()),
            Action::AddController { dry_run } => self.add(&client, dry_run).await,
            Action::RemoveController { controller_id: id, controller_directory_id: directory, unregister, dry_run } => {
                if !dry_run {
                    client.remove_voter(id, directory).await.map_err(exceptions::bare)?;
                }
                let verb = if dry_run { "DRY RUN of removing" } else { "Removed" };
                say!("{verb} KRaft controller {id} with directory id {directory}")?;
                if unregister { forget(&client, id, dry_run).await } else { Ok(()) }
            }
        }
    }
}

impl MetadataQuorum {
    async fn add(&self, client: &Client, dry_run: bool) -> Result {
        let file = self.cluster.command_config.as_ref();
        let file = file.ok_or_else(|| misuse!("add-controller needs --command-config with that controller's file"))?;
        let (settings, _) = Settings::load(&files::read_properties(file)?)?;
        let config = &settings.config().broker;
        let meta = config.metadata_log_dir.as_ref().unwrap_or(&config.log_dirs[0]).join("meta.properties");
        let directory = files::read_properties(&meta)?.get("directory.id").and_then(|id| id.trim().parse().ok());
        let directory: Uuid =
            directory.ok_or_else(|| failure!("{meta:?} has no directory.id; start the controller first"))?;
        let listeners = Vec::from_iter(config.listeners.iter().filter(|it| it.is_controller).map(|it| {
            let endpoint = it.advertised.as_ref().unwrap_or(&it.bind);
            let host = endpoint.host_to_dial().into();
            Listener { name: (&it.name).into(), host, port: endpoint.port, ..Default::default() }
        }));
        let endpoints = joined(listeners.iter().map(|it| format!("{}://{}:{}", it.name, it.host, it.port)), ", ");
        let id = BrokerId(config.node_id);
        if !dry_run {
            client.add_voter(id, directory, listeners).await.map_err(exceptions::bare)?;
        }
        let verb = if dry_run { "DRY RUN of adding" } else { "Added" };
        say!("{verb} controller {id} with directory id {directory} and endpoints: {endpoints}")
    }
}

async fn forget(client: &Client, id: BrokerId, dry_run: bool) -> Result {
    if dry_run {
        return say!("DRY RUN of unregistering KRaft controller {id}");
    }
    match client.unregister_controller(id).await {
        Ok(()) => say!("Unregistered KRaft controller {id}"),
        Err(ClientError::Unsupported { .. }) => {
            warn!("warning: --unregister is passed over: Kampa has no need of it, and Kafka has it from 4.4 on");
            Ok(())
        }
        Err(error) => Err(failure!("{error}; try again with `kafka-cluster unregister-controller --id {id}`")),
    }
}

fn leader(Quorum { log, .. }: &Quorum) -> Result<&ReplicaState> {
    let leader = log.current_voters.iter().find(|voter| voter.replica_id == log.leader_id);
    leader.ok_or_else(|| failure!("the quorum has no leader; start a majority of its controllers"))
}

impl Describe {
    fn status(&self, cluster_id: &str, quorum: &Quorum) -> Result {
        let (log, leader) = (&quorum.log, leader(quorum)?);
        let last = log.current_voters.iter().min_by_key(|voter| voter.log_end_offset).unwrap_or(leader);
        let lag_time = match (leader.last_caught_up_timestamp, last.last_caught_up_timestamp) {
            _ if last.replica_id == leader.replica_id => 0,
            (-1, _) | (_, -1) => -1,
            (now, then) => now.saturating_sub(then),
        };
        let members = |replicas: &[ReplicaState]| Value::from_iter(replicas.iter().map(|it| member(quorum, it)));
        let fields = [
            ("ClusterId", json!(cluster_id)),
            ("LeaderId", json!(log.leader_id)),
            ("LeaderEpoch", json!(log.leader_epoch)),
            ("HighWatermark", json!(log.high_watermark)),
            ("MaxFollowerLag", json!(leader.log_end_offset.saturating_sub(last.log_end_offset))),
            ("MaxFollowerLagTimeMs", json!(lag_time)),
            ("CurrentVoters", members(&log.current_voters)),
            ("CurrentObservers", members(&log.observers)),
        ];
        if self.json {
            return say_json(Value::from_iter(fields.map(|(label, value)| (super::table::key(label), value))));
        }
        fields.iter().try_for_each(|(label, value)| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string().replace(',', ", ").replace("\":", "\": "), str::to_owned);
            say!("{:24}{text}", format!("{label}:"))
        })
    }

    fn replication(&self, quorum: &Quorum, host: &dyn Host) -> Result {
        let (log, leader) = (&quorum.log, leader(quorum)?);
        let time = |millis: i64| match self.human_readable && millis >= 0 {
            true => json!(format!("{} ms ago", host.unix_millis() - millis)),
            false => json!(millis),
        };
        let followers =
            log.current_voters.iter().filter(|it| it.replica_id != leader.replica_id).map(|it| (it, "Follower"));
        let nodes =
            [(leader, "Leader")].into_iter().chain(followers).chain(log.observers.iter().map(|it| (it, "Observer")));
        let rows = nodes.map(|(node, status)| {
            json!({
                "node_id": node.replica_id,
                "directory_id": node.replica_directory_id.to_string(),
                "log_end_offset": node.log_end_offset,
                "lag": leader.log_end_offset.saturating_sub(node.log_end_offset),
                "last_fetch_timestamp": time(node.last_fetch_timestamp),
                "last_caught_up_timestamp": time(node.last_caught_up_timestamp),
                "status": status,
            })
        });
        if self.json {
            return say_json(Value::from_iter(rows));
        }
        let headings =
            ["NodeId", "DirectoryId", "LogEndOffset", "Lag", "LastFetchTimestamp", "LastCaughtUpTimestamp", "Status"];
        Table::new(headings.map(|heading| (heading, 1)), rows).lines("\t").iter().try_for_each(|line| say!("{line}\t"))
    }
}

fn member(quorum: &Quorum, replica: &ReplicaState) -> Value {
    let listeners =
        quorum.nodes.iter().filter(|node| node.node_id == replica.replica_id).flat_map(|node| &node.listeners);
    let endpoints = Vec::from_iter(listeners.map(|it| format!("{}://{}:{}", it.name, it.host, it.port)));
    let mut member = json!({"id": replica.replica_id});
    if replica.replica_directory_id != Uuid::ZERO {
        member["directoryId"] = replica.replica_directory_id.to_string().into();
    }
    if !endpoints.is_empty() {
        member["endpoints"] = endpoints.into();
    }
    member
}
