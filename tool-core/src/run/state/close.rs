//! Moving the open turn into the conversation.

use super::{Ending, State, Status};
use crate::{Outcome, text};

impl State {
    pub(crate) fn close_turn_if_answered(&mut self) {
        self.first_open += self.calls[self.first_open..].iter().take_while(|call| call.is_answered()).count();
        if self.first_open == self.calls.len() {
            self.close_turn();
        }
    }

    /// Adds the open turn to the conversation, with a result for each call, whatever became of it.
    pub(super) fn close_turn(&mut self) {
        if self.calls.is_empty() {
            return;
        }
        self.usage = self.total_usage();
        let mut calls = std::mem::take(&mut self.calls);
        let mut outcomes: Vec<_> = calls.iter_mut().map(|call| call.take_outcome()).collect();
        // A supplied result that the run never came back to has not been cut yet.
        for (_, outcome) in calls.iter().zip(&mut outcomes).filter(|(call, _)| call.status == Status::Supplied) {
            let limit = if outcome.is_error() && self.error_bytes > 0 { self.error_bytes } else { self.result_bytes };
            outcome.cut(limit);
        }
        let (limit, repeats) = (self.max_repeats, self.repeats.add_turn(&calls, &outcomes, self.max_repeats));
        cut_longest(&mut outcomes, self.turn_bytes);

        for ((call, outcome), count) in calls.iter().zip(&mut outcomes).zip(repeats) {
            let warning = (count > 1 && count >= limit.div_ceil(2)).then(|| {
                format!("[This call has now given the same result {count} times. Do something else: the run ends at {limit}.]")
            });
            for note in call.note.iter().chain(&warning) {
                outcome.content.text.extend(["\n\n", note]);
            }
            if count > 1 && count >= limit {
                self.ending.get_or_insert_with(|| Ending::Repeating(text::to_name(&call.name, 128).to_string()));
            }
        }
        self.conversation.add_turn(&std::mem::take(&mut self.messages), &outcomes, true);
        self.first_open = 0;
    }
}

/// Cuts the longest results to one length, so that all together fit `bytes`.
fn cut_longest(outcomes: &mut [Outcome], mut bytes: usize) {
    let mut by_length: Vec<_> = outcomes.iter_mut().collect();
    by_length.sort_by_key(|outcome| outcome.text().len());
    let count = by_length.len();
    for (index, outcome) in by_length.into_iter().enumerate() {
        outcome.cut(bytes / (count - index));
        bytes = bytes.saturating_sub(outcome.text().len());
    }
}
