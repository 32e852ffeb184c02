//! A group's members, indexed so that admitting one does not mean visiting the others.
//!
//! The indexes follow a member's id, instance id and protocols. To change those, remove it and insert it again.

use std::collections::BTreeMap;
use std::time::Duration;

use kampa_protocol::{ErrorCode, Str};

use super::member::Member;
use crate::tally::Tally;

#[derive(Debug, Default)]
pub(super) struct Roster {
    by_id: BTreeMap<Str, Member>,
    /// The current member id of each static member.
    by_instance: BTreeMap<Str, Str>,
    /// How many members support each protocol.
    supporters: Tally<Str>,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(super) fn contains(&self, member_id: &str) -> bool {
        self.by_id.contains_key(member_id)
    }

    pub(super) fn get(&self, member_id: &str) -> Option<&Member> {
        self.by_id.get(member_id)
    }

    pub(super) fn get_mut(&mut self, member_id: &str) -> Option<&mut Member> {
        self.by_id.get_mut(member_id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Member> {
        self.by_id.values()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.by_id.values_mut()
    }

    /// The member id that this instance now has.
    pub(super) fn id_of(&self, instance_id: Option<&Str>) -> Option<&Str> {
        self.by_instance.get(instance_id?)
    }

    /// The member that a request claims to come from.
    ///
    /// The instance is checked first: one that was replaced must hear that it is fenced. Told only that it is unknown,
    /// it would join again and fence its successor.
    pub(super) fn identify(&self, member_id: &Str, instance_id: Option<&Str>) -> Result<&Member, ErrorCode> {
        match self.id_of(instance_id) {
            Some(current) if current != member_id => Err(ErrorCode::FENCED_INSTANCE_ID),
            None if instance_id.is_some() => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            _ => self.get(member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    /// Adds a member whose id and instance id are both free.
    pub(super) fn insert(&mut self, member: Member) {
        for protocol in &member.profile.protocols {
            self.supporters.add(&protocol.name);
        }
        if let Some(instance_id) = &member.instance_id {
            let holder = self.by_instance.insert(instance_id.clone(), member.id.clone());
            assert!(holder.is_none(), "instance {instance_id:?} is still held by {holder:?}");
        }
        let namesake = self.by_id.insert(member.id.clone(), member);
        assert!(namesake.is_none(), "two members have one id: {namesake:?}");
    }

    pub(super) fn remove(&mut self, member_id: &str) -> Option<Member> {
        let member = self.by_id.remove(member_id)?;
        for protocol in &member.profile.protocols {
            self.supporters.subtract(&protocol.name);
        }
        if let Some(instance_id) = &member.instance_id {
            self.by_instance.remove(instance_id);
        }
        Some(member)
    }

    pub(super) fn all_support(&self, protocol: &str) -> bool {
        self.supporters.count(protocol) == self.len()
    }

    /// Each member votes for its favourite among the protocols that all support. Ties go by name.
    pub(super) fn elect_protocol(&self) -> Option<Str> {
        let mut votes = BTreeMap::<&Str, usize>::new();
        for member in self.iter() {
            if let Some(favourite) = member.profile.protocols.iter().find(|protocol| self.all_support(&protocol.name)) {
                *votes.entry(&favourite.name).or_default() += 1;
            }
        }
        votes.into_iter().max_by_key(|&(_, count)| count).map(|(name, _)| name.clone())
    }

    /// How long the slowest member may take to notice a rebalance.
    pub(super) fn rebalance_timeout(&self) -> Duration {
        self.iter().map(|member| member.profile.rebalance_timeout()).max().unwrap_or_default()
    }
}
