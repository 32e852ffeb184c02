//! `kafka-consumer-groups --delete` and `--delete-offsets`.

use std::collections::BTreeSet;

use kampa_client::admin::Outcomes;
use kampa_client::{Client, ClientError};
use kampa_protocol::{ErrorCode, Str};
use serde_json::{Value, json};

use super::{ConsumerGroups, scope};
use crate::admin::table::Table;
use crate::admin::{exceptions, joined};
use crate::{Error, Result, misuse, say};

impl ConsumerGroups {
    pub(super) async fn delete(&self, client: &Client) -> Result {
        let names_groups = self.all_groups || !self.group.is_empty();
        match (self.is_old(), names_groups, self.topic.is_empty()) {
            (_, false, true) => Err(misuse!("--delete needs --group or --all-groups")),
            (false, _, false) => Err(misuse!("--delete takes whole groups; use --delete-offsets with --topic")),
            (false, _, true) => self.delete_whole(client).await,
            (true, ..) => self.delete_as_in_zookeeper(client, names_groups).await,
        }
    }

    async fn delete_whole(&self, client: &Client) -> Result {
        let (mut deleted, mut failures, mut outcome) = (Vec::new(), String::new(), Ok(()));
        for id in self.groups(client).await? {
            match client.delete_group(&id).await {
                Ok(()) => deleted.push(format!("'{id}'")),
                Err(error) => {
                    failures +=
                        &format!("\n* Group '{id}' could not be deleted due to: {}", exceptions::with_class(&error));
                }
            }
        }
        if failures.is_empty() {
            return say!("Deletion of requested consumer groups ({}) was successful.", joined(deleted, ", "));
        }
        self.complain(&mut outcome, &format!("Deletion of some consumer groups failed:{failures}"))?;
        if !deleted.is_empty() {
            say!("\nThese consumer groups were deleted successfully: {}", joined(deleted, ", "))?;
        }
        outcome
    }

    /// With `--topic` only the offsets in it go, and with no group they go from every group that allows it.
    async fn delete_as_in_zookeeper(&self, client: &Client, names_groups: bool) -> Result {
        let (topic, mut outcome) = (self.topic.first().map(|scope| &scope.topic), Ok(()));
        for id in self.groups(client).await? {
            let (deleted, what, all) = match topic {
                None => (client.delete_group(&id).await, format!("group '{id}'"), "all "),
                Some(topic) => {
                    let outcomes = self.delete_in_scope(client, &id).await?.0;
                    (outcomes.and_then(|it| it.into_values().collect()), format!("group '{id}' topic '{topic}'"), "")
                }
            };
            let cause = match deleted.as_ref().map_err(ClientError::code) {
                Ok(()) if !names_groups => continue,
                Ok(()) => {
                    say!("Deleted {all}consumer group information for {what} in zookeeper.")?;
                    continue;
                }
                Err(Some(ErrorCode::GROUP_ID_NOT_FOUND)) => "group does not exist",
                Err(Some(ErrorCode::NON_EMPTY_GROUP | ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC)) => {
                    "its consumers are still active"
                }
                Err(_) => return deleted.map_err(exceptions::bare),
            };
            if names_groups {
                self.complain(&mut outcome, &format!("Delete for {what} failed because {cause}."))?;
            }
        }
        if let Some(topic) = topic.filter(|_| !names_groups) {
            say!(
                "Deleted consumer group information for all inactive consumer groups for topic '{topic}' in zookeeper."
            )?;
        }
        outcome
    }

    pub(super) async fn delete_offsets(&self, client: &Client) -> Result {
        let [id] = &self.group[..] else { return Err(misuse!("--delete-offsets takes one --group")) };
        let (outcomes, unknown_topics) = self.delete_in_scope(client, id).await?;
        let row = |topic: &Str, index: Option<i32>, error: Option<&ClientError>| {
            let status = error.map_or("Successful     ".into(), |it| format!("Error: {}", exceptions::with_class(it)));
            json!({"topic": topic, "partition": index, "status": status})
        };
        let mut outcome = Ok(());
        let mut rows: Vec<Value> = match &outcomes {
            Ok(outcomes) => {
                match outcomes.values().all(Result::is_ok) {
                    true => say!("Request succeeded for deleting offsets from group {id}.")?,
                    false => self
                        .complain(&mut outcome, "Encountered some partition-level error, see the follow-up details.")?,
                }
                outcomes.iter().map(|(it, outcome)| row(&it.topic, Some(it.index), outcome.as_ref().err())).collect()
            }
            Err(error) => {
                self.complain(&mut outcome, &exceptions::message(error))?;
                let cluster = scope::with_topics(client, self.topic.iter().map(|scope| &scope.topic)).await?;
                let partitions = self.topic.iter().filter_map(|scope| scope.partitions(&cluster)).flatten();
                partitions.map(|it| row(&it.topic, Some(it.index), Some(error))).collect()
            }
        };
        let unknown = ClientError::refused("delete offsets", ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        rows.extend(unknown_topics.iter().map(|topic| row(topic, None, Some(&unknown))));
        let mut lines = Table::new([("TOPIC", 15), ("PARTITION", 10), ("STATUS", 0)], rows).lines(" ");
        lines[0] += "         ";
        say!("\n{}", lines.join("\n"))?;
        if unknown_topics.is_empty() { outcome } else { Err(Error::Reported) }
    }

    /// The coordinator's answer for the partitions of `--topic`, and the topics that it was not asked about.
    async fn delete_in_scope(&self, client: &Client, id: &Str) -> Result<(Result<Outcomes, ClientError>, Vec<Str>)> {
        let cluster = scope::with_topics(client, self.topic.iter().map(|scope| &scope.topic)).await?;
        let (mut partitions, mut unknown_topics) = (BTreeSet::new(), Vec::new());
        for scope in &self.topic {
            match scope.partitions(&cluster) {
                Some(found) => partitions.extend(found),
                None => unknown_topics.push(scope.topic.clone()),
            }
        }
        Ok((client.delete_offsets(id, &partitions).await, unknown_topics))
    }
}
