//! The limits on calls.

use std::time::Duration;

/// The limits on a toolset's calls. Change them with [`Toolset::limits`](crate::Toolset::limits).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The time for a call to a tool that sets none of its own: 300 s.
    pub timeout: Duration,
    /// The time after its timeout in which a tool that watches for cancellation may still return its own result: 2 s.
    pub grace: Duration,
    /// The text of one result: 100,000 bytes.
    pub result_bytes: usize,
    /// The text of one error: 4,000 bytes.
    pub error_bytes: usize,
    /// The text of all results of one turn: 400,000 bytes. The longest are cut first.
    pub turn_bytes: usize,
    /// One call's arguments: 10,000,000 bytes.
    pub argument_bytes: usize,
    /// The nesting of one call's arguments: 64 levels. `serde_json` decodes no more than 127.
    pub argument_depth: usize,
    /// How many `read_only` calls of a turn run at once, and how many calls an MCP server runs at once: 16.
    pub calls_at_once: usize,
    /// Whether a write that fails holds back the later writes of its turn, which are answered `Not started`: true.
    /// A write is a call to any tool that is not `read_only`.
    pub hold_back_writes: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(300),
            grace: Duration::from_secs(2),
            result_bytes: 100_000,
            error_bytes: 4_000,
            turn_bytes: 400_000,
            argument_bytes: 10_000_000,
            argument_depth: 64,
            calls_at_once: 16,
            hold_back_writes: true,
        }
    }
}
