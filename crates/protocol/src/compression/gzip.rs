//! Gzip, where several members may follow one another.

use std::io::{Cursor, Read, Write};

use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::DecompressError;
use super::scratch::Output;

pub(super) fn compress(records: &[u8], level: Option<i32>, body: &mut Vec<u8>) {
    // Kafka spells "the default level" as -1.
    let level = level.and_then(|level| u32::try_from(level).ok());
    let level = level.map_or_else(flate2::Compression::default, |level| flate2::Compression::new(level.min(9)));
    body.reserve(records.len() / 2);
    let mut encoder = GzEncoder::new(body, level);
    encoder.write_all(records).and_then(|()| encoder.finish()).expect("writing to memory cannot fail");
}

/// A decoder that is made on first use and then kept, since setting one up costs more than a small batch.
///
/// To be kept it must own its input, so it reads a copy, which costs little beside inflating.
#[derive(Default)]
pub(super) struct Decompressor(Option<Box<GzDecoder<Cursor<Vec<u8>>>>>);

impl Decompressor {
    pub(super) fn decompress(&mut self, body: &[u8], output: &mut Output) -> Result<(), DecompressError> {
        let decoder = self.0.get_or_insert_with(|| Box::new(GzDecoder::new(Cursor::default())));
        let input = decoder.get_mut();
        body.clone_into(input.get_mut());
        input.set_position(0);
        loop {
            let input = std::mem::take(decoder.get_mut());
            decoder.reset(input);
            while let written @ 1.. = decoder.read(output.room(Output::STEP)).map_err(DecompressError::damaged)? {
                output.advance(written)?;
            }
            if decoder.get_ref().position() == body.len() as u64 {
                return Ok(());
            }
        }
    }

    pub(super) fn trim(&mut self, retained_max: usize) {
        self.0.take_if(|decoder| decoder.get_ref().get_ref().capacity() > retained_max);
    }
}
