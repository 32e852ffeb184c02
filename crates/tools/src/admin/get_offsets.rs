//! `kafka-get-offsets`, once known only as `GetOffsetShell`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use kampa_client::{Isolation, Position, TopicPartition};
use kampa_host::Host;
use kampa_protocol::Timestamp;
use regex::Regex;
use serde_json::{Value, json};

use super::{AdminOptions, say_json, topic_pattern};
use crate::{Call, Error, Result, Tool, failure, misuse, say, warn};

const EVERY_INDEX: Range<i32> = 0..i32::MAX;

/// Print the offset that each partition has at some point.
#[derive(clap::Args)]
pub(crate) struct GetOffsets {
    /// A regular expression for the topics [default: all]
    #[arg(long)]
    topic: Option<String>,
    /// The partitions' numbers, with commas between them [default: all]
    #[arg(long, value_name = "LIST")]
    partitions: Option<String>,
    /// Patterns and ranges whose ends are exclusive, as in orders:0-3,logs.*:5-,:0
    #[arg(long, value_name = "LIST", conflicts_with_all = ["topic", "partitions"])]
    topic_partitions: Option<String>,
    /// Milliseconds since 1970, or latest (-1), earliest (-2), max-timestamp (-3) or earliest-local (-4)
    #[arg(long, default_value = "latest", value_parser = position)]
    time: Position,
    /// Leave out the brokers' own topics
    #[arg(long)]
    exclude_internal_topics: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: AdminOptions,
    /// The older name of --bootstrap-server
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["bootstrap_server", "zookeeper"])]
    broker_list: Option<String>,
    // Brokers have given one offset for a partition, at once, since 0.10.1.
    #[arg(long, hide = true)]
    offsets: Option<u32>,
    #[arg(long, hide = true)]
    max_wait_ms: Option<u32>,
}

/// Some partitions of some topics.
struct Selector {
    topics: Option<Regex>,
    indexes: Vec<Range<i32>>,
}

impl Tool for GetOffsets {
    async fn run(mut self, call: &Call, host: Arc<dyn Host>) -> Result {
        let selectors = self.selectors()?;
        self.cluster.bootstrap_server = self.cluster.bootstrap_server.or_else(|| self.broker_list.clone());
        let client = self.cluster.connect(call, host).await?;
        let mut cluster = client.describe_cluster(None).await?;
        cluster.topics.retain(|_, topic| !(self.exclude_internal_topics && topic.is_internal));
        let selected = cluster.partitions().filter(|(it, _)| selectors.iter().any(|selector| selector.matches(it)));
        let (led, leaderless): (Vec<_>, Vec<_>) = selected.partition(|(_, state)| state.leader.is_some());
        if led.is_empty() && leaderless.is_empty() {
            return Err(failure!("Could not match any topic-partitions with the specified filters"));
        }
        let led = BTreeSet::from_iter(led.into_iter().map(|(partition, _)| partition));
        let offsets = client.offsets_at(&led, self.time, Isolation::default()).await?;
        if self.json {
            let row = |it: &TopicPartition| json!({"topic": it.topic, "partition": it.index, "offset": offsets.get(it).map(|offset| offset.0)});
            say_json(Value::from_iter(led.iter().map(row)))?;
        } else {
            for partition @ TopicPartition { topic, index } in &led {
                match offsets.get(partition) {
                    Some(offset) => say!("{topic}:{index}:{offset}")?,
                    None if self.broker_list.is_some() => say!("{topic}:{index}:")?,
                    None => {}
                }
            }
        }
        leaderless
            .iter()
            .for_each(|(partition, _)| warn!("error: {partition} has no leader; start one of its brokers"));
        if leaderless.is_empty() { Ok(()) } else { Err(Error::Reported) }
    }
}

impl GetOffsets {
    fn selectors(&self) -> Result<Vec<Selector>> {
        let Some(list) = &self.topic_partitions else {
            let indexes = self.partitions.as_deref().unwrap_or_default().split(',');
            return Ok(vec![Selector::parse(self.topic.as_deref().unwrap_or_default(), indexes)?]);
        };
        let selector = |item: &str| {
            let (topics, indexes) = item.split_once(':').unwrap_or((item, ""));
            Selector::parse(topics, [indexes])
        };
        list.split(',').map(selector).collect()
    }
}

impl Selector {
    /// Whatever is empty stands for all.
    fn parse<'a>(topics: &str, indexes: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let bound = |text: &str, open: i32| if text.is_empty() { Some(open) } else { text.parse().ok() };
        let range = |text: &str| match text.split_once('-') {
            Some((start, end)) => Some(bound(start, EVERY_INDEX.start)?..bound(end, EVERY_INDEX.end)?),
            None if text.is_empty() => Some(EVERY_INDEX),
            None => text.parse().ok().map(|index: i32| index..index.saturating_add(1)),
        };
        let checked =
            |text: &str| range(text.trim()).ok_or_else(|| misuse!("{text:?} is no partition's number, nor a range"));
        Ok(Self {
            topics: (!topics.is_empty()).then(|| topic_pattern(topics)).transpose()?,
            indexes: indexes.into_iter().map(checked).collect::<Result<_>>()?,
        })
    }

    fn matches(&self, partition: &TopicPartition) -> bool {
        self.topics.as_ref().is_none_or(|pattern| pattern.is_match(&partition.topic))
            && self.indexes.iter().any(|range| range.contains(&partition.index))
    }
}

fn position(text: &str) -> Result<Position, &'static str> {
    let time = match text {
        "latest" | "-1" => return Ok(Position::Latest),
        "earliest" | "-2" => return Ok(Position::Earliest),
        "max-timestamp" => -3,
        "earliest-local" => -4,
        "latest-tiered" => -5,
        "earliest-pending-upload" => -6,
        _ => text.parse().ok().filter(|&time| time >= -6).ok_or("give milliseconds since 1970, latest or earliest")?,
    };
    Ok(Position::Time(Timestamp(time)))
}
