//! What a run tells the application as it goes.

use std::time::Duration;

use crate::{Call, Content, Outcome, Usage};

/// Something that happened in a run. Listen with [`Run::on_event`](crate::Run::on_event).
///
/// Variants and their named fields can be added in any release, so match with `..` and `_`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// More of the model's text. Without streaming, each reply's text comes at once.
    Text(String),
    /// More of the model's thinking, when streaming.
    Thinking(String),
    /// The tokens of one reply. It also marks that reply's end.
    Usage(Usage),
    /// A request is about to be sent again. No tool runs again because of it.
    Retry(Retry),
    /// These messages have been [trimmed](crate::Runner::trim) from the conversation, or replaced by a summary.
    Trimmed(Vec<String>),
    /// Images or documents have become notes for good, to keep a request within the API's limits.
    #[non_exhaustive]
    FilesRemoved {
        /// How many.
        count: usize,
    },
    /// A call is waiting for a decision.
    ApprovalNeeded(Call),
    /// A call to an [external](crate::Tool::external) tool is waiting for its result.
    ResultNeeded(Call),
    /// A message from [`Steering`](crate::Steering) has entered the conversation.
    Steered(Content),
    /// A tool has started.
    CallStarted(Call),
    /// A tool has reported [progress](crate::Context::progress).
    #[non_exhaustive]
    Progress {
        /// The call's [key](Call::key).
        key: String,
        /// What the tool said.
        message: String,
    },
    /// A call has its answer. It comes once for every call, also one that never started, unless the
    /// run is dropped or abandoned.
    #[non_exhaustive]
    CallFinished {
        /// The call.
        call: Call,
        /// Its answer, with the causes that the model does not see.
        outcome: Outcome,
    },
    /// Something happened in a [sub-agent](crate::Runner::into_tool).
    #[non_exhaustive]
    SubAgent {
        /// The call that started the sub-agent.
        call: Call,
        /// What happened. For a sub-agent's own sub-agent, it is a `SubAgent` too.
        event: Box<Event>,
    },
}

/// Why a request is sent again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// It failed in a way that may pass.
    Failed {
        /// The error's text.
        error: String,
        /// The wait before the next attempt.
        delay: Duration,
    },
    /// The provider could not compile the strict tools. This runner sends them non-strict from now on.
    NotStrict,
    /// Signed thinking no longer matched the tools or the system prompt, and has been removed for good.
    ThinkingRemoved,
    /// The prompt was too long, and the conversation is trimmed.
    TooLong,
    /// The request had too many bytes. Its oldest files have become notes, or if it has none it is trimmed.
    TooLarge,
    /// The request had too many images, and the oldest have become notes.
    TooManyImages,
    /// The provider refused an image or a document, and a note takes its place.
    FileRefused,
    /// The server rejected a call that the model wrote. The model is told, and tries again.
    CallRejected,
    /// The code execution container that the request named is gone, and the request goes without it.
    ContainerExpired,
    /// The server takes no structured output beside tools. This runner asks through an answer tool from now on.
    AnswerTool,
}
