//! Connectors, which copy data into and out of topics, and the [`Worker`] that runs them.
//!
//! A connector implements [`Source`] or [`Sink`], with plain blocking code. The worker converts its [`Data`], moves the
//! records and keeps its place. Delivery is at least once: a place is stored only when all before it is safe, so a
//! crash can repeat records but loses none. `examples/counter.rs` is a whole connector and the program that runs it.

mod connector;
mod converter;
mod error;
mod file_sink;
mod file_source;
mod lines;
mod offset_store;
mod sink_task;
mod source_task;
mod worker;

pub use connector::{Data, Sink, SinkRecord, Source, SourceRecords};
pub use converter::{Converter, Converters};
pub use error::{ClosedPipe, ConnectorError, Error};
pub use file_sink::FileSink;
pub use file_source::{FileSource, StdinSource};
pub use lines::{LineReader, Lines};
pub use worker::{SinkConfig, SourceConfig, Worker};
