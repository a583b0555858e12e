//! Trimming during a run: rarely, and then by half, so that the prompt cache survives in between.

use super::Machine;
use crate::Budget;

#[derive(Default)]
pub(super) struct Trimming {
    /// How many messages have been measured, and their size.
    measured: (usize, usize),
    /// Whether the provider has already refused this turn's request as too long.
    pub was_refused: bool,
    /// What was removed, until the driver is told.
    removed: Vec<String>,
}

impl Trimming {
    pub fn measure_again(&mut self) {
        self.measured = (0, 0);
    }
}

impl Machine<'_> {
    /// Trims a conversation that is over its budget. Returns what the driver has not yet been told of.
    pub(super) fn trim(&mut self) -> Option<Vec<String>> {
        // A reply in parts is continued with the very same request.
        let budget = self.plan.trim.as_ref().filter(|_| self.progress.partial.is_none())?;
        if self.trimming.removed.is_empty() && self.size(budget) > budget.limit {
            self.shrink(budget, budget.limit / 2, budget.limit);
        }
        Some(std::mem::take(&mut self.trimming.removed)).filter(|removed| !removed.is_empty())
    }

    /// Trims a conversation that the provider found too long. Returns whether sending it again is worth it.
    pub(super) fn halve(&mut self) -> bool {
        let Some(budget) = self.plan.trim.as_ref().filter(|_| !self.trimming.was_refused) else { return false };
        self.trimming.was_refused = true;
        let target = self.size(budget) / 2;
        self.shrink(budget, target, target);
        !self.trimming.removed.is_empty()
    }

    fn size(&mut self, budget: &Budget) -> usize {
        let (count, size) = self.trimming.measured;
        let api = self.conversation.api();
        let fresh = self.conversation.messages().rev().take(self.conversation.len().saturating_sub(count));
        self.trimming.measured =
            (self.conversation.len(), fresh.fold(size, |size, json| size.saturating_add(budget.cost(api, json))));
        self.trimming.measured.1
    }

    fn shrink(&mut self, budget: &Budget, target: usize, limit: usize) {
        self.trimming.removed = self.conversation.shrink(budget, target, limit);
        self.trimming.measure_again();
    }
}
