//! Making sure that no call in a reply or a stream goes unanswered.
//!
//! The audit knows how every API spells a call, and shares no logic with the readers and assemblers. So a call in
//! a place where they do not look fails the request, where it would otherwise be lost.

use std::collections::BTreeSet;

use crate::json::{self, Fragment, Object};
use crate::{Error, text};

/// How many objects and arrays deep the search goes. No API has a call deeper than 8.
const MAX_DEPTH: usize = 32;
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
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CallKey {
    Id(String),
    Name(String, String),
}

/// Everything in some JSON that looks like a call.
#[derive(Default)]
pub(super) struct CallAudit(Vec<Mention>);

struct Mention {
    id: String,
    name: String,
    args: String,
    /// Its `type`, if it has one.
    kind: String,
}

impl CallKey {
    /// Both keys by which a call may be known.
    pub fn all(id: &str, name: &str, args: &str) -> [Self; 2] {
        [Self::Id(id.into()), Self::Name(name.into(), args.into())]
    }
}

/// Whether a member with this key may hold calls.
pub(super) fn leads_to_calls(key: &str) -> bool {
    CALL_KEYS.contains(&key) || OUTER_KEYS.contains(&key)
}

impl CallAudit {
    /// Adds the calls in a reply's body or a stream's event.
    pub fn search(&mut self, body: &Object) {
        self.search_object(body, "", false, MAX_DEPTH);
    }

    /// The same for JSON text. If that cannot be parsed, the reader reports it.
    pub fn search_text(&mut self, json: &str) {
        let json = json::well_formed(json.trim_start_matches('\u{feff}'));
        self.search(&Object::parse_nested(&json, leads_to_calls).unwrap_or_default());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = CallKey> {
        self.0.iter().flat_map(|call| CallKey::all(&call.id, &call.name, &call.args))
    }

    /// Fails, naming the call, unless every call that was found is accounted for.
    pub fn check(&self, accounted: &BTreeSet<CallKey>) -> Result<(), Error> {
        for Mention { id, name, args, kind } in &self.0 {
            let [by_id, by_name] = CallKey::all(id, name, args);
            if !accounted.contains(if id.trim().is_empty() { &by_name } else { &by_id }) {
                let words: Vec<&str> = [&**kind, name, id].into_iter().filter(|word| !word.is_empty()).collect();
                let call = text::excerpt(&words.join(" "), 200).into_owned();
                return Err(Error::Reply(format!("it holds a call that cannot be answered: `{call}`")));
            }
        }
        Ok(())
    }

    /// Searches the value of `key`. `in_delta` says whether it is part of a `delta`, which holds calls in pieces.
    fn search_value(&mut self, value: &Fragment, key: &str, in_delta: bool, depth: usize) {
        let Some(depth) = depth.checked_sub(1) else { return };
        if let Some(object) = value.object() {
            self.search_object(&object, key, in_delta, depth);
        }
        for item in value.items() {
            self.search_value(&item, key, in_delta, depth);
        }
    }

    fn search_object(&mut self, object: &Object, key: &str, in_delta: bool, depth: usize) {
        for (key, value) in object.fragments().filter(|(key, _)| leads_to_calls(key)) {
            self.search_value(value, key, in_delta || key == "delta", depth);
        }
        let name = Some(object.object("function").word("name")).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| object.word("name"));
        let (id, kind) = (object.word(if object.has("toolUseId") { "toolUseId" } else { "id" }), object.word("type"));
        let call_id = object.word("call_id");
        let is_call = match key {
            // Only the piece that opens a call is sure to have the call's own id.
            "tool_calls" if in_delta => !id.is_empty() && !name.is_empty(),
            key if CALL_KEYS.contains(&key) => !name.is_empty() && kind != "server_tool_use",
            _ if kind.ends_with("_output") => false,
            _ => CALL_TYPES.contains(&&*kind) || object.is("execution", "client") || !call_id.is_empty(),
        };
        if is_call {
            let (id, args) = (if call_id.is_empty() { id } else { call_id }, object.get("args").unwrap_or_default());
            self.0.push(Mention { id: id.into(), name: name.into(), args: args.into(), kind: kind.into() });
        }
    }
}
