//! Record batches in format 2, the unit in which records are produced, stored and fetched since Kafka 0.11.
//!
//! A batch is a fixed [`BatchHeader`] and a body of records, which may be compressed. [`Batch`] borrows the body and
//! [`RecordBatch`] owns it. Neither copies it, and the [`Record`]s that they give are slices of it, or of the
//! [`Scratch`] that it was decompressed into.
//!
//! ```
//! use kampa_protocol::Timestamp;
//! use kampa_protocol::batch::{BatchBuilder, Compression, Scratch, batches};
//!
//! let mut builder = BatchBuilder::new().compression(Compression::Zstd);
//! builder.push(Timestamp(1_000), Some(b"door"), Some(b"open"), &[]);
//! let segment = builder.finish_to_bytes();
//!
//! let mut scratch = Scratch::new();
//! for batch in batches(&segment) {
//!     let batch = batch?;
//!     batch.verify_checksum()?;
//!     for record in batch.records(&mut scratch)? {
//!         assert_eq!(record?.value, Some(&b"open"[..]));
//!     }
//! }
//! # Ok::<(), kampa_protocol::batch::BatchError>(())
//! ```

mod attributes;
mod borrowed;
mod builder;
mod error;
mod header;
mod marker;
mod owned;
mod record;
mod validation;

pub use attributes::{Attributes, TimestampType};
pub use borrowed::{Batch, Batches, batches};
pub use builder::BatchBuilder;
pub use error::BatchError;
pub use header::BatchHeader;
pub use marker::{Marker, Outcome};
pub use owned::RecordBatch;
pub use record::{Header, Headers, Record, RecordIter};
// What Kampa's broker does to a producer's batch.
#[doc(hidden)]
pub use validation::{RecordError, RecordFault, Rules, ValidationError, validate};

pub use crate::compression::{Compression, DecompressError, Scratch};
