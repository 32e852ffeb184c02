//! `kafka-dump-log`.

mod indexes;
mod metadata;
mod segment;
mod snapshot;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use kampa_protocol::Offset;

use super::simple_name;
use crate::{BlockingTool, Call, Error, Result, failure, warn};

/// Show what a partition's files hold, and check them
#[derive(clap::Args)]
pub(crate) struct DumpLog {
    /// Files that end in .log, .index, .timeindex, .txnindex or .snapshot, with commas between them
    #[arg(long, required = true, value_delimiter = ',')]
    files: Vec<PathBuf>,
    /// Show each record, and not only each batch
    #[arg(long)]
    deep_iteration: bool,
    /// Show keys and values too
    #[arg(long)]
    print_data_log: bool,
    /// Show them as the records of __consumer_offsets
    #[arg(long, group = "decoder")]
    offsets_decoder: bool,
    /// Show them as the records of __transaction_state
    #[arg(long, group = "decoder")]
    transaction_log_decoder: bool,
    /// Show the records of the files log and snapshot, in a controller's folder kampa-metadata
    #[arg(long, group = "decoder")]
    cluster_metadata_decoder: bool,
    /// Leave out each record's offset, time, sizes and headers
    #[arg(long)]
    skip_record_metadata: bool,
    /// Show only the batches within this much of each segment
    #[arg(long, value_name = "BYTES")]
    max_bytes: Option<u64>,
    /// Check each index against its segment, without showing it
    #[arg(long)]
    verify_index_only: bool,
    /// Check only that each index is whole and in order
    #[arg(long)]
    index_sanity_check: bool,
    #[arg(long, hide = true, alias = "key-decoder-class", value_parser = string_decoder)]
    value_decoder_class: Vec<()>,
    #[arg(long, hide = true)]
    max_message_size: Option<u64>,
}

fn string_decoder(class: &str) -> Result<(), &'static str> {
    (simple_name(class) == "StringDecoder").then_some(()).ok_or("Kampa runs no Java, and has only StringDecoder")
}

/// Standard output, buffered, and what has been found wrong so far.
struct Dump {
    out: BufWriter<io::StdoutLock<'static>>,
    faults: Vec<String>,
}

impl Dump {
    fn line(&mut self, text: impl std::fmt::Display) -> Result {
        writeln!(self.out, "{text}").map_err(Error::output)
    }
}

impl BlockingTool for DumpLog {
    fn run(self, _: &Call) -> Result {
        let mut dump = Dump { out: BufWriter::new(io::stdout().lock()), faults: Vec::new() };
        for path in &self.files {
            dump.line(format_args!("Dumping {}", path.display()))?;
            match self.dump(path, &mut dump) {
                Err(Error::Failed(cause)) => dump.faults.push(format!("cannot read {path:?}: {cause}")),
                outcome => outcome?,
            }
        }
        dump.out.flush().map_err(Error::output)?;
        if dump.faults.is_empty() { Ok(()) } else { Err(failure!("{}", dump.faults.join("\n"))) }
    }
}

impl DumpLog {
    fn shows_data(&self) -> bool {
        self.print_data_log || self.offsets_decoder || self.transaction_log_decoder
    }

    fn dump(&self, path: &Path, dump: &mut Dump) -> Result {
        match path.extension().and_then(|extension| extension.to_str()) {
            _ if self.cluster_metadata_decoder => metadata::dump(self, path, dump),
            Some("log") => segment::dump(self, path, dump),
            Some("index") => indexes::dump_offsets(self, path, dump),
            Some("timeindex") => indexes::dump_times(self, path, dump),
            Some("txnindex") => indexes::dump_aborts(path, dump),
            Some("snapshot") => snapshot::dump(path, dump),
            _ => {
                warn!("Ignoring unknown file {}", path.display());
                Ok(())
            }
        }
    }
}

fn base_offset(path: &Path) -> Result<Offset> {
    let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok()).and_then(Offset::from_wire);
    number.ok_or_else(|| failure!("a segment is named for its first offset, as 00000000000000000000.log is"))
}

/// A number that is negative for none, as Java prints an `OptionalLong`.
fn optional(number: i64) -> String {
    if number < 0 { "OptionalLong.empty".into() } else { format!("OptionalLong[{number}]") }
}
