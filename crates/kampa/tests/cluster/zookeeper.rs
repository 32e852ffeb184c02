//! Controllers that run from ZooKeeper's file, and brokers that have `zookeeper.connect`.

use std::fs;

use kampa_harness::{Server, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::delete_topics::DeleteTopicsRequest;
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataResponse};

use crate::fixture::{TOPIC, assert_refuses, await_log, create, default, produce, zookeeper};
use crate::router::Router;

fn metadata(node: &Server) -> MetadataResponse {
    node.client().call(12, &MetadataRequest { topics: None, ..default() })
}

fn broker_ids(node: &Server) -> Vec<i32> {
    metadata(node).brokers.iter().map(|broker| broker.node_id).collect()
}

#[test]
fn the_client_port_names_the_brokers_and_takes_no_records() {
    let cluster = zookeeper(1, 2).started();
    create(&cluster.controllers[0], TOPIC, &[&[2, 1]], &[]);
    let told = metadata(&cluster.controllers[0]);
    let addresses = told.brokers.iter().map(|broker| format!("{}:{}", broker.host, broker.port));
    assert_eq!(Vec::from_iter(addresses).join(","), cluster.bootstrap());
    assert_eq!((told.controller_id, told.topics[0].partitions[0].leader_id), (1, 2));

    assert!(cluster.controllers[0].client().try_call(12, &produce(TOPIC, 0, "astray")).is_err());
    await_log(&cluster.controllers[0], "point it at a broker's");
}

#[test]
fn a_broker_needs_the_address_of_only_one_controller() {
    let mut cluster = zookeeper(3, 3);
    for (broker, controller) in cluster.iter().zip(&cluster.controllers) {
        broker.configure(&format!("zookeeper.connect={}/kafka", controller.address()));
    }
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1, 2, 3]], &[]);
    assert_eq!(Router::new(&cluster).append("first"), 0);
}

#[test]
fn a_generated_id_is_kept() {
    let mut cluster = zookeeper(1, 2);
    for broker in cluster.iter() {
        let file = fs::read_to_string(broker.properties()).unwrap();
        broker.configure_anew(&Vec::from_iter(file.lines().filter(|line| !line.starts_with("node.id"))).join("\n"));
    }
    cluster.start();
    assert_eq!(broker_ids(&cluster[0]), [1001, 1002]);
    cluster.iter_mut().for_each(Server::kill);
    cluster.start();
    assert_eq!(broker_ids(&cluster[0]), [1001, 1002]);
}

#[test]
fn another_chroot_is_refused_before_its_folder_is_touched() {
    let mut cluster = zookeeper(1, 1).started();
    let address = cluster.controllers[0].address();
    let stranger = cluster.add_broker();
    stranger.configure(&format!("zookeeper.connect={address}"));
    assert_refuses(stranger, "its zookeeper.connect ends in /, and this cluster's in /kafka");
    assert!(!stranger.data_dir().exists());
}

#[test]
fn the_controller_decides_by_the_brokers_files_and_the_safer_of_two() {
    let mut cluster = zookeeper(1, 2);
    cluster.iter().for_each(|broker| broker.configure("num.partitions=4"));
    cluster[1].configure("delete.topic.enable=false");
    cluster.start();
    await_log(&cluster.controllers[0], "brokers differ on delete.topic.enable (unset on 1, false on 2)");

    let mut client = cluster[0].client();
    assert_eq!(client.call(7, &requests::create_topic(TOPIC, -1, &[])).topics[0].num_partitions, 4);
    let delete = DeleteTopicsRequest { topic_names: vec![TOPIC.into()], timeout_ms: 30_000, ..default() };
    assert_eq!(client.call(5, &delete).responses[0].error_code, ErrorCode::TOPIC_DELETION_DISABLED);

    cluster[1].kill();
    cluster[1].configure("delete.topic.enable=true");
    cluster.start();
    let deleted = || client.call(5, &delete).responses[0].error_code.into_result().ok();
    soon("deleting to be allowed", deleted);
}

#[test]
fn emptying_every_folder_gives_a_fresh_cluster() {
    let mut cluster = zookeeper(1, 2).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    let before = metadata(&cluster[0]).cluster_id;
    for node in cluster.nodes() {
        node.kill();
        fs::remove_dir_all(node.data_dir()).unwrap();
    }
    cluster.start();
    let after = metadata(&cluster[0]);
    assert!(after.topics.is_empty() && after.cluster_id != before);
}
