//! What a codec's feature changes. These pass with any set of features.

use kampa_protocol::Timestamp;
use kampa_protocol::batch::{BatchBuilder, BatchError, Compression, DecompressError, Scratch};

#[test]
fn a_codec_is_used_if_it_is_enabled_and_named_if_it_is_not() {
    for codec in Compression::ALL {
        let mut builder = BatchBuilder::new().compression(codec);
        builder.push(Timestamp(0), None, Some(b"open"), &[]);
        let (mut batch, mut scratch) = (builder.finish(), Scratch::new());
        assert_eq!(batch.header.compression(), if codec.is_enabled() { codec } else { Compression::None });
        assert_eq!(batch.as_batch().records(&mut scratch).unwrap().next().unwrap().unwrap().value, Some(&b"open"[..]));

        batch.header.attributes = batch.header.attributes.with_compression(codec);
        let refusal = (!codec.is_enabled()).then_some(BatchError::Decompress(DecompressError::Disabled { codec }));
        assert_eq!(batch.as_batch().records(&mut scratch).err(), refusal);
    }
}
