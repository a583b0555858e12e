//! A conversation that can always be sent.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::budget::Framing;
use super::error::refuse;
use super::files::Totals;
use super::{
    Budget, ConversationError, changes, check, formats, not_a_message, read, read_unless, rounds, split, trim,
};
use crate::json;
use crate::wire::{self, BlockKind, Message, Role};
use crate::{Api, Content, Error};

const OPEN_SERVER_CALL: &str =
    "a server tool's call is still open; run the conversation again, or remove the round with `pop_round`";
const UNANSWERED: &str =
    "the model has to answer a system message or results for code first; run the conversation, or use `pop_round`";

/// The messages so far, kept as the provider's own JSON.
///
/// An assistant's turn enters only together with its results, and whatever else enters is checked,
/// so a conversation never holds a call without its result.
///
/// With `serde_json` it serializes as `{"api": ..., "messages": [...]}`. That cannot be read inside
/// `#[serde(flatten)]` or a tagged enum, so store [`to_json`](Self::to_json) there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    api: Api,
    /// The messages, joined by commas, and where each ends.
    text: String,
    ends: Vec<usize>,
    call_ids: HashSet<String>,
    /// By id, how many calls to a server's own tools have yet to get their results.
    open_server_calls: HashMap<String, usize>,
    /// Whether the provider takes no message from the user until the model has answered.
    model_must_answer: bool,
    /// Whether the last message leaves the model something to answer.
    awaits_model: bool,
    files: Totals,
    /// How many cache breakpoints the messages set.
    breakpoints: usize,
}

impl Conversation {
    /// An empty conversation.
    pub fn new(api: Api) -> Self {
        Self {
            api,
            text: String::new(),
            ends: Vec::new(),
            call_ids: HashSet::new(),
            open_server_calls: HashMap::new(),
            model_must_answer: false,
            awaits_model: false,
            files: Totals::default(),
            breakpoints: 0,
        }
    }

    /// Loads a JSON array of the provider's own messages.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if it is not such an array, or the provider would refuse it.
    /// [`History`](crate::History) repairs one that it would.
    pub fn from_json(api: Api, json: &str) -> Result<Self, Error> {
        let messages = read_unless(api, split(json)?, formats::by_calls).map_err(|error| not_a_message(api, error))?;
        refuse(check::faults(api.wire(), &messages))?;
        Ok(Self::of(api, &messages))
    }

    /// Loads the messages of a conversation that was serialized, or written to a journal.
    pub(crate) fn from_stored(api: Api, json: &str) -> Result<Self, Error> {
        Ok(Self::of(api, &read_stored(api, split(json)?)?))
    }

    pub(super) fn of(api: Api, messages: &[Message]) -> Self {
        let mut conversation = Self::new(api);
        conversation.text.reserve(messages.iter().map(|message| message.json.len() + 1).sum());
        for message in messages {
            conversation.push(message);
        }
        conversation
    }

    /// The messages as a JSON array: the value of a request's `messages`, `input` or `contents`.
    pub fn to_json(&self) -> String {
        format!("[{}]", self.text)
    }

    /// The API whose messages it holds.
    pub fn api(&self) -> Api {
        self.api
    }

    /// The number of messages. For Responses, that is the number of items.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether it has no message.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Each message's JSON.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len())
            .map(|index| &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..self.ends[index]])
    }

    /// Adds a user's message: text, or a [`Content`] with images and documents.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if it is blank, if it holds a file that the provider does not take, or
    /// while only the model may go on, as when a server tool's call is open. Nothing is added then.
    pub fn user(&mut self, content: impl Into<Content>) -> Result<(), Error> {
        let blocks = wire::content_blocks(self.api.wire(), &content.into(), |reason| {
            Err(ConversationError::InvalidMessage(reason))
        })?;
        self.add_user(&blocks)
    }

    /// Adds a user's message made of the provider's own blocks.
    ///
    /// # Errors
    ///
    /// As for [`user`](Self::user), and if a block is not an object, or is a call, a result or thinking.
    pub fn user_blocks(&mut self, blocks: impl IntoIterator<Item = serde_json::Value>) -> Result<(), Error> {
        self.add_user(&blocks.into_iter().map(|block| json::sorted(&block)).collect::<Vec<_>>())
    }

    /// Removes the last round and returns its messages: a user's message, or an assistant's turn with its results.
    pub fn pop_round(&mut self) -> Vec<String> {
        let messages = self.parsed();
        let start = rounds::starts(self.api.wire().rules(), &messages).pop().unwrap_or(0);
        let removed = messages[start..].iter().map(|message| message.json.to_owned()).collect();
        *self = Self::of(self.api, &messages[..start]);
        removed
    }

    /// Removes the oldest rounds until it fits `budget`, as [`History::trim`](crate::History::trim) does,
    /// and returns their messages.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if what has to stay is over the budget. Nothing is removed then.
    pub fn trim(&mut self, budget: &Budget) -> Result<Vec<String>, Error> {
        let cut = trim::to_fit(self.api, &self.messages().collect::<Vec<_>>(), budget, Framing::COMPACT)?;
        let Some(cut) = cut else { return Ok(Vec::new()) };
        self.replace(&cut.kept);
        Ok(cut.trimmed.removed)
    }

    pub(super) fn refuse_open_server_call(&self) -> Result<(), ConversationError> {
        if self.open_server_calls.is_empty() {
            Ok(())
        } else {
            Err(ConversationError::ModelMustAnswer(OPEN_SERVER_CALL))
        }
    }

    fn add_user(&mut self, blocks: &[String]) -> Result<(), Error> {
        let fail = |reason: &str| Err(ConversationError::InvalidMessage(reason.into()).into());
        self.refuse_open_server_call()?;
        if self.model_must_answer {
            return Err(ConversationError::ModelMustAnswer(UNANSWERED).into());
        }
        let json = self.api.wire().user_message(blocks);
        let message = read(self.api, [&*json])?;
        let is_tool_block = |block: &String| {
            json::object(block).string("type").is_some_and(|name| name.contains("tool_") || name.contains("_call"))
        };
        if blocks.is_empty() {
            return fail("a user's message cannot be blank");
        } else if message[0]
            .blocks
            .iter()
            .any(|block| !matches!(block.kind, BlockKind::Text | BlockKind::Blank | BlockKind::Other))
            || blocks.iter().any(is_tool_block)
        {
            return fail("a user's message cannot hold a call, a result or thinking");
        }
        refuse(check::faults(self.api.wire(), &message))?;
        self.push(&message[0]);
        Ok(())
    }

    /// Adds messages that were stored, if they are valid by themselves.
    pub(crate) fn add_stored(&mut self, messages: &[&str], goes_on: bool) -> Result<(), Error> {
        let messages = read_stored(self.api, messages.iter().copied())?;
        self.add_round(&messages, &[], goes_on);
        Ok(())
    }

    /// Whether a user's message may follow.
    pub(crate) fn takes_user(&self) -> bool {
        self.open_server_calls.is_empty() && !self.model_must_answer
    }

    /// If only the model may go on, a copy that is repaired so that a user's message may follow.
    #[cfg(feature = "journal")]
    pub(crate) fn opened_to_user(&self) -> Result<Option<Self>, Error> {
        if self.takes_user() {
            return Ok(None);
        }
        let words = super::repair::start(self.api.wire());
        let spoken: Vec<_> = self.messages().chain([&*words]).collect();
        let Some((mut messages, _)) = super::repair::repair(self.api, &spoken, false)? else { return Ok(None) };
        messages.pop();
        Self::from_stored(self.api, &json::array(&messages)).map(Some)
    }

    /// Checks it as a whole, for one that was put together from stored pieces.
    pub(crate) fn check(&self) -> Result<(), Error> {
        read_stored(self.api, self.messages()).map(drop)
    }

    /// Adds an assistant's turn with one outcome for each of its calls. With `goes_on`, the model is to continue it.
    pub(crate) fn add_turn(&mut self, turn: &wire::Turn, outcomes: &[crate::Outcome], goes_on: bool) {
        let (messages, results) = turn.answer(self.api.wire(), outcomes);
        self.add_round(&messages, &results, goes_on);
    }

    /// Adds an assistant's turn with the messages that answer it.
    fn add_round(&mut self, turn: &[Message], results: &[String], goes_on: bool) {
        for message in turn {
            self.push(message);
        }
        for json in results {
            self.push_text(json);
        }
        self.awaits_model |= goes_on || !results.is_empty();
    }

    /// Removes all thinking. Returns whether there was any.
    pub(crate) fn drop_thinking(&mut self) -> bool {
        let (rules, size) = (self.api.wire().rules(), self.text.len());
        let kept: Vec<_> =
            self.parsed().iter().filter_map(|old| changes::without_thinking(rules, old, 0).map(String::from)).collect();
        self.replace(&kept);
        self.text.len() != size
    }

    /// Removes old rounds until at most `target` of the budget's units are left, or only what has to stay.
    /// What the user wrote goes only if it is over `target`, or more than `limit` would be left with it.
    pub(crate) fn shrink(&mut self, budget: &Budget, target: usize, limit: usize) -> Vec<String> {
        let meter = budget.meter(self.api, Framing::COMPACT);
        let cut = trim::trim(&self.messages().collect::<Vec<_>>(), &meter, target, limit);
        let Some(cut) = cut.ok().flatten().filter(|cut| !cut.trimmed.removed.is_empty()) else { return Vec::new() };
        self.replace(&cut.kept);
        cut.trimmed.removed
    }

    /// Replaces the messages with an edited copy that ends in the same way.
    pub(super) fn replace(&mut self, messages: &[String]) {
        let messages: Vec<_> = messages.iter().filter_map(|json| self.api.wire().parse(json).ok()).collect();
        *self = Self { awaits_model: self.awaits_model, ..Self::of(self.api, &messages) };
    }

    pub(super) fn parsed(&self) -> Vec<Message<'_>> {
        read(self.api, self.messages()).unwrap_or_default()
    }

    pub(crate) fn joined(&self) -> &str {
        &self.text
    }

    pub(super) fn file_totals(&self) -> &Totals {
        &self.files
    }

    pub(crate) fn breakpoints(&self) -> usize {
        self.breakpoints
    }

    pub(crate) fn call_ids(&self) -> &HashSet<String> {
        &self.call_ids
    }

    pub(crate) fn awaits_model(&self) -> bool {
        self.awaits_model
    }

    fn push(&mut self, message: &Message) {
        for block in &message.blocks {
            match block.kind {
                BlockKind::Call => drop(self.call_ids.insert(block.id.to_string())),
                BlockKind::ServerCall => *self.open_server_calls.entry(block.id.to_string()).or_default() += 1,
                BlockKind::ServerResult => match self.open_server_calls.get_mut(&*block.id) {
                    Some(count) if *count > 1 => *count -= 1,
                    _ => drop(self.open_server_calls.remove(&*block.id)),
                },
                _ => {}
            }
        }
        let is_paused = message
            .blocks
            .last()
            .is_some_and(|block| matches!(block.kind, BlockKind::Compaction | BlockKind::ServerResult));
        self.awaits_model = message.role != Role::Assistant || is_paused || !self.open_server_calls.is_empty();
        self.model_must_answer = match message.role {
            Role::System => self.api.wire().rules().limits_system,
            Role::Assistant => {
                message.blocks.iter().any(|block| block.is_from_code)
                    || (self.model_must_answer && self.ends_with_assistant())
            }
            Role::User | Role::Tool => self.model_must_answer,
        };
        self.push_text(message.json);
    }

    fn ends_with_assistant(&self) -> bool {
        let last = self.messages().next_back().and_then(|json| self.api.wire().parse(json).ok());
        last.is_some_and(|message| message.role == Role::Assistant)
    }

    fn push_text(&mut self, json: &str) {
        self.files.add(self.api.wire(), json);
        self.breakpoints += wire::breakpoints(json);
        // Growing by an eighth, and not by doubling, keeps many open conversations close to their size.
        if self.text.capacity() - self.text.len() <= json.len() {
            self.text.reserve_exact(json.len() + 1 + self.text.len() / 8);
        }
        if !self.is_empty() {
            self.text.push(',');
        }
        // A line break in JSON is only ever layout, and without it a message can be kept as one line.
        if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
            self.text.extend(json.split(['\n', '\r']).map(str::trim_ascii));
        } else {
            self.text.push_str(json);
        }
        self.ends.push(self.text.len());
    }
}

fn read_stored<'a>(api: Api, messages: impl IntoIterator<Item = &'a str>) -> Result<Vec<Message<'a>>, Error> {
    let messages = read(api, messages)?;
    refuse(check::stored_faults(api.wire(), &messages))?;
    Ok(messages)
}

#[derive(Serialize, Deserialize)]
struct SerializedConversation {
    api: Api,
    messages: Box<RawValue>,
}

impl Serialize for Conversation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let messages = RawValue::from_string(self.to_json()).map_err(serde::ser::Error::custom)?;
        SerializedConversation { api: self.api, messages }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Conversation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SerializedConversation { api, messages } = SerializedConversation::deserialize(deserializer)?;
        Self::from_stored(api, messages.get()).map_err(serde::de::Error::custom)
    }
}
