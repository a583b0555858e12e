//! The parts of a message, in one form for all APIs.

use super::{Block, BlockKind, ERROR_PREFIX, ToolResult, Wire, files};
use crate::json::{self, Object};

/// One piece of a [`MessageView`](crate::MessageView).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessagePart {
    /// Text.
    Text(String),
    /// The model's thinking.
    #[non_exhaustive]
    Thinking {
        /// The thinking or its summary. It is empty if the provider hides it.
        text: String,
        /// What the provider knows it by: its signature, or for Responses its id. It may be empty.
        signature: String,
    },
    /// An image or a document. One that the provider holds has neither bytes nor an address.
    #[non_exhaustive]
    File {
        /// Such as `image/png`. If neither the message nor its bytes name one, it is `image/*` or `*/*`.
        media_type: String,
        /// Its bytes, in base64.
        base64: Option<String>,
        /// Its address.
        url: Option<String>,
    },
    /// A call to a tool.
    #[non_exhaustive]
    Call {
        /// The id that its result names.
        id: String,
        /// The tool's name, as the model knows it.
        name: String,
        /// The arguments as JSON text, or the input of a tool that takes free text.
        arguments: String,
    },
    /// The result of a call.
    #[non_exhaustive]
    Result {
        /// Its call's id. Where a provider uses an id again, it means the latest call before this result.
        call_id: String,
        /// Its text, and then its files.
        content: Vec<MessagePart>,
        /// Whether the call failed.
        is_error: bool,
    },
    /// The JSON of any other block, such as a call to one of the provider's own tools.
    Other(String),
}

impl dyn Wire {
    /// The reader: the part that a block of a stored message is.
    pub fn read_part(&self, block: &Block) -> MessagePart {
        let fields = json::object(&block.json);
        let file_or_other = |json: &str| files::read(json).unwrap_or_else(|| MessagePart::Other(json.into()));
        match block.kind {
            BlockKind::Text | BlockKind::Blank => MessagePart::Text(block.text().into()),
            BlockKind::Thinking => self.read_thinking(&fields),
            BlockKind::Call => {
                let layout = self.layout(&fields);
                let arguments = layout.get(&fields, layout.arguments).unwrap_or("{}".into());
                let (id, name) = (block.id.to_string(), block.name.to_string());
                MessagePart::Call { id, name, arguments: json::text(&arguments).into() }
            }
            BlockKind::Result | BlockKind::RunningResult => {
                let ToolResult { text, files, is_error } = self.read_result(&fields);
                let (text, is_error) = match text.strip_prefix(ERROR_PREFIX) {
                    Some(text) if !self.rules().has_error_flag => (text.into(), true),
                    _ => (text, is_error),
                };
                let text = (!text.is_empty()).then_some(MessagePart::Text(text));
                let content = text.into_iter().chain(files.iter().map(|file| file_or_other(file))).collect();
                MessagePart::Result { call_id: block.id.to_string(), content, is_error }
            }
            _ => file_or_other(&block.json),
        }
    }

    /// The writer: the messages of an assistant's turn with this text, thinking and these calls.
    pub fn write_turn(&self, parts: &[MessagePart]) -> Vec<String> {
        let block = |part: &MessagePart| match part {
            MessagePart::Text(text) => Some((BlockKind::Text, self.assistant_text(text))),
            MessagePart::Thinking { text, signature } => {
                Some((BlockKind::Thinking, self.thinking_block(text, signature)))
            }
            MessagePart::Call { id, name, arguments } => {
                let mut call = self.empty_call();
                let layout = self.layout(&call);
                layout.set(&mut call, layout.id, (!id.is_empty()).then(|| json::quote(id).into()));
                layout.set(&mut call, "name", Some(json::quote(name).into()));
                layout.set(&mut call, layout.arguments, Some(layout.encode(arguments).into()));
                Some((BlockKind::Call, call.finish()))
            }
            _ => None,
        };
        self.assistant_messages(parts.iter().filter_map(block).collect())
    }
}

impl MessagePart {
    /// Thinking whose text and signature are these members of a block.
    pub(super) fn thinking(block: &Object, text: &str, signature: &str) -> Self {
        Self::Thinking { text: block.word(text).into(), signature: block.word(signature).into() }
    }
}
