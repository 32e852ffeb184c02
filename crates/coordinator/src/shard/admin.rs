//! Looking at groups from outside: DescribeGroups and ListGroups.

use kampa_protocol::messages::describe_groups::DescribedGroup;
use kampa_protocol::messages::list_groups::{ListGroupsRequest, ListedGroup};
use kampa_protocol::{ErrorCode, Str};

use super::GroupShard;

/// The first version of DescribeGroups in which an unknown group is an error, and not merely dead (KIP-1043).
const GROUP_ID_NOT_FOUND_SINCE: i16 = 6;

impl GroupShard {
    /// Serves one group's part of a DescribeGroups, except for the authorized operations. It knows only classic groups.
    pub fn describe(&self, api_version: i16, group_id: &Str) -> DescribedGroup {
        let reason = match self.groups.get(group_id).map(|group| &group.membership) {
            Some(group) if group.consumer().is_none() => return group.classic.describe(group_id),
            Some(_) => "is not a classic group",
            None => "not found",
        };
        let mut dead = DescribedGroup { group_id: group_id.clone(), group_state: "Dead".into(), ..Default::default() };
        if api_version >= GROUP_ID_NOT_FOUND_SINCE {
            dead.error_code = ErrorCode::GROUP_ID_NOT_FOUND;
            dead.error_message = Some(format!("Group {group_id} {reason}.").into());
        }
        dead
    }

    /// This shard's part of a ListGroups, in order of id.
    pub fn list(&self, request: &ListGroupsRequest) -> Vec<ListedGroup> {
        let passes = |filter: &[Str], name: &str| {
            filter.is_empty() || filter.iter().any(|wanted| wanted.trim().eq_ignore_ascii_case(name))
        };
        self.groups
            .iter()
            .map(|(group_id, group)| group.membership.listing(group_id))
            .filter(|group| passes(&request.states_filter, &group.group_state))
            .filter(|group| passes(&request.types_filter, &group.group_type))
            .collect()
    }
}
