//! `kafka-log-dirs`.

use std::collections::BTreeSet;
use std::sync::Arc;

use kampa_host::Host;
use kampa_protocol::BrokerId;
use kampa_protocol::messages::describe_log_dirs::DescribeLogDirsResult;
use serde_json::{Value, json};

use super::{AdminOptions, broker_id, joined, say_json};
use crate::{Call, Result, Tool, failure, say};

/// Show which folder holds each partition, and its size.
#[derive(clap::Args)]
pub(crate) struct LogDirs {
    /// Describe the brokers' folders
    #[arg(long, required = true)]
    describe: bool,
    /// The brokers' ids, with commas between them [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = broker_id)]
    broker_list: Vec<BrokerId>,
    /// The topics' names, with commas between them [default: all]
    #[arg(long, value_name = "LIST", default_value = "", hide_default_value = true)]
    topic_list: String,
    /// Print nothing but the JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: AdminOptions,
}

impl Tool for LogDirs {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let client = self.cluster.connect(call, host).await?;
        let mut brokers = BTreeSet::from_iter(client.brokers().await?.into_keys());
        let unknown = joined(self.broker_list.iter().filter(|id| !brokers.contains(id)), ",");
        if !unknown.is_empty() {
            return Err(failure!("--broker-list has {unknown}, but the live brokers are {}", joined(brokers, ",")));
        }
        brokers.retain(|id| self.broker_list.is_empty() || self.broker_list.contains(id));
        let mut described = Vec::new();
        for &broker in &brokers {
            let dirs = client.log_dirs(broker).await?.into_iter().map(|dir| self.describe(dir));
            described.push(json!({"broker": broker.0, "logDirs": Value::from_iter(dirs)}));
        }
        let report = json!({"brokers": described, "version": 1});
        if self.json {
            return say_json(report);
        }
        say!("Querying brokers for log directories information")?;
        say!("Received log directory information from brokers {}\n{report}", joined(brokers, ","))
    }
}

impl LogDirs {
    fn describe(&self, mut dir: DescribeLogDirsResult) -> Value {
        let is_wanted =
            |name: &str| self.topic_list.is_empty() || self.topic_list.split(',').any(|it| it.trim() == name);
        dir.topics.sort_by(|a, b| a.name.cmp(&b.name));
        let partitions = dir.topics.iter().filter(|topic| is_wanted(&topic.name)).flat_map(|topic| {
            topic.partitions.iter().map(|it| {
                json!({
                    "partition": format!("{}-{}", topic.name, it.partition_index),
                    "size": it.partition_size,
                    "offsetLag": it.offset_lag,
                    "isFuture": it.is_future_key,
                })
            })
        });
        let error = dir.error_code.into_result().err().map(|code| code.to_string());
        json!({"partitions": Value::from_iter(partitions), "error": error, "logDir": dir.log_dir})
    }
}
