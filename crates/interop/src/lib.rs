//! What it takes to test Kampa with Kafka's real clients, tools and files. The scenarios are in `tests/interop/`.
//!
//! The clients are installed below `target/` on first use, which needs a JDK, Maven, Go, Node, Python and kcat.
//! `.ci/test` installs those.
//!
//! To learn whether a test or the broker is wrong, run the same tests against Apache Kafka, which no longer serves
//! clients as old as 0.11:
//!
//! ```sh
//! INTEROP_BROKER=kafka cargo test -p kampa-interop -- --skip 0_11
//! ```

mod broker;
mod driver;
mod install;
mod member;
mod program;
mod tool;

pub use broker::{Broker, three_nodes};
pub use driver::{Driver, NULL, python};
pub use member::{Change, Member};
pub use program::{Output, Program};
pub use tool::{Release, Tool, kafka_connect_standalone};
