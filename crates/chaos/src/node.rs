//! One node: a process on a host of its own, and an ext4 filesystem on a loop device.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kampa_harness::{Image, Server, Signal};
use kampa_protocol::Offset;
use kampa_storage::{Error, OsDisk, PartitionReader};
use rustix::fs::{FallocateFlags, fallocate};

use crate::clients::TOPIC;
use crate::network::{self, Host, NODES};

/// Sessions are shorter than most faults, so that members are put out of their groups.
const SETTINGS: &str = "
    offsets.topic.replication.factor=3
    offsets.topic.num.partitions=3
    transaction.state.log.num.partitions=3
    replica.lag.time.max.ms=2000
    group.min.session.timeout.ms=2000
    group.consumer.min.session.timeout.ms=2000
    group.consumer.session.timeout.ms=2000
    group.consumer.min.heartbeat.interval.ms=300
    group.consumer.heartbeat.interval.ms=300";

pub(crate) fn client_address(id: Host) -> String {
    format!("{}:9092", network::address(id))
}

pub(crate) struct Node {
    pub(crate) id: Host,
    pub(crate) server: Server,
    disk: Image,
    disk_bytes: u64,
}

impl Node {
    /// A node that is not running yet, and will log to a file in `folder`.
    pub(crate) fn new(id: Host, binary: &Path, disk_bytes: u64, folder: &Path) -> Self {
        let controller = |id| format!("{}:9093", network::address(id));
        let voters = NODES.map(|id| format!("{id}@{}", controller(id))).join(",");
        let listeners = format!("PLAINTEXT://{},CONTROLLER://{}", client_address(id), controller(id));
        let own = format!("node.id={id}\ncontroller.quorum.voters={voters}\nlisteners={listeners}{SETTINGS}");
        let mut server = Server::kampa(binary, &own);
        server.run_through(network::on(id));
        symlink(folder.join(format!("node{id}.log")), server.folder().join("server.log")).unwrap();
        let node = Self { id, server, disk: Image::format(disk_bytes), disk_bytes };
        node.plug_in();
        node
    }

    /// Undoes whatever can be undone from outside.
    pub(crate) fn heal(&mut self) {
        let _ = fs::remove_file(self.filler());
        if self.server.is_running() { self.server.signal(Signal::CONT) } else { self.server.launch() }
    }

    /// What the disk of this stopped node would hold after a power cut.
    pub(crate) fn copy_disk(&self) -> Image {
        self.disk.after_power_cut()
    }

    /// Gives this stopped node another disk, or an empty one.
    pub(crate) fn replace_disk(&mut self, disk: Option<Image>) {
        self.disk = disk.unwrap_or_else(|| Image::format(self.disk_bytes));
        fs::remove_file(self.server.data_dir()).unwrap();
        self.plug_in();
    }

    /// Takes every free block, as another program might.
    pub(crate) fn fill_disk(&self) {
        let filled = fallocate(File::create(self.filler()).unwrap(), FallocateFlags::empty(), 0, self.disk_bytes);
        assert_eq!(filled, Err(rustix::io::Errno::NOSPC));
    }

    /// Flips a bit in a closed segment of this stopped node, if the partition has one.
    pub(crate) fn flip_bit(&self, partition: i32, random: &mut fastrand::Rng) -> Option<()> {
        let reader = self.reader(partition).ok()?;
        let base = random.choice(reader.segments().split_last()?.1)?;
        let path = self.folder_of(partition).join(format!("{:020}.log", base.0));
        let (file, mut byte) = (File::options().read(true).write(true).open(path).unwrap(), [0]);
        let position = random.u64(..file.metadata().unwrap().len());
        file.read_exact_at(&mut byte, position).unwrap();
        file.write_all_at(&[byte[0] ^ (1 << random.u8(..8))], position).and_then(|()| file.sync_all()).unwrap();
        Some(())
    }

    /// A checksum of the batches that its files hold below `end`, and the offset after the last of them.
    pub(crate) fn digest(&self, partition: i32, end: Offset) -> Result<(u32, Offset), Error> {
        let (reader, mut digest, mut next) = (self.reader(partition)?, 0, Offset(0));
        for batch in reader.batches(next) {
            let batch = batch?;
            (digest, next) = (crc32c::crc32c_append(digest, &batch.to_bytes()), batch.header.next_offset());
            if next >= end {
                break;
            }
        }
        Ok((digest, next))
    }

    fn reader(&self, partition: i32) -> Result<PartitionReader, Error> {
        PartitionReader::open(Arc::new(OsDisk), self.folder_of(partition))
    }

    fn folder_of(&self, partition: i32) -> PathBuf {
        self.server.data_dir().join(format!("{TOPIC}-{partition}"))
    }

    fn filler(&self) -> PathBuf {
        self.disk.root().join("filler")
    }

    /// Puts the disk at the one path that the node knows.
    fn plug_in(&self) {
        let data = self.disk.root().join("data");
        fs::create_dir_all(&data).unwrap();
        symlink(data, self.server.data_dir()).unwrap();
    }
}
