//! Repairs a directory's damaged segments from other replicas, one at a time.
//!
//! - Offsets are lost once every other replica has said that it has no good copy. They are still asked for again.
//! - They are discarded only where the topic's settings allow that, and never while a running replica may have them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use kampa_client::{Address, Connection};
use kampa_host::Host;
use kampa_protocol::{BrokerId, ErrorCode, LeaderEpoch, Offset, PartitionId};
use kampa_storage::{Error, Repair, RepairReport, Step};

use crate::copy::{CopyRequest, CopyResponse};
use crate::replicas::name;
use crate::{LiveDir, Partition};

const EXAMINED_AT_ONCE: usize = 8 << 20;
const RETRY_MIN: Duration = Duration::from_millis(250);
const RETRY_MAX: Duration = Duration::from_secs(8);

/// A partition's other replicas.
#[derive(Clone, Debug)]
pub struct Fellows {
    /// Each with its address, if it is running.
    pub replicas: Vec<(BrokerId, Option<Address>)>,
    /// `unclean.repair.enable`
    pub may_discard: bool,
}

/// Looks up a partition's other replicas, which are unknown until the broker has its metadata.
pub type FindFellows<'a> = &'a (dyn Fn(PartitionId) -> Option<Fellows> + Sync);

pub(crate) struct Mender<'a> {
    live: &'a LiveDir,
    host: &'a dyn Host,
    find_fellows: FindFellows<'a>,
    connections: BTreeMap<BrokerId, Option<Connection>>,
    /// When each partition may be tried again, and how long it was left.
    failures: BTreeMap<PartitionId, (Instant, Duration)>,
}

/// Why a segment has not been repaired.
#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error("no replica has a good copy")]
    Lost,
    #[error("a replica that may have a good copy does not answer")]
    Unanswered,
    #[error("the log has changed meanwhile")]
    Overtaken,
    #[error(transparent)]
    Storage(#[from] Error),
}

/// What to do about some offsets, from the first of them on.
enum Remedy {
    Copy(CopyResponse),
    Discard { below: Offset },
    Leave { below: Offset, why: Setback },
}

impl<'a> Mender<'a> {
    pub(crate) fn new(live: &'a LiveDir, host: &'a dyn Host, find_fellows: FindFellows<'a>) -> Self {
        Self { live, host, find_fellows, connections: BTreeMap::new(), failures: BTreeMap::new() }
    }

    /// Runs until the directory stops.
    pub(crate) async fn run(mut self) {
        while self.live.ailment().await {
            let ailing = Vec::from_iter(self.live.dir().ailing_logs().iter().map(|log| log.id()));
            self.failures.retain(|id, _| ailing.contains(id));
            for partition in ailing.into_iter().filter_map(|id| self.live.partition(id)) {
                let id = partition.log().id();
                let failure = self.failures.get(&id).copied();
                if failure.is_some_and(|(retry_at, _)| self.host.now() < retry_at) {
                    continue;
                }
                let Err(setback) = self.mend(&partition).await else {
                    self.failures.remove(&id);
                    continue;
                };
                let pause = failure.map_or(RETRY_MIN, |(_, pause)| RETRY_MAX.min(2 * pause));
                self.failures.insert(id, (self.host.now() + pause, pause));
                if pause == RETRY_MAX / 2 && !matches!(setback, Setback::Lost) {
                    tracing::error!("cannot repair {} yet, and will keep trying: {setback}", name(&partition));
                }
            }
            self.connections.clear();
        }
    }

    /// A segment that cannot be repaired holds up no other.
    async fn mend(&mut self, partition: &Partition) -> Result<(), Setback> {
        self.examine(partition).await?;
        let (_rewriting, mut outcome) = (partition.rewriting.lock().await, Ok(()));
        for in_segment in partition.log().damage().chunk_by(|a, b| a.segment == b.segment) {
            // Asking first spares the disk a copy of the segment that would be no better.
            let mut can_gain = false;
            for damage in in_segment {
                let prospect = self.prospect(partition, damage.offsets.clone()).await;
                can_gain |= prospect.is_ok();
                outcome = outcome.and(prospect);
            }
            if can_gain {
                outcome = outcome.and(self.repair(partition, in_segment[0].segment).await);
            }
        }
        self.examine(partition).await.and(outcome)
    }

    async fn examine(&self, partition: &Partition) -> Result<(), Setback> {
        let mut is_suspect = true;
        while is_suspect && !self.live.is_stopping() {
            let log = partition.log().clone();
            is_suspect = self.host.blocking(move || log.examine(EXAMINED_AT_ONCE)).await?;
        }
        Ok(())
    }

    /// Succeeds if a repair would do this damage any good.
    async fn prospect(&mut self, partition: &Partition, damaged: Range<Offset>) -> Result<(), Setback> {
        let (mut from, mut setback) = (damaged.start, None);
        while let Some(needed) = partition.log().needed_of(from..damaged.end) {
            from = match self.find_remedy(partition, needed).await {
                Remedy::Copy(copy) if copy.records.is_empty() => copy.next,
                Remedy::Copy(_) | Remedy::Discard { .. } => return Ok(()),
                Remedy::Leave { below, why } => {
                    setback = setback.filter(|earlier| !matches!(earlier, Setback::Lost)).or(Some(why));
                    below
                }
            };
        }
        if matches!(setback, Some(Setback::Lost)) && partition.log().mark_lost(damaged.start) {
            let (name, Range { start, end }) = (name(partition), damaged);
            tracing::error!(
                "offsets {start} to {} of {name} are lost, since no replica has a good copy. Consumers get an error there, \
                 and can read on from offset {end}. Restore the segment from a backup, or give those records up by setting \
                 unclean.repair.enable=true on the topic",
                end + -1,
            );
        }
        setback.map_or(Ok(()), Err)
    }

    async fn repair(&mut self, partition: &Partition, segment: Offset) -> Result<(), Setback> {
        // The partition may have moved to another directory by now.
        let log = self.live.dir().log(partition.log().id()).ok_or(Setback::Overtaken)?;
        let repair = self.live.blocking(move |dir| dir.begin_repair(&log, segment)).await?;
        let RepairReport { restored_records, discarded } =
            self.finish(partition, repair.ok_or(Setback::Overtaken)?).await?;
        let name = name(partition);
        for Range { start, end } in discarded {
            tracing::error!("discarded offsets {start} to {} of {name}, as unclean.repair.enable allows", end + -1);
        }
        let source = match restored_records {
            0 => String::new(),
            count => format!(" with {count} records from other replicas"),
        };
        tracing::warn!(
            "repaired the segment of {name} at offset {segment}{source}; \
             its former file is kept with a name that ends in .damaged, and may be removed"
        );
        partition.on_cleaned();
        Ok(())
    }

    async fn finish(&mut self, partition: &Partition, mut repair: Repair) -> Result<RepairReport, Setback> {
        let setback = loop {
            let remedy = match repair.needs() {
                _ if self.live.is_stopping() => break Setback::Overtaken,
                Some(needed) => Some(self.find_remedy(partition, needed).await),
                None => None,
            };
            let step;
            (step, repair) = self.host.blocking(move || (advance(&mut repair, remedy), repair)).await;
            match step {
                Ok(Step::Unfinished) => {}
                Ok(Step::Finished) => return Ok(repair.report().clone()),
                Ok(Step::Cancelled) => break Setback::Overtaken,
                Err(setback) => break setback,
            }
        };
        self.host.blocking(move || repair.abandon()).await;
        Err(setback)
    }

    async fn find_remedy(
        &mut self,
        partition: &Partition,
        (offsets, epoch): (Range<Offset>, Option<LeaderEpoch>),
    ) -> Remedy {
        let mut below = offsets.end;
        let Some(Fellows { replicas, may_discard }) = (self.find_fellows)(partition.log().id()) else {
            return Remedy::Leave { below, why: Setback::Unanswered };
        };
        let (request, mut is_any_down, mut is_any_silent) = (CopyRequest::new(partition, offsets, epoch), false, false);
        for (broker, address) in replicas {
            let Some(address) = address else {
                is_any_down = true;
                continue;
            };
            let response = match self.live.is_stopping() {
                false => request.send(self.host, &address, self.connections.entry(broker).or_default()).await,
                true => None,
            };
            match response.filter(|response| response.next > request.from) {
                Some(copy) if copy.error_code == ErrorCode::NONE => return Remedy::Copy(copy),
                Some(lack) if lack.error_code == ErrorCode::CORRUPT_MESSAGE => below = below.min(lack.next),
                _ => is_any_silent = true,
            }
        }
        match (is_any_silent, is_any_down) {
            (false, _) if may_discard => Remedy::Discard { below },
            (false, false) => Remedy::Leave { below, why: Setback::Lost },
            _ => Remedy::Leave { below, why: Setback::Unanswered },
        }
    }
}

fn advance(repair: &mut Repair, remedy: Option<Remedy>) -> Result<Step, Setback> {
    match remedy {
        Some(Remedy::Copy(copy)) => repair.supply(&copy.records, copy.next).map_err(|_| Setback::Unanswered)?,
        Some(Remedy::Discard { below }) => repair.discard(below)?,
        Some(Remedy::Leave { below, .. }) => repair.leave(below)?,
        None => {}
    }
    Ok(repair.step()?)
}
