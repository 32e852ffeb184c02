//! Looks inside the nodes after every tick: whoever could be elected must have every committed record on disk.
//!
//! A client learns of a breach only if the wrong node fails before the replica catches up, which is seldom.

use std::collections::BTreeMap;

use kampa_metadata::{ClusterImage, PartitionState, Topic};
use kampa_protocol::{BrokerId, LeaderEpoch, Offset, PartitionId};

use crate::Breach;
use crate::ledger::Ledger;
use crate::machine::Machine;

#[derive(Default)]
pub(crate) struct Referee {
    /// The latest that any node has had.
    image: ClusterImage,
    /// The highest watermark that any leader has shown. Only with write caching may an unclean election start it anew.
    committed: BTreeMap<(PartitionId, Option<LeaderEpoch>), Offset>,
    sightings: Vec<Sighting>,
}

/// One replica after a tick.
#[derive(PartialEq, Eq)]
struct Sighting {
    id: PartitionId,
    broker: BrokerId,
    durable_end: Offset,
    /// Its epoch and high watermark, if it leads.
    shown: Option<(LeaderEpoch, Offset)>,
}

impl Referee {
    pub(crate) fn image(&self) -> &ClusterImage {
        &self.image
    }

    /// Below which offset a partition's records have been promised a second copy on disk.
    pub(crate) fn committed(&self, id: PartitionId) -> Offset {
        self.committed.get(&(id, None)).copied().unwrap_or_default()
    }

    pub(crate) fn check(&mut self, machines: &[Machine], ledger: &Ledger) {
        let (version, mut sightings) = (self.image.version(), Vec::with_capacity(self.sightings.len()));
        for (broker, machine) in (1..).map(BrokerId).zip(machines) {
            let process = machine.process();
            let Some(inspector) = process.inspector.get() else { continue };
            if let Some(later) = inspector.image_after(self.image.version()) {
                self.image = later;
            }
            inspector.for_each_replica(|replica| {
                let (log, shown) = (replica.log(), replica.bounds(None).ok().map(|it| (it.epoch, it.high_watermark)));
                sightings.push(Sighting { id: log.id(), broker, durable_end: log.offsets().durable_end, shown });
            });
        }
        // Most ticks change nothing.
        if version == self.image.version() && sightings == self.sightings {
            return;
        }
        self.sightings = sightings;
        for topic in self.image.clone().topics() {
            for (index, state) in topic.indexed_partitions() {
                self.check_partition(topic, index, state, ledger);
            }
        }
    }

    fn check_partition(&mut self, topic: &Topic, index: i32, state: &PartitionState, ledger: &Ledger) {
        let (id, name) = (topic.partition_id(index), &topic.name);
        let fresh_start = state.unclean_epoch.filter(|_| caches_writes(topic));
        let replicas = || self.sightings.iter().filter(|it| it.id == id);

        let shown = replicas().filter_map(|it| it.shown).filter(|&(epoch, _)| Some(epoch) >= fresh_start);
        let committed = self.committed.entry((id, fresh_start)).or_default();
        *committed = shown.map(|(_, high_watermark)| high_watermark).fold(*committed, Ord::max);

        for Sighting { broker, durable_end: end, .. } in replicas() {
            let is_electable = || state.isr.contains(broker) || state.elr.contains(broker);
            ledger.require(end >= committed || !is_electable(), Breach::UnsafeReplica, || {
                format!("{name}-{index} is committed up to {committed}, but electable broker {broker} ends at {end}")
            });
        }
    }
}

pub(crate) fn caches_writes(topic: &Topic) -> bool {
    topic.configs.get("write.caching").is_some_and(|value| value == "true")
}
