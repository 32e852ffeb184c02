//! The offsets that one group has committed. A topic has an entry only while it has an offset.

use std::collections::BTreeMap;
use std::time::Duration;

use kampa_protocol::batch::Outcome;
use kampa_protocol::{ProducerId, Str, Timestamp, Uuid};

use crate::record::OffsetCommitValue;

/// One partition's latest commit. There can be millions, so what few of them have is kept out of line.
#[derive(Debug)]
pub(crate) struct Committed {
    pub(crate) offset: i64,
    pub(crate) leader_epoch: i32,
    topic_id: Uuid,
    committed_at: Timestamp,
    extras: Option<Box<Extras>>,
}

const _: () = assert!(size_of::<Committed>() <= 48);

#[derive(Debug)]
struct Extras {
    metadata: Str,
    expires_at: Option<Timestamp>,
}

impl From<OffsetCommitValue> for Committed {
    fn from(value: OffsetCommitValue) -> Self {
        let OffsetCommitValue { offset, leader_epoch, metadata, topic_id, .. } = value;
        let expires_at = Timestamp::from_wire(value.expire_timestamp);
        let extras = (!metadata.is_empty() || expires_at.is_some()).then(|| Box::new(Extras { metadata, expires_at }));
        Self { offset, leader_epoch, topic_id, committed_at: Timestamp(value.commit_timestamp), extras }
    }
}

impl Committed {
    pub(crate) fn metadata(&self) -> Str {
        self.extras.as_ref().map(|extras| extras.metadata.clone()).unwrap_or_default()
    }

    /// The topic's id, which older versions of the record do not have.
    pub(crate) fn topic_id(&self) -> Option<Uuid> {
        (self.topic_id != Uuid::ZERO).then_some(self.topic_id)
    }

    /// When the offset may go, if its group has had no use for it since `idle_since`, or else since its commit.
    pub(crate) fn expiry(&self, idle_since: Option<Timestamp>, retention: Duration) -> Timestamp {
        self.extras.as_ref().and_then(|extras| extras.expires_at).unwrap_or_else(|| {
            // Kafka counts from `idle_since` alone, and so can expire an offset minutes after an operator has reset it.
            let last_use = idle_since.map_or(self.committed_at, |idle_since| idle_since.max(self.committed_at));
            Timestamp(last_use.0.saturating_add(retention.as_millis().try_into().unwrap_or(i64::MAX)))
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Offsets {
    committed: BTreeMap<Str, BTreeMap<i32, Committed>>,
    /// The commits of open transactions, in the order of the log. Each is later there than the committed one.
    pending: BTreeMap<(Str, i32), Vec<(ProducerId, Committed)>>,
}

impl Offsets {
    pub(crate) fn is_empty(&self) -> bool {
        self.committed.is_empty() && self.pending.is_empty()
    }

    pub(crate) fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.committed.get(topic)?.get(&partition)
    }

    pub(crate) fn is_pending(&self, topic: &Str, partition: i32) -> bool {
        !self.pending.is_empty() && self.pending.contains_key(&(topic.clone(), partition))
    }

    pub(crate) fn topics(&self) -> impl Iterator<Item = (&Str, &BTreeMap<i32, Committed>)> {
        self.committed.iter()
    }

    /// Each partition's latest commit, whether or not its transaction has ended.
    pub(crate) fn latest(&self) -> impl Iterator<Item = (&Str, i32, &Committed)> {
        let committed = self.topics().flat_map(|(topic, all)| all.iter().map(move |(&index, it)| (topic, index, it)));
        let pending =
            self.pending.iter().filter_map(|((topic, index), commits)| Some((topic, *index, &commits.last()?.1)));
        committed.filter(|&(topic, index, _)| !self.is_pending(topic, index)).chain(pending)
    }

    /// A record overrides all before it, even those of open transactions, since that is what compaction will leave.
    pub(crate) fn insert(&mut self, topic: Str, partition: i32, committed: Committed) {
        self.drop_pending(&topic, partition);
        self.committed.entry(topic).or_default().insert(partition, committed);
    }

    pub(crate) fn remove(&mut self, topic: &Str, partition: i32) {
        self.drop_pending(topic, partition);
        let Some(partitions) = self.committed.get_mut(topic) else { return };
        partitions.remove(&partition);
        if partitions.is_empty() {
            self.committed.remove(topic);
        }
    }

    pub(crate) fn hold(&mut self, producer: ProducerId, topic: Str, partition: i32, committed: Committed) {
        let commits = self.pending.entry((topic, partition)).or_default();
        commits.retain(|&(earlier, _)| earlier != producer);
        commits.push((producer, committed));
    }

    /// Ends a producer's transaction.
    pub(crate) fn settle(&mut self, producer: ProducerId, outcome: Outcome) {
        self.pending.retain(|(topic, partition), commits| {
            if let Some(place) = commits.iter().position(|&(holder, _)| holder == producer) {
                let (_, committed) = commits.remove(place);
                if outcome == Outcome::Commit {
                    commits.drain(..place);
                    self.committed.entry(topic.clone()).or_default().insert(*partition, committed);
                }
            }
            !commits.is_empty()
        });
    }

    fn drop_pending(&mut self, topic: &Str, partition: i32) {
        if !self.pending.is_empty() {
            self.pending.remove(&(topic.clone(), partition));
        }
    }
}
