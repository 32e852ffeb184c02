//! Validating and reading batches in each codec, with `kafka-protocol`'s reader for comparison.

use std::hint::black_box;

use bytes::Bytes;
use criterion::{Criterion, Throughput};
use kafka_protocol::records::RecordBatchDecoder;
use kampa_protocol::Timestamp;
use kampa_protocol::batch::{Batch, BatchBuilder, Compression, Rules, Scratch, validate};

const NOW: Timestamp = Timestamp(1_800_000_000_000);

/// JSON events of about a hundred bytes, which compress as real ones do.
fn events(codec: Compression, count: u64) -> Bytes {
    let mut rng = fastrand::Rng::with_seed(count);
    let mut builder = BatchBuilder::new().compression(codec);
    for _ in 0..count {
        let (user, item, millis) = (rng.u32(..100_000).to_string(), rng.u32(..5000), rng.u32(..900));
        let value = format!(
            r#"{{"event":"page_view","user":{user},"path":"/catalog/items/{item}","status":200,"elapsed_ms":{millis}}}"#
        );
        builder.push(NOW, Some(user.as_bytes()), Some(value.as_bytes()), &[]);
    }
    builder.finish_to_bytes()
}

pub(super) fn race_all(criterion: &mut Criterion) {
    let (rules, mut scratch) = (Rules::new(NOW), Scratch::new());
    for (codec, count) in Compression::ALL.into_iter().flat_map(|codec| [(codec, 1), (codec, 1000)]) {
        let bytes = events(codec, count);
        let mut group = criterion.benchmark_group(format!("{codec}/{count} records"));
        group.throughput(Throughput::Elements(count));
        group.bench_function("validate", |bencher| {
            bencher.iter(|| validate(black_box(&bytes).clone(), &rules, &mut scratch).unwrap());
        });
        group.bench_function("read/kampa", |bencher| {
            bencher.iter(|| {
                let batch = Batch::parse(black_box(&bytes)).unwrap();
                batch.verify_checksum().unwrap();
                for record in batch.records(&mut scratch).unwrap() {
                    black_box(record.unwrap());
                }
            });
        });
        group.bench_function("read/kafka-protocol", |bencher| {
            bencher.iter(|| RecordBatchDecoder::decode(&mut black_box(&bytes).clone()).unwrap());
        });
    }
}
