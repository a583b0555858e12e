//! MCP in both directions, with rmcp's client and server and with the Python SDK's.

mod approvals;
mod http;
mod import;
#[path = "../runs/pool.rs"]
mod pool;
mod python;
mod scheduling;
mod serve;
mod stdio;
mod support;
mod verbatim;
