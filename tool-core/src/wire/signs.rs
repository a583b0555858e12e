//! Accounting for every call: the signs of calls in a reply or stream, against the calls that came out of it.
//!
//! The search knows how every API spells a call, and shares no code with the readers and assemblers. So a call in
//! a place where they do not look fails the request, where it would otherwise be lost.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::{Error, json, text};

/// The keys whose values are calls.
const CALL_KEYS: [&str; 4] = ["tool_calls", "function_call", "functionCall", "toolUse"];
/// The keys that lead to calls. Nothing else is searched, so arguments and tool lists are never taken for calls.
const OUTER_KEYS: [&str; 11] = [
    "choices",
    "candidates",
    "response",
    "output",
    "item",
    "message",
    "delta",
    "content",
    "content_block",
    "parts",
    "function",
];
/// The types of the blocks and items that wait for the client.
const CALL_TYPES: [&str; 9] = [
    "tool_use",
    "tool_call",
    "function_call",
    "custom_tool_call",
    "apply_patch_call",
    "shell_call",
    "local_shell_call",
    "computer_call",
    "mcp_approval_request",
];

/// What tells one call from another: its id, or else its name with Gemini's `args`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum CallKey {
    Id(String),
    Name(String, String),
}

/// The calls that some JSON shows signs of.
#[derive(Default)]
pub(super) struct Signs(Vec<Sign>);

struct Sign {
    id: String,
    name: String,
    args: String,
    /// Its `type`, if it has one.
    kind: String,
}

impl CallKey {
    /// The keys under which a call may have shown itself.
    pub fn all(id: &str, name: &str, args: &str) -> [Self; 2] {
        [Self::Id(id.into()), Self::Name(name.into(), args.into())]
    }
}

impl Signs {
    /// Adds the signs in a reply's body or a stream's event.
    pub fn search(&mut self, json: &str) {
        let json = json::well_formed(json.trim_start_matches('\u{feff}'));
        let search = Search { signs: &mut self.0, key: "", in_delta: false };
        // JSON that cannot be read is the reader's to report.
        let _ = search.deserialize(&mut serde_json::Deserializer::from_str(&json));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = CallKey> {
        self.0.iter().flat_map(|sign| CallKey::all(&sign.id, &sign.name, &sign.args))
    }

    /// Fails, naming the call, unless every sign belongs to a call that is accounted for.
    pub fn check(&self, accounted: &HashSet<CallKey>) -> Result<(), Error> {
        let is_lost = |sign: &&Sign| {
            let [by_id, by_name] = CallKey::all(&sign.id, &sign.name, &sign.args);
            !accounted.contains(if sign.id.trim().is_empty() { &by_name } else { &by_id })
        };
        let Some(Sign { id, name, kind, .. }) = self.0.iter().find(is_lost) else { return Ok(()) };
        let words: Vec<_> = [kind, name, id].into_iter().filter(|word| !word.is_empty()).map(String::as_str).collect();
        Err(Error::Reply(format!(
            "it holds a call that cannot be answered: `{}`",
            text::excerpt(&words.join(" "), 200)
        )))
    }
}

/// One pass over the value of `key`. It gives the value's `name`, if that is an object with one.
struct Search<'a> {
    signs: &'a mut Vec<Sign>,
    key: &'a str,
    /// Whether the value is part of a `delta`, which holds calls in pieces.
    in_delta: bool,
}

impl<'de> DeserializeSeed<'de> for Search<'_> {
    type Value = Cow<'de, str>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! skip {
    ($($method:ident($($type:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self::Value, E> {
            Ok("".into())
        }
    )*};
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = Cow<'de, str>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    skip!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        while items.next_element_seed(Search { signs: self.signs, ..self })?.is_some() {}
        Ok("".into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let word = |json: &'de RawValue| json::unquote(json.get()).unwrap_or_default();
        let [mut id, mut call_id, mut name, mut kind, mut execution] = <[Cow<str>; 5]>::default();
        let mut args = "";
        while let Some(key) = members.next_key()?.map(word) {
            match &*key {
                "id" | "toolUseId" => id = word(members.next_value()?),
                "call_id" => call_id = word(members.next_value()?),
                "name" => name = word(members.next_value()?),
                "type" => kind = word(members.next_value()?),
                "execution" => execution = word(members.next_value()?),
                "args" => args = members.next_value::<Option<&RawValue>>()?.map_or("", RawValue::get),
                key if CALL_KEYS.contains(&key) || OUTER_KEYS.contains(&key) => {
                    let in_delta = self.in_delta || key == "delta";
                    let inner = members.next_value_seed(Search { signs: self.signs, key, in_delta })?;
                    if key == "function" {
                        name = inner;
                    }
                }
                _ => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        let is_call = match self.key {
            // Only the piece that opens a call is sure to have the call's own id.
            "tool_calls" if self.in_delta => !id.is_empty() && !name.is_empty(),
            key if CALL_KEYS.contains(&key) => !name.is_empty() && kind != "server_tool_use",
            _ if kind.ends_with("_output") => false,
            _ => CALL_TYPES.contains(&&*kind) || execution == "client" || !call_id.is_empty(),
        };
        if is_call {
            let id = if call_id.is_empty() { id } else { call_id };
            self.signs.push(Sign { id: id.into(), name: name.to_string(), args: args.into(), kind: kind.into() });
        }
        Ok(name)
    }
}
