//! Metadata records, the cluster image and the controller's decisions.
//!
//! **Internal to Kampa.** Any release may change this API.
//!
//! The controller decides on a [`Draft`], which yields [`Record`]s. Once the quorum has committed them, every node
//! replays them into its [`ClusterImage`]. Nothing here does I/O, reads a clock or draws a random number.
//!
//! ```
//! use kampa_config::{Properties, Settings};
//! use kampa_metadata::{ClusterImage, Draft, Layout, NewTopic, Registration};
//! use kampa_protocol::{BrokerId, Uuid};
//!
//! let mut image = ClusterImage::default();
//! let (settings, _) = Settings::load(&Properties::default())?;
//! let mut draft = Draft::new(&image, &settings);
//! draft.register_broker(BrokerId(1), Registration::default(), |_| true)?;
//! let layout = Layout::Spread { partitions: 3, replicas: 1 };
//! draft.create_topic(NewTopic { name: "orders".into(), id: Uuid(7), layout, configs: Default::default() })?;
//!
//! image.replay(1, &draft.into_records());
//! assert_eq!(image.topic("orders").map(|topic| topic.partitions.len()), Some(3));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod brokers;
mod draft;
mod election;
mod features;
mod image;
mod isr;
mod leaders;
mod placement;
mod reassignment;
mod record;
mod recovery;
mod sessions;
mod summary;
mod topic_name;
mod topics;
mod trouble;

pub use brokers::{RegisterError, RetireError};
pub use draft::{Draft, ValueTooLong};
pub use features::{Feature, FeatureError};
pub use image::{
    Broker, BrokerStatus, ClusterImage, Directory, Endpoint, PartitionState, Registration, Topic, TopicChange,
};
pub use isr::{IsrChange, IsrError};
pub use leaders::{Election, ElectionError};
pub use placement::{Layout, PlacementError};
pub use reassignment::{ReassignError, internal_replicas};
pub use record::{Record, RecordError};
pub use sessions::Sessions;
pub use topic_name::{NameError, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, check_topic_name, is_internal};
pub use topics::{NewTopic, TopicError};
pub use trouble::Trouble;
