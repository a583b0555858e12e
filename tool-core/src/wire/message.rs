//! What every API's messages come down to, for the rules that are written once.

use std::borrow::Cow;

use crate::json::{self, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    System,
    User,
    Assistant,
    /// A message that is one result and nothing else, or that holds the files of results.
    Tool,
}

#[derive(Clone)]
pub(crate) struct Message<'a> {
    pub json: &'a str,
    pub role: Role,
    pub blocks: Vec<Block<'a>>,
    /// Whether it has a field that [is extra](super::Rules::is_extra).
    pub has_extras: bool,
}

#[derive(Clone)]
pub(crate) struct Block<'a> {
    pub kind: Kind,
    pub json: Cow<'a, str>,
    /// The message's list that holds it, and its place there. `None` if it is not in a list.
    pub place: Option<(&'static str, usize)>,
    /// For a call or a result, the call's id and the tool's name, where it has them.
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// A rule that the block breaks by itself.
    pub defect: Option<&'static str>,
    /// Whether it is a call made by code that the provider runs, which takes results alone in reply.
    pub is_from_code: bool,
    /// The provider's toolset that a call or a result names, if any.
    pub toolset: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    /// Text that the provider refuses for being blank.
    Blank,
    Thinking,
    Call,
    Result,
    /// A result that leaves its call open for more.
    RunningResult,
    /// A call to a tool that the provider defines. It needs a result as a `Call` does, but a run never gives one.
    BuiltInCall,
    BuiltInResult,
    /// An item that the provider holds, named by its id. It may be a call.
    Reference,
    ServerCall,
    ServerResult,
    /// A summary that stands for everything before it.
    Compaction,
    Other,
}

impl Message<'_> {
    /// Whether it holds something that the user wrote.
    pub fn is_users_own(&self) -> bool {
        self.role == Role::User && self.blocks.iter().any(|block| !block.kind.is_result())
    }

    /// Whether it can be part of an assistant's turn.
    pub fn is_reply(&self) -> bool {
        let is_sound = |block: &Block| !block.kind.is_result() && block.kind != Kind::Blank && block.defect.is_none();
        self.is_built_in_result()
            || (self.role == Role::Assistant
                && !self.has_extras
                && !self.blocks.is_empty()
                && self.blocks.iter().all(is_sound))
    }

    /// Whether it is the result of a built-in tool. Where the provider runs the tool, that is part of its reply.
    pub fn is_built_in_result(&self) -> bool {
        self.blocks.first().is_some_and(|block| block.kind == Kind::BuiltInResult)
    }
}

impl Kind {
    pub fn is_result(self) -> bool {
        matches!(self, Self::Result | Self::RunningResult | Self::BuiltInResult)
    }
}

impl<'a> Block<'a> {
    pub fn new(kind: Kind, json: impl Into<Cow<'a, str>>) -> Self {
        let (id, name, toolset) = Default::default();
        Self { kind, json: json.into(), place: None, id, name, defect: None, is_from_code: false, toolset }
    }

    /// Reads each object in a message's list.
    pub fn list(
        message: &Object<'a>,
        key: &'static str,
        read: impl Fn(&Object<'a>, &'a str) -> Self,
    ) -> Result<Vec<Self>, &'static str> {
        let Some(list) = message.source(key) else { return Ok(Vec::new()) };
        if !list.starts_with('[') {
            return Err("its content is not a list of blocks");
        }
        let block = |(index, json)| {
            let block = Object::parse(json).map_err(|_| "one of its blocks is not a JSON object")?;
            Ok(Self { place: Some((key, index)), ..read(&block, json) })
        };
        json::items(list).into_iter().enumerate().map(block).collect()
    }
}

/// What a result says: its text, and the blocks that a user's message can hold as they are.
pub(crate) struct Unpacked {
    pub text: String,
    pub files: Vec<String>,
    pub is_error: bool,
}

impl Unpacked {
    /// Reads content that is a string or a list of blocks. Anything else is kept as its JSON text.
    pub(super) fn new(content: Option<&str>, is_error: bool, is_file: impl Fn(&Object) -> bool) -> Self {
        let pieces = content.map(|content| if content.starts_with('[') { json::items(content) } else { vec![content] });
        let (files, texts): (Vec<_>, Vec<_>) =
            pieces.into_iter().flatten().partition(|piece| is_file(&json::object(piece)));
        let text = |piece| {
            let block = json::object(piece);
            let is_text_block = block.len() == 1 || block.word("type").ends_with("text");
            json::unquote(block.source("text").filter(|_| is_text_block).unwrap_or(piece)).unwrap_or(piece.into())
        };
        let texts: Vec<_> = texts.into_iter().map(text).filter(|text| !text.trim().is_empty()).collect();
        Self { text: texts.join("\n"), files: files.into_iter().map(String::from).collect(), is_error }
    }
}

/// The defect of a result that holds a tool's value as it was returned, and not as text.
pub(super) fn raw_value(content: Option<&str>) -> Option<&'static str> {
    let content = content.filter(|content| !content.starts_with('"'))?;
    let is_blocks = content.starts_with('[') && json::items(content).iter().all(|item| json::object(item).has("type"));
    (!is_blocks).then_some("a result is neither a string nor a list of blocks")
}

/// Whether a JSON value is missing, or a string of white space.
pub(super) fn is_blank(json: Option<&str>) -> bool {
    let starts_with_word = |json: &str| json.as_bytes().get(1).is_some_and(u8::is_ascii_alphanumeric);
    json.is_none_or(|json| !starts_with_word(json) && json::unquote(json).is_some_and(|text| text.trim().is_empty()))
}
