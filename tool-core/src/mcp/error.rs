//! Why a server's tools could not be imported.

use std::io;
use std::time::Duration;

/// Why [`Remote::connect`](super::Remote::connect) failed. It is the source of the [`Error::Transport`](crate::Error).
///
/// Each [`io::Error`] has the cause's text with its secrets masked, and the kind of any I/O error behind it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The server's program cannot be started.
    #[error("the MCP server cannot be used: {0}")]
    Spawn(#[source] io::Error),
    /// A header is invalid, or the server cannot be reached, refuses the connection or does not speak MCP.
    #[error("the MCP server cannot be used: {0}")]
    Handshake(#[source] io::Error),
    /// The server's list of tools cannot be read, or has no end.
    #[error("the MCP server cannot be used: {0}")]
    ToolList(#[source] io::Error),
    /// The whole list did not arrive within this time.
    #[error("the MCP server cannot be used: no list within {0:?}")]
    Timeout(Duration),
}
