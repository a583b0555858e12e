//! Runs that survive a crash, on one machine.

mod file;
mod record;
mod recording;
mod state;
mod unblock;

use std::fmt;
use std::path::Path;

use crate::run::fingerprint;
use crate::run::turn::Stage;
use crate::{Call, Content, Conversation, Decision, Error, Run, Runner, text};
use file::{Durability, Log};
use record::{Record, raw};
use state::{RunState, State};

/// A conversation kept in a file, whose runs go on from where a crash stopped them. Needs the feature `journal`.
///
/// The file is locked for as long as the journal lives. Dropping the journal notes in the file that the program has
/// had the last run's report.
///
/// ```no_run
/// use tool_core::{Error, Journal, Runner};
///
/// async fn refund(runner: &Runner) -> Result<String, Error> {
///     let mut journal = Journal::open("ticket-7.jsonl", runner.conversation())?;
///     if let Some(run) = journal.resume(runner) {
///         run.await.into_text()?;
///     }
///     if journal.finished_runs() == 0 {
///         journal.run(runner, "Refund order 10231.")?.await.into_text()?;
///     }
///     Ok(journal.conversation().last_text())
/// }
/// ```
pub struct Journal {
    log: Log,
    state: State,
    /// Why a record was left out. Nothing follows it until the run has stopped, as it does for a full disk.
    refused: Option<Error>,
    /// How many runs had finished when this journal last handed over a report.
    reported_runs: usize,
}

impl Journal {
    /// Opens a journal, or makes one that starts from `start`. For one that exists, `start` may be empty.
    ///
    /// # Errors
    ///
    /// [`Error::Journal`] if the file is damaged, of a newer format, already open, or began with another
    /// conversation. The file is not changed then.
    pub fn open(path: impl AsRef<Path>, start: Conversation) -> Result<Self, Error> {
        let mut state: Option<State> = None;
        let mut log = Log::open(path.as_ref(), |record| match &mut state {
            Some(state) => state.apply(record),
            None => State::new(&record).map(|new| state = Some(new)),
        })?;
        let Some(state) = state else {
            let first = Record::Start { api: start.api(), messages: raw(&start.to_json()) };
            let state = State::new(&first).map_err(|cause| log.failure(&cause))?;
            log.append(&log.encode(&first)?);
            log.sync()().and_then(|()| log.sync_folder())?;
            return Ok(Self { log, state, refused: None, reported_runs: 0 });
        };
        state.check().map_err(|error| log.failure(&format!("it is damaged, as {error}")))?;
        match state.conversation.api() {
            api if api != start.api() => Err(log.failure(&format!("it is for {api}, and not for {}", start.api()))),
            _ if !start.is_empty() && state.start != fingerprint(&start) => {
                Err(log.failure(&"it began with another conversation"))
            }
            _ => Ok(Self { log, state, refused: None, reported_runs: 0 }),
        }
    }

    /// Adds `input` as a user's message and runs the conversation, or resumes the unfinished run that has this input.
    ///
    /// A run stays unfinished if the process dies, its future is dropped, it pauses, or it ends with
    /// [`End::Failed`](crate::End::Failed). If a run finished and its caller may not have learned of it, the same
    /// input gives that run's report, with no request and no call. That is so after a failed last sync, or a crash
    /// before the journal was dropped. After any other finished run, even the same input starts a new one.
    ///
    /// A server tool's call that the last run left open becomes text, so that the provider takes the message.
    ///
    /// # Errors
    ///
    /// [`Error::Journal`] if an unfinished run has other input, and the errors of [`Conversation::user`].
    pub fn run<'a>(&'a mut self, runner: &'a Runner, input: impl Into<Content>) -> Result<Run<'a>, Error> {
        let content = input.into();
        let input = format!(
            "{:016x}",
            text::hash(&serde_json::to_string(&(&content.text, &content.media)).unwrap_or_default())
        );
        if !self.is_unfinished() && self.resumable().is_none_or(|run| run.input != input) {
            let opened = self.state.conversation.opened_to_user()?;
            let mut conversation = opened.as_ref().unwrap_or(&self.state.conversation).clone();
            conversation.user(content)?;
            opened.map_or(Ok(()), |opened| self.add(Record::Edit { messages: raw(&opened.to_json()) }))?;
            let message = raw(conversation.messages().next_back().unwrap_or_default());
            self.add(Record::User { key: crate::random::key(), input: input.clone(), message })?;
        }
        let unfinished = self.log.failure(&"its last run is unfinished and has other input; resume or abandon it");
        let is_same = self.resumable().is_some_and(|run| run.input == input);
        self.resume(runner).filter(|_| is_same).ok_or(unfinished)
    }

    /// Goes on with the last run, if it is unfinished. If it finished and its caller may not have learned of it,
    /// this gives its report, as [`run`](Self::run) does.
    pub fn resume<'a>(&'a mut self, runner: &'a Runner) -> Option<Run<'a>> {
        let (run, conversation) = (self.resumable()?, self.state.conversation.clone());
        let (progress, turn, end) = (run.progress.clone(), run.turn.clone(), run.end());
        self.refused = None;
        Some(runner.run_recorded(conversation, progress, turn, end, self))
    }

    /// The conversation so far, without a turn whose calls are not all answered.
    pub fn conversation(&self) -> &Conversation {
        &self.state.conversation
    }

    /// How many runs have finished.
    pub fn finished_runs(&self) -> usize {
        self.state.finished_runs
    }

    /// Whether the last run is unfinished.
    pub fn is_unfinished(&self) -> bool {
        self.state.run.is_some()
    }

    /// The calls that wait for a decision, with the arguments that their tools will get.
    pub fn waiting(&self) -> Vec<Call> {
        self.state.run.iter().flat_map(|run| &run.turn).flat_map(|turn| turn.waiting()).collect()
    }

    /// Records a decision for the waiting call with this [key](Call::key), for [`resume`](Self::resume).
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if no such call is waiting, and [`Error::Journal`] if the file cannot be written or
    /// synced. The call then still waits.
    pub fn decide(&mut self, key: &str, decision: Decision) -> Result<(), Error> {
        let turn = self.state.run.as_ref().and_then(|run| Some((run.turn.clone()?, run.error_bytes)));
        let (mut turn, error_bytes) = turn
            .ok_or_else(|| Error::Conversation(crate::ConversationError::InvalidEdit("no call is waiting".into())))?;
        let index = turn.find_waiting(key)?;
        turn.decide(index, decision, Stage::Ready, error_bytes);
        let record = recording::of_call(index, &turn.slots[index], error_bytes);
        record.map_or(Ok(()), |record| self.commit(record, Durability::Synced))
    }

    /// Finishes an unfinished run where it stands. Its results are kept, and its other calls are answered as
    /// not started or as having an unknown outcome. After this, even the same input starts a new run, also if the
    /// last run had finished already.
    ///
    /// # Errors
    ///
    /// [`Error::Journal`] if the file cannot be written or synced. The run then stays as it was.
    pub fn abandon(&mut self) -> Result<(), Error> {
        if self.is_unfinished() {
            self.commit(Record::End { reason: "the run was abandoned".into(), stop: None }, Durability::Synced)
        } else if self.state.unacknowledged.is_some() {
            self.commit(Record::Acknowledged {}, Durability::Synced)
        } else {
            self.log.sync()()
        }
    }

    /// The last run, unless it has finished and its caller knows.
    fn resumable(&self) -> Option<&RunState> {
        self.state.run.as_ref().or(self.state.unacknowledged.as_ref().filter(|_| !self.is_reported()))
    }

    /// Whether this journal has handed over the report of the last run that finished.
    fn is_reported(&self) -> bool {
        self.reported_runs == self.state.finished_runs
    }

    /// Only what can be read back is written.
    fn add(&mut self, record: Record) -> Result<(), Error> {
        let json = self.log.encode(&record)?;
        self.apply(record).map(|()| self.log.append(&json))
    }

    /// Adds a decision or an end. After an error it does not count, so that the caller can try again.
    fn commit(&mut self, record: Record, durability: Durability) -> Result<(), Error> {
        self.log.try_append(&self.log.encode(&record)?, durability)?;
        self.apply(record)
    }

    fn apply(&mut self, record: Record) -> Result<(), Error> {
        self.state.apply(record).map_err(|cause| self.log.failure(&format!("a record was refused: {cause}")))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // A program that panics may have lost the report, as one that is killed may.
        if self.state.unacknowledged.is_some()
            && self.is_reported()
            && !std::thread::panicking()
            && let Err(error) = self.commit(Record::Acknowledged {}, Durability::Written)
        {
            tracing::warn!(%error, "the journal cannot note that the last run was reported");
        }
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Journal").field("finished_runs", &self.finished_runs()).finish_non_exhaustive()
    }
}
