//! A value's JSON text, which remembers its members or items if they have been parsed already.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Object;
use crate::text::offset;

/// The most values that [`Object::parse_nested`] keeps. It bounds the memory that a server can make us use.
const MAX_NESTED: usize = 10_000;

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
        let (mut reader, mut budget) = (serde_json::Deserializer::from_str(json), MAX_NESTED);
        let parser = Parser { rest: json.trim_ascii_start(), enters, budget: &mut budget };
        match reader.deserialize_map(parser) {
            Ok((members, _)) if reader.end().is_ok() => Ok(members),
            // What is too deep or too large to keep may still be valid.
            _ => Self::parse(json),
        }
    }
}

/// Parses the object or array that `rest` starts with, into its children and its own text.
///
/// serde gives a value's text or its children but not both, so the text is found from where the children end.
struct Parser<'a, 'b> {
    rest: &'a str,
    enters: fn(&str) -> bool,
    budget: &'b mut usize,
}

impl<'a> Parser<'a, '_> {
    /// The text after `part` and any separator.
    fn after(&self, part: &str) -> &'a str {
        let rest = self.rest.get(offset(self.rest, part) + part.len()..).unwrap_or_default();
        rest.trim_start_matches([' ', '\t', '\n', '\r', ',', ':'])
    }

    /// The reader for the value after `part`, which may be parsed further only if `enters`.
    fn child(&mut self, part: &str, enters: bool) -> Child<'a, '_> {
        Child { enters, parser: Parser { rest: self.after(part), enters: self.enters, budget: self.budget } }
    }

    /// Its own text, given its last child's or else its opening bracket.
    fn text(&self, last: &str) -> &'a str {
        self.rest.get(..=offset(self.rest, self.after(last))).unwrap_or_default()
    }
}

impl<'a> Visitor<'a> for Parser<'a, '_> {
    type Value = (Object<'a>, &'a str);

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object or array")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut members, mut last) = (Object(Vec::with_capacity(8)), &self.rest[..1]);
        while let Some(key) = map.next_key::<&RawValue>()? {
            let name = super::key(key)?;
            let (text, children) = map.next_value_seed(self.child(key.get(), (self.enters)(&name)))?;
            members.push(name, Fragment { json: text.into(), children });
            last = text;
        }
        Ok((members, self.text(last)))
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut seq: A) -> Result<Self::Value, A::Error> {
        let (mut items, mut last) = (Object::new(), &self.rest[..1]);
        while let Some((text, children)) = seq.next_element_seed(self.child(last, true))? {
            items.push("", Fragment { json: text.into(), children });
            last = text;
        }
        Ok((items, self.text(last)))
    }
}

struct Child<'a, 'b> {
    parser: Parser<'a, 'b>,
    enters: bool,
}

impl<'a> DeserializeSeed<'a> for Child<'a, '_> {
    type Value = (&'a str, Option<Arc<Object<'a>>>);

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<Self::Value, D::Error> {
        *self.parser.budget = self.parser.budget.checked_sub(1).ok_or_else(|| D::Error::custom("too many values"))?;
        if self.enters && self.parser.rest.starts_with(['{', '[']) {
            reader.deserialize_any(self.parser).map(|(children, text)| (text, Some(Arc::new(children))))
        } else {
            <&RawValue>::deserialize(reader).map(|raw| (raw.get(), None))
        }
    }
}
