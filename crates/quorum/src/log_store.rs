//! A voter's durable log and vote.
//!
//! - The log since the last snapshot is all in memory, and is what a replay of the file's events gives.
//! - Every change is one frame, synced before openraft hears of it. Purging writes the file anew, and so does a clean
//!   stop: such a file has no frame that could be torn, so any loss is known to be damage.
//! - Memory changes only under the file's lock, so the file can be written anew from it at any time.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use kampa_storage::Error;
use kampa_storage::disk::Disk;
use kampa_storage::framed::FramedFile;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;

use crate::QuorumError;
use crate::folder::{self, Folder, LOG};
use crate::raft_types::{Entry, LogId, Types, Vote, VoterId};
use crate::stored::{self, Event};

#[derive(Clone)]
pub(crate) struct LogStore {
    folder: Folder,
    pub(crate) reader: LogReader,
    file: Arc<tokio::sync::Mutex<FramedFile>>,
}

#[derive(Clone)]
pub(crate) struct LogReader(Arc<Mutex<State>>);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) voter: VoterId,
    pub(crate) birthmark: u64,
    pub(crate) vote: Option<Vote>,
    pub(crate) committed: Option<LogId>,
    /// The last entry that only the snapshot still has.
    pub(crate) purged: Option<LogId>,
    pub(crate) entries: BTreeMap<u64, Entry>,
}

impl State {
    /// Replays the log at `path`, if there is one. This changes nothing. Blocks.
    pub(crate) fn read(disk: &dyn Disk, path: &Path) -> Result<Option<(FramedFile, Self)>, QuorumError> {
        let Some((file, frames)) = folder::read(disk, path)? else { return Ok(None) };
        let mut state = Self::default();
        for frame in frames {
            let events = stored::decode_events(frame).map_err(|cause| QuorumError::unreadable(path, cause))?;
            events.into_iter().for_each(|event| state.apply(event));
        }
        Ok(Some((file, state)))
    }

    pub(crate) fn last(&self) -> Option<LogId> {
        self.entries.last_key_value().map(|(_, entry)| entry.log_id).or(self.purged)
    }

    /// The last entry that is known to be committed.
    pub(crate) fn last_committed(&self) -> Option<LogId> {
        self.committed.max(self.purged)
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Created(voter, birthmark) => (self.voter, self.birthmark) = (voter, birthmark),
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
        let mut events = vec![Event::Created(self.voter, self.birthmark), Event::Committed(self.committed)];
        events.extend(self.vote.map(Event::Voted).into_iter().chain(self.purged.map(Event::Purged)));
        events.extend(self.entries.values().cloned().map(Event::Appended));
        events
    }
}

fn index_after(log_id: LogId) -> u64 {
    log_id.index.saturating_add(1)
}

impl LogStore {
    /// Goes on with a log that has been read, and cuts a torn last frame. Blocks.
    pub(crate) fn resume(folder: &Folder, file: FramedFile, state: State) -> Result<Self, Error> {
        file.settle(&*folder.disk)?;
        Ok(Self::new(folder, file, state))
    }

    /// Starts a log, in place of any other. Blocks.
    pub(crate) fn create(folder: &Folder, state: State) -> Result<Self, Error> {
        let state = State { birthmark: folder.birthmark, ..state };
        Ok(Self::new(folder, folder.replace(LOG, &stored::encode_events(&state.to_events()))?, state))
    }

    fn new(folder: &Folder, file: FramedFile, state: State) -> Self {
        Self { folder: folder.clone(), reader: LogReader(Arc::new(Mutex::new(state))), file: Arc::new(file.into()) }
    }

    /// Whether the log has been copied here from another folder, and so may be from long ago.
    pub(crate) fn is_copy(&self) -> bool {
        let marks = [self.reader.state().birthmark, self.folder.birthmark];
        marks[0] != marks[1] && !marks.contains(&0)
    }

    /// Notes that the log is at home in this folder.
    pub(crate) async fn adopt(&self) -> io::Result<()> {
        let adoption = {
            let state = self.reader.state();
            (state.birthmark != self.folder.birthmark).then_some(Event::Created(state.voter, self.folder.birthmark))
        };
        self.record(Vec::from_iter(adoption)).await
    }

    /// Writes the file anew if it no longer holds what was written, and says whether it had to.
    pub(crate) async fn mend(&self) -> io::Result<bool> {
        self.with_file(|this, file| {
            if this.folder.verify(LOG).as_ref() == Some(file) { Ok(false) } else { this.rewrite(file).map(|()| true) }
        })
        .await
    }

    pub(crate) async fn close(&self) -> io::Result<()> {
        self.with_file(Self::rewrite).await
    }

    fn rewrite(&self, file: &mut FramedFile) -> Result<(), Error> {
        let events = self.reader.state().to_events();
        *file = self.folder.replace(LOG, &stored::encode_events(&events))?;
        Ok(())
    }

    async fn record(&self, events: Vec<Event>) -> io::Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        self.with_file(|this, file| {
            file.append(&*this.folder.disk, &stored::encode_events(&events))?;
            let mut state = this.reader.state();
            events.into_iter().for_each(|event| state.apply(event));
            Ok(())
        })
        .await
    }

    /// The lock goes with the work, which outlives a caller that is cancelled.
    async fn with_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &mut FramedFile) -> Result<T, Error> + Send + 'static,
    ) -> io::Result<T> {
        let (this, mut file) = (self.clone(), self.file.clone().lock_owned().await);
        self.folder.host.blocking(move || work(&this, &mut file)).await.map_err(io::Error::other)
    }
}

impl LogReader {
    pub(crate) fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.0.lock()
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
        Ok(LogState { last_purged_log_id: state.purged, last_log_id: state.last() })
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
        self.with_file(move |this, file| {
            this.reader.state().apply(Event::Purged(last_purged));
            this.rewrite(file)
        })
        .await
    }
}
