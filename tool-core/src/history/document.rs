//! The forms that a history is saved in: a bare array, a request's body, or JSON Lines.

use serde_json::value::RawValue;

use super::budget::Framing;
use super::error::{bad_json, unreadable};
use crate::json::{self, Object};
use crate::text::offset;
use crate::{Api, Error};

/// The most bytes between two messages. The separator is written once for each, so a longer one is not kept.
const MAX_SEPARATOR: usize = 100;

/// The text around and between a document's messages.
#[derive(Clone, Debug)]
pub(super) struct FileForm {
    head: String,
    separator: String,
    tail: String,
    is_body: bool,
}

pub(super) struct HistoryFile<'a> {
    pub form: FileForm,
    pub messages: Vec<&'a str>,
    /// The request's fields, if it is a request.
    pub body: Object<'a>,
}

pub(super) fn read(text: &str) -> Result<HistoryFile<'_>, Error> {
    // A file is one array of messages, or else a request, or messages one after another.
    let array = serde_json::from_str::<Vec<&RawValue>>(text).ok();
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let values =
        if array.is_some() { Ok(vec![text.trim()]) } else { values.map(|value| value.map(RawValue::get)).collect() };
    let values: Vec<_> = values.map_err(|error| bad_json("not valid JSON", error))?;
    let body = if let [only] = values[..] { json::object(only) } else { Object::new() };
    let keys = Api::ALL.map(|(api, _)| api.wire().rules().messages_key);
    let inner = keys.iter().find_map(|key| body.source(key)).filter(|_| !body.has("role") && !body.has("call_id"));
    let (list, messages) = match (&values[..], inner) {
        ([], _) => return Err(unusable(text, text.len(), "there is no JSON")),
        // Responses takes a string for a first message, and nothing can be wrong with that.
        (_, Some(list)) if !(list.starts_with('[') || (list.starts_with('"') && body.has("input"))) => {
            return Err(unusable(text, offset(text, list), "expected a list of messages"));
        }
        (_, Some(list)) => (Some(list), json::items(list)),
        _ => match array {
            Some(items) => (Some(text.trim()), items.into_iter().map(RawValue::get).collect()),
            None => (None, values),
        },
    };

    let end = |json: &str| offset(text, json) + json.len();
    let inside = list.map_or(0, |list| offset(text, list) + 1);
    let head = &text[..messages.first().map_or(inside, |first| offset(text, first))];
    let separator = match (&messages[..], list) {
        ([first, second, ..], Some(_)) => text[end(first)..offset(text, second)].into(),
        (_, Some(_)) => format!(",{}", &head[inside..]),
        _ => if text.contains("\r\n") { "\r\n" } else { "\n" }.into(),
    };
    let separator = if separator.len() > MAX_SEPARATOR { ",".into() } else { separator };
    let tail = text[messages.last().map_or(inside, |last| end(last))..].into();
    let form = FileForm { head: head.into(), separator, tail, is_body: inner.is_some() };
    Ok(HistoryFile { form, messages, body: if inner.is_some() { body } else { Object::new() } })
}

impl FileForm {
    pub fn write(&self, messages: &[String]) -> String {
        format!("{}{}{}", self.head, messages.join(&self.separator), self.tail)
    }

    pub fn framing(&self) -> Framing {
        Framing {
            around: if self.is_body { 2 } else { self.head.len() + self.tail.len() },
            between: self.separator.len(),
        }
    }

    /// Whether the messages are a string in place of a list.
    pub fn is_text(&self) -> bool {
        self.head.ends_with('"')
    }
}

pub(super) fn unusable(text: &str, offset: usize, cause: &str) -> Error {
    let before = &text[..offset];
    let column = before.len() - before.rfind('\n').map_or(0, |newline| newline + 1) + 1;
    unreadable(format!("{cause} at line {} column {column}", before.matches('\n').count() + 1))
}
