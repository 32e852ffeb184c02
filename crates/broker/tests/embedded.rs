//! A broker inside a test, as an application would use it.

use std::error::Error;
use std::sync::Arc;

use futures_util::future::try_join_all;
use kampa_broker::{Broker, EmbeddedBroker, Options};
use kampa_client::consumer::{Consumer, ConsumerConfig, Event};
use kampa_client::producer::{Message, Producer, ProducerConfig};
use kampa_client::{Client, TopicPartition};
use kampa_config::{Properties, Settings};
use kampa_host::OsHost;
use kampa_protocol::Offset;
use kampa_storage::disk::PlainDisk;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const TOPIC: &str = "events";

async fn write(address: &str, values: &[Vec<u8>]) -> Result {
    let mut producer = Producer::new(Client::connect(address).await?, ProducerConfig::default());
    for value in values {
        producer.send(TOPIC, Message::of(value)).await?;
    }
    Ok(producer.flush().await?)
}

async fn read(address: &str, count: usize) -> Result<Vec<Vec<u8>>> {
    let start = (TopicPartition::new(TOPIC, 0), Some(Offset(0)));
    let mut consumer = Consumer::assign(Client::connect(address).await?, ConsumerConfig::default(), [start].into());
    let mut values = Vec::new();
    while values.len() < count {
        if let Event::Records(fetched) = consumer.next().await? {
            values.extend(fetched.records()?.into_iter().filter_map(|record| record.value));
        }
    }
    Ok(values)
}

#[tokio::test]
async fn many_run_at_once_and_share_nothing() -> Result {
    let brokers = (0..16).map(|_| EmbeddedBroker::start()).collect::<std::result::Result<Vec<_>, _>>()?;
    let own = |broker: &EmbeddedBroker| [Vec::from(broker.address())];
    try_join_all(brokers.iter().map(|broker| async move { write(broker.address(), &own(broker)).await })).await?;
    for broker in brokers {
        assert_eq!(read(broker.address(), 1).await?, own(&broker));
        broker.stop()?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_named_folder_keeps_its_records_for_the_next_broker() -> Result {
    let folder = tempfile::tempdir()?;
    let start = || EmbeddedBroker::start_with([("log.dirs", folder.path().to_string_lossy())]);
    write(start()?.address(), &[b"kept".into()]).await?;
    assert_eq!(read(start()?.address(), 1).await?, [b"kept"]);
    Ok(())
}

#[test]
fn a_failure_to_start_names_its_cause() -> Result {
    let folder = tempfile::tempdir()?;
    let taken = folder.path().to_str().unwrap();
    let running = EmbeddedBroker::start_with([("log.dirs", taken)])?;
    let cases = [
        ("num.partitions", "many", "num.partitions cannot be \"many\""),
        ("num.partition", "3", "did you mean num.partitions?"),
        ("listeners", &format!("PLAINTEXT://{}", running.address()), "is already in use"),
        ("log.dirs", taken, "locked"),
        ("zookeeper.connect", running.address(), "a cluster of its own"),
        ("controller.quorum.bootstrap.servers", running.address(), "a cluster of its own"),
    ];
    for (key, value, cause) in cases {
        let message = format!("{:?}", EmbeddedBroker::start_with([(key, value)]).unwrap_err());
        assert!(message.contains(cause) && !message.contains("--override"), "{key}: {message}");
    }
    Ok(())
}

#[tokio::test]
async fn a_failure_to_connect_names_its_cause() {
    let error = Client::connect("127.0.0.1").await.err().unwrap();
    assert_eq!(error.to_string(), "\"127.0.0.1\" is no address; write HOST:PORT, as in localhost:9092");
}

/// As on macOS and the BSDs. After the restart, every record is sent from its file.
#[tokio::test]
async fn the_plain_system_calls_carry_records_through_a_restart() -> Result {
    let folder = tempfile::tempdir()?;
    let mut properties = Properties::default();
    properties.set("port", "0");
    properties.set("log.dirs", folder.path().to_str().unwrap());
    let (settings, _) = Settings::load(&properties)?;
    let host = Arc::new(OsHost::new()?.with_plain_calls());
    let values = Vec::from_iter((0..20).map(|power| Vec::from_iter((0..1 << power).map(|at| (at % 251) as u8))));

    for is_first in [true, false] {
        let broker = Broker::start(host.clone(), Arc::new(PlainDisk), settings.clone(), Options::default()).await?;
        let address = broker.addresses()[0].to_string();
        if is_first {
            write(&address, &values).await?;
        }
        assert!(read(&address, values.len()).await? == values);
        broker.run_until(async {}).await?;
    }
    Ok(())
}
