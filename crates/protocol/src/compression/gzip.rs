//! Gzip, where several members may follow one another.

use std::io::{Read, Write};

use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::DecompressError;
use super::scratch::Output;

pub(super) fn compress(records: &[u8], level: Option<i32>) -> Vec<u8> {
    // Kafka spells "the default level" as -1.
    let level = level.and_then(|level| u32::try_from(level).ok());
    let level = level.map_or_else(flate2::Compression::default, |level| flate2::Compression::new(level.min(9)));
    let mut encoder = GzEncoder::new(Vec::with_capacity(records.len() / 2), level);
    encoder.write_all(records).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}

pub(super) fn decompress(body: &[u8], output: &mut Output) -> Result<(), DecompressError> {
    let mut decoder = MultiGzDecoder::new(body);
    loop {
        match decoder.read(output.room(Output::STEP)).map_err(DecompressError::damaged)? {
            0 => return Ok(()),
            written => output.advance(written)?,
        }
    }
}
