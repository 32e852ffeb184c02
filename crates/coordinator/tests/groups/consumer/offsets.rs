use kampa_protocol::ProducerId;
use kampa_protocol::messages::list_groups::ListGroupsRequest;
use kampa_protocol::messages::offset_fetch::OffsetFetchRequestGroup;

use super::*;

fn commit(rig: &mut Rig, version: i16, member_id: &str, epoch: i32, partition: i32) -> ErrorCode {
    let mut request = standalone().commit_request("t", 7);
    (request.member_id, request.generation_id_or_member_epoch) = (member_id.into(), epoch);
    request.topics[0].partitions[0].partition_index = partition;
    rig.send_commit(version, &request)
}

#[test]
fn an_older_epoch_commits_only_what_the_member_has_held_since() {
    let (mut rig, [mut a, b]) = Rig::settled(pair());
    rig.beat(&mut b.in_epoch(-1));
    assert_eq!(rig.beat(&mut a).member_epoch, 4);
    rig.restart();
    let cases = [
        (9, "a", 4, 3, OK),
        (9, "a", 3, 0, OK),
        (9, "a", 2, 0, OK),
        (9, "a", 1, 0, ErrorCode::STALE_MEMBER_EPOCH),
        (9, "a", 3, 3, ErrorCode::STALE_MEMBER_EPOCH),
        (9, "a", 5, 0, ErrorCode::STALE_MEMBER_EPOCH),
        (8, "a", 4, 0, ErrorCode::UNSUPPORTED_VERSION),
        (9, "b", 3, 3, ErrorCode::UNKNOWN_MEMBER_ID),
        (9, "", -1, 0, ErrorCode::UNKNOWN_MEMBER_ID),
    ];
    for case @ (version, member_id, epoch, partition, outcome) in cases {
        assert_eq!(commit(&mut rig, version, member_id, epoch, partition), outcome, "{case:?}");
    }
    rig.beat(&mut a.in_epoch(-1));
    assert_eq!(commit(&mut rig, 2, "", -1, 0), OK);
}

#[test]
fn a_transactions_commit_is_checked_against_the_members_epoch_too() {
    let (mut rig, _) = Rig::settled(pair());
    for (epoch, outcome) in [(3, OK), (2, OK), (1, ErrorCode::ILLEGAL_GENERATION)] {
        let mut request = standalone().commit_request("t", 7);
        (request.member_id, request.generation_id_or_member_epoch) = ("a".into(), epoch);
        let response =
            rig.call(|shard, now, effects| shard.commit_in_transaction(now, ProducerId(1), &request, effects));
        assert_eq!(response.topics[0].partitions[0].error_code, outcome, "epoch {epoch}");
    }
}

#[test]
fn a_member_reads_offsets_only_in_its_epoch() {
    let (rig, _) = Rig::settled(pair());
    let cases = [
        (None, -1, OK),
        (Some("a"), 3, OK),
        (Some("a"), 2, ErrorCode::STALE_MEMBER_EPOCH),
        (Some("z"), 3, ErrorCode::UNKNOWN_MEMBER_ID),
    ];
    for (member_id, member_epoch, outcome) in cases {
        let member_id = member_id.map(Str::from);
        let request = OffsetFetchRequestGroup { group_id: GROUP, member_id, member_epoch, ..Default::default() };
        assert_eq!(rig.shard.fetch_offsets(&request).error_code, outcome);
    }
}

#[test]
fn offsets_last_while_subscribed_and_then_a_week_from_when_the_group_emptied() {
    let (mut rig, [mut a]) = Rig::settled([Consumer::new("a", &[]).matching("t.*")]);
    assert_eq!(commit(&mut rig, 9, "a", 2, 0), OK);
    rig.now.unix.0 += 30 * DAY as i64 * 1000;
    rig.expire_after(0);
    assert_eq!(rig.delete_offset("g", "t"), ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC);
    assert_eq!(rig.delete_group("g"), ErrorCode::NON_EMPTY_GROUP);

    a.full.member_epoch = -1;
    rig.beat(&mut a);
    rig.restart();
    rig.expire_after(7 * DAY - 1);
    assert_eq!(rig.offset("t"), 7);
    rig.expire_after(1);
    for shard in [&rig.shard, &rig.replayed()] {
        assert_eq!(shard.list(&ListGroupsRequest::default()), []);
    }
    assert_eq!(super::churn::compacted(&rig.log, rig.log.len()), []);
}

#[test]
fn the_older_apis_list_and_delete_a_group_but_do_not_describe_it() {
    let (mut rig, [a]) = Rig::settled([Consumer::new("a", &["t"])]);
    let of_type = |name: &str| ListGroupsRequest { types_filter: vec![name.into()], ..Default::default() };
    assert_eq!(rig.shard.list(&of_type("Consumer"))[0].group_state, "Stable");
    assert_eq!(rig.shard.list(&of_type("Classic")), []);
    assert_eq!(rig.shard.describe(6, &GROUP).error_code, ErrorCode::GROUP_ID_NOT_FOUND);

    rig.beat(&mut a.in_epoch(-1));
    assert_eq!(rig.delete_group("g"), OK);
    assert_eq!(rig.shard.list(&ListGroupsRequest::default()), []);
}
