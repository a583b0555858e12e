//! Removing old rounds to fit a budget.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::pairing::pair;
use super::{Fault, edit, read, repair, rounds};
use crate::wire::{Kind, Message, Role, Rules};
use crate::{Api, Error};

/// How large a history may be.
#[derive(Clone)]
pub struct Budget {
    pub(crate) limit: usize,
    unit: Unit,
}

#[derive(Clone)]
enum Unit {
    Messages,
    Bytes,
    Measured(Arc<dyn Fn(&str) -> usize + Send + Sync>),
}

/// What a trim did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trimmed {
    /// The messages that were removed, as JSON.
    pub removed: Vec<String>,
    /// How many thinking blocks were removed from the messages that stay, as the cut made them invalid.
    pub thinking_removed: usize,
    /// The faults that were mended.
    pub mended: Vec<Fault>,
}

/// The bytes around a list of messages, and those between two of them.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub around: usize,
    pub between: usize,
}

pub(super) struct Cut {
    pub kept: Vec<String>,
    pub trimmed: Trimmed,
}

impl Framing {
    pub const COMPACT: Self = Self { around: 2, between: 1 };
}

impl Budget {
    /// At most this many messages.
    pub fn messages(limit: usize) -> Self {
        Self { limit, unit: Unit::Messages }
    }

    /// At most this many bytes, for the list of messages as it is written.
    pub fn bytes(limit: usize) -> Self {
        Self { limit, unit: Unit::Bytes }
    }

    /// At most `limit` by a measure of your own, such as tokens. It is given one message's JSON at a time.
    pub fn measured(limit: usize, measure: impl Fn(&str) -> usize + Send + Sync + 'static) -> Self {
        Self { limit, unit: Unit::Measured(Arc::new(measure)) }
    }

    /// What one more message adds to a compact list.
    pub(crate) fn cost(&self, json: &str) -> usize {
        self.cost_in(json, Framing::COMPACT)
    }

    fn cost_in(&self, json: &str, framing: Framing) -> usize {
        match &self.unit {
            Unit::Messages => 1,
            Unit::Bytes => json.len() + framing.between,
            Unit::Measured(measure) => measure(json),
        }
    }

    /// The size of a list whose messages have these costs.
    fn total(&self, costs: impl Iterator<Item = usize>, framing: Framing) -> usize {
        let sum = costs.fold(0, usize::saturating_add);
        if matches!(self.unit, Unit::Bytes) { sum.saturating_sub(framing.between) + framing.around } else { sum }
    }

    fn size(&self, messages: &[impl AsRef<str>], framing: Framing) -> usize {
        self.total(messages.iter().map(|json| self.cost_in(json.as_ref(), framing)), framing)
    }

    /// A size with its unit.
    fn words(&self, size: usize) -> String {
        let unit = match self.unit {
            Unit::Messages => "message",
            Unit::Bytes => "byte",
            Unit::Measured(_) => "unit",
        };
        crate::text::count(size, unit)
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Budget({})", self.words(self.limit))
    }
}

/// Like [`trim`] to the budget's limit, but it is an error if that cannot be met.
pub(super) fn to_fit(api: Api, messages: &[&str], budget: &Budget, framing: Framing) -> Result<Option<Cut>, Error> {
    let cut = trim(api, messages, budget, budget.limit, framing)?;
    match cut.as_ref().map_or_else(|| budget.size(messages, framing), |cut| budget.size(&cut.kept, framing)) {
        size if size > budget.limit => Err(Error::Conversation(format!(
            "the history cannot be trimmed to {}: system messages, a compaction, the first and the latest thing \
             that the user wrote, and the last round have to stay, and take {}",
            budget.words(budget.limit),
            budget.words(size),
        ))),
        _ => Ok(cut),
    }
}

/// Removes the oldest rounds of a valid history until `target` is met, or only what has to stay is left.
pub(super) fn trim(
    api: Api,
    history: &[&str],
    budget: &Budget,
    target: usize,
    framing: Framing,
) -> Result<Option<Cut>, Error> {
    if budget.size(history, framing) <= target {
        return Ok(None);
    }
    let (rules, messages) = (api.wire().rules(), read(api, history.iter().copied())?);
    let mut removable = removable(rules, &messages).into_iter().peekable();
    let Some(first) = removable.peek().map(|round| round.start) else { return Ok(None) };

    let is_stale = |index: usize| rules.binds_thinking && index >= first;
    let after_cut = |(index, message)| {
        if is_stale(index) { edit::without_thinking(rules, message, 0) } else { Some(Cow::from(history[index])) }
    };
    let mut kept: Vec<Option<Cow<str>>> = messages.iter().enumerate().map(after_cut).collect();
    let costs: Vec<_> = kept.iter().map(|json| json.as_ref().map_or(0, |json| budget.cost_in(json, framing))).collect();
    let thinking = |message: &Message| message.blocks.iter().filter(|block| block.kind == Kind::Thinking).count();
    let mut stale: Vec<_> = messages
        .iter()
        .enumerate()
        .map(|(index, message)| if is_stale(index) { thinking(message) } else { 0 })
        .collect();

    let (mut size, mut removed) = (budget.total(costs.iter().copied(), framing), Vec::new());
    while let Some(round) = removable.next().filter(|_| removed.is_empty() || size > target) {
        for index in round {
            (kept[index], stale[index], size) = (None, 0, size.saturating_sub(costs[index]));
            removed.push(history[index].to_owned());
        }
    }
    // A cut can leave a message beside one that its API does not allow there.
    let kept: Vec<&str> = kept.iter().flatten().map(|json| &**json).collect();
    let (kept, mended) =
        repair::repair(api, &kept, true)?.unwrap_or_else(|| (kept.into_iter().map(String::from).collect(), Vec::new()));
    Ok(Some(Cut { kept, trimmed: Trimmed { removed, thinking_removed: stale.iter().sum(), mended } }))
}

/// The rounds that need not stay, oldest first.
fn removable(rules: &Rules, messages: &[Message]) -> Vec<std::ops::Range<usize>> {
    let compaction =
        messages.iter().rposition(|message| message.blocks.iter().any(|block| block.kind == Kind::Compaction));
    let wrote = |message: &Message| message.is_users_own() && !repair::quotes_a_tool(message);
    let mut stays: Vec<_> = messages.iter().map(|message| message.role == Role::System).collect();
    // A user's message has to come first, even one that only quotes a tool.
    let opening = messages.iter().position(Message::is_users_own);
    let pinned = [opening, messages.iter().position(wrote), messages.iter().rposition(wrote), compaction];
    // In a valid history, a result without a call answers one that the provider holds.
    let answers = pair(rules, messages).orphans.into_iter().map(|(index, _)| index);
    pinned.into_iter().flatten().chain(answers).for_each(|index| stays[index] = true);
    // The last round has no start after it, and so is not among these.
    let starts = rounds::starts(rules, messages);
    starts.windows(2).map(|ends| ends[0]..ends[1]).filter(|round| !stays[round.clone()].contains(&true)).collect()
}
