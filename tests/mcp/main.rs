//! MCP in both directions, with rmcp's client and server and with the Python SDK's.

mod approvals;
mod children;
mod fakes;
mod http;
mod import;
mod lists;
#[path = "../runs/pool.rs"]
mod pool;
mod python;
mod replies;
mod scheduling;
mod serve;
mod stdio;
mod support;
mod verbatim;
