//! The LZ4 frame format.
//!
//! The frame is read here and only its blocks by `lz4_flex`, whose own reader would allocate two blocks' worth of
//! buffers for every batch and copy through them. As in Kafka, blocks must be independent: Java's consumer cannot
//! read linked ones, so storing them would stall it.

use std::io::Write;

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use nom::bytes::complete::{tag, take};
use nom::combinator::{cond, consumed};
use nom::number::complete::{le_u32, le_u64, u8};
use nom::{IResult, Parser};
use twox_hash::XxHash32;

use super::DecompressError;
use super::scratch::Output;

const MAGIC: &[u8] = &0x184d_2204_u32.to_le_bytes();

const VERSION_1: u8 = 0b0100_0000;
const INDEPENDENT_BLOCKS: u8 = 0b0010_0000;
const BLOCK_CHECKSUMS: u8 = 0b0001_0000;
const CONTENT_SIZE: u8 = 0b0000_1000;
const CONTENT_CHECKSUM: u8 = 0b0000_0100;

/// Set in a block's length if the block is not compressed.
const STORED: u32 = 1 << 31;
/// Each further byte of a match's length adds at most this much to it.
const RATIO_MAX: usize = 255;

pub(super) fn compress(records: &[u8], body: &mut Vec<u8>) {
    body.reserve(records.len() / 2);
    let info = FrameInfo::new().block_size(BlockSize::Max64KB).block_mode(BlockMode::Independent);
    let mut encoder = FrameEncoder::with_frame_info(info, body);
    encoder.write_all(records).and_then(|()| Ok(encoder.finish()?)).expect("writing to memory cannot fail");
}

pub(super) fn decompress(body: &[u8], output: &mut Output) -> Result<(), DecompressError> {
    let (mut input, Descriptor { flags, block_len_max, content_size }) = Descriptor::parse(body)?;
    loop {
        let (rest, block) = block(input, flags).map_err(cut_short)?;
        input = rest;
        let Some(Block { data, stored, checksum }) = block else { break };
        verify(data, checksum)?;
        if data.len() > block_len_max {
            return Err(DecompressError::damaged("an LZ4 block is longer than its frame allows"));
        }
        let written = if stored {
            output.room(data.len())[..data.len()].copy_from_slice(data);
            data.len()
        } else {
            let len_max = block_len_max.min(data.len() * RATIO_MAX);
            let room = &mut output.room(len_max)[..len_max];
            lz4_flex::block::decompress_into(data, room).map_err(DecompressError::damaged)?
        };
        output.advance(written)?;
    }
    let (rest, checksum) = cond(flags & CONTENT_CHECKSUM != 0, le_u32).parse_complete(input).map_err(cut_short)?;
    // librdkafka could never read past either of these.
    if !rest.is_empty() || content_size.is_some_and(|size| size != output.filled().len() as u64) {
        return Err(DecompressError::damaged("the LZ4 frame is not of the size that it and its batch declare"));
    }
    verify(output.filled(), checksum)
}

struct Descriptor {
    flags: u8,
    block_len_max: usize,
    content_size: Option<u64>,
}

impl Descriptor {
    fn parse(body: &[u8]) -> Result<(&[u8], Self), DecompressError> {
        let fields = |input| {
            let (input, (flags, sizing)) = (u8, u8).parse_complete(input)?;
            let (input, content_size) = cond(flags & CONTENT_SIZE != 0, le_u64).parse_complete(input)?;
            Ok((input, (flags, sizing, content_size)))
        };
        let (input, (_, (covered, (flags, sizing, content_size)), checksum)) = (tag(MAGIC), consumed(fields), u8)
            .parse_complete(body)
            .map_err(|_: nom::Err<()>| DecompressError::damaged("they do not start with an LZ4 frame header"))?;

        if checksum != XxHash32::oneshot(0, covered).to_le_bytes()[1] {
            return Err(DecompressError::damaged("the LZ4 frame header fails its checksum"));
        }
        if flags & !(BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM) != VERSION_1 | INDEPENDENT_BLOCKS {
            return Err(DecompressError::damaged("Kafka's LZ4 frames have independent blocks and no dictionary"));
        }
        let block_len_max = match sizing {
            0x40 => 64 << 10,
            0x50 => 256 << 10,
            0x60 => 1 << 20,
            0x70 => 4 << 20,
            _ => return Err(DecompressError::damaged("the LZ4 frame has an unknown block size")),
        };
        Ok((input, Self { flags, block_len_max, content_size }))
    }
}

struct Block<'a> {
    data: &'a [u8],
    stored: bool,
    checksum: Option<u32>,
}

/// The next block, or `None` at the frame's end mark.
fn block(input: &[u8], flags: u8) -> IResult<&[u8], Option<Block<'_>>, ()> {
    let (input, word) = le_u32(input)?;
    let (len, stored) = (word & !STORED, word & STORED != 0);
    let contents = (take(len), cond(flags & BLOCK_CHECKSUMS != 0, le_u32));
    cond(len > 0, contents.map(|(data, checksum)| Block { data, stored, checksum })).parse_complete(input)
}

fn verify(data: &[u8], checksum: Option<u32>) -> Result<(), DecompressError> {
    if checksum.is_some_and(|checksum| checksum != XxHash32::oneshot(0, data)) {
        return Err(DecompressError::damaged("the LZ4 frame fails a checksum"));
    }
    Ok(())
}

fn cut_short(_: nom::Err<()>) -> DecompressError {
    DecompressError::damaged("the LZ4 frame is cut short")
}
