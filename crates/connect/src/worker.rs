//! What connectors are run with.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use kampa_client::Client;
use kampa_client::consumer::{ConsumerConfig, GroupConfig, Subscription};
use kampa_client::producer::ProducerConfig;
use kampa_host::Host;
use parking_lot::Mutex;

use crate::offset_store::OffsetStore;
use crate::{Converters, Error};

/// Runs any number of connectors, with [`run_source`](Self::run_source) and
/// [`run_sink`](Self::run_sink).
pub struct Worker {
    pub(crate) offsets: Arc<Mutex<OffsetStore>>,
    pub(crate) flush_interval: Duration,
}

impl Worker {
    /// A worker that stores its connectors' places every `flush_interval`: sources' in `offset_file`, which it locks,
    /// and sinks' in their groups.
    pub fn new(offset_file: &Path, flush_interval: Duration) -> Result<Self, Error> {
        Ok(Self { offsets: Arc::new(Mutex::new(OffsetStore::open(offset_file)?)), flush_interval })
    }
}

/// Gives `work` only `patience` more once `stop` has resolved, since it may be waiting for a broker that is gone.
pub(crate) async fn finish_or_give_up(
    host: &dyn Host,
    work: impl Future<Output = Result<(), Error>>,
    stop: impl Future<Output = ()>,
    patience: Duration,
) -> Result<(), Error> {
    tokio::select! {
        outcome = work => outcome,
        () = stop.then(|()| host.sleep(patience)) => Err(Error::StopTimedOut { patience }),
    }
}

/// Where a source's records go, and how.
pub struct SourceConfig {
    /// The way to the cluster.
    pub client: Client,
    /// The connector's name, under which its place is stored.
    pub name: String,
    /// The topic.
    pub topic: String,
    /// How its data is written there.
    pub converters: Converters,
    /// How it is sent.
    pub producer: ProducerConfig,
}

/// Where a sink's records come from, and how.
pub struct SinkConfig {
    /// The way to the cluster.
    pub client: Client,
    /// The group that holds its place. Only the worker commits for it.
    pub group: GroupConfig,
    /// The topics.
    pub topics: Subscription,
    /// How its data is read from them.
    pub converters: Converters,
    /// How it is fetched.
    pub consumer: ConsumerConfig,
    /// Whether a record that cannot be converted is passed over, with a warning.
    pub skips_bad_records: bool,
}
