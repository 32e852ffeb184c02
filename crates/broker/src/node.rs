//! What a broker's connections and tasks share.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use kampa_config::Settings;
use kampa_coordinator::{Groups, Transactions};
use kampa_host::Host;
use kampa_metadata::{Draft, Endpoint};
use kampa_protocol::{BrokerId, PartitionId, Str, Timestamp};
use kampa_quorum::{Listed, Quorum, Unavailable};
use kampa_replication::fetch::SessionCache;
use kampa_replication::{Fellows, LiveDir, Moves, Replicas};
use tokio::sync::watch;

use crate::budget::Budget;
use crate::coordinators;
use crate::data_dirs::unopened;
use crate::net::BufferPool;
use crate::producer_ids::ProducerIds;
use crate::transactions::Links;
use crate::validator::Validator;
use crate::view::{TopicRef, View};

/// A node that has been cut off from the controller may never hear of a change that it asked for.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Node {
    pub(crate) itself: Weak<Node>,
    pub(crate) id: BrokerId,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) settings: Settings,
    pub(crate) budget: Arc<Budget>,
    pub(crate) quorum: Quorum,
    pub(crate) groups: Groups,
    pub(crate) transactions: Transactions,
    pub(crate) links: Links,
    pub(crate) replicas: Replicas,
    pub(crate) dirs: Vec<Arc<LiveDir>>,
    /// The paths of the log directories that would not open.
    pub(crate) unopened_dirs: Vec<Str>,
    pub(crate) moves: Moves,
    pub(crate) sessions: SessionCache,
    pub(crate) buffers: Arc<BufferPool>,
    pub(crate) validator: Validator,
    pub(crate) producer_ids: ProducerIds,
    /// This node's name for the controller's machine, unless that is its own.
    controllers_host: Option<Str>,
    view: ArcSwap<View>,
    /// The version of the last image whose effects are all in place.
    applied: watch::Sender<u64>,
}

impl Node {
    pub(crate) fn new(
        host: Arc<dyn Host>,
        settings: Settings,
        budget: Arc<Budget>,
        quorum: Quorum,
        replicas: Replicas,
        dirs: Vec<Arc<LiveDir>>,
    ) -> Arc<Self> {
        let view = View::empty(&settings);
        let config = &view.config.broker;
        let elsewhere =
            Listed::of(config).0.into_iter().find(|(_, address)| !address.is_local() && !config.is_controller);
        Arc::new_cyclic(|itself| Self {
            itself: itself.clone(),
            groups: Groups::new(host.clone(), coordinators::for_groups(config), quorum.images()),
            transactions: Transactions::new(
                host.clone(),
                coordinators::for_transactions(config, itself),
                quorum.images(),
            ),
            links: Links::new(host.clone()),
            unopened_dirs: if config.is_broker { unopened(config, &dirs) } else { Vec::new() },
            moves: Moves::new(host.clone(), dirs.clone()),
            controllers_host: elsewhere.map(|(_, address)| address.host),
            id: BrokerId(view.config.broker.node_id),
            sessions: SessionCache::new(view.config.broker.fetch_session_slots, budget.memory.fetch_sessions),
            buffers: Arc::new(BufferPool::new(budget.memory.idle_buffers)),
            validator: Validator::new(budget.memory.decompression),
            producer_ids: ProducerIds::default(),
            view: ArcSwap::from_pointee(view.clone()),
            applied: watch::Sender::new(0),
            host,
            settings,
            budget,
            quorum,
            replicas,
            dirs,
        })
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub(crate) fn publish(&self, view: View) {
        let version = view.image.version();
        self.view.store(Arc::new(view));
        self.applied.send_replace(version);
    }

    /// Where a broker's listener is. One that is registered without a host is on the controller's machine, so `None`
    /// means this one.
    pub(crate) fn host_of(&self, endpoint: &Endpoint) -> Option<Str> {
        endpoint.host.clone().or_else(|| self.controllers_host.clone())
    }

    /// A partition's replicas on other brokers.
    pub(crate) fn fellows(&self, id: PartitionId) -> Option<Fellows> {
        let view = self.view();
        let topic = view.topic(TopicRef::Id(id.topic)).ok()?;
        let is_running = |broker| view.image.broker(broker).is_some_and(|broker| !broker.is_fenced());
        let others = topic.state(id.index)?.replicas.iter().copied().filter(|&broker| broker != self.id);
        let replicas = others.map(|broker| (broker, self.replicas.address_of(broker).filter(|_| is_running(broker))));
        Some(Fellows { replicas: replicas.collect(), may_discard: topic.settings.unclean_repair })
    }

    pub(crate) fn timestamp(&self) -> Timestamp {
        Timestamp(self.host.unix_millis())
    }

    /// Decides on a change if this node is the active controller, and returns once every broker has carried it out.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Draft) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let committed = self.quorum.change(decide).await?;
        self.caught_up(committed.version).await.map(|()| committed.outcome)
    }

    /// Waits until this broker has carried out the image of this version.
    pub(crate) async fn caught_up(&self, version: u64) -> Result<(), Unavailable> {
        let caught_up = async { self.applied().wait_for(|&applied| applied >= version).await.map(drop).ok() };
        self.host.timeout_at(self.host.now() + CATCH_UP_PATIENCE, caught_up).await.flatten().ok_or(Unavailable)
    }

    pub(crate) fn applied(&self) -> watch::Receiver<u64> {
        self.applied.subscribe()
    }
}
