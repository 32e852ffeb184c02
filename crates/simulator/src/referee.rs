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
}

impl Referee {
    pub(crate) fn image(&self) -> &ClusterImage {
        &self.image
    }

    pub(crate) fn check(&mut self, machines: &[Machine], ledger: &Ledger) {
        let images = machines.iter().filter_map(|machine| machine.process().inspector.get()?.image());
        let image = images.chain([self.image.clone()]).max_by_key(ClusterImage::version).unwrap_or_default();
        for topic in image.topics() {
            for (index, state) in topic.indexed_partitions() {
                self.check_partition(topic, index, state, machines, ledger);
            }
        }
        self.image = image;
    }

    fn check_partition(
        &mut self,
        topic: &Topic,
        index: i32,
        state: &PartitionState,
        machines: &[Machine],
        ledger: &Ledger,
    ) {
        let (id, name) = (PartitionId { topic: topic.id, index }, &topic.name);
        let caches = topic.configs.get("write.caching").is_some_and(|value| value == "true");
        let fresh_start = state.unclean_epoch.filter(|_| caches);

        let replica_on = |broker: BrokerId| machines[broker.0 as usize - 1].process().inspector.get()?.replica(id);
        let leaders = ledger.topology.brokers().filter_map(|broker| replica_on(BrokerId(broker))?.bounds(None).ok());
        let shown = leaders.filter(|bounds| Some(bounds.epoch) >= fresh_start).map(|it| it.high_watermark);
        let committed = self.committed.entry((id, fresh_start)).or_default();
        *committed = shown.fold(*committed, Ord::max);

        for &broker in state.isr.iter().chain(&state.elr) {
            let Some(end) = replica_on(broker).map(|replica| replica.log().offsets().durable_end) else { continue };
            ledger.require(end >= *committed, Breach::UnsafeReplica, || {
                format!("{name}-{index} is committed up to {committed}, but electable broker {broker} ends at {end}")
            });
        }
    }
}
