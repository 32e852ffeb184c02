//! An application's tests, each with a broker of its own.

use std::error::Error;

use kampa_broker::EmbeddedBroker;
use kampa_client::consumer::{Consumer, ConsumerConfig, Event, GroupConfig, Subscription};
use kampa_client::producer::{Message, Producer, ProducerConfig};
use kampa_client::{Client, Position};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The application: it copies what is new in `whispers` to `shouts`, in capitals.
async fn shout(bootstrap_servers: &str) -> Result {
    let client = Client::connect(bootstrap_servers).await?;
    let whispers = receive(&client, "shouters", "whispers").await?;
    send(&client, "shouts", &whispers.to_uppercase()).await
}

async fn send(client: &Client, topic: &str, text: &str) -> Result {
    let mut producer = Producer::new(client.clone(), ProducerConfig::default());
    producer.send(topic, Message::of(text.as_bytes())).await?;
    Ok(producer.flush().await?)
}

/// Waits for records that `group` has not had yet, and joins their values.
async fn receive(client: &Client, group: &str, topic: &str) -> Result<String> {
    let config = ConsumerConfig { reset: Some(Position::Earliest), ..ConsumerConfig::default() };
    let topics = Subscription::Topics(vec![topic.into()]);
    let mut consumer = Consumer::subscribe(client.clone(), config, GroupConfig::new(group), topics);
    let mut text = Vec::new();
    while text.is_empty() {
        if let Event::Records(fetched) = consumer.next().await? {
            text.extend(fetched.records()?.into_iter().filter_map(|record| record.value).flatten());
            consumer.mark(&fetched.partition, fetched.next);
        }
    }
    consumer.close().await?;
    Ok(String::from_utf8(text)?)
}

#[tokio::test]
async fn each_whisper_is_shouted_once() -> Result {
    let broker = EmbeddedBroker::start()?;
    let client = Client::connect(broker.address()).await?;

    for (whisper, expected) in [("hello", "HELLO"), ("again", "AGAIN")] {
        send(&client, "whispers", whisper).await?;
        shout(broker.address()).await?;
        assert_eq!(receive(&client, "listeners", "shouts").await?, expected);
    }
    Ok(())
}

/// A test needs no runtime, and any client will do.
#[test]
fn another_client_sees_the_brokers_settings() -> Result {
    let broker = EmbeddedBroker::start_with([("node.id", "7")])?;

    let listing = std::process::Command::new("kcat").args(["-L", "-b", broker.address()]).output()?;
    assert!(String::from_utf8(listing.stdout)?.contains(&format!("broker 7 at {}", broker.address())));
    Ok(())
}
