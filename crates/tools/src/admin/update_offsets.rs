//! `UpdateOffsetsInZK`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use kampa_client::{Isolation, Position};
use kampa_host::Host;
use kampa_protocol::{ErrorCode, Str};

use crate::{Call, ClusterOptions, Result, Tool, failure, files, say};

/// Move a group to the start or the end of a topic, as UpdateOffsetsInZK does.
#[derive(clap::Args)]
pub(crate) struct UpdateOffsets {
    end: End,
    /// A consumer's properties file, with group.id and zookeeper.connect
    properties: PathBuf,
    topic: Str,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum End {
    Earliest,
    Latest,
}

impl Tool for UpdateOffsets {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let properties = files::read_properties(&self.properties)?;
        let group = properties.get("group.id").map(str::trim).filter(|id| !id.is_empty());
        let group = Str::from(group.ok_or_else(|| failure!("{:?} names no group; add group.id", self.properties))?);
        let zookeeper = properties.get("zookeeper.connect").map(str::to_owned);
        let client = ClusterOptions { zookeeper, ..Default::default() }.connect(call, host, &properties).await?;

        let cluster = client.describe_cluster(Some(std::slice::from_ref(&self.topic))).await?;
        let partitions = BTreeSet::from_iter(cluster.partitions().map(|(partition, _)| partition));
        if partitions.is_empty() {
            return Err(failure!("there is no topic {}; `kafka-topics --list` shows those there are", self.topic));
        }
        let position = match self.end {
            End::Earliest => Position::Earliest,
            End::Latest => Position::Latest,
        };
        let offsets = client.offsets_at(&partitions, position, Isolation::default()).await?;
        client.commit(&group, &offsets).await.map_err(|error| match error.code() {
            Some(ErrorCode::UNKNOWN_MEMBER_ID) => failure!("group {group} has members; stop them first"),
            _ => error.into(),
        })?;
        for (partition, offset) in &offsets {
            say!("updating partition {} with new offset: {offset}", partition.index)?;
        }
        say!("updated the offset for {} partitions", offsets.len())
    }
}
