//! The rules that a provider holds a history to.

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::pairing::{At, Pairing, at, pair};
use crate::wire::{Kind, Message, Placement, Role, Rules};
use crate::{json, text};

/// Something in a history that the provider would refuse.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Where it is, as providers write it: `messages.3.content.1`.
    pub place: String,
    /// The call's id, if it concerns a call or a result that has one.
    pub id: Option<String>,
    /// What is wrong.
    pub cause: &'static str,
    /// What mends it.
    pub fix: &'static str,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id.as_ref().map(|id| format!(" (id `{}`)", text::printable(&text::excerpt(id, 100))));
        write!(formatter, "{}: {}{}. Fix: {}.", self.place, self.cause, id.unwrap_or_default(), self.fix)
    }
}

struct Checker<'c, 'a> {
    rules: &'c Rules,
    messages: &'c [Message<'a>],
    faults: Vec<(At, Fault)>,
}

/// Every fault, in the order of the history.
pub(crate) fn faults(rules: &Rules, messages: &[Message]) -> Vec<Fault> {
    let mut checker = Checker { rules, messages, faults: Vec::new() };
    let pairing = pair(rules, messages);
    (0..messages.len()).for_each(|index| checker.message(index));
    checker.pairs(&pairing);
    checker.server_calls(&pairing);
    checker.faults.sort_by_key(|(at, _)| *at);
    checker.faults.into_iter().map(|(_, fault)| fault).collect()
}

impl Checker<'_, '_> {
    fn message(&mut self, index: usize) {
        let (rules, message) = (self.rules, &self.messages[index]);
        let role_at =
            |index: Option<usize>| index.and_then(|index| self.messages.get(index)).map(|message| message.role);
        let (previous, next) = (role_at(index.checked_sub(1)), role_at(Some(index + 1)));
        let ends_in_thinking = message.blocks.last().is_some_and(|block| block.kind == Kind::Thinking);
        let has_call = message.blocks.iter().any(|block| block.kind == Kind::Call);
        let rules_for_message = [
            (message.blocks.is_empty(), "the message is empty", "remove it"),
            (
                json::well_formed(message.json) != message.json,
                "a string holds half of a surrogate pair",
                "replace it with U+FFFD",
            ),
            (
                rules.binds_thinking && ends_in_thinking && next != Some(Role::Assistant),
                "the turn ends in thinking",
                "remove that thinking",
            ),
            (
                rules.placement == Placement::Later && ends_in_thinking && next != Some(Role::Assistant),
                "reasoning is not followed by the item that it led to",
                "remove the reasoning",
            ),
            (
                rules.binds_thinking
                    && message.role == Role::System
                    && (previous.is_none() || next == Some(Role::User)),
                "a system message comes first, or before a user message",
                "make it a user message, or move it to the `system` field",
            ),
            (
                rules.pairs_by_name && has_call && message.role == Role::Assistant && previous != Some(Role::User),
                "a turn with calls does not directly follow a user turn",
                "join it to the model turn before it, or put a user turn there",
            ),
        ];
        for (_, cause, fix) in rules_for_message.into_iter().filter(|(broken, ..)| *broken) {
            self.faults
                .push(((index, 0), Fault { place: format!("{}.{index}", rules.messages_key), id: None, cause, fix }));
        }
        for (place, block) in message.blocks.iter().enumerate() {
            match block.kind {
                Kind::Blank => self.add((index, place), "a text block is blank", "remove it"),
                Kind::Call if message.role != Role::Assistant => {
                    self.add((index, place), "a call is not in an assistant turn", "turn it into text")
                }
                _ => block
                    .defect
                    .into_iter()
                    .for_each(|cause| self.add((index, place), cause, "rewrite it in the form that the API takes")),
            }
        }
    }

    fn pairs(&mut self, pairing: &Pairing) {
        let (rules, mut ids) = (self.rules, HashSet::new());
        for pair in &pairing.pairs {
            let id = &*at(self.messages, pair.call).id;
            if !(rules.takes_id(id) || rules.pairs_by_name) {
                self.add(
                    pair.call,
                    "a call's id is blank, too long or has characters that this API refuses",
                    "rename it here and in its result",
                );
            } else if !id.is_empty() && !ids.insert((id, if rules.unique_ids { 0 } else { pair.turn })) {
                self.add(pair.call, "an earlier call has the same id", "rename it here and in its result");
            }
            match pair.result {
                None => self.add(pair.call, "a call has no result", "add an error result directly after this turn"),
                Some(result) if !pair.is_in_place => {
                    self.add(result, "a result is not directly after its call", "move it there, before anything else");
                }
                Some(_) => {}
            }
            pair.repeats
                .iter()
                .for_each(|repeat| self.add(*repeat, "a call has more than one result", "join them into one"));
        }
        pairing.orphans.iter().for_each(|orphan| self.add(*orphan, "a result answers no call", "turn it into text"));
    }

    /// A server call may stay open at the end of a history, with nothing after it but results.
    fn server_calls(&mut self, pairing: &Pairing) {
        let speaks = |message: &Message| {
            message.role == Role::User && message.blocks.iter().any(|block| !block.kind.is_result())
        };
        let last_words = self.messages.iter().rposition(speaks);
        for (call, _) in
            pairing.server_calls.iter().filter(|(call, result)| result.is_none() && last_words > Some(call.0))
        {
            self.add(*call, "a server tool's call has no result, and the conversation goes on", "turn it into text");
        }
    }

    fn add(&mut self, place: At, cause: &'static str, fix: &'static str) {
        let block = at(self.messages, place);
        let within = block.place.map(|(list, index)| format!(".{list}.{index}")).unwrap_or_default();
        let id = (!block.id.is_empty()).then(|| block.id.to_string());
        self.faults
            .push((place, Fault { place: format!("{}.{}{within}", self.rules.messages_key, place.0), id, cause, fix }));
    }
}
