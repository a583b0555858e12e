//! Staying under Temporal's limit for one payload. A workflow that goes over it is stuck, not failed.

use serde::Serialize;

/// A little under the server's default of 2 MiB, which also counts a payload's metadata.
const LIMIT: usize = 2_000_000;

pub fn fits(value: &impl Serialize) -> bool {
    serde_json::to_vec(value).is_ok_and(|json| json.len() <= LIMIT)
}
