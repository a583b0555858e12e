//! Why a conversation or a history cannot be read or changed.

use super::Fault;
use crate::Error;

/// The most faults that an error's text lists.
const MAX_LISTED: usize = 10;

/// The cause of an [`Error::Conversation`]. Whatever was asked for has changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConversationError {
    /// The provider would refuse it for these faults.
    #[error("the provider would refuse this:{}", list(.0))]
    Faults(Vec<Fault>),
    /// It is not JSON, or not messages of this API.
    #[error("{reason}")]
    #[non_exhaustive]
    Unreadable {
        /// What is wrong, and where.
        reason: String,
        /// The parser's error, if there is one.
        source: Option<serde_json::Error>,
    },
    /// What a trim has to keep is over the budget.
    #[error(
        "the history cannot be trimmed to {}: system messages, a compaction, the first and the latest thing that the \
         user wrote, and the last round have to stay, and take {}",
        crate::text::count(*.limit, .unit),
        crate::text::count(*.needed, .unit)
    )]
    #[non_exhaustive]
    OverBudget {
        /// The budget.
        limit: usize,
        /// The size of what has to stay.
        needed: usize,
        /// What both count: `message`, `byte` or `unit`.
        unit: &'static str,
    },
    /// The provider takes no other message until the model has answered.
    #[error("{0}")]
    ModelMustAnswer(&'static str),
    /// A new message is blank, or holds a file or a block that it may not.
    #[error("{0}")]
    InvalidMessage(String),
    /// An edit names something that is not there, or cannot be made.
    #[error("{0}")]
    InvalidEdit(String),
    /// Each repair led to another fault.
    #[error("the history is too damaged to repair")]
    Unrepairable,
    /// A run's model speaks another API than its conversation is for.
    #[error("the conversation is for {conversation}, and the model speaks {model}")]
    OtherApi {
        /// The conversation's API.
        conversation: crate::Api,
        /// The model's.
        model: crate::Api,
    },
    /// A run was started on a conversation that ends with the model's own message.
    #[error("the model has nothing to answer; add a user's message first")]
    NothingToAnswer,
    /// No call with this key is waiting for a decision.
    #[error("no call with the key `{}` is waiting", .0.escape_debug())]
    NotWaiting(String),
    /// A call that waits for an approval was given a result, or one that waits for a result was approved.
    #[error("{0}")]
    WrongDecision(&'static str),
    /// The conversation is not the one that a pause belongs to.
    #[error("the conversation has changed since the run was paused")]
    ChangedSincePause,
}

pub(super) fn unreadable(reason: impl Into<String>) -> Error {
    ConversationError::Unreadable { reason: reason.into(), source: None }.into()
}

pub(super) fn bad_json(what: &str, source: serde_json::Error) -> Error {
    ConversationError::Unreadable { reason: format!("{what}: {source}"), source: Some(source) }.into()
}

/// Fails if there is any fault.
pub(super) fn refuse(faults: Vec<Fault>) -> Result<(), Error> {
    if faults.is_empty() { Ok(()) } else { Err(ConversationError::Faults(faults).into()) }
}

fn list(faults: &[Fault]) -> String {
    let more = (faults.len() > MAX_LISTED).then(|| format!("\nand {} more", faults.len() - MAX_LISTED));
    faults.iter().take(MAX_LISTED).map(|fault| format!("\n{fault}")).chain(more).collect()
}
