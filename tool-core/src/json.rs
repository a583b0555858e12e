//! JSON as text: reading one level of it and writing it in a fixed order.
//!
//! Unlike `serde_json::Value`, this keeps the spelling of every value it does not touch, and gives
//! the same bytes whichever `serde_json` features are on.

mod fragment;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use fragment::Fragment;

/// An object whose values are JSON text, in the order they were read or added.
///
/// Of the members with one key the last counts, as it does for `serde_json` and most other readers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, Fragment<'a>)>);

impl<'a> Object<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// A member's value. A null member counts as missing.
    pub fn fragment(&self, key: &str) -> Option<&Fragment<'a>> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name == key)?;
        (value.json != "null").then_some(value)
    }

    pub fn fragments(&self) -> impl Iterator<Item = (&str, &Fragment<'a>)> {
        self.0.iter().map(|(key, value)| (&**key, value))
    }

    /// The JSON text of a member.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.fragment(key).map(|value| &**value)
    }

    /// Like `get`, for a member that was read and not changed, and for as long as its source lives.
    pub fn source(&self, key: &str) -> Option<&'a str> {
        if let Cow::Borrowed(json) = self.fragment(key)?.json { Some(json) } else { None }
    }

    /// A member that is a string; empty for anything else.
    pub fn word(&self, key: &str) -> Cow<'a, str> {
        match self.fragment(key).map(|value| &value.json) {
            Some(Cow::Borrowed(json)) => unquote(json).unwrap_or_default(),
            json => json.and_then(|json| unquote(json)).unwrap_or_default().into_owned().into(),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn string(&self, key: &str) -> Option<Cow<'_, str>> {
        unquote(self.get(key)?)
    }

    /// Whether the member is this string.
    pub fn is(&self, key: &str, text: &str) -> bool {
        self.string(key).is_some_and(|value| value == text)
    }

    /// A member that is a whole number; 0 for anything else.
    pub fn count(&self, key: &str) -> u64 {
        self.get(key).and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    /// A member that is an object; an empty object for anything else.
    pub fn object(&self, key: &str) -> Self {
        self.fragment(key).and_then(Fragment::object).unwrap_or_default()
    }

    /// The items of a member that is an array, each as `object` gives it.
    pub fn objects(&self, key: &str) -> Vec<Self> {
        let items = self.fragment(key).map(Fragment::items).unwrap_or_default();
        items.iter().map(|item| item.object().unwrap_or_default()).collect()
    }

    /// The items of a member that is an array; none for anything else.
    pub fn items(&self, key: &str) -> Vec<&str> {
        self.get(key).map(items).unwrap_or_default()
    }

    /// Adds a member, without looking for one that has its key.
    pub fn push(&mut self, key: impl Into<Cow<'a, str>>, json: impl Into<Fragment<'a>>) {
        self.0.push((key.into(), json.into()));
    }

    /// Pushes a copy of each member.
    pub fn extend<'b>(&mut self, members: impl Iterator<Item = (&'b str, &'b str)>) {
        self.0.extend(members.map(|(key, json)| (key.to_owned().into(), json.to_owned().into())));
    }

    /// Replaces a member where it stands, or adds it at the end.
    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, json: impl Into<Fragment<'a>>) {
        let key = key.into();
        match self.0.iter_mut().rfind(|(name, _)| *name == key) {
            Some((_, value)) => *value = json.into(),
            None => self.push(key, json),
        }
    }

    pub fn with(mut self, key: &'a str, json: impl Into<Fragment<'a>>) -> Self {
        self.set(key, json);
        self
    }

    pub fn with_string(self, key: &'a str, text: &str) -> Self {
        self.with(key, quote(text))
    }

    /// Sets each member of `other`.
    pub fn with_all(mut self, other: &Object) -> Self {
        let own = self.len();
        for (key, json) in other.members() {
            match self.0[..own].iter_mut().rfind(|(name, _)| name == key) {
                Some((_, value)) => *value = json.to_owned().into(),
                None => self.push(key.to_owned(), json.to_owned()),
            }
        }
        self
    }

    /// Each key once, in its first place and with its last value.
    pub fn distinct(&self) -> Object<'_> {
        let mut last: HashMap<_, _> = self.members().collect();
        Object(self.members().filter_map(|(key, _)| Some((key.into(), last.remove(key)?.into()))).collect())
    }

    pub fn into_owned(self) -> Object<'static> {
        self.map_text(|text| text.to_owned().into())
    }

    fn map_text<'s, 'b>(&'s self, convert: fn(&'s str) -> Cow<'b, str>) -> Object<'b> {
        Object(self.0.iter().map(|(key, value)| (convert(key), value.map_text(convert))).collect())
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    pub fn finish(&self) -> String {
        let size = self.members().map(|(key, value)| key.len() + value.len() + 4);
        let mut json = String::with_capacity(size.sum::<usize>() + 2);
        json.push('{');
        for (index, (key, value)) in self.members().enumerate() {
            if index > 0 {
                json.push(',');
            }
            if key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                json.extend(["\"", key, "\""]);
            } else {
                json.push_str(&quote(key));
            }
            json.push(':');
            json.push_str(value);
        }
        json.push('}');
        json
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let key = unquote(key.get()).ok_or_else(|| serde::de::Error::custom("a key is not valid Unicode"))?;
            self.push(key, value.get());
        }
        Ok(self)
    }
}

/// The members of an object; none for anything else.
pub(crate) fn object(json: &str) -> Object<'_> {
    Object::parse(json).unwrap_or_default()
}

/// The items of an array; none for anything else.
pub(crate) fn items(json: &str) -> Vec<&str> {
    let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
    items.into_iter().map(RawValue::get).collect()
}

pub(crate) fn array<S: std::borrow::Borrow<str>>(items: &[S]) -> String {
    ["[", &items.join(","), "]"].concat()
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// The text of a JSON string.
pub(crate) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(inner.into());
    }
    let (mut text, mut bytes) = (Vec::with_capacity(inner.len()), inner.bytes());
    while let Some(byte) = bytes.next() {
        text.push(match (byte, if byte == b'\\' { bytes.next() } else { None }) {
            (_, Some(escaped @ (b'"' | b'\\'))) => escaped,
            (_, Some(b'n')) => b'\n',
            // Other escapes are rare, and left to serde, which is slow where escapes are dense.
            (b'\\' | b'"' | ..b' ', _) => return serde_json::from_str(json).ok().map(Cow::Owned),
            _ => byte,
        });
    }
    String::from_utf8(text).ok().map(Cow::Owned)
}

/// The text of a JSON string. Any other value, and a string that is not Unicode, gives its JSON.
pub(crate) fn text(json: &str) -> Cow<'_, str> {
    unquote(json).unwrap_or(json.into())
}

/// Compact text with every object's keys in order.
pub(crate) fn sorted(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.to_string()
}

/// An object with one member.
pub(crate) fn one<'a>(key: &'a str, json: impl Into<Fragment<'a>>) -> Object<'a> {
    Object::new().with(key, json)
}

/// An object with a `type`, as most blocks are.
pub(crate) fn typed(name: &str) -> Object<'static> {
    Object::new().with_string("type", name)
}

/// JSON text in which each half of a surrogate pair that lacks the other is the replacement character.
///
/// JavaScript writes such halves when it cuts a string. They are not Unicode, and providers refuse them.
pub(crate) fn well_formed(json: &str) -> Cow<'_, str> {
    if !json.contains("\\u") {
        return json.into();
    }
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut fixed, mut next) = (Cow::Borrowed(json), 0);
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xD800..0xDC00) if matches!(unit(at + 6), Some(0xDC00..0xE000)) => next = at + 12,
            Some(0xD800..0xE000) => fixed.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    fixed
}

/// Whether a string in JSON text holds half of a surrogate pair without the other.
pub(crate) fn has_half_pair(json: &str) -> bool {
    matches!(well_formed(json), Cow::Owned(_))
}

/// JSON text cut into its strings, each with its quotes, and the stretches between them.
#[cfg(any(feature = "jsonschema", feature = "mcp"))]
pub(crate) fn pieces(mut json: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = match json.find('"') {
            Some(0) => <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(json)).ok()?.get().len(),
            quote => quote.unwrap_or(json.len()),
        };
        let piece;
        (piece, json) = json.split_at(end);
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// JSON text without white space or needless escapes. Numbers keep their digits, and members their order.
#[cfg(feature = "mcp")]
pub(crate) fn compact(json: &str) -> String {
    let compact = |piece: &str| unquote(piece).map_or_else(|| piece.split_whitespace().collect(), |text| quote(&text));
    pieces(&well_formed(json)).map(compact).collect()
}

pub(crate) fn validate(json: &str) -> serde_json::Result<()> {
    serde_json::from_str::<serde::de::IgnoredAny>(json).map(drop)
}
