//! `zookeeper-shell` and `zkCli`.

mod tree;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use kampa_config::{Properties, parse_zookeeper_connect};
use kampa_host::Host;
use regex::Regex;

use self::tree::{Node, Tree};
use crate::{Call, ClusterOptions, Error, Result, Tool, failure, say, warn};

const USUAL_ADDRESS: &str = "localhost:2181";

const COMMANDS: [&str; 10] = ["ls", "ls2", "get", "stat", "rmr", "deleteall", "delete", "help", "quit", "close"];

const REMOVALS: [&str; 3] = ["rmr", "deleteall", "delete"];

const HELP: &str = "\
ls [-s] [-R] PATH   A node's children
get [-s] PATH       Its data
stat PATH           Its size
deleteall PATH      Remove it and all below it; rmr does the same
delete PATH         Remove a node that has no children
quit";

/// Browse the cluster as the tree that Kafka kept in ZooKeeper.
///
/// The commands are ls, get, stat, rmr and deleteall. With none given, they are read from standard input.
#[derive(clap::Args)]
pub(crate) struct ZooKeeperShell {
    /// The controllers' addresses; they may also come first, with no option [default: localhost:2181]
    #[arg(long, value_name = "HOST:PORT[/CHROOT]")]
    server: Option<String>,
    /// A command and its path
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    words: Vec<String>,
    // ZooKeeper's sessions expired. These connections do not.
    #[arg(long, hide = true)]
    timeout: Option<u32>,
}

impl Tool for ZooKeeperShell {
    async fn run(mut self, call: &Call, host: Arc<dyn Host>) -> Result {
        if self.server.is_none() && self.words.first().is_some_and(|word| !COMMANDS.contains(&word.as_str())) {
            self.server = Some(self.words.remove(0));
        }
        let address = self.server.unwrap_or(USUAL_ADDRESS.into());
        let options = ClusterOptions { zookeeper: Some(address.clone()), ..Default::default() };
        let client = options.client(call, host.clone(), &Properties::default())?;
        let (_, chroot) = parse_zookeeper_connect(&address).unwrap_or_default();
        say!("Connecting to {address}")?;
        client.metadata(Some(&[])).await?;
        if self.words.is_empty() {
            say!("Welcome to ZooKeeper!\nJLine support is disabled")?;
        }
        say!("\nWATCHER::\n\nWatchedEvent state:SyncConnected type:None path:null")?;
        let tree = Tree::new(client, chroot);
        match &self.words[..] {
            [] => {}
            // Guides often quote the whole command.
            [line] => return report(execute(&tree, &split(line)).await),
            words => return report(execute(&tree, &Vec::from_iter(words.iter().map(String::as_str))).await),
        }

        let (is_typed, mut outcome) = (io::stdin().is_terminal(), Ok(()));
        for count in 0.. {
            if is_typed {
                let mut out = io::stdout();
                write!(out, "[zk: {address}(CONNECTED) {count}] ").and_then(|()| out.flush()).map_err(Error::output)?;
            }
            let line = host.blocking(|| io::stdin().lines().next()).await.transpose()?;
            let Some(line) = line.filter(|line| !matches!(line.trim(), "quit" | "close")) else { break };
            match report(execute(&tree, &split(line.trim_start_matches('\u{feff}'))).await) {
                Err(Error::Reported) if is_typed => {}
                Err(Error::Reported) => outcome = Err(Error::Reported),
                other => other?,
            }
        }
        outcome
    }
}

/// ZooKeeper's shell prints a failure with no prefix.
fn report(outcome: Result) -> Result {
    let Err(Error::Failed(cause)) = outcome else { return outcome };
    warn!("{cause}");
    Err(Error::Reported)
}

/// A typed line's words. As in ZooKeeper's shell, quotes enclose a whole word, and nothing is an escape.
fn split(line: &str) -> Vec<&str> {
    let word = Regex::new(r#""([^"]*)"|'([^']*)'|(\S+)"#).expect("the pattern is sound");
    word.captures_iter(line).map(|found| found.extract::<1>().1[0]).collect()
}

async fn execute(tree: &Tree, line: &[&str]) -> Result {
    // After the path of a removal, what looks like a flag may be the rest of a name.
    let is_removal = line.iter().find(|word| !word.starts_with('-')).is_some_and(|word| REMOVALS.contains(word));
    let (flags, words): (Vec<&str>, Vec<&str>) = line.iter().partition(|word| word.starts_with('-') && !is_removal);
    let (command, path) = match words[..] {
        [] | ["quit" | "close"] => return Ok(()),
        ["help"] => return say!("{HELP}"),
        [command, path] if COMMANDS.contains(&command) => (command, path),
        [command, _, ..] if COMMANDS.contains(&command) => {
            return Err(failure!("{command} takes one path and no more; put a path that has spaces in quotes"));
        }
        _ => return Err(failure!("{:?} is not understood. The commands are:\n{HELP}", line.join(" "))),
    };
    if !path.starts_with('/') {
        return Err(failure!("Path must start with / character"));
    }
    let node = tree.read(path).await?.ok_or_else(|| failure!("Node does not exist: {path}"))?;
    match command {
        "ls" if flags.contains(&"-R") => return list_recursively(tree, path).await,
        "ls" | "ls2" => say!("[{}]", node.children.join(", "))?,
        "get" => say!("{}", node.data.as_deref().unwrap_or("null"))?,
        "delete" if !node.children.is_empty() => return Err(failure!("Node not empty: {path}")),
        _ if is_removal => return tree.remove(path).await,
        _ => {}
    }
    if command != "ls" || flags.contains(&"-s") {
        stat(&node);
    }
    Ok(())
}

async fn list_recursively(tree: &Tree, path: &str) -> Result {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        say!("{path}")?;
        let children = tree.read(&path).await?.map(|node| node.children).unwrap_or_default();
        pending.extend(children.iter().rev().map(|child| format!("{}/{child}", path.trim_end_matches('/'))));
    }
    Ok(())
}

/// The tree is a view with no history, so only the last two fields say anything.
fn stat(Node { data, children }: &Node) {
    const NEVER: &str = "Thu Jan 01 00:00:00 UTC 1970";
    warn!(
        "cZxid = 0x0\nctime = {NEVER}\nmZxid = 0x0\nmtime = {NEVER}\npZxid = 0x0\ncversion = 0\ndataVersion = 0\n\
         aclVersion = 0\nephemeralOwner = 0x0\ndataLength = {}\nnumChildren = {}",
        data.as_ref().map_or(0, String::len),
        children.len(),
    );
}
