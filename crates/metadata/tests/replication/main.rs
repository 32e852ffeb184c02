//! Who leads and who is in sync, as brokers come and go.

mod joining;
mod placement;
mod restores;
mod rules;
mod sessions;
mod walk;

use kampa_config::{Overrides, Properties, Settings};
use kampa_metadata::{
    ClusterImage, Directory, Draft, IsrChange, IsrError, Layout, NewTopic, PartitionState, Registration,
};
use kampa_protocol::{BrokerId, PartitionId, Uuid};

const PARTITION: PartitionId = PartitionId { topic: Uuid(7), index: 0 };
const CACHING: (&str, &str) = ("write.caching", "true");

/// Brokers 1 to 4, and a topic `t` of one partition.
struct Cluster(Draft);

impl Cluster {
    fn new(replicas: &[i32], configs: &[(&str, &str)]) -> Self {
        let mut cluster = Self(empty());
        (1..=4).for_each(|id| cluster.start(id, 0, true));
        let layout = Layout::Manual(vec![ids(replicas)]);
        let topic = NewTopic { name: "t".into(), id: PARTITION.topic, layout, configs: overrides(configs) };
        cluster.0.create_topic(topic).expect("the topic is valid");
        cluster
    }

    fn start(&mut self, id: i32, disk: u128, was_clean: bool) {
        self.0.register_broker(BrokerId(id), registration(disk, was_clean), |_| true).expect("the id is free");
    }

    fn fence(&mut self, brokers: &[i32]) {
        brokers.iter().for_each(|&id| self.0.fence_broker(BrokerId(id)));
    }

    fn state(&self) -> &PartitionState {
        self.0.image().partition(PARTITION).expect("the topic exists").1
    }

    fn epoch(&self, id: BrokerId) -> u64 {
        self.0.image().broker(id).map_or(0, |broker| broker.epoch)
    }

    fn proposal(&self, isr: &[i32]) -> IsrChange {
        let PartitionState { leader_epoch, partition_epoch, .. } = *self.state();
        let isr = ids(isr).into_iter().map(|id| (id, self.epoch(id))).collect();
        IsrChange { partition: PARTITION, leader_epoch, partition_epoch, isr }
    }

    fn send(&mut self, change: &IsrChange) -> Result<(), IsrError> {
        let leader = self.state().leader.unwrap_or_default();
        self.0.alter_isr(leader, self.epoch(leader), change)
    }

    fn set_isr(&mut self, isr: &[i32]) -> Result<(), IsrError> {
        self.send(&self.proposal(isr))
    }

    /// `LEADER@EPOCH [ISR] [ELR]`
    fn show(&self) -> String {
        let PartitionState { leader, leader_epoch, isr, elr, .. } = self.state();
        format!("{}@{leader_epoch} {:?} {:?}", BrokerId::to_wire(*leader), numbers(isr), numbers(elr))
    }
}

fn empty() -> Draft {
    Draft::new(&ClusterImage::default(), &Settings::load(&Properties::default()).expect("defaults load").0)
}

fn registration(disk: u128, was_clean: bool) -> Registration {
    Registration {
        directories: vec![Directory { id: Uuid(disk), path: "/data".into(), birthmark: 0 }],
        was_clean,
        ..Default::default()
    }
}

fn overrides(configs: &[(&str, &str)]) -> Overrides {
    configs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn ids(numbers: &[i32]) -> Vec<BrokerId> {
    numbers.iter().copied().map(BrokerId).collect()
}

fn numbers(ids: &[BrokerId]) -> Vec<i32> {
    ids.iter().map(|id| id.0).collect()
}
