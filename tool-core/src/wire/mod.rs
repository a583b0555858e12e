//! Each API's requests, replies, streams and message shapes. Nothing here does I/O.

mod anthropic;
mod assembly;
mod audit;
mod bedrock;
mod cache;
mod chat;
mod delta;
mod duplicates;
mod error;
mod files;
mod gemini;
mod layout;
mod media;
mod message;
mod part;
mod reply;
mod request;
mod responses;
mod rules;
mod tokens;
mod turn;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::json::{self, Object};
use crate::{Dialect, Error, Outcome};

pub(crate) use assembly::Assembly;
pub(crate) use cache::{breakpoints, keep_breakpoint};
pub(crate) use delta::{Assemble, Delta};
pub(crate) use files::{File, RequestLimits};
pub(crate) use layout::{Encoding, Layout};
pub(crate) use media::blocks as content_blocks;
pub use message::Role;
pub(crate) use message::{Block, BlockKind, Message, ToolResult};
pub use part::MessagePart;
pub use reply::Usage;
pub(crate) use reply::{CallIds, ParsedReply, StopReason, WrittenStop, reply_body};
pub use request::ToolChoice;
pub(crate) use request::{Settings, Spec, body};
pub(crate) use rules::{ApiRules, Placement};
pub(crate) use tokens::with_files_as_tokens;
pub(crate) use turn::Turn;

pub(crate) const NOT_AN_OBJECT: &str = "it is not a JSON object";
/// How the text of a failed call's result begins on an API that has no flag for errors.
const ERROR_PREFIX: &str = "Error: ";

/// A provider's API. It decides the shape of requests, replies and stored messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Api {
    /// Anthropic Messages.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// OpenAI Chat Completions, and the servers compatible with it.
    #[serde(rename = "openai-chat")]
    OpenAiChat,
    /// OpenAI Responses.
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    /// Gemini's `generateContent`.
    #[serde(rename = "gemini")]
    Gemini,
    /// Bedrock Converse, without streaming. `http::Client` does not speak it, as it needs AWS's signatures.
    #[serde(rename = "bedrock")]
    Bedrock,
}

/// All that differs between APIs. Blocks, messages and bodies that are strings are JSON text.
pub(crate) trait Wire: Sync {
    fn rules(&self) -> &'static ApiRules;

    // Requests.

    /// A request's fields, without its messages and its `tools`.
    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a>;

    /// The request's `tools` for this tool list, unless the list goes elsewhere.
    fn tools<'a>(&self, list: &'a str) -> Option<Cow<'a, str>> {
        Some(list.into())
    }

    /// What a request asks for that this API cannot do, if anything.
    fn unsupported(&self, _spec: &Spec) -> Option<&'static str> {
        None
    }

    /// Whether this model is known to still call tools in a request that asks for structured output.
    fn has_output_with_tools(&self, _model: &str) -> bool {
        false
    }

    /// A message that stands before the conversation in each request.
    fn preamble(&self, _settings: &Settings) -> Option<String> {
        None
    }

    /// Whether requests with this tool list may carry the field in [`ParsedReply::lasting`].
    fn takes_lasting_field(&self, _tools: &str) -> bool {
        false
    }

    // Reading.

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error>;

    fn assembler(&self) -> Box<dyn Assemble>;

    /// What a stored message holds, or why it is not a message of this API.
    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str>;

    /// The layout of a block that is a call or a result.
    fn layout(&self, block: &Object) -> Layout;

    fn read_thinking(&self, block: &Object) -> MessagePart;

    /// The thinking that a message has in a field of its own, outside its blocks.
    fn thinking_field(&self, _message: &Object) -> Option<MessagePart> {
        None
    }

    fn read_result(&self, result: &Object) -> ToolResult;

    /// Whether an assistant's message only comments on its progress, and is not its answer.
    fn is_commentary(&self, _message: &Object) -> bool {
        false
    }

    /// A rule that a result breaks because of what its call asks for.
    fn mismatch(&self, _call: &Block, _result: &Block) -> Option<&'static str> {
        None
    }

    // Writing.

    fn text_block(&self, text: &str) -> String {
        json::typed("text").with_string("text", text).finish()
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String;

    fn user_message(&self, blocks: &[String]) -> String {
        self.rules().message("user", json::array(blocks)).finish()
    }

    fn assistant_text(&self, text: &str) -> String {
        self.text_block(text)
    }

    fn thinking_block(&self, text: &str, signature: &str) -> String;

    /// A call without its id, name and arguments.
    fn empty_call(&self) -> Object<'static>;

    fn assistant_messages(&self, blocks: Vec<(BlockKind, String)>) -> Vec<String> {
        let blocks = json::Fragment::array(blocks.into_iter().map(|(_, block)| block));
        vec![self.rules().message(self.rules().assistant_role, blocks).finish()]
    }

    /// The result for a stored call. What the result itself cannot hold goes into `after`, as user blocks.
    fn result(&self, call: &Object, outcome: &Outcome, after: &mut Vec<String>) -> String;

    /// Whether [`result`](Self::result) can write a result for a stored call.
    fn can_answer(&self, _call: &Block) -> bool {
        true
    }

    /// The body of a reply, given its turn's messages joined by commas, and its input and output tokens.
    #[cfg_attr(not(feature = "testing"), allow(dead_code))]
    fn write_reply(&self, turn: &str, stop: WrittenStop, tokens: [usize; 2]) -> String;

    /// Puts a bare assistant turn, as an SDK hands it out, into the body of a finished reply. `None` if it is not one.
    fn wrap_turn(&self, turn: &str) -> Option<String>;
}

impl Api {
    pub(crate) const ALL: [(Self, &str); 5] = [
        (Self::Anthropic, "anthropic"),
        (Self::OpenAiChat, "openai-chat"),
        (Self::OpenAiResponses, "openai-responses"),
        (Self::Gemini, "gemini"),
        (Self::Bedrock, "bedrock"),
    ];

    /// The form of its tool list.
    pub fn dialect(self) -> Dialect {
        self.wire().rules().dialect
    }

    pub(crate) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::Anthropic => &anthropic::Anthropic,
            Self::OpenAiChat => &chat::Chat,
            Self::OpenAiResponses => &responses::Responses,
            Self::Gemini => &gemini::Gemini,
            Self::Bedrock => &bedrock::Bedrock,
        }
    }
}

impl dyn Wire {
    /// The messages that carry one turn's results, and the user blocks that follow them.
    pub fn answer(&self, mut results: Vec<String>, mut after: Vec<String>) -> Vec<String> {
        if self.rules().placement == Placement::NextMessage {
            after = std::mem::take(&mut results).into_iter().chain(after).collect();
        }
        results.extend((!after.is_empty()).then(|| self.user_message(&after)));
        results
    }

    pub fn parse<'a>(&self, json: &'a str) -> Result<Message<'a>, &'static str> {
        self.read(&Object::parse(json).map_err(|_| NOT_AN_OBJECT)?, json)
    }
}

impl fmt::Display for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(Self::ALL.iter().find(|(api, _)| api == self).map_or("", |(_, name)| name))
    }
}

/// Reads the names that `Display` writes, such as `openai-chat`.
impl FromStr for Api {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|(_, name)| *name == text).map(|(api, _)| *api);
        found.ok_or_else(|| Error::Setting(format!("the APIs are {}", Self::ALL.map(|(_, name)| name).join(", "))))
    }
}

/// The text of a result for an API that has no flag for errors.
fn flagged_text(outcome: &Outcome) -> Cow<'_, str> {
    if outcome.is_error() { format!("{ERROR_PREFIX}{}", outcome.text()).into() } else { outcome.text().into() }
}
