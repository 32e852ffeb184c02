//! Fetches, and the sessions that spare a consumer from naming every partition each time (KIP-227).
//!
//! Every fetch runs on a [`Session`]. One that asks for no session gets one that ends with it.

mod cache;
mod session;

pub use cache::{Lease, SessionCache, SessionError};
pub use session::{Answer, Key, Position, Reader, Session};
