//! The `coder` example, run as a process against a provider on loopback.

#![cfg(unix)]

mod commands;
mod files;
mod rig;
mod runs;
#[expect(dead_code, reason = "the tests of the APIs use the rest")]
#[path = "../apis/server.rs"]
mod server;
