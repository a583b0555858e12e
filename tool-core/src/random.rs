//! Numbers and keys that differ each time.

use std::hash::{BuildHasher, RandomState};

/// From the standard library's hasher, which the system seeds at random.
pub(crate) fn number() -> u64 {
    RandomState::new().hash_one(())
}

pub(crate) fn key() -> String {
    format!("{:016x}{:016x}", number(), number())
}
