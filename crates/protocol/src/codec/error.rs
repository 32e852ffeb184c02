//! Errors that say where in a message the bytes went wrong.

use std::fmt;
use std::ops::RangeInclusive;

use super::{ELEMENTS_MAX, STRING_LEN_MAX};
use crate::ApiKey;

/// What was wrong with a field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
#[non_exhaustive]
pub enum Problem {
    #[error("the bytes end too early")]
    Truncated,
    #[error("a varint is cut short or never ends")]
    BadVarint,
    #[error("it is null, which this version does not allow")]
    UnexpectedNull,
    #[error("it is {len} bytes long, and a string may have at most {STRING_LEN_MAX}")]
    StringTooLong { len: usize },
    #[error("the message has more than {ELEMENTS_MAX} array elements; split it into several")]
    TooManyElements,
    #[error("version {version} is not among the supported versions, {supported:?}")]
    UnsupportedVersion { version: i16, supported: RangeInclusive<i16> },
    #[error("{0} is not an API that Kafka 4.4 offers to clients")]
    UnknownApi(ApiKey),
    /// The bytes were read, but mean nothing.
    #[error("{0}")]
    Invalid(String),
}

/// Bytes that are not the message that they should be.
///
/// It displays as `cannot read ProduceRequest.topic_data[0].name: the bytes end too early`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {}: {}", self.path(), self.problem())]
pub struct DecodeError(
    // Boxed, so that the result of reading an integer fits in registers.
    Box<Details>,
);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    problem: Problem,
    /// Innermost first: steps are added as the error travels outwards, so success pays nothing for them.
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Field(&'static str),
    Element(usize),
}

impl DecodeError {
    /// What was wrong.
    pub fn problem(&self) -> &Problem {
        &self.0.problem
    }

    /// The way from the message to the field, as in `ProduceRequest.topic_data[0].name`.
    pub fn path(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            self.0.steps.iter().rev().enumerate().try_for_each(|(depth, step)| match step {
                Step::Field(name) if depth == 0 => f.write_str(name),
                Step::Field(name) => write!(f, ".{name}"),
                Step::Element(index) => write!(f, "[{index}]"),
            })
        })
    }

    #[cold]
    pub(crate) fn within(mut self, field: &'static str) -> Self {
        self.0.steps.push(Step::Field(field));
        self
    }

    #[cold]
    pub(super) fn at(mut self, index: usize) -> Self {
        self.0.steps.push(Step::Element(index));
        self
    }
}

impl From<Problem> for DecodeError {
    #[cold]
    fn from(problem: Problem) -> Self {
        Self(Box::new(Details { problem, steps: Vec::new() }))
    }
}
