//! Kafka's console producer and consumer, and the tool that manages the consumer's group.

use kampa_harness::requests;
use kampa_interop::Tool::{ConsoleConsumer, ConsoleProducer, ConsumerGroups};
use kampa_interop::{Driver, Member, Release};
use kampa_protocol::batch::BatchBuilder;
use kampa_protocol::{Offset, Timestamp};

use crate::shell::{Shell, assert_mentions};

crate::cases!(lines_pass_through_and_the_group_shows_its_lag {
    tools_4_4: Release::V4_4;
    tools_2_1: Release::V2_1;
    tools_0_11: Release::V0_11;
});

fn lines_pass_through_and_the_group_shows_its_lag(release: Release) {
    let shell = Shell::new(release);
    let group = if release == Release::V0_11 { "--consumer-property group.id=readers" } else { "--group readers" };
    let consume_two = format!("--topic lines {group} --from-beginning --max-messages 2");
    shell.start(ConsoleProducer, "--topic lines", "one\n第二\n").finish();
    assert_eq!(shell.run(ConsoleConsumer, &consume_two), ["one", "第二"]);
    // Only now, since the consumer of 0.11 commits all that it has fetched, printed or not.
    shell.broker.produce("lines", 0, &requests::batch(BatchBuilder::new(), Timestamp(1), &["three"]));
    assert_eq!(shell.run(ConsumerGroups, "--list"), ["readers"]);
    // The topic, partition, commit, end and lag.
    assert_mentions(&shell.run(ConsumerGroups, "--describe --group readers"), "lines 0 2 3 1 -");

    shell.run(ConsumerGroups, "--reset-offsets --group readers --topic lines --to-offset 1 --execute");
    assert_eq!(shell.broker.committed("readers", "lines", 0), Some(Offset(1)));
    assert_eq!(shell.run(ConsoleConsumer, &consume_two), ["第二", "three"]);
}

#[test]
fn a_group_can_be_deleted_only_once_it_is_empty() {
    let shell = Shell::new(Release::V4_4);
    let broker = &shell.broker;
    broker.create_topic("lines", 2, &[]);
    let mut member = Member::join(Driver::Librdkafka, broker, "lines", "readers", &["client.id=watcher"]);
    member.wait_for_share(2);

    let members = shell.run(ConsumerGroups, "--describe --group readers --members --verbose");
    assert_mentions(&members, "/127.0.0.1 watcher 2 - lines:0,1");
    let refusal = shell.start(ConsumerGroups, "--delete --group readers", "").finish();
    assert!(refusal.stdout.contains("GroupNotEmptyException"), "{refusal:?}");
    member.close();

    let commits = || [0, 1].map(|partition| broker.committed("readers", "lines", partition));
    for partition in [0, 1] {
        broker.client().call(8, &requests::commit("readers", "lines", partition, 7));
    }
    assert_mentions(
        &shell.run(ConsumerGroups, "--delete-offsets --group readers --topic lines:0"),
        "lines 0 Successful",
    );
    assert_eq!(commits(), [None, Some(Offset(7))]);
    assert_mentions(&shell.run(ConsumerGroups, "--delete --group readers"), "('readers') was successful");
    assert_eq!(commits(), [None, None]);
    assert_eq!(broker.group("readers").group_state, "Dead");
}
