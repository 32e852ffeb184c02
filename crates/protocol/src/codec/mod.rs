//! The machinery under `messages!`: how each type of field is read and written.
//!
//! Only what the crate's root exports again is promised to stay. The rest is for Kampa's own crates, which declare
//! their files and their calls between nodes in Kafka's encoding.

mod declare;
mod decoder;
mod encoder;
mod error;
mod field;
mod message;
mod records;
mod sized;
mod tags;

pub use decoder::{Decoder, ELEMENTS_MAX};
pub use encoder::{Encoder, Gap};
pub use error::{DecodeError, Problem};
pub use field::{Field, Format, Nullable};
pub(crate) use message::check_version;
pub use message::{Message, Request};
pub use records::Records;
pub use sized::STRING_LEN_MAX;
#[doc(hidden)]
pub use tags::KnownTag;
pub use tags::UnknownTags;
