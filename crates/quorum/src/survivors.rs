//! Choosing a leader for a partition that has lost every replica known to be complete.
//!
//! Each of its brokers says how far its log goes, again and again until there is a leader, so a new controller needs
//! nothing from its predecessor. A report holds only for the leader epoch and the run of the broker that it was made in.

use std::collections::BTreeMap;

use kampa_metadata::ClusterImage;
use kampa_protocol::{BrokerId, LeaderEpoch, Offset, PartitionId};
use parking_lot::Mutex;

use crate::Unavailable;
use crate::rpc::{Answer, ReportLogs, WireLog};
use crate::voter::Voter;

/// What one replica has of a partition that nobody leads.
#[derive(Clone, Copy, Debug)]
pub struct Survivor {
    /// The partition.
    pub partition: PartitionId,
    /// The epoch in which it has no leader.
    pub leader_epoch: LeaderEpoch,
    /// The epoch of the log's last record, if it has any.
    pub last_epoch: Option<LeaderEpoch>,
    /// The log's end.
    pub end: Offset,
}

/// The latest report of each broker, with the broker epoch that it was made in.
#[derive(Default)]
pub(crate) struct Reports(Mutex<BTreeMap<BrokerId, (u64, Vec<Survivor>)>>);

type Logs = Vec<(BrokerId, Option<LeaderEpoch>, Offset)>;

impl Voter {
    pub(crate) async fn on_report_logs(&self, report: ReportLogs) -> Result<Answer, Unavailable> {
        let reports = {
            let mut reports = self.reports.0.lock();
            let survivors = report.logs.into_iter().map(Into::into).collect();
            reports.insert(BrokerId(report.broker), (report.broker_epoch as u64, survivors));
            reports.clone()
        };
        let elected = self.change(move |draft| {
            for (partition, logs) in still_valid(&reports, draft.image()) {
                draft.elect_best(partition, &logs);
            }
        });
        Ok(Answer::at(elected.await?.version))
    }
}

fn still_valid(
    reports: &BTreeMap<BrokerId, (u64, Vec<Survivor>)>,
    image: &ClusterImage,
) -> BTreeMap<PartitionId, Logs> {
    let mut valid: BTreeMap<_, Logs> = BTreeMap::new();
    for (&broker, (epoch, survivors)) in reports {
        let is_current = |survivor: &&Survivor| {
            image.broker(broker).is_some_and(|known| known.epoch == *epoch)
                && image
                    .partition(survivor.partition)
                    .is_some_and(|(_, state)| state.leader_epoch == survivor.leader_epoch)
        };
        for survivor in survivors.iter().filter(is_current) {
            valid.entry(survivor.partition).or_default().push((broker, survivor.last_epoch, survivor.end));
        }
    }
    valid
}

impl From<&Survivor> for WireLog {
    fn from(&Survivor { partition, leader_epoch, last_epoch, end }: &Survivor) -> Self {
        let (leader_epoch, last_epoch) = (leader_epoch.0, LeaderEpoch::to_wire(last_epoch));
        Self {
            topic: partition.topic,
            index: partition.index,
            leader_epoch,
            last_epoch,
            end: end.0,
            ..Default::default()
        }
    }
}

impl From<WireLog> for Survivor {
    fn from(WireLog { topic, index, leader_epoch, last_epoch, end, .. }: WireLog) -> Self {
        let (leader_epoch, last_epoch) = (LeaderEpoch(leader_epoch), LeaderEpoch::from_wire(last_epoch));
        Self { partition: PartitionId { topic, index }, leader_epoch, last_epoch, end: Offset(end) }
    }
}
