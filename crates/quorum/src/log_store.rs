//! A voter's durable log and vote.
//!
//! - The log since the last snapshot is all in memory, and is what a replay of the file's events gives.
//! - Every change is one frame, synced before openraft hears of it. Purging writes the file anew.
//! - The committed id is saved too. That puts a frame after every entry that anyone has been told of, so damage to such
//!   an entry can never pass for a torn write.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use kampa_storage::framed::FramedFile;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;

use crate::QuorumError;
use crate::folder::{Folder, LOG};
use crate::raft_types::{Entry, LogId, Types, Vote, VoterId};
use crate::stored::{self, Event};

pub(crate) struct LogStore {
    folder: Folder,
    reader: LogReader,
    file: FramedFile,
}

#[derive(Clone, Default)]
pub(crate) struct LogReader(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    voter: VoterId,
    vote: Option<Vote>,
    committed: Option<LogId>,
    purged: Option<LogId>,
    entries: BTreeMap<u64, Entry>,
}

impl State {
    fn apply(&mut self, event: Event) {
        match event {
            Event::Created(voter) => self.voter = voter,
            Event::Voted(vote) => self.vote = Some(vote),
            Event::Appended(entry) => drop(self.entries.insert(entry.log_id.index, entry)),
            Event::Committed(log_id) => self.committed = log_id,
            Event::TruncatedAfter(kept) => drop(self.entries.split_off(&kept.map_or(0, index_after))),
            Event::Purged(last) => {
                self.entries = self.entries.split_off(&index_after(last));
                self.purged = Some(last);
            }
        }
    }

    fn to_events(&self) -> Vec<Event> {
        let mut events = vec![Event::Created(self.voter), Event::Committed(self.committed)];
        events.extend(self.vote.map(Event::Voted).into_iter().chain(self.purged.map(Event::Purged)));
        events.extend(self.entries.values().cloned().map(Event::Appended));
        events
    }
}

fn index_after(log_id: LogId) -> u64 {
    log_id.index.saturating_add(1)
}

impl LogStore {
    /// Reads the log, if there is one, and cuts a torn last frame. Blocks.
    pub(crate) fn open(folder: &Folder) -> Result<Option<Self>, QuorumError> {
        let Some((file, frames)) = folder.read(LOG)? else { return Ok(None) };
        let store = Self { folder: folder.clone(), reader: LogReader::default(), file };
        for frame in frames {
            store.apply(stored::decode_events(frame).map_err(|cause| folder.unreadable(LOG, cause))?);
        }
        store.file.settle(&*folder.disk)?;
        Ok(Some(store))
    }

    /// Starts the log of a new voter. Blocks.
    pub(crate) fn create(folder: &Folder, voter: VoterId) -> Result<Self, QuorumError> {
        let state = State { voter, ..State::default() };
        let file = folder.replace(LOG, &stored::encode_events(&state.to_events()))?;
        Ok(Self { folder: folder.clone(), reader: LogReader(Arc::new(Mutex::new(state))), file })
    }

    pub(crate) fn voter(&self) -> VoterId {
        self.reader.0.lock().voter
    }

    /// The last entry that only the snapshot still has.
    pub(crate) fn purged(&self) -> Option<LogId> {
        self.reader.0.lock().purged
    }

    fn apply(&self, events: Vec<Event>) {
        let mut state = self.reader.0.lock();
        events.into_iter().for_each(|event| state.apply(event));
    }

    async fn record(&mut self, events: Vec<Event>) -> io::Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let (folder, mut file, frame) = (self.folder.clone(), self.file.clone(), stored::encode_events(&events));
        let append = move || file.append(&*folder.disk, &frame).map(|()| file);
        self.file = self.folder.host.blocking(append).await.map_err(io::Error::other)?;
        self.apply(events);
        Ok(())
    }
}

impl RaftLogReader<Types> for LogReader {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let state = self.0.lock();
        let from_start = state.entries.range((range.start_bound().cloned(), std::ops::Bound::Unbounded));
        Ok(from_start.take_while(|(index, _)| range.contains(index)).map(|(_, entry)| entry.clone()).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.0.lock().vote)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = LogReader;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let state = self.reader.0.lock();
        let last_log_id = state.entries.last_key_value().map(|(_, entry)| entry.log_id).or(state.purged);
        Ok(LogState { last_purged_log_id: state.purged, last_log_id })
    }

    async fn get_log_reader(&mut self) -> LogReader {
        self.reader.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.record(vec![Event::Voted(*vote)]).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.record(vec![Event::Committed(committed)]).await
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.reader.0.lock().committed)
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry, IntoIter: Send> + Send,
    {
        self.record(entries.into_iter().map(Event::Appended).collect()).await?;
        callback.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last_kept: Option<LogId>) -> io::Result<()> {
        self.record(vec![Event::TruncatedAfter(last_kept)]).await
    }

    async fn purge(&mut self, last_purged: LogId) -> io::Result<()> {
        self.apply(vec![Event::Purged(last_purged)]);
        let (folder, body) = (self.folder.clone(), stored::encode_events(&self.reader.0.lock().to_events()));
        self.file = self.folder.host.blocking(move || folder.replace(LOG, &body)).await.map_err(io::Error::other)?;
        Ok(())
    }
}
