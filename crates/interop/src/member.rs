//! A consumer that stays in its group, and reports how rebalances treat it.

use std::collections::BTreeSet;

use kampa_harness::soon;

use crate::{Broker, Driver, Program};

/// What a rebalance did to a member's partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It gained these.
    Assigned(BTreeSet<i32>),
    /// It gave these up.
    Revoked(BTreeSet<i32>),
}

impl Change {
    /// `None` if the line names no partition.
    fn parse(line: &str) -> Option<Self> {
        let (kind, list) = line.split_once('\t').expect("a change has two fields");
        let partitions = list.split_terminator(',').map(|index| index.parse().expect("a partition is a number"));
        let change = match kind {
            "assigned" => Self::Assigned,
            "revoked" => Self::Revoked,
            _ => panic!("{line:?} is not a change"),
        };
        (!list.is_empty()).then(|| change(partitions.collect()))
    }
}

/// A driver's `member` command.
pub struct Member(Program);

impl Member {
    /// The setting that chooses KIP-848, under which the broker decides how often a member sends heartbeats.
    pub const CONSUMER_PROTOCOL: &str = "group.protocol=consumer";

    /// Starts a consumer, with the library's own `SETTING=VALUE`s.
    pub fn join(driver: Driver, broker: &Broker, topic: &str, group: &str, settings: &[&str]) -> Self {
        let mut command = driver.command("member", broker, topic);
        // A member learns of a rebalance from its next heartbeat.
        let pace = (!settings.contains(&Self::CONSUMER_PROTOCOL)).then_some("heartbeat.interval.ms=100");
        command.arg(group).args(pace).args(settings);
        Self(Program::start(&mut command, ""))
    }

    /// All its changes so far.
    pub fn history(&self) -> Vec<Change> {
        let printed = self.0.output().stdout;
        printed.split_inclusive('\n').filter_map(|line| Change::parse(line.strip_suffix('\n')?)).collect()
    }

    /// Its partitions, once it has `count` of them.
    #[track_caller]
    pub fn wait_for_share(&mut self, count: usize) -> BTreeSet<i32> {
        soon("a member to get its share", || {
            assert!(self.0.is_running(), "the member has ended");
            let share = self.history().iter().fold(BTreeSet::new(), |share, change| match change {
                Change::Assigned(partitions) => &share | partitions,
                Change::Revoked(partitions) => &share - partitions,
            });
            (share.len() == count).then_some(share)
        })
    }

    /// Closes the consumer, and waits until it has ended.
    pub fn close(self) {
        self.0.finish();
    }
}
