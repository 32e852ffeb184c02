//! The consumer protocol's side of a change of protocol. Members keep their ids and their partitions throughout.

use kampa_metadata::ClusterImage;
use kampa_protocol::messages::consumer_protocol::{self, ConsumerProtocolAssignment, ConsumerProtocolSubscription};
use kampa_protocol::{ErrorCode, Str};

use super::classic_members::{by_id, member};
use super::holding::{Holding, Progress, Since};
use super::{ConsumerGroup, FIRST_EPOCH, Refusal, target_record};
use crate::GroupConfig;
use crate::classic::{ClassicGroup, Member, Profile, Protocol};
use crate::context::Context;
use crate::record::consumer::{ConsumerRecord, MetadataValue, TargetMetadataValue};

/// The records of a group with the members of a classic one, which may have none, and with room for a newcomer that may
/// have an instance id.
pub(crate) fn upgrade(
    cx: &Context<'_>,
    classic: &ClassicGroup,
    newcomer: Option<&Str>,
) -> Result<Vec<ConsumerRecord>, Refusal> {
    let refuse = |reason: &str| {
        let message = format!("Group {} has members of the classic protocol, and {reason}.", cx.group_id);
        Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, message)
    };
    if !classic.is_empty() && !cx.config.migration_policy.upgrade {
        return Err(refuse("group.consumer.migration.policy forbids an upgrade; stop them first"));
    }
    if classic.members().next().is_some() && !classic.is_of_consumers() {
        return Err(refuse("they are not consumers; choose another group.id"));
    }
    let others = classic.members().filter(|(old, _)| newcomer.is_none() || old.instance_id.as_ref() != newcomer);
    if others.count() >= cx.config.consumer_max_size {
        return Err(Refusal::full(cx.config.consumer_max_size));
    }

    let (image, generation, mut records) = (&cx.catalog.image, classic.generation(), Vec::new());
    for (old, subscription) in classic.members() {
        let unreadable = |_| refuse("what one of them sent cannot be read; stop them first");
        let subscription: ConsumerProtocolSubscription =
            consumer_protocol::decode(&subscription).map_err(unreadable)?;
        let assignment = (!old.assignment.is_empty()).then(|| consumer_protocol::decode(&old.assignment));
        let assignment: ConsumerProtocolAssignment = assignment.transpose().map_err(unreadable)?.unwrap_or_default();
        if assignment.user_data.is_some_and(|data| !data.is_empty()) {
            return Err(refuse("their assignor passes data of its own; move them to a built-in assignor first"));
        }
        let target = by_id(image, &assignment.assigned_partitions);
        // A cooperative member may not have finished with what its last assignment took away.
        let owned = by_id(image, &subscription.owned_partitions);
        let revoking = Since::from_iter(owned.difference(&target).map(|&partition| (partition, generation)));
        let holding = Holding {
            epoch: generation,
            previous_epoch: generation,
            progress: if revoking.is_empty() { Progress::Stable } else { Progress::Revoking },
            assigned: target.iter().map(|&partition| (partition, generation)).collect(),
            revoking,
        };
        let member = member(old.instance_id.as_ref(), &old.profile, &subscription);
        records.extend([
            ConsumerRecord::Member(old.id.clone(), Some(member)),
            target_record(&old.id, &target),
            holding.record(&old.id),
        ]);
    }
    let epoch = generation.max(FIRST_EPOCH);
    records.extend([
        ConsumerRecord::TargetMetadata(Some(TargetMetadataValue { assignment_epoch: epoch, ..Default::default() })),
        ConsumerRecord::Metadata(Some(MetadataValue { epoch, ..Default::default() })),
    ]);
    Ok(records)
}

impl ConsumerGroup {
    pub(crate) fn may_downgrade(&self, config: &GroupConfig) -> bool {
        config.migration_policy.downgrade
            && self.members.are_all_classic()
            && (1..=config.max_size).contains(&self.members.len())
    }

    /// The generation and the members that it would have as a classic group.
    pub(crate) fn as_classic(&self, image: &ClusterImage) -> (i32, Vec<Member>) {
        let members = self.members.iter().filter_map(|(id, member)| {
            let classic = member.classic()?;
            let protocols = classic.supported_protocols.iter();
            let profile = Profile {
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                session_timeout_ms: classic.session_timeout_ms,
                rebalance_timeout_ms: member.rebalance_timeout_ms,
                protocols: protocols
                    .map(|it| Protocol { name: it.name.clone(), metadata: it.metadata.clone() })
                    .collect(),
            };
            // The log is outside input, so it is not trusted to name each instance once.
            let instance_id =
                member.instance_id.clone().filter(|instance| self.members.id_of(Some(instance)) == Some(id));
            let assignment = self.classic_assignment(image, id, classic);
            Some(Member { assignment, ..Member::new(id.clone(), instance_id, profile) })
        });
        // A member in another generation has to drop its partitions without saving its positions.
        let latest = self.members.iter().map(|(id, _)| self.holdings.of(id).epoch).max();
        (latest.unwrap_or(0), members.collect())
    }
}
