//! `kampa recover-quorum`.

use std::path::PathBuf;
use std::sync::Arc;

use kampa_broker::find_metadata_dir;
use kampa_host::Host;
use kampa_quorum::Recovery;
use kampa_storage::OsDisk;

use super::serve;
use crate::{Call, Result, Tool, files, say};

const LOSSES: &str = "\
Whatever the quorum decided after that entry will be lost:
  - Topics and partitions created since, and replicas moved since, are kept only as folders named *-stray.
  - Topics deleted since come back empty, and settings changed since, retention among them, change back.
Each partition will wait for all of its replicas' brokers, and then be led by the one with the most.";

/// Make one stopped controller the whole quorum, after losing a majority for good or restoring a backup.
///
/// Stop every controller that is left. Run this on each without --execute, and then with it on the one that has the
/// highest term, and of those the highest entry. The other controllers, old or new, join that one when they start.
#[derive(clap::Args)]
pub(crate) struct RecoverQuorum {
    /// The controller's properties file, as `kampa serve` is given it
    file: Option<PathBuf>,
    /// Set a property, in place of the file's value
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Change the controller's files, rather than only say what they hold
    #[arg(long)]
    execute: bool,
}

impl Tool for RecoverQuorum {
    async fn run(self, _: &Call, host: Arc<dyn Host>) -> Result {
        let mut properties = self.file.as_deref().map(files::read_properties).transpose()?.unwrap_or_default();
        let settings = serve::load(&mut properties, &self.overrides)?;
        let dir = find_metadata_dir(&OsDisk, &settings.config().broker);
        let recovery = Recovery::prepare(host, Arc::new(OsDisk), &dir)?;

        let Recovery { node, term, index, ref image, .. } = recovery;
        let brokers = Vec::from_iter(image.brokers().map(|broker| broker.id.0));
        say!("Controller {node} has the metadata up to term {term}, entry {index}.")?;
        say!("Brokers: {brokers:?}. Topics: {}.\n{LOSSES}", image.topics().count())?;
        if !self.execute {
            return say!("Nothing has been changed. To go on from this controller, add --execute.");
        }
        recovery.carry_out(&settings).await?;
        say!(
            "Controller {node} is now the only voter. Start it, and then every other node, on empty folders if its own \
             are lost. Unregister any broker that will not return."
        )
    }
}
