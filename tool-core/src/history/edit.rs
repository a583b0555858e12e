//! Edits by the application. Each is checked, and either leaves the conversation sendable or changes nothing.

use std::ops::Range;

use super::changes::{self, Patch};
use super::error::refuse;
use super::pairing::{At, at, pair};
use super::{Conversation, ConversationError, check, read, rounds, view};
use crate::wire::{BlockKind, Message, MessagePart, Role, keep_breakpoint};
use crate::{Error, Outcome, json};

/// Edits. They take the positions of messages and parts in [`view`](Self::view).
///
/// Where thinking is signed over all that comes before it, the thinking after a change is removed.
///
/// # Errors
///
/// Each fails with [`Error::Conversation`], and changes nothing, if a position does not hold what it should,
/// if new text is blank, or if the provider would refuse the result.
impl Conversation {
    /// Keeps the first `len` messages and returns the others. It may not part a call from its result.
    pub fn truncate(&mut self, len: usize) -> Result<Vec<String>, Error> {
        self.remove(len.min(self.len())..self.len())
    }

    /// Removes the round that a message is in and returns its messages, as [`pop_round`](Self::pop_round) does.
    pub fn remove_round(&mut self, message: usize) -> Result<Vec<String>, Error> {
        let mut bounds = rounds::starts(self.api().wire().rules(), &self.parsed());
        bounds.push(self.len());
        let round = bounds.windows(2).map(|ends| ends[0]..ends[1]).find(|round| round.contains(&message));
        self.remove(round.ok_or_else(|| invalid(format!("there is no message {message}")))?)
    }

    /// Adds text as the assistant's, such as a fixed answer or the start of a reply that was cancelled.
    ///
    /// It fails while a server tool's call is open, since only the provider can add that call's result.
    pub fn assistant(&mut self, text: &str) -> Result<(), Error> {
        self.refuse_open_server_call()?;
        let turn = self.api().wire().write_turn(&[MessagePart::Text(not_blank(text)?.into())]);
        self.commit(self.messages().map(String::from).chain(turn).collect(), false)
    }

    /// Replaces a part that is text, outside a message of results. The block's other fields, such as citations, stay.
    pub fn replace_text(&mut self, message: usize, part: usize, text: &str) -> Result<(), Error> {
        let (messages, text) = (self.parsed(), not_blank(text)?);
        let place = self.find(&messages, message, part, BlockKind::Text)?;
        if messages[message].role == Role::Tool {
            return Err(invalid(format!("message {message} belongs to a result; use `replace_result`")));
        }
        let (block, mut changes) = (at(&messages, place), Patch::new(self.api().wire(), &messages));
        if block.place.is_some() {
            let block = json::object(&block.json).with_string("text", text).finish();
            changes.replace_block(place, Some(block), Vec::new());
        } else {
            // The message's content is one string, and not a list of blocks.
            let (fields, key) = (json::object(messages[message].json), self.api().wire().rules().blocks_key);
            changes.replace_message(message, vec![fields.with_string(key, text).finish()]);
        }
        self.commit(changes.finish().into_iter().map(|(_, json)| json).collect(), true)
    }

    /// Replaces a part that is a result, with its files.
    pub fn replace_result(&mut self, message: usize, part: usize, outcome: &Outcome) -> Result<(), Error> {
        let (wire, messages) = (self.api().wire(), self.parsed());
        let place = self.find(&messages, message, part, BlockKind::Result)?;
        let pair = pair(wire.rules(), &messages).pairs.into_iter().find(|pair| pair.results().any(|at| at == place));
        let call = at(&messages, pair.ok_or_else(|| invalid("the result's call is not in the conversation"))?.call);
        let (mut changes, mut files) = (Patch::new(wire, &messages), Vec::new());
        let result = wire.result(&json::object(&call.json), outcome, &mut files);
        changes.replace_block(place, Some(keep_breakpoint(&at(&messages, place).json, result)), Vec::new());

        // Where a result cannot hold files, they follow the turn's results, under a block that has the call's id.
        let last = message + messages[message + 1..].iter().take_while(|next| next.role == Role::Tool).count();
        for (index, next) in messages.iter().enumerate().take(last + 1).skip(message + 1) {
            let mut is_own = false;
            for (place, block) in next.blocks.iter().enumerate().filter(|(_, block)| !block.kind.is_result()) {
                is_own = block.id == call.id || (is_own && block.id.is_empty());
                if is_own {
                    changes.replace_block((index, place), None, Vec::new());
                }
            }
        }
        changes.insert_after(last, wire.answer(Vec::new(), files));
        self.commit(changes.finish().into_iter().map(|(_, json)| json).collect(), true)
    }

    /// The block of a part, if it is of this kind.
    fn find(&self, messages: &[Message], message: usize, part: usize, kind: BlockKind) -> Result<At, Error> {
        let block = messages.get(message).and_then(|message| view::parts(self.api().wire(), message).get(part)?.0);
        let place = block.map(|block| (message, block)).filter(|place| at(messages, *place).kind == kind);
        let what = if kind == BlockKind::Text { "text" } else { "a result" };
        place.ok_or_else(|| invalid(format!("part {part} of message {message} is not {what}")))
    }

    fn remove(&mut self, range: Range<usize>) -> Result<Vec<String>, Error> {
        let mut kept: Vec<_> = self.messages().map(String::from).collect();
        let keeps_end = range.is_empty() || range.end < kept.len();
        let removed = kept.drain(range).collect();
        self.commit(kept, keeps_end).map(|()| removed)
    }

    /// Takes edited messages if they pass the check.
    ///
    /// `keeps_end` says that the last message is still the last. A turn that the model was to continue then stays so.
    fn commit(&mut self, edited: Vec<String>, keeps_end: bool) -> Result<(), Error> {
        let (api, wire, before) = (self.api(), self.api().wire(), self.parsed());
        let edited =
            changes::without_stale_thinking(wire.rules(), &before, &read(api, edited.iter().map(|json| &**json))?);
        let after = read(api, edited.iter().map(|json| &**json))?;
        // A stored conversation may have faults that were let pass when it was opened.
        let was_valid = check::faults(wire, &before).is_empty();
        refuse(if was_valid { check::faults(wire, &after) } else { check::stored_faults(wire, &after) })?;
        if opens_with_assistant(&after) && !opens_with_assistant(&before) {
            return Err(invalid("a conversation has to start with a user's message"));
        }
        if keeps_end {
            self.replace(&edited);
        } else {
            *self = Self::of(api, &after);
        }
        Ok(())
    }
}

/// Whether the assistant speaks first. A summary that stands for the earlier messages does not count.
fn opens_with_assistant(messages: &[Message]) -> bool {
    let first = messages.iter().find(|message| message.role != Role::System);
    first.is_some_and(|first| first.role == Role::Assistant && !first.replaces_history())
}

fn not_blank(text: &str) -> Result<&str, ConversationError> {
    if text.trim().is_empty() {
        Err(ConversationError::InvalidMessage("text cannot be blank".into()))
    } else {
        Ok(text)
    }
}

fn invalid(reason: impl Into<String>) -> Error {
    ConversationError::InvalidEdit(reason.into()).into()
}
