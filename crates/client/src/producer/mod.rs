//! Writing records.
//!
//! A record is sent at once if its partition has nothing on the way, and is otherwise batched with those that follow
//! it. So there is no linger to tune. A partition's records are stored in the order that they were sent, and none
//! overtakes one that failed: the first failure stops the producer.
//!
//! ```no_run
//! use kampa_client::producer::{Message, Producer, ProducerConfig};
//!
//! # async fn run(client: kampa_client::Client) -> Result<(), Box<dyn std::error::Error>> {
//! let mut producer = Producer::new(client, ProducerConfig::default());
//! producer.send("doors", Message { key: Some(b"front"), ..Message::of(b"open") }).await?;
//! producer.flush().await?;
//! # Ok(())
//! # }
//! ```

mod outbox;
mod partitioner;
mod queue;
mod router;
mod sender;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

use kampa_host::TaskGroup;
use kampa_protocol::batch::{Compression, Header};
use kampa_protocol::messages::metadata::MetadataResponse;
use kampa_protocol::{ErrorCode, Offset, Str, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use self::outbox::{Outbox, Pushed};
pub use self::partitioner::{Keyless, partition_for_key};
pub use self::transaction::TransactionConfig;
use crate::backoff::Backoff;
use crate::{Client, ClientError, TopicPartition};

/// Who must have a record before it counts as delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Acks {
    /// Nobody: it only has to leave.
    None = 0,
    /// The partition's leader.
    Leader = 1,
    /// Every in-sync replica.
    #[default]
    All = -1,
}

/// How a [`Producer`] batches, and how long it tries.
#[derive(Clone, Debug)]
pub struct ProducerConfig {
    /// Who must have a record before it counts as delivered.
    pub acks: Acks,
    /// Whether brokers drop the duplicates that retries cause. It takes [`Acks::All`].
    pub idempotent: bool,
    /// Whether records are written in transactions. That implies the two settings above.
    pub transactions: Option<TransactionConfig>,
    /// The codec of the batches.
    pub compression: Compression,
    /// Where records without a key go.
    pub keyless: Keyless,
    /// The size at which a batch is closed. One that a broker finds too large is split.
    pub batch_bytes: usize,
    /// The size of the largest record, and roughly that of the largest request.
    pub request_bytes: usize,
    /// How much may await delivery before [`Producer::send`] waits.
    pub buffer_bytes: usize,
    /// How many requests may await one broker's answer. Brokers can spot duplicates among 5 at most.
    pub in_flight: usize,
    /// How often a batch is sent again, after a refusal or the loss of its connection.
    pub retries: u32,
    /// How long a record may take to be delivered.
    pub delivery_timeout: Duration,
    /// How soon new partitions are noticed.
    pub metadata_max_age: Duration,
}

impl Default for ProducerConfig {
    fn default() -> Self {
        Self::with_acks(Acks::All)
    }
}

impl ProducerConfig {
    /// The defaults that suit `acks`.
    pub fn with_acks(acks: Acks) -> Self {
        Self {
            acks,
            idempotent: acks == Acks::All,
            transactions: None,
            compression: Compression::None,
            keyless: Keyless::Sticky,
            // Just under what any broker takes by default. Without answers, a batch that a topic finds too large
            // cannot be split and is lost, so those keep to Java's size.
            batch_bytes: if acks == Acks::None { 16 << 10 } else { 960 << 10 },
            request_bytes: 1 << 20,
            buffer_bytes: 32 << 20,
            in_flight: 5,
            retries: u32::MAX,
            delivery_timeout: Duration::from_secs(120),
            metadata_max_age: Duration::from_secs(300),
        }
    }
}

/// A record to send.
#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a> {
    /// Its key, which picks its partition as Java's producer would.
    pub key: Option<&'a [u8]>,
    /// Its value. A record without one is a tombstone.
    pub value: Option<&'a [u8]>,
    /// Its headers.
    pub headers: &'a [Header<'a>],
    /// Its time, if that is not now.
    pub timestamp: Option<Timestamp>,
}

impl<'a> Message<'a> {
    /// A value with no key.
    pub fn of(value: &'a [u8]) -> Self {
        Self { value: Some(value), ..Self::default() }
    }

    /// At least what it takes in a batch.
    fn size(&self) -> usize {
        const FRAMING: usize = 32;
        let len = |field: Option<&[u8]>| field.map_or(0, <[u8]>::len);
        let headers: usize = self.headers.iter().map(|header| header.key.len() + len(header.value) + 10).sum();
        FRAMING + len(self.key) + len(self.value) + headers
    }
}

/// A batch that has been delivered.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// Where it is.
    pub partition: TopicPartition,
    /// The first record's offset, if the broker gave one.
    pub base_offset: Option<Offset>,
    /// The [numbers](Producer::send) of its records, in order.
    pub numbers: Vec<u64>,
}

/// Why a record was not delivered.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum ProduceError {
    /// The only error after which the producer can go on.
    #[error("it takes {size} bytes, and max.request.size is {limit}; raise that, and the topic's max.message.bytes")]
    TooLarge { number: u64, size: usize, limit: usize },
    #[error("{cause}")]
    Undelivered { number: u64, cause: Arc<ClientError> },
}

impl ProduceError {
    /// The [number](Producer::send) of the record.
    pub fn number(&self) -> u64 {
        let (Self::TooLarge { number, .. } | Self::Undelivered { number, .. }) = self;
        *number
    }
}

/// Sends records to the leaders of their partitions. Dropping it abandons those that have not been delivered.
pub struct Producer {
    shared: Arc<Shared>,
    sent: u64,
    /// The number of the open transaction's first record.
    committed: u64,
    /// The number of a record whose topic is being looked up, or was when its call was dropped.
    unqueued: Option<u64>,
}

struct Shared {
    client: Client,
    config: ProducerConfig,
    outbox: Mutex<Outbox>,
    /// Rung whenever a task may find something new in the outbox.
    changed: Notify,
    tasks: TaskGroup,
}

impl Shared {
    fn update<T>(&self, change: impl FnOnce(&mut Outbox) -> T) -> T {
        let outcome = change(&mut self.outbox.lock());
        self.changed.notify_waiters();
        outcome
    }

    async fn until(&self, holds: impl Fn(&Outbox) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.outbox.lock()) {
                return;
            }
            changed.await;
        }
    }
}

impl Producer {
    /// A producer that connects when it is first used.
    pub fn new(client: Client, mut config: ProducerConfig) -> Self {
        if config.transactions.is_some() {
            (config.acks, config.idempotent) = (Acks::All, true);
        }
        config.idempotent &= config.acks == Acks::All;
        config.in_flight = config.in_flight.clamp(1, 5);
        config.batch_bytes = config.batch_bytes.min(config.request_bytes);
        let (outbox, tasks) = (Mutex::new(Outbox::new(config.clone())), TaskGroup::new(client.host().clone()));
        let shared = Arc::new(Shared { client, config, outbox, changed: Notify::new(), tasks });
        shared.tasks.spawn(router::run(shared.clone()));
        Self { shared, sent: 0, committed: 0, unqueued: None }
    }

    /// Reports every batch that is delivered from now on.
    pub fn deliveries(&mut self) -> mpsc::UnboundedReceiver<Delivery> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.shared.outbox.lock().report_to(sender);
        receiver
    }

    /// Queues a record, and returns its number: how many calls came before this one.
    ///
    /// It waits only for room in the buffer, or to look up a new topic, which brokers may then create. An error may be
    /// that of an earlier record.
    pub async fn send(&mut self, topic: &str, message: Message<'_>) -> Result<u64, ProduceError> {
        let (number, host) = (self.sent, self.shared.client.host());
        self.sent += 1;
        let timestamp = message.timestamp.unwrap_or_else(|| Timestamp(host.unix_millis()));
        loop {
            let pushed = self.shared.outbox.lock().push(topic, &message, timestamp, number, &**host)?;
            match pushed {
                Pushed::Appended => return Ok(number),
                Pushed::Opened { after_full } => {
                    self.shared.changed.notify_waiters();
                    if after_full {
                        // A caller that always has another record ready would starve the senders on its thread.
                        tokio::task::yield_now().await;
                    }
                    return Ok(number);
                }
                Pushed::NoRoom => self.shared.until(Outbox::has_room).await,
                Pushed::UnknownTopic => {
                    let failed = |cause| ProduceError::Undelivered { number, cause: Arc::new(cause) };
                    let earlier = self.unqueued;
                    self.unqueued = earlier.or(Some(number));
                    let found = look_up(&self.shared, topic.into()).await;
                    self.unqueued = earlier;
                    let metadata = found.map_err(failed)?;
                    self.shared.update(|outbox| outbox.learn(&metadata, host.random() as usize));
                }
            }
        }
    }

    /// Waits until every record has been delivered or given up, and names the first that was given up.
    pub async fn flush(&self) -> Result<(), ProduceError> {
        self.shared.until(Outbox::is_empty).await;
        self.shared.outbox.lock().failure().cloned().map_or(Ok(()), Err)
    }

    /// Flushes, and commits the transaction that holds the records sent since the last commit, if there is one.
    ///
    /// A failure stops the producer. What has not been committed is aborted by its timeout, or by the next producer with
    /// the same id.
    pub async fn commit(&mut self) -> Result<(), ProduceError> {
        self.flush().await?;
        let Shared { client, config, outbox, .. } = &*self.shared;
        let open = outbox.lock().close_transaction();
        if let (Some(transactions), Some(identity)) = (&config.transactions, open)
            && let Err(cause) = transactions.commit(client, identity).await
        {
            let failure = ProduceError::Undelivered { number: self.committed, cause: Arc::new(cause) };
            self.shared.update(|outbox| outbox.fail(failure.clone()));
            return Err(failure);
        }
        self.committed = self.sent;
        Ok(())
    }

    /// The number of the first record that is still on its way, or has been given up.
    pub fn first_undelivered(&self) -> Option<u64> {
        self.shared.outbox.lock().first_undelivered().into_iter().chain(self.unqueued).min()
    }

    /// Waits until a record has been given up.
    pub async fn failure(&self) -> ProduceError {
        self.shared.until(|outbox| outbox.failure().is_some()).await;
        self.flush().await.expect_err("a failure stays")
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        let tasks = self.shared.tasks.clone();
        self.shared.client.host().spawn(Box::pin(async move { tasks.stop().await }));
    }
}

/// Metadata in which `topic` has partitions. Lost brokers are waited out for as long as a record may take.
async fn look_up(shared: &Shared, topic: Str) -> Result<MetadataResponse, ClientError> {
    let Shared { client, config, .. } = shared;
    let (names, patience) = ([topic.clone()], client.config().connect_timeout);
    let start = client.host().now();
    let attempt = || async {
        let metadata = client.metadata_once(Some(&names), true).await?;
        let code = match metadata.topics.iter().find(|found| found.name.as_ref() == Some(&topic)) {
            Some(found) if !found.partitions.is_empty() => return Ok(metadata),
            Some(found) if found.error_code.is_error() => found.error_code,
            _ => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        };
        let missing = code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
        let message = missing.then_some("create it, or set auto.create.topics.enable on the brokers".into());
        let error = ClientError::Refused { action: format!("write to topic {topic}"), code, message };
        if client.host().now() > start + patience {
            client.warn(&error);
        }
        Err(error)
    };
    let mut backoff = Backoff::default();
    loop {
        let error = match client.retrying(attempt).await {
            Err(error) if error.is_retriable() && error.code().is_none() => error,
            outcome => return outcome,
        };
        if client.host().now() - start >= config.delivery_timeout {
            return Err(error);
        }
        client.warn(&error);
        client.host().sleep(backoff.next()).await;
    }
}
