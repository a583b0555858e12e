//! Trimming during a run: rarely, and then by half, so that the prompt cache survives in between.

use super::Machine;
use crate::{Budget, Event};

#[derive(Default)]
pub(super) struct Trimming {
    /// How many messages have been measured, and their size.
    measured: (usize, usize),
    /// Whether the provider has already refused this turn's request as too long.
    pub was_refused: bool,
}

impl Trimming {
    /// Forgets the size if it counts any message after the first `kept`, which an edit has left as they were.
    pub fn forget_after(&mut self, kept: usize) {
        if self.measured.0 > kept {
            self.measured = (0, 0);
        }
    }
}

impl Machine {
    /// Trims a conversation that is over its budget.
    pub(super) fn trim(&mut self) {
        // A reply in parts is continued with the very same request.
        let may_trim = self.state.partial.is_none() && self.state.conversation.awaits_model();
        let Some(budget) = self.plan.trim.clone().filter(|_| may_trim) else { return };
        if self.size(&budget) > budget.limit {
            self.shrink(&budget, budget.limit / 2, budget.limit);
        }
    }

    /// Trims a conversation that the provider found too long. Returns whether sending it again is worth it.
    pub(super) fn halve(&mut self) -> bool {
        let Some(budget) = self.plan.trim.clone().filter(|_| !self.trimming.was_refused) else { return false };
        self.trimming.was_refused = true;
        let target = self.size(&budget) / 2;
        self.shrink(&budget, target, target)
    }

    fn size(&mut self, budget: &Budget) -> usize {
        let (conversation, (count, size)) = (&self.state.conversation, self.trimming.measured);
        let new = conversation.messages().rev().take(conversation.len().saturating_sub(count));
        let size = new.fold(size, |size, json| size.saturating_add(budget.cost(conversation.api(), json)));
        self.trimming.measured = (conversation.len(), size);
        size
    }

    fn shrink(&mut self, budget: &Budget, target: usize, limit: usize) -> bool {
        let mut removed = Vec::new();
        let is_changed = self.edit(|conversation| {
            removed = conversation.shrink(budget, target, limit);
            !removed.is_empty()
        });
        if is_changed {
            self.emit(Event::Trimmed(removed));
        }
        is_changed
    }
}
