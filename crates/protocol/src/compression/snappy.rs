//! Snappy, as one bare block (librdkafka) or as a run of sized blocks behind the xerial library's header (Java).

use nom::Parser;
use nom::multi::length_data;
use nom::number::complete::be_u32;
use snap::raw::{Decoder, Encoder, decompress_len, max_compress_len};

use super::DecompressError;
use super::scratch::Output;

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The framing's version and the oldest that can read it: both 1, and big-endian, which kafka-python insists on.
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const BLOCK_LEN: usize = 32 << 10;
/// The densest instruction copies 64 bytes and takes 3.
const RATIO_MAX: usize = 22;

pub(super) fn compress(records: &[u8], body: &mut Vec<u8>) {
    let mut encoder = Encoder::new();
    let mut block = vec![0; max_compress_len(records.len().min(BLOCK_LEN))];
    body.extend(XERIAL_MAGIC.iter().chain(&XERIAL_VERSIONS));
    for chunk in records.chunks(BLOCK_LEN) {
        let len = encoder.compress(chunk, &mut block).expect("the block has room for the worst case");
        body.extend_from_slice(&(len as u32).to_be_bytes());
        body.extend_from_slice(&block[..len]);
    }
}

pub(super) fn decompress(body: &[u8], output: &mut Output) -> Result<(), DecompressError> {
    let Some(framed) = body.strip_prefix(XERIAL_MAGIC) else { return decompress_block(body, output) };
    let cut_short = || DecompressError::damaged("the snappy stream is cut short");
    let mut blocks = framed.get(XERIAL_VERSIONS.len()..).ok_or_else(cut_short)?;
    while !blocks.is_empty() {
        let (rest, block) = length_data(be_u32::<_, ()>).parse_complete(blocks).map_err(|_| cut_short())?;
        decompress_block(block, output)?;
        blocks = rest;
    }
    Ok(())
}

fn decompress_block(block: &[u8], output: &mut Output) -> Result<(), DecompressError> {
    let claimed = decompress_len(block).map_err(DecompressError::damaged)?;
    if claimed / RATIO_MAX > block.len() {
        return Err(DecompressError::damaged("a snappy block claims more bytes than it can hold"));
    }
    output.fit(claimed)?;
    let written = Decoder::new().decompress(block, output.room(claimed)).map_err(DecompressError::damaged)?;
    output.advance(written)
}
