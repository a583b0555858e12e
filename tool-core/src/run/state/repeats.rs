//! Noticing a model that makes the same call again and again, and keeps getting the same result.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::CallState;
use crate::Outcome;

/// For each recent turn, the sorted hashes of its calls with their results.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Repeats(VecDeque<Vec<u32>>);

impl Repeats {
    /// Adds a turn. Returns, for each call, in how many of the last `2 * limit` turns it has had this result.
    pub fn add_turn(&mut self, calls: &[CallState], outcomes: &[Outcome], limit: u32) -> Vec<u32> {
        let hash = |(call, outcome): (&CallState, &Outcome)| {
            let files: Vec<_> = outcome.content.media.iter().map(|media| &media.base64).collect();
            (!call.traits.polled)
                .then(|| FxBuildHasher.hash_one((&call.name, &call.arguments, outcome.text(), files)) as u32)
        };
        let hashes: Vec<_> = calls.iter().zip(outcomes).map(hash).collect();

        // A new write that succeeds is progress: after it, an old call may be worth making again.
        let mut results = calls.iter().zip(outcomes).zip(&hashes);
        if results.any(|((call, outcome), hash)| {
            !call.read_only && !outcome.is_error() && hash.is_some() && self.count(*hash) == 0
        }) {
            self.0.clear();
        }
        let mut turn: Vec<_> = hashes.iter().flatten().copied().collect();
        turn.sort_unstable();
        self.0.push_front(turn);
        self.0.truncate((limit as usize).saturating_mul(2));
        hashes.into_iter().map(|hash| self.count(hash)).collect()
    }

    fn count(&self, hash: Option<u32>) -> u32 {
        let Some(hash) = hash else { return 0 };
        self.0.iter().filter(|turn| turn.binary_search(&hash).is_ok()).count() as u32
    }
}
