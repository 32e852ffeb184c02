//! The partitions that one consumer reads, and where it is in each. A follower is a consumer that reads to the log's
//! end.
//!
//! - A partition is looked at only when it has signalled, or the consumer has moved in it, or it is listed.
//! - A partition is listed while the consumer is owed word of it: records, an error, or new bounds.
//! - Those that have just been served go to the back of the list, so that none starves.

use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll};

use foldhash::HashMap;
use kampa_host::Host;
use kampa_protocol::{LeaderEpoch, Offset, Str, Uuid};
use kampa_storage::{AbortedTransaction, Chunk, Fetch, Fetched, Log, ReadError};
use slab::Slab;

use crate::partition::{Audience, Subscription};
use crate::watcher::Watcher;
use crate::{Bounds, FollowerId, Partition, PartitionError};

/// A partition as a request names it: by the topic's name or by its id, with the other left empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The topic's name.
    pub topic: Str,
    /// The topic's id.
    pub topic_id: Uuid,
    /// The partition's index.
    pub index: i32,
}

/// What a consumer wants of one partition.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// The next offset that it needs.
    pub offset: Offset,
    /// The most that it will take at once.
    pub max_bytes: usize,
    /// The leader epoch that it believes in.
    pub epoch: Option<LeaderEpoch>,
    /// The latest leader epoch in its own log.
    pub last_fetched_epoch: Option<LeaderEpoch>,
    /// Who it is.
    pub reader: Reader,
    /// Whether it reads only what no open transaction holds back, and skips what has been aborted.
    pub read_committed: bool,
}

/// Who sends a fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// A consumer that reads from leaders.
    Consumer,
    /// A consumer that has named its rack, and may read from a follower (KIP-392).
    RackAwareConsumer,
    /// A follower.
    Follower(FollowerId),
}

impl Reader {
    /// Whether it copies the log, committed or not.
    pub fn is_follower(self) -> bool {
        matches!(self, Self::Follower(_))
    }
}

/// What a fetch has to say of one partition.
#[derive(Debug)]
pub struct Answer<'a> {
    /// The partition.
    pub key: &'a Key,
    /// Its bounds, or why it cannot be read.
    pub bounds: Result<Bounds, PartitionError>,
    /// The size of the chunks that were pushed for it.
    pub bytes: usize,
    /// The aborted transactions that reach into those chunks, if the consumer skips them.
    pub aborted: Vec<AbortedTransaction>,
}

/// One consumer's partitions.
#[derive(Default)]
pub struct Session {
    cursors: Slab<Cursor>,
    slots: HashMap<Key, usize>,
    listed: Vec<usize>,
    watcher: Arc<Watcher>,
    scratch: Vec<usize>,
}

struct Cursor {
    key: Key,
    position: Position,
    subscription: Option<Subscription>,
    /// What the last look found.
    seen: Result<Bounds, PartitionError>,
    /// The [marks] that the consumer was last told.
    told: Option<[Offset; 3]>,
    is_listed: bool,
}

impl Session {
    /// How many partitions it has.
    pub fn partition_count(&self) -> usize {
        self.cursors.len()
    }

    /// Roughly the memory that it takes, with its subscriptions.
    pub(super) fn footprint(&self) -> usize {
        size_of::<Self>() + self.cursors.capacity() * (size_of::<Cursor>() + 2 * size_of::<Key>())
    }

    /// Whether its topics are named by id, unless it has none.
    pub fn uses_topic_ids(&self) -> Option<bool> {
        self.cursors.iter().next().map(|(_, cursor)| cursor.key.topic_id != Uuid::ZERO)
    }

    /// Adds a partition, or moves the consumer's position in it.
    pub fn seek(&mut self, key: Key, position: Position) {
        let slot = *self.slots.entry(key).or_insert_with_key(|key| {
            let seen = Err(PartitionError::Unknown);
            let cursor = Cursor { key: key.clone(), position, subscription: None, seen, told: None, is_listed: false };
            self.cursors.insert(cursor)
        });
        let cursor = &mut self.cursors[slot];
        let before = mem::replace(&mut cursor.position, position);
        // A follower that has not moved on has cut its log instead of taking in its last answer.
        if before.epoch != position.epoch || (position.reader.is_follower() && position.offset <= before.offset) {
            cursor.told = None;
        }
        self.watcher.signal(slot);
    }

    /// Removes partitions.
    pub fn forget(&mut self, keys: impl IntoIterator<Item = Key>) {
        let before = self.cursors.len();
        for slot in keys.into_iter().filter_map(|key| self.slots.remove(&key)) {
            self.cursors.remove(slot);
        }
        if self.cursors.len() < before {
            self.listed.retain(|&slot| self.cursors.contains(slot));
        }
    }

    /// Looks at the partitions that have news, through `resolve` for those that it has not found yet.
    pub fn refresh(&mut self, resolve: impl Fn(&Key) -> Result<Arc<Partition>, PartitionError>) {
        self.watcher.take(&mut self.scratch);
        for slot in self.scratch.drain(..) {
            let Some(cursor) = self.cursors.get_mut(slot) else { continue };
            let audience = if cursor.position.reader.is_follower() { Audience::Replicas } else { Audience::Consumers };
            cursor.seen = cursor.look(|key| Ok(resolve(key)?.subscribe(audience, self.watcher.clone(), slot)));
            if cursor.has_news() && !mem::replace(&mut cursor.is_listed, true) {
                self.listed.push(slot);
            }
        }
    }

    /// Whether the fetch should be answered now: there is an error to report, or `min_bytes` to read.
    pub fn is_ready(&self, min_bytes: usize) -> bool {
        let mut available = 0;
        let settles_it = |&slot: &usize| {
            let cursor = &self.cursors[slot];
            match cursor.unread() {
                Some(_) if min_bytes == 1 => true,
                Some((partition, below)) => {
                    let unread = partition.log().bytes_between(cursor.position.offset, below);
                    available += unread.min(cursor.position.max_bytes.max(1) as u64);
                    available >= min_bytes as u64
                }
                None => cursor.seen.is_err(),
            }
        };
        min_bytes == 0 || self.listed.iter().any(settles_it)
    }

    /// Whether a response would say anything, if only that a high watermark has moved.
    pub fn has_news(&self) -> bool {
        self.listed.iter().any(|&slot| self.cursors[slot].has_news())
    }

    /// Ready once [`refresh`](Self::refresh) has something to look at.
    pub fn poll_news(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.watcher.poll_signalled(cx)
    }

    /// Reads up to `max_bytes` onto `chunks`, or one batch if that is larger, and tells `answer` of each partition
    /// that the consumer is owed word of, in the order of their chunks. It reads no more once `has_room` says no, on
    /// being shown a partition's chunks.
    pub async fn read(
        &mut self,
        host: &dyn Host,
        mut max_bytes: usize,
        chunks: &mut Vec<Chunk>,
        mut has_room: impl FnMut(&[Chunk]) -> bool,
        mut answer: impl FnMut(Answer<'_>),
    ) {
        let (mut total, mut kept) = (0, 0);
        for place in 0..self.listed.len() {
            let slot = self.listed[place];
            let (cursor, pushed_before) = (&mut self.cursors[slot], chunks.len());
            let (bytes, aborted) = cursor.read(host, max_bytes.saturating_sub(total), total == 0, chunks).await;
            total += bytes;
            if bytes > 0 && !has_room(&chunks[pushed_before..]) {
                max_bytes = total;
            }
            let bounds = cursor.seen.as_ref().ok().map(marks);
            if mem::replace(&mut cursor.told, bounds) != bounds || bounds.is_none() || bytes > 0 {
                answer(Answer { key: &cursor.key, bounds: cursor.seen.clone(), bytes, aborted });
            }
            // The consumer may not move on from what it was sent, and an error may have passed.
            if cursor.has_news() {
                self.watcher.signal(slot);
            }
            cursor.is_listed = bytes == 0 && cursor.unread().is_some();
            if cursor.is_listed {
                self.listed[kept] = slot;
                kept += 1;
            }
        }
        self.listed.truncate(kept);
    }
}

fn marks(bounds: &Bounds) -> [Offset; 3] {
    [bounds.start, bounds.high_watermark, bounds.cleaned_everywhere]
}

impl Cursor {
    /// Subscribes before it looks, so that no change falls between the two.
    fn look(
        &mut self,
        subscribe: impl FnOnce(&Key) -> Result<Subscription, PartitionError>,
    ) -> Result<Bounds, PartitionError> {
        let subscription = self.subscription.take().map_or_else(|| subscribe(&self.key), Ok)?;
        // After an error the partition is looked up again, as its topic may have been deleted and created anew.
        let bounds = subscription.partition.admit_fetch(&self.position)?;
        self.subscription = Some(subscription);
        Ok(bounds)
    }

    /// The partition and the offset that the consumer may read up to, if it is below that.
    fn unread(&self) -> Option<(&Partition, Offset)> {
        let bounds = self.seen.as_ref().ok()?;
        let Position { reader, read_committed, .. } = self.position;
        let below = if reader.is_follower() { bounds.end } else { bounds.visible_end(read_committed) };
        (self.position.offset < below).then_some((&*self.subscription.as_ref()?.partition, below))
    }

    fn has_news(&self) -> bool {
        self.unread().is_some() || self.seen.as_ref().map_or(true, |bounds| self.told != Some(marks(bounds)))
    }

    /// Pushes chunks, and returns their size and what to skip in them. A failure is left in `seen`.
    async fn read(&mut self, host: &dyn Host, room: usize, at_least_one: bool, chunks: &mut Vec<Chunk>) -> Portion {
        let Some((partition, below)) = self.unread() else { return Portion::default() };
        let Position { offset: from, max_bytes, reader, read_committed, .. } = self.position;
        let is_catching_up = reader.is_follower() && self.seen.as_ref().is_ok_and(|seen| from < seen.high_watermark);
        let throttle = is_catching_up.then(|| partition.throttle()).flatten();
        if throttle.as_ref().is_some_and(|throttle| throttle.resumes_at(host.now()).is_some()) {
            self.seen = Err(PartitionError::Throttled);
            return Portion::default();
        }
        let max_bytes = max_bytes.min(room).min(throttle.as_ref().map_or(usize::MAX, |throttle| throttle.portion()));
        let (fetch, pushed_before) = (Fetch { from, below, max_bytes, at_least_one }, chunks.len());
        let portion = read(host, partition.log(), fetch, read_committed, chunks).await.unwrap_or_else(|error| {
            chunks.truncate(pushed_before);
            self.seen = Err(error.into());
            Portion::default()
        });
        throttle.inspect(|throttle| throttle.charge(portion.0, host.now()));
        portion
    }
}

/// The size of what has been read, and the aborted transactions in it.
type Portion = (usize, Vec<AbortedTransaction>);

async fn read(
    host: &dyn Host,
    log: &Log,
    fetch: Fetch,
    read_committed: bool,
    chunks: &mut Vec<Chunk>,
) -> Result<Portion, ReadError> {
    loop {
        let (edition, pushed_before) = (read_committed.then(|| log.edition()), chunks.len());
        let Fetched { bytes, next } = read_records(host, log, fetch, chunks).await?;
        let Some(edition) = edition.filter(|_| bytes > 0) else { return Ok((bytes, Vec::new())) };
        let aborted = match log.try_aborted(fetch.from..next) {
            Some(aborted) => Ok(aborted),
            None => {
                let log = log.clone();
                host.blocking(move || log.aborted(fetch.from..next)).await
            }
        };
        // The records outlive their files, and the index of aborted transactions does not.
        if log.edition() == edition {
            return Ok((bytes, aborted?));
        }
        chunks.truncate(pushed_before);
    }
}

/// Goes to another thread only for what is not in memory.
async fn read_records(host: &dyn Host, log: &Log, fetch: Fetch, chunks: &mut Vec<Chunk>) -> Result<Fetched, ReadError> {
    if let Some(fetched) = log.try_read(fetch, chunks)? {
        return Ok(fetched);
    }
    let (log, mut cold) = (log.clone(), Vec::new());
    let (fetched, cold) = host.blocking(move || (log.read(fetch, &mut cold), cold)).await;
    chunks.extend(cold);
    fetched
}
