//! The file in which a worker keeps the places of its sources: a JSON object, by connector name.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::Error;

pub(crate) struct OffsetStore {
    path: PathBuf,
    offsets: Map<String, Value>,
    /// On a file of its own, since the store's is replaced at each write.
    _lock: File,
}

impl OffsetStore {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::OffsetFile { path: path.into(), cause };
        let path = std::path::absolute(path).map_err(failed)?;
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        let lock = File::create(path.with_added_extension("lock")).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::OffsetFileInUse { path: path.clone() },
            TryLockError::Error(cause) => failed(cause),
        })?;
        let offsets = match fs::read(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(failed(error)),
            Ok(bytes) if !bytes.is_empty() => {
                serde_json::from_slice(&bytes).map_err(|_| Error::ForeignOffsetFile { path: path.clone() })?
            }
            _ => Map::new(),
        };
        Ok(Self { path, offsets, _lock: lock })
    }

    pub(crate) fn get(&self, connector: &str) -> Option<Value> {
        self.offsets.get(connector).cloned()
    }

    /// A crash leaves the old file or the new one. Falling back to the old only repeats records.
    pub(crate) fn put(&mut self, connector: String, offset: Value) -> Result<(), Error> {
        self.offsets.insert(connector, offset);
        let draft = self.path.with_added_extension("new");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(&self.offsets)?)?;
            file.sync_all()?;
            fs::rename(&draft, &self.path)
        };
        write().map_err(|cause| Error::OffsetFile { path: self.path.clone(), cause })
    }
}
