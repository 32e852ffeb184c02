//! A connector that counts into the topic `numbers` on localhost:9092, and goes on where it left off after Ctrl-C.

use std::path::Path;
use std::time::Duration;

use kampa_client::Client;
use kampa_connect::{ConnectorError, Converter, Converters, Data, Source, SourceConfig, SourceRecords, Worker};
use serde_json::{Value, json};

struct Counter {
    count: u64,
    rests: bool,
}

impl Source for Counter {
    fn resume(&mut self, offset: Value) -> Result<(), ConnectorError> {
        self.count = serde_json::from_value(offset)?;
        Ok(())
    }

    fn poll(&mut self, records: &mut SourceRecords) -> Result<(), ConnectorError> {
        // Adding nothing makes the worker pause before it asks again.
        self.rests = !self.rests;
        if !self.rests {
            self.count += 1;
            records
                .push(&Data::Null, &Data::Structured { schema: json!({"type": "int64"}), payload: json!(self.count) });
        }
        Ok(())
    }

    fn offset(&self) -> Value {
        json!(self.count)
    }
}

#[tokio::main]
async fn main() -> Result<(), ConnectorError> {
    let client = Client::connect("localhost:9092").await?;
    let worker = Worker::new(Path::new("counter.offsets"), Duration::from_secs(10))?;
    let config = SourceConfig {
        client,
        name: "counter".into(),
        topic: "numbers".into(),
        converters: Converters { key: Converter::String, value: Converter::Json { schemas: true } },
        producer: Default::default(),
    };
    let stop = async { drop(tokio::signal::ctrl_c().await) };
    Ok(worker.run_source(config, Counter { count: 0, rests: true }, stop).await?)
}
