//! A log directory at work: its rounds, housekeeping, cleaner, scrub and repairs, each beside the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::stream::{FuturesUnordered, StreamExt};
use kampa_host::{Calendar, Host};
use kampa_protocol::{Offset, PartitionId, Timestamp};
use kampa_storage::disk::{Reserve, Room};
use kampa_storage::{Error, Log, LogDir, LogSpec};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::cleaner::Cleaner;
use crate::fitness::Fitness;
use crate::mender::Mender;
use crate::{Cleaning, FindFellows, Partition, PartitionError, Scrubbing, scrubber};

const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(250);

/// Retention is what frees a full disk, so it does not wait for its usual time then.
const URGENT_RETENTION_INTERVAL: Duration = Duration::from_secs(1);

/// A disk that holds up appends for this long has hung.
const HUNG_AFTER: Duration = Duration::from_secs(10);

/// A [`LogDir`] and the partitions in it.
pub struct LiveDir {
    host: Arc<dyn Host>,
    calendar: Calendar,
    rounds: Arc<Rounds>,
    partitions: RwLock<HashMap<PartitionId, Arc<Partition>>>,
    housekeeping: Mutex<Housekeeping>,
    /// When the round and the maintenance that are under way began.
    round_began: Mutex<Option<Instant>>,
    maintenance_began: Mutex<Option<Instant>>,
    round_count: AtomicU64,
    /// Wakes whoever rests, for new settings or to stop.
    disturbed: Notify,
    /// Wakes the mender, for work or to stop.
    ailing: Notify,
    stopping: AtomicBool,
}

/// The broker's settings for a directory's housekeeping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Housekeeping {
    /// `log.retention.check.interval.ms`
    pub retention_check_interval: Duration,
    /// `producer.id.expiration.ms`
    pub producer_id_expiration: Duration,
    /// `None` if the directory is not to be compacted.
    pub cleaning: Option<Cleaning>,
    /// How it is scrubbed.
    pub scrubbing: Scrubbing,
}

/// What a partition needs of its directory.
pub(crate) struct Rounds {
    pub(crate) dir: LogDir,
    pub(crate) fitness: Fitness,
    requested: Notify,
    maintenance_due: Notify,
    memory_freed: Notify,
    /// Where followers' logs are to start, until they do. A leader's DeleteRecords may be waiting for that.
    wanted_starts: Mutex<BTreeMap<PartitionId, Offset>>,
}

impl Rounds {
    pub(crate) fn request(&self) {
        self.requested.notify_one();
    }

    pub(crate) fn request_start(&self, id: PartitionId, start: Offset) {
        if self.wanted_starts.lock().insert(id, start).is_none() {
            self.maintenance_due.notify_one();
        }
    }

    pub(crate) fn withdraw_start(&self, id: PartitionId) -> Option<Offset> {
        self.wanted_starts.lock().remove(&id)
    }

    pub(crate) async fn room(&self) {
        // A disk that has failed or hung frees nothing, and the append is refused instead.
        let must_wait = || self.dir.is_congested() && !self.fitness.has_hung() && self.dir.check_healthy().is_ok();
        while must_wait() {
            let freed = self.memory_freed.notified();
            if must_wait() {
                freed.await;
            }
        }
    }
}

impl LiveDir {
    /// Wraps a directory. Nothing becomes durable until [`run`](Self::run) is polled.
    pub fn new(host: Arc<dyn Host>, dir: LogDir, reserve: Arc<Reserve>, housekeeping: Housekeeping) -> Self {
        let fitness = Fitness::new(reserve);
        let [requested, maintenance_due, memory_freed] = [(); 3].map(|()| Notify::new());
        let live = Self {
            calendar: Calendar::new(host.clone()),
            host,
            rounds: Arc::new(Rounds {
                dir,
                fitness,
                requested,
                maintenance_due,
                memory_freed,
                wanted_starts: Mutex::default(),
            }),
            partitions: RwLock::default(),
            housekeeping: Mutex::new(housekeeping),
            round_began: Mutex::default(),
            maintenance_began: Mutex::default(),
            round_count: AtomicU64::new(0),
            disturbed: Notify::new(),
            ailing: Notify::new(),
            stopping: AtomicBool::new(false),
        };
        live.adopt(live.dir().logs());
        live
    }

    /// The directory.
    pub fn dir(&self) -> &LogDir {
        &self.rounds.dir
    }

    /// One of its partitions.
    pub fn partition(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.partitions.read().get(&id).cloned()
    }

    /// How many partitions it holds.
    pub fn partition_count(&self) -> usize {
        self.partitions.read().len()
    }

    /// Whether it has neither failed nor, when it was last [examined](Self::examine), hung.
    pub fn is_usable(&self) -> bool {
        !self.rounds.fitness.has_hung() && self.dir().check_healthy().is_ok()
    }

    /// Whether its disk had hung when it was last [examined](Self::examine).
    pub fn has_hung(&self) -> bool {
        self.rounds.fitness.has_hung()
    }

    /// Looks whether its disk has hung, or has come back.
    pub fn examine(&self) {
        let is_overdue =
            |began: &Mutex<Option<Instant>>| began.lock().is_some_and(|at| self.host.now() >= at + HUNG_AFTER);
        // A long checkpoint harms nobody until producers wait for the memory that it would free.
        let has_hung =
            is_overdue(&self.round_began) || (is_overdue(&self.maintenance_began) && self.dir().is_congested());
        if self.rounds.fitness.set_hung(has_hung) {
            self.rounds.memory_freed.notify_waiters();
            match (has_hung, self.dir().path()) {
                (true, path) => {
                    tracing::error!("{path:?} is offline, since its disk has not answered for {HUNG_AFTER:?}")
                }
                (false, path) => tracing::info!("the disk of {path:?} answers again"),
            }
        }
    }

    /// The partitions that have been refused for lack of room since the last call.
    pub fn take_cramped(&self) -> BTreeSet<PartitionId> {
        self.rounds.fitness.take_cramped()
    }

    /// The partitions with damage that another replica may yet repair.
    pub fn under_repair(&self) -> impl Iterator<Item = PartitionId> {
        let ailing = self.dir().ailing_logs().into_iter();
        ailing.filter(|log| log.damage().iter().any(|damage| !damage.is_lost)).map(|log| log.id())
    }

    /// Whether its disk is full, or nearly.
    pub fn lacks_room(&self) -> bool {
        self.room() != Room::Ample
    }

    /// The time by which records expire, which a jump of the wall clock does not carry forward at once.
    pub(crate) fn expiry_time(&self) -> Timestamp {
        Timestamp(self.calendar.date().unix_millis)
    }

    pub(crate) fn room(&self) -> Room {
        self.rounds.fitness.room()
    }

    pub(crate) fn reserve_size(&self) -> u64 {
        self.rounds.fitness.reserve_size()
    }

    /// Syncs what write caching has left in the page cache.
    pub async fn sync(&self) -> Result<(), Error> {
        self.blocking(LogDir::sync).await
    }

    /// Changes the settings of its housekeeping.
    pub fn set_housekeeping(&self, housekeeping: Housekeeping) {
        if std::mem::replace(&mut *self.housekeeping.lock(), housekeeping) != housekeeping {
            self.disturbed.notify_waiters();
        }
    }

    /// Creates partitions: all of them, or none.
    pub async fn create(&self, specs: Vec<LogSpec>) -> Result<(), Error> {
        self.adopt(self.blocking(|dir| dir.create_logs(specs)).await?);
        Ok(())
    }

    /// Deletes those of these partitions that it holds. Their files are removed in the background.
    pub async fn delete(&self, ids: Vec<PartitionId>) -> Result<(), Error> {
        if let Some(trash) = self.remove(ids, LogDir::delete_logs).await? {
            self.host.spawn_blocking(Box::new(|| drop(trash)));
        }
        Ok(())
    }

    /// Like [`delete`](Self::delete), but keeps their folders for an operator.
    pub async fn set_aside(&self, ids: Vec<PartitionId>) -> Result<(), Error> {
        self.remove(ids, LogDir::set_aside_logs).await.map(drop)
    }

    /// Lists a partition whose log has left under the directory that it is going to. It is never listed under neither.
    pub(crate) fn pass_on(&self, id: PartitionId, to: &Self) {
        let partition = self.partition(id);
        to.partitions.write().extend(partition.map(|partition| (id, partition)));
        self.partitions.write().remove(&id);
    }

    /// Gives a partition that has been passed on to this directory its log here.
    pub(crate) fn house(&self, partition: &Arc<Partition>, log: Log) {
        partition.relocate(log, self.rounds.clone());
    }

    /// Moves each partition's start up to an offset, durably, and returns where each starts now.
    pub async fn delete_records(&self, below: Vec<(PartitionId, Offset)>) -> Vec<Result<Offset, PartitionError>> {
        let requests = below.clone();
        let outcome = self.blocking(|dir| dir.delete_records(requests)).await;
        self.starts_moved(&below);
        match outcome {
            Ok(starts) => starts.into_iter().map(|start| Ok(start?)).collect(),
            Err(error) => vec![Err(PartitionError::Storage(Arc::new(error))); below.len()],
        }
    }

    /// Runs rounds and housekeeping until [`stop`](Self::stop), and then closes the directory.
    ///
    /// After an error nothing more is acknowledged, and the directory needs recovery.
    pub async fn run(&self, find_fellows: FindFellows<'_>) -> Result<(), Error> {
        // Each is left to finish what it has begun, so that no I/O is under way when this returns.
        let (rounds, housekeeping, (), (), ()) = tokio::join!(
            self.stop_after(self.run_rounds()),
            self.stop_after(self.keep_house()),
            apart(Cleaner::new(self, &*self.host).run()),
            apart(scrubber::run(self, &*self.host)),
            apart(Mender::new(self, &*self.host, find_fellows).run()),
        );
        rounds.and(housekeeping)?;
        self.blocking(LogDir::close).await
    }

    /// Makes [`run`](Self::run) return.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Release);
        self.rounds.request();
        self.rounds.maintenance_due.notify_one();
        self.ailing.notify_one();
        self.disturbed.notify_waiters();
    }

    /// Whether it has failed, or has been told to stop.
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    pub(crate) fn cleaning(&self) -> Option<Cleaning> {
        self.housekeeping.lock().cleaning
    }

    pub(crate) fn scrubbing(&self) -> Scrubbing {
        self.housekeeping.lock().scrubbing
    }

    /// A number that grows while clients or leaders are writing here.
    pub(crate) fn round_count(&self) -> u64 {
        self.round_count.load(Ordering::Relaxed)
    }

    /// Sleeps, unless the settings change or the directory stops.
    pub(crate) async fn rest(&self, pause: Duration) {
        let disturbed = self.disturbed.notified();
        if !self.is_stopping() {
            self.host.timeout_at(self.host.now() + pause, disturbed).await;
        }
    }

    /// Waits until some log needs the mender, or returns false if the directory stops.
    pub(crate) async fn ailment(&self) -> bool {
        self.ailing.notified().await;
        !self.is_stopping()
    }

    async fn stop_after(&self, work: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
        let outcome = work.await;
        if let Err(error) = &outcome {
            self.dir().fail(error.to_string());
            self.rounds.memory_freed.notify_waiters();
            self.dir()
                .logs()
                .iter()
                .filter_map(|log| self.partition(log.id()))
                .for_each(|partition| partition.resign());
        }
        self.stop();
        outcome
    }

    async fn run_rounds(&self) -> Result<(), Error> {
        let (dir, mut advanced) = (self.dir(), Vec::new());
        while !self.is_stopping() {
            let Some(round) = dir.take_round() else {
                self.rounds.requested.notified().await;
                continue;
            };
            *self.round_began.lock() = Some(self.host.now());
            let performed =
                if round.is_quick() { round.perform() } else { self.host.blocking(|| round.perform()).await };
            *self.round_began.lock() = None;
            dir.complete_round(performed, &mut advanced)?;
            self.report_durable(&mut advanced);
            self.round_count.fetch_add(1, Ordering::Relaxed);
            self.rounds.memory_freed.notify_waiters();
            if dir.needs_maintenance() {
                self.rounds.maintenance_due.notify_one();
            }
            // Quick rounds never wait, and other threads could supply them for ever.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    fn report_durable(&self, advanced: &mut Vec<(PartitionId, Offset)>) {
        let partitions = self.partitions.read();
        for (id, _) in advanced.drain(..) {
            partitions.get(&id).inspect(|partition| partition.on_durable());
        }
    }

    async fn keep_house(&self) -> Result<(), Error> {
        let mut retention_checked_at = self.host.now();
        loop {
            let housekeeping = *self.housekeeping.lock();
            let pause = MAINTENANCE_INTERVAL.min(housekeeping.retention_check_interval);
            self.host.timeout_at(self.host.now() + pause, self.rounds.maintenance_due.notified()).await;
            if self.is_stopping() {
                return Ok(());
            }
            let (now, expiry_time) = (Timestamp(self.host.unix_millis()), self.expiry_time());
            *self.maintenance_began.lock() = Some(self.host.now());
            self.blocking(move |dir| dir.maintain(now)).await?;
            *self.maintenance_began.lock() = None;
            self.rounds.memory_freed.notify_waiters();
            self.settle_starts().await?;
            if !self.dir().ailing_logs().is_empty() {
                self.ailing.notify_one();
            }
            let urgency = if self.lacks_room() { URGENT_RETENTION_INTERVAL } else { Duration::MAX };
            if self.host.now() - retention_checked_at >= housekeeping.retention_check_interval.min(urgency) {
                retention_checked_at = self.host.now();
                let expire = move |dir: &LogDir| {
                    dir.expire_producers(expiry_time, housekeeping.producer_id_expiration.as_millis() as u64);
                    dir.apply_retention(expiry_time)
                };
                self.starts_moved(&self.blocking(expire).await?);
            }
        }
    }

    /// A start that lies past what this replica has on disk is left for the next time.
    async fn settle_starts(&self) -> Result<(), Error> {
        if !self.rounds.wanted_starts.lock().is_empty() {
            self.blocking(LogDir::settle_starts).await?;
            let wanted = Vec::from_iter(self.rounds.wanted_starts.lock().clone());
            let is_short = |id, start| self.dir().log(id).is_some_and(|log| log.offsets().start < start);
            self.rounds.wanted_starts.lock().retain(|&id, &mut start| is_short(id, start));
            self.starts_moved(&wanted);
        }
        Ok(())
    }

    async fn remove<T: Send + 'static>(
        &self,
        mut ids: Vec<PartitionId>,
        remove: fn(&LogDir, Vec<PartitionId>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        // What a failed directory holds must stay known, or it would be created a second time in another.
        self.dir().check_healthy()?;
        ids.retain(|id| self.partitions.write().remove(id).inspect(|partition| partition.resign()).is_some());
        if ids.is_empty() { Ok(None) } else { self.blocking(move |dir| remove(dir, ids)).await.map(Some) }
    }

    fn adopt(&self, logs: Vec<Log>) {
        let mut partitions = self.partitions.write();
        for log in logs {
            partitions.entry(log.id()).or_insert_with(|| Arc::new(Partition::new(log, self.rounds.clone())));
        }
    }

    fn starts_moved(&self, starts: &[(PartitionId, Offset)]) {
        starts.iter().filter_map(|&(id, _)| self.partition(id)).for_each(|partition| partition.on_start_moved());
    }

    pub(crate) async fn blocking<T: Send + 'static>(&self, job: impl FnOnce(&LogDir) -> T + Send + 'static) -> T {
        let dir = self.dir().clone();
        self.host.blocking(move || job(&dir)).await
    }
}

/// Polls `work` only when that itself has been woken, and not at each of the rounds that share its task.
async fn apart(work: impl Future<Output = ()>) {
    FuturesUnordered::from_iter([work]).next().await;
}
