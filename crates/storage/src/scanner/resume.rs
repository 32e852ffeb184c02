//! Judging a batch by its neighbours, and finding the first sound one after damage.

use kampa_protocol::batch::BatchHeader;
use kampa_protocol::{LeaderEpoch, Offset};

use super::{READ_MIN, Scanner};
use crate::error::{Error, Result};

/// Every batch has this byte at this place, so few places need a closer look.
const MAGIC: (usize, u8) = (16, 2);

impl Scanner {
    /// The next batch's header, if the batch is whole, in its place, and has a leader epoch that is `expected`.
    pub(crate) fn peek_sound(&mut self, expected: impl Fn(&BatchHeader) -> bool) -> Result<Option<BatchHeader>> {
        let Some(header) = self.peek()? else { return Ok(None) };
        if !expected(&header) {
            return Err(self.damage("the batch has the wrong leader epoch"));
        }
        if self.is_at_odds_with_next(&header)? {
            return Err(self.damage("the batch's offsets are out of order"));
        }
        self.body(header).map(|_| Some(header))
    }

    /// Moves from a bad batch to the next sound one and returns its header, or else moves to the end.
    pub(crate) fn resume(&mut self, expected: impl Fn(&BatchHeader) -> bool) -> Result<Option<BatchHeader>> {
        let mut bad = self.header_at(self.position)?;
        if let Some(header) = bad
            && self.is_at_odds_with_next(&header)?
            && let Some(next) = self.header_at(self.position + header.size() as u64)?
            && !self.would_adjoin(&header, next.base_offset)
        {
            // Among the gaps that compaction leaves, either base offset may be the wrong one.
            self.position += header.size() as u64;
            bad = Some(next);
        }
        // A record may hold a copy of a batch, so the bad one is searched only if its length leads nowhere.
        let origin = self.position;
        if let Some(bad) = bad {
            self.position += bad.size() as u64;
            let found = self.try_sound(&expected)?;
            if found.is_some() || self.position == self.end {
                return Ok(found);
            }
        }
        self.position = origin + 1;
        while self.position + BatchHeader::LEN as u64 <= self.end {
            let bytes = &self.load((self.end - self.position).min(READ_MIN as u64) as usize)?[MAGIC.0..];
            let (found, len) = (bytes.iter().position(|&byte| byte == MAGIC.1), bytes.len());
            self.position += found.unwrap_or(len) as u64;
            if found.is_some() {
                if let Some(header) = self.header_at(self.position)?
                    && (self.floor..self.ceiling.min(self.floor + i64::from(i32::MAX))).contains(&header.base_offset)
                    && self.is_followed_up(&header)?
                    && let Some(header) = self.try_sound(&expected)?
                {
                    return Ok(Some(header));
                }
                self.position += 1;
            }
        }
        self.position = self.end;
        Ok(None)
    }

    /// The latest epoch that this batch can have, going by the next one's, unless that is below the `previous`.
    pub(crate) fn latest_epoch_of(
        &mut self,
        header: &BatchHeader,
        previous: Option<LeaderEpoch>,
    ) -> Result<LeaderEpoch> {
        let next = self.header_at(self.position + header.size() as u64)?;
        let next = next.and_then(|next| LeaderEpoch::from_wire(next.leader_epoch));
        Ok(next.filter(|_| next >= previous).unwrap_or(LeaderEpoch(i32::MAX)))
    }

    fn try_sound(&mut self, expected: impl Fn(&BatchHeader) -> bool) -> Result<Option<BatchHeader>> {
        match self.peek_sound(expected) {
            Ok(Some(header)) => Ok(Some(header)).inspect(|_| self.floor = header.base_offset),
            Ok(None) | Err(Error::Damaged { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the next batch belies this one's base offset. One that adjoins its predecessor needs no such witness.
    fn is_at_odds_with_next(&mut self, header: &BatchHeader) -> Result<bool> {
        if header.base_offset == self.floor {
            return Ok(false);
        }
        let next = self.header_at(self.position + header.size() as u64)?.map(|next| next.base_offset);
        Ok(next.filter(|&next| next > self.floor).is_some_and(|next| {
            next < header.next_offset() || (header.base_offset < self.floor && self.would_adjoin(header, next))
        }))
    }

    /// Whether a batch would end at `next`, if it began where its predecessor ends.
    fn would_adjoin(&self, header: &BatchHeader, next: Offset) -> bool {
        next == self.floor + (i64::from(header.last_offset_delta) + 1)
    }

    /// Whether the end or another header follows a batch, as neither does one that is a record's value.
    fn is_followed_up(&mut self, header: &BatchHeader) -> Result<bool> {
        let next = self.position + header.size() as u64;
        Ok(next == self.end || self.header_at(next)?.is_some())
    }

    fn header_at(&mut self, position: u64) -> Result<Option<BatchHeader>> {
        if position + BatchHeader::LEN as u64 > self.end {
            return Ok(None);
        }
        let origin = std::mem::replace(&mut self.position, position);
        let header = self.load(BatchHeader::LEN).map(|bytes| BatchHeader::parse(bytes).ok());
        self.position = origin;
        header
    }
}
