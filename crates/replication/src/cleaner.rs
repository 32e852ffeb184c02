//! Compacts a directory's partitions, one at a time and the dirtiest first.
//!
//! - It works in short steps. While the directory is being written to, it rests for as long as it has worked.
//! - A partition that fails is reported and tried again, ever less often. The others are not held up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kampa_host::Host;
use kampa_protocol::{PartitionId, Timestamp};
use kampa_storage::disk::Room;
use kampa_storage::{CompactionOptions, CompactionReport, Error, Step};

use crate::replicas::name;
use crate::{LiveDir, Partition};

/// `log.cleaner.backoff.ms` may be zero, or beyond what a clock can count.
const PAUSE_MIN: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_secs(24 * 60 * 60);
const RETRY_MIN: Duration = Duration::from_secs(1);
const RETRY_MAX: Duration = Duration::from_secs(10 * 60);

/// The broker's `log.cleaner.*` settings, as one directory's share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cleaning {
    /// The pause between two looks for partitions that are due.
    pub backoff: Duration,
    /// The most memory for a pass's keys.
    pub memory_bytes: usize,
    /// How fast it may read and write.
    pub bytes_per_second: f64,
}

pub(crate) struct Cleaner<'a> {
    live: &'a LiveDir,
    host: &'a dyn Host,
    /// When each partition that has failed may be tried again, and how long it was left.
    failures: BTreeMap<PartitionId, (Instant, Duration)>,
}

impl<'a> Cleaner<'a> {
    pub(crate) fn new(live: &'a LiveDir, host: &'a dyn Host) -> Self {
        Self { live, host, failures: BTreeMap::new() }
    }

    /// Runs until the directory stops. A failure that stops it is for its housekeeping to report.
    pub(crate) async fn run(mut self) {
        let mut has_more = false;
        while !self.live.is_stopping() {
            let backoff = self.live.cleaning().map_or(PAUSE_MAX, |cleaning| cleaning.backoff);
            self.live.rest(if has_more { PAUSE_MIN } else { backoff.clamp(PAUSE_MIN, PAUSE_MAX) }).await;
            has_more = false;
            for partition in self.due() {
                let id = partition.log().id();
                match self.compact(&partition).await {
                    Ok(has_finished) => {
                        self.failures.remove(&id);
                        has_more |= has_finished && self.dirty_share(&partition).is_some();
                    }
                    Err(error) => {
                        let pause = self.failures.get(&id).map_or(RETRY_MIN, |&(_, pause)| RETRY_MAX.min(2 * pause));
                        self.failures.insert(id, (self.host.now() + pause, pause));
                        tracing::error!(
                            "cannot compact {}, and will try again after {pause:?}: {error}",
                            name(&partition)
                        );
                    }
                }
            }
        }
    }

    fn due(&mut self) -> Vec<Arc<Partition>> {
        self.failures.retain(|&id, _| self.live.partition(id).is_some());
        let may_try = |id| self.failures.get(&id).is_none_or(|&(at, _)| at <= self.host.now());
        let ids = self.live.dir().logs().into_iter().map(|log| log.id()).filter(|&id| may_try(id));
        let partitions = ids.filter_map(|id| self.live.partition(id));
        let mut due = Vec::from_iter(partitions.filter_map(|it| Some((self.dirty_share(&it)?, it))));
        due.sort_by(|a, b| b.0.total_cmp(&a.0));
        due.into_iter().map(|(_, partition)| partition).collect()
    }

    fn dirty_share(&self, partition: &Partition) -> Option<f64> {
        let log = partition.log();
        log.compaction_due(&log.config().compaction?, partition.cleaned_everywhere()?, self.live.expiry_time())
    }

    /// Runs one pass, and says whether it got to the end.
    async fn compact(&self, partition: &Partition) -> Result<bool, Error> {
        let Ok(_rewriting) = partition.rewriting.try_lock() else { return Ok(false) };
        let settings = || {
            let cleaning =
                self.live.cleaning().filter(|_| !self.live.is_stopping() && self.live.room() > Room::Spent)?;
            // A repair must not wait for the pass, which could not get past the damage anyway.
            let is_free = || partition.log().damage().is_empty() && !partition.is_being_copied();
            Some((cleaning, partition.log().config().compaction?)).filter(|_| is_free())
        };
        let Some(((Cleaning { memory_bytes, .. }, config), cleaned_everywhere)) =
            settings().zip(partition.cleaned_everywhere())
        else {
            return Ok(false);
        };
        let options = CompactionOptions { config, cleaned_everywhere, memory_bytes, secret: self.host.random() };
        let (dir, now, began) = (self.live.dir().clone(), self.live.expiry_time(), self.host.now());
        // The partition may have moved to another directory since it was found to be due.
        let Some(log) = dir.log(partition.log().id()) else { return Ok(false) };
        let Some(mut pass) = self.host.blocking(move || dir.begin_compaction(&log, options, now)).await? else {
            return Ok(false);
        };
        while let Some((cleaning, _)) = settings() {
            let (before, rounds) = (pass.report(), self.live.round_count());
            let (now, started) = (Timestamp(self.host.unix_millis()), self.host.now());
            let step;
            (step, pass) = self.host.blocking(move || (pass.step(now), pass)).await;
            match step? {
                Step::Unfinished => {}
                Step::Cancelled => return Ok(false),
                Step::Finished => {
                    partition.on_cleaned();
                    let CompactionReport { sifted_bytes, kept_bytes, .. } = pass.report();
                    tracing::info!(
                        "compacted {} below offset {}, from {sifted_bytes} bytes to {kept_bytes}, in {:.1?}",
                        name(partition),
                        partition.log().cleaned_end(),
                        self.host.now() - began
                    );
                    return Ok(true);
                }
            }
            let (worked, bytes) = (self.host.now() - started, traffic(pass.report()) - traffic(before));
            let allowed = Duration::try_from_secs_f64(bytes as f64 / cleaning.bytes_per_second).unwrap_or(PAUSE_MAX);
            let yielded = if self.live.round_count() == rounds { Duration::ZERO } else { worked };
            let pause = allowed.saturating_sub(worked).max(yielded).min(PAUSE_MAX);
            if !pause.is_zero() {
                self.live.rest(pause).await;
            }
        }
        self.host.blocking(move || pass.abandon()).await;
        Ok(false)
    }
}

/// The bytes that a pass has read and written.
fn traffic(report: CompactionReport) -> u64 {
    report.mapped_bytes + report.sifted_bytes + report.kept_bytes
}
