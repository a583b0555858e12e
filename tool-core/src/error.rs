//! The library's errors.

#[cfg(feature = "run")]
mod journal;

use crate::Note;
use crate::text::printable;
#[cfg(feature = "run")]
pub use journal::JournalError;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why something could not be built, sent or read.
///
/// A tool that fails is not an `Error`: it is an [`Outcome`](crate::Outcome) that the model reads.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tool, a toolset or a tool list is not usable as declared.
    #[error(transparent)]
    Tool(#[from] ToolError),
    /// A conversation, or something to be added to it, would be refused by the provider.
    #[cfg(feature = "run")]
    #[error(transparent)]
    Conversation(#[from] crate::ConversationError),
    /// A setting or an environment variable is missing or not usable.
    #[error("{0}")]
    Setting(String),
    /// The provider answered with an error.
    #[error(transparent)]
    Api(ApiError),
    /// The request or its reply did not get through. The boxed error is the source.
    #[error("the request failed: {}", with_root_cause(&**.0))]
    Transport(#[source] BoxError),
    /// The reply is not what this API sends, ended early, or is too large.
    #[error("the reply cannot be read: {}", printable(.0))]
    Reply(String),
    /// A journal cannot be opened or written, or was given input that it cannot take now.
    #[cfg(feature = "run")]
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// A run ended for this reason before the model had finished. A pause in it can still be resumed.
    #[cfg(feature = "run")]
    #[error("{}{}", .0, .0.advice())]
    Unfinished(Box<crate::End>),
}

/// Why a tool, a toolset or a tool list is not usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    /// Two tools have this name.
    #[error("two tools are named `{}`; rename one, or give its toolset a prefix", .0.escape_debug())]
    DuplicateName(String),
    /// No tool has this name.
    #[error("there is no tool named `{0}`")]
    UnknownName(String),
    /// A tool's name, description, schema or provider fields are not valid.
    #[error("tool `{}`: {}", printable(.tool), printable(.reason))]
    Invalid {
        /// The tool's name.
        tool: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A server tool's entry is not a JSON object.
    #[error("a server tool must be a JSON object")]
    InvalidServerTool,
    /// [`Definitions::require_strict`](crate::Definitions::require_strict) found these notes on the list.
    #[error("{}", .0.iter().map(Note::to_string).collect::<Vec<_>>().join("\n"))]
    NotStrict(Vec<Note>),
    /// The provider would refuse the list for this reason, such as its number of tools.
    #[error("the provider will refuse this tool list: {0}")]
    ListRefused(String),
    /// The type asked for as structured output is not usable, for this reason.
    #[error("the output type: {0}")]
    OutputType(String),
}

impl ToolError {
    pub(crate) fn invalid(tool: &str, reason: impl ToString) -> Self {
        Self::Invalid { tool: tool.into(), reason: reason.to_string() }
    }
}

/// An error from a provider.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the provider answered {status}: {}{}", printable(.message), request_suffix(.request_id.as_deref()))]
#[non_exhaustive]
pub struct ApiError {
    /// The HTTP status. It is 200 for an error inside a reply or stream.
    pub status: u16,
    /// The provider's own message, or the start of a body that has none.
    pub message: String,
    /// The provider's name for this kind of error.
    pub code: Option<String>,
    /// The id to quote to the provider's support.
    pub request_id: Option<String>,
}

fn request_suffix(id: Option<&str>) -> String {
    id.map(|id| format!(" (request {})", id.escape_debug())).unwrap_or_default()
}

/// An error's text, and that of its last cause unless it already holds it.
pub(crate) fn with_root_cause(error: &dyn std::error::Error) -> String {
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    let text = error.to_string();
    match root {
        Some(root) if !text.contains(&root) => format!("{text}: {root}"),
        _ => text,
    }
}
