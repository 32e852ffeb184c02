//! A disk in memory that crashes as badly as the contract of [`Disk`] allows.
//!
//! Every file and folder has a durable state, and a list of the changes made since. A power cut applies a random
//! subset of each list, sector by sector. The same seed and the same calls always give the same result.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, mem};

use parking_lot::{Mutex, MutexGuard};

use super::{Access, Disk, DiskFile, DiskLock, Entry, Space};

/// The unit that a power cut never tears.
const SECTOR: usize = 512;
const UNLIMITED: u64 = 1 << 40;
const ROOT: Inode = 0;

/// A seeded, simulated disk, as one process sees it. Clones belong to the same process.
///
/// [`reboot`](Self::reboot) and [`restart`](Self::restart) end that process: its files fail from then on, its locks
/// are released, and the next process uses the disk that they return.
#[derive(Clone)]
pub struct SimDisk {
    machine: Arc<Mutex<Machine>>,
    process: u64,
}

/// What can go wrong at a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This call and all later ones fail, until the disk is rebooted or restarted.
    Halt,
    /// This one call fails with an I/O error.
    Io,
    /// The first read from here on fails.
    Read,
    /// The first write from here on fails halfway.
    Write,
    /// The first sync of a file from here on fails. As on Linux, what it has not written stays in the page cache, and no
    /// later sync writes it.
    Sync,
}

/// What can befall a file behind the back of whoever wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// The bit of this number changes.
    FlipBit(u64),
    /// The sector with the byte at this position turns to zeros.
    ZeroSector(u64),
    /// The file is cut to this length.
    CutShort(u64),
    /// The file vanishes.
    Remove,
}

impl SimDisk {
    /// An empty disk, with only its root folder. Relative paths start there too.
    pub fn new(seed: u64) -> Self {
        let machine = Machine { nodes: vec![Node::Dir(Dir::default())], random: Random(seed), ..Machine::default() };
        Self { machine: Arc::new(Mutex::new(machine)), process: 0 }
    }

    /// Lets `calls` more calls succeed, and strikes the next. This replaces any fault that has yet to strike.
    pub fn fail_after(&self, calls: u64, fault: Fault) {
        let mut machine = self.machine.lock();
        (machine.fault, machine.has_struck) = (Some((machine.calls + calls, fault)), false);
    }

    /// Whether this process's latest fault has struck.
    pub fn has_struck(&self) -> bool {
        self.machine.lock().has_struck
    }

    /// Whether a sync has failed since the last reboot, so that files may show bytes that the device lacks.
    pub fn has_failed_sync(&self) -> bool {
        self.machine.lock().nodes.iter().any(|node| matches!(node, Node::File(file) if file.is_stale))
    }

    /// Every file and its length. Unlike the calls of [`Disk`], this and [`peek`](Self::peek) meet no fault.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        let mut files = Vec::new();
        self.machine.lock().collect_files(ROOT, Path::new("/"), &mut files);
        files
    }

    /// A file's contents.
    pub fn peek(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut machine = self.machine.lock();
        let inode = machine.find(path)?;
        Ok(machine.file(inode)?.visible.clone())
    }

    /// Harms a file, both on the device and in the page cache.
    pub fn harm(&self, path: &Path, harm: Harm) -> io::Result<()> {
        let mut machine = self.machine.lock();
        let inode = machine.find(path)?;
        let file = machine.file(inode)?;
        harm.apply(&mut file.visible);
        harm.apply(&mut file.durable);
        if harm == Harm::Remove {
            let dir = machine.parent(path)?;
            dir.pending.retain(|relink| relink.inode != inode);
            [&mut dir.visible, &mut dir.durable].into_iter().for_each(|names| names.retain(|_, it| *it != inode));
        }
        Ok(())
    }

    /// Another disk, with room to spare and what a snapshot of the device would hold now.
    #[must_use]
    pub fn copy(&self) -> Self {
        let machine = Machine { capacity: None, ..self.machine.lock().clone() };
        Self { machine: Arc::new(Mutex::new(machine)), process: self.process }.reboot()
    }

    /// Gives the filesystem a size, of which other programs have taken some. Writes beyond the rest are refused.
    pub fn set_capacity(&self, total: u64, taken: u64) {
        self.machine.lock().capacity = Some(Space { total, usable: total.saturating_sub(taken) });
    }

    /// Takes away the limit that [`set_capacity`](Self::set_capacity) has set.
    pub fn lift_capacity(&self) {
        self.machine.lock().capacity = None;
    }

    /// How many more bytes its files may take.
    pub fn room(&self) -> u64 {
        self.machine.lock().room()
    }

    /// How many calls have been made, by all processes.
    pub fn calls(&self) -> u64 {
        self.machine.lock().calls
    }

    /// From now on, syncs of files whose name ends in `suffix` do nothing: for proving that a test would notice.
    pub fn ignore_syncs_of(&self, suffix: &str) {
        self.machine.lock().unsynced_suffix = Some(suffix.to_owned());
    }

    /// Cuts the power, which loses, tears and reorders whatever was not synced, and starts a new process.
    #[must_use = "the old handle is dead"]
    pub fn reboot(&self) -> Self {
        let machine = &mut *self.machine.lock();
        for node in &mut machine.nodes {
            match node {
                Node::File(file) => file.lose_power(&mut machine.random),
                Node::Dir(dir) => dir.lose_power(&mut machine.random),
            }
        }
        self.next_process(machine)
    }

    /// Kills the process and starts a new one. Unsynced writes stay visible, and stay at risk.
    #[must_use = "the old handle is dead"]
    pub fn restart(&self) -> Self {
        self.next_process(&mut self.machine.lock())
    }

    fn next_process(&self, machine: &mut Machine) -> Self {
        machine.process += 1;
        (machine.fault, machine.has_struck) = (None, false);
        machine.locks.clear();
        Self { machine: Arc::clone(&self.machine), process: machine.process }
    }

    /// Begins a call, unless a fault strikes it.
    fn call(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.machine.lock();
        if machine.process != self.process {
            return Err(io::Error::other("the simulated process has ended"));
        }
        let call = machine.calls;
        machine.calls += 1;
        let error = match machine.fault {
            Some((at, Fault::Halt)) if call >= at => io::Error::other("the simulated machine has halted"),
            Some((at, Fault::Io)) if call == at => io_error(),
            _ => return Ok(machine),
        };
        machine.has_struck = true;
        Err(error)
    }
}

impl fmt::Debug for SimDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimDisk").field("process", &self.process).finish_non_exhaustive()
    }
}

impl Disk for SimDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let mut machine = self.call()?;
        let inode = match access {
            Access::Read | Access::Write | Access::Direct => machine.find(path)?,
            Access::Create | Access::Truncate => machine.find_or_create(path, Node::File(File::default()))?,
        };
        let file = machine.file(inode)?;
        if access == Access::Truncate {
            file.change(Change::SetLen(0));
        }
        let syncs = !machine.unsynced_suffix.as_ref().is_some_and(|suffix| path.to_string_lossy().ends_with(suffix));
        Ok(Arc::new(SimFile { disk: self.clone(), inode, writable: access != Access::Read, syncs }))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.call()?;
        let inode = machine.find_or_create(path, Node::Dir(Dir::default()))?;
        machine.dir(inode).map(drop)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let mut machine = self.call()?;
        let inode = machine.find(path)?;
        let names = machine.dir(inode)?.visible.clone();
        let entry = |(name, inode): (_, Inode)| Entry { name, is_dir: matches!(machine.nodes[inode], Node::Dir(_)) };
        Ok(names.into_iter().map(entry).collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.call()?;
        let inode = machine.find(from)?;
        if from.parent() != to.parent() {
            return Err(ErrorKind::CrossesDevices.into());
        }
        if machine.find(to).is_ok_and(|target| matches!(machine.nodes[target], Node::Dir(_))) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        machine.parent(from)?.change(Relink { inode, from: Some(name_of(from)?), to: Some(name_of(to)?) });
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.call()?;
        let inode = machine.find(path)?;
        // A real folder is emptied one file at a time, so a crash can leave a part of it.
        if let Ok(dir) = machine.dir(inode) {
            for (name, inode) in dir.visible.clone() {
                dir.change(Relink { inode, from: Some(name), to: None });
            }
        }
        machine.parent(path)?.change(Relink { inode, from: Some(name_of(path)?), to: None });
        Ok(())
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.call()?;
        let inode = machine.find(path)?;
        let dir = machine.dir(inode)?;
        dir.pending.drain(..).for_each(|relink| relink.apply(&mut dir.durable));
        Ok(())
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn DiskLock>> {
        let mut machine = self.call()?;
        let inode = machine.find_or_create(path, Node::File(File::default()))?;
        if !machine.locks.insert(inode) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(SimLock { disk: self.clone(), inode }))
    }

    fn is_locked(&self, path: &Path) -> io::Result<bool> {
        let mut machine = self.call()?;
        Ok(machine.find(path).is_ok_and(|inode| machine.locks.contains(&inode)))
    }

    fn space(&self, _: &Path) -> io::Result<Space> {
        Ok(self.call()?.space())
    }
}

#[derive(Debug)]
struct SimLock {
    disk: SimDisk,
    inode: Inode,
}

impl DiskLock for SimLock {}

impl Drop for SimLock {
    fn drop(&mut self) {
        let mut machine = self.disk.machine.lock();
        if machine.process == self.disk.process {
            machine.locks.remove(&self.inode);
        }
    }
}

#[derive(Debug)]
struct SimFile {
    disk: SimDisk,
    inode: Inode,
    writable: bool,
    syncs: bool,
}

impl SimFile {
    fn change(&self, mut change: Change) -> io::Result<()> {
        if !self.writable {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let mut machine = self.disk.call()?;
        let mut outcome = Ok(());
        if let Change::Write { position, bytes } = &mut change {
            let (len, end) = (machine.file(self.inode)?.visible.len(), *position + bytes.len());
            let reach = if end > len { len.saturating_add(machine.room() as usize) } else { end };
            if machine.strikes(Fault::Write) {
                bytes.truncate(machine.random.next() as usize % (end.min(reach).saturating_sub(*position) + 1));
                outcome = Err(io_error());
            } else if reach < end {
                bytes.truncate(reach.saturating_sub(*position));
                outcome = Err(ErrorKind::StorageFull.into());
            }
            if bytes.is_empty() && outcome.is_err() {
                return outcome;
            }
        }
        machine.file(self.inode)?.change(change);
        outcome
    }

    fn sync_with(&self, sync: impl FnOnce(&mut File)) -> io::Result<()> {
        let machine = &mut *self.disk.call()?;
        let fails = machine.strikes(Fault::Sync);
        let Node::File(file) = &mut machine.nodes[self.inode] else { return Err(ErrorKind::IsADirectory.into()) };
        if fails {
            file.write_back_in_part(&mut machine.random);
            return Err(io_error());
        }
        if self.syncs {
            sync(file);
        }
        Ok(())
    }
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.call()?.file(self.inode)?.visible.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let mut machine = self.disk.call()?;
        if machine.strikes(Fault::Read) {
            return Err(io_error());
        }
        let rest = machine.file(self.inode)?.visible.get(position as usize..).unwrap_or_default();
        buffer.copy_from_slice(rest.get(..buffer.len()).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        let mut bytes = Vec::new();
        slices.iter().for_each(|slice| bytes.extend_from_slice(slice));
        self.change(Change::Write { position: position as usize, bytes })
    }

    fn write_synced_at(&self, slices: &[IoSlice<'_>], position: u64) -> io::Result<()> {
        // Two calls, so that a fault between them can tear the write.
        self.write_at(slices, position)?;
        self.sync_with(File::sync_last_write)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.change(Change::SetLen(len as usize))
    }

    fn allocate(&self, range: Range<u64>) -> io::Result<()> {
        let reach = range.end.min(range.start + self.disk.room());
        self.set_len(reach)?;
        if reach < range.end { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_with(|file| file.pending.drain(..).for_each(|change| change.apply(&mut file.durable)))
    }
}

type Inode = usize;

#[derive(Clone, Default)]
struct Machine {
    nodes: Vec<Node>,
    locks: BTreeSet<Inode>,
    random: Random,
    process: u64,
    calls: u64,
    fault: Option<(u64, Fault)>,
    has_struck: bool,
    unsynced_suffix: Option<String>,
    /// The space, were there no files.
    capacity: Option<Space>,
}

#[derive(Clone)]
enum Node {
    File(File),
    Dir(Dir),
}

impl Machine {
    /// Whether a fault that waits for this kind of call strikes the present one.
    fn strikes(&mut self, kind: Fault) -> bool {
        let strikes = self.fault.take_if(|&mut (at, fault)| fault == kind && self.calls > at).is_some();
        self.has_struck |= strikes;
        strikes
    }

    fn find(&mut self, path: &Path) -> io::Result<Inode> {
        path.components().try_fold(ROOT, |inode, component| match component {
            Component::Normal(name) => {
                Ok(*self.dir(inode)?.visible.get(&*name.to_string_lossy()).ok_or(ErrorKind::NotFound)?)
            }
            Component::RootDir | Component::CurDir => Ok(inode),
            Component::ParentDir | Component::Prefix(_) => Err(ErrorKind::Unsupported.into()),
        })
    }

    fn find_or_create(&mut self, path: &Path, node: Node) -> io::Result<Inode> {
        self.find(path).or_else(|_| {
            if self.parent(path).is_ok() && self.room() == 0 {
                return Err(ErrorKind::StorageFull.into());
            }
            let inode = self.nodes.len();
            self.parent(path)?.change(Relink { inode, from: None, to: Some(name_of(path)?) });
            self.nodes.push(node);
            Ok(inode)
        })
    }

    fn parent(&mut self, path: &Path) -> io::Result<&mut Dir> {
        let inode = self.find(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
        self.dir(inode)
    }

    fn file(&mut self, inode: Inode) -> io::Result<&mut File> {
        let Node::File(file) = &mut self.nodes[inode] else { return Err(ErrorKind::IsADirectory.into()) };
        Ok(file)
    }

    fn dir(&mut self, inode: Inode) -> io::Result<&mut Dir> {
        let Node::Dir(dir) = &mut self.nodes[inode] else { return Err(ErrorKind::NotADirectory.into()) };
        Ok(dir)
    }

    fn space(&self) -> Space {
        let Space { total, usable } = self.capacity.unwrap_or(Space { total: UNLIMITED, usable: UNLIMITED });
        Space { total, usable: usable.saturating_sub(self.bytes_under(ROOT)) }
    }

    fn room(&self) -> u64 {
        if self.capacity.is_some() { self.space().usable } else { UNLIMITED }
    }

    fn collect_files(&self, inode: Inode, path: &Path, files: &mut Vec<(PathBuf, u64)>) {
        match &self.nodes[inode] {
            Node::File(file) => files.push((path.to_owned(), file.visible.len() as u64)),
            Node::Dir(dir) => {
                dir.visible.iter().for_each(|(name, &it)| self.collect_files(it, &path.join(name), files))
            }
        }
    }

    fn bytes_under(&self, inode: Inode) -> u64 {
        match &self.nodes[inode] {
            Node::File(file) => file.visible.len() as u64,
            Node::Dir(dir) => dir.visible.values().map(|&child| self.bytes_under(child)).sum(),
        }
    }
}

fn io_error() -> io::Error {
    io::Error::other("simulated I/O error")
}

fn name_of(path: &Path) -> io::Result<String> {
    Ok(path.file_name().ok_or(ErrorKind::InvalidInput)?.to_string_lossy().into_owned())
}

#[derive(Clone, Default)]
struct File {
    visible: Vec<u8>,
    durable: Vec<u8>,
    pending: Vec<Change>,
    /// Whether it shows changes that are neither durable nor pending.
    is_stale: bool,
}

#[derive(Clone)]
enum Change {
    Write {
        position: usize,
        bytes: Vec<u8>,
    },
    /// A write that is durable, though changes before it are not.
    SyncedWrite {
        position: usize,
        bytes: Vec<u8>,
    },
    SetLen(usize),
}

impl File {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.visible);
        self.pending.push(change);
    }

    fn sync_last_write(&mut self) {
        match self.pending.pop() {
            Some(write) if self.pending.is_empty() => write.apply(&mut self.durable),
            Some(Change::Write { position, bytes }) => self.pending.push(Change::SyncedWrite { position, bytes }),
            other => self.pending.extend(other),
        }
    }

    fn lose_power(&mut self, random: &mut Random) {
        if !self.pending.is_empty() {
            self.write_back_in_part(random);
        }
        if mem::take(&mut self.is_stale) {
            self.visible.clone_from(&self.durable);
        }
    }

    fn write_back_in_part(&mut self, random: &mut Random) {
        let odds = random.odds();
        for change in mem::take(&mut self.pending) {
            match change {
                Change::SetLen(_) if !random.within(odds) => {}
                Change::SetLen(_) | Change::SyncedWrite { .. } => change.apply(&mut self.durable),
                Change::Write { mut position, bytes } => {
                    let (head, rest) = bytes.split_at(bytes.len().min(SECTOR - position % SECTOR));
                    for sector in [head].into_iter().chain(rest.chunks(SECTOR)) {
                        if random.within(odds) {
                            overwrite(&mut self.durable, position, sector);
                        }
                        position += sector.len();
                    }
                }
            }
        }
        self.is_stale = true;
    }
}

impl Harm {
    fn apply(self, contents: &mut Vec<u8>) {
        match self {
            Self::FlipBit(bit) => contents.get_mut(bit as usize / 8).into_iter().for_each(|it| *it ^= 1 << (bit % 8)),
            Self::ZeroSector(at) => {
                contents.chunks_mut(SECTOR).skip(at as usize / SECTOR).take(1).for_each(|it| it.fill(0))
            }
            Self::CutShort(len) => contents.truncate(len as usize),
            Self::Remove => {}
        }
    }
}

impl Change {
    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            Self::Write { position, bytes } | Self::SyncedWrite { position, bytes } => {
                overwrite(contents, *position, bytes)
            }
            Self::SetLen(len) => contents.resize(*len, 0),
        }
    }
}

fn overwrite(contents: &mut Vec<u8>, position: usize, bytes: &[u8]) {
    contents.resize(contents.len().max(position), 0);
    let (inside, beyond) = bytes.split_at(bytes.len().min(contents.len() - position));
    contents[position..][..inside.len()].copy_from_slice(inside);
    contents.extend_from_slice(beyond);
}

#[derive(Clone, Default)]
struct Dir {
    visible: BTreeMap<String, Inode>,
    durable: BTreeMap<String, Inode>,
    pending: Vec<Relink>,
}

/// A creation, a rename or a removal.
#[derive(Clone)]
struct Relink {
    inode: Inode,
    from: Option<String>,
    to: Option<String>,
}

impl Dir {
    fn change(&mut self, relink: Relink) {
        relink.apply(&mut self.visible);
        self.pending.push(relink);
    }

    fn lose_power(&mut self, random: &mut Random) {
        if self.pending.is_empty() {
            return;
        }
        let odds = random.odds();
        self.pending.drain(..).filter(|_| random.within(odds)).for_each(|relink| relink.apply(&mut self.durable));
        self.visible.clone_from(&self.durable);
    }
}

impl Relink {
    fn apply(&self, names: &mut BTreeMap<String, Inode>) {
        if self.from.is_some() {
            // By inode, since the rename that gave it this name may have been lost.
            names.retain(|_, inode| *inode != self.inode);
        }
        names.extend(self.to.clone().map(|name| (name, self.inode)));
    }
}

/// SplitMix64.
#[derive(Clone, Default)]
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// The percentage of a node's changes that survive. The extremes find bugs that even odds would miss.
    fn odds(&mut self) -> u64 {
        [0, 50, 90, 100][self.next() as usize % 4]
    }

    fn within(&mut self, percent: u64) -> bool {
        self.next() % 100 < percent
    }
}
