//! What the members have said of themselves, indexed so that serving one does not mean visiting the others.

use std::collections::BTreeMap;

use kampa_protocol::Str;

use super::Refusal;
use crate::record::consumer::MemberValue;
use crate::tally::Tally;

#[derive(Debug, Default)]
pub(super) struct Roster {
    by_id: BTreeMap<Str, MemberValue>,
    /// The current member id of each static member.
    by_instance: BTreeMap<Str, Str>,
    pub(super) topics: Tally<Str>,
    pub(super) regexes: Tally<Str>,
    /// The protocols that members of the classic protocol support.
    protocols: Tally<Str>,
    classic_count: usize,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(super) fn get(&self, member_id: &str) -> Option<&MemberValue> {
        self.by_id.get(member_id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Str, &MemberValue)> {
        self.by_id.iter()
    }

    /// The member id that this instance now has.
    pub(super) fn id_of(&self, instance_id: Option<&Str>) -> Option<&Str> {
        self.by_instance.get(instance_id?)
    }

    /// The member that a request claims to come from. As in a classic group, the instance is checked first.
    pub(super) fn identify(&self, member_id: &Str, instance_id: Option<&Str>) -> Result<&MemberValue, Refusal> {
        match (instance_id, self.id_of(instance_id)) {
            (Some(instance_id), Some(current)) if current != member_id => {
                Err(Refusal::fenced_instance(instance_id, current))
            }
            (Some(_), None) => Err(Refusal::unknown_member(member_id)),
            _ => self.get(member_id).ok_or_else(|| Refusal::unknown_member(member_id)),
        }
    }

    pub(super) fn are_all_classic(&self) -> bool {
        self.classic_count == self.len()
    }

    pub(super) fn all_classic_support(&self, protocol: &str) -> bool {
        self.protocols.count(protocol) == self.classic_count
    }

    pub(super) fn set(&mut self, member_id: Str, member: Option<MemberValue>) {
        if let Some(old) = self.by_id.remove(&member_id) {
            self.tally(&old, Tally::subtract);
            self.classic_count -= usize::from(old.classic().is_some());
            if let Some(instance_id) = old.instance_id.filter(|id| self.by_instance.get(id) == Some(&member_id)) {
                self.by_instance.remove(&instance_id);
            }
        }
        let Some(member) = member else { return };
        self.tally(&member, Tally::add);
        self.classic_count += usize::from(member.classic().is_some());
        self.by_instance.extend(member.instance_id.clone().map(|instance_id| (instance_id, member_id.clone())));
        self.by_id.insert(member_id, member);
    }

    fn tally(&mut self, member: &MemberValue, count: fn(&mut Tally<Str>, &Str)) {
        member.subscribed_topic_names.iter().for_each(|topic| count(&mut self.topics, topic));
        member.regex().into_iter().for_each(|regex| count(&mut self.regexes, regex));
        let protocols = member.classic().into_iter().flat_map(|classic| &classic.supported_protocols);
        protocols.for_each(|protocol| count(&mut self.protocols, &protocol.name));
    }
}
