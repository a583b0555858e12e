//! Runs that survive a crash, on one machine.

mod file;
mod log;
mod record;
mod runs;
mod unblock;

use std::fmt;
use std::path::Path;

use serde_json::value::RawValue;

use crate::run::state::{Edit, Transition};
use crate::tool::BackgroundWrites;
use crate::{Call, Content, Conversation, Decision, Error, JournalError, Run, Runner, text};
use file::{Durability, JournalFile};
use record::Record;
use runs::Runs;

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
    file: JournalFile,
    runs: Runs,
    /// Shared by all runs, since a write can outlive the one that started it.
    writes: BackgroundWrites,
    /// Why a transition was left out. Nothing is appended after it, and the next sync fails with it.
    failure: Option<Error>,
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
        let mut runs: Option<Runs> = None;
        let mut file = JournalFile::open(path.as_ref(), |record| match &mut runs {
            Some(runs) => runs.read(record),
            None => Runs::from_record(record).map(|new| runs = Some(new)),
        })?;
        let runs = match runs {
            Some(runs) => runs,
            None => {
                let first = file.encode(&Record::Start { api: start.api(), messages: raw(&start.to_json()) })?;
                let runs = Runs::from_record(&first).map_err(|reason| file.damaged(Some(1), reason))?;
                file.append(&first);
                file.sync()().and_then(|()| file.sync_folder())?;
                runs
            }
        };
        runs.last.check().map_err(|error| file.damaged(None, error))?;
        let (path, found, expected) = (file.path.clone(), runs.last.conversation.api(), start.api());
        if found != expected {
            return Err(JournalError::OtherApi { path, found, expected }.into());
        } else if !start.is_empty() && runs.start != start.fingerprint() {
            return Err(JournalError::OtherConversation { path }.into());
        }
        Ok(Self::new(file, runs))
    }

    /// A journal without a file, for a program in which the file is optional. It works the same until it is dropped.
    pub fn in_memory(start: Conversation) -> Self {
        Self::new(JournalFile::default(), Runs::new(start))
    }

    fn new(file: JournalFile, runs: Runs) -> Self {
        Self { file, runs, writes: BackgroundWrites::default(), failure: None, reported_runs: 0 }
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
        if self.is_resumable() && self.runs.input == input {
            return Ok(self.run_last(runner));
        } else if self.is_unfinished() {
            return Err(JournalError::UnfinishedRun { path: self.file.path.clone() }.into());
        }
        let repaired = self.conversation().opened_to_user()?;
        let mut conversation = repaired.as_ref().unwrap_or(self.conversation()).clone();
        conversation.user(content)?;
        if let Some(repaired) = repaired {
            self.add(&Transition::Edited(Edit::between(self.conversation(), &repaired)))?;
        }
        let message = raw(conversation.messages().next_back().unwrap_or_default());
        self.add(&Record::User { key: crate::random::key(), input, message })?;
        Ok(self.run_last(runner))
    }

    /// Goes on with the last run, if it is unfinished. If it finished and its caller may not have learned of it,
    /// this gives its report, as [`run`](Self::run) does.
    pub fn resume<'a>(&'a mut self, runner: &'a Runner) -> Option<Run<'a>> {
        self.is_resumable().then(|| self.run_last(runner))
    }

    /// The conversation so far, without a turn whose calls are not all answered.
    pub fn conversation(&self) -> &Conversation {
        &self.runs.last.conversation
    }

    /// How many runs have finished.
    pub fn finished_runs(&self) -> usize {
        self.runs.finished
    }

    /// Whether the last run is unfinished.
    pub fn is_unfinished(&self) -> bool {
        !self.runs.last.is_finished
    }

    /// The calls that wait for an approval or a result, also those of sub-agents, with the arguments that their tools will get.
    pub fn waiting(&self) -> Vec<Call> {
        self.runs.last.waiting()
    }

    /// Records a decision for the waiting call with this [key](Call::key), for [`resume`](Self::resume).
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if no such call is waiting, and [`Error::Journal`] if the file cannot be written or
    /// synced. The call then still waits.
    pub fn decide(&mut self, key: &str, decision: Decision) -> Result<(), Error> {
        self.commit(&self.runs.last.decision(key, decision)?, Durability::Synced)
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
            self.commit(&Transition::Ended { reason: "the run was abandoned".into(), ending: None }, Durability::Synced)
        } else if self.runs.is_unacknowledged {
            self.commit(&Record::Acknowledged {}, Durability::Synced)
        } else {
            self.file.sync()()
        }
    }

    /// Whether the last run is unfinished, or has finished without its caller knowing.
    fn is_resumable(&self) -> bool {
        self.is_unfinished() || (self.runs.is_unacknowledged && !self.is_reported())
    }

    /// Whether this journal has handed over the report of the last run that finished.
    fn is_reported(&self) -> bool {
        self.reported_runs == self.runs.finished
    }

    /// Adds a record that can wait for the next sync. It is read back first, so that the file always opens.
    fn add(&mut self, record: &impl serde::Serialize) -> Result<(), Error> {
        let json = self.file.encode(record)?;
        self.runs.read(&json).map_err(|reason| self.file.damaged(None, reason))?;
        self.file.append(&json);
        Ok(())
    }

    /// Adds a record now or not at all, so that the caller can try again after an error.
    fn commit(&mut self, record: &impl serde::Serialize, durability: Durability) -> Result<(), Error> {
        let json = self.file.encode(record)?;
        self.file.try_append(&json, durability)?;
        self.runs.read(&json).map_err(|reason| self.file.damaged(None, reason))
    }
}

/// JSON that a conversation holds.
fn raw(json: &str) -> &RawValue {
    serde_json::from_str(json).unwrap_or(RawValue::NULL)
}

impl Drop for Journal {
    fn drop(&mut self) {
        // A program that panics may have lost the report, as one that is killed may.
        if self.runs.is_unacknowledged
            && self.is_reported()
            && !std::thread::panicking()
            && let Err(error) = self.commit(&Record::Acknowledged {}, Durability::Written)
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
