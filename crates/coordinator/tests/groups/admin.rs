//! Finding, describing and listing groups.

use kampa_coordinator::partition_for;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::list_groups::ListGroupsRequest;

use crate::rig::*;

#[test]
fn groups_are_placed_by_javas_hash_code() {
    // The last two hash to `i32::MIN`, and over a surrogate pair.
    let ids = ["", "test-group", "console-consumer-1", "消费者", "polygenelubricants", "😀"];
    assert_eq!(ids.map(|id| partition_for(id, 50)), [0, 12, 24, 6, 0, 49]);
}

#[test]
fn a_description_has_assignments_only_while_the_group_is_stable() {
    let (mut rig, [a, _]) = Rig::stable(["a", "b"].map(Client::new));
    let summary = |rig: &Rig| {
        let mut group = rig.describe();
        let member = group.members.remove(0);
        (group.protocol_type, group.protocol_data, member.member_metadata, member.member_assignment)
    };
    assert_eq!(summary(&rig), ("consumer".into(), "range".into(), a.request.protocols[0].metadata.clone(), "a".into()));
    rig.send_join(&a);
    assert_eq!(summary(&rig), ("consumer".into(), "".into(), "".into(), "".into()));
}

#[test]
fn an_unknown_group_is_dead_and_from_version_6_an_error() {
    for (version, expected) in [(5, OK), (6, ErrorCode::GROUP_ID_NOT_FOUND)] {
        let group = Rig::new().shard.describe(version, &GROUP);
        assert_eq!((group.error_code, group.group_state.as_str()), (expected, "Dead"));
    }
}

#[test]
fn listings_are_filtered_by_state_and_type_in_any_case() {
    let (mut rig, _) = Rig::stable([Client::new("a")]);
    let mut tool = standalone();
    tool.request.group_id = "h".into();
    rig.commit(&tool, "t", 1);
    let cases = [("", "", "g h"), ("STABLE", "", "g"), ("Dead empty", "Classic", "h"), ("", "consumer", "")];
    for (states, types, expected) in cases {
        let [states_filter, types_filter] =
            [states, types].map(|names| names.split_whitespace().map(Into::into).collect());
        let listed = rig.shard.list(&ListGroupsRequest { states_filter, types_filter, ..Default::default() });
        assert_eq!(listed.iter().map(|group| group.group_id.as_str()).collect::<Vec<_>>().join(" "), expected);
    }
}
