//! The JSON files that name partitions.

use std::collections::BTreeMap;
use std::path::Path;

use kampa_client::TopicPartition;
use kampa_protocol::Str;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Result, failure, files};

#[derive(Deserialize)]
struct Partitions<T> {
    partitions: Vec<Entry<T>>,
}

#[derive(Deserialize)]
struct Entry<T> {
    topic: Str,
    partition: i32,
    #[serde(flatten)]
    rest: T,
}

/// `example` shows the user what the file should look like.
pub(super) fn read<T: DeserializeOwned>(path: &Path, example: &str) -> Result<T> {
    serde_json::from_str(&files::read_text(path)?)
        .map_err(|error| failure!("{}: {error}; write the likes of {example}", path.display()))
}

/// Reads `{"partitions": [...]}`, whose entries have the fields of `T`, as in `fields`, beside a topic and a partition.
pub(super) fn read_partitions<T: DeserializeOwned>(path: &Path, fields: &str) -> Result<BTreeMap<TopicPartition, T>> {
    let example = format!(r#"{{"partitions":[{{"topic":"orders","partition":0{fields}}}]}}"#);
    let mut entries = BTreeMap::new();
    for Entry { topic, partition, rest } in read::<Partitions<T>>(path, &example)?.partitions {
        let partition = TopicPartition::new(topic, partition);
        if entries.insert(partition.clone(), rest).is_some() {
            return Err(failure!("{}: {partition} appears twice; keep one", path.display()));
        }
    }
    if entries.is_empty() {
        Err(failure!("{} lists no partition; write the likes of {example}", path.display()))
    } else {
        Ok(entries)
    }
}
