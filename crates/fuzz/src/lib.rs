//! Fuzz targets for everything that Kampa parses: what a client sends, what an operator writes and what a disk holds.
//!
//! A target is a plain function of some bytes. It makes their checksums right, so that they reach the code behind those,
//! and panics if a promise is broken. `run.sh` drives one with libFuzzer, and the tests drive them all from a seed.

mod batches;
mod coordinators;
mod directory;
mod frames;
mod indexes;
mod journal;
mod parts;
mod properties;
mod snapshots;

/// One parser, and what must hold of it.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Its name on the command line.
    pub name: &'static str,
    /// Feeds it an input.
    pub run: fn(&[u8]) -> Verdict,
    /// Inputs that it accepts, to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident),*) => {
        &[$(Target { name: stringify!($name), run: $name::run, seeds: $name::seeds }),*]
    };
}

/// Every target.
pub const TARGETS: &[Target] = targets![frames, batches, properties, journal, indexes, snapshots, coordinators];

impl Target {
    /// The target of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }
}

/// Whether an input was accepted. Either answer may be right.
pub type Verdict = Result<(), Refused>;

/// The message with which an input was refused.
#[derive(Debug)]
pub struct Refused(pub String);

impl<E: std::fmt::Display> From<E> for Refused {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}
