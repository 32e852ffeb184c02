//! Changing topics through any broker, whether or not all of them are there.

use kampa_harness::{Port, Server, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::create_partitions::*;
use kampa_protocol::messages::delete_topics::DeleteTopicsRequest;

use crate::fixture::{TOPIC, combined, create, default, folders, offer, produce, separate};
use crate::router::Router;

#[test]
fn a_topic_created_through_any_broker_is_writable_at_once() {
    let cluster = combined(3).started();
    for (topic, broker) in ["first", "second", "third"].into_iter().zip(cluster.iter()) {
        create(broker, topic, &[&[1, 2], &[2, 3], &[3, 1]], &[]);
        for (partition, leader) in (0..).zip(cluster.iter()) {
            assert_eq!(offer(leader, &produce(topic, partition, "early")), Ok(0));
        }
    }
}

#[test]
fn replicas_are_spread_evenly_and_a_broker_holds_only_its_own() {
    let cluster = separate(1, 3).started();
    let create_with = |replication_factor| {
        let mut request = requests::create_topic(TOPIC, 6, &[]);
        request.topics[0].replication_factor = replication_factor;
        cluster[0].client().call(7, &request).topics[0].error_code
    };
    assert_eq!([4, 2].map(create_with), [ErrorCode::INVALID_REPLICATION_FACTOR, ErrorCode::NONE]);

    let partitions = Router::new(&cluster).partitions(1, TOPIC).unwrap();
    for (id, broker) in (1..).zip(cluster.iter()) {
        let own = partitions.iter().filter(|it| it.replica_nodes.contains(&id)).map(|it| it.partition_index);
        assert_eq!(folders(broker, TOPIC), own.collect());
        assert_eq!(partitions.iter().filter(|it| it.leader_id == id).count(), 2);
    }
}

#[test]
fn a_broker_carries_out_what_was_decided_while_it_was_down() {
    let mut cluster = separate(1, 2).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    create(&cluster[0], "doomed", &[&[1, 2]], &[]);
    cluster[1].kill();

    let delete = DeleteTopicsRequest { topic_names: vec!["doomed".into()], timeout_ms: 30_000, ..default() };
    assert_eq!(cluster[0].client().call(5, &delete).responses[0].error_code, ErrorCode::NONE);
    let assignments = Some(vec![CreatePartitionsAssignment { broker_ids: vec![1, 2], ..default() }]);
    let topics = vec![CreatePartitionsTopic { name: TOPIC.into(), count: 2, assignments, ..default() }];
    let grow = CreatePartitionsRequest { topics, timeout_ms: 30_000, ..default() };
    assert_eq!(cluster[0].client().call(3, &grow).results[0].error_code, ErrorCode::NONE);
    let mut router = Router::new(&cluster);
    router.deliver(&produce(TOPIC, 1, "missed"));

    cluster.start();
    assert_eq!([TOPIC, "doomed"].map(|topic| folders(&cluster[1], topic)), [[0, 1].into(), [].into()]);
    router.await_isr(TOPIC, &[1, 2]);
    cluster[0].kill();
    assert_eq!(router.read(1, 1), ["missed"]);
}

#[test]
fn a_topic_that_was_created_again_while_a_broker_was_down_inherits_nothing_there() {
    let mut cluster = separate(1, 2).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    Router::new(&cluster).append("old");
    cluster[1].kill();
    let delete = DeleteTopicsRequest { topic_names: vec![TOPIC.into()], timeout_ms: 30_000, ..default() };
    assert_eq!(cluster[0].client().call(5, &delete).responses[0].error_code, ErrorCode::NONE);
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    // The same offset and leader epoch as the old record, so only the topic's id tells the two apart.
    let mut router = Router::new(&cluster);
    assert_eq!(router.append("new"), 0);

    cluster.start();
    router.await_isr(TOPIC, &[1, 2]);
    cluster[0].kill();
    assert_eq!(router.read(0, 1), ["new"]);
}

#[test]
fn a_quorum_forms_from_bootstrap_servers() {
    let mut cluster = combined(3);
    let addresses = Vec::from_iter(cluster.iter().map(Server::controller_address)).join(",");
    cluster.add_broker();
    for node in cluster.nodes() {
        node.configure(&format!("controller.quorum.voters=\ncontroller.quorum.bootstrap.servers={addresses}"));
    }
    cluster.start();
    cluster[0].kill();

    create(&cluster[3], TOPIC, &[&[4, 2]], &[]);
    assert_eq!(Router::new(&cluster).append("first"), 0);
}

#[test]
fn a_quorum_follows_its_settings_to_new_addresses() {
    let mut cluster = combined(3).started();
    create(&cluster[0], TOPIC, &[&[1, 2, 3]], &[]);
    cluster.iter_mut().for_each(Server::kill);

    let ports = [(); 3].map(|()| Port::reserve());
    let voters = Vec::from_iter((1..).zip(&ports).map(|(id, port)| format!("{id}@127.0.0.1:{}", port.number())));
    for (node, port) in cluster.iter().zip(&ports) {
        let listeners = format!("PLAINTEXT://{},CONTROLLER://127.0.0.1:{}", node.address(), port.number());
        node.configure(&format!("listeners={listeners}\ncontroller.quorum.voters={}", voters.join(",")));
    }
    cluster.start();
    assert_eq!(Router::new(&cluster).append("moved"), 0);
}

#[test]
fn a_lone_node_grows_into_a_quorum_that_an_unlisted_controller_can_follow() {
    let mut cluster = combined(3);
    let [first, second] = [0, 1].map(|index| cluster[index].controller_address());
    cluster[0].configure("controller.quorum.voters=");
    cluster[0].start();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    cluster[0].kill();

    cluster.iter().for_each(|node| node.configure(&format!("controller.quorum.voters=1@{first},2@{second}")));
    cluster[2].configure(&format!("controller.quorum.voters=\ncontroller.quorum.bootstrap.servers={first}"));
    cluster.start();
    let quorum = soon("a second voter", || Some(cluster.quorum()).filter(|quorum| quorum.current_voters.len() == 2));
    assert_eq!(quorum.observers[0].replica_id, 3);
    assert_eq!(Router::new(&cluster).append("kept"), 0);
}
