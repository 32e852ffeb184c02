//! The records of Kampa's metadata log. They are not Kafka's, so they are shown for people and not for scripts.

use std::path::Path;

use kampa_quorum::{StoredChange, read_changes};
use kampa_storage::OsDisk;

use super::{Dump, DumpLog};
use crate::{Result, failure};

pub(super) fn dump(options: &DumpLog, path: &Path, dump: &mut Dump) -> Result {
    // Those that have been set aside have a suffix.
    if !path.file_stem().is_some_and(|name| name == "log" || name == "snapshot") {
        return Err(failure!("only Kampa's metadata is decoded; name kampa-metadata/log or kampa-metadata/snapshot"));
    }
    // This error names the file itself.
    let changes = read_changes(&OsDisk, path).inspect_err(|error| dump.faults.push(error.to_string()));
    for StoredChange { index, term, records } in changes.unwrap_or_default() {
        let place =
            if options.skip_record_metadata { String::new() } else { format!(" offset: {index} epoch: {term}") };
        records.iter().try_for_each(|record| dump.line(format_args!("|{place} payload: {record:?}")))?;
    }
    Ok(())
}
