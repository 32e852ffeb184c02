//! The settings of a directory and of a log.

use crate::Identity;

/// How to run a log directory.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whose directory this is. An empty folder is formatted with it, and a folder with another cluster id or node id
    /// is refused. With `None`, any Kampa folder is accepted and an empty one gets ids of zero.
    pub identity: Option<Identity>,
    /// The memory for batches that wait for a round or for their segment, over all logs.
    pub memory_bytes: usize,
    /// How many segment and index files to keep open.
    pub open_files: usize,
    /// A log's new bytes are synced in their segment if a round finds this many, and journaled if it finds fewer.
    pub large_run_bytes: usize,
    /// The size that each of the two journal files may grow to under load.
    pub journal_bytes: u64,
    /// A checkpoint is due after this many appended bytes, which bounds the work of a recovery.
    pub checkpoint_bytes: u64,
    /// A checkpoint is due this long after the last one, if anything has changed.
    pub checkpoint_interval_ms: u64,
    /// How many idempotent producers to remember, counting each once for every log. Beyond that the idlest go.
    pub producers_max: usize,
    /// Whether the directory opens with whatever is left of it, and keeps track of [`Damage`](crate::Damage). Otherwise
    /// it refuses to open with damage that recovery meets, and readers must verify what they read.
    pub tolerates_damage: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            identity: None,
            memory_bytes: 24 << 20,
            open_files: 512,
            large_run_bytes: 256 << 10,
            journal_bytes: 64 << 20,
            checkpoint_bytes: 256 << 20,
            checkpoint_interval_ms: 30_000,
            producers_max: 500_000,
            tolerates_damage: true,
        }
    }
}

/// A topic's settings, as far as they concern its files.
///
/// The default has Kafka's values, except that it never deletes anything. A recovered log starts with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogConfig {
    /// `segment.bytes`
    pub segment_bytes: u32,
    /// `segment.ms`
    pub segment_ms: u64,
    /// `segment.jitter.ms`
    pub segment_jitter_ms: u64,
    /// `index.interval.bytes`
    pub index_interval_bytes: u32,
    /// `segment.index.bytes`
    pub segment_index_bytes: u32,
    /// `retention.ms`, or `None` for no limit.
    pub retention_ms: Option<u64>,
    /// `retention.bytes`, or `None` for no limit.
    pub retention_bytes: Option<u64>,
    /// Whether `cleanup.policy` includes `delete`. Without it the two limits are ignored.
    pub retention_deletes: bool,
    /// `None` unless `cleanup.policy` includes `compact`.
    pub compaction: Option<CompactionConfig>,
    /// `write.caching`: whether a batch counts as durable once it is in the page cache.
    pub write_caching: bool,
    /// `flush.messages`: with write caching, sync before acknowledging once this many records are unsynced.
    pub flush_messages: Option<u64>,
    /// `flush.ms`: with write caching, sync once a record has been unsynced for this long.
    pub flush_ms: Option<u64>,
}

impl Default for LogConfig {
    fn default() -> Self {
        Self {
            segment_bytes: 1 << 30,
            segment_ms: 7 * 24 * 60 * 60 * 1000,
            segment_jitter_ms: 0,
            index_interval_bytes: 4096,
            segment_index_bytes: 10 << 20,
            retention_ms: None,
            retention_bytes: None,
            retention_deletes: true,
            compaction: None,
            write_caching: false,
            flush_messages: None,
            flush_ms: None,
        }
    }
}

/// A compacted topic's settings. The default has Kafka's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompactionConfig {
    /// `min.cleanable.dirty.ratio`, in parts per million.
    pub min_dirty_ppm: u32,
    /// `min.compaction.lag.ms`
    pub min_lag_ms: u64,
    /// `max.compaction.lag.ms`, or `None` for no limit.
    pub max_lag_ms: Option<u64>,
    /// `delete.retention.ms`
    pub delete_retention_ms: u64,
}

impl Default for CompactionConfig {
    fn default() -> Self {
        Self { min_dirty_ppm: 500_000, min_lag_ms: 0, max_lag_ms: None, delete_retention_ms: 24 * 60 * 60 * 1000 }
    }
}
