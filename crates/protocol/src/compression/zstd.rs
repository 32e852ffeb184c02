//! Zstandard. Its contexts are made on first use and then kept, since setting one up costs more than a small batch.

use std::io::Cursor;

use zstd::zstd_safe::{self, CCtx, DCtx, InBuffer, OutBuffer, ResetDirective};

use super::DecompressError;
use super::scratch::Output;

#[derive(Default)]
pub(super) struct Compressor(Option<CCtx<'static>>);

impl Compressor {
    pub(super) fn compress(&mut self, records: &[u8], level: Option<i32>, body: &mut Vec<u8>) {
        body.reserve(zstd_safe::compress_bound(records.len()));
        let mut room = Cursor::new(&mut *body);
        room.set_position(room.get_ref().len() as u64);
        let context = self.0.get_or_insert_with(CCtx::create);
        let level = level.unwrap_or(zstd::DEFAULT_COMPRESSION_LEVEL);
        context.compress(&mut room, records, level).expect("the body has room for the worst case");
        body.shrink_to_fit();
    }

    pub(super) fn trim(&mut self, retained_max: usize) {
        self.0.take_if(|context| context.sizeof() > retained_max);
    }
}

#[derive(Default)]
pub(super) struct Decompressor(Option<DCtx<'static>>);

impl Decompressor {
    /// Decompresses as a stream, because Java's frames do not say how large their content is.
    pub(super) fn decompress(&mut self, body: &[u8], output: &mut Output) -> Result<(), DecompressError> {
        let damaged = |code| DecompressError::damaged(zstd_safe::get_error_name(code));
        let context = self.0.get_or_insert_with(DCtx::create);
        // The last batch may have failed in the middle of a frame.
        context.reset(ResetDirective::SessionOnly).map_err(damaged)?;
        let mut input = InBuffer::around(body);
        loop {
            let mut room = OutBuffer::around(output.room(Output::STEP));
            let frame_ended = context.decompress_stream(&mut room, &mut input).map_err(damaged)? == 0;
            let (written, room_left) = (room.pos(), room.pos() < room.capacity());
            output.advance(written)?;
            if input.pos() == body.len() {
                if frame_ended {
                    return Ok(());
                }
                if room_left {
                    return Err(DecompressError::damaged("the zstd frame is cut short"));
                }
            }
        }
    }

    pub(super) fn trim(&mut self, retained_max: usize) {
        self.0.take_if(|context| context.sizeof() > retained_max);
    }
}
