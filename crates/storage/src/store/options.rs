//! What an embedder may choose about a log.

use std::time::Duration;

use crate::{CompactionConfig, LogConfig};

/// How a log is kept, for [`Store::log_with`](crate::Store::log_with). The default syncs, and keeps everything.
///
/// A log is a run of segment files, and retention deletes whole ones.
///
/// ```
/// use std::time::Duration;
///
/// use kampa_storage::{LogOptions, Store};
///
/// # let folder = tempfile::tempdir()?;
/// let hour = Duration::from_secs(3600);
/// let options = LogOptions::new().retain_for(24 * hour).segment_span(hour);
/// let clicks = Store::open(folder.path())?.log_with("clicks", options)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct LogOptions(pub(super) LogConfig);

impl LogOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Deletes the oldest segments once all of their records are older than this.
    pub fn retain_for(self, age: Duration) -> Self {
        Self(LogConfig { retention_ms: Some(millis(age)), ..self.0 })
    }

    /// Deletes the oldest segments as long as this many bytes remain.
    pub fn retain_bytes(self, bytes: u64) -> Self {
        Self(LogConfig { retention_bytes: Some(bytes), ..self.0 })
    }

    /// The size of a segment, which is kept between 1 KiB and 2 GiB. The default is 1 GiB.
    pub fn segment_bytes(self, bytes: u64) -> Self {
        Self(LogConfig { segment_bytes: bytes.clamp(1 << 10, i32::MAX as u64) as u32, ..self.0 })
    }

    /// Starts a new segment once a record is this much later than the first of the last. The default is a week.
    pub fn segment_span(self, span: Duration) -> Self {
        Self(LogConfig { segment_ms: millis(span), ..self.0 })
    }

    /// [Compacts](crate::EventLog::compact) the log in the background, whenever half of its closed segments' bytes
    /// are new, and refuses records without a key.
    ///
    /// A tombstone stays for `tombstones_for` after it has taken effect. A reader that needs longer than that for the
    /// whole log may see a key and miss its deletion.
    pub fn compact(self, tombstones_for: Duration) -> Self {
        let compaction = CompactionConfig { delete_retention_ms: millis(tombstones_for), ..Default::default() };
        Self(LogConfig { compaction: Some(compaction), ..self.0 })
    }

    /// With `false`, a commit only writes to the page cache. Its records then survive the end of the process, but a
    /// power cut may take those of the last 30 seconds.
    pub fn sync(self, sync: bool) -> Self {
        Self(LogConfig { write_caching: !sync, ..self.0 })
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
