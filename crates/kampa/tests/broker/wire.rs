//! Frames, versions and the order of replies.

use std::io::Write;

use kampa_harness::requests;
use kampa_protocol::messages::api_versions::ApiVersionsRequest;
use kampa_protocol::messages::metadata::MetadataRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ApiKey, Encoder, ErrorCode, Request, frame, messages};

use crate::fixture::*;

fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

fn encoded(correlation_id: i32, version: i16, request: &impl Request) -> Vec<u8> {
    let mut encoder = Encoder::new();
    frame::write_request(&mut encoder, correlation_id, None, version, request);
    encoder.bytes().to_vec()
}

#[test]
fn every_advertised_version_answers() {
    let mut broker = Broker::start("");
    let mut advertised = broker.call(3, &ApiVersionsRequest::default()).api_keys;
    macro_rules! call_each {
        ($($request:expr),* $(,)?) => {$({
            fn key<R: Request>(_: &R) -> ApiKey { R::KEY }
            let request = $request;
            let api = advertised.remove(advertised.iter().position(|api| api.api_key == key(&request)).unwrap());
            for version in api.min_version..=api.max_version {
                assert!(broker.client.try_call(version, &request).is_ok(), "{:?} v{version}", api.api_key);
            }
        })*};
    }
    call_each! {
        messages::alter_configs::AlterConfigsRequest::default(),
        messages::alter_partition_reassignments::AlterPartitionReassignmentsRequest::default(),
        messages::alter_replica_log_dirs::AlterReplicaLogDirsRequest::default(),
        ApiVersionsRequest::default(),
        messages::consumer_group_describe::ConsumerGroupDescribeRequest::default(),
        messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest::default(),
        messages::create_partitions::CreatePartitionsRequest::default(),
        requests::create_topic(TOPIC, 1, &[]),
        messages::delete_groups::DeleteGroupsRequest::default(),
        messages::delete_records::DeleteRecordsRequest::default(),
        messages::delete_topics::DeleteTopicsRequest::default(),
        messages::describe_cluster::DescribeClusterRequest::default(),
        messages::describe_configs::DescribeConfigsRequest::default(),
        messages::describe_groups::DescribeGroupsRequest::default(),
        messages::describe_log_dirs::DescribeLogDirsRequest::default(),
        messages::describe_quorum::DescribeQuorumRequest::default(),
        messages::describe_topic_partitions::DescribeTopicPartitionsRequest::default(),
        messages::elect_leaders::ElectLeadersRequest::default(),
        requests::produce(TOPIC, 0, &batch(&["a"])),
        requests::fetch(TOPIC, &[(0, 0)]),
        messages::find_coordinator::FindCoordinatorRequest::default(),
        messages::heartbeat::HeartbeatRequest::default(),
        messages::incremental_alter_configs::IncrementalAlterConfigsRequest::default(),
        messages::init_producer_id::InitProducerIdRequest::default(),
        messages::join_group::JoinGroupRequest::default(),
        messages::leave_group::LeaveGroupRequest::default(),
        messages::list_config_resources::ListConfigResourcesRequest::default(),
        messages::list_groups::ListGroupsRequest::default(),
        messages::list_offsets::ListOffsetsRequest::default(),
        messages::list_partition_reassignments::ListPartitionReassignmentsRequest::default(),
        metadata_of(TOPIC, false),
        requests::commit(GROUP, TOPIC, 0, 1),
        messages::offset_delete::OffsetDeleteRequest::default(),
        requests::committed(GROUP, TOPIC, 0),
        messages::offset_for_leader_epoch::OffsetForLeaderEpochRequest::default(),
        messages::add_raft_voter::AddRaftVoterRequest::default(),
        messages::remove_raft_voter::RemoveRaftVoterRequest::default(),
        messages::sync_group::SyncGroupRequest::default(),
        messages::unregister_broker::UnregisterBrokerRequest::default(),
        messages::add_offsets_to_txn::AddOffsetsToTxnRequest::default(),
        messages::add_partitions_to_txn::AddPartitionsToTxnRequest::default(),
        messages::describe_producers::DescribeProducersRequest::default(),
        messages::describe_transactions::DescribeTransactionsRequest::default(),
        messages::end_txn::EndTxnRequest::default(),
        messages::list_transactions::ListTransactionsRequest::default(),
        messages::txn_offset_commit::TxnOffsetCommitRequest::default(),
        messages::update_features::UpdateFeaturesRequest::default(),
        messages::write_txn_markers::WriteTxnMarkersRequest::default(),
    }
    assert_eq!(advertised, [], "these are advertised, and have not been tried");
}

/// Clients infer features from exact old versions, or pick a version without asking.
#[test]
fn versions_start_at_zero_but_for_fetch() {
    let advertised = Broker::start("").call(0, &ApiVersionsRequest::default()).api_keys;
    let later: Vec<_> =
        advertised.iter().filter(|api| api.min_version > 0).map(|api| (api.api_key, api.min_version)).collect();
    assert_eq!(later, [(ApiKey::FETCH, 4)]);
}

#[test]
fn a_client_from_the_future_is_told_the_versions_and_may_try_again() {
    let Broker { mut client, server: _server } = Broker::start("");
    client.stream().write_all(&framed(b"\0\x12\0\x63\0\0\0\x07\xff\xffanything")).unwrap();
    let refusal = client.receive::<ApiVersionsRequest>(0, 7).unwrap();
    assert_eq!(refusal.error_code, ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!(refusal.api_keys, client.call(0, &ApiVersionsRequest::default()).api_keys);
}

#[test]
fn a_client_may_check_whom_it_has_reached() {
    let mut broker = Broker::start("");
    let cluster = broker.call(12, &MetadataRequest::default()).cluster_id;
    let cases = [
        (None, -1, ErrorCode::NONE),
        (cluster.clone(), 1, ErrorCode::NONE),
        (cluster.clone(), 2, ErrorCode::REBOOTSTRAP_REQUIRED),
        (Some("another".into()), 1, ErrorCode::REBOOTSTRAP_REQUIRED),
        (cluster, -1, ErrorCode::INVALID_REQUEST),
        (None, 1, ErrorCode::INVALID_REQUEST),
    ];
    for (cluster_id, node_id, expected) in cases {
        let software = ApiVersionsRequest {
            client_software_name: "test".into(),
            client_software_version: "1".into(),
            ..default()
        };
        let request = ApiVersionsRequest { cluster_id, node_id, ..software };
        assert_eq!(broker.call(5, &request).error_code, expected, "{request:?}");
    }
}

/// librdkafka writes four bytes for a null list where one belongs.
#[test]
fn bytes_after_a_request_are_ignored_with_a_null_or_empty_client_id() {
    let mut broker = Broker::with_topic(1, &[]);
    for client_id in [b"\xff\xff", b"\0\0"] {
        let request = [&b"\0\x03\0\x0c\0\0\0\x07"[..], client_id, b"\0", b"\0\0\0\0\x01\0\0"].concat();
        broker.client.stream().write_all(&framed(&request)).unwrap();
        assert_eq!(broker.client.receive::<MetadataRequest>(12, 7).unwrap().topics.len(), 1);
    }
}

#[test]
fn a_bad_frame_closes_only_its_connection() {
    let mut broker = Broker::start("socket.request.max.bytes=100000");
    let cases = [
        ("negative size", vec![0xff; 4]),
        ("over the limit", 100_001_u32.to_be_bytes().to_vec()),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("empty", framed(b"")),
        ("half a header", framed(b"\0\x03\0")),
        ("unknown API", framed(b"\x7f\0\0\0\0\0\0\x01\xff\xff")),
        ("unknown version", framed(b"\0\x03\0\x63\0\0\0\x01\xff\xff")),
        ("a list longer than its frame", framed(b"\0\x03\0\x01\0\0\0\x01\xff\xff\x7f\xff\xff\xff")),
    ];
    for (case, bytes) in cases {
        let mut client = broker.server.client();
        client.stream().write_all(&bytes).unwrap();
        assert!(is_closed(&mut client), "{case}");
        assert!(broker.client.lists_a_broker(), "{case}");
    }
}

#[test]
fn pipelined_requests_take_effect_and_are_answered_in_order() {
    let produce = |size: usize| requests::produce(TOPIC, 0, &batch(&["x".repeat(size)]));
    // Frames from here on are read into a buffer of their own.
    let boundary = (32 << 10) - (encoded(0, 9, &produce(30_000)).len() - 30_000);
    let sizes: Vec<_> = (boundary - 2..boundary + 7).chain([200_000, 70_000]).flat_map(|size| [size, 1]).collect();
    let mut broker = Broker::with_topic(1, &[]);
    let mut end = 0;
    for piece in [usize::MAX, 32 << 10, 4_099, 61] {
        let pair = |&size| [encoded(1, 9, &produce(size)), encoded(2, 0, &ApiVersionsRequest::default())];
        let stream: Vec<_> = sizes
            .iter()
            .flat_map(|size| pair(size).into_iter().take(1 + usize::from(size % 3 == 0)))
            .flatten()
            .collect();
        stream.chunks(piece).for_each(|piece| broker.client.stream().write_all(piece).unwrap());
        for size in &sizes {
            let response = broker.client.receive::<ProduceRequest>(9, 1).unwrap();
            assert_eq!(response.responses[0].partition_responses[0].base_offset, end);
            end += 1;
            if size % 3 == 0 {
                broker.client.receive::<ApiVersionsRequest>(0, 2).unwrap();
            }
        }
        let stored = values(&broker.read(TOPIC, 0, end - sizes.len() as i64));
        assert_eq!(stored.iter().map(String::len).collect::<Vec<_>>(), sizes);
    }
}

#[test]
fn a_frame_may_be_split_at_any_byte() {
    let mut broker = Broker::with_topic(1, &[]);
    let (mut bystander, frame) = (broker.server.client(), encoded(7, 9, &requests::produce(TOPIC, 0, &batch(&["a"]))));
    for cut in 0..frame.len() {
        broker.client.stream().write_all(&frame[..cut]).unwrap();
        // The round trip gives the broker its turn to read the first part alone.
        assert!(bystander.lists_a_broker());
        broker.client.stream().write_all(&frame[cut..]).unwrap();
        let response = broker.client.receive::<ProduceRequest>(9, 7).unwrap();
        assert_eq!(response.responses[0].partition_responses[0].base_offset, cut as i64);
    }
}

/// Our decoder reads null as empty, so only the bytes can tell. librdkafka and Sarama cannot read null.
#[test]
fn a_failed_fetch_has_empty_records_and_not_null() {
    let mut broker = Broker::start("");
    broker.client.send(4, &requests::fetch("missing", &[(0, 0)])).unwrap();
    assert_eq!(broker.client.receive_frame().unwrap().last_chunk(), Some(&0_i32.to_be_bytes()));
}
