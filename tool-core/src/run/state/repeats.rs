//! Noticing a model that makes the same call again and again, and keeps getting the same result.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::CallState;
use crate::Outcome;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Repeats {
    /// For each recent turn, latest first, the sorted hashes of its calls with their results.
    turns: VecDeque<Vec<u32>>,
    /// How many of those have come since the last progress, with its own turn.
    since_progress: usize,
}

impl Repeats {
    /// Adds a turn. Returns, for each call, in how many of the last `2 * limit` turns it has had this result.
    pub fn add_turn(&mut self, calls: &[CallState], outcomes: &[Outcome], limit: u32) -> Vec<u32> {
        if limit == 0 {
            *self = Self::default();
            return vec![0; calls.len()];
        }
        let hash = |(call, outcome): (&CallState, &Outcome)| {
            let files: Vec<_> = outcome.content.media.iter().map(|media| &media.base64).collect();
            (!call.traits.polled)
                .then(|| FxBuildHasher.hash_one((&call.name, &call.arguments, outcome.text(), files)) as u32)
        };
        let hashes: Vec<_> = calls.iter().zip(outcomes).map(hash).collect();

        // A new write that succeeds is progress: after it, an old call may be worth making again.
        let is_progress = |((call, outcome), hash): ((&CallState, &Outcome), &Option<u32>)| {
            !call.read_only && !outcome.is_error() && hash.is_some() && self.count(*hash, usize::MAX) == 0
        };
        let has_progress = calls.iter().zip(outcomes).zip(&hashes).any(is_progress);
        let mut turn: Vec<_> = hashes.iter().flatten().copied().collect();
        turn.sort_unstable();
        self.turns.push_front(turn);
        self.turns.truncate((limit as usize).saturating_mul(2));
        self.since_progress =
            if has_progress { 1 } else { self.since_progress.saturating_add(1).min(self.turns.len()) };
        hashes.into_iter().map(|hash| self.count(hash, self.since_progress)).collect()
    }

    /// In how many of the latest `turns` turns this hash is.
    fn count(&self, hash: Option<u32>, turns: usize) -> u32 {
        let Some(hash) = hash else { return 0 };
        self.turns.iter().take(turns).filter(|turn| turn.binary_search(&hash).is_ok()).count() as u32
    }
}
