//! The catalog, the journal and the end of a segment, as a killed broker might have left them if checksums proved
//! nothing. The directory is refused, or opens in working order.

use std::sync::LazyLock;

use bytes::{Buf, BufMut};
use kampa_protocol::batch::BatchHeader;
use kampa_protocol::{LeaderEpoch, Offset};
use kampa_storage::disk::DIRECT_ALIGNMENT;
use kampa_storage::framed::{Format, FramedFile};
use kampa_storage::{LogConfig, SimDisk, check_directory};

use crate::directory::{self, Files, ID, NOW, ROOT, path};
use crate::{Verdict, parts};

/// A frame's body. If there are any, they replace the catalog.
const CATALOG_FRAME: u8 = 0;
/// A frame without its checksum and length. If there are any, they replace the journal.
const JOURNAL_FRAME: u8 = 1;
/// A batch to add to the last segment.
const BATCH: u8 = 2;
/// Bytes to add to the catalog, as they are.
const CATALOG_TAIL: u8 = 3;
const META_PROPERTIES: u8 = 4;

const CATALOG: &str = "kampa-catalog";
const JOURNALS: [&str; 2] = ["kampa-journal.0", "kampa-journal.1"];

struct Killed {
    files: Files,
    /// The catalog's format and frames.
    catalog: (Format, Vec<bytes::Bytes>),
    /// The file that a replay starts in, and what its checksums start from.
    journal: (&'static str, u32),
}

static KILLED: LazyLock<Killed> = LazyLock::new(|| {
    let (disk, dir) = directory::furnished();
    dir.close().unwrap();
    drop(dir);
    let dir = directory::open(&disk).unwrap();
    let (old, new) = (dir.log(ID).unwrap(), directory::create(&dir, 1, LogConfig::default()));
    old.append(directory::plain_batch(), LeaderEpoch(2), NOW).unwrap();
    dir.commit(NOW).unwrap();
    let mut after_gap = directory::plain_batch();
    (after_gap.header.base_offset, after_gap.header.leader_epoch) = (Offset(5), 0);
    new.append_replicated(after_gap.to_bytes(), LeaderEpoch(0), NOW).unwrap();
    dir.commit(NOW).unwrap();

    let files = Files::of(&disk);
    let any_version = Format { name: CATALOG, version: u16::MAX };
    let (file, frames) = FramedFile::read(&disk, path(CATALOG), any_version).unwrap().unwrap();
    let journal = JOURNALS.into_iter().max_by_key(|name| files.0[&path(name)].len()).unwrap();
    let seed = crc32c::crc32c(&dir.identity().directory_id.0.to_be_bytes());
    Killed { files, catalog: (Format { version: file.version(), ..any_version }, frames), journal: (journal, seed) }
});

pub(crate) fn run(input: &[u8]) -> Verdict {
    let Killed { files, catalog: (format, _), journal: (journal, seed) } = &*KILLED;
    let of = |wanted| parts::split(input).filter(move |part| part.0 == wanted).map(|part| part.1);
    let mut files = files.clone();

    if let Some(catalog) = framed(*format, of(CATALOG_FRAME)) {
        files.0.insert(path(CATALOG), catalog);
    }
    files.0.get_mut(&path(CATALOG)).unwrap().extend(of(CATALOG_TAIL).flatten());
    if of(JOURNAL_FRAME).next().is_some() {
        files.0.insert(path(journal), Vec::from_iter(of(JOURNAL_FRAME).map(|it| seal(*seed, it))).concat());
    }
    let mut first_log = files.0.range_mut(path("t-0")..path("t-1"));
    let (_, segment) = first_log.rfind(|(path, _)| path.extension().is_some_and(|it| it == "log")).unwrap();
    for batch in of(BATCH) {
        let (mut header, body) = (BatchHeader::parse(batch)?, &batch[BatchHeader::LEN..]);
        header.seal(body);
        segment.extend([&header.to_bytes()[..], body].concat());
    }
    files.0.extend(of(META_PROPERTIES).map(|text| (path("meta.properties"), text.to_vec())));

    let disk = files.to_disk();
    let _ = check_directory(&disk, ROOT.as_ref(), &mut drop);
    directory::exercise(&disk, directory::open(&disk)?)
}

/// A framed file with these bodies, if there are any.
pub(crate) fn framed<'a>(format: Format, bodies: impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
    let (disk, mut bodies) = (SimDisk::new(0), bodies.filter(|body| !body.is_empty()));
    let mut file = FramedFile::replace(&disk, "/file".into(), format, bodies.next()?).unwrap();
    bodies.for_each(|body| file.append(&disk, body).unwrap());
    kampa_storage::disk::read_file(&disk, "/file".as_ref()).unwrap()
}

/// Adds the checksum, the length and the padding to a journal frame's version and the rest.
fn seal(seed: u32, part: &[u8]) -> Vec<u8> {
    let (version, rest) = part.split_at(part.len().min(2));
    let mut frame = [&[0; 4], version, &(part.len() as u32 + 8).to_be_bytes(), rest].concat();
    let checksum = crc32c::crc32c_append(seed, &frame[4..]);
    (&mut frame[..]).put_u32(checksum);
    frame.resize(frame.len().next_multiple_of(DIRECT_ALIGNMENT), 0);
    frame
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let Killed { files, catalog: (_, frames), journal: (journal, seed) } = &*KILLED;
    let catalog = frames.iter().map(|frame| (CATALOG_FRAME, frame.to_vec()));
    let journal = files.0[&path(journal)].chunks(DIRECT_ALIGNMENT).map(|block| {
        let part = [&block[4..6], &block[10..(&block[6..]).get_u32() as usize]].concat();
        assert_eq!(seal(*seed, &part), block, "the journal's format has changed");
        (JOURNAL_FRAME, part)
    });
    let (_disk, dir) = directory::furnished();
    let mut next = directory::read_all(&dir.log(ID).unwrap()).unwrap().pop().unwrap();
    next.header.base_offset = next.header.next_offset();
    vec![
        parts::join(catalog.clone()),
        parts::join(journal.clone()),
        parts::join(catalog.chain(journal)),
        parts::join([(JOURNAL_FRAME, &[][..]), (BATCH, &next.to_bytes())]),
        parts::join([(CATALOG_TAIL, &[0; 16][..]), (META_PROPERTIES, &files.0[&path("meta.properties")])]),
    ]
}
