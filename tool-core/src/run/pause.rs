//! A run that waits for approvals.

mod format;

use std::fmt;

use super::Decision;
use super::machine::Progress;
use super::turn::{Stage, Turn};
use crate::{Api, Call, Conversation, Error, Limits, Toolset, json, text};

const OF_A_JOURNAL: &str = "this run is kept in a journal; use `Journal::decide` and `Journal::resume`";

/// A run that waits for approvals.
///
/// It holds the open turn with the results so far, and the conversation does not, so the
/// conversation stays sendable. Decide its calls and [resume](crate::Runner::resume) it, or
/// [abandon](Self::abandon) it. It can be stored with any serde format and resumed in another process.
#[derive(Debug)]
#[must_use = "a pause holds results that the conversation does not; resume, abandon or store it"]
pub struct Pause(Box<Paused>);

#[derive(Debug)]
struct Paused {
    api: Api,
    /// The [`fingerprint`] of the conversation that it belongs to. Empty for a journal's, which fits none.
    conversation: String,
    progress: Progress,
    turn: Turn,
    turn_bytes: usize,
    error_bytes: usize,
}

/// A pause was used with a conversation that is not, or no longer, the one that was paused.
#[derive(Debug)]
pub struct StalePause(pub Pause);

impl Pause {
    pub(super) fn new(conversation: &Conversation, progress: Progress, mut turn: Turn, limits: &Limits) -> Self {
        turn.slots.iter_mut().filter(|slot| slot.stage == Stage::Ready).for_each(|slot| slot.stage = Stage::Waiting);
        Self(Box::new(Paused {
            api: conversation.api(),
            conversation: fingerprint(conversation),
            progress,
            turn,
            turn_bytes: limits.turn_bytes,
            error_bytes: limits.error_bytes,
        }))
    }

    /// Leaves it good only for showing what waits. A journal would never learn of a call that ran from it.
    pub(super) fn leave_to_journal(&mut self) {
        self.0.conversation.clear();
    }

    /// The calls that have no decision yet, with the arguments that their tools will get.
    pub fn waiting(&self) -> Vec<Call> {
        self.0.turn.waiting()
    }

    /// Decides the call with this [key](Call::key).
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if no call with this key is waiting, and [`Error::Journal`] for a journal's pause.
    pub fn decide(&mut self, key: &str, decision: Decision) -> Result<(), Error> {
        if self.0.conversation.is_empty() {
            return Err(Error::Journal(OF_A_JOURNAL.into()));
        }
        let index = self.0.turn.find_waiting(key)?;
        // Hooks see an approved call again, in the process and with the values that resume it.
        self.0.turn.decide(index, decision, Stage::Waiting, self.0.error_bytes);
        Ok(())
    }

    /// Stores the turn in the conversation with its finished results, and answers the rest as not started.
    ///
    /// # Errors
    ///
    /// If the conversation is not the one that was paused. The error hands the pause back.
    pub fn abandon(self, conversation: &mut Conversation) -> Result<(), StalePause> {
        let paused = self.of(conversation)?;
        paused.turn.close(conversation, paused.turn_bytes);
        Ok(())
    }

    pub(super) fn reopen(self, conversation: &Conversation, tools: &Toolset) -> Result<(Progress, Turn), StalePause> {
        let Paused { progress, mut turn, .. } = self.of(conversation)?;
        turn.reopen(tools);
        Ok((progress, turn))
    }

    fn of(self, conversation: &Conversation) -> Result<Paused, StalePause> {
        let is_same = self.0.api == conversation.api() && self.0.conversation == fingerprint(conversation);
        if is_same { Ok(*self.0) } else { Err(StalePause(self)) }
    }
}

/// The same for conversations that differ only in layout and the order of keys, which stores change.
pub(crate) fn fingerprint(conversation: &Conversation) -> String {
    let hash =
        |json: &str| text::hash(&serde_json::from_str(json).map_or_else(|_| json.into(), |value| json::sorted(&value)));
    let hashes: Vec<_> = conversation.messages().map(|json| hash(json).to_string()).collect();
    format!("{:016x}", text::hash(&hashes.join(",")))
}

impl fmt::Display for StalePause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changed = "the conversation has changed since the run was paused";
        formatter.write_str(if self.0.0.conversation.is_empty() { OF_A_JOURNAL } else { changed })
    }
}

impl std::error::Error for StalePause {}

/// This drops the pause.
impl From<StalePause> for Error {
    fn from(stale: StalePause) -> Self {
        crate::ConversationError::InvalidEdit(stale.to_string()).into()
    }
}
