//! Files that change behind a node's back. Every batch keeps a good copy somewhere.

use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use kampa_protocol::batch::{BatchHeader, batches};
use kampa_protocol::{Offset, PartitionId};
use kampa_storage::Disk;
use kampa_storage::disk::{DIRECT_ALIGNMENT, Harm};

use crate::driver::{Driver, PATIENCE};
use crate::referee::caches_writes;
use crate::{Breach, Event, Failure, clients};

const SECTOR: u64 = 512;

/// A batch begins with its base offset, length and leader epoch, which its checksum does not cover.
const BASE_OFFSET_LEN: u64 = 8;
const UNCHECKED_LEN: u64 = 16;

/// How many of a journal's latest frames may be damaged. Earlier ones are seldom replayed.
const RECENT_FRAMES: u64 = 12;

/// A file with bad bytes that its node may not have found yet.
pub(crate) struct Wound {
    machine: usize,
    /// Its folder and its name, which stay the same on another drive.
    name: PathBuf,
    /// Its contents, up to the last bad byte.
    beginning: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Segment,
    /// What can be made again from the records.
    Derived,
    Journal,
    Catalog,
    Metadata,
}

/// A committed batch in a segment.
struct Stored {
    bytes: Range<u64>,
    offsets: Range<Offset>,
}

impl Driver {
    pub(super) fn damage(&mut self, victim: usize) -> Result<(), Failure> {
        use Kind::*;
        let is_broker = self.ledger.topology.brokers().contains(&(victim as i32 + 1));
        let kinds = [Segment, Segment, Segment, Derived, Derived, Journal, Catalog, Metadata];
        let kind = if is_broker { kinds[self.rng.usize(..kinds.len())] } else { Metadata };
        if !self.is_fit(victim) || (kind == Metadata && !self.votes(victim)) {
            return Ok(());
        }
        match self.rng.u8(..4) {
            0 if kind != Journal => self.harm(victim, kind, true),
            1 if kind == Segment => return self.harm_every_replica(),
            _ if kind == Metadata => {
                // A log that is cut between two frames is as good as rolled back.
                return self.deceive_voter(victim, |driver| {
                    driver.crash_and_settle(victim);
                    driver.harm(victim, kind, false);
                });
            }
            _ => {
                self.stop_somehow(victim, kind != Journal)?;
                self.harm(victim, kind, false);
            }
        }
        Ok(())
    }

    /// Whether no damage is left, be it known to its node or not.
    pub(super) fn has_healed(&mut self) -> bool {
        let open = Vec::from_iter(self.wounds.iter().map(|wound| self.is_open(wound)));
        let mut open = open.into_iter();
        self.wounds.retain(|_| open.next() == Some(true));
        let has_ever_been_harmed = self.ledger.tally()[Event::SegmentHarmed] > 0;
        let is_sound = |machine| self.process(machine).is_serving() && !self.process(machine).has_damage();
        self.wounds.is_empty() && (!has_ever_been_harmed || (0..self.machines.len()).all(is_sound))
    }

    /// A scrub must find whatever no reader has come across.
    pub(crate) fn expect_wounds_to_heal(&mut self) -> Result<(), Failure> {
        let deadline = self.sim.elapsed() + PATIENCE;
        while !self.has_healed() {
            if self.sim.elapsed() > deadline {
                let left = Vec::from_iter(self.wounds.iter().map(|it| (&self.machines[it.machine].name, &it.name)));
                return Err(self.ledger.failure(Breach::RecordDamaged, format!("damage is left, in {left:?}")));
            }
            self.run_for(PATIENCE / 100)?;
        }
        Ok(())
    }

    fn is_open(&self, wound: &Wound) -> bool {
        let drives = &self.process(wound.machine).drives;
        let mut namesakes = drives.files().filter(|(path, _)| path.ends_with(&wound.name));
        namesakes.any(|(path, _)| self.contents(wound.machine, &path).starts_with(&wound.beginning))
    }

    fn is_fit(&self, machine: usize) -> bool {
        self.process(machine).is_serving() && !self.process(machine).has_faulty_drive()
    }

    fn stop_somehow(&mut self, victim: usize, may_be_clean: bool) -> Result<(), Failure> {
        if may_be_clean && self.rng.bool() {
            self.stop_cleanly(victim)?;
        }
        self.crash_and_settle(victim);
        Ok(())
    }

    /// Kills the victim, and lets its page cache reach the device before the power goes.
    fn crash_and_settle(&mut self, victim: usize) {
        self.kill(victim);
        for drive in self.process(victim).drives.iter() {
            let files = Vec::from_iter(drive.files().into_iter().map(|(path, _)| path));
            drive.sync_many(&files, &[]).expect("a new process has met no fault");
        }
        self.cut_power(victim);
    }

    fn harm(&mut self, victim: usize, kind: Kind, is_running: bool) {
        let mut files = self.files_of(victim, kind);
        self.rng.shuffle(&mut files);
        let mut rng = self.rng.fork();
        let choose = |path: PathBuf| Some((self.choose_harm(victim, kind, &path, is_running, &mut rng)?, path));
        let Some((harm, path)) = files.into_iter().find_map(choose) else { return };
        self.ledger.add(Event::RunningNodeHarmed, is_running.into());
        if let Some(id) = self.partition_of(&path).filter(|_| is_running && kind == Kind::Segment) {
            self.ledger.rotting.borrow_mut().insert(id);
            let (host, first) = (self.new_host(), self.committed_in(victim, &path)[0].offsets.start.0);
            self.sim.client(host, clients::sample(self.ledger.clone(), victim as i32 + 1, id, first, rng));
        }
        self.inflict(victim, kind, &path, harm);
    }

    /// Flips a bit in each replica of one partition, but never twice in one batch.
    fn harm_every_replica(&mut self) -> Result<(), Failure> {
        let brokers = 0..self.ledger.topology.brokers().count();
        let chosen = self.rng.choice(self.files_of(0, Kind::Segment)).and_then(|path| self.partition_of(&path));
        let mut taken: Vec<Range<Offset>> = Vec::new();
        for victim in brokers {
            if !self.is_fit(victim) {
                continue;
            }
            self.stop_somehow(victim, true)?;
            let segments =
                self.files_of(victim, Kind::Segment).into_iter().filter(|it| self.partition_of(it) == chosen);
            let stored = segments
                .flat_map(|path| self.committed_in(victim, &path).into_iter().map(move |it| (it, path.clone())));
            let is_free =
                |it: &Stored| taken.iter().all(|other| other.end <= it.offsets.start || it.offsets.end <= other.start);
            let free = Vec::from_iter(stored.filter(|(batch, _)| is_free(batch)));
            if let Some((batch, path)) = self.rng.choice(free) {
                let harm = flip_in(batch.bytes.start + BASE_OFFSET_LEN..batch.bytes.end, &mut self.rng);
                self.inflict(victim, Kind::Segment, &path, harm);
                taken.push(batch.offsets);
            }
        }
        self.ledger.add(Event::EveryReplicaHarmed, (taken.len() > 1).into());
        Ok(())
    }

    fn choose_harm(&self, victim: usize, kind: Kind, path: &Path, is_running: bool, rng: &mut Rng) -> Option<Harm> {
        let len = self.contents(victim, path).len() as u64;
        // Where a bit may flip, and where the bytes end that may be lost.
        let (target, end) = match kind {
            Kind::Segment => {
                let committed = self.committed_in(victim, path);
                let (end, batch) = (committed.last()?.bytes.end, rng.choice(committed)?.bytes);
                // A consumer cannot check these fields, nor a broker an offset that stays in a gap of a compacted log.
                let spared = match is_running {
                    true => UNCHECKED_LEN,
                    false if self.is_compacted(path) => BASE_OFFSET_LEN,
                    false => 0,
                };
                let header_end = batch.start + BatchHeader::LEN as u64;
                (batch.start + spared..if rng.bool() { header_end } else { batch.end }, end)
            }
            Kind::Journal => {
                let frame = rng.choice(self.recent_frames(victim, path))?;
                (frame.clone(), frame.end.next_multiple_of(SECTOR))
            }
            _ => (0..len, len),
        };
        let position = rng.u64(target.clone());
        let may_lose_the_end = end == len && kind != Kind::Journal;
        Some(match rng.u8(..6) {
            _ if is_running => flip_in(target, rng),
            0 if may_lose_the_end => Harm::Remove,
            1 if may_lose_the_end => Harm::CutShort(position),
            2 if (position + 1).next_multiple_of(SECTOR).min(len) <= end => Harm::ZeroSector(position),
            _ => flip_in(target, rng),
        })
    }

    fn inflict(&mut self, victim: usize, kind: Kind, path: &Path, harm: Harm) {
        let event = match kind {
            Kind::Segment => Event::SegmentHarmed,
            Kind::Derived => Event::IndexHarmed,
            Kind::Journal => Event::JournalHarmed,
            Kind::Catalog => Event::CatalogHarmed,
            Kind::Metadata => Event::MetadataHarmed,
        };
        self.announce(event, victim);
        let before = self.contents(victim, path);
        tracing::info!("{harm:?} in {path:?} of {} bytes", before.len());
        self.process(victim).drives.holding(path).harm(path, harm).expect("the file is there");
        let mut beginning = self.contents(victim, path);
        // A journal's old frames, and a snapshot that nobody needs, may stay as they are.
        let must_heal = kind != Kind::Journal && path.extension().is_none_or(|it| it != "snapshot");
        if let Some(last) = beginning.iter().zip(&before).rposition(|(now, then)| now != then).filter(|_| must_heal) {
            beginning.truncate(last + 1);
            let name = PathBuf::from_iter(path.iter().skip(if path.iter().count() > 4 { 3 } else { 0 }));
            self.wounds.push(Wound { machine: victim, name, beginning });
        }
        self.note_loss(victim, kind == Kind::Metadata);
    }

    fn files_of(&self, machine: usize, kind: Kind) -> Vec<PathBuf> {
        let kind_of = |path: &Path| match (path.file_name()?.to_str()?, path.extension().and_then(|it| it.to_str())) {
            ("log" | "snapshot", _) => Some(Kind::Metadata),
            ("kampa-catalog", _) if path.iter().count() == 4 => Some(Kind::Catalog),
            ("kampa-journal.0" | "kampa-journal.1", _) => Some(Kind::Journal),
            (name, _) if name.ends_with("-offset-checkpoint") => Some(Kind::Derived),
            (_, Some("log")) => self.partition_of(path).map(|_| Kind::Segment),
            ("leader-epoch-checkpoint", _) | (_, Some("index" | "timeindex" | "txnindex" | "snapshot")) => {
                self.partition_of(path).map(|_| Kind::Derived)
            }
            _ => None,
        };
        let drives = &self.process(machine).drives;
        drives.files().filter(|(path, len)| *len > 0 && kind_of(path) == Some(kind)).map(|(path, _)| path).collect()
    }

    /// The partition whose folder holds a file, unless its other copies may be only in a page cache.
    fn partition_of(&self, path: &Path) -> Option<PartitionId> {
        let (name, index) = path.parent()?.file_name()?.to_str()?.rsplit_once('-')?;
        let topic = self.referee.image().topics().find(|topic| topic.name == *name && !caches_writes(topic))?;
        Some(topic.partition_id(index.parse().ok()?))
    }

    fn is_compacted(&self, path: &Path) -> bool {
        let topic = self.partition_of(path).and_then(|id| self.referee.image().partition(id));
        topic.is_some_and(|(topic, _)| topic.configs.get("cleanup.policy").is_some_and(|policy| policy == "compact"))
    }

    fn committed_in(&self, machine: usize, segment: &Path) -> Vec<Stored> {
        let committed = self.partition_of(segment).map(|id| self.referee.committed(id)).unwrap_or_default();
        let (contents, mut end) = (self.contents(machine, segment), 0);
        let headers = batches(&contents).map_while(|batch| batch.ok().filter(|it| it.verify_checksum().is_ok()));
        let stored = headers.map(|batch| batch.header).map(|header| {
            let start = end;
            end += header.size() as u64;
            Stored { bytes: start..end, offsets: header.base_offset..header.next_offset() }
        });
        stored.take_while(|it| it.offsets.end <= committed).collect()
    }

    /// Where a journal file has frames that a later one follows. Damage to the very last looks like a torn write.
    fn recent_frames(&self, machine: usize, journal: &Path) -> Vec<Range<u64>> {
        let frames_of = |path: &Path| {
            let contents = self.contents(machine, path);
            let blocks = (0..).step_by(DIRECT_ALIGNMENT).zip(contents.chunks(DIRECT_ALIGNMENT));
            Vec::from_iter(blocks.filter_map(|(start, block): (u64, _)| {
                let (len, rest) = block.get(4..)?.strip_prefix(&[0, 1])?.split_first_chunk()?;
                let (len, sequence) = (u32::from_be_bytes(*len), u64::from_be_bytes(*rest.first_chunk()?));
                // Records in the middle of a long frame seldom look like this.
                (sequence < 1 << 20 && (18..1 << 22).contains(&len)).then(|| (sequence, start..start + u64::from(len)))
            }))
        };
        let both = ["0", "1"].map(|number| frames_of(&journal.with_extension(number)));
        let last = both.iter().flatten().map(|&(sequence, _)| sequence).max().unwrap_or(0);
        // The last may really be torn.
        let recent = last.saturating_sub(RECENT_FRAMES)..last.saturating_sub(1);
        frames_of(journal)
            .into_iter()
            .filter(|(sequence, _)| recent.contains(sequence))
            .map(|(_, bytes)| bytes)
            .collect()
    }

    fn contents(&self, machine: usize, path: &Path) -> Vec<u8> {
        self.process(machine).drives.holding(path).peek(path).unwrap_or_default()
    }
}

fn flip_in(bytes: Range<u64>, rng: &mut Rng) -> Harm {
    Harm::FlipBit(rng.u64(bytes.start * 8..bytes.end * 8))
}
