//! A value's JSON text, which remembers its members or items if they have been parsed already.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{Deserialize, IgnoredAny};
use serde_json::value::RawValue;

use super::Object;

/// The most values, and the most levels, that [`Object::parse_nested`] keeps. They bound its memory and its stack.
const MAX_VALUES: usize = 10_000;
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fragment<'a> {
    pub json: Cow<'a, str>,
    /// What parsing `json` would give. The items of an array have empty keys.
    children: Option<Arc<Object<'a>>>,
}

impl<'a> Fragment<'a> {
    pub fn array(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items = Object(items.into_iter().map(|item| ("".into(), item.into())).collect());
        let json = super::array(&items.members().map(|(_, json)| json).collect::<Vec<_>>());
        Self { json: json.into(), children: Some(Arc::new(items)) }
    }

    /// Its members, if it is an object.
    pub fn object(&self) -> Option<Object<'a>> {
        match (&self.children, &self.json) {
            _ if !self.starts_with('{') => None,
            (Some(members), _) => Some(Object::clone(members)),
            (None, Cow::Borrowed(json)) => Object::parse(json).ok(),
            (None, Cow::Owned(json)) => Object::parse(json).ok().map(Object::into_owned),
        }
    }

    /// The items of an array; none for anything else.
    pub fn items(&self) -> Vec<Self> {
        match (&self.children, &self.json) {
            _ if !self.starts_with('[') => Vec::new(),
            (Some(items), _) => items.0.iter().map(|(_, item)| item.clone()).collect(),
            (None, Cow::Borrowed(json)) => super::items(json).into_iter().map(Self::from).collect(),
            (None, Cow::Owned(json)) => super::items(json).into_iter().map(|item| item.to_owned().into()).collect(),
        }
    }

    /// A copy that borrows or owns its text, as `convert` decides. Its children and their keys are converted too.
    pub fn map_text<'s, 'b>(&'s self, convert: fn(&'s str) -> Cow<'b, str>) -> Fragment<'b> {
        Fragment {
            json: convert(self),
            children: self.children.as_ref().map(|children| Arc::new(children.map_text(convert))),
        }
    }

    /// The number of items of an array, found without keeping them.
    pub fn count(&self) -> usize {
        match &self.children {
            Some(items) => items.len(),
            None => serde_json::from_str::<Vec<IgnoredAny>>(self).map_or(0, |items| items.len()),
        }
    }
}

impl Deref for Fragment<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.json
    }
}

impl<'a, T: Into<Cow<'a, str>>> From<T> for Fragment<'a> {
    fn from(json: T) -> Self {
        Self { json: json.into(), children: None }
    }
}

impl<'a> From<Object<'a>> for Fragment<'a> {
    fn from(object: Object<'a>) -> Self {
        Self { json: object.finish().into(), children: Some(Arc::new(object)) }
    }
}

impl<'a> Object<'a> {
    /// Like `parse`, but the same pass also parses the values under the keys that `enters` accepts, at any depth.
    /// Reading those later costs nothing, however long the values inside them are.
    pub fn parse_nested(json: &'a str, enters: fn(&str) -> bool) -> serde_json::Result<Self> {
        let mut parser = Parser { rest: json, enters, values_left: MAX_VALUES };
        let object = if parser.eat('{') { parser.children('}', 1) } else { None };
        // The parser also gives up on valid JSON that is past its limits. serde then reads one level, or gives the error.
        object.filter(|_| parser.skip_space().is_empty()).map_or_else(|| Self::parse(json), Ok)
    }
}

/// Reads JSON into fragments. serde cannot, since it gives a value's text or its children but not both.
struct Parser<'a> {
    rest: &'a str,
    enters: fn(&str) -> bool,
    values_left: usize,
}

impl<'a> Parser<'a> {
    /// The next value. With `enters`, an object or an array keeps its children.
    fn value(&mut self, enters: bool, depth: usize) -> Option<Fragment<'a>> {
        if self.values_left == 0 || depth >= MAX_DEPTH {
            return None;
        }
        self.values_left -= 1;
        let (start, mut children) = (self.skip_space(), None);
        if enters && self.eat('{') {
            children = Some(Arc::new(self.children('}', depth + 1)?));
        } else if enters && self.eat('[') {
            children = Some(Arc::new(self.children(']', depth + 1)?));
        } else if start.starts_with('"') {
            self.string()?;
        } else {
            let raw = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(start)).ok()?;
            self.rest = start.get(raw.get().len()..)?;
        }
        Some(Fragment { json: start[..start.len() - self.rest.len()].into(), children })
    }

    /// The members or items from after an opening bracket to `close`.
    fn children(&mut self, close: char, depth: usize) -> Option<Object<'a>> {
        let mut children = Object(Vec::with_capacity(8));
        while !self.eat(close) {
            if children.len() > 0 && !self.eat(',') {
                return None;
            }
            let key = if close == '}' { super::unquote(self.string()?).filter(|_| self.eat(':'))? } else { "".into() };
            let value = self.value(close == ']' || (self.enters)(&key), depth)?;
            children.push(key, value);
        }
        Some(children)
    }

    /// A string with its quotes. On one with many escapes, as arguments are, serde takes three times as long.
    fn string(&mut self) -> Option<&'a str> {
        let start = self.skip_space();
        let mut bytes = start.strip_prefix('"')?.as_bytes();
        loop {
            let special = bytes.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
            bytes = match &bytes[special..] {
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', rest @ ..] => rest,
                [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => rest,
                [b'"', rest @ ..] => {
                    let string;
                    (string, self.rest) = start.split_at(start.len() - rest.len());
                    return Some(string);
                }
                _ => return None,
            };
        }
    }

    /// Moves past `token` if it is next.
    fn eat(&mut self, token: char) -> bool {
        let Some(rest) = self.skip_space().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn skip_space(&mut self) -> &'a str {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest
    }
}
