//! The files that hold no checksum of their own: indexes and checkpoints. Whatever they hold, a lookup is right or fails, and once
//! maintenance has run it is right.
//!
//! An input is a byte of flags, and then parts that each replace one file.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use bytes::Buf;
use kampa_protocol::batch::RecordBatch;
use kampa_protocol::{Offset, Timestamp};
use kampa_storage::{AbortedTransaction, Log, PartitionReader, TimedOffset};

use crate::directory::{self, Files, ID, NOW, path};
use crate::{Verdict, parts};

/// The catalog is gone, so that the checkpoints are all that says where the log starts.
const ADOPTED: u8 = 1;

struct Closed {
    files: Files,
    unchecked: Vec<PathBuf>,
    answers: Vec<Answer>,
}

static CLOSED: LazyLock<Closed> = LazyLock::new(|| {
    let (disk, dir) = directory::furnished();
    let answers = ask(&dir.log(ID).unwrap()).map(Option::unwrap).collect();
    dir.close().unwrap();
    let files = Files::of(&disk);
    let is_unchecked =
        |path: &&PathBuf| ["index", "checkpoint", "metadata"].iter().any(|it| path.to_str().unwrap().ends_with(it));
    Closed { unchecked: files.0.keys().filter(is_unchecked).cloned().collect(), files, answers }
});

#[derive(Debug, PartialEq)]
enum Answer {
    Batches(Vec<RecordBatch>),
    Time(Option<TimedOffset>),
    Aborted(Vec<AbortedTransaction>),
}

/// Every kind of lookup, all over the log. One that fails gives `None`.
fn ask(log: &Log) -> impl Iterator<Item = Option<Answer>> {
    let end = log.offsets().end;
    (0..end.0).step_by(2).map(Offset).flat_map(move |offset| {
        [
            directory::read(log, offset, 200).ok().map(Answer::Batches),
            log.offset_for_time(Timestamp(offset.0 * 7), end).ok().map(Answer::Time),
            log.offset_of_max_timestamp(offset).ok().map(Answer::Time),
            log.aborted(offset..offset + 3).ok().map(Answer::Aborted),
        ]
    })
}

pub(crate) fn run(mut input: &[u8]) -> Verdict {
    let (Closed { files, unchecked, answers }, flags) = (&*CLOSED, input.try_get_u8()?);
    let mut files = files.clone();
    for (file, contents) in parts::split(input) {
        files.0.insert(unchecked[usize::from(file) % unchecked.len()].clone(), contents.to_vec());
    }
    if flags & ADOPTED != 0 {
        files.0.remove(&path("kampa-catalog"));
    }
    let disk = files.to_disk();
    read_as_a_tool(&PartitionReader::open(Arc::new(disk.clone()), path("t-0"))?, answers);

    let dir = directory::open(&disk)?;
    if let Some(log) = dir.log(ID).filter(|log| flags & ADOPTED == 0 || log.offsets().start == Offset(0)) {
        for (found, right) in ask(&log).zip(answers) {
            assert!(found.as_ref().is_none_or(|found| found == right), "{found:?} instead of {right:?}");
        }
        dir.maintain(NOW).unwrap();
        assert_eq!(Vec::from_iter(ask(&log).flatten()), *answers, "after maintenance");
    }
    directory::exercise(&disk, dir)
}

fn read_as_a_tool(reader: &PartitionReader, answers: &[Answer]) {
    let _ = (reader.topic_id(), reader.epochs());
    for answer in answers {
        let Answer::Batches(batches) = answer else { continue };
        let header = batches[0].header;
        assert_eq!(reader.batches(header.last_offset()).next().unwrap().unwrap(), batches[0]);
        assert_eq!(reader.find_time(header.max_timestamp).unwrap(), Some(header));
    }
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let files = (0..).zip(&CLOSED.unchecked).map(|(file, path)| parts::join([(file, &CLOSED.files.0[path])]));
    files.flat_map(|part| [0, ADOPTED].map(|flags| [&[flags], &part[..]].concat())).collect()
}
