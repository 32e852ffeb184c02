//! `FileStreamSink`: each record's value, as a line of a file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::file_error;
use crate::{ClosedPipe, ConnectorError, Data, Sink, SinkRecord};

const BUFFER_BYTES: usize = 256 << 10;

/// Appends to a file, following its name through rotation and deletion, or writes to standard output.
pub struct FileSink {
    path: Option<PathBuf>,
    writer: BufWriter<File>,
    /// Whether nothing has been put since the last flush.
    is_between_runs: bool,
    /// Files that have lost the name since the last sync.
    retired: Vec<File>,
}

impl FileSink {
    /// Opens `path`, creating it if need be. With no path, lines go to standard output.
    pub fn open(path: Option<&Path>) -> Result<Self, ConnectorError> {
        let file = match path {
            Some(path) => open_at_a_line(path).map_err(|cause| file_error("open", path, &cause))?,
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        let writer = BufWriter::with_capacity(BUFFER_BYTES, file);
        Ok(Self { path: path.map(Into::into), writer, is_between_runs: true, retired: Vec::new() })
    }

    fn follow_name(&mut self) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let open = self.writer.get_ref().metadata()?;
        if !fs::metadata(path).is_ok_and(|named| (named.dev(), named.ino()) == (open.dev(), open.ino())) {
            tracing::info!("{path:?} has been rotated or deleted, so it is opened again");
            self.retired.push(std::mem::replace(self.writer.get_mut(), open_at_a_line(path)?));
        }
        Ok(())
    }

    fn named(&self, outcome: io::Result<()>) -> Result<(), ConnectorError> {
        outcome.map_err(|cause| match &self.path {
            Some(path) => file_error("write to", path, &cause),
            None if cause.kind() == io::ErrorKind::BrokenPipe => ClosedPipe.into(),
            None => format!("cannot write to standard output: {cause}").into(),
        })
    }
}

fn open_at_a_line(path: &Path) -> io::Result<File> {
    let mut file = File::options().create(true).read(true).append(true).open(path)?;
    // A crash can leave half a line, which would spoil the whole one that is about to be written again.
    if let Some(last) = file.metadata()?.len().checked_sub(1) {
        let mut byte = [0];
        file.read_exact_at(&mut byte, last)?;
        file.write_all(if byte == *b"\n" { b"" } else { b"\n" })?;
    }
    Ok(file)
}

impl Sink for FileSink {
    fn put(&mut self, record: SinkRecord<'_>) -> Result<(), ConnectorError> {
        if std::mem::take(&mut self.is_between_runs) {
            let followed = self.follow_name();
            self.named(followed)?;
        }
        let written = match &record.value {
            Data::Null => self.writer.write_all(b"null"),
            Data::Text(bytes) | Data::Bytes(bytes) => self.writer.write_all(bytes),
            Data::Structured { schema, payload } => self.writer.write_all(as_in_java(schema, payload).as_bytes()),
        };
        let ended = written.and_then(|()| self.writer.write_all(b"\n"));
        self.named(ended)
    }

    fn flush(&mut self) -> Result<(), ConnectorError> {
        let flushed = self.writer.flush();
        self.is_between_runs = flushed.is_ok();
        self.named(flushed)
    }

    fn sync(&mut self) -> Result<(), ConnectorError> {
        // A terminal or a pipe has nothing to sync, and refuses to.
        let sync = |file: &File| if file.metadata()?.is_file() { file.sync_data() } else { Ok(()) };
        let retired = std::mem::take(&mut self.retired);
        self.named(retired.iter().chain([self.writer.get_ref()]).try_for_each(sync))
    }
}

/// What Kafka's sink prints: `Struct{a=1,b=x}`, `{a=1, b=x}` or `[1, 2]`.
fn as_in_java(schema: &Value, payload: &Value) -> String {
    fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
        parts.collect::<Vec<_>>().join(separator)
    }
    match payload {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", joined(items.iter().map(|item| as_in_java(&schema["items"], item)), ", "))
        }
        Value::Object(values) if schema["type"] == "struct" => {
            let fields = schema["fields"].as_array().into_iter().flatten().filter_map(|field| {
                let name = field["field"].as_str()?;
                Some(format!("{name}={}", as_in_java(field, values.get(name).filter(|value| !value.is_null())?)))
            });
            format!("Struct{{{}}}", joined(fields, ","))
        }
        Value::Object(values) => {
            let entries = values.iter().map(|(key, value)| format!("{key}={}", as_in_java(&schema["values"], value)));
            format!("{{{}}}", joined(entries, ", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lines_go_to_the_file_that_has_the_name() {
        let folder = tempfile::tempdir().unwrap();
        let (path, rotated) = (folder.path().join("out"), folder.path().join("out.1"));
        let (mut sink, partition) = (FileSink::open(Some(&path)).unwrap(), kampa_client::TopicPartition::new("t", 0));
        let mut write = |line: &str| {
            let value = Data::Text(line.as_bytes().into());
            sink.put(SinkRecord { partition: &partition, offset: Default::default(), key: Data::Null, value }).unwrap();
            sink.flush().and_then(|()| sink.sync()).unwrap();
            fs::read_to_string(&path).unwrap()
        };
        assert_eq!(write("a"), "a\n");
        fs::rename(&path, &rotated).unwrap();
        assert_eq!(write("b"), "b\n");
        fs::remove_file(&path).unwrap();
        assert_eq!(write("c"), "c\n");
    }

    #[test]
    fn structures_are_printed_as_in_java() {
        let payload = json!({"a": [1, 2], "b": "x", "c": null});
        let schema = json!({"type": "struct", "fields": [{"field": "b"}, {"field": "a"}, {"field": "c"}]});
        assert_eq!(as_in_java(&schema, &payload), "Struct{b=x,a=[1, 2]}");
        assert_eq!(as_in_java(&Value::Null, &payload), "{a=[1, 2], b=x, c=null}");
    }
}
