//! The Model Context Protocol: serve a [`Toolset`](crate::Toolset), or use a server's tools as one.
//!
//! The protocol itself is [`rmcp`]'s.
//!
//! ```no_run
//! use tool_core::mcp::{Remote, Server};
//!
//! # async fn relay() -> Result<(), tool_core::Error> {
//! let imported = Remote::command(std::process::Command::new("shop-server")).connect().await?;
//! Server::new(imported.tools).stdio().await
//! # }
//! ```

mod approval;
mod call;
mod caller;
mod child;
mod client;
mod connection;
mod content;
mod entry;
mod error;
mod incoming;
mod lines;
mod listing;
mod pages;
mod pending;
mod remote;
mod rounding;
mod scan;
mod secrets;
mod server;
mod service;
mod verbatim;

pub use error::ConnectError;
pub use remote::{Imported, Remote};
pub use server::Server;
pub use service::HttpService;

/// How long a write may go on after its timeout or cancellation, before nobody waits for it any more.
const TIME_TO_FINISH: std::time::Duration = std::time::Duration::from_secs(300);

/// How long a peer has to take a notification.
const TIME_TO_NOTIFY: std::time::Duration = std::time::Duration::from_secs(30);

fn this_library() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}
