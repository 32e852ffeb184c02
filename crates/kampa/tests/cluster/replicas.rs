//! What replicas hold, and what clients are told of them.

use kampa_harness::{Client, Signal, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::delete_records::{DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic};
use kampa_protocol::messages::fetch::FetchRequest;
use kampa_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic};
use kampa_protocol::messages::produce::ProduceRequest;

use crate::fixture::{TOPIC, await_log, create, default, offer, produce, separate};
use crate::router::Router;

#[test]
fn groups_outlive_the_broker_that_the_cluster_began_with() {
    let mut cluster = separate(1, 1);
    cluster[0].configure("offsets.topic.replication.factor=1");
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    Router::new(&cluster).commit("readers", 7);

    cluster.add_broker();
    cluster.add_broker();
    cluster.start();
    let mut router = Router::new(&cluster);
    router.await_isr("__consumer_offsets", &[1, 2, 3]);
    cluster[0].kill();

    assert_eq!(router.committed("readers"), 7);
    router.commit("readers", 8);
    assert_eq!(router.committed("readers"), 8);
}

#[test]
fn a_follower_gets_through_to_a_leader_and_controller_that_has_no_place_for_clients() {
    let mut cluster = separate(1, 2);
    cluster.nodes().for_each(|node| node.configure("max.connections=8\nsocket.listen.backlog.size=1000"));
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[("min.insync.replicas", "2")]);
    let mut client = cluster[0].client();
    assert!(client.lists_a_broker());
    cluster[1].kill();
    let addresses = [cluster[0].address(), cluster.controllers[0].controller_address()];
    let _flood = addresses.map(|address| Vec::from_iter((0..300).map(|_| Client::connect(&address).unwrap())));
    await_log(&cluster[0], "raise max.connections");
    await_log(&cluster.controllers[0], "raise max.connections");

    cluster[1].start();
    let request = produce(TOPIC, 0, "on both");
    soon("both to have it", || {
        client.call(12, &request).responses[0].partition_responses[0].error_code.into_result().ok()
    });
}

#[test]
fn too_few_replicas_refuse_only_the_writes_that_ask_for_all() {
    let mut cluster = separate(1, 2).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[("min.insync.replicas", "2")]);
    let mut router = Router::new(&cluster);
    router.append("safe");
    cluster[1].kill();
    router.await_isr(TOPIC, &[1]);

    assert_eq!(offer(&cluster[0], &produce(TOPIC, 0, "refused")), Err(ErrorCode::NOT_ENOUGH_REPLICAS));
    assert_eq!(offer(&cluster[0], &ProduceRequest { acks: 1, ..produce(TOPIC, 0, "at risk") }), Ok(1));
    assert_eq!(router.read(0, 1), ["safe"]);
    // An earlier leader may have taken a consumer that far, and an error would make it give up its place.
    let ahead = cluster[0].client().call(12, &requests::fetch(TOPIC, &[(0, 2)])).responses[0].partitions.remove(0);
    assert_eq!((ahead.error_code, ahead.high_watermark, requests::records_of(&ahead)), (ErrorCode::NONE, 1, vec![]));

    cluster.start();
    router.await_isr(TOPIC, &[1, 2]);
    assert_eq!(router.read(0, 2), ["safe", "at risk"]);
}

#[test]
fn a_follower_names_the_leader_when_it_refuses_a_record() {
    let cluster = separate(1, 2).started();
    create(&cluster[0], TOPIC, &[&[2, 1]], &[]);

    let response = cluster[0].client().call(12, &produce(TOPIC, 0, "misdirected"));
    let (partition, hint) = (&response.responses[0].partition_responses[0], &response.node_endpoints[0]);
    assert_eq!((partition.error_code, partition.current_leader.leader_id), (ErrorCode::NOT_LEADER_OR_FOLLOWER, 2));
    assert_eq!((hint.node_id, format!("{}:{}", hint.host, hint.port)), (2, cluster[1].address()));

    let response = cluster[0].client().call(12, &requests::fetch(TOPIC, &[(0, 0)]));
    assert_eq!(response.responses[0].partitions[0].current_leader.leader_id, 2);
}

#[test]
fn a_consumer_is_sent_to_the_replica_in_its_rack() {
    let mut cluster = separate(1, 2);
    cluster.iter().zip(["east", "west"]).for_each(|(broker, rack)| broker.configure(&format!("broker.rack={rack}")));
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    Router::new(&cluster).append("near");

    let fetch = FetchRequest { rack_id: "west".into(), ..requests::fetch(TOPIC, &[(0, 0)]) };
    let ask = |index: usize| cluster[index].client().call(12, &fetch).responses.remove(0).partitions.remove(0);
    assert_eq!(ask(0).preferred_read_replica, 2);
    assert_eq!(soon("the follower to serve", || requests::records_of(&ask(1)).pop()), (0, b"near".to_vec()));
}

#[test]
fn a_new_leader_names_no_end_until_it_has_committed_what_it_inherited() {
    let mut cluster = separate(1, 2).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[("min.insync.replicas", "2")]);
    cluster[1].kill();
    Router::new(&cluster).await_isr(TOPIC, &[1]);
    assert_eq!(offer(&cluster[0], &ProduceRequest { acks: 1, ..produce(TOPIC, 0, "uncommitted") }), Ok(0));
    cluster[0].kill();
    cluster[0].start();

    let partitions = vec![ListOffsetsPartition { timestamp: -1, ..default() }];
    let topics = vec![ListOffsetsTopic { name: TOPIC.into(), partitions, ..default() }];
    let latest = ListOffsetsRequest { replica_id: -1, topics, ..default() };
    let codes = [4, 5].map(|version| cluster[0].client().call(version, &latest).topics[0].partitions[0].error_code);
    assert_eq!(codes, [ErrorCode::LEADER_NOT_AVAILABLE, ErrorCode::OFFSET_NOT_AVAILABLE]);
}

#[test]
fn a_former_leader_gives_up_what_only_it_had() {
    let mut cluster = separate(1, 2).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[("unclean.leader.election.enable", "true")]);
    let mut router = Router::new(&cluster);
    router.append("shared");

    cluster[1].kill();
    assert_eq!(router.append("lost"), 1);
    cluster[0].kill();
    cluster[1].start();
    assert_eq!(router.append("kept"), 1);

    cluster.start();
    router.await_isr(TOPIC, &[1, 2]);
    cluster[1].kill();
    assert_eq!(router.read(0, 2), ["shared", "kept"]);
}

#[test]
fn deleted_records_stay_deleted_under_the_next_leader() {
    let mut cluster = separate(1, 3).started();
    create(&cluster[0], TOPIC, &[&[1, 2, 3]], &[]);
    let mut router = Router::new(&cluster);
    assert_eq!(["a", "b", "c"].map(|value| router.append(value)), [0, 1, 2]);
    let mut leader = cluster[0].client();
    let mut delete_below = |offset, timeout_ms| {
        let partitions = vec![DeleteRecordsPartition { offset, ..default() }];
        let topics = vec![DeleteRecordsTopic { name: TOPIC.into(), partitions, ..default() }];
        let result = &leader.call(2, &DeleteRecordsRequest { topics, timeout_ms, ..default() }).topics[0].partitions[0];
        result.error_code.into_result().map(|()| result.low_watermark)
    };

    // A follower is waited for until the controller has given it up.
    cluster.controllers[0].signal(Signal::STOP);
    cluster[2].kill();
    assert_eq!(delete_below(1, 50), Err(ErrorCode::REQUEST_TIMED_OUT));
    cluster.controllers[0].signal(Signal::CONT);
    assert_eq!(delete_below(2, 60_000), Ok(2));

    cluster[0].kill();
    let start = soon("the next leader", || {
        let data = cluster[1].client().call(12, &requests::fetch(TOPIC, &[(0, 2)])).responses[0].partitions.remove(0);
        (data.error_code == ErrorCode::NONE).then_some(data.log_start_offset)
    });
    assert_eq!(start, 2);
}
