//! An index of a stored message: its role and its blocks, in one form for all APIs.

use std::borrow::Cow;

use crate::json::{self, Fragment, Object};

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The application, in a system or developer message.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// Tools. The message holds only results, or the files that belong to results.
    Tool,
}

#[derive(Clone, Debug)]
pub(crate) struct Message<'a> {
    pub json: &'a str,
    pub role: Role,
    pub blocks: Vec<Block<'a>>,
    /// Whether it has a field that [is extra](super::ApiRules::is_extra).
    pub has_extras: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Block<'a> {
    pub kind: BlockKind,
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
pub(crate) enum BlockKind {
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

impl<'a> Message<'a> {
    pub(super) fn new(json: &'a str, role: Role, blocks: Vec<Block<'a>>) -> Self {
        Self { json, role, blocks, has_extras: false }
    }

    pub fn of_kind(&self, kind: BlockKind) -> impl Iterator<Item = &Block<'a>> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn has(&self, kind: BlockKind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    /// Whether it opens with a summary that was made on demand, which has to replace the messages before it.
    pub fn replaces_history(&self) -> bool {
        let is_signed =
            |block: &Block| block.kind == BlockKind::Compaction && json::object(&block.json).has("signature");
        self.blocks.first().is_some_and(is_signed)
    }

    /// Whether it holds something that the user wrote.
    pub fn is_users_own(&self) -> bool {
        self.role == Role::User && self.blocks.iter().any(|block| !block.kind.is_result())
    }

    /// Whether it can be part of an assistant's turn.
    pub fn is_reply(&self) -> bool {
        let is_valid =
            |block: &Block| !block.kind.is_result() && block.kind != BlockKind::Blank && block.defect.is_none();
        self.is_built_in_result()
            || (self.role == Role::Assistant
                && !self.has_extras
                && !self.blocks.is_empty()
                && self.blocks.iter().all(is_valid))
    }

    /// Whether it is the result of a built-in tool. Where the provider runs the tool, that is part of its reply.
    pub fn is_built_in_result(&self) -> bool {
        self.blocks.first().is_some_and(|block| block.kind == BlockKind::BuiltInResult)
    }
}

impl BlockKind {
    pub fn is_result(self) -> bool {
        matches!(self, Self::Result | Self::RunningResult | Self::BuiltInResult)
    }
}

impl<'a> Block<'a> {
    pub fn new(kind: BlockKind, json: impl Into<Cow<'a, str>>) -> Self {
        let (id, name, toolset) = Default::default();
        Self { kind, json: json.into(), place: None, id, name, defect: None, is_from_code: false, toolset }
    }

    /// The text of a text block.
    pub fn text(&self) -> Cow<'_, str> {
        json::object(&self.json).word("text")
    }

    pub(super) fn without_json(self) -> Block<'static> {
        let [id, name, toolset] = [self.id, self.name, self.toolset].map(|text| text.into_owned().into());
        let Self { kind, place, defect, is_from_code, .. } = self;
        Block { kind, json: "".into(), place, id, name, defect, is_from_code, toolset }
    }

    /// Reads each object in a message's list.
    pub fn list(
        message: &Object<'a>,
        key: &'static str,
        read: impl Fn(&Object<'a>, Cow<'a, str>) -> Self,
    ) -> Result<Vec<Self>, &'static str> {
        let Some(list) = message.fragment(key) else { return Ok(Vec::new()) };
        if !list.starts_with('[') {
            return Err("its content is not a list of blocks");
        }
        let block = |(index, item): (usize, Fragment<'a>)| {
            let block = item.object().ok_or("one of its blocks is not a JSON object")?;
            Ok(Self { place: Some((key, index)), ..read(&block, item.json) })
        };
        list.items().into_iter().enumerate().map(block).collect()
    }
}

/// What a result says: its text, and the blocks that a user's message can hold as they are.
pub(crate) struct ToolResult {
    pub text: String,
    pub files: Vec<String>,
    pub is_error: bool,
}

impl ToolResult {
    /// Reads content that is a string or a list of blocks. Anything else is kept as its JSON text.
    pub(super) fn new(content: Option<&str>, is_error: bool, is_file: impl Fn(&Object) -> bool) -> Self {
        let pieces = content.map(|content| if content.starts_with('[') { json::items(content) } else { vec![content] });
        let (files, texts): (Vec<_>, Vec<_>) =
            pieces.into_iter().flatten().partition(|piece| is_file(&json::object(piece)));
        let text = |piece| {
            let block = json::object(piece);
            let is_text_block = block.len() == 1 || block.word("type").ends_with("text");
            block.source("text").filter(|_| is_text_block).and_then(json::unquote).unwrap_or_else(|| json::text(piece))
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
