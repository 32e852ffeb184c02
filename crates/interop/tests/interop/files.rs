//! Each of Kampa and Kafka reads the partition folders that the other writes.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use kampa_harness::requests;
use kampa_interop::{Broker, Output, Release, Tool};
use kampa_protocol::batch::{BatchBuilder, Compression, RecordBatch};
use kampa_protocol::messages::metadata::MetadataRequest;
use kampa_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp, Uuid};
use kampa_storage::{EpochStart, OsDisk, PartitionReader, ProducerBatch, ReadOnlyLog};

const TOPIC: &str = "history";
const PRODUCERS: [ProducerId; 2] = [ProducerId(7000), ProducerId(7001)];

#[test]
fn kafka_verifies_kampas_segments() {
    let partition = Partition::written_by(Broker::start());
    let mut segments = dump(&partition.files("log"), &["--deep-iteration"]);
    // The tool expects every file to begin at offset 0, and says this of Kafka's own segments too.
    for path in partition.files("log") {
        let base: i64 = path.file_stem().unwrap().to_str().unwrap().parse().unwrap();
        let false_alarm = format!("Non-consecutive offsets in {}\n  -1 is followed by {base}\n", path.display());
        segments.stderr = segments.stderr.replace(&false_alarm, "");
    }
    assert_only(&segments, &["Dumping ", "Log starting offset: ", "baseOffset: ", "| offset: "]);
    let batches = starting_with("baseOffset: ", &segments);
    assert_eq!(batches.len(), partition.batches.len());
    for (line, RecordBatch { header, .. }) in batches.iter().zip(&partition.batches) {
        let start = format!("baseOffset: {} lastOffset: {} ", header.base_offset.0, header.last_offset().0);
        let end = format!("compresscodec: {} crc: {} isvalid: true", header.compression().name(), header.crc);
        assert!(line.starts_with(&start) && line.ends_with(&end), "{line} is not {header:?}");
    }
    assert_eq!(starting_with("| offset: ", &segments).len() as i64, partition.end().0);
}

#[test]
fn kafka_verifies_kampas_indexes() {
    let partition = Partition::written_by(Broker::start());
    let indexes = [partition.files("index"), partition.files("timeindex")].concat();
    let entries = dump(&indexes, &[]);
    assert_only(&entries, &["Dumping ", "offset: ", "timestamp: "]);
    for entry in ["offset: ", "timestamp: "] {
        assert!(starting_with(entry, &entries).len() > 5 * partition.files("log").len(), "too few: {entries:?}");
    }
    let sanity = dump(&partition.files("index"), &["--index-sanity-check"]);
    assert_eq!(sanity.stdout.matches("passed sanity check").count(), partition.files("log").len(), "{sanity:?}");

    // The tool's silence means something only if it would have spoken up. Flip the lowest bit of a first entry.
    let damaged = [("index", 3), ("timeindex", 7)].map(|(extension, position)| {
        let path = partition.files(extension).remove(0);
        let mut bytes = fs::read(&path).unwrap();
        bytes[position] ^= 1;
        fs::write(&path, bytes).unwrap();
        path
    });
    let complaints = dump(&damaged, &[]).stderr;
    assert!(complaints.contains("Mismatches in") && complaints.contains("Found timestamp mismatch"), "{complaints}");
}

#[test]
fn kafka_reads_kampas_producer_snapshots() {
    let partition = Partition::written_by(Broker::start());
    assert_only(&dump(&partition.files("snapshot"), &[]), &["Dumping ", "producerId: "]);

    let newest = dump(&[partition.folder.join(format!("{:020}.snapshot", partition.end().0))], &[]);
    let mut known = 0;
    for producer in PRODUCERS {
        // Kafka lists a producer's last batch, and Kampa its last five. Oldest first, since Kafka keeps the last entry.
        let entries = starting_with(&format!("producerId: {} producerEpoch: 0 ", producer.0), &newest);
        assert!(matches!(entries.len(), 1 | 5), "{newest:?}");
        for (entry, batch) in entries.iter().rev().zip(partition.latest_batches_of(producer)) {
            let end = format!(
                "lastSequence: {} lastOffset: {} offsetDelta: {} timestamp: {}",
                batch.last_sequence, batch.last_offset.0, batch.offset_delta, batch.timestamp.0
            );
            assert!(entry.ends_with(&end), "{entry} does not end with {end}");
        }
        known += entries.len();
    }
    assert_eq!(starting_with("producerId: ", &newest).len(), known);
}

#[test]
fn kampa_reads_kafkas_files() {
    let partition = Partition::written_by(Broker::start_kafka());
    let reader = PartitionReader::open(Arc::new(OsDisk), &partition.folder).unwrap();
    assert_eq!(reader.topic_id().unwrap(), Some(partition.topic_id));
    assert_eq!(reader.epochs().unwrap(), [EpochStart { epoch: LeaderEpoch(0), start: Offset(0) }]);
    assert_eq!(reader.segments().len(), partition.files("log").len());
    assert!(reader.batches(Offset(0)).map(Result::unwrap).eq(partition.batches.iter().cloned()));

    let headers = || partition.batches.iter().map(|batch| batch.header);
    for header in headers() {
        assert_eq!(reader.batches(header.last_offset()).next().unwrap().unwrap().header, header);
        let first_as_late = headers().find(|earlier| earlier.max_timestamp >= header.max_timestamp);
        assert_eq!(reader.find_time(header.max_timestamp).unwrap(), first_as_late);
    }

    let records = ReadOnlyLog::open(&partition.folder).unwrap().read(0).unwrap();
    assert!(records.map(|record| record.unwrap().offset() as i64).eq(0..partition.end().0));

    assert_eq!(reader.snapshots().last(), Some(&partition.end()));
    let mut producers = reader.producers(partition.end()).unwrap();
    producers.sort_by_key(|batch| batch.producer);
    assert_eq!(producers, PRODUCERS.map(|id| partition.latest_batches_of(id).next().unwrap()));
}

/// A partition of several segments, left by a clean stop.
struct Partition {
    folder: PathBuf,
    topic_id: Uuid,
    /// What the broker served just before it stopped.
    batches: Vec<RecordBatch>,
    _owner: Broker,
}

impl Partition {
    fn written_by(mut broker: Broker) -> Self {
        broker.create_topic(TOPIC, 1, &[("segment.bytes", "1048576"), ("retention.ms", "-1")]);
        let sent = workload();
        for batch in &sent {
            broker.produce(TOPIC, 0, batch);
        }
        let batches = broker.batches(TOPIC, 0);
        assert!(batches.iter().map(|batch| &batch.body).eq(sent.iter().map(|batch| &batch.body)));
        let topics = broker.client().call(12, &MetadataRequest { topics: None, ..Default::default() }).topics;
        let topic = topics.iter().find(|topic| topic.name.as_deref() == Some(TOPIC)).expect("the topic is listed");
        broker.stop();

        let folder = broker.data_dir().join(format!("{TOPIC}-0"));
        let partition = Self { folder, topic_id: topic.topic_id, batches, _owner: broker };
        assert!(partition.files("log").len() >= 4, "segments have rolled");
        partition
    }

    /// The files of one kind, oldest first.
    fn files(&self, extension: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).expect("the folder exists").flatten().map(|entry| entry.path());
        let mut files: Vec<_> =
            entries.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
        files.sort();
        files
    }

    fn end(&self) -> Offset {
        self.batches.last().expect("there are batches").header.next_offset()
    }

    /// A producer's batches, newest first.
    fn latest_batches_of(&self, producer: ProducerId) -> impl Iterator<Item = ProducerBatch> {
        let headers = self.batches.iter().rev().map(|batch| batch.header);
        headers.filter(move |header| header.producer() == Some(producer)).map(move |header| ProducerBatch {
            producer,
            epoch: header.producer_epoch,
            last_sequence: header.last_sequence(),
            last_offset: header.last_offset(),
            offset_delta: header.last_offset_delta,
            timestamp: header.max_timestamp,
            coordinator_epoch: -1,
            transaction_start: None,
        })
    }
}

/// Batches in every codec, with and without a producer id, whose times sometimes step back.
///
/// Most are small, and take Kampa's way through the journal. The few large ones go straight to their segment.
fn workload() -> Vec<RecordBatch> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut sequences = [0; PRODUCERS.len()];
    // Brokers forget a producer whose last batch looks a day old.
    #[expect(clippy::disallowed_methods, reason = "real brokers live in real time")]
    let now = std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH).expect("it is after 1970");
    let batch = |index: usize| {
        let (count, size) = if index % 41 == 20 { (40, 10_000) } else { (random.i32(2..6), random.usize(..1000)) };
        let values: Vec<Vec<u8>> = (0..count).map(|_| (0..size).map(|_| random.u8(..)).collect()).collect();
        let mut builder = BatchBuilder::new().compression(Compression::ALL[index % Compression::ALL.len()]);
        if let Some(sequence) = sequences.get_mut(index % 3) {
            builder = builder.producer(PRODUCERS[index % 3], 0, *sequence);
            *sequence += count;
        }
        let time = now.as_millis() as i64 + 10 * index as i64 - random.i64(0..30);
        requests::batch(builder, Timestamp(time), &values)
    };
    (0..360).map(batch).collect()
}

/// What `kafka-dump-log.sh` prints. It succeeds whatever it finds.
pub(crate) fn dump(files: &[PathBuf], options: &[&str]) -> Output {
    let list = files.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(",");
    Release::V4_4.start(Tool::DumpLog, ["--files", &list].iter().chain(options).copied(), "").finish()
}

pub(crate) fn starting_with<'a>(prefix: &str, dumped: &'a Output) -> Vec<&'a str> {
    dumped.stdout.lines().filter(|line| line.starts_with(prefix)).collect()
}

/// The tool has many ways to complain, so this takes any line that is not known to be good for one.
#[track_caller]
pub(crate) fn assert_only(dumped: &Output, prefixes: &[&str]) {
    let lines = dumped.stdout.lines().chain(dumped.stderr.lines());
    let complaints: Vec<_> = lines.filter(|line| !prefixes.iter().any(|prefix| line.starts_with(prefix))).collect();
    assert!(complaints.is_empty(), "{complaints:#?}");
}
