//! Putting a streamed reply together from its pieces.

use std::borrow::Cow;

use crate::Error;
use crate::json::{self, Object};

/// A piece of a reply that is worth showing as it comes. It holds a JSON string.
#[derive(Clone, Copy)]
pub(crate) enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
}

impl Delta<'_> {
    /// Its text. Half a surrogate pair at its end waits in `held` for the next piece.
    pub fn decode(self, held: &mut String) -> String {
        let (Self::Text(json) | Self::Thinking(json)) = self;
        let Some(content) = json.strip_prefix('"').and_then(|json| json.strip_suffix('"')) else {
            return String::new();
        };
        let mut content = std::mem::take(held) + content;
        let last = content.len().saturating_sub(6);
        let unit = content.get(last..).and_then(|escape| u16::from_str_radix(escape.strip_prefix("\\u")?, 16).ok());
        // `well_formed` changes a real escape, but not text that only looks like one.
        if matches!(unit, Some(0xD800..0xDC00)) && json::well_formed(&content).ends_with("fffd") {
            *held = content.split_off(last);
        }
        json::unquote(&json::well_formed(&format!("\"{content}\""))).unwrap_or_default().into()
    }
}

/// Turns a stream's events into the body that the same reply would have had without streaming.
pub(crate) trait Assemble: Send {
    /// Takes one event. Returns true when it is the last.
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error>;

    /// The tokens that the stream has reported so far.
    fn usage(&self) -> crate::Usage {
        crate::Usage::default()
    }

    /// Takes the `[DONE]` with which some servers end a stream.
    fn mark_end(&mut self) {}

    /// `None` if the stream has not reached its end.
    fn finish(&mut self) -> Result<Option<String>, Error>;

    /// The blocks that the provider began and then took back, which are not in the body.
    fn withdrawn(&self) -> &[String] {
        &[]
    }
}

/// The error for a stream whose events do not fit together, so that a call may be missing or wrong.
pub(super) fn lost_events() -> Error {
    Error::Reply("the stream's events do not make whole calls; some are missing or misplaced".into())
}

/// What stands between a JSON string's quotes. Any other value, such as arguments sent as an object, gives its text.
pub(super) fn string_content(json: &str) -> Cow<'_, str> {
    match json.strip_prefix('"').and_then(|json| json.strip_suffix('"')) {
        Some(content) => content.into(),
        None => string_content(&json::quote(json)).into_owned().into(),
    }
}

/// Members that name or label what they are in. Servers repeat them, and they never come in pieces.
const LABELS: [&str; 6] = ["role", "type", "id", "name", "format", "index"];
/// How deep pieces are merged. Anything deeper is taken as it comes.
const DEPTH: usize = 4;
/// How many of an object's members are searched for the one that a piece belongs to.
const WIDTH: usize = 256;

/// A JSON value that grows: strings are joined, objects merged and lists extended.
pub(super) enum Growing {
    Whole(String),
    /// A string's content with its escapes, so that a surrogate pair may be cut between pieces.
    Text(String),
    Object(Vec<(String, Growing)>),
    List(Vec<Growing>),
}

impl Default for Growing {
    fn default() -> Self {
        Self::Object(Vec::new())
    }
}

impl Growing {
    pub fn of(json: &str) -> Self {
        let mut value = Self::Whole("null".into());
        value.merge(json, DEPTH);
        value
    }

    /// Adds a piece to one member of an object.
    pub fn add(&mut self, key: &str, json: &str) {
        self.add_within(key, json, DEPTH);
    }

    /// Replaces one member of an object.
    pub fn set(&mut self, key: &str, json: &str) {
        if let Some(member) = self.member(key) {
            *member = Self::Whole(json.into());
        }
    }

    fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().take(WIDTH).find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A member's label, or an empty string.
    pub fn label(&self, key: &str) -> &str {
        match self.get(key) {
            Some(Self::Whole(json)) if json != "null" => json.trim_matches('"'),
            _ => "",
        }
    }

    fn member(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Object(members) = self else { return None };
        let place = members.iter().take(WIDTH).position(|(name, _)| name == key).unwrap_or(members.len());
        if place == members.len() {
            members.push((key.into(), Self::Whole("null".into())));
        }
        Some(&mut members[place].1)
    }

    fn add_within(&mut self, key: &str, json: &str, depth: usize) {
        if !LABELS.contains(&key) {
            if let Some(member) = self.member(key) {
                member.merge(json, depth);
            }
        } else if self.label(key).is_empty() {
            self.set(key, json);
        }
    }

    fn merge(&mut self, json: &str, depth: usize) {
        // Mistral's `content` is a list while it thinks, and a string before and after.
        let as_block = |text: &str| Self::of(&format!(r#"{{"type":"text","text":"{text}"}}"#));
        let content = json.get(1..json.len().saturating_sub(1)).unwrap_or_default();
        match (&mut *self, json.as_bytes().first()) {
            (_, Some(b'n') | None) => {}
            (Self::Text(text), Some(b'"')) => text.push_str(content),
            (Self::List(_), Some(b'"')) if content.is_empty() => {}
            (Self::List(items), Some(b'"')) => match items.last_mut().filter(|last| last.label("type") == "text") {
                Some(last) => last.add("text", json),
                None => items.push(as_block(content)),
            },
            (_, Some(b'"')) => *self = Self::Text(content.into()),
            (Self::Object(_), Some(b'{')) => {
                for (key, json) in json::object(json).members() {
                    self.add_within(key, json, depth.saturating_sub(1));
                }
            }
            (Self::List(items), Some(b'[')) => {
                for item in json::items(json) {
                    if !items.last().is_some_and(|last| last.is_continued_by(&json::object(item))) {
                        Self::settle(items);
                        items.push(Self::Whole("null".into()));
                    }
                    if let Some(last) = items.last_mut() {
                        last.merge(item, depth.saturating_sub(1));
                    }
                }
            }
            (old, Some(first @ (b'{' | b'['))) if depth > 0 => {
                *self = match old {
                    _ if *first == b'{' => Self::default(),
                    Self::Text(text) if !text.is_empty() => Self::List(vec![as_block(text)]),
                    _ => Self::List(Vec::new()),
                };
                self.merge(json, depth);
            }
            _ => *self = Self::Whole(json.into()),
        }
    }

    /// Joins a list's items into one text. Only the last one can grow, and text takes far less memory.
    fn settle(items: &mut Vec<Self>) {
        let Some(last) = items.pop().map(|last| last.finish()) else { return };
        match items.last_mut() {
            Some(Self::Whole(earlier)) => earlier.extend([",", &last]),
            _ => items.push(Self::Whole(last)),
        }
    }

    /// Whether a list's next item is more of this one, as OpenRouter sends the text of its reasoning.
    fn is_continued_by(&self, next: &Object) -> bool {
        let same = |key| next.get(key).is_none_or(|label| label.trim_matches('"') == self.label(key));
        next.has("index") && !next.has("data") && ["index", "type", "id"].into_iter().all(same)
    }

    pub fn finish(&self) -> String {
        match self {
            Self::Whole(json) => json.clone(),
            Self::Text(text) => format!("\"{text}\""),
            Self::List(items) => json::array(&items.iter().map(Self::finish).collect::<Vec<_>>()),
            Self::Object(members) => {
                let mut object = Object::new();
                for (key, value) in members {
                    object.push(key, value.finish());
                }
                object.finish()
            }
        }
    }
}
