//! The tools on a group of the consumer protocol.

use kampa_harness::{Server, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;

use super::Shell;
use super::groups::GROUPS;
use crate::fixture::{compare, kampa};

/// However slow Kafka's tools are, a member that sends no heartbeats outlasts them.
const SETTINGS: &str = "offsets.topic.num.partitions=1
group.consumer.max.session.timeout.ms=900000
group.consumer.session.timeout.ms=900000
group.consumer.assignment.interval.ms=0";

#[test]
fn a_mixed_group_its_settings_and_its_records_are_shown_as_by_kafka() {
    let mut server = Server::kampa(kampa(), SETTINGS).started();
    let shell = Shell::at(&server);
    ["a", "b"].iter().for_each(|topic| shell.fill(topic, 2, 1));
    let has_state = |state: &str| {
        let listed = || shell.json(&format!("{GROUPS} --list --state {state}"));
        soon(state, || listed().as_array().is_some_and(|groups| groups.len() == 1).then_some(()));
    };
    let classic = shell.consume("a", "g");
    has_state("stable");
    let mut heartbeat = ConsumerGroupHeartbeatRequest {
        group_id: "g".into(),
        member_id: "modern".into(),
        rebalance_timeout_ms: 1000,
        subscribed_topic_regex: Some("b.*".into()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    assert_eq!(server.client().call(1, &heartbeat).error_code, ErrorCode::NONE);
    has_state("stable");

    let members = shell.compare(&format!("{GROUPS} --describe --group g --members --verbose")).succeeded();
    assert!(members.contains("UPGRADED") && members.contains("b:0,1"), "{members}");
    shell.compare(&format!("{GROUPS} --describe --group g --state --verbose")).succeeded();
    shell.compare(&format!("{GROUPS} --list --type consumer")).succeeded();
    let reset = format!("{GROUPS} --reset-offsets --group g --topic b --to-latest --execute");
    shell.ours(&reset).failed_with("current state is Stable");

    shell.ours("ConfigCommand --alter --group later --add-config consumer.heartbeat.interval.ms=6000").succeeded();
    let settings = shell.compare("ConfigCommand --describe --entity-type groups --all").succeeded();
    assert!(settings.contains("DYNAMIC_GROUP_CONFIG:consumer.heartbeat.interval.ms=6000"), "{settings}");
    shell.ours("ConfigCommand --describe --group nobody").failed_with("doesn't exist");

    heartbeat.member_epoch = -1;
    assert_eq!(server.client().call(1, &heartbeat).error_code, ErrorCode::NONE);
    drop(classic);
    server.stop();
    let log = server.data_dir().join("__consumer_offsets-0/00000000000000000000.log");
    let dump = format!("org.apache.kafka.tools.DumpLogSegments --offsets-decoder --files {}", log.display());
    let records = compare(&dump).succeeded();
    for field in ["metadataHash", "supportedProtocols", "assignmentTimestamp", "assignmentEpochs", "regularExpression"]
    {
        assert!(records.contains(field), "no {field} in {records}");
    }
}
