//! The machinery under [`messages!`](crate::messages!): how each type of field is read and written.
//!
//! Most programs need only [`Message`] and [`Encoder`]. Implement [`Field`] to give a declared message a field of
//! your own type.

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
pub use message::{Message, Request};
pub use records::Records;
pub use sized::STRING_LEN_MAX;
#[doc(hidden)]
pub use tags::KnownTag;
pub use tags::UnknownTags;
