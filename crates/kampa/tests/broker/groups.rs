//! Groups and their commits.

use kampa_harness::requests;
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::delete_groups::DeleteGroupsRequest;
use kampa_protocol::messages::describe_groups::DescribeGroupsRequest;
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::join_group::*;
use kampa_protocol::messages::leave_group::LeaveGroupRequest;
use kampa_protocol::messages::offset_commit::OffsetCommitRequestPartition;
use kampa_protocol::messages::offset_fetch::OffsetFetchRequest;
use kampa_protocol::messages::sync_group::*;

use crate::fixture::*;

fn coordinator() -> Broker {
    let mut broker = Broker::with_topic(1, &[]);
    broker.find_coordinator();
    broker
}

/// Makes a group of one, and returns that member's heartbeat. Nothing is retried, since old Sarama gives up on a
/// coordinator that is loading.
fn join(broker: &mut Broker, instance: Option<&str>) -> HeartbeatRequest {
    let request = JoinGroupRequest {
        group_id: GROUP.into(),
        group_instance_id: instance.map(Into::into),
        session_timeout_ms: 600_000,
        rebalance_timeout_ms: 600_000,
        protocol_type: "test".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "range".into(), ..default() }],
        ..default()
    };
    let JoinGroupResponse { error_code, generation_id, member_id, .. } =
        broker.call(if instance.is_some() { 5 } else { 0 }, &request);
    assert_eq!(error_code, ErrorCode::NONE);
    let share = SyncGroupRequestAssignment { member_id: member_id.clone(), assignment: "share".into(), ..default() };
    let sync =
        SyncGroupRequest { group_id: GROUP.into(), generation_id, member_id, assignments: vec![share], ..default() };
    assert_eq!(broker.call(3, &sync).assignment, "share");
    let SyncGroupRequest { group_id, member_id, .. } = sync;
    HeartbeatRequest { group_id, generation_id, member_id, group_instance_id: request.group_instance_id, ..default() }
}

#[test]
fn no_commit_reads_as_empty_metadata_and_no_epoch() {
    let mut broker = coordinator();
    assert_eq!(broker.commit("missing", 1), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    let found = broker.committed();
    assert_eq!((found.committed_offset, found.committed_leader_epoch, found.metadata.as_deref()), (-1, -1, Some("")));
}

#[test]
fn a_commit_in_any_version_is_read_back() {
    let mut broker = coordinator();
    let topic_id = broker.describe(TOPIC).topic_id;
    for version in 0..=10 {
        let mut request = requests::commit(GROUP, TOPIC, 0, i64::from(version));
        request.topics[0].topic_id = topic_id;
        assert_eq!(broker.call(version, &request).topics[0].partitions[0].error_code, ErrorCode::NONE);
        assert_eq!(broker.committed().committed_offset, i64::from(version));
    }
}

#[test]
fn a_group_and_its_commits_survive_restarts() {
    let mut broker = coordinator();
    let member = join(&mut broker, None);
    for (offset, stop) in [(1, Stop::Kill), (2, Stop::Clean)] {
        let mut commit = requests::commit(GROUP, TOPIC, 0, offset);
        (commit.member_id, commit.generation_id_or_member_epoch) = (member.member_id.clone(), member.generation_id);
        let partition = &mut commit.topics[0].partitions[0];
        (partition.committed_leader_epoch, partition.committed_metadata) = (0, Some("note".into()));
        assert_eq!(broker.call(8, &commit).topics[0].partitions[0].error_code, ErrorCode::NONE);
        broker.restart(stop);
        assert_eq!(broker.call(4, &member).error_code, ErrorCode::NONE, "{stop:?}");
        let found = broker.committed();
        assert_eq!(
            (found.committed_offset, found.committed_leader_epoch, found.metadata.as_deref()),
            (offset, 0, Some("note"))
        );
    }
}

#[test]
fn a_static_member_that_returns_takes_its_own_place() {
    let mut broker = coordinator();
    let (old, new) = (join(&mut broker, Some("pod")), join(&mut broker, Some("pod")));
    assert_eq!(new.generation_id, old.generation_id);
    assert_eq!(broker.call(4, &old).error_code, ErrorCode::FENCED_INSTANCE_ID);
    let group = broker.call(5, &DescribeGroupsRequest { groups: vec![GROUP.into()], ..default() }).groups.remove(0);
    assert_eq!(group.members.into_iter().map(|member| member.member_id).collect::<Vec<_>>(), [new.member_id]);
}

#[test]
fn only_an_empty_group_is_deleted_and_it_stays_deleted() {
    let mut broker = coordinator();
    assert_eq!(broker.commit(TOPIC, 1), ErrorCode::NONE);
    let HeartbeatRequest { group_id, member_id, .. } = join(&mut broker, None);
    let delete = DeleteGroupsRequest { groups_names: vec![GROUP.into()], ..default() };
    assert_eq!(broker.call(0, &delete).results[0].error_code, ErrorCode::NON_EMPTY_GROUP);
    assert_eq!(broker.call(0, &LeaveGroupRequest { group_id, member_id, ..default() }).error_code, ErrorCode::NONE);
    assert_eq!(broker.call(0, &delete).results[0].error_code, ErrorCode::NONE);
    broker.restart(Stop::Kill);
    assert_eq!(broker.committed().committed_offset, -1);
    assert_eq!(broker.call(0, &delete).results[0].error_code, ErrorCode::GROUP_ID_NOT_FOUND);
}

/// Commits to every partition of the topic, as a group whose long id makes each record large.
fn commit_widely(broker: &mut Broker, partitions: i32) -> ErrorCode {
    let mut request = requests::commit(&"g".repeat(32_000), TOPIC, 0, 1);
    let first = request.topics[0].partitions.remove(0);
    let partition = |number| OffsetCommitRequestPartition { partition_index: number % 80, ..first.clone() };
    request.topics[0].partitions.extend((0..partitions).map(partition));
    broker.call(8, &request).topics[0].partitions[0].error_code
}

#[test]
fn records_that_outgrow_a_segment_are_split_and_a_huge_commit_is_refused() {
    let mut broker = Broker::start("offsets.topic.num.partitions=1\noffsets.topic.segment.bytes=1048576");
    broker.create(TOPIC, 80, &[]);
    broker.create("other", 1, &[]);
    broker.find_coordinator();
    assert_eq!(commit_widely(&mut broker, 80), ErrorCode::NONE);
    assert_eq!(commit_widely(&mut broker, 5000), ErrorCode::INVALID_COMMIT_OFFSET_SIZE);
    assert_eq!(broker.delete(TOPIC), ErrorCode::NONE);
    assert_eq!(broker.commit("other", 1), ErrorCode::NONE);
}

#[test]
fn a_commit_that_races_a_deletion_leaves_nothing_for_a_namesake() {
    let mut broker = coordinator();
    let mut committer = broker.server.client();
    for _ in 0..10 {
        std::thread::scope(|scope| {
            let commit = requests::commit(GROUP, TOPIC, 0, 5);
            let committer = &mut committer;
            scope.spawn(move || while !committer.call(8, &commit).topics[0].partitions[0].error_code.is_error() {});
            assert_eq!(broker.delete(TOPIC), ErrorCode::NONE);
        });
        broker.create(TOPIC, 1, &[]);
        assert_eq!(
            broker.call(7, &OffsetFetchRequest { group_id: GROUP.into(), topics: None, ..default() }).topics,
            []
        );
    }
}

#[test]
fn what_a_request_names_many_times_is_answered_once() {
    let mut broker = coordinator();
    join(&mut broker, None);
    let described = broker.call(5, &DescribeGroupsRequest { groups: vec![GROUP.into(); 100], ..default() });
    assert_eq!(described.groups.len(), 1);
    let mut offsets = requests::committed(GROUP, TOPIC, 0);
    offsets.topics.as_mut().unwrap()[0].partition_indexes = vec![0; 100];
    assert_eq!(broker.call(7, &offsets).topics[0].partitions.len(), 1);
}

#[test]
fn a_group_too_large_to_store_is_refused_and_disturbs_no_other() {
    let mut broker = Broker::start("offsets.topic.num.partitions=1\noffsets.topic.segment.bytes=1048576");
    broker.find_coordinator();
    let heartbeat = join(&mut broker, None);
    let protocols =
        vec![JoinGroupRequestProtocol { name: "range".into(), metadata: vec![0; 1 << 20].into(), ..default() }];
    let (group_id, protocol_type) = ("huge".into(), "test".into());
    let request = JoinGroupRequest { group_id, protocol_type, protocols, session_timeout_ms: 600_000, ..default() };
    let JoinGroupResponse { generation_id, member_id, .. } = broker.call(0, &request);
    let sync = SyncGroupRequest { group_id: request.group_id, generation_id, member_id, ..default() };
    assert_eq!(broker.call(0, &sync).error_code, ErrorCode::UNKNOWN_SERVER_ERROR);
    assert_eq!(broker.call(0, &heartbeat).error_code, ErrorCode::NONE);
    assert!(!broker.server.log().contains("reloading"));
}
