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
mod lines;
mod listing;
mod remote;
mod rounding;
mod secrets;
mod server;
mod service;
mod verbatim;

pub use remote::{Imported, Remote};
pub use server::Server;
pub use service::HttpService;

fn this_library() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}
