//! Makes this broker's folders, leaderships and coordinators agree with each new cluster image.
//!
//! - A partition is deleted only when the committed image says that its topic was.
//! - Deletions come before creations, since a new topic may need its namesake's folders.

use std::collections::BTreeSet;
use std::sync::Arc;

use kampa_metadata::{ClusterImage, OFFSETS_TOPIC, PartitionState, Topic, TopicChange};
use kampa_protocol::PartitionId;
use kampa_replication::{LiveDir, Partition, PartitionError};
use kampa_storage::LogSpec;
use tokio::sync::watch;

use crate::BrokerError;
use crate::node::Node;
use crate::topic_settings::{TopicSettings, housekeeping};
use crate::view::{LocalTopic, View};

pub(crate) struct Applier {
    node: Arc<Node>,
    images: watch::Receiver<ClusterImage>,
}

impl Applier {
    /// Applies the first image, which holds every change that was ever committed.
    pub(crate) async fn start(node: Arc<Node>) -> Result<Self, BrokerError> {
        let mut applier = Self { images: node.quorum.images(), node };
        let image = applier.images.borrow_and_update().clone();
        for dir in &applier.node.dirs {
            clear_strays(dir, &image).await?;
        }
        applier.apply(image).await?;
        Ok(applier)
    }

    pub(crate) async fn run(mut self) -> Result<(), BrokerError> {
        while self.images.changed().await.is_ok() {
            let image = self.images.borrow_and_update().clone();
            self.apply(image).await?;
        }
        Ok(())
    }

    async fn apply(&self, image: ClusterImage) -> Result<(), BrokerError> {
        let (node, old) = (&*self.node, self.node.view());
        let mut view = View { image: image.clone(), ..View::clone(&old) };
        let (mut updated, mut removed) = (Vec::new(), Vec::new());
        for change in image.topic_changes(&old.image) {
            match change {
                TopicChange::Updated(topic) => updated.push(topic),
                TopicChange::Removed(topic) => removed.push(topic),
            }
        }
        let layers = [None, Some(node.id)].map(|broker| image.broker_configs(broker));
        if layers != [None, Some(node.id)].map(|broker| old.image.broker_configs(broker)) {
            view.config = Arc::new(node.settings.resolve(layers[0], layers[1]));
            node.dirs.iter().for_each(|dir| dir.set_housekeeping(housekeeping(&view.config.broker)));
            updated = image.topics().collect();
        }

        self.remove(&mut view, &removed).await?;
        let updated: Vec<_> =
            updated.into_iter().map(|topic| (topic, TopicSettings::new(&view.config, topic))).collect();
        self.create_partitions(&updated).await?;
        for (topic, settings) in updated {
            let partitions =
                topic.indexed_partitions().map(|(index, state)| self.take_up(topic, index, state, &settings));
            let local = LocalTopic { topic: topic.clone(), partitions: partitions.collect(), settings };
            view.topics.insert(topic.id, Arc::new(local));
        }
        node.publish(view);
        Ok(())
    }

    async fn remove(&self, view: &mut View, topics: &[&Arc<Topic>]) -> Result<(), BrokerError> {
        if topics.is_empty() {
            return Ok(());
        }
        for topic in topics {
            view.topics.remove(&topic.id);
        }
        self.node.groups.topics_deleted(&Vec::from_iter(topics.iter().map(|topic| (topic.name.clone(), topic.id))));
        let ids: Vec<_> = topics.iter().flat_map(|topic| partition_ids(topic).map(|(id, _)| id)).collect();
        for dir in &self.node.dirs {
            dir.delete(ids.clone()).await?;
        }
        Ok(())
    }

    /// Each new partition goes to the directory that has the fewest.
    async fn create_partitions(&self, topics: &[(&Arc<Topic>, TopicSettings)]) -> Result<(), BrokerError> {
        let mut plans: Vec<_> = self.node.dirs.iter().map(|dir| (dir, dir.partition_count(), Vec::new())).collect();
        for (topic, settings) in topics {
            let name: Arc<str> = topic.name.as_str().into();
            for (id, state) in partition_ids(topic) {
                if state.replicas.contains(&self.node.id)
                    && self.find(id).is_none()
                    && let Some((_, _, specs)) = plans.iter_mut().min_by_key(|(_, held, specs)| held + specs.len())
                {
                    specs.push(LogSpec { topic: name.clone(), id, config: settings.log });
                }
            }
        }
        for (dir, _, specs) in plans.into_iter().filter(|(.., specs)| !specs.is_empty()) {
            create_what_can_be(dir, specs).await?;
        }
        Ok(())
    }

    /// Gives a partition its settings, and this broker's part in it.
    fn take_up(
        &self,
        topic: &Topic,
        index: i32,
        state: &PartitionState,
        settings: &TopicSettings,
    ) -> Result<Arc<Partition>, PartitionError> {
        if !state.replicas.contains(&self.node.id) {
            return Err(PartitionError::NotLeader);
        }
        let partition = self.find(PartitionId { topic: topic.id, index }).ok_or(PartitionError::Offline)?;
        partition.log().set_config(settings.log);
        if state.leader != Some(self.node.id) {
            partition.resign();
            return Ok(partition);
        }
        partition.lead(state.leader_epoch).inspect_err(|error| {
            tracing::error!("cannot lead {:?} in epoch {}: {error}", partition.log().path(), state.leader_epoch);
        })?;
        if topic.name == OFFSETS_TOPIC {
            self.node.groups.lead(&partition, state.leader_epoch);
        }
        Ok(partition)
    }

    fn find(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.node.dirs.iter().find_map(|dir| dir.partition(id))
    }
}

fn partition_ids(topic: &Topic) -> impl Iterator<Item = (PartitionId, &PartitionState)> {
    topic.indexed_partitions().map(|(index, state)| (PartitionId { topic: topic.id, index }, state))
}

/// Deals with the partitions that the image lacks.
///
/// A crash may have come between a topic's deletion and that of its files. But a topic that was never deleted means
/// that the metadata is older than the data, as after restoring a backup, and then the records are kept.
async fn clear_strays(dir: &LiveDir, image: &ClusterImage) -> Result<(), BrokerError> {
    let is_known =
        |id: &PartitionId| image.topic_by_id(id.topic).is_some_and(|it| (id.index as usize) < it.partitions.len());
    let deleted_topics: BTreeSet<_> = image.deleted_topics().collect();
    let strays = dir.dir().logs().into_iter().map(|log| log.id()).filter(|id| !is_known(id));
    let (deleted, unexplained): (Vec<_>, Vec<_>) = strays.partition(|id| deleted_topics.contains(&id.topic));
    if !unexplained.is_empty() {
        let (count, path) = (unexplained.len(), dir.dir().path());
        tracing::warn!("{count} partitions in {path:?} are not in the metadata, and are kept as folders named *-stray");
    }
    dir.delete(deleted).await?;
    Ok(dir.set_aside(unexplained).await?)
}

/// A folder that is in the way leaves its own partition offline, and no other.
async fn create_what_can_be(dir: &LiveDir, specs: Vec<LogSpec>) -> Result<(), BrokerError> {
    let mut batches = vec![specs];
    while let Some(mut specs) = batches.pop() {
        match dir.create(specs.clone()).await {
            Err(kampa_storage::Error::FolderTaken { .. }) if specs.len() > 1 => {
                batches.extend([specs.split_off(specs.len() / 2), specs]);
            }
            Err(error @ kampa_storage::Error::FolderTaken { .. }) => {
                tracing::error!("a partition is offline until the next start: {error}");
            }
            outcome => outcome?,
        }
    }
    Ok(())
}
