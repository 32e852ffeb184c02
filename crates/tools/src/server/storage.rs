//! `kafka-storage`. A node formats its folders when it starts, so all that is left to choose is the cluster's id.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_broker::CLUSTER_ID_FILE;
use kampa_config::Settings;
use kampa_host::Host;
use kampa_protocol::Uuid;

use crate::{Call, Error, Result, Tool, failure, files, say, warn};

const META_PROPERTIES: &str = "meta.properties";

/// Look at a node's folders, or choose a new cluster's id. Kampa needs no formatting.
#[derive(clap::Args)]
pub(crate) struct Storage {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print an id for a cluster
    RandomUuid,
    /// Say which cluster and node the folders belong to
    Info(Node),
    /// Create the folders, and leave in them the id that a new cluster is to take
    Format(Format),
}

#[derive(clap::Args)]
struct Node {
    /// The node's properties file
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
}

#[derive(clap::Args)]
struct Format {
    #[command(flatten)]
    node: Node,
    /// One from random-uuid
    #[arg(short = 't', long, value_name = "ID", allow_hyphen_values = true)]
    cluster_id: String,
    /// Pass over folders that are formatted already
    #[arg(short = 'g', long)]
    ignore_formatted: bool,
    // A quorum forms from the node's settings, whichever of these three is given.
    #[arg(short, long, hide = true)]
    standalone: bool,
    #[arg(short = 'N', long, hide = true)]
    no_initial_controllers: bool,
    #[arg(short = 'I', long, hide = true)]
    initial_controllers: Option<String>,
    // Kampa has no feature levels.
    #[arg(short, long, hide = true)]
    release_version: Option<String>,
    #[arg(short, long, hide = true)]
    feature: Vec<String>,
}

impl Tool for Storage {
    async fn run(self, _: &Call, host: Arc<dyn Host>) -> Result {
        match self.action {
            Action::RandomUuid => {
                let id = std::iter::repeat_with(|| host.random()).find_map(Uuid::from_random);
                say!("{}", id.expect("the draws never end"))
            }
            Action::Info(node) => info(&node.folders()?),
            Action::Format(format) => format.run(),
        }
    }
}

impl Node {
    fn folders(&self) -> Result<BTreeSet<PathBuf>> {
        let (settings, _) = Settings::load(&files::read_properties(&self.config)?)?;
        let config = &settings.config().broker;
        Ok(config.log_dirs.iter().chain(&config.metadata_log_dir).cloned().collect())
    }
}

impl Format {
    fn run(self) -> Result {
        let (formatted, blank): (Vec<_>, Vec<_>) =
            self.node.folders()?.into_iter().partition(|folder| identity_file(folder).is_some());
        if let Some(folder) = formatted.first().filter(|_| !self.ignore_formatted) {
            let folder = folder.display();
            return Err(failure!("Log directory {folder} is already formatted; --ignore-formatted passes over it"));
        }
        if blank.is_empty() {
            return say!("All of the log directories are already formatted.");
        }
        if self.cluster_id.parse::<Uuid>().is_err() {
            warn!(
                "warning: {:?} is not an id as random-uuid prints them, so the cluster will draw its own",
                self.cluster_id
            );
        }
        for folder in blank {
            let write = || fs::write(folder.join(CLUSTER_ID_FILE), format!("cluster.id={}\n", self.cluster_id));
            let written = fs::create_dir_all(&folder).and_then(|()| write());
            written.map_err(|error| failure!("cannot format {folder:?}: {error}; check log.dirs"))?;
            say!("Formatting directory {}.", folder.display())?;
        }
        Ok(())
    }
}

fn info(folders: &BTreeSet<PathBuf>) -> Result {
    let found = Vec::from_iter(folders.iter().filter(|folder| folder.is_dir()).map(|it| it.display().to_string()));
    list(["log directory", "log directories"], &found)?;
    if let Some(file) = folders.iter().find_map(|folder| identity_file(folder)) {
        let properties = files::read_properties(&file)?;
        let kafkas = properties.iter().filter(|(key, _)| !key.starts_with("kampa."));
        say!(
            "Found metadata: {{{}}}\n",
            Vec::from_iter(kafkas.map(|(key, value)| format!("{key}={value}"))).join(", ")
        )?;
    }
    let problem = |folder: &PathBuf| match folder.is_dir() {
        true => format!("{} is not formatted.", folder.display()),
        false => format!("{} does not exist", folder.display()),
    };
    let problems = Vec::from_iter(folders.iter().filter(|folder| identity_file(folder).is_none()).map(problem));
    list(["problem", "problems"], &problems)?;
    if problems.is_empty() { Ok(()) } else { Err(Error::Reported) }
}

fn list([one, several]: [&str; 2], items: &[String]) -> Result {
    match items {
        [] => Ok(()),
        [only] => say!("Found {one}:\n  {only}\n"),
        _ => say!("Found {several}:\n  {}\n", items.join("\n  ")),
    }
}

fn identity_file(folder: &Path) -> Option<PathBuf> {
    [META_PROPERTIES, CLUSTER_ID_FILE].map(|name| folder.join(name)).into_iter().find(|path| path.exists())
}
