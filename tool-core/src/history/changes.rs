//! Changes to a history, gathered and then written out. What is not changed keeps its bytes.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::pairing::At;
use crate::json;
use crate::wire::{ApiRules, Block, BlockKind, Message, Wire};

pub(super) struct Patch<'e, 'a> {
    wire: &'static dyn Wire,
    messages: &'e [Message<'a>],
    /// By message. Most have none.
    changes: HashMap<usize, MessageChange>,
}

#[derive(Default)]
struct MessageChange {
    /// What stands in place of the whole message.
    replacement: Option<Vec<String>>,
    /// What stands in place of some blocks: one for the block's own list, then any for the message's content.
    blocks: BTreeMap<usize, (Option<String>, Vec<String>)>,
    first_blocks: Vec<String>,
    last_blocks: Vec<String>,
    messages_after: Vec<String>,
}

impl<'e, 'a> Patch<'e, 'a> {
    pub fn new(wire: &'static dyn Wire, messages: &'e [Message<'a>]) -> Self {
        Self { wire, messages, changes: HashMap::new() }
    }

    pub fn replace_message(&mut self, index: usize, messages: Vec<String>) {
        self.change(index).replacement = Some(messages);
    }

    /// Puts `block`, if any, in a block's place, and then `content`, which is what a user's message may hold.
    pub fn replace_block(&mut self, (index, place): At, block: Option<String>, content: Vec<String>) {
        let message = &self.messages[index];
        if message.blocks[place].json == message.json {
            let content = (!content.is_empty()).then(|| self.wire.user_message(&content));
            self.replace_message(index, block.into_iter().chain(content).collect());
        } else {
            self.change(index).blocks.insert(place, (block, content));
        }
    }

    pub fn prepend_blocks(&mut self, index: usize, blocks: Vec<String>) {
        self.change(index).first_blocks.extend(blocks);
    }

    pub fn append_blocks(&mut self, index: usize, blocks: &[Block]) {
        self.change(index).last_blocks.extend(blocks.iter().map(|block| block.json.to_string()));
    }

    pub fn insert_after(&mut self, index: usize, messages: Vec<String>) {
        self.change(index).messages_after.extend(messages);
    }

    fn change(&mut self, index: usize) -> &mut MessageChange {
        self.changes.entry(index).or_default()
    }

    /// The new history: each message, with the index of the old one that it comes from or follows.
    pub fn finish(mut self) -> Vec<(usize, String)> {
        let mut edited = Vec::with_capacity(self.messages.len());
        for (index, message) in self.messages.iter().enumerate() {
            let mut change = self.changes.remove(&index).unwrap_or_default();
            let own = change
                .replacement
                .take()
                .unwrap_or_else(|| change.apply(self.wire.rules(), message).into_iter().collect());
            edited.extend(own.into_iter().chain(change.messages_after).map(|json| (index, json)));
        }
        edited
    }
}

impl MessageChange {
    /// The message with its blocks changed, unless that leaves none.
    fn apply(&self, rules: &ApiRules, message: &Message) -> Option<String> {
        let content_key = rules.blocks_key;
        // Each list's blocks, and whether they differ from before.
        let mut lists: BTreeMap<&str, (Vec<&str>, bool)> = BTreeMap::new();
        let mut add = |key, blocks: &mut dyn Iterator<Item = _>, is_change: bool| {
            let (list, is_changed) = lists.entry(key).or_default();
            list.extend(blocks);
            *is_changed |= is_change;
        };
        add(content_key, &mut self.first_blocks.iter().map(String::as_str), !self.first_blocks.is_empty());
        for (place, block) in message.blocks.iter().enumerate() {
            let key = block.place.map_or(content_key, |(key, _)| key);
            match self.blocks.get(&place) {
                Some((own, content)) => {
                    add(key, &mut own.iter().map(String::as_str), true);
                    add(content_key, &mut content.iter().map(String::as_str), !content.is_empty());
                }
                None => add(key, &mut [&*block.json].into_iter(), false),
            }
        }
        add(content_key, &mut self.last_blocks.iter().map(String::as_str), !self.last_blocks.is_empty());

        if lists.values().all(|(_, is_changed)| !is_changed) {
            return Some(message.json.into());
        }
        let mut fields = json::object(message.json);
        for (key, (list, _)) in lists.iter().filter(|(_, (_, is_changed))| *is_changed) {
            if list.is_empty() { fields.remove(key) } else { fields.set(*key, json::array(list)) }
        }
        lists.values().any(|(list, _)| !list.is_empty()).then(|| fields.finish())
    }
}

/// A message without the thinking from block number `first` on, unless that leaves nothing.
pub(super) fn without_thinking<'a>(rules: &ApiRules, message: &Message<'a>, first: usize) -> Option<Cow<'a, str>> {
    let thinking = message.blocks.iter().enumerate().skip(first).filter(|(_, block)| block.kind == BlockKind::Thinking);
    let change = MessageChange {
        blocks: thinking.map(|(place, _)| (place, (None, Vec::new()))).collect(),
        ..MessageChange::default()
    };
    if change.blocks.is_empty() { Some(message.json.into()) } else { change.apply(rules, message).map(Cow::Owned) }
}

/// The first block of `after` that differs from `before`. Signed thinking from there on is no longer valid.
pub(super) fn first_difference(before: &[Message], after: &[Message]) -> At {
    let index = before.iter().zip(after).take_while(|(old, new)| old.json == new.json).count();
    let changed = before.get(index).zip(after.get(index)).filter(|(old, new)| old.role == new.role);
    let blocks = changed.into_iter().flat_map(|(old, new)| old.blocks.iter().zip(&new.blocks));
    (index, blocks.take_while(|(old, new)| old.json == new.json).count())
}

/// The messages of `after`, without the thinking that was signed over what has changed since `before`.
pub(super) fn without_stale_thinking(rules: &ApiRules, before: &[Message], after: &[Message]) -> Vec<String> {
    let (start, block) = if rules.binds_thinking { first_difference(before, after) } else { (after.len(), 0) };
    let rest = after[start..].iter().enumerate();
    let rest = rest.filter_map(|(index, message)| without_thinking(rules, message, if index == 0 { block } else { 0 }));
    after[..start].iter().map(|message| message.json.into()).chain(rest.map(String::from)).collect()
}
