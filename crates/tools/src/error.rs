//! How a tool fails.

use std::io;
use std::process::ExitCode;

use crate::warn;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a tool ends early. `?` turns any other error into [`Failed`](Self::Failed).
#[derive(Debug)]
pub(crate) enum Error {
    /// The options make no sense together.
    Misuse(String),
    /// The cause and the cure, for standard error.
    Failed(String),
    /// The tool has said what went wrong, in Kafka's words and on Kafka's stream.
    Reported,
    /// Whoever read the output has seen enough, as `head` does. That is no failure.
    ClosedPipe,
    /// A signal, by its number, stopped a tool that had to tidy up first.
    Signalled(u8),
    /// The parser has something to show: a mistake, or the help or version that was asked for.
    Parser(clap::Error),
}

impl Error {
    /// For a failed write to standard output.
    pub(crate) fn output(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Failed(format!("cannot write the output: {error}")),
        }
    }

    /// Tells the user. As in most of Kafka's tools, every failure has status 1.
    pub(crate) fn report(self) -> ExitCode {
        match self {
            Self::Misuse(mistake) => warn!("error: {mistake}\n\nFor more information, try '--help'."),
            Self::Failed(causes) => causes.lines().for_each(|cause| warn!("error: {cause}")),
            Self::Reported => {}
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::Signalled(number) => return ExitCode::from(128 + number),
            Self::Parser(message) => {
                let _ = message.print();
                return if message.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
            }
        }
        ExitCode::FAILURE
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        match Box::<dyn std::error::Error>::from(error).downcast() {
            Ok(message) => Self::Parser(*message),
            Err(error) => Self::Failed(error.to_string()),
        }
    }
}

/// An [`Error::Failed`], from the arguments of `format!`.
macro_rules! failure {
    ($($message:tt)+) => { $crate::Error::Failed(format!($($message)+)) };
}

/// An [`Error::Misuse`], from the arguments of `format!`.
macro_rules! misuse {
    ($($message:tt)+) => { $crate::Error::Misuse(format!($($message)+)) };
}

pub(crate) use {failure, misuse};
