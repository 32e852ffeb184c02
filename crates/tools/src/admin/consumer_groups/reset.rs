//! `kafka-consumer-groups --reset-offsets`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::ArgGroup;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use kampa_client::{Client, Isolation, Offsets, Position, TopicPartition};
use kampa_protocol::{Offset, Str, Timestamp};
use serde_json::{Value, json};

use super::plan_file::{self, PlanFile};
use super::{ConsumerGroups, scope};
use crate::admin::table::Table;
use crate::admin::{joined, say_json};
use crate::{Result, failure, misuse, say, warn};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = ArgGroup::new("destination").conflicts_with_all(["list", "describe", "delete", "delete_offsets"]))]
pub(super) struct Reset {
    /// Reset in every topic where the group has an offset
    #[arg(long, conflicts_with = "topic")]
    all_topics: bool,
    /// Reset to the first record that is kept
    #[arg(long, group = "destination")]
    to_earliest: bool,
    /// Reset to the end
    #[arg(long, group = "destination")]
    to_latest: bool,
    /// Reset to where the group is, or else to the end
    #[arg(long, group = "destination")]
    to_current: bool,
    /// Reset to this offset
    #[arg(long, group = "destination", value_name = "OFFSET")]
    to_offset: Option<i64>,
    /// Move forward by this many, or back if negative
    #[arg(long, group = "destination", value_name = "COUNT")]
    shift_by: Option<i64>,
    /// Reset to a time such as 2025-01-31T12:00:00.000, which is UTC unless it ends in the likes of +08:00
    #[arg(long, group = "destination", value_name = "TIME", value_parser = datetime)]
    to_datetime: Option<Timestamp>,
    /// Reset to this long ago, as in P1DT2H30M
    #[arg(long, group = "destination", value_name = "DURATION", value_parser = duration)]
    by_duration: Option<SignedDuration>,
    /// Reset to the offsets in a CSV file, as --export writes it; --topic picks among its rows
    #[arg(long, group = "destination", value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// Only show the new offsets [default]
    #[arg(long, conflicts_with_all = ["execute", "delete", "delete_offsets"])]
    dry_run: bool,
    /// Commit the new offsets
    #[arg(long)]
    execute: bool,
    /// Show the new offsets as CSV
    #[arg(long)]
    pub(super) export: bool,
}

impl ConsumerGroups {
    pub(super) async fn reset(&self, client: &Client) -> Result {
        let reset = &self.reset;
        let file = reset.from_file.as_deref().map(|path| PlanFile::read(path, self.only_group())).transpose()?;
        if self.topic.is_empty() && !reset.all_topics && file.is_none() {
            return Err(misuse!("--reset-offsets needs --topic or --all-topics"));
        }
        if !reset.execute && !reset.dry_run {
            warn!("WARN: No action will be performed as the --execute option is missing.");
        }
        let groups = self.groups(client).await?;
        for other in file.iter().flat_map(PlanFile::groups).filter(|&id| !groups.contains(id)) {
            warn!("warning: the file's rows for group {other:?} are passed over; add it with --group to reset it too");
        }
        // Every plan is made before any is carried out, so that a mistake in one changes nothing.
        let (mut plans, mut outcome) = (BTreeMap::new(), Ok(()));
        for id in groups {
            let state = client.describe_group(&id).await?.map(|group| group.state).filter(|state| state != "Empty");
            let listed = file.as_ref().map(|file| file.offsets_of(&id));
            let mistake = match (state, listed) {
                (Some(state), _) => {
                    format!(
                        "Assignments can only be reset if the group '{id}' is inactive, but the current state is {state}."
                    )
                }
                (None, Some(None)) => format!("No reset plan for group {id} found"),
                (None, listed) => match self.plan(client, &id, listed.flatten()).await? {
                    plan if !plan.is_empty() => {
                        plans.insert(id, plan);
                        continue;
                    }
                    _ if self.all_groups => continue,
                    _ if file.is_some() => format!("The file has no row for group '{id}' within --topic."),
                    _ => format!("Group '{id}' has no offsets to reset; check its name with --list, or give --topic."),
                },
            };
            self.complain(&mut outcome, &mistake)?;
        }
        if plans.is_empty() && outcome.is_ok() {
            return Err(failure!("no group has offsets to reset; --describe --all-groups shows those there are"));
        }
        for (id, offsets) in plans.iter().filter(|_| reset.execute) {
            client.commit(id, offsets).await?;
        }
        self.show(&plans).and(outcome)
    }

    /// The group that a plan's rows need not name.
    fn only_group(&self) -> Option<&Str> {
        self.group.first().filter(|_| self.group.len() == 1)
    }

    /// One group's new offsets. `listed` is its part of `--from-file`.
    async fn plan(&self, client: &Client, id: &Str, listed: Option<&Offsets>) -> Result<Offsets> {
        let current = client.committed(id, None).await?;
        let partitions = self.partitions(client, listed, &current).await?;
        let at = async |position| client.offsets_at(&partitions, position, Isolation::default()).await;
        let (earliest, latest) = tokio::try_join!(at(Position::Earliest), at(Position::Latest))?;
        let ago = |age: SignedDuration| client.host().unix_millis().saturating_sub(age.as_secs().saturating_mul(1000));
        let time = self.reset.to_datetime.or(self.reset.by_duration.map(|age| Timestamp(ago(age).max(0))));
        let at_time = match time {
            Some(time) => at(Position::Time(time)).await?,
            None => Offsets::new(),
        };

        let mut plan = Offsets::new();
        for partition @ TopicPartition { topic, index } in &partitions {
            let (Some(&first), Some(&end)) = (earliest.get(partition), latest.get(partition)) else {
                return Err(failure!("the leader of {partition} has not said where its log starts and ends"));
            };
            let within_log = |wanted: Offset| {
                let allowed = wanted.min(end).max(first);
                if allowed != wanted {
                    warn!("WARN: {partition} has offsets {first} to {end}, so {wanted} becomes {allowed}.");
                }
                allowed
            };
            let offset = match self.reset {
                Reset { to_earliest: true, .. } => first,
                Reset { to_latest: true, .. } => end,
                Reset { to_current: true, .. } => current.get(partition).copied().unwrap_or(end),
                Reset { to_offset: Some(offset), .. } => within_log(Offset(offset)),
                Reset { shift_by: Some(count), .. } => {
                    let from = current.get(partition).ok_or_else(|| {
                        misuse!(
                            "Cannot shift offset for partition {partition} since there is no current committed offset"
                        )
                    })?;
                    within_log(Offset(from.0.saturating_add(count)))
                }
                _ => match listed.unwrap_or(&at_time).get(partition) {
                    Some(&offset) => within_log(offset),
                    None if self.json || self.reset.export => end,
                    None => {
                        say!(
                            "\nWarn: Partition {index} from topic {topic} is empty. Falling back to latest known offset."
                        )?;
                        end
                    }
                },
            };
            plan.insert(partition.clone(), offset);
        }
        Ok(plan)
    }

    /// The partitions to reset, each of which exists and has a leader.
    async fn partitions(
        &self,
        client: &Client,
        listed: Option<&Offsets>,
        current: &Offsets,
    ) -> Result<BTreeSet<TopicPartition>> {
        let known = listed.or(self.reset.all_topics.then_some(current));
        let mut partitions = BTreeSet::from_iter(known.into_iter().flat_map(Offsets::keys).cloned());
        let topics = partitions.iter().map(|it| &it.topic).chain(self.topic.iter().map(|it| &it.topic));
        let cluster = scope::with_topics(client, topics).await?;
        let mut named = BTreeSet::new();
        for scope in &self.topic {
            let unknown = || failure!("there is no topic {}; `kafka-topics --list` shows those there are", scope.topic);
            named.extend(scope.partitions(&cluster).ok_or_else(unknown)?);
        }
        if known.is_none() {
            partitions = named;
        } else if !self.topic.is_empty() {
            partitions.retain(|it| named.contains(it));
        }
        let missing = joined(partitions.iter().filter(|it| cluster.partition(it).is_none()), ",");
        let is_leaderless = |it: &&TopicPartition| cluster.partition(it).is_some_and(|state| state.leader.is_none());
        let leaderless = joined(partitions.iter().filter(is_leaderless), ",");
        match (missing.is_empty(), leaderless.is_empty()) {
            (false, _) => Err(failure!("The partitions \"{missing}\" do not exist")),
            (_, false) => Err(failure!("The partitions \"{leaderless}\" have no leader")),
            _ => Ok(partitions),
        }
    }

    fn show(&self, plans: &BTreeMap<Str, Offsets>) -> Result {
        let entries =
            plans.iter().flat_map(|(id, plan)| plan.iter().map(move |(partition, &offset)| (id, partition, offset)));
        if self.reset.export {
            let names_groups = self.only_group().is_none();
            let lines = entries.map(|(id, it, offset)| plan_file::line(names_groups.then_some(id), it, offset));
            return say!("{}", String::from_iter(lines));
        }
        let rows = entries.map(
            |(id, it, offset)| json!({"group": id, "topic": it.topic, "partition": it.index, "new_offset": offset.0}),
        );
        match self {
            Self { json: true, .. } => say_json(Value::from_iter(rows)),
            _ if self.is_old() => {
                say!("\n{}", Table::new([("TOPIC", 30), ("PARTITION", 10), ("NEW-OFFSET", 15)], rows))
            }
            _ => say!("\n{}", Table::new([("GROUP", 15), ("TOPIC", 15), ("PARTITION", 10), ("NEW-OFFSET", 0)], rows)),
        }
    }
}

fn datetime(text: &str) -> Result<Timestamp, &'static str> {
    let instant = text.parse().or_else(|_| format!("{text}Z").parse::<jiff::Timestamp>());
    let instant = instant.map_err(|_| "write the likes of 2025-01-31T12:00:00.000")?;
    // Negative times are ListOffsets' names for the ends of a log.
    Ok(Timestamp(instant.as_millisecond().max(0)))
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let exact = text.parse().and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    exact.map_err(|_| "write days, hours, minutes and seconds, as in P1DT2H30M15S or PT10M")
}
