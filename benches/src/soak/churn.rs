//! One round of the soak. Every name and every connection is new, and in odd rounds clients vanish without a word.

use std::error::Error;
use std::io::Write;
use std::time::Duration;

use kampa_client::admin::{Deletion, NewTopic, Placement};
use kampa_client::consumer::{Consumer, ConsumerConfig, Event, GroupConfig, Subscription};
use kampa_client::producer::{Message, Producer, ProducerConfig, TransactionConfig};
use kampa_client::{Client, Isolation, Position, Target};
use kampa_harness::requests;
use kampa_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use kampa_protocol::messages::offset_commit::OffsetCommitRequest;
use kampa_protocol::{ErrorCode, Str};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The one topic that stays, whose segments and producers come and go.
const LASTING: &str = "lasting";

/// How many rounds any other topic lives.
const TOPIC_ROUNDS: usize = 5;

pub(super) async fn round(address: &str, number: usize) -> Result {
    let (client, is_tidy) = (Client::connect(address).await?, number.is_multiple_of(2));
    let name = |kind: &str, number: usize| Str::from(format!("{kind}-{number}"));
    let topic = name("topic", number);
    for name in [topic.clone()].into_iter().chain((number == 0).then(|| LASTING.into())) {
        let placement = Placement::Spread { partitions: Some(3), replicas: Some(3) };
        client.create_topic(NewTopic { name, placement, configs: Default::default() }).await?;
    }

    write(&client, &topic, ProducerConfig::default()).await?;
    read_in_classic_group(&client, &topic, name("classic", number), is_tidy).await?;
    visit_consumer_group(&client, &topic, name("consumer", number), is_tidy).await?;

    let transactions = TransactionConfig { id: name("ledger", number), timeout: Duration::from_secs(10) };
    let config = ProducerConfig { transactions: Some(transactions), ..ProducerConfig::default() };
    let mut producer = write(&client, &topic, config).await?;
    if is_tidy {
        producer.commit().await?;
    }

    for sent in [0, 3, 100, 50_000] {
        let frame = [&100_000_u32.to_be_bytes()[..], &[0; 50_000]].concat();
        kampa_harness::Client::connect(address)?.stream().write_all(&frame[..sent])?;
    }
    if let Some(old) = number.checked_sub(TOPIC_ROUNDS) {
        client.delete_topics(vec![name("topic", old)], Deletion::Plain).await?;
    }
    Ok(())
}

async fn write(client: &Client, topic: &str, config: ProducerConfig) -> Result<Producer> {
    let mut producer = Producer::new(client.clone(), config);
    for (topic, size) in [(topic, 100), (LASTING, 100), (LASTING, 40_000)] {
        producer.send(topic, Message::of(&vec![b'x'; size])).await?;
    }
    producer.flush().await?;
    Ok(producer)
}

async fn read_in_classic_group(client: &Client, topic: &Str, id: Str, leaves: bool) -> Result {
    let (reset, isolation) = (Some(Position::Earliest), Isolation::ReadCommitted);
    let config = ConsumerConfig { reset, isolation, create_topics: false, ..ConsumerConfig::default() };
    let group = GroupConfig { session_timeout: Duration::from_secs(6), ..GroupConfig::new(id) };
    let mut consumer = Consumer::subscribe(client.clone(), config, group, Subscription::Topics(vec![topic.clone()]));
    loop {
        if let Event::Records(fetched) = consumer.next().await? {
            consumer.mark(&fetched.partition, fetched.next);
            break;
        }
    }
    consumer.commit().await?;
    if leaves {
        consumer.close().await?;
    }
    Ok(())
}

/// Joins by the consumer protocol, and commits an offset that only time removes.
async fn visit_consumer_group(client: &Client, topic: &Str, group_id: Str, leaves: bool) -> Result {
    let (coordinator, member_id) = (Target::Coordinator(group_id.clone()), Str::from("member"));
    let commit = requests::commit(&group_id, LASTING, 0, 1);
    let join = ConsumerGroupHeartbeatRequest {
        group_id,
        member_id: member_id.clone(),
        rebalance_timeout_ms: 6_000,
        subscribed_topic_names: Some(vec![topic.clone()]),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    let joined = client.call_settled(&coordinator, &join, |it| it.error_code).await?;
    check("join", joined.error_code)?;
    let commit = OffsetCommitRequest { member_id, generation_id_or_member_epoch: joined.member_epoch, ..commit };
    check("commit", client.call(&coordinator, &commit).await?.topics[0].partitions[0].error_code)?;
    if leaves {
        let leave = ConsumerGroupHeartbeatRequest { member_epoch: -1, ..join };
        check("leave", client.call(&coordinator, &leave).await?.error_code)?;
    }
    Ok(())
}

fn check(action: &str, code: ErrorCode) -> Result {
    code.into_result().map_err(|code| format!("cannot {action}: {code}").into())
}
