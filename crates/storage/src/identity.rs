//! Whose folder this is: `meta.properties`, and telling Kampa's folders from Apache Kafka's.
//!
//! Formatting makes `meta.properties` durable before it creates anything else that Kafka has too. So a folder with
//! Kafka's files and without Kampa's version in that file is never one of ours.

use std::path::Path;
use std::str::FromStr;

use kampa_protocol::{BrokerId, Uuid};

use crate::disk::{Disk, if_found, replace_file};
use crate::error::{At, Error, Result};
use crate::layout::{self, FileKind, Listing};

const FORMAT_KEY: &str = "kampa.format.version";
const FORMAT: u16 = 1;

/// The ids that tie a log directory to one node of one cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The cluster's id.
    pub cluster_id: Uuid,
    /// The node's id.
    pub node_id: BrokerId,
    /// Drawn at random for each directory, so that a wiped disk is known to be a new one.
    pub directory_id: Uuid,
}

impl Identity {
    /// Refuses a directory with this identity unless it has the cluster id and the node id of `expected`.
    pub fn check(&self, dir: &Path, expected: &Self) -> Result<()> {
        let dir = dir.to_owned();
        if self.cluster_id != expected.cluster_id {
            Err(Error::WrongCluster { dir, found: self.cluster_id, expected: expected.cluster_id })
        } else if self.node_id != expected.node_id {
            Err(Error::WrongNode { dir, found: self.node_id, expected: expected.node_id })
        } else {
            Ok(())
        }
    }

    /// Reads a folder's identity, which an unformatted one lacks. Changes nothing.
    pub(crate) fn read(disk: &dyn Disk, dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(layout::META_PROPERTIES);
        let text = layout::read_text(disk, &path)?;
        let Some(text) = text.as_deref().filter(|text| text.contains(FORMAT_KEY)) else {
            let foreign = text.is_some() || has_kafka_files(disk, dir)?;
            return if foreign { Err(Error::BelongsToKafka { dir: dir.to_owned() }) } else { Ok(None) };
        };
        let found = property(&path, text, FORMAT_KEY)?;
        if found > FORMAT {
            return Err(Error::FormatTooNew { path, found, supported: FORMAT });
        }
        Ok(Some(Self {
            cluster_id: property(&path, text, "cluster.id")?,
            node_id: BrokerId(property(&path, text, "node.id")?),
            directory_id: property(&path, text, "directory.id")?,
        }))
    }

    /// Marks a folder with this identity, durably. This blocks.
    pub fn write(&self, disk: &dyn Disk, dir: &Path) -> Result<()> {
        let Self { cluster_id, node_id, directory_id } = self;
        let text = format!(
            "cluster.id={cluster_id}\ndirectory.id={directory_id}\nnode.id={node_id}\nversion=1\n{FORMAT_KEY}={FORMAT}\n"
        );
        let path = dir.join(layout::META_PROPERTIES);
        replace_file(disk, &path, text.as_bytes()).at(&path)
    }
}

fn property<T: FromStr>(path: &Path, text: &str, key: &str) -> Result<T> {
    text.lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.trim().parse().ok())
        .ok_or_else(|| Error::damaged(path, format_args!("it has no valid {key}")))
}

/// Kafka had no `meta.properties` before 0.9, and people delete the file when it gets in their way.
fn has_kafka_files(disk: &dyn Disk, dir: &Path) -> Result<bool> {
    let entries = if_found(disk.list(dir)).at(dir)?.unwrap_or_default();
    if entries.iter().any(|entry| entry.name == layout::CATALOG) {
        return Err(Error::damaged(&dir.join(layout::META_PROPERTIES), "it is missing"));
    }
    for entry in entries {
        let is_partition = entry.is_dir
            && layout::parse_folder_name(&entry.name).is_some()
            && Listing::read(disk, &dir.join(&entry.name))?.offsets(FileKind::Log).next().is_some();
        if is_partition || entry.name.ends_with("-offset-checkpoint") || entry.name == "bootstrap.checkpoint" {
            return Ok(true);
        }
    }
    Ok(false)
}
