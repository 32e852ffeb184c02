//! Runs a sink: the worker's thread fetches, while another converts and writes.

use std::ops::ControlFlow;
use std::sync::Arc;

use kampa_client::consumer::{Consumer, Event, Fetched, GroupConfig};
use kampa_protocol::Offset;
use kampa_protocol::batch::{Record, Scratch};
use parking_lot::Mutex;

use crate::{Converters, Error, Sink, SinkConfig, SinkRecord, Worker};

struct Feeder<S> {
    sink: S,
    converters: Converters,
    skips_bad_records: bool,
    scratch: Scratch,
}

impl Worker {
    /// Runs `sink` until it fails or `stop` resolves, and commits its place at the end.
    pub async fn run_sink(
        &self,
        config: SinkConfig,
        sink: impl Sink,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let SinkConfig { group, topics, converters, consumer, skips_bad_records } = config;
        let group = GroupConfig { auto_commit: None, ..group };
        let mut consumer = Consumer::subscribe(self.client.clone(), consumer, group, topics);
        let feeder = Arc::new(Mutex::new(Feeder { sink, converters, skips_bad_records, scratch: Scratch::new() }));
        let outcome = self.feed(&mut consumer, &feeder, stop).await;
        let committed = self.commit(&consumer, &feeder).await;
        consumer.close().await?;
        outcome.and(committed)
    }

    async fn feed(
        &self,
        consumer: &mut Consumer,
        feeder: &Arc<Mutex<Feeder<impl Sink>>>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let (host, mut stop) = (self.client.host(), std::pin::pin!(stop));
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
                    self.commit(consumer, feeder).await?;
                    due = None;
                }
            }
        }
    }

    async fn commit(&self, consumer: &Consumer, feeder: &Arc<Mutex<Feeder<impl Sink>>>) -> Result<(), Error> {
        let feeder = feeder.clone();
        self.client.host().blocking(move || feeder.lock().sink.sync()).await?;
        if let Err(error) = consumer.commit().await {
            tracing::warn!("{error}. Some records may be written again");
        }
        Ok(())
    }
}

impl<S: Sink> Feeder<S> {
    /// The offset up to which records have been put and flushed, with the fault that stopped it there if one did.
    fn put_all(&mut self, fetched: &Fetched) -> Result<(Offset, Result<(), Error>), Error> {
        let Self { sink, converters, skips_bad_records, scratch } = self;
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
