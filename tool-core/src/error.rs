//! The library's one error type.

use std::fmt;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why something could not be built, sent or read.
///
/// A tool that fails is not an `Error`: it is an [`Outcome`](crate::Outcome) that the model reads.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A tool, a toolset or a tool list is not usable as declared.
    Tool(String),
    /// A conversation, or something to be added to it, would be refused by the provider.
    Conversation(crate::ConversationError),
    /// A setting or an environment variable is missing or not usable.
    Setting(String),
    /// The provider answered with an error.
    Api(ApiError),
    /// The request or its reply did not get through.
    Transport(BoxError),
    /// The reply is not what this API sends, ended early, or is too large.
    Reply(String),
    /// A journal cannot be opened or written, or was given input that it cannot take now.
    Journal(String),
    /// A run ended before the model had finished.
    Unfinished(String),
}

/// An error from a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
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

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(message) | Self::Journal(message) | Self::Setting(message) | Self::Unfinished(message) => {
                formatter.write_str(message)
            }
            Self::Conversation(error) => error.fmt(formatter),
            Self::Api(ApiError { status, message, request_id, .. }) => {
                write!(formatter, "the provider answered {status}: {}", crate::text::printable(message))?;
                request_id.iter().try_for_each(|id| write!(formatter, " (request {})", id.escape_debug()))
            }
            Self::Transport(error) => write!(formatter, "the request failed: {}", with_root_cause(&**error)),
            Self::Reply(message) => write!(formatter, "the reply cannot be read: {}", crate::text::printable(message)),
        }
    }
}

impl std::error::Error for Error {}

/// An error's text, and that of its last cause unless it already holds it.
pub(crate) fn with_root_cause(error: &dyn std::error::Error) -> String {
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    let text = error.to_string();
    root.filter(|root| !text.contains(root)).map_or(text.clone(), |root| format!("{text}: {root}"))
}
