//! A run that waits for approvals, or for results from outside.

mod format;
mod version_1;

use super::state::State;
use super::{Decision, Event};
use crate::{Call, Conversation, ConversationError, Error, JournalError, json, text};

/// A run that waits for approvals, or for results from outside.
///
/// It holds the open turn with the results so far, and the conversation does not, so the
/// conversation stays sendable. Decide its calls and [resume](crate::Runner::resume) it, or
/// [abandon](Self::abandon) it. It can be stored with any serde format and resumed in another process.
#[must_use = "a pause holds results that the conversation does not; resume, abandon or store it"]
pub struct Pause(Box<Snapshot>);

#[derive(serde::Deserialize)]
struct Snapshot {
    /// The fingerprint of the conversation that it belongs to. It is empty if the pause cannot be resumed.
    fingerprint: String,
    /// The run's state, with an empty conversation in place of its own.
    state: State,
}

/// A pause was used with a conversation that is not, or no longer, the one that was paused.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.mismatch())]
pub struct StalePause(pub Pause);

impl Pause {
    pub(super) fn new(conversation: &Conversation, state: State) -> Self {
        Self(Box::new(Snapshot { state, fingerprint: conversation.fingerprint() }))
    }

    /// Leaves it good only for showing what waits, because the run is kept somewhere else.
    #[cfg(feature = "journal")]
    pub(crate) fn make_read_only(&mut self) {
        self.0.fingerprint.clear();
    }

    /// The calls that wait, also those of sub-agents, with the arguments that their tools will get.
    pub fn waiting(&self) -> Vec<Call> {
        self.0.state.waiting()
    }

    /// Decides the call with this [key](Call::key).
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if no call with this key is waiting for such a decision, and
    /// [`Error::Journal`] for a journal's pause.
    pub fn decide(&mut self, key: &str, decision: Decision) -> Result<(), Error> {
        if self.0.fingerprint.is_empty() {
            return Err(JournalError::ReadOnlyPause.into());
        }
        let transition = self.0.state.decision(key, decision)?;
        self.0.state.apply_while_paused(&transition).map_err(Error::Reply)
    }

    /// Stores the turn in the conversation with its finished results, and answers the rest as not started.
    ///
    /// # Errors
    ///
    /// If the conversation is not the one that was paused. The error hands the pause back.
    pub fn abandon(self, conversation: &mut Conversation) -> Result<(), StalePause> {
        let (mut state, _) = self.open(conversation)?;
        std::mem::swap(&mut state.conversation, conversation);
        *conversation = state.into_conversation();
        Ok(())
    }

    /// Why it does not fit a conversation.
    fn mismatch(&self) -> Error {
        if self.0.fingerprint.is_empty() {
            JournalError::ReadOnlyPause.into()
        } else {
            ConversationError::ChangedSincePause.into()
        }
    }

    /// The state and the events that are still to come, if `conversation` is the one that was paused.
    pub(super) fn open(self, conversation: &Conversation) -> Result<(State, Vec<Event>), StalePause> {
        if self.0.state.conversation.api() != conversation.api() || self.0.fingerprint != conversation.fingerprint() {
            return Err(StalePause(self));
        }
        let mut state = self.0.state;
        let events = state.announce();
        Ok((state, events))
    }
}

impl Conversation {
    /// A hash that is the same for conversations that differ only in layout and the order of keys, which stores change.
    pub(crate) fn fingerprint(&self) -> String {
        let sorted = |json: &str| serde_json::from_str(json).map_or_else(|_| json.into(), |value| json::sorted(&value));
        let hashes: Vec<_> = self.messages().map(|json| text::hash(&sorted(json)).to_string()).collect();
        format!("{:016x}", text::hash(&hashes.join(",")))
    }
}

impl std::fmt::Debug for Pause {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let waiting: Vec<_> = self.waiting().into_iter().map(|call| call.name).collect();
        formatter.debug_struct("Pause").field("waiting", &waiting).finish_non_exhaustive()
    }
}

/// This drops the pause.
impl From<StalePause> for Error {
    fn from(stale: StalePause) -> Self {
        stale.0.mismatch()
    }
}
