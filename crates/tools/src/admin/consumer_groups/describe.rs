//! `kafka-consumer-groups --describe`.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use kampa_client::admin::{Group, Member};
use kampa_client::{Client, ClientError, Isolation, Offsets, Position, TopicPartition, by_topic};
use kampa_protocol::{BrokerId, LeaderEpoch, Offset, Str};
use serde_json::{Value, json};

use super::{ConsumerGroups, scope};
use crate::admin::table::{Column, Table};
use crate::admin::{joined, say_json};
use crate::{Result, progress_bar, say, warn};

/// How many groups are asked about at once.
const CONCURRENCY: usize = 8;

type Commits = BTreeMap<TopicPartition, (Offset, Option<LeaderEpoch>)>;

struct Described {
    id: Str,
    group: Group,
    commits: Commits,
}

impl ConsumerGroups {
    pub(super) async fn describe(&self, client: &Client) -> Result {
        let (ids, wants_offsets) = (self.groups(client).await?, !self.members && self.state.is_none());
        let progress = progress_bar("Describing groups", ids.len() as u64);
        let look_up = async |id: &Str| {
            let Some(group) = client.describe_group(id).await? else { return Ok(None) };
            let commits = if wants_offsets { client.committed_with_epochs(id, None).await? } else { Commits::new() };
            progress.inc(1);
            Ok::<_, ClientError>(Some(Described { id: id.clone(), group, commits }))
        };
        let found: Vec<_> = stream::iter(&ids).map(look_up).buffered(CONCURRENCY).try_collect().await?;
        let read = found.iter().flatten().filter(|_| wants_offsets).flat_map(Described::partitions);
        let ends = log_ends(client, read.map(|(partition, _)| partition.clone()).collect()).await?;
        drop(progress);

        let (mut outcome, mut all_rows) = (Ok(()), Vec::new());
        for (id, described) in ids.iter().zip(found) {
            let Some(described) = described else {
                self.complain(&mut outcome, &self.not_found(id))?;
                continue;
            };
            let (columns, rows) = match self {
                Self { members: true, .. } => (self.member_columns(&described.group), described.member_rows()),
                Self { state: Some(_), .. } => (self.state_columns(), vec![described.state_row()]),
                _ => (self.offset_columns(), described.offset_rows(&ends)),
            };
            if self.json {
                all_rows.extend(rows);
                continue;
            }
            match described.group.state.as_str() {
                "Stable" => {}
                "Empty" => warn!("\nConsumer group '{id}' has no active members."),
                _ => warn!("\nWarning: Consumer group '{id}' is rebalancing."),
            }
            if !(wants_offsets && rows.is_empty()) {
                say!("\n{}", Table::new(columns, rows))?;
            }
        }
        if self.json { say_json(all_rows).and(outcome) } else { outcome }
    }

    fn not_found(&self, id: &str) -> String {
        match self.is_old() {
            true => format!("The consumer group '{id}' does not exist."),
            false => format!(
                "Executing consumer group command failed due to \
                 org.apache.kafka.common.errors.GroupIdNotFoundException: Group {id} not found."
            ),
        }
    }

    fn if_verbose(&self, columns: &'static [Column]) -> &'static [Column] {
        if self.verbose { columns } else { &[] }
    }

    fn offset_columns(&self) -> Vec<Column> {
        let (partition, offsets) = (("PARTITION", 10), [("CURRENT-OFFSET", 15), ("LOG-END-OFFSET", 15)]);
        if self.is_old() {
            return [&[("TOPIC", 30), partition][..], &offsets, &[("LAG", 10), ("CONSUMER-ID", 50)]].concat();
        }
        let rest = [("LAG", 15), ("CONSUMER-ID", 15), ("HOST", 15), ("CLIENT-ID", 0)];
        [&[("GROUP", 15), ("TOPIC", 15), partition], self.if_verbose(&[("LEADER-EPOCH", 15)]), &offsets, &rest].concat()
    }

    fn member_columns(&self, group: &Group) -> Vec<Column> {
        let is_static = group.members.iter().any(|member| member.instance_id.is_some());
        let instance: &[_] = if is_static { &[("GROUP-INSTANCE-ID", 17)] } else { &[] };
        let verbose = self.if_verbose(&[
            ("CURRENT-EPOCH", 15),
            ("CURRENT-ASSIGNMENT", 20),
            ("TARGET-EPOCH", 15),
            ("TARGET-ASSIGNMENT", 20),
        ]);
        let is_mixed = [false, true].iter().all(|&kind| group.members.iter().any(|it| it.is_upgraded == Some(kind)));
        let upgraded = self.if_verbose(if is_mixed { &[("UPGRADED", 0)] } else { &[] });
        let count = ("#PARTITIONS", if self.verbose { 15 } else { 16 });
        [&[("GROUP", 15), ("CONSUMER-ID", 15)], instance, &[("HOST", 15), ("CLIENT-ID", 15), count], verbose, upgraded]
            .concat()
    }

    fn state_columns(&self) -> Vec<Column> {
        let first = [("GROUP", 15), ("COORDINATOR (ID)", 25), ("ASSIGNMENT-STRATEGY", 20), ("STATE", 20)];
        [&first, self.if_verbose(&[("GROUP-EPOCH", 15), ("TARGET-ASSIGNMENT-EPOCH", 25)]), &[("#MEMBERS", 0)]].concat()
    }
}

/// A partition with no leader is left out.
async fn log_ends(client: &Client, mut partitions: BTreeSet<TopicPartition>) -> Result<Offsets> {
    let cluster = scope::with_topics(client, partitions.iter().map(|partition| &partition.topic)).await?;
    partitions.retain(|partition| cluster.partition(partition).is_some_and(|state| state.leader.is_some()));
    Ok(client.offsets_at(&partitions, Position::Latest, Isolation::default()).await?)
}

impl Described {
    /// Those that are being read, by member, and then those that only have an offset.
    fn partitions(&self) -> impl Iterator<Item = (&TopicPartition, Option<&Member>)> {
        let members = &self.group.members;
        let owned = members.iter().flat_map(|member| member.assignment.iter().map(move |it| (it, Some(member))));
        let unowned = self.commits.keys().filter(|it| members.iter().all(|member| !member.assignment.contains(it)));
        owned.chain(unowned.map(|partition| (partition, None)))
    }

    fn offset_rows(&self, ends: &Offsets) -> Vec<Value> {
        let row = |(partition, member): (&TopicPartition, Option<&Member>)| {
            let (current, epoch) = self.commits.get(partition).copied().unzip();
            let end = ends.get(partition).copied();
            json!({
                "group": self.id,
                "topic": partition.topic,
                "partition": partition.index,
                "leader_epoch": epoch.flatten().map(|epoch| epoch.0),
                "current_offset": current.map(|offset| offset.0),
                "log_end_offset": end.map(|offset| offset.0),
                "lag": end.zip(current).map(|(end, current)| end.0.saturating_sub(current.0)),
                "consumer_id": member.map(|member| &member.id),
                "host": member.map(|member| &member.host),
                "client_id": member.map(|member| &member.client_id),
            })
        };
        self.partitions().map(row).collect()
    }

    fn member_rows(&self) -> Vec<Value> {
        let listed = |partitions: &BTreeSet<TopicPartition>| {
            let indexes = partitions.iter().map(|partition| (partition, partition.index));
            let topics = by_topic(indexes, |topic, indexes| format!("{topic}:{}", joined(indexes, ",")));
            (!topics.is_empty()).then(|| topics.join(";"))
        };
        let row = |member: &Member| {
            json!({
                "group": self.id,
                "consumer_id": member.id,
                "group_instance_id": member.instance_id,
                "host": member.host,
                "client_id": member.client_id,
                "partitions": member.assignment.len(),
                "current_epoch": member.epoch,
                "current_assignment": listed(&member.assignment),
                "target_epoch": self.group.assignment_epoch,
                "target_assignment": listed(&member.target),
                "upgraded": member.is_upgraded,
            })
        };
        self.group.members.iter().map(row).collect()
    }

    fn state_row(&self) -> Value {
        let Group { coordinator, state, assignor, members, epoch, assignment_epoch } = &self.group;
        json!({
            "group": self.id,
            "coordinator_id": format!("{}  ({})", coordinator.address, BrokerId::to_wire(coordinator.broker)),
            "assignment_strategy": (!assignor.is_empty()).then_some(assignor),
            "state": state,
            "group_epoch": epoch,
            "target_assignment_epoch": assignment_epoch,
            "members": members.len(),
        })
    }
}
