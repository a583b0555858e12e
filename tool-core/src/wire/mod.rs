//! Each API's requests, replies, streams and message shapes. Nothing here does I/O.

mod anthropic;
mod assembly;
mod bedrock;
mod cache;
mod chat;
mod delta;
mod error;
mod files;
mod gemini;
mod image;
mod media;
mod message;
mod reply;
mod request;
mod responses;
mod restated;
mod rules;
mod signs;
mod tokens;
mod turn;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::json::{self, Object};
use crate::{Dialect, Error, Outcome};

pub(crate) use assembly::Assembly;
pub(crate) use cache::breakpoints;
pub(crate) use delta::{Assemble, Delta};
pub(crate) use files::{File, RequestLimits};
pub(crate) use media::blocks as content_blocks;
pub(crate) use message::{Block, Kind, Message, Role, Unpacked};
pub use reply::Usage;
pub(crate) use reply::{CallIds, Reply, Stop, reply_body};
pub use request::ToolChoice;
pub(crate) use request::{Settings, Spec, body};
pub(crate) use rules::{Placement, Rules};
pub(crate) use tokens::with_files_as_tokens;
pub(crate) use turn::Turn;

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

/// All that differs between APIs. Arguments and results named for JSON are its text.
pub(crate) trait Wire: Sync {
    fn rules(&self) -> &'static Rules;

    /// A request's fields, without its messages and its tool list.
    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a>;

    /// The provider's own tool that this list is refused without, if it lacks one.
    fn missing_tool(&self, _list: &str) -> Option<&'static str> {
        None
    }

    /// What a request asks for that this API cannot do, if anything.
    fn cannot_say(&self, _spec: &Spec) -> Option<&'static str> {
        None
    }

    /// A message that stands before the conversation in each request.
    fn preamble(&self, _settings: &Settings) -> Option<String> {
        None
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<Reply, Error>;

    /// Whether requests with this tool list take a [lasting field](Reply::lasting) back.
    fn takes_lasting_field(&self, _tools: &str) -> bool {
        false
    }

    /// Puts a bare assistant turn, as an SDK hands it out, into the body of a finished reply.
    fn envelop(&self, turn: &str) -> Option<String>;

    fn assembler(&self) -> Box<dyn Assemble>;

    /// What a stored message holds, or why it is not a message of this API.
    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str>;

    /// Whether an assistant's message is a remark on the way, whose text counts only where no other has any.
    fn is_aside(&self, _message: &Object) -> bool {
        false
    }

    fn text_block(&self, text: &str) -> String;

    fn media_block(&self, media_type: &str, base64: &str) -> String;

    fn user_message(&self, blocks: &[String]) -> String;

    /// The result for a stored call. What the result itself cannot hold goes into `after`, as user blocks.
    fn result(&self, call: &Object, outcome: &Outcome, after: &mut Vec<String>) -> String;

    /// What a stored result says.
    fn unpack(&self, result: &Object) -> Unpacked;

    /// A rule that a result breaks because of what its call asks for.
    fn mismatch(&self, _call: &Block, _result: &Block) -> Option<&'static str> {
        None
    }

    /// Whether [`result`](Self::result) can write a result for a stored call.
    fn can_answer(&self, _call: &Block) -> bool {
        true
    }

    /// A call or a result with another id.
    fn with_id(&self, block: &Block, id: &str) -> String {
        let path = if block.kind.is_result() { self.rules().result_id } else { self.rules().call_id };
        json::update(&block.json, path, &|_| json::quote(id))
    }

    /// A call or a result with another name for its tool.
    fn with_name(&self, block: &Block, name: &str) -> String {
        json::update(&block.json, &self.rules().name_path(block.kind), &|_| json::quote(name))
    }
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
        self.read(&Object::parse(json).map_err(|_| "it is not a JSON object")?, json)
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
fn flagged_text(outcome: &Outcome) -> std::borrow::Cow<'_, str> {
    if outcome.is_error() { format!("Error: {}", outcome.text()).into() } else { outcome.text().into() }
}
