//! Telling a real ZooKeeper, or Apache Kafka, from a controller that is merely not up yet.

use std::time::Duration;

use kampa_client::{Address, Connection};
use kampa_host::Host;
use kampa_protocol::messages::api_versions::ApiVersionsRequest;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::QuorumError;
use crate::link::Listed;
use crate::rpc::{self, Probe};

const PAUSE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(2);

/// The one command that ZooKeeper answers unless it is told not to.
const STATUS_COMMAND: &[u8] = b"srvr";

/// Keeps looking at the listed addresses, for as long as a node waits for its cluster.
pub(crate) async fn watch(host: &dyn Host, listed: &Listed) -> QuorumError {
    let mut reported = Vec::new();
    loop {
        host.sleep(PAUSE).await;
        for address in listed.addresses() {
            match host.timeout_at(host.now() + PATIENCE, identify(host, address)).await.flatten() {
                Some(Stranger::ZooKeeper) => return QuorumError::RealZooKeeper(address.clone()),
                Some(Stranger::Kafka) if !reported.contains(&address) => {
                    reported.push(address);
                    tracing::warn!(
                        "{address} is a broker's listener, or an Apache Kafka controller, whose quorum Kampa cannot \
                         join; list the address of a Kampa controller"
                    );
                }
                _ => {}
            }
        }
    }
}

enum Stranger {
    ZooKeeper,
    Kafka,
}

async fn identify(host: &dyn Host, address: &Address) -> Option<Stranger> {
    let connect = async || Connection::open(host, address).await.ok();
    if connect().await?.call(rpc::VERSION, &Probe::default()).await.is_ok() {
        return None;
    }
    if connect().await?.call(0, &ApiVersionsRequest::default()).await.is_ok() {
        return Some(Stranger::Kafka);
    }
    let (mut stream, mut status) = (host.connect(&address.host, address.port).await.ok()?, Vec::new());
    stream.write_all(STATUS_COMMAND).await.ok()?;
    stream.take(1 << 10).read_to_end(&mut status).await.ok()?;
    let status = String::from_utf8_lossy(&status).to_lowercase();
    (status.contains("zookeeper") || status.starts_with("srvr is not executed")).then_some(Stranger::ZooKeeper)
}
