//! The offsets that one group has committed. A topic has an entry only while it has an offset.

use std::collections::BTreeMap;
use std::time::Duration;

use kampa_protocol::{Str, Timestamp, Uuid};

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
pub(crate) struct Offsets(BTreeMap<Str, BTreeMap<i32, Committed>>);

impl Offsets {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.0.get(topic)?.get(&partition)
    }

    pub(crate) fn topics(&self) -> impl Iterator<Item = (&Str, &BTreeMap<i32, Committed>)> {
        self.0.iter()
    }

    pub(crate) fn insert(&mut self, topic: Str, partition: i32, committed: Committed) {
        self.0.entry(topic).or_default().insert(partition, committed);
    }

    pub(crate) fn remove(&mut self, topic: &str, partition: i32) {
        let Some(partitions) = self.0.get_mut(topic) else { return };
        partitions.remove(&partition);
        if partitions.is_empty() {
            self.0.remove(topic);
        }
    }
}
