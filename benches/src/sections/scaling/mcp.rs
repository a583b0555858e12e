//! A call over MCP: our client to our server in a child process, on stdio.

use anyhow::Result;
use tool_core::mcp::{Remote, Server};

use super::compare;
use crate::contestants::{floor, ours};
use crate::system;
use crate::timing::{Case, block_on};
use crate::workload::order;

pub fn rows() -> Result<()> {
    let tools = block_on(Remote::command(system::child(&["--mcp-server"])?).connect())?.tools;
    compare("A call over MCP on stdio, checked on both sides", [10, 100], "KB", |kilobytes| {
        let (tools, arguments) = (tools.clone(), order(kilobytes * 1024, "3"));
        let expected = block_on(floor::text("place", &arguments));
        Case::new(async move || tools.call("place", &arguments).await, |outcome| assert_eq!(outcome.text(), expected))
    });
    Ok(())
}

pub fn serve() -> Result<()> {
    Ok(block_on(Server::new(ours::all_tools()).stdio())?)
}
