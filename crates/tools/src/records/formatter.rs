//! How the console consumers show a record.

use std::io::{IsTerminal, Write};

use kampa_protocol::batch::{BatchHeader, Headers, Record};

use super::deserializer::Deserializer;
use super::group_records::{GroupRecord, Kind, Wording};
use super::settings::Settings;
use super::{simple_name, transaction_records};
use crate::{Era, Result, misuse};

/// The properties that say how columns are shown, not which.
const STYLE_KEYS: &[&str] = &[
    "key.separator",
    "line.separator",
    "headers.separator",
    "null.literal",
    "key.deserializer",
    "value.deserializer",
    "headers.deserializer",
];

pub(super) enum Formatter {
    Fields(Box<Fields>),
    Silent,
    /// One kind of the records of `__consumer_offsets`, and what follows each.
    Group(Kind, Wording, &'static str),
    /// The records of `__transaction_state`, and what follows each.
    Transactions(&'static str),
}

/// The parts of a record that were asked for, on one line.
pub(super) struct Fields {
    columns: Vec<Column>,
    separator: Vec<u8>,
    line_separator: Vec<u8>,
    headers_separator: Vec<u8>,
    null: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Column {
    Timestamp,
    Partition,
    Offset,
    /// Something that Kafka's tool can be asked for, but never has.
    Absent(&'static str),
    Headers(Deserializer),
    Key(Deserializer),
    Value(Deserializer),
}

impl Formatter {
    pub(super) fn new(class: Option<&str>, settings: &Settings, era: Era) -> Result<Self> {
        let class = class.unwrap_or("DefaultMessageFormatter");
        // Kafka runs its JSON objects together, which suits a parser but not a reader.
        let json_end = if std::io::stdout().is_terminal() { "\n" } else { "" };
        let kind = match simple_name(class) {
            "DefaultMessageFormatter" | "LoggingMessageFormatter" => {
                return Ok(Self::Fields(Fields::new(settings)?.into()));
            }
            "NoOpMessageFormatter" => return Ok(Self::Silent),
            "TransactionLogMessageFormatter" => return Ok(Self::Transactions(json_end)),
            "OffsetsMessageFormatter" => Kind::Offset,
            "GroupMetadataMessageFormatter" => Kind::Group,
            _ => {
                return Err(misuse!(
                    "there is no formatter {class}; Kampa runs no Java, and has DefaultMessageFormatter, \
                     NoOpMessageFormatter, OffsetsMessageFormatter, GroupMetadataMessageFormatter and \
                     TransactionLogMessageFormatter (quote a name that has a $ in it)"
                ));
            }
        };
        // The old formatters were nested classes, whose package changed in 0.11.
        Ok(match class.split_once('$') {
            None => Self::Group(kind, Wording::Json, json_end),
            Some((outer, _)) if outer.contains(".group.") && era != Era::ZooKeeper => {
                Self::Group(kind, Wording::V2, "\n")
            }
            Some(_) => Self::Group(kind, Wording::V0, "\n"),
        })
    }

    /// Appends the record, or says why it cannot be shown.
    #[inline]
    pub(super) fn write(
        &self,
        partition: i32,
        batch: &BatchHeader,
        record: &Record<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        match self {
            Self::Fields(fields) => fields.write(partition, batch, record, out)?,
            Self::Silent => {}
            Self::Transactions(end) => {
                if let Some(found) = transaction_records::read(record)? {
                    out.extend([found.formatted().as_bytes(), end.as_bytes()].concat());
                }
            }
            Self::Group(kind, wording, end) => {
                if let Some(found) = GroupRecord::read(record)?.filter(|found| found.kind() == *kind) {
                    out.extend([found.show(*wording).as_bytes(), end.as_bytes()].concat());
                }
            }
        }
        Ok(())
    }
}

impl Fields {
    fn new(settings: &Settings) -> Result<Self> {
        let deserializer =
            |key| settings.parsed(key, Deserializer::CURE, Deserializer::of_class).map(Option::unwrap_or_default);
        let all = [
            ("print.timestamp", Column::Timestamp),
            ("print.partition", Column::Partition),
            ("print.offset", Column::Offset),
            ("print.delivery", Column::Absent("Delivery")),
            ("print.epoch", Column::Absent("Epoch")),
            ("print.headers", Column::Headers(deserializer("headers.deserializer")?)),
            ("print.key", Column::Key(deserializer("key.deserializer")?)),
            ("print.value", Column::Value(deserializer("value.deserializer")?)),
        ];
        settings.warn_of_slips(&[STYLE_KEYS, &all.map(|(key, _)| key)]);
        let mut columns = Vec::new();
        for (key, column) in all {
            if settings.flag(key)?.unwrap_or(matches!(column, Column::Value(_))) {
                columns.push(column);
            }
        }
        Ok(Self {
            columns,
            separator: settings.bytes_or("key.separator", "\t"),
            line_separator: settings.bytes_or("line.separator", "\n"),
            headers_separator: settings.bytes_or("headers.separator", ","),
            null: settings.bytes_or("null.literal", "null"),
        })
    }

    #[inline]
    fn write(&self, partition: i32, batch: &BatchHeader, record: &Record<'_>, out: &mut Vec<u8>) -> Result<(), String> {
        for (place, column) in (1..).zip(&self.columns) {
            // Writing to a vector cannot fail.
            match *column {
                Column::Timestamp => _ = write!(out, "{:?}:{}", batch.timestamp_type(), record.timestamp),
                Column::Partition => _ = write!(out, "Partition:{partition}"),
                Column::Offset => _ = write!(out, "Offset:{}", record.offset),
                Column::Absent(name) => _ = write!(out, "{name}:NOT_PRESENT"),
                Column::Headers(deserializer) => self.write_headers(deserializer, record.headers.clone(), out)?,
                Column::Key(deserializer) => self.write_field(deserializer, record.key, out)?,
                Column::Value(deserializer) => self.write_field(deserializer, record.value, out)?,
            }
            out.extend_from_slice(if place < self.columns.len() { &self.separator } else { &self.line_separator });
        }
        Ok(())
    }

    fn write_headers(&self, deserializer: Deserializer, headers: Headers<'_>, out: &mut Vec<u8>) -> Result<(), String> {
        if headers == Headers::default() {
            out.extend_from_slice(b"NO_HEADERS");
        }
        for (index, header) in headers.enumerate() {
            let header = header.map_err(|error| error.to_string())?;
            out.extend([if index > 0 { &self.headers_separator[..] } else { &[] }, header.key, b":"].concat());
            self.write_field(deserializer, header.value, out)?;
        }
        Ok(())
    }

    #[inline]
    fn write_field(&self, deserializer: Deserializer, field: Option<&[u8]>, out: &mut Vec<u8>) -> Result<(), String> {
        match field {
            Some(bytes) => deserializer.write(bytes, out),
            None => Deserializer::Raw.write(&self.null, out),
        }
    }
}
