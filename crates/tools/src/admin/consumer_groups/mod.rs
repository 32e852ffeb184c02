//! `kafka-consumer-groups`.

mod delete;
mod describe;
mod plan_file;
mod reset;
mod scope;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use clap::ArgGroup;
use kampa_client::Client;
use kampa_client::admin::GroupListing;
use kampa_coordinator::check_regex;
use kampa_host::Host;
use kampa_protocol::Str;
use kampa_protocol::messages::consumer_protocol::PROTOCOL_TYPE;
use serde_json::{Value, json};

use self::reset::Reset;
use self::scope::Scope;
use super::table::Table;
use super::{AdminOptions, joined, on_standard_output, say_json};
use crate::{Call, Era, Error, Result, Tool, misuse, say, warn};

const STATES: [&str; 7] =
    ["Assigning", "CompletingRebalance", "Dead", "Empty", "PreparingRebalance", "Reconciling", "Stable"];
const TYPES: [&str; 2] = ["Classic", "Consumer"];

/// List, describe or delete consumer groups, or reset their offsets.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(group = ArgGroup::new("which").conflicts_with("list"))]
#[command(group = ArgGroup::new("view").conflicts_with_all(["delete", "reset_offsets", "delete_offsets"]))]
pub(crate) struct ConsumerGroups {
    /// Print the groups' names
    #[arg(long, group = "action")]
    list: bool,
    /// Print the groups' offsets and lag, members or state
    #[arg(long, group = "action", requires = "which", conflicts_with = "topic")]
    describe: bool,
    /// Delete groups that have no members
    #[arg(long, group = "action")]
    delete: bool,
    /// Move the offsets of groups that have no members
    #[arg(long, group = "action", requires = "which", requires = "destination")]
    reset_offsets: bool,
    /// Delete one group's offsets in some topics
    #[arg(long, group = "action", requires = "group", requires = "topic")]
    delete_offsets: bool,
    /// Say whether a pattern is one that a consumer can subscribe with
    #[arg(long, group = "action", value_name = "REGEX")]
    validate_regex: Option<String>,
    /// A group; may be repeated
    #[arg(long, group = "which")]
    group: Vec<Str>,
    /// Every consumer group
    #[arg(long, group = "which")]
    all_groups: bool,
    /// A topic, or some of its partitions as in orders:0,1; may be repeated
    #[arg(long, value_name = "TOPIC[:LIST]")]
    topic: Vec<Scope>,
    /// Describe offsets and lag [default]
    #[arg(long, group = "view")]
    offsets: bool,
    /// Describe members
    #[arg(long, group = "view")]
    members: bool,
    /// Describe the state; or list it too, and only groups in these states
    #[arg(long, group = "view", value_name = "LIST", num_args = 0..=1, default_missing_value = "")]
    state: Option<String>,
    /// List the type too, and only groups of these types
    #[arg(long = "type", value_name = "LIST", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with_all = ["delete", "delete_offsets", "reset_offsets"])]
    kind: Option<String>,
    /// Describe with more columns
    #[arg(long)]
    verbose: bool,
    /// List, describe or show a reset as JSON
    #[arg(long, conflicts_with_all = ["delete", "delete_offsets", "export"])]
    json: bool,
    #[command(flatten)]
    reset: Reset,
    /// How long to wait for each answer
    #[arg(long, value_name = "MILLISECONDS")]
    timeout: Option<u32>,
    #[command(flatten)]
    cluster: AdminOptions,
    // There is one store of offsets.
    #[arg(long, hide = true)]
    new_consumer: bool,
}

impl Tool for ConsumerGroups {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        if let Some(pattern) = &self.validate_regex {
            return validate(pattern);
        }
        let mut config = self.cluster.connect(call, host.clone()).await?.config().clone();
        config.request_timeout = self.timeout.map_or(config.request_timeout, |ms| Duration::from_millis(ms.into()));
        let client = Client::new(host, config);
        let outcome = match self {
            Self { describe: true, .. } => self.describe(&client).await,
            Self { delete: true, .. } => self.delete(&client).await,
            Self { reset_offsets: true, .. } => self.reset(&client).await,
            Self { delete_offsets: true, .. } => self.delete_offsets(&client).await,
            _ => self.list(&client).await,
        };
        on_standard_output(&format!("{}Executing consumer group command failed due to ", self.error_prefix()), outcome)
    }
}

impl ConsumerGroups {
    fn is_old(&self) -> bool {
        self.cluster.era() == Era::ZooKeeper
    }

    fn error_prefix(&self) -> &'static str {
        if self.is_old() { "Error: " } else { "\nError: " }
    }

    /// Reports a failure after which the other groups are still seen to.
    fn complain(&self, outcome: &mut Result, mistake: &str) -> Result {
        *outcome = Err(Error::Reported);
        if self.json || self.reset.export {
            warn!("error: {mistake}");
            return Ok(());
        }
        say!("{}{mistake}", self.error_prefix())
    }

    /// The groups that the options name, or else all.
    async fn groups(&self, client: &Client) -> Result<BTreeSet<Str>> {
        match self.group.is_empty() {
            true => Ok(consumer_groups(client).await?.into_keys().collect()),
            false => Ok(self.group.iter().cloned().collect()),
        }
    }

    async fn list(&self, client: &Client) -> Result {
        let (states, kinds) = (choices(&self.state, &STATES)?, choices(&self.kind, &TYPES)?);
        let mut groups = consumer_groups(client).await?;
        let is_among =
            |wanted: &[&str], it: &str| wanted.is_empty() || wanted.iter().any(|one| one.eq_ignore_ascii_case(it));
        groups.retain(|_, group| is_among(&states, &group.state) && is_among(&kinds, &group.kind));
        let rows = groups.iter().map(|(id, it)| json!({"group": id, "type": type_name(it), "state": it.state}));
        if self.json {
            say_json(Value::from_iter(rows))
        } else if self.state.is_none() && self.kind.is_none() {
            groups.keys().try_for_each(|id| say!("{id}"))
        } else {
            let name = ("GROUP", groups.keys().map(|id| id.chars().count()).fold(15, usize::max) + 10);
            let more = [self.kind.as_ref().map(|_| ("TYPE", 20)), self.state.as_ref().map(|_| ("STATE", 20))];
            say!("{}", Table::new([name].into_iter().chain(more.into_iter().flatten()), rows))
        }
    }
}

/// Such as `Classic`.
pub(super) fn type_name(group: &GroupListing) -> String {
    let mut letters = group.kind.chars();
    letters.next().map_or("Unknown".into(), |first| first.to_uppercase().chain(letters).collect())
}

/// Whether a group's members, if it has ever had any, are consumers.
pub(super) fn is_of_consumers(group: &GroupListing) -> bool {
    group.protocol.is_empty() || group.protocol == PROTOCOL_TYPE
}

async fn consumer_groups(client: &Client) -> Result<BTreeMap<Str, GroupListing>> {
    let mut groups = client.list_groups().await?;
    groups.retain(|_, group| is_of_consumers(group));
    Ok(groups)
}

fn choices<'a>(list: &'a Option<String>, known: &[&str]) -> Result<Vec<&'a str>> {
    let items = list.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty());
    let check = |item: &'a str| match known.iter().any(|name| name.eq_ignore_ascii_case(item)) {
        true => Ok(item),
        false => Err(misuse!("{item:?} is not one of {}", joined(known, ", "))),
    };
    items.map(check).collect()
}

fn validate(pattern: &str) -> Result {
    let Err(cause) = check_regex(pattern) else { return say!("The regular expression `{pattern}` is valid.") };
    say!("The regular expression `{pattern}` is invalid: {cause}.")?;
    Err(Error::Reported)
}
