//! Removing old rounds to fit a budget.

use std::borrow::Cow;
use std::ops::Range;

use super::budget::{Framing, Meter};
use super::pairing::pair;
use super::{Budget, ConversationError, Fault, changes, read, repair, rounds};
use crate::wire::{ApiRules, BlockKind, Message, Role};
use crate::{Api, Error};

/// The text of the user message that stands where the first rounds are missing.
const MARKER: &str = "[Some earlier rounds of this conversation were removed to save space.]";

/// What a trim did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trimmed {
    /// The messages that were removed, as JSON.
    pub removed: Vec<String>,
    /// How many thinking blocks were removed from the messages that stay, as the cut made them invalid.
    pub thinking_removed: usize,
    /// The faults that were repaired.
    pub mended: Vec<Fault>,
}

pub(super) struct Cut {
    pub kept: Vec<String>,
    pub trimmed: Trimmed,
}

/// Like [`trim`] to the budget's limit, but it is an error if that cannot be met.
pub(super) fn to_fit(api: Api, messages: &[&str], budget: &Budget, framing: Framing) -> Result<Option<Cut>, Error> {
    let meter = budget.meter(api, framing);
    let cut = trim(messages, &meter, budget.limit, budget.limit)?;
    let needed = cut.as_ref().map_or_else(|| meter.size(messages), |cut| meter.size(&cut.kept));
    if needed > budget.limit {
        return Err(ConversationError::OverBudget { limit: budget.limit, needed, unit: budget.unit() }.into());
    }
    Ok(cut)
}

/// Removes the oldest rounds of a valid history until `target` is met, or only what has to stay is left.
///
/// The rounds in which the user wrote go last. They go if the history is over `limit` without all the others, or if
/// they alone are over `target`, which would leave too little room for new work before the next cut.
pub(super) fn trim(history: &[&str], meter: &Meter, target: usize, limit: usize) -> Result<Option<Cut>, Error> {
    if meter.size(history) <= target {
        return Ok(None);
    }
    let (wire, messages) = (meter.api.wire(), read(meter.api, history.iter().copied())?);
    let rules = wire.rules();
    let (users, others): (Vec<_>, Vec<_>) =
        removable(rules, &messages).into_iter().partition(|round| messages[round.clone()].iter().any(user_wrote));
    let marker = wire.user_message(&[wire.text_block(MARKER)]);
    let marker_cost = meter.cost(&marker);

    let mut draft = TrimPlan::new(&messages, meter, others.first());
    draft.remove(&others, target.saturating_sub(marker_cost));
    let written = users.iter().flat_map(Range::clone).map(|index| draft.costs[index]).fold(0, usize::saturating_add);
    if draft.size > limit || written > target {
        // The cut may now start earlier, which makes more thinking invalid.
        let first = others.iter().chain(&users).min_by_key(|round| round.start);
        draft = TrimPlan::new(&messages, meter, first);
        for round in &others {
            draft.remove_round(round);
        }
        draft.remove(&users, target.saturating_sub(marker_cost));
    }
    if draft.start == messages.len() {
        return Ok(None);
    }

    let thinking = |index: usize| messages[index].of_kind(BlockKind::Thinking).count();
    let stale = (draft.start..messages.len()).filter(|index| rules.binds_thinking && !draft.is_removed[*index]);
    let thinking_removed = stale.map(thinking).sum();
    let removed = history.iter().zip(&draft.is_removed).filter(|(_, is_removed)| **is_removed);
    let removed = removed.map(|(json, _)| (*json).to_owned()).collect();

    let mut kept: Vec<&str> = draft.kept.iter().flatten().map(|json| &**json).collect();
    // The marker gives way to what has to stay, and to what the user wrote.
    if draft.size.saturating_add(marker_cost) <= limit {
        let is_system = |message: &&Message| rules.limits_system && message.role == Role::System;
        kept.insert(draft.start - messages[..draft.start].iter().rev().take_while(is_system).count(), &marker);
    }
    // A cut can leave a message beside one that its API does not allow there.
    let (kept, mended) = repair::repair(meter.api, &kept, true)?
        .unwrap_or_else(|| (kept.into_iter().map(String::from).collect(), Vec::new()));
    Ok(Some(Cut { kept, trimmed: Trimmed { removed, thinking_removed, mended } }))
}

/// A history that is being cut. It has no marker.
struct TrimPlan<'a> {
    /// The first message that changes, or the number of messages if none does.
    start: usize,
    /// What is left of each message, and its cost.
    kept: Vec<Option<Cow<'a, str>>>,
    costs: Vec<usize>,
    is_removed: Vec<bool>,
    size: usize,
}

impl<'a> TrimPlan<'a> {
    /// Takes out the marker of an earlier trim, and the thinking that is invalid once `first` is removed.
    fn new(messages: &[Message<'a>], meter: &Meter, first: Option<&Range<usize>>) -> Self {
        let rules = meter.api.wire().rules();
        // The last message always stays.
        let is_old_marker = |index: usize| index + 1 < messages.len() && is_marker(&messages[index]);
        let old_marker = (0..messages.len()).find(|index| is_old_marker(*index));
        let start = first.map(|round| round.start).into_iter().chain(old_marker).min().unwrap_or(messages.len());
        let after_cut = |(index, message): (usize, &Message<'a>)| match index {
            _ if is_old_marker(index) => None,
            _ if rules.binds_thinking && index >= start => changes::without_thinking(rules, message, 0),
            _ => Some(message.json.into()),
        };
        let kept: Vec<_> = messages.iter().enumerate().map(after_cut).collect();
        let costs: Vec<_> = kept.iter().map(|json| json.as_ref().map_or(0, |json| meter.cost(json))).collect();
        let size = meter.total(costs.iter().copied());
        Self { start, kept, costs, is_removed: vec![false; messages.len()], size }
    }

    /// Removes the first of these rounds, and then more until at most `target` is left.
    fn remove(&mut self, rounds: &[Range<usize>], target: usize) {
        for round in rounds {
            self.remove_round(round);
            if self.size <= target {
                break;
            }
        }
    }

    fn remove_round(&mut self, round: &Range<usize>) {
        for index in round.clone() {
            (self.kept[index], self.is_removed[index]) = (None, true);
            self.size = self.size.saturating_sub(self.costs[index]);
        }
    }
}

fn is_marker(message: &Message) -> bool {
    message.role == Role::User && matches!(&message.blocks[..], [only] if only.text() == MARKER)
}

fn user_wrote(message: &Message) -> bool {
    message.is_users_own() && !repair::quotes_a_tool(message) && !is_marker(message)
}

/// The rounds that need not stay, oldest first.
fn removable(rules: &ApiRules, messages: &[Message]) -> Vec<Range<usize>> {
    let compaction = messages.iter().rposition(|message| message.has(BlockKind::Compaction));
    let mut stays: Vec<_> = messages.iter().map(|message| message.role == Role::System || is_marker(message)).collect();
    // A user's message has to come first, even one that only quotes a tool.
    let opening = messages.iter().position(|message| message.is_users_own() && !is_marker(message));
    let pinned = [opening, messages.iter().position(user_wrote), messages.iter().rposition(user_wrote), compaction];
    // In a valid history, a result without a call answers one that the provider holds.
    let answers = pair(rules, messages).orphans.into_iter().map(|(index, _)| index);
    for index in pinned.into_iter().flatten().chain(answers) {
        stays[index] = true;
    }
    // The last round has no start after it, and so is not among these.
    let starts = rounds::starts(rules, messages);
    starts.windows(2).map(|ends| ends[0]..ends[1]).filter(|round| !stays[round.clone()].contains(&true)).collect()
}
