//! Runs a source: one thread polls and converts, while the worker's sends.

use std::time::Duration;

use futures_util::FutureExt;
use kampa_client::producer::{Message, Producer};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::worker::finish_or_give_up;
use crate::{ConnectorError, Error, Source, SourceConfig, SourceRecords, Worker};

/// How soon a source that had nothing is asked again.
const IDLE_PAUSE: Duration = Duration::from_millis(50);

/// How long the records on their way get to arrive after a stop. Those that do not are sent again by the next run.
const LAST_CHANCE: Duration = Duration::from_secs(5);

type Polled = Result<(SourceRecords, Value), ConnectorError>;

impl Worker {
    /// Runs `source` until it fails or `stop` resolves, and stores its place at the end.
    pub async fn run_source(
        &self,
        config: SourceConfig,
        mut source: impl Source,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let host = config.client.host();
        self.offsets.lock().get(&config.name).map_or(Ok(()), |offset| source.resume(offset))?;
        let (sender, polls) = mpsc::channel(2);
        let records = SourceRecords::new(config.converters);
        host.spawn_blocking(Box::new(move || keep_polling(source, records, &sender)));
        let stop = stop.shared();
        finish_or_give_up(&**host, self.send_polls(&config, polls, stop.clone()), stop, LAST_CHANCE).await
    }

    /// Stops only between polls, so that the place stored last covers all that was sent.
    async fn send_polls(
        &self,
        config: &SourceConfig,
        mut polls: mpsc::Receiver<Polled>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let (host, mut stop) = (config.client.host(), std::pin::pin!(stop));
        let mut producer = Producer::new(config.client.clone(), config.producer.clone());
        // The place after the records that have been handed to the producer, until it is stored.
        let (mut sent, mut due) = (None, host.now() + self.flush_interval);
        let outcome = loop {
            let polled = tokio::select! {
                biased;
                () = &mut stop => break Ok(()),
                error = producer.failure() => return Err(error.into()),
                () = host.sleep_until(due), if sent.is_some() => None,
                polled = polls.recv() => Some(polled.unwrap_or_else(|| Err("the source panicked".into()))),
            };
            match polled {
                Some(Ok((records, offset))) => {
                    for [key, value] in records.iter() {
                        producer.send(&config.topic, Message { key, value, ..Message::default() }).await?;
                    }
                    sent = Some(offset);
                }
                Some(Err(error)) => break Err(error.into()),
                None => {
                    self.store(config, &producer, sent.take()).await?;
                    due = host.now() + self.flush_interval;
                }
            }
        };
        outcome.and(self.store(config, &producer, sent).await)
    }

    async fn store(&self, config: &SourceConfig, producer: &Producer, offset: Option<Value>) -> Result<(), Error> {
        producer.flush().await?;
        let Some(offset) = offset else { return Ok(()) };
        let (offsets, name) = (self.offsets.clone(), config.name.clone());
        config.client.host().blocking(move || offsets.lock().put(name, offset)).await
    }
}

fn keep_polling(mut source: impl Source, mut records: SourceRecords, sender: &mpsc::Sender<Polled>) {
    while !sender.is_closed() {
        if let Err(error) = source.poll(&mut records) {
            return drop(sender.blocking_send(Err(error)));
        } else if records.is_empty() {
            #[expect(clippy::disallowed_methods, reason = "a source lives in real time, on a thread of its own")]
            std::thread::sleep(IDLE_PAUSE);
        } else {
            let next = records.next();
            let _ = sender.blocking_send(Ok((std::mem::replace(&mut records, next), source.offset())));
        }
    }
}
