//! Kafka 4.4's tools for topics, settings, offsets and the cluster.

use kampa_harness::requests;
use kampa_interop::Release;
use kampa_interop::Tool::{BrokerApiVersions, Cluster, Configs, DeleteRecords, GetOffsets, LogDirs, Topics};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::messages::api_versions::ApiVersionsRequest;
use kampa_protocol::messages::metadata::MetadataRequest;
use kampa_protocol::{ErrorCode, Timestamp};

use crate::shell::{Shell, assert_mentions};

#[test]
fn topics_are_created_listed_widened_described_and_deleted() {
    let shell = Shell::new(Release::V4_4);
    let create = "--create --topic orders --partitions 2 --config retention.ms=3600000";
    assert_eq!(shell.run(Topics, create), ["Created topic orders."]);
    let refusal = shell.start(Topics, create, "").fail();
    assert!(refusal.stderr.contains("TopicExistsException"), "{refusal:?}");

    shell.run(Topics, "--alter --topic orders --partitions 3");
    let described = shell.run(Topics, "--describe --topic orders");
    assert_mentions(&described, "PartitionCount: 3 ReplicationFactor: 1");
    assert_mentions(&described, "retention.ms=3600000");
    for partition in 0..3 {
        assert_mentions(&described, &format!("Topic: orders Partition: {partition} Leader: 1 Replicas: 1 Isr: 1"));
    }

    shell.broker.create_topic("refunds", 1, &[]);
    shell.run(Topics, "--delete --topic orders");
    assert_eq!(shell.run(Topics, "--list"), ["refunds"]);
}

#[test]
fn a_topic_setting_overrides_the_brokers_until_it_is_deleted() {
    let shell = Shell::new(Release::V4_4);
    shell.broker.create_topic("orders", 1, &[]);
    let accepts = |size| {
        let batch = requests::batch(BatchBuilder::new(), Timestamp(1), &[vec![0; size]]);
        let response = shell.broker.client().call(9, &requests::produce("orders", 0, &batch));
        let code = response.responses[0].partition_responses[0].error_code;
        assert!([ErrorCode::NONE, ErrorCode::MESSAGE_TOO_LARGE].contains(&code), "{code:?}");
        code == ErrorCode::NONE
    };
    let (broker, topic) = ("--entity-type brokers --entity-name 1", "--entity-type topics --entity-name orders");

    shell.run(Configs, &format!("--alter {broker} --add-config message.max.bytes=1000"));
    let described = shell.run(Configs, &format!("--describe {broker}"));
    assert_mentions(&described, "message.max.bytes=1000 sensitive=false synonyms={DYNAMIC_BROKER_CONFIG:");
    assert_eq!([500, 1500].map(accepts), [true, false]);

    shell.run(Configs, &format!("--alter {topic} --add-config max.message.bytes=2000"));
    let synonyms = "{DYNAMIC_TOPIC_CONFIG:max.message.bytes=2000, DYNAMIC_BROKER_CONFIG:message.max.bytes=1000, \
                    DEFAULT_CONFIG:message.max.bytes=1048588}";
    assert_mentions(&shell.run(Configs, &format!("--describe {topic}")), synonyms);
    assert_eq!([1500, 2500].map(accepts), [true, false]);

    shell.run(Configs, &format!("--alter {topic} --delete-config max.message.bytes"));
    let described = shell.run(Configs, &format!("--describe --all {topic}"));
    assert_mentions(&described, "max.message.bytes=1000 sensitive=false");
    assert_mentions(&described, "cleanup.policy=delete sensitive=false");
    assert_eq!([500, 1500].map(accepts), [true, false]);
}

#[test]
fn offsets_and_sizes_are_reported_and_records_deleted() {
    let shell = Shell::new(Release::V4_4);
    let broker = &shell.broker;
    broker.create_topic("orders", 2, &[("retention.ms", "-1")]);
    let mut size = 0;
    for time in [1000, 3000, 2000] {
        let batch = requests::batch(BatchBuilder::new(), Timestamp(time), &["a", "b"]);
        broker.produce("orders", 0, &batch);
        size += batch.header.size();
    }

    assert_eq!(shell.run(GetOffsets, "--topic orders"), ["orders:0:6", "orders:1:0"]);
    assert_eq!(shell.run(GetOffsets, "--topic orders --time 1500"), ["orders:0:2"]);
    let dirs = shell.run(LogDirs, "--describe --topic-list orders");
    assert_mentions(&dirs, &format!(r#""logDir":"{}""#, broker.data_dir().display()));
    assert_mentions(&dirs, &format!(r#""partition":"orders-0","size":{size},"#));

    let plan = broker.folder().join("plan.json");
    std::fs::write(&plan, r#"{"version":1,"partitions":[{"topic":"orders","partition":0,"offset":3}]}"#).unwrap();
    let deletion = ["--bootstrap-server", &broker.address(), "--offset-json-file", plan.to_str().unwrap()];
    let deleted = Release::V4_4.start(DeleteRecords, deletion, "").finish();
    assert!(deleted.stdout.contains("partition: orders-0\tlow_watermark: 3"), "{deleted:?}");
    assert_eq!(shell.run(GetOffsets, "--topic orders --time earliest"), ["orders:0:3", "orders:1:0"]);
    assert_eq!(broker.fetch("orders", 0, 2).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
}

#[test]
fn the_cluster_tells_its_id() {
    let shell = Shell::new(Release::V4_4);
    let id = shell.broker.client().call(9, &MetadataRequest::default()).cluster_id.unwrap();
    assert_eq!(shell.run(Cluster, "cluster-id"), [format!("Cluster ID: {id}")]);
}

#[test]
fn kafka_knows_the_newest_version_of_every_api() {
    let shell = Shell::new(Release::V4_4);
    let listed = shell.run(BrokerApiVersions, "");
    assert_mentions(&listed, &format!("{} (id: 1 ", shell.broker.address()));
    let served = shell.broker.client().call(0, &ApiVersionsRequest::default()).api_keys;
    assert!(!served.is_empty());
    for api in served {
        let (min, max) = (api.min_version, api.max_version);
        let range = if min == max { max.to_string() } else { format!("{min} to {max}") };
        assert_mentions(&listed, &format!("({}): {range} [usable: {max}]", api.api_key.0));
    }
}
