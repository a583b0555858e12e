//! Reading a conversation in one form for all APIs.

use super::Conversation;
use super::pairing::pair;
use crate::json;
use crate::wire::{BlockKind, Message, MessagePart, Role, Wire};

/// One message of a [`Conversation::view`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MessageView {
    /// Who it is from.
    pub role: Role,
    /// What it holds, in order.
    pub parts: Vec<MessagePart>,
}

impl Conversation {
    /// A copy of each message in a form that is the same for all APIs, such as for drawing a chat.
    ///
    /// The positions of its messages and parts are those that edits such as
    /// [`replace_text`](Self::replace_text) take.
    pub fn view(&self) -> Vec<MessageView> {
        let (wire, messages) = (self.api().wire(), self.parsed());
        let mut parts: Vec<_> = messages.iter().map(|message| parts(wire, message)).collect();
        for pair in pair(wire.rules(), &messages).pairs {
            let (message, block) = pair.call;
            // Gemini may give a call no id, and then its position stands for one.
            let own = &messages[message].blocks[block].id;
            let shared = if own.is_empty() { format!("call-{message}-{block}") } else { own.to_string() };
            for (message, block) in pair.results().chain([pair.call]) {
                if let Ok(index) = parts[message].binary_search_by_key(&Some(block), |(block, _)| *block)
                    && let MessagePart::Call { id, .. } | MessagePart::Result { call_id: id, .. } =
                        &mut parts[message][index].1
                {
                    id.clone_from(&shared);
                }
            }
        }
        let view = |(message, parts): (&Message, Vec<(_, _)>)| MessageView {
            role: if message.role == Role::User && !message.is_users_own() { Role::Tool } else { message.role },
            parts: parts.into_iter().map(|(_, part)| part).collect(),
        };
        messages.iter().zip(parts).map(view).collect()
    }

    /// The text of the assistant's turn that ends the conversation, without its thinking. Empty if none does.
    pub fn last_text(&self) -> String {
        let wire = self.api().wire();
        let messages = self.messages().rev().filter_map(|json| wire.parse(json).ok());
        let turn = messages.take_while(|message| message.role == Role::Assistant || message.is_built_in_result());
        let (comments, answers): (Vec<_>, _) =
            turn.partition(|message| wire.is_commentary(&json::object(message.json)));
        let text = |messages: &[Message]| -> String {
            messages
                .iter()
                .rev()
                .flat_map(|message| message.of_kind(BlockKind::Text))
                .map(|block| block.text())
                .collect()
        };
        Some(text(&answers)).filter(|text| !text.is_empty()).unwrap_or_else(|| text(&comments))
    }
}

/// A message's parts, each with the index of its block if it has one. Empty text is no part.
pub(super) fn parts(wire: &'static dyn Wire, message: &Message) -> Vec<(Option<usize>, MessagePart)> {
    let thinking = wire.thinking_field(&json::object(message.json)).map(|part| (None, part));
    let blocks = message.blocks.iter().enumerate().map(|(index, block)| (Some(index), wire.read_part(block)));
    thinking.into_iter().chain(blocks).filter(|(_, part)| *part != MessagePart::Text(String::new())).collect()
}
