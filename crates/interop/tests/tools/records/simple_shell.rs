//! `kafka-simple-consumer-shell`, on Kafka 0.11: its own shell fetches in versions that Kampa does not serve.

use kampa_interop::Release;

use crate::fixture::{Ran, ours, start_kampa, subcommand, theirs};
use crate::old_kafka::OldKafka;

#[test]
fn the_tools_work_against_kafka_0_11_and_the_simple_shell_prints_what_its_own_does() {
    let kafka = OldKafka::start();
    let address = &kafka.broker;
    let producer = format!("console-producer --broker-list {address} --topic t --property parse.key=true");
    Ran::of(start_kampa(&producer, "a\t1\nb\t2\n")).succeeded();
    let consumer =
        format!("console-consumer --bootstrap-server {address} --topic t --group g --from-beginning --max-messages 1");
    assert_eq!([(); 2].map(|()| subcommand(&consumer).succeeded()), ["1\n", "2\n"]);

    let shell = |options| format!("kafka.tools.SimpleConsumerShell --broker-list {address} --topic t {options}");
    let compare = |options| ours(&shell(options)).same_as(&theirs(Release::V0_11, &shell(options)));
    compare("--offset 1 --print-offsets --clientId test --property print.key=true --max-messages 1").succeeded();
    compare("--no-wait-at-logend --replica 0").failed_with("replica 0 does not exist for partition (t, 0)");
    compare("--no-wait-at-logend --replica 1").succeeded();
    compare("--partition 1").failed_with("partition 1 does not exist for topic t");
    ours(&shell("--offset 9")).failed_with("OFFSET_OUT_OF_RANGE");
}
