//! An assistant's turn that has not joined a conversation yet.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Block, BlockKind, Message, NOT_AN_OBJECT, Wire};
use crate::Outcome;
use crate::json::{Fragment, Object};

/// The messages of one reply. It serializes as a list of strings, each the JSON text of one message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Turn {
    messages: Vec<String>,
    /// `None` in a turn that came from storage, whose messages are parsed whenever they are needed.
    #[serde(skip)]
    outline: Option<Outline>,
}

/// What reading a turn's messages found, kept so that they are not parsed again.
#[derive(Clone, Debug, Default)]
struct Outline {
    /// Each message without its JSON text, or why it cannot be read.
    messages: Vec<Result<Message<'static>, &'static str>>,
    /// Each call without its arguments, which may be long and are not needed to write its result.
    calls: Vec<Object<'static>>,
}

impl Turn {
    /// A turn whose messages have not been checked.
    pub fn new(messages: Vec<String>) -> Self {
        Self { messages, outline: None }
    }

    /// A turn of messages that were just parsed.
    pub(super) fn of(wire: &dyn Wire, messages: Vec<Object>) -> Self {
        let messages: Vec<_> = messages.into_iter().map(Fragment::from).collect();
        let outline = Some(Outline::new(wire, &messages));
        Self { messages: messages.into_iter().map(|message| message.json.into()).collect(), outline }
    }

    /// Each message's JSON.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }

    /// The ids of its calls in order, or why the messages are not an assistant's turn.
    pub fn call_ids(&self, wire: &'static dyn Wire) -> Result<Vec<String>, &'static str> {
        let mut ids = Vec::new();
        for message in &self.outline(wire).messages {
            let message = message.as_ref().map_err(|reason| *reason)?;
            if !message.is_reply() {
                return Err("it holds something that is not an assistant's turn");
            }
            ids.extend(message.of_kind(BlockKind::Call).map(|call| call.id.to_string()));
        }
        Ok(ids)
    }

    /// Returns the turn's own messages, and the messages of results that give its calls these outcomes.
    ///
    /// In the first, each block's `json` is empty, since the outline keeps no copy of it.
    pub fn answer(&self, wire: &'static dyn Wire, outcomes: &[Outcome]) -> (Vec<Message<'_>>, Vec<String>) {
        let (outline, mut after) = (self.outline(wire), Vec::new());
        let results = outline.calls.iter().zip(outcomes).map(|(call, outcome)| wire.result(call, outcome, &mut after));
        let results = results.collect();
        let messages = outline.messages.iter().zip(&self.messages);
        let messages = messages.filter_map(|(message, json)| Some(Message { json, ..message.clone().ok()? }));
        (messages.collect(), wire.answer(results, after))
    }

    fn outline(&self, wire: &dyn Wire) -> Cow<'_, Outline> {
        let read = || Outline::new(wire, &self.messages.iter().map(|json| json.trim().into()).collect::<Vec<_>>());
        self.outline.as_ref().map_or_else(|| Cow::Owned(read()), Cow::Borrowed)
    }
}

impl Outline {
    fn new(wire: &dyn Wire, messages: &[Fragment]) -> Self {
        let mut calls = Vec::new();
        let read = |json: &Fragment| {
            let fields = json.map_text(Cow::Borrowed).object().ok_or(NOT_AN_OBJECT)?;
            let Message { role, blocks, has_extras, .. } = wire.read(&fields, json)?;
            // A message has all its calls in one list, or is itself a call.
            let mut list = None;
            for call in blocks.iter().filter(|block| block.kind == BlockKind::Call) {
                let mut call = match call.place {
                    Some((key, index)) => list.get_or_insert_with(|| fields.objects(key))[index].clone(),
                    None => fields.clone(),
                };
                let layout = wire.layout(&call);
                layout.set(&mut call, layout.arguments, None);
                calls.push(call.into_owned());
            }
            Ok(Message { json: "", role, blocks: blocks.into_iter().map(Block::without_json).collect(), has_extras })
        };
        Self { messages: messages.iter().map(read).collect(), calls }
    }
}
