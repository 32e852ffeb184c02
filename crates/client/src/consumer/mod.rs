//! Reading records, alone or in a group.
//!
//! A task fetches ahead and keeps the membership alive, and the caller takes [`Event`]s at its own pace. Only what the
//! caller has [marked](Consumer::mark) is ever committed. Lost brokers are waited out, with a warning in the log.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//! use kampa_client::consumer::{Consumer, ConsumerConfig, Event, GroupConfig, Subscription};
//!
//! # async fn run(client: kampa_client::Client) -> Result<(), kampa_client::ClientError> {
//! let doors = Subscription::Topics(vec!["doors".into()]);
//! let mut consumer = Consumer::subscribe(client, ConsumerConfig::default(), GroupConfig::new("guards"), doors);
//! let mut scratch = Default::default();
//! loop {
//!     if let Event::Records(fetched) = consumer.next().await? {
//!         fetched.visit(&mut scratch, |_, record| ControlFlow::<()>::Continue(println!("{:?}", record.value)))?;
//!         consumer.mark(&fetched.partition, fetched.next);
//!     }
//! }
//! # }
//! ```

mod assignor;
mod fetched;
mod fetcher;
mod group;
mod member;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kampa_host::TaskGroup;
use kampa_protocol::{BrokerId, Offset, Str};
use tokio::sync::{mpsc, oneshot};

pub use self::assignor::Assignor;
pub use self::fetched::Fetched;
use self::fetcher::Fetcher;
use self::member::Member;
pub use self::record::Record;
use crate::{Client, ClientError, Isolation, Position, TopicPartition};

/// How many partitions' records may wait for the caller, beside those of the response in hand.
const PREFETCHED: usize = 2;

/// How a [`Consumer`] fetches.
#[derive(Clone, Debug)]
pub struct ConsumerConfig {
    /// Where to start in a partition that has no offset, or no longer holds it. `None` makes that an error.
    pub reset: Option<Position>,
    /// Whether open and aborted transactions are read.
    pub isolation: Isolation,
    /// Whether brokers may create a topic that is asked for.
    pub create_topics: bool,
    /// Whether [`Subscription::Matching`] passes over the brokers' own topics.
    pub hide_internal: bool,
    /// How much a broker waits for before it answers.
    pub min_bytes: i32,
    /// How long it waits for that.
    pub max_wait: Duration,
    /// About the most that one answer holds.
    pub max_bytes: i32,
    /// About the most that it holds of one partition.
    pub partition_max_bytes: i32,
    /// The broker to take records from, to look into its replica, in place of each partition's leader.
    pub replica: Option<BrokerId>,
}

impl Default for ConsumerConfig {
    fn default() -> Self {
        Self {
            reset: Some(Position::Latest),
            isolation: Isolation::ReadUncommitted,
            create_topics: true,
            hide_internal: true,
            min_bytes: 1,
            max_wait: Duration::from_millis(500),
            max_bytes: 50 << 20,
            partition_max_bytes: 1 << 20,
            replica: None,
        }
    }
}

/// How a [`Consumer`] takes part in a classic group, whose other members may be any Kafka client.
#[derive(Clone, Debug)]
pub struct GroupConfig {
    /// The group's name.
    pub id: Str,
    /// Makes this a static member, whose partitions wait for it through a restart.
    pub instance_id: Option<Str>,
    /// The ways to share out partitions that this member accepts, the best first.
    pub assignors: Vec<Assignor>,
    /// How often marks are committed. Unless this is `None`, they also are when partitions are given up.
    pub auto_commit: Option<Duration>,
    /// How long a silence removes this member.
    pub session_timeout: Duration,
    /// How long the group waits for it to give up its partitions.
    pub rebalance_timeout: Duration,
    /// How often it asks whether it must.
    pub heartbeat_interval: Duration,
}

impl GroupConfig {
    /// Java's defaults, but with quicker heartbeats, and so quicker rebalances.
    pub fn new(id: impl Into<Str>) -> Self {
        Self {
            id: id.into(),
            instance_id: None,
            assignors: vec![Assignor::Range, Assignor::RoundRobin],
            auto_commit: Some(Duration::from_secs(5)),
            session_timeout: Duration::from_secs(45),
            rebalance_timeout: Duration::from_secs(300),
            heartbeat_interval: Duration::from_millis(500),
        }
    }
}

/// The topics that a member wants.
pub enum Subscription {
    /// These.
    Topics(Vec<Str>),
    /// Those whose names pass a test, now or later.
    Matching(Box<dyn Fn(&str) -> bool + Send + Sync>),
}

/// What a consumer has for its caller.
#[derive(Debug)]
pub enum Event {
    /// The next records of one partition. There are none when only the position has changed.
    Records(Fetched),
    /// The group has given this member these partitions.
    Assigned(BTreeSet<TopicPartition>),
    /// The member gives these up at the next call to [`Consumer::next`], so this is the last chance to mark them.
    Revoked(BTreeSet<TopicPartition>),
}

/// An event, with a sender to drop once the caller has dealt with it.
type Notice = (Result<Event, ClientError>, Option<oneshot::Sender<Infallible>>);

/// Reads partitions from their leaders. Dropping it without [`close`](Self::close) leaves its group waiting.
pub struct Consumer {
    client: Client,
    notices: mpsc::Receiver<Notice>,
    receipt: Option<oneshot::Sender<Infallible>>,
    member: Option<Arc<Member>>,
    tasks: TaskGroup,
}

impl Consumer {
    /// Reads the given partitions, each from its offset or else from [`ConsumerConfig::reset`], in no group.
    pub fn assign(client: Client, config: ConsumerConfig, starts: BTreeMap<TopicPartition, Option<Offset>>) -> Self {
        Self::start(client, config, None, |fetcher| async move { fetcher.run(starts).await })
    }

    /// Joins a group, and reads the partitions that it hands out, from its committed offsets.
    pub fn subscribe(client: Client, config: ConsumerConfig, group: GroupConfig, topics: Subscription) -> Self {
        let member = Arc::new(Member::new(client.clone(), group));
        Self::start(client, config, Some(member.clone()), |fetcher| group::run(member, fetcher, topics))
    }

    fn start<F>(
        client: Client,
        config: ConsumerConfig,
        member: Option<Arc<Member>>,
        run: impl FnOnce(Fetcher) -> F,
    ) -> Self
    where
        F: Future<Output = Result<Infallible, ClientError>> + Send + 'static,
    {
        let (sender, notices) = mpsc::channel(PREFETCHED);
        let running = run(Fetcher { client: client.clone(), config, notices: sender.clone() });
        let tasks = TaskGroup::new(client.host().clone());
        tasks.spawn(async move {
            let Err(error) = running.await;
            let _ = sender.send((Err(error), None)).await;
        });
        Self { client, notices, receipt: None, member, tasks }
    }

    /// The next event. Dropping the future loses nothing. After an error there are no more, and this waits forever.
    pub async fn next(&mut self) -> Result<Event, ClientError> {
        self.receipt = None;
        let Some((event, receipt)) = self.notices.recv().await else { return std::future::pending().await };
        self.receipt = receipt;
        event
    }

    /// Notes that all of `partition` before `next` has been dealt with.
    pub fn mark(&self, partition: &TopicPartition, next: Offset) {
        if let Some(member) = &self.member {
            member.mark(partition, next);
        }
    }

    /// Commits the marks now.
    pub async fn commit(&self) -> Result<(), ClientError> {
        match &self.member {
            Some(member) => member.commit().await,
            None => Ok(()),
        }
    }

    /// Commits the marks, unless that is [left to the caller](GroupConfig::auto_commit), and leaves the group.
    pub async fn close(self) -> Result<(), ClientError> {
        self.tasks.stop().await;
        let Some(member) = &self.member else { return Ok(()) };
        let committed = member.auto_commit().await;
        member.leave().await;
        committed
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let tasks = self.tasks.clone();
        self.client.host().spawn(Box::pin(async move { tasks.stop().await }));
    }
}
