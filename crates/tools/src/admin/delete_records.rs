//! `kafka-delete-records`.

use std::path::PathBuf;
use std::sync::Arc;

use kampa_host::Host;
use kampa_protocol::Offset;

use super::{AdminOptions, exceptions, json_file};
use crate::{Call, Error, Result, Tool, say};

/// Delete the records before some offsets.
#[derive(clap::Args)]
pub(crate) struct DeleteRecords {
    /// As in {"partitions":[{"topic":"orders","partition":0,"offset":7}]}; offset -1 deletes all
    #[arg(long, value_name = "FILE")]
    offset_json_file: PathBuf,
    #[command(flatten)]
    cluster: AdminOptions,
}

#[derive(serde::Deserialize)]
struct Before {
    offset: i64,
}

impl Tool for DeleteRecords {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let listed = json_file::read_partitions(&self.offset_json_file, r#","offset":7"#)?;
        let before = listed.into_iter().map(|(partition, Before { offset })| (partition, Offset(offset))).collect();
        let client = self.cluster.connect(call, host).await?;
        say!("Executing records delete operation")?;
        let outcomes = client.delete_records(&before).await?;
        say!("Records delete operation completed:")?;
        for (partition, outcome) in &outcomes {
            match outcome {
                Ok(start) => say!("partition: {partition}\tlow_watermark: {start}")?,
                Err(error) => say!("partition: {partition}\terror: {}", exceptions::with_class(error))?,
            }
        }
        if outcomes.values().all(Result::is_ok) { Ok(()) } else { Err(Error::Reported) }
    }
}
