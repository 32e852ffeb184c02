//! Keeps one request on its way to each leader.
//!
//! A partition that fails loses its leader until the next look at the metadata, and the others carry on meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use kampa_host::BoxFuture;
use kampa_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchResponse, FetchTopic};
use kampa_protocol::messages::metadata::MetadataResponse;
use kampa_protocol::{BrokerId, ErrorCode, Offset, Str};
use tokio::sync::mpsc;

use super::{ConsumerConfig, Event, Fetched, Notice};
use crate::backoff::Backoff;
use crate::meters::millis_of;
use crate::offsets::{leaders, topics_of};
use crate::peer::millis;
use crate::{Client, ClientError, Offsets, Position, Target, TopicPartition, by_topic};

/// The replica id for which a follower served a fetch before Kafka 2.4.
const INSPECTOR: i32 = -2;

/// Since then a follower serves a consumer that names its rack. In this one, no leader sends it elsewhere.
const NO_BROKERS_RACK: Str = Str::new_static("(none)");

pub(super) struct Fetcher {
    pub(super) client: Client,
    pub(super) config: ConsumerConfig,
    pub(super) notices: mpsc::Sender<Notice>,
}

struct Cursor {
    offset: Option<Offset>,
    leader: Option<BrokerId>,
}

type Cursors = BTreeMap<TopicPartition, Cursor>;

enum Answer {
    Leaders(MetadataResponse),
    Starts(Offsets),
    Records(FetchResponse),
}

/// A request on its way: to a leader, or with `None` for the metadata.
type Call<'a> = BoxFuture<'a, (Option<BrokerId>, Result<Answer, ClientError>)>;

impl Fetcher {
    /// Reads on from `starts` until a fault that cannot pass.
    pub(super) async fn run(
        &self,
        starts: BTreeMap<TopicPartition, Option<Offset>>,
    ) -> Result<Infallible, ClientError> {
        let cursor = |(partition, offset)| (partition, Cursor { offset, leader: None });
        let mut cursors: Cursors = starts.into_iter().map(cursor).collect();
        let (mut calls, mut busy) = (FuturesUnordered::new(), BTreeSet::new());
        let (mut backoff, mut looked_at) = (Backoff::default(), None);
        let host = self.client.host();
        for round in 0.. {
            let idle: BTreeSet<_> =
                cursors.values().map(|cursor| cursor.leader).filter(|to| !busy.contains(to)).collect();
            for to in idle {
                busy.insert(to);
                calls.push(match to {
                    Some(leader) => self.ask(leader, &cursors, round)?,
                    None => {
                        if looked_at.is_none_or(|at| host.now() - at > self.client.config().connect_timeout * 2) {
                            backoff = Backoff::default();
                        }
                        let pause = looked_at.replace(host.now()).map(|_| backoff.next());
                        self.look_up(&cursors, pause)
                    }
                });
            }
            let Some((to, answer)) = calls.next().await else { break };
            busy.remove(&to);
            let setback = match answer {
                Ok(Answer::Leaders(metadata)) => learn(&mut cursors, &metadata),
                Ok(Answer::Starts(starts)) => self.place(&mut cursors, starts).await,
                Ok(Answer::Records(response)) if response.error_code == ErrorCode::NONE => {
                    self.deliver(&mut cursors, response).await
                }
                Ok(Answer::Records(response)) => {
                    orphan(&mut cursors, to, ClientError::refused("fetch", response.error_code))
                }
                Err(error) => orphan(&mut cursors, to, error),
            };
            match setback {
                Err(error) if !error.is_retriable() => return Err(error),
                Err(error) if backoff.has_persisted() => self.client.warn(&error),
                _ => {}
            }
        }
        // There is no partition to read.
        std::future::pending().await
    }

    fn look_up(&self, cursors: &Cursors, pause: Option<Duration>) -> Call<'_> {
        let topics = topics_of(cursors.keys());
        Box::pin(async move {
            if let Some(pause) = pause {
                self.client.host().sleep(pause).await;
            }
            (None, self.client.metadata_once(Some(&topics), self.config.create_topics).await.map(Answer::Leaders))
        })
    }

    /// Asks `leader` where to start, if any of its partitions needs that, and otherwise for records.
    fn ask(&self, leader: BrokerId, cursors: &Cursors, round: usize) -> Result<Call<'_>, ClientError> {
        let Self { client, config, .. } = self;
        let share = || cursors.iter().filter(|(_, cursor)| cursor.leader == Some(leader));
        let unplaced: Vec<_> =
            share().filter(|(_, cursor)| cursor.offset.is_none()).map(|(name, _)| name.clone()).collect();
        if let Some(first) = unplaced.first() {
            let position = config.reset.ok_or_else(|| ClientError::NoPosition { partition: first.clone() })?;
            return Ok(self.find_starts(leader, unplaced, position).map(move |answer| (Some(leader), answer)).boxed());
        }
        let wanted = share().map(|(name, cursor)| {
            let (fetch_offset, partition_max_bytes) = (Offset::to_wire(cursor.offset), config.partition_max_bytes);
            (name, FetchPartition { partition: name.index, fetch_offset, partition_max_bytes, ..Default::default() })
        });
        // A broker fills its answer in the order asked, so each partition must come first at times.
        let mut wanted: Vec<_> = wanted.collect();
        let first = round % wanted.len();
        wanted.rotate_left(first);
        let mut request = FetchRequest {
            max_wait_ms: millis(config.max_wait),
            min_bytes: config.min_bytes,
            max_bytes: config.max_bytes,
            isolation_level: config.isolation as i8,
            topics: by_topic(wanted, |topic, partitions| FetchTopic { topic, partitions, ..Default::default() }),
            ..Default::default()
        };
        if config.replica.is_some() {
            (request.replica_id, request.rack_id) = (INSPECTOR, NO_BROKERS_RACK);
        }
        Ok(Box::pin(async move {
            let (source, start) = (Target::Broker(config.replica.unwrap_or(leader)), client.host().now());
            let response = client.call_once(&source, &request, config.max_wait).await.inspect(|response| {
                let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
                client.measure(|meters| {
                    meters.fetched_bytes.add(partitions.map(|data| data.records.len() as f64).sum());
                    meters.fetch_millis.add(millis_of(client.host().now() - start));
                });
            });
            (Some(leader), response.map(Answer::Records))
        }))
    }

    async fn find_starts(
        &self,
        leader: BrokerId,
        partitions: Vec<TopicPartition>,
        position: Position,
    ) -> Result<Answer, ClientError> {
        let (partitions, isolation): (Vec<_>, _) = (partitions.iter().collect(), self.config.isolation);
        // The end stands in for a time after the last record, so it is found first, lest a record slip in between.
        let mut starts = Offsets::new();
        if let Position::Time(_) = position {
            starts = self.client.offsets_from(leader, &partitions, Position::Latest, isolation).await?;
        }
        starts.extend(self.client.offsets_from(leader, &partitions, position, isolation).await?);
        if starts.len() < partitions.len() {
            return Err(ClientError::refused("find where to start", ErrorCode::OFFSET_NOT_AVAILABLE));
        }
        Ok(Answer::Starts(starts))
    }

    async fn place(&self, cursors: &mut Cursors, starts: Offsets) -> Result<(), ClientError> {
        for (partition, offset) in starts {
            if let Some(cursor) = cursors.get_mut(&partition) {
                cursor.offset = Some(offset);
                self.notify(Event::Records(Fetched::nothing(partition, offset))).await;
            }
        }
        Ok(())
    }

    async fn deliver(&self, cursors: &mut Cursors, response: FetchResponse) -> Result<(), ClientError> {
        let mut outcome = Ok(());
        for topic in response.responses {
            for data in topic.partitions {
                let partition = TopicPartition::new(topic.topic.clone(), data.partition_index);
                let Some(cursor) = cursors.get_mut(&partition) else { continue };
                let Some(from) = cursor.offset else { continue };
                match data.error_code {
                    ErrorCode::NONE => {
                        let fetched = Fetched::new(partition, from, data)?;
                        if fetched.next > from {
                            cursor.offset = Some(fetched.next);
                            self.notify(Event::Records(fetched)).await;
                        }
                    }
                    ErrorCode::OFFSET_OUT_OF_RANGE if let Some(position) = self.config.reset => {
                        let place = match position {
                            Position::Earliest => "its first record",
                            Position::Latest => "its end",
                            Position::Time(_) => "the time that was given",
                        };
                        tracing::warn!(
                            "{partition} has no offset {from}, so reading goes on from {place}, as auto.offset.reset \
                             says; kafka-get-offsets shows the offsets that it has"
                        );
                        cursor.offset = None;
                    }
                    code => {
                        cursor.leader = None;
                        outcome = Err(ClientError::refused(format!("read {partition} at offset {from}"), code));
                        if !code.is_retriable() {
                            return outcome;
                        }
                    }
                }
            }
        }
        outcome
    }

    pub(super) async fn notify(&self, event: Event) {
        // Nobody listens once the consumer has been dropped, and then this task is about to be.
        let _ = self.notices.send((Ok(event), None)).await;
    }
}

/// Gives leaders to the partitions that have none, and names one that is still without.
fn learn(cursors: &mut Cursors, metadata: &MetadataResponse) -> Result<(), ClientError> {
    let leaders = leaders(metadata);
    for (partition, cursor) in &mut *cursors {
        cursor.leader = cursor.leader.or(leaders.get(partition).copied().flatten());
    }
    let Some((partition, _)) = cursors.iter().find(|(_, cursor)| cursor.leader.is_none()) else { return Ok(()) };
    let topic = metadata.topics.iter().find(|topic| topic.name.as_ref() == Some(&partition.topic));
    let code = match topic.map(|topic| topic.error_code) {
        Some(code) if code.is_error() => code,
        _ if leaders.contains_key(partition) => ErrorCode::LEADER_NOT_AVAILABLE,
        _ => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    };
    Err(ClientError::refused(format!("read {partition}"), code))
}

fn orphan(cursors: &mut Cursors, leader: Option<BrokerId>, error: ClientError) -> Result<(), ClientError> {
    cursors.values_mut().filter(|cursor| cursor.leader == leader).for_each(|cursor| cursor.leader = None);
    Err(error)
}
