//! The task that takes replicas into one directory: it drives each [`Transfer`], and hands the partition over.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kampa_protocol::PartitionId;
use kampa_storage::{Error, Transfer};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Move, Moves};
use crate::partition::Copying;
use crate::replicas::name;
use crate::{LiveDir, Replicas};

/// What is copied between two syncs, and between two looks at whether the move is still wanted.
const STEP_BYTES_MAX: usize = 8 << 20;
const STEP_BYTES_MIN: usize = 1 << 10;

/// After a pass this short, what has been appended meanwhile is copied with appends paused.
const LAST_PASS_MAX: Duration = Duration::from_millis(250);

/// Appends go on, and the hand-over is tried again later, if it has not reached its turning point after this long.
const PAUSE_MAX: Duration = Duration::from_secs(5);

/// After a hand-over that came to nothing, appends go on for this many times as long as it took.
const RESPITE: u32 = 10;

/// How soon a move that waits notices a change.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Mover<'a> {
    moves: &'a Moves,
    replicas: &'a Replicas,
    to: usize,
    changes: watch::Receiver<BTreeMap<PartitionId, Move>>,
}

/// The move that is under way.
struct Job<'a> {
    id: PartitionId,
    source: &'a LiveDir,
    copying: Copying,
    /// Locked by one blocking job at a time.
    transfer: Arc<Mutex<Transfer>>,
}

impl<'a> Mover<'a> {
    pub(super) fn new(moves: &'a Moves, to: usize, replicas: &'a Replicas) -> Self {
        Self { moves, replicas, to, changes: moves.wanted.subscribe() }
    }

    pub(super) async fn run(mut self) {
        self.resume().await;
        loop {
            let Some(&id) = self.take_stock().await.first() else {
                let _ = self.changes.changed().await;
                continue;
            };
            let Some(job) = self.begin(id) else {
                self.moves.host.sleep(LOOK_INTERVAL).await;
                continue;
            };
            match self.carry_out(&job).await {
                Err(error) if self.is_wanted(&job) => {
                    let (name, path) = (name(job.copying.partition()), self.destination().dir().path());
                    tracing::error!("{name} stays where it is, since it cannot be moved to {path:?}: {error}");
                    self.give_up(id).await;
                }
                _ => {}
            }
        }
    }

    async fn resume(&self) {
        let dir = self.destination().dir().clone();
        let unfinished = self.blocking(move || dir.expected_logs()).await.unwrap_or_default();
        let mut placement = self.moves.placement().await;
        for id in unfinished.into_iter().filter(|&id| self.moves.destination(id).is_none()) {
            let _ = placement.move_to(id, self.to);
        }
    }

    /// Gives each move to this directory its folder, removes those of the others, and returns the former.
    async fn take_stock(&mut self) -> Vec<PartitionId> {
        let bound_here = |(&id, it): (&PartitionId, &Move)| (it.to == self.to).then_some(id);
        let wanted = Vec::from_iter(self.changes.borrow_and_update().iter().filter_map(bound_here));
        let (mut ids, mut logs) = (Vec::new(), Vec::new());
        for id in wanted {
            match self.moves.find(id).filter(|&(from, _)| from != self.to) {
                Some((_, partition)) => _ = (ids.push(id), logs.push(partition.log().clone())),
                None => self.give_up(id).await,
            }
        }
        let dir = self.destination().dir().clone();
        // Each move that this leaves without a folder fails in its turn, and is reported then.
        let _ = self.blocking(move || dir.expect_logs(&logs)).await.inspect_err(|error| tracing::debug!("{error}"));
        ids
    }

    fn begin(&self, id: PartitionId) -> Option<Job<'a>> {
        let (from, partition) = self.moves.find(id)?;
        let (source, destination) = (&*self.moves.dirs[from], self.destination());
        let transfer = Transfer::new(source.dir(), id, destination.dir(), destination.reserve_size())?;
        Some(Job { id, source, copying: partition.begin_copy()?, transfer: Arc::new(Mutex::new(transfer)) })
    }

    /// Returns once the replica is here, or is no longer wanted here.
    async fn carry_out(&mut self, job: &Job<'_>) -> Result<(), Error> {
        let (host, throttle) = (&self.moves.host, &self.moves.throttle);
        let step_bytes = || throttle.portion().clamp(STEP_BYTES_MIN, STEP_BYTES_MAX) as u64;
        let mut rests_until = None;
        while self.is_wanted(job) {
            let backlog = self.work(job, Transfer::begin_pass).await?;
            let began = host.now();
            loop {
                // A move that was cancelled may be wanted again by now, but has lost its files.
                let has_changes = self.changes.has_changed().unwrap_or(false);
                if (has_changes && !self.take_stock().await.contains(&job.id)) || !self.is_wanted(job) {
                    return Ok(());
                }
                if let Some(at) = throttle.resumes_at(host.now()).max(rests_until.filter(|&at| at > host.now())) {
                    host.sleep_until(at.min(host.now() + LOOK_INTERVAL)).await;
                    continue;
                }
                let max_bytes = step_bytes();
                let Some(bytes) = self.work(job, move |transfer| transfer.step(max_bytes)).await? else { break };
                throttle.charge(bytes as usize, host.now());
                self.note_progress(job);
            }
            let ended = host.now();
            if (backlog <= step_bytes() || ended - began <= LAST_PASS_MAX) && !self.hand_over(job).await? {
                rests_until = Some(host.now() + LOOK_INTERVAL.max((host.now() - ended) * RESPITE));
            }
        }
        Ok(())
    }

    /// Returns whether the replica has left its directory.
    async fn hand_over(&self, job: &Job<'_>) -> Result<bool, Error> {
        let (host, partition, destination) = (&self.moves.host, job.copying.partition(), self.destination());
        let (pause, deadline) = (job.copying.pause(), host.now() + PAUSE_MAX);
        let mut finishing = pin!(self.work(job, Transfer::finish));
        let finished = host.timeout_at(deadline, &mut finishing).await;
        let locks = async { (self.moves.placement().await, self.replicas.hold_roles().await) };
        let locks = if matches!(finished, Some(Ok(()))) { host.timeout_at(deadline, locks).await } else { None };
        let Some(locks) = locks.filter(|_| self.is_wanted(job) && destination.is_usable()) else {
            drop(pause);
            let finished = if let Some(finished) = finished { finished } else { finishing.await };
            return finished.and(self.retract(job).await);
        };

        // The pause goes with the job, which outlives this task if the broker stops.
        let (departed, pause) = self.work(job, |transfer| (transfer.depart(), pause)).await;
        let Some(departed) = departed? else {
            drop((pause, locks));
            return self.retract(job).await;
        };
        job.source.pass_on(job.id, destination);
        match self.blocking(|| departed.arrive()).await {
            Ok((log, trash)) => {
                destination.house(partition, log);
                drop(self.blocking(|| drop(trash)));
                tracing::info!("moved {} to {:?}", name(partition), destination.dir().path());
            }
            Err(error) => {
                destination.dir().fail(error.to_string());
                partition.resign();
            }
        }
        self.moves.set_destination(job.id, None);
        Ok(true)
    }

    async fn retract(&self, job: &Job<'_>) -> Result<bool, Error> {
        self.work(job, |transfer| transfer.retract()).await.map(|()| false)
    }

    fn is_wanted(&self, job: &Job<'_>) -> bool {
        self.moves.destination(job.id) == Some(self.to)
            && job.source.partition(job.id).is_some_and(|held| Arc::ptr_eq(&held, job.copying.partition()))
    }

    async fn give_up(&self, id: PartitionId) {
        let _placement = self.moves.placement().await;
        if self.moves.destination(id) == Some(self.to) {
            self.moves.set_destination(id, None);
        }
    }

    fn note_progress(&self, job: &Job<'_>) {
        self.moves.wanted.send_if_modified(|wanted| {
            if let Some(it) = wanted.get_mut(&job.id).filter(|it| it.to == self.to) {
                (it.copied_bytes, it.copied_end) = job.transfer.lock().progress();
            }
            false
        });
    }

    fn destination(&self) -> &'a LiveDir {
        &self.moves.dirs[self.to]
    }

    async fn work<T: Send + 'static>(
        &self,
        job: &Job<'_>,
        work: impl FnOnce(&mut Transfer) -> T + Send + 'static,
    ) -> T {
        let transfer = job.transfer.clone();
        self.blocking(move || work(&mut transfer.lock())).await
    }

    fn blocking<T, F>(&self, work: F) -> impl Future<Output = T> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let working = self.moves.working.clone().try_read_owned();
        self.moves.host.blocking(move || (work(), working).0)
    }
}
