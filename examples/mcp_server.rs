//! The shop's tools as an MCP server: `cargo run --example mcp_server -- --help`.

#[expect(dead_code, reason = "a server needs the tools, but no model")]
mod shop;

use std::net::Ipv4Addr;

use clap::Parser;
use tool_core::mcp::Server;
use tool_core::tools;

/// Serve the shop's tools over MCP, on standard input and output.
#[derive(Parser)]
struct Options {
    /// Serve over HTTP instead, on this port of loopback. With 0, a free one is chosen.
    #[arg(long, value_name = "PORT")]
    http: Option<u16>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = Server::new(tools![shop::lookup_order]).name("shop", "1.0.0");
    let Some(port) = Options::parse().http else { return Ok(server.stdio().await?) };

    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", server.http())).await?)
}
