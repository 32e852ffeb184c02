//! Kafka's properties files and the table of settings.
//!
//! **Internal to Kampa.** Any release may change this API.
//!
//! A value comes from the first layer that has it: the topic's overrides, this broker's, the cluster's, the properties
//! file, and last the default. The file is checked once, by [`Settings::load`]. The three dynamic layers are
//! [`Overrides`], which the caller stores and changes through [`alter`]. [`Settings::resolve`] stacks them into a
//! [`Config`], which has the typed values and the answers to DescribeConfigs. Nothing here does I/O.
//!
//! ```
//! use std::time::Duration;
//! use kampa_config::{Operation, Overrides, Properties, Resource, Settings, alter};
//!
//! let mut properties = Properties::parse("log.retention.hours=1\nnum.partition=3", "server.properties")?;
//! properties.set_override("node.id=7")?;
//! let (settings, warnings) = Settings::load(&properties)?;
//! assert_eq!(
//!     warnings[0].to_string(),
//!     "server.properties:2: unknown setting num.partition; did you mean num.partitions?"
//! );
//!
//! let none = Overrides::new();
//! let config = settings.resolve(&none, &none);
//! assert_eq!(config.broker.node_id, 7);
//! assert_eq!(config.topic(&none, 1).retention, Some(Duration::from_secs(3600)));
//!
//! let forever = alter(Resource::Topic, &none, [("retention.ms", Operation::Set, Some("-1"))])?;
//! assert_eq!(config.topic(&forever, 1).retention, None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agreement;
mod alter;
mod describe;
mod field;
mod foreign;
mod group;
mod layers;
mod listener;
mod load;
#[cfg(test)]
mod manual;
mod node;
mod problem;
mod properties;
mod setting;
mod spelling;
mod table;
mod value;
mod zookeeper;

pub use agreement::{Disagreement, agree, is_shared};
pub use alter::{AlterError, Operation, Resource, alter, replace, validate_topic};
pub use describe::{ConfigEntry, Synonym};
pub use field::{Assignor, CleanupPolicy, CompressionType, MigrationPolicy, ThrottledReplicas, TimestampType};
pub use group::GroupDefaults;
pub use layers::{Config, ConfigSource, Overrides};
pub use listener::{Endpoint, Listener};
pub use load::Settings;
pub use node::Controller;
pub use problem::{Diagnostic, LoadError, Problem, Warning};
pub use properties::{Origin, Properties};
pub use spelling::{Suggestion, nearest};
pub use table::{BrokerConfig, GroupSettings, Throttles, TopicConfig};
pub use value::ConfigType;
pub use zookeeper::{ZooKeeperLink, parse_zookeeper_connect};
