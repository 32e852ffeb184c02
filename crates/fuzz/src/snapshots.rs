//! Saved state: a log's producer snapshot, and the metadata's snapshot and log.
//!
//! An input is a list of parts, of which the first says what they all are.

use std::sync::LazyLock;

use bytes::BufMut;
use kampa_metadata::{ClusterImage, Draft, Layout, NewTopic, Record, Registration};
use kampa_protocol::codec::Format as Encoding;
use kampa_protocol::{BrokerId, Encoder, LeaderEpoch, Uuid};
use kampa_storage::framed::Format;
use kampa_storage::parse_snapshot;

use crate::directory::{self, Files, ID, NOW, path};
use crate::properties::DEFAULTS;
use crate::{Verdict, journal, parts};

/// A producer snapshot, after its checksum.
const PRODUCERS: u8 = 0;
const METADATA_SNAPSHOT: u8 = 1;
const METADATA_LOG: u8 = 2;
/// The records of one change, as a broker gets them from the controller.
const METADATA_RECORDS: u8 = 3;

const METADATA_FORMAT: Format = Format { name: "kampa-metadata", version: 1 };
const CHECKSUMMED_FROM: usize = 6;

static CLOSED: LazyLock<Files> = LazyLock::new(|| {
    let (disk, dir) = directory::furnished();
    dir.close().unwrap();
    Files::of(&disk)
});

pub(crate) fn run(input: &[u8]) -> Verdict {
    let (kind, first) = parts::split(input).next().ok_or("no parts")?;
    let name = match kind {
        PRODUCERS => return restore_producers(first),
        METADATA_SNAPSHOT => path("snapshot"),
        METADATA_LOG => path("log"),
        _ => return replay(&Record::decode_all(first.to_vec().into())?),
    };
    let file = journal::framed(METADATA_FORMAT, parts::split(input).map(|part| part.1)).ok_or("no frames")?;
    let changes = kampa_quorum::read_changes(&Files([(name.clone(), file)].into()).to_disk(), &name)?;
    assert!(changes.is_sorted_by(|earlier, later| earlier.index < later.index));
    replay(&Vec::from_iter(changes.into_iter().flat_map(|change| change.records)))
}

fn snapshots(files: &mut Files) -> impl Iterator<Item = &mut Vec<u8>> {
    files.0.iter_mut().filter(|(path, _)| path.extension().is_some_and(|it| it == "snapshot")).map(|file| file.1)
}

/// A snapshot never keeps its log from opening, nor changes its records.
fn restore_producers(entries: &[u8]) -> Verdict {
    let snapshot = [&1_i16.to_be_bytes()[..], &crc32c::crc32c(entries).to_be_bytes(), entries].concat();
    parse_snapshot(&snapshot).ok_or("the count is wrong")?;
    let mut files = CLOSED.clone();
    snapshots(&mut files).for_each(|file| file.clone_from(&snapshot));

    let disk = files.to_disk();
    let dir = directory::open(&disk).unwrap();
    let log = dir.log(ID).unwrap();
    let offsets = log.offsets();
    assert!(offsets.first_undecided.is_none_or(|first| first < offsets.end), "{offsets:?}");
    // Each is a retry or comes out of order, unless the snapshot says otherwise.
    for batch in directory::read_all(&log).unwrap() {
        if let Ok(appended) = log.append(batch, LeaderEpoch(1), NOW) {
            assert!(appended.base_offset < appended.end && appended.end <= log.offsets().end, "{appended:?}");
        }
    }
    directory::exercise(&disk, dir).unwrap();
    Ok(())
}

/// Records survive being stored, and so does the image that they make.
fn replay(records: &[Record]) -> Verdict {
    let image_of = |records: &[Record]| {
        let (stored, mut image) = (Record::decode_all(Record::encode_all(records)).unwrap(), ClusterImage::default());
        assert_eq!(stored, records);
        image.replay(1, &stored);
        image
    };
    let image = image_of(records);
    let config = image.config(&DEFAULTS, image.brokers().next().map(|broker| broker.id));
    for topic in image.topics() {
        let config = config.topic(&topic.configs, topic.replication_factor());
        assert!(topic.partitions.iter().all(|partition| partition.min_isr(&config) <= partition.replicas.len()));
    }
    // The first snapshot drops what no controller would write, such as a second topic of one name.
    let snapshot = image_of(&image.to_records()).to_records();
    assert_eq!(image_of(&snapshot).to_records(), snapshot);
    Ok(())
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut image = ClusterImage::default();
    let mut draft = Draft::new(&image, &DEFAULTS);
    draft.register_broker(BrokerId(1), Registration::default(), |_| true).unwrap();
    let (layout, configs) = (Layout::Spread { partitions: 2, replicas: 1 }, [("retention.ms".into(), "1".into())]);
    draft.create_topic(NewTopic { name: "a.b".into(), id: Uuid(7), layout, configs: configs.into() }).unwrap();
    image.replay(1, &draft.into_records());
    let records = Record::encode_all(&image.to_records());

    // As declared in the quorum's `stored.rs`. Each struct ends with a count of tags, and -1 is a null one.
    let mut sized = Encoder::new();
    sized.field(&records, Encoding { version: 0, flexible: true }, false);
    let voter = [&[0; 20][..], &[0]].concat();
    let log_id = [&[1][..], &[0; 8], &voter, &1_i64.to_be_bytes(), &[0]].concat();
    let members = [&[2, 2][..], &voter, &[0, 2], &voter, &[0]].concat();
    let snapshot = [&log_id[..], &log_id, &members, sized.bytes(), &[0]].concat();
    let event = |kind: u8, records: &[u8], members: &[u8]| {
        let mut event = [&[kind][..], &log_id, &[1], &voter].concat();
        event.put_bytes(0, 9);
        (METADATA_LOG, [&event, records, members, &[0]].concat())
    };
    let events = (0..6).map(|kind| event(kind, sized.bytes(), &[0xff]));

    let mut seeds = vec![
        parts::join([(METADATA_RECORDS, &records)]),
        parts::join([(METADATA_SNAPSHOT, snapshot)]),
        parts::join([event(2, &[0], &[&[1], &members[..]].concat())]),
        parts::join(events),
    ];
    seeds.extend(snapshots(&mut CLOSED.clone()).map(|file| parts::join([(PRODUCERS, &file[CHECKSUMMED_FROM..])])));
    seeds
}
