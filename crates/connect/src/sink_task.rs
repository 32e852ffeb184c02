//! Runs a sink: the worker's thread fetches, while another converts and writes.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use kampa_client::consumer::{Consumer, Event, Fetched, GroupConfig};
use kampa_host::Host;
use kampa_protocol::Offset;
use kampa_protocol::batch::{Record, Scratch};
use parking_lot::Mutex;

use crate::worker::finish_or_give_up;
use crate::{Converters, Error, Sink, SinkConfig, SinkRecord, Worker};

/// How long the last commit gets after a stop. It begins with a sync, which may have much to write.
const LAST_CHANCE: Duration = Duration::from_secs(15);

struct Feeder<S> {
    sink: S,
    converters: Converters,
    skips_bad_records: bool,
    scratch: Scratch,
    has_failed_to_sync: bool,
}

impl Worker {
    /// Runs `sink` until it fails or `stop` resolves, and commits its place at the end.
    pub async fn run_sink(
        &self,
        config: SinkConfig,
        sink: impl Sink,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let SinkConfig { client, group, topics, converters, consumer, skips_bad_records } = config;
        let (host, stop) = (client.host(), stop.shared());
        let group = GroupConfig { auto_commit: None, ..group };
        let mut consumer = Consumer::subscribe(client.clone(), consumer, group, topics);
        let feeder = Arc::new(Mutex::new(Feeder::new(sink, converters, skips_bad_records)));
        let work = async {
            let outcome = self.feed(host, &mut consumer, &feeder, stop.clone()).await;
            let committed = commit(host, &consumer, &feeder).await;
            consumer.close().await?;
            outcome.and(committed)
        };
        finish_or_give_up(&**host, work, stop.clone(), LAST_CHANCE).await
    }

    async fn feed(
        &self,
        host: &Arc<dyn Host>,
        consumer: &mut Consumer,
        feeder: &Arc<Mutex<Feeder<impl Sink>>>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let mut stop = std::pin::pin!(stop);
        // When to commit, if there is anything to.
        let mut due = None;
        loop {
            let event = tokio::select! {
                biased;
                () = &mut stop => return Ok(()),
                () = host.sleep_until(due.unwrap_or(host.now())), if due.is_some() => None,
                event = consumer.next() => Some(event?),
            };
            match event {
                Some(Event::Records(fetched)) => {
                    let (feeder, partition) = (feeder.clone(), fetched.partition.clone());
                    let (next, outcome) = host.blocking(move || feeder.lock().put_all(&fetched)).await?;
                    consumer.mark(&partition, next);
                    outcome?;
                    due.get_or_insert(host.now() + self.flush_interval);
                }
                Some(Event::Assigned(_)) => {}
                Some(Event::Revoked(_)) | None => {
                    commit(host, consumer, feeder).await?;
                    due = None;
                }
            }
        }
    }
}

async fn commit(
    host: &Arc<dyn Host>,
    consumer: &Consumer,
    feeder: &Arc<Mutex<Feeder<impl Sink>>>,
) -> Result<(), Error> {
    let feeder = feeder.clone();
    host.blocking(move || feeder.lock().sync()).await?;
    if let Err(error) = consumer.commit().await {
        tracing::warn!("{error}. Some records may be written again");
    }
    Ok(())
}

impl<S: Sink> Feeder<S> {
    fn new(sink: S, converters: Converters, skips_bad_records: bool) -> Self {
        Self { sink, converters, skips_bad_records, scratch: Scratch::new(), has_failed_to_sync: false }
    }

    /// A failure stays, because the system reports lost writes only once and a second sync would succeed.
    fn sync(&mut self) -> Result<(), Error> {
        if self.has_failed_to_sync {
            return Err(Error::Unsynced);
        }
        Ok(self.sink.sync().inspect_err(|_| self.has_failed_to_sync = true)?)
    }

    /// The offset up to which records have been put and flushed, with the fault that stopped it there if one did.
    fn put_all(&mut self, fetched: &Fetched) -> Result<(Offset, Result<(), Error>), Error> {
        let Self { sink, converters, skips_bad_records, scratch, .. } = self;
        let partition = &fetched.partition;
        let mut put = |Record { offset, key, value, .. }: Record<'_>| {
            let unconvertible = |side, reason| {
                let reason = format!("as to its {side}, {reason}");
                Error::Unconvertible { partition: partition.clone(), offset, reason }
            };
            let key = converters.key.decode(key).map_err(|reason| unconvertible("key", reason))?;
            let value = converters.value.decode(value).map_err(|reason| unconvertible("value", reason))?;
            Ok(sink.put(SinkRecord { partition, offset, key, value })?)
        };
        let fault = fetched.visit(scratch, |_, record| match (record.offset, put(record)) {
            (_, Ok(())) => ControlFlow::Continue(()),
            (offset, Err(Error::Unconvertible { reason, .. })) if *skips_bad_records => {
                tracing::warn!("Skipping offset {offset} of {partition}: {reason}");
                ControlFlow::Continue(())
            }
            (offset, error) => ControlFlow::Break((offset, error)),
        })?;
        sink.flush()?;
        Ok(fault.unwrap_or((fetched.next, Ok(()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ConnectorError, Converter};

    struct FailsOnce(Option<ConnectorError>);

    impl Sink for FailsOnce {
        fn put(&mut self, _: SinkRecord<'_>) -> Result<(), ConnectorError> {
            Ok(())
        }

        fn flush(&mut self) -> Result<(), ConnectorError> {
            Ok(())
        }

        fn sync(&mut self) -> Result<(), ConnectorError> {
            self.0.take().map_or(Ok(()), Err)
        }
    }

    #[test]
    fn no_sync_succeeds_after_one_has_failed() {
        let converters = Converters { key: Converter::String, value: Converter::String };
        let mut feeder = Feeder::new(FailsOnce(Some("lost".into())), converters, false);
        assert!(matches!([feeder.sync(), feeder.sync()], [Err(Error::Connector(_)), Err(Error::Unsynced)]));
    }
}
