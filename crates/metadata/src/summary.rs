//! What a draft does to leaders and in-sync replicas, in a bounded number of lines.

use kampa_protocol::{BrokerId, Str};

use crate::draft::Draft;
use crate::image::{PartitionState, TopicChange};

const PARTITIONS_LISTED_MAX: usize = 10;

impl Draft {
    /// How many partitions get a leader that may lack committed records.
    pub fn unclean_elections(&self) -> usize {
        self.changed().iter().filter(|(.., old, new)| new.unclean_epoch != old.unclean_epoch).count()
    }

    /// Lines for the controller's log: one for each existing partition whose ISR or leader changes, up to a limit.
    pub fn summary(&self) -> Vec<String> {
        let changed = self.changed();
        let (listed, rest) = changed.split_at(changed.len().min(PARTITIONS_LISTED_MAX));
        let mut lines = Vec::from_iter(listed.iter().map(|(topic, index, old, new)| {
            let isr = format!("ISR {:?} -> {:?}", numbers(&old.isr), numbers(&new.isr));
            let leader = format!("leader {} -> {}", name(old.leader), name(new.leader));
            let unclean = if new.unclean_epoch == old.unclean_epoch { "" } else { ", by an unclean election" };
            format!("{topic}-{index}: {isr}, {leader} in epoch {}{unclean}", new.leader_epoch)
        }));
        if !rest.is_empty() {
            let offline = rest.iter().filter(|(.., new)| new.leader.is_none()).count();
            let moved = rest.iter().filter(|(.., old, new)| new.leader.is_some() && new.leader != old.leader).count();
            lines.push(format!("and {} more partitions: {moved} with a new leader, {offline} with none", rest.len()));
        }
        lines
    }

    fn changed(&self) -> Vec<(&Str, i32, &PartitionState, &PartitionState)> {
        let mut changed = Vec::new();
        for change in self.image().topic_changes(&self.base) {
            let TopicChange::Updated(topic) = change else { continue };
            let Some(before) = self.base.topic_by_id(topic.id) else { continue };
            let pairs = topic.indexed_partitions().zip(&before.partitions);
            let differing = pairs.filter(|((_, new), old)| new.isr != old.isr || new.leader_epoch != old.leader_epoch);
            changed.extend(differing.map(|((index, new), old)| (&topic.name, index, old, new)));
        }
        changed
    }
}

fn numbers(ids: &[BrokerId]) -> Vec<i32> {
    ids.iter().map(|id| id.0).collect()
}

fn name(leader: Option<BrokerId>) -> String {
    leader.map_or_else(|| "none".to_owned(), |id| id.to_string())
}
