//! Reads a directory's partitions back at a steady pace: soon after each start, and then once in every interval.

use std::time::{Duration, Instant};

use kampa_host::Host;
use kampa_protocol::Offset;
use kampa_storage::Log;

use crate::LiveDir;

/// Clients and followers come first after a start.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const PAUSE_MAX: Duration = Duration::from_secs(60 * 60);

/// What a step counts as at least, for the small files that it reads.
const STEP_BYTES_MIN: u64 = 64 << 10;

/// The broker's `log.scrub.*` settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scrubbing {
    /// From the beginning of one scrub to that of the next.
    pub interval: Duration,
    /// How fast it reads.
    pub bytes_per_second: f64,
}

/// Runs until the directory stops.
pub(crate) async fn run(live: &LiveDir, host: &dyn Host) {
    // A partition that is younger than this process is known to be sound, for now.
    let mut logs = Vec::from_iter(live.dir().logs().iter().map(Log::id));
    wait(live, host, host.now(), |scrubbing| scrubbing.interval.min(FIRST_PAUSE)).await;
    while !live.is_stopping() {
        let (began, mut bytes) = (host.now(), 0);
        // A broker that is often restarted still gets round to all of them.
        let first = host.random() as usize % logs.len().max(1);
        logs.rotate_left(first);
        for log in logs.into_iter().filter_map(|id| live.dir().log(id)) {
            bytes += scrub(live, host, log).await;
        }
        if bytes > 0 && !live.is_stopping() {
            live.dir().refresh_catalog();
            tracing::info!("scrubbed {bytes} bytes of {:?} in {:.1?}", live.dir().path(), host.now() - began);
        }
        wait(live, host, began, |scrubbing| scrubbing.interval).await;
        logs = live.dir().logs().iter().map(Log::id).collect();
    }
}

/// Returns the number of bytes read.
async fn scrub(live: &LiveDir, host: &dyn Host, log: Log) -> u64 {
    let (mut next, mut total) = (Some(Offset(0)), 0);
    while let Some(from) = next.filter(|_| !live.is_stopping()) {
        let (began, scrubbed) = (host.now(), log.clone());
        let step = live.blocking(move |dir| dir.scrub(&scrubbed, from)).await;
        let step = step.inspect_err(|error| tracing::warn!("cannot scrub {:?}: {error}", log.path())).ok();
        let bytes = step.map_or(0, |step| step.bytes);
        (next, total) = (step.and_then(|step| step.next), total + bytes);
        let seconds = |scrubbing: Scrubbing| bytes.max(STEP_BYTES_MIN) as f64 / scrubbing.bytes_per_second;
        wait(live, host, began, |it| Duration::try_from_secs_f64(seconds(it)).unwrap_or(Duration::MAX)).await;
    }
    total
}

/// Waits until a pause, which follows the settings as they change, has passed `since` then.
async fn wait(live: &LiveDir, host: &dyn Host, since: Instant, pause: impl Fn(Scrubbing) -> Duration) {
    while !live.is_stopping()
        && let Some(left) = pause(live.scrubbing()).checked_sub(host.now() - since).filter(|left| !left.is_zero())
    {
        live.rest(left.min(PAUSE_MAX)).await;
    }
}
