//! Committing and fetching.

use kampa_protocol::batch::Outcome;
use kampa_protocol::{ErrorCode, ProducerId, Uuid};

use crate::rig::*;

#[test]
fn a_fetch_gives_back_what_was_committed_or_else_no_nulls() {
    let mut rig = Rig::new();
    let fetch = |rig: &Rig| {
        let fetched = rig.fetch("t", TOPIC_ID);
        (fetched.error_code, fetched.committed_offset, fetched.committed_leader_epoch, fetched.metadata)
    };
    assert_eq!(fetch(&rig), (OK, -1, -1, Some("".into())));

    let mut request = standalone().commit_request("t", 42);
    request.topics[0].partitions[0].committed_leader_epoch = 7;
    request.topics[0].partitions[0].committed_metadata = Some("note".into());
    assert_eq!(rig.send_commit(8, &request), OK);
    rig.restart();
    assert_eq!(fetch(&rig), (OK, 42, 7, Some("note".into())));
}

#[test]
fn a_member_may_commit_while_a_rebalance_is_prepared_but_not_while_it_completes() {
    let (mut rig, [a, mut b]) = Rig::stable(["a", "b"].map(Client::new));
    let zombie = b.clone();
    rig.send_join(&a);
    assert_eq!(rig.commit(&b, "t", 1), OK);
    rig.join(&mut b);
    assert_eq!(rig.commit(&b, "t", 2), ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(rig.commit(&zombie, "t", 3), ErrorCode::ILLEGAL_GENERATION);
    assert_eq!(rig.offset("t"), 1);
}

#[test]
fn a_commit_counts_as_a_heartbeat() {
    let (mut rig, [a]) = Rig::stable([Client::new("a")]);
    for offset in 0..3 {
        rig.wait(SESSION - 1);
        assert_eq!(rig.commit(&a, "t", offset), OK);
    }
}

#[test]
fn an_outsider_may_commit_only_to_a_group_without_members() {
    let (mut rig, [a]) = Rig::stable([Client::new("a")]);
    assert_eq!(rig.commit(&standalone(), "t", 1), ErrorCode::UNKNOWN_MEMBER_ID);
    rig.leave(&a);
    assert_eq!(rig.commit(&standalone(), "t", 1), OK);
}

#[test]
fn a_generation_of_an_unknown_group_is_refused_as_the_version_expects() {
    let request = Client { generation: 1, ..standalone() }.commit_request("t", 1);
    let codes = [8, 9].map(|version| Rig::new().send_commit(version, &request));
    assert_eq!(codes, [ErrorCode::ILLEGAL_GENERATION, ErrorCode::GROUP_ID_NOT_FOUND]);
}

#[test]
fn a_commit_is_stored_whole_or_not_at_all() {
    let cases = [
        (0, 4096, "界".repeat(4096), OK),
        (1, 4096, "x".repeat(4097), ErrorCode::OFFSET_METADATA_TOO_LARGE),
        (1, usize::MAX, "x".repeat(32_768), ErrorCode::OFFSET_METADATA_TOO_LARGE),
        (32_768, 4096, String::new(), ErrorCode::INVALID_GROUP_ID),
    ];
    for (group_id_len, limit, metadata, expected) in cases {
        let mut rig = Rig::new();
        rig.config.offset_metadata_max_bytes = limit;
        rig.restart();
        let mut request = standalone().commit_request("t", 1);
        request.group_id = "g".repeat(group_id_len).into();
        request.topics[0].partitions[0].committed_metadata = Some(metadata.into());
        assert_eq!(rig.send_commit(8, &request), expected);
        assert_eq!([rig.log.len(), rig.shard.list(&Default::default()).len()], [usize::from(expected == OK); 2]);
    }
}

#[test]
fn a_topic_created_again_inherits_no_offsets() {
    let mut rig = Rig::new();
    rig.commit(&standalone(), "t", 5);
    rig.restart();
    assert_eq!([TOPIC_ID, Uuid(999)].map(|id| rig.fetch("t", id).committed_offset), [5, -1]);
    rig.call(|shard, _, effects| shard.retain_offsets(|_, id| id == Some(Uuid(999)), effects));
    assert_eq!(rig.offset("t"), -1);
}

fn commit_in_transaction(rig: &mut Rig, client: &Client, offset: i64) -> ErrorCode {
    let request = client.commit_request("t", offset);
    let response = rig.call(|shard, now, effects| shard.commit_in_transaction(now, ProducerId(1), &request, effects));
    response.topics[0].partitions[0].error_code
}

#[test]
fn a_transaction_may_commit_while_a_rebalance_completes_but_not_for_a_zombie() {
    let (mut rig, [a, mut b]) = Rig::stable(["a", "b"].map(Client::new));
    let zombie = b.clone();
    rig.send_join(&a);
    rig.join(&mut b);
    assert_eq!(rig.state(), "CompletingRebalance");
    assert_eq!([&b, &zombie].map(|it| commit_in_transaction(&mut rig, it, 1)), [OK, ErrorCode::ILLEGAL_GENERATION]);
}

#[test]
fn an_offset_does_not_expire_while_a_transaction_has_another_pending() {
    let mut rig = Rig::new();
    rig.commit(&standalone(), "t", 1);
    assert_eq!(commit_in_transaction(&mut rig, &standalone(), 2), OK);
    rig.expire_after(8 * DAY);
    assert_eq!(rig.offset("t"), 1);
    rig.shard.end_transaction(ProducerId(1), Outcome::Abort);
    rig.expire_after(0);
    assert_eq!(rig.offset("t"), -1);
}
