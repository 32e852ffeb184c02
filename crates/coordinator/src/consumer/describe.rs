//! What operators can learn of a group.

use kampa_metadata::ClusterImage;
use kampa_protocol::messages::consumer_group_describe::{Assignment, DescribedGroup, Member, TopicPartitions};
use kampa_protocol::messages::consumer_protocol::PROTOCOL_TYPE;
use kampa_protocol::messages::list_groups::ListedGroup;
use kampa_protocol::{PartitionId, Str};

use super::{ConsumerGroup, by_topic};
use crate::GroupConfig;

impl ConsumerGroup {
    fn state(&self) -> Str {
        Str::new_static(if self.is_empty() {
            "Empty"
        } else if self.assignment_epoch() != self.epoch() {
            "Assigning"
        } else if self.members.iter().all(|(id, _)| self.holdings.of(id).has_reached(self.epoch())) {
            "Stable"
        } else {
            "Reconciling"
        })
    }

    pub(crate) fn listing(&self, group_id: &Str) -> ListedGroup {
        ListedGroup {
            group_id: group_id.clone(),
            protocol_type: Str::new_static(PROTOCOL_TYPE),
            group_state: self.state(),
            group_type: Str::new_static("consumer"),
            ..Default::default()
        }
    }

    pub(crate) fn describe(&self, group_id: &Str, config: &GroupConfig, image: &ClusterImage) -> DescribedGroup {
        let members = self.members.iter().map(|(id, member)| Member {
            member_id: id.clone(),
            instance_id: member.instance_id.clone(),
            rack_id: member.rack_id.clone(),
            member_epoch: self.holdings.of(id).epoch,
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            subscribed_topic_names: member.subscribed_topic_names.clone(),
            subscribed_topic_regex: member.subscribed_topic_regex.clone(),
            assignment: named(image, self.holdings.of(id).assigned.keys()),
            target_assignment: named(image, self.target(id).iter()),
            member_type: member.classic().is_none().into(),
            ..Default::default()
        });
        DescribedGroup {
            group_id: group_id.clone(),
            group_state: self.state(),
            group_epoch: self.epoch(),
            assignment_epoch: self.assignment_epoch(),
            assignor_name: Str::new_static(self.assignor(config).name()),
            members: members.collect(),
            ..Default::default()
        }
    }
}

/// Leaves out the topics that have been deleted.
fn named<'a>(image: &ClusterImage, partitions: impl Iterator<Item = &'a PartitionId>) -> Assignment {
    let topic = |(topic_id, partitions)| {
        let topic_name = image.topic_by_id(topic_id)?.name.clone();
        Some(TopicPartitions { topic_id, topic_name, partitions, ..Default::default() })
    };
    Assignment { topic_partitions: by_topic(partitions).filter_map(topic).collect(), ..Default::default() }
}
