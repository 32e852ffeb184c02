//! The settings that a produced batch is held to.

use std::ops::RangeInclusive;

use crate::Timestamp;
use crate::batch::{Compression, TimestampType};

/// What [`validate`](super::validate) needs to know of the topic, the request and the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// The leader's clock.
    pub now: Timestamp,
    /// Whether the request may carry zstd, which Produce allows from version 7.
    pub zstd_allowed: bool,
    /// `max.message.bytes`: the most that a batch may take, both as it arrives and as it is stored.
    pub max_message_bytes: usize,
    /// `max.decompressed.message.bytes`: the most that one record of a compressed batch may take. The limit for a
    /// whole batch is the [`Scratch`](crate::batch::Scratch)'s.
    pub max_decompressed_message_bytes: usize,
    /// Whether `cleanup.policy` includes `compact`, so that every record needs a key.
    pub compacted: bool,
    /// `message.timestamp.type`.
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`: how far a producer's timestamp may be behind `now`.
    pub timestamp_before_max_ms: i64,
    /// `message.timestamp.after.max.ms`: how far a producer's timestamp may be ahead of `now`.
    pub timestamp_after_max_ms: i64,
    /// `compression.type`, where `None` is `producer`: keep whatever codec the batch has.
    pub compression: Option<Compression>,
    /// The level for a batch that has to be compressed again, or `None` for the codec's default.
    pub compression_level: Option<i32>,
}

impl Rules {
    /// The defaults of a topic in Kafka 4.4.
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            zstd_allowed: true,
            max_message_bytes: 1_048_588,
            max_decompressed_message_bytes: 2_147_483_639,
            compacted: false,
            timestamp_type: TimestampType::CreateTime,
            timestamp_before_max_ms: i64::MAX,
            timestamp_after_max_ms: 60 * 60 * 1000,
            compression: None,
            compression_level: None,
        }
    }

    /// The timestamps that a producer may give its records: any, if the leader is going to override them.
    pub(super) fn allowed_timestamps(&self) -> RangeInclusive<Timestamp> {
        match self.timestamp_type {
            TimestampType::CreateTime => {
                let earliest = self.now.0.saturating_sub(self.timestamp_before_max_ms);
                let latest = self.now.0.saturating_add(self.timestamp_after_max_ms);
                Timestamp(earliest)..=Timestamp(latest)
            }
            TimestampType::LogAppendTime => Timestamp(i64::MIN)..=Timestamp(i64::MAX),
        }
    }
}
