//! Makes this broker's folders, leaderships and coordinators agree with each new cluster image.
//!
//! - A partition is deleted only when the committed image says that its topic was, or that it has moved away. If
//!   the image may be older than the data, as after restoring a backup, the folder is set aside instead.
//! - No image from before this process registered is applied, so a restarted broker never leads in its old epoch.
//! - Deletions come before creations, since a new topic may need its namesake's folders.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kampa_client::Address;
use kampa_config::Throttles;
use kampa_metadata::{Broker, ClusterImage, PartitionState, Topic, TopicChange};
use kampa_protocol::{BrokerId, PartitionId};
use kampa_replication::{Assignment, LiveDir, Partition, PartitionError, Placement, Replica};
use kampa_storage::LogSpec;
use tokio::sync::watch;

use crate::node::Node;
use crate::topic_settings::{TopicSettings, housekeeping};
use crate::view::{LocalTopic, View};
use crate::{BrokerError, coordinators};

pub(crate) struct Applier {
    node: Arc<Node>,
    images: watch::Receiver<ClusterImage>,
    /// The replicas that may be in a log directory which would not open, and so must not be created in another.
    unaccounted: BTreeSet<PartitionId>,
}

impl Applier {
    /// Applies the first image, which holds every change that was ever committed.
    pub(crate) async fn start(node: Arc<Node>) -> Result<Self, BrokerError> {
        let mut applier = Self { images: node.quorum.images(), node, unaccounted: BTreeSet::new() };
        let (id, epoch) = (applier.node.id, applier.node.replicas.epoch());
        let is_current = |image: &ClusterImage| image.broker(id).map_or(0, |broker| broker.epoch) >= epoch;
        let Ok(image) = applier.images.wait_for(is_current).await.map(|image| image.clone()) else {
            return Ok(applier);
        };
        if !applier.node.unopened_dirs.is_empty() {
            let assigned =
                image.topics().flat_map(|topic| partition_ids(topic)).filter(|(_, it)| it.replicas.contains(&id));
            applier.unaccounted = assigned.map(|(id, _)| id).filter(|&id| applier.find(id).is_none()).collect();
        }
        applier.clear_strays(&image).await;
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
        let mut placement = node.moves.placement().await;
        let mut view = View { image: image.clone(), ..View::clone(&old) };
        let (mut updated, mut removed) = (Vec::new(), Vec::new());
        for change in image.topic_changes(&old.image) {
            match change {
                TopicChange::Updated(topic) => updated.push(topic),
                TopicChange::Removed(topic) => removed.push(topic),
            }
        }
        let layers = |image| {
            let defaults_and_own = [None, Some(node.id)].map(|broker| ClusterImage::broker_configs(image, broker));
            (defaults_and_own, image.agreed_configs())
        };
        if layers(&image) != layers(&old.image) || old.image.version() == 0 {
            view.config = Arc::new(image.config(&node.settings, Some(node.id)));
            let config = &view.config.broker;
            node.dirs.iter().for_each(|dir| dir.set_housekeeping(housekeeping(config, &node.budget.memory)));
            node.replicas.set_throttles(config.leader_throttled_rate, config.follower_throttled_rate);
            node.moves.set_throttle(config.move_throttled_rate);
            updated = image.topics().collect();
        }
        let standing = |broker: &Arc<Broker>| (broker.id, broker.epoch, broker.status);
        if !image.brokers().map(standing).eq(old.image.brokers().map(standing)) {
            node.replicas.set_addresses(self.addresses(&view));
            updated = image.topics().collect();
        }

        self.remove(&mut view, &removed).await;
        let updated: Vec<_> =
            updated.into_iter().map(|topic| (topic, TopicSettings::new(&view.config, topic))).collect();
        self.remove_moved(&updated, &old.image).await;
        self.create_partitions(&updated, &mut placement).await;
        let (mut assignments, mut stops_caching) = (Vec::new(), false);
        for (topic, settings) in updated {
            let was_caching = old.topics.get(&topic.id).is_some_and(|old| old.settings.log.write_caching);
            stops_caching |= was_caching && !settings.log.write_caching;
            let take_up = |(id, state): (PartitionId, &PartitionState)| {
                let partition = self.replica(id, state)?;
                partition.log().set_config(settings.log);
                let Throttles { leaders, followers } = &settings.throttles;
                let throttled = if state.leader == Some(node.id) { leaders } else { followers };
                let is_throttled = throttled.contains(id.index, node.id.0);
                assignments.push((partition.clone(), assignment(node.id, &view, topic, state, is_throttled)));
                Ok(partition)
            };
            let partitions = partition_ids(topic).map(take_up).collect();
            view.topics.insert(topic.id, Arc::new(LocalTopic { topic: topic.clone(), partitions, settings }));
        }
        node.replicas.assign(assignments).await;
        coordinators::follow(&node.groups, &view);
        coordinators::follow(&node.transactions, &view);
        // Once this image counts as carried out, the controller trusts those partitions to survive a power cut.
        for dir in node.dirs.iter().filter(|_| stops_caching) {
            dir.sync().await?;
        }
        node.publish(view);
        Ok(())
    }

    async fn remove(&self, view: &mut View, topics: &[&Arc<Topic>]) {
        if topics.is_empty() {
            return;
        }
        for topic in topics {
            view.topics.remove(&topic.id);
        }
        self.node.groups.topics_deleted(&Vec::from_iter(topics.iter().map(|topic| (topic.name.clone(), topic.id))));
        let ids = topics.iter().flat_map(|topic| partition_ids(topic).map(|(id, _)| id));
        self.drop_vanished(&view.image, ids.collect()).await
    }

    /// Deletes the replicas that have been reassigned to other brokers, and those that must be copied afresh.
    async fn remove_moved(&self, topics: &[(&Arc<Topic>, TopicSettings)], before: &ClusterImage) {
        let (mut explained, mut unexplained) = (Vec::new(), Vec::new());
        for (topic, settings) in topics {
            for (id, state) in partition_ids(topic) {
                let before = || before.partition(id).map(|(_, state)| state);
                let has_left = !state.replicas.contains(&self.node.id);
                let must_go = has_left
                    || (settings.log.compaction.is_some() && may_have_missed_tombstones(self.node.id, before(), state));
                let Some(partition) = must_go.then(|| self.find(id)).flatten() else { continue };
                // Removing a replica begins a leader epoch, which that replica never sees.
                let latest = partition.log().latest_epoch().map(|latest| latest.epoch);
                let is_from_before = latest < Some(state.leader_epoch);
                if has_left {
                    // An unclean election that it has had no part in may have left it with records that no other has.
                    let was_passed_over = before().is_none_or(|before| before.unclean_epoch != state.unclean_epoch)
                        && latest.is_some()
                        && latest < state.unclean_epoch;
                    if is_from_before && !was_passed_over { &mut explained } else { &mut unexplained }.push(id);
                } else if is_from_before || state.restored.contains(&self.node.id) {
                    explained.push(id);
                }
            }
        }
        self.drop_replicas(explained, unexplained).await
    }

    /// Deals with the partitions that the image lacks. A crash may have come between a topic's deletion and that of
    /// its files.
    async fn clear_strays(&self, image: &ClusterImage) {
        let held = self.node.dirs.iter().flat_map(|dir| dir.dir().logs()).map(|log| log.id());
        self.drop_vanished(image, held.filter(|&id| image.partition(id).is_none()).collect()).await
    }

    /// Only the deletion of its topic explains a partition that is not in the image.
    async fn drop_vanished(&self, image: &ClusterImage, ids: Vec<PartitionId>) {
        let deleted: BTreeSet<_> = image.deleted_topics().collect();
        let (explained, unexplained) = ids.into_iter().partition(|id| deleted.contains(&id.topic));
        self.drop_replicas(explained, unexplained).await
    }

    /// Deletes the replicas whose removal the metadata explains, and keeps the folders of the others.
    async fn drop_replicas(&self, explained: Vec<PartitionId>, mut unexplained: Vec<PartitionId>) {
        unexplained.retain(|&id| self.find(id).is_some());
        if let count @ 1.. = unexplained.len() {
            tracing::warn!(
                "the metadata does not account for {count} partitions, which are kept as folders named *-stray"
            );
        }
        for dir in &self.node.dirs {
            contain(dir, dir.delete(explained.clone()).await);
            contain(dir, dir.set_aside(unexplained.clone()).await);
        }
    }

    /// Each new partition goes to the directory that has been chosen for it, or else to the one that has the fewest.
    async fn create_partitions(&self, topics: &[(&Arc<Topic>, TopicSettings)], placement: &mut Placement<'_>) {
        // With nothing better, a hung disk is waited for, since no later image would create what this one has left out.
        let must_wait = !self.node.dirs.iter().any(|dir| dir.is_usable());
        let will_do = |dir: &LiveDir| dir.is_usable() || (must_wait && dir.dir().check_healthy().is_ok());
        let usable = self.node.dirs.iter().enumerate().filter(|(_, dir)| will_do(dir));
        let mut plans = Vec::from_iter(usable.map(|(place, dir)| (place, dir.partition_count(), Vec::new())));
        for (topic, settings) in topics {
            let name: Arc<str> = topic.name.as_str().into();
            for (id, state) in partition_ids(topic) {
                if state.replicas.contains(&self.node.id)
                    && self.find(id).is_none()
                    && !self.unaccounted.contains(&id)
                    // Its folder may be in a directory that has failed while creating it.
                    && !state.offline.contains(&self.node.id)
                    && let chosen = placement.take_preference(&topic.name, id.index)
                    && let Some((_, _, specs)) =
                        plans.iter_mut().min_by_key(|(place, held, specs)| (Some(*place) != chosen, held + specs.len()))
                {
                    specs.push(LogSpec { topic: name.clone(), id, config: settings.log });
                }
            }
        }
        for (place, _, specs) in plans.into_iter().filter(|(.., specs)| !specs.is_empty()) {
            create_what_can_be(&self.node.dirs[place], specs).await;
        }
    }

    /// Where each broker listens for followers.
    fn addresses(&self, view: &View) -> BTreeMap<BrokerId, Address> {
        let listener = &view.config.broker.inter_broker_listener;
        let address = |broker: &Arc<Broker>| {
            let endpoint = broker.registration.endpoints.iter().find(|endpoint| endpoint.listener == **listener)?;
            let host = self.node.host_of(endpoint).unwrap_or_else(|| "localhost".into());
            Some((broker.id, Address { host, port: endpoint.port }))
        };
        view.image.brokers().filter_map(address).collect()
    }

    fn replica(&self, id: PartitionId, state: &PartitionState) -> Result<Arc<Partition>, PartitionError> {
        if !state.replicas.contains(&self.node.id) {
            return Err(PartitionError::NotLeader);
        }
        self.find(id).ok_or(PartitionError::Offline)
    }

    fn find(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.node.dirs.iter().find_map(|dir| dir.partition(id))
    }
}

fn partition_ids(topic: &Topic) -> impl Iterator<Item = (PartitionId, &PartitionState)> {
    topic.indexed_partitions().map(|(index, state)| (topic.partition_id(index), state))
}

/// Compaction waits only for the replicas that are assigned. One that is being added, and has not watched that go on
/// without a break, may have been removed meanwhile, which begins a leader epoch. Nothing depends on its records yet.
/// One that has been restored from a copy may be from before tombstones that compaction no longer waits for.
fn may_have_missed_tombstones(replica: BrokerId, before: Option<&PartitionState>, now: &PartitionState) -> bool {
    let is_trusted = [&now.isr, &now.elr, &now.last_known_elr].iter().any(|ids| ids.contains(&replica));
    let has_watched = before.is_some_and(|before| before.leader_epoch == now.leader_epoch);
    let is_suspect = (now.adding.contains(&replica) && !is_trusted) || now.restored.contains(&replica);
    is_suspect && now.leader.is_some() && !has_watched
}

/// What the replica on broker `own` is to do. While it is offline it follows nobody.
fn assignment(own: BrokerId, view: &View, topic: &Topic, state: &PartitionState, is_throttled: bool) -> Assignment {
    let View { image, config, .. } = view;
    let replica = |&id| match image.broker(id) {
        Some(broker) => Replica { id, broker_epoch: broker.epoch, is_active: state.is_online(id, image) },
        None => Replica { id, broker_epoch: 0, is_active: false },
    };
    Assignment {
        replicas: state.replicas.iter().map(replica).collect(),
        isr: state.isr.clone(),
        min_isr: state.min_isr(&config.topic(&topic.configs, state.settled_replica_count())),
        leader: state.leader.filter(|_| !state.offline.contains(&own)),
        leader_epoch: state.leader_epoch,
        partition_epoch: state.partition_epoch,
        unclean_epoch: state.unclean_epoch,
        is_throttled,
    }
}

/// A folder that is in the way leaves its own partition offline, and no other.
async fn create_what_can_be(dir: &LiveDir, specs: Vec<LogSpec>) {
    let mut batches = vec![specs];
    while let Some(mut specs) = batches.pop() {
        match dir.create(specs.clone()).await {
            Err(kampa_storage::Error::FolderTaken { .. }) if specs.len() > 1 => {
                batches.extend([specs.split_off(specs.len() / 2), specs]);
            }
            Err(error @ kampa_storage::Error::FolderTaken { .. }) => {
                tracing::error!("a partition is offline until the next start: {error}");
            }
            outcome => contain(dir, outcome),
        }
    }
}

/// An error takes its own directory offline, and holds up nothing else.
fn contain(dir: &LiveDir, outcome: Result<(), kampa_storage::Error>) {
    if let Err(error) = outcome {
        dir.dir().fail(error.to_string());
    }
}
