//! A Kafka-compatible broker: listeners, one handler for each API, and applying the cluster image.
//!
//! A [`Broker`] reaches the outside world only through the [`Host`](kampa_host::Host) and the
//! [`Disk`](kampa_storage::Disk) that it is given.
//!
//! ```
//! use std::sync::Arc;
//!
//! use kampa_broker::{Broker, Options};
//! use kampa_config::{Properties, Settings};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let mut properties = Properties::default();
//! properties.set_override("listeners=PLAINTEXT://127.0.0.1:0")?;
//! properties.set_override(&format!("log.dirs={}", folder.path().display()))?;
//! let (settings, _warnings) = Settings::load(&properties)?;
//!
//! let (host, disk) = (Arc::new(kampa_host::OsHost::new()?), Arc::new(kampa_storage::OsDisk));
//! let broker = Broker::start(host, disk, settings, Options::default()).await?;
//! assert_ne!(broker.addresses()[0].port(), 0);
//! broker.run_until(async { /* Wait here for the signal to stop. */ }).await?;
//! # Ok(())
//! # }
//! ```

mod api;
mod applier;
mod auto_create;
mod coordinators;
mod data_dirs;
mod error;
mod forwarding;
mod inspector;
mod net;
mod node;
mod producer_ids;
mod registration;
mod server;
mod topic_settings;
mod transactions;
mod validator;
mod view;

pub use data_dirs::CLUSTER_ID_FILE;
pub use error::BrokerError;
pub use inspector::Inspector;
pub use server::{Broker, Options};
