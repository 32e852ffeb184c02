//! Making one stopped controller the whole quorum, once a majority is lost for good.
//!
//! - It keeps every entry that it has, since even the last may have been committed.
//! - It becomes a new voter, which the old ones cannot address. They [give way](crate::roll_call) when they meet it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use kampa_client::Address;
use kampa_config::Settings;
use kampa_host::Host;
use kampa_metadata::{ClusterImage, Draft, Record};
use kampa_protocol::{BrokerId, Timestamp};
use kampa_storage::disk::Disk;
use openraft::StoredMembership;

use crate::files::Contents;
use crate::folder::{Folder, SNAPSHOT};
use crate::formation::PROBE_PATIENCE;
use crate::link::{Line, Listed};
use crate::log_store::{LogStore, State};
use crate::raft_types::{Change, LogId, Membership, Snapshot, SnapshotMeta, Vote, VoterId};
use crate::rpc::Probe;
use crate::{Quorum, QuorumError, random_id, stored};

/// More than can have been lost. Brokers' epochs, and the versions of the images that they hold, are places in the log.
const ENTRIES_SKIPPED: u64 = 1 << 32;

/// A stopped controller's metadata, locked and as yet unchanged.
pub struct Recovery {
    folder: Folder,
    /// The controller's `node.id`.
    pub node: BrokerId,
    /// The term of its last entry. Of several survivors, the best has the highest term, and then the highest index.
    pub term: u64,
    /// The index of its last entry.
    pub index: u64,
    /// The cluster as it knows it.
    pub image: ClusterImage,
}

impl Recovery {
    /// Reads the metadata under `dir`. Blocks.
    pub fn prepare(host: Arc<dyn Host>, disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, QuorumError> {
        let nothing = || QuorumError::NothingToRecover { dir: dir.into() };
        if !Quorum::exists_in(&*disk, dir)? {
            return Err(nothing());
        }
        let folder = Folder::open(host, disk, dir)?;
        let contents = Contents::read(&*folder.disk, &folder.path)?;
        let image = contents.latest_image(&folder.path)?;
        let (_, log) = contents.log.filter(|_| image.cluster_id().is_some()).ok_or_else(nothing)?;
        let last = log.last().max(contents.snapshot.and_then(|it| it.meta.last_log_id)).ok_or_else(nothing)?;
        Ok(Self { folder, node: log.voter.node, term: last.leader_id.term, index: last.index, image })
    }

    /// Replaces the files, and keeps the old ones aside. If this is interrupted, do it all again. Blocks.
    ///
    /// It refuses while a listed controller runs with the cluster's metadata, since the quorum may be sound.
    pub async fn carry_out(self, settings: &Settings) -> Result<(), QuorumError> {
        let Self { folder, node, term, index, image } = self;
        for address in Listed::of(&settings.config().broker).addresses() {
            let answer = Line::new(folder.host.clone()).call(address, &Probe::default(), PROBE_PATIENCE).await;
            if answer.is_ok_and(|answer| image.cluster_id() == Some(answer.cluster)) {
                return Err(QuorumError::StillRunning(address.clone()));
            }
        }
        let mut draft = Draft::new(&image, settings);
        draft.recover(Timestamp(folder.host.unix_millis()));

        let voter = VoterId { node, directory: random_id(&*folder.host) };
        let vote = Vote::new(term + 1, voter);
        let last = Some(LogId::new(vote.leader_id, index + ENTRIES_SKIPPED));
        // It records its address once it leads.
        let alone = Membership::new(vec![BTreeSet::from([voter])], BTreeMap::from([(voter, Address::default())]));
        let last_membership = StoredMembership::new(last, alone.map_err(QuorumError::stopped)?);
        let snapshot = Change { records: Record::encode_all(&draft.image().to_records()), term: None };
        let snapshot = Snapshot { meta: SnapshotMeta { last_log_id: last, last_membership }, snapshot };

        folder.copy_aside()?;
        folder.replace(SNAPSHOT, &stored::encode_snapshot(&snapshot))?;
        LogStore::create(
            &folder,
            State { voter, vote: Some(vote), committed: last, purged: last, ..State::default() },
        )?;
        Ok(())
    }
}
