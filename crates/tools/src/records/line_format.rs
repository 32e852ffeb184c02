//! How the console producer reads a record from a line: `[HEADERS \t] [KEY \t] VALUE`.

use kampa_client::producer::Message;
use kampa_protocol::batch::Header;
use memchr::memmem;

use super::settings::Settings;
use crate::Result;

const KEYS: &[&str] = &[
    "parse.key",
    "key.separator",
    "parse.headers",
    "headers.delimiter",
    "headers.separator",
    "headers.key.separator",
    "null.marker",
    "ignore.error",
];

pub(super) struct LineFormat {
    /// What ends the headers, if lines have them.
    headers_delimiter: Option<Vec<u8>>,
    headers_separator: Vec<u8>,
    headers_key_separator: Vec<u8>,
    /// What ends the key, if lines have one.
    key_separator: Option<Vec<u8>>,
    null_marker: Option<Vec<u8>>,
    /// Whether a part whose separator is missing counts as absent.
    lenient: bool,
}

/// What a line lacks, and the property that would have let it pass.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Missing {
    pub(super) what: &'static str,
    pub(super) property: &'static str,
}

impl LineFormat {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        settings.warn_of_slips(&[KEYS]);
        let separator = |key, default| match settings.bytes_or(key, default) {
            empty if empty.is_empty() => Err(settings.invalid(key, "give at least one character")),
            separator => Ok(separator),
        };
        let wanted = |key| settings.flag(key).map(Option::unwrap_or_default);
        let format = Self {
            headers_delimiter: wanted("parse.headers")?.then(|| separator("headers.delimiter", "\t")).transpose()?,
            headers_separator: separator("headers.separator", ",")?,
            headers_key_separator: separator("headers.key.separator", ":")?,
            key_separator: wanted("parse.key")?.then(|| separator("key.separator", "\t")).transpose()?,
            null_marker: settings.0.get("null.marker").map(Into::into),
            lenient: wanted("ignore.error")?,
        };
        let (between, within) = (&format.headers_separator, &format.headers_key_separator);
        if between == within || format.headers_delimiter.as_ref().is_some_and(|end| end == between || end == within) {
            return Err(crate::failure!(
                "headers.delimiter, headers.separator and headers.key.separator must all differ"
            ));
        }
        Ok(format)
    }

    /// The record on `line`, whose headers are kept in `headers`.
    pub(super) fn parse<'a: 'b, 'b>(
        &self,
        mut line: &'a [u8],
        headers: &'b mut Vec<Header<'a>>,
    ) -> Result<Message<'b>, Missing> {
        headers.clear();
        let missing = Missing { what: "headers delimiter", property: "headers.delimiter" };
        let mut pairs =
            self.take(&mut line, self.headers_delimiter.as_deref(), missing)?.and_then(|all| self.nullable(all));
        while let Some(rest) = pairs {
            let (pair, rest) =
                split(rest, &self.headers_separator).map_or((rest, None), |(pair, rest)| (pair, Some(rest)));
            headers.push(match split(pair, &self.headers_key_separator) {
                Some((key, value)) => Header { key, value: self.nullable(value) },
                None if self.lenient => Header { key: pair, value: None },
                None => return Err(Missing { what: "header key separator", property: "headers.key.separator" }),
            });
            pairs = rest.filter(|rest| !rest.is_empty());
        }
        let missing = Missing { what: "key separator", property: "key.separator" };
        let key = self.take(&mut line, self.key_separator.as_deref(), missing)?.and_then(|key| self.nullable(key));
        Ok(Message { key, value: self.nullable(line), headers, timestamp: None })
    }

    fn take<'a>(&self, line: &mut &'a [u8], end: Option<&[u8]>, missing: Missing) -> Result<Option<&'a [u8]>, Missing> {
        let Some(end) = end else { return Ok(None) };
        let Some((part, rest)) = split(line, end) else { return if self.lenient { Ok(None) } else { Err(missing) } };
        *line = rest;
        Ok(Some(part))
    }

    fn nullable<'a>(&self, field: &'a [u8]) -> Option<&'a [u8]> {
        (self.null_marker.as_deref() != Some(field)).then_some(field)
    }
}

fn split<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memmem::find(bytes, separator).map(|at| (&bytes[..at], &bytes[at + separator.len()..]))
}
