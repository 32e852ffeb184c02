//! Settings in the forms that the layers below take them in.

use std::time::Duration;

use kampa_config::{BrokerConfig, CompressionType, Config, Throttles, TopicConfig};
use kampa_metadata::{Topic, is_internal};
use kampa_protocol::Timestamp;
use kampa_protocol::batch::{Compression, Rules, TimestampType};
use kampa_replication::{Cleaning, Housekeeping, Scrubbing};
use kampa_storage::{CompactionConfig, LogConfig};

use crate::budget::Memory;

/// A topic's settings, with every layer applied.
pub(crate) struct TopicSettings {
    pub(crate) log: LogConfig,
    /// The time and the request's version are for each request to fill in.
    pub(crate) rules: Rules,
    pub(crate) throttles: Throttles,
    pub(crate) is_internal: bool,
    pub(crate) unclean_repair: bool,
}

impl TopicSettings {
    pub(crate) fn new(config: &Config, topic: &Topic) -> Self {
        let (resolved, is_internal) =
            (config.topic(&topic.configs, topic.replication_factor()), is_internal(&topic.name));
        let mut log = log_config(&resolved);
        if is_internal {
            // Whoever created it, and whatever the broker's defaults are, it must not forget a commit.
            log.write_caching = false;
            log.retention_deletes &= topic.configs.contains_key("cleanup.policy");
        }
        let throttles = config.throttles(&topic.configs);
        Self { log, rules: rules(&resolved), throttles, is_internal, unclean_repair: resolved.unclean_repair }
    }
}

pub(crate) fn housekeeping(config: &BrokerConfig, memory: &Memory) -> Housekeeping {
    let dirs = config.log_dirs.len().max(1);
    Housekeeping {
        retention_check_interval: config.retention_check_interval,
        producer_id_expiration: config.producer_id_expiration,
        cleaning: config.cleaner_enable.then(|| Cleaning {
            backoff: config.cleaner_backoff,
            memory_bytes: config.cleaner_memory_bytes.min(memory.cleaner) / dirs,
            bytes_per_second: config.cleaner_bytes_per_second / dirs as f64,
        }),
        scrubbing: Scrubbing { interval: config.scrub_interval, bytes_per_second: config.scrub_bytes_per_second },
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn log_config(config: &TopicConfig) -> LogConfig {
    LogConfig {
        segment_bytes: config.segment_bytes,
        segment_ms: millis(config.segment_age),
        segment_jitter_ms: millis(config.segment_jitter),
        index_interval_bytes: config.index_interval_bytes,
        segment_index_bytes: config.segment_index_bytes,
        retention_ms: config.retention.map(millis),
        retention_bytes: config.retention_bytes,
        retention_deletes: config.cleanup_policy.delete,
        compaction: config.cleanup_policy.compact.then(|| CompactionConfig {
            min_dirty_ppm: (config.min_cleanable_dirty_ratio * 1e6).round() as u32,
            min_lag_ms: millis(config.min_compaction_lag),
            max_lag_ms: config.max_compaction_lag.map(millis),
            delete_retention_ms: millis(config.delete_retention),
        }),
        write_caching: config.write_caching,
        flush_messages: config.flush_messages,
        flush_ms: config.flush_interval.map(millis),
    }
}

fn rules(config: &TopicConfig) -> Rules {
    let limit = |limit: Option<Duration>| limit.and_then(|limit| millis(limit).try_into().ok()).unwrap_or(i64::MAX);
    let (compression, compression_level) = match config.compression_type {
        CompressionType::Producer => (None, None),
        CompressionType::Uncompressed => (Some(Compression::None), None),
        CompressionType::Gzip => (Some(Compression::Gzip), Some(config.gzip_level).filter(|&level| level >= 0)),
        CompressionType::Snappy => (Some(Compression::Snappy), None),
        CompressionType::Lz4 => (Some(Compression::Lz4), None),
        CompressionType::Zstd => (Some(Compression::Zstd), Some(config.zstd_level)),
    };
    Rules {
        max_message_bytes: config.max_message_bytes,
        max_decompressed_message_bytes: config.max_decompressed_message_bytes,
        compacted: config.cleanup_policy.compact,
        timestamp_type: match config.timestamp_type {
            kampa_config::TimestampType::CreateTime => TimestampType::CreateTime,
            kampa_config::TimestampType::LogAppendTime => TimestampType::LogAppendTime,
        },
        timestamp_before_max_ms: limit(config.timestamp_before_max),
        timestamp_after_max_ms: limit(config.timestamp_after_max),
        compression,
        compression_level,
        ..Rules::new(Timestamp(0))
    }
}
