//! Assembling a Chat Completions stream, with the habits of compatible servers.

use std::collections::HashMap;

use crate::Error;
use crate::json::{self, Object};
use crate::wire::delta::Growing;
use crate::wire::{Assemble, Delta};

#[derive(Default)]
pub(super) struct Assembler {
    message: Growing,
    calls: Vec<Call>,
    /// The latest call with each index and id, and with each index alone.
    places: HashMap<(Option<u64>, String), usize>,
    finish_reason: Option<String>,
    usage: Option<String>,
    has_end_marker: bool,
}

#[derive(Default)]
struct Call {
    json: Growing,
    /// Where the arguments so far leave off, kept as they come so that none is read twice.
    depth: usize,
    in_string: bool,
    in_escape: bool,
    is_whole: bool,
}

impl Assemble for Assembler {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        self.usage = event.get("usage").map(String::from).or(self.usage.take());
        let choices = event.items("choices").into_iter().map(json::object);
        for choice in choices.filter(|choice| choice.count("index") == 0) {
            super::reply::failure(&choice)?;
            let delta = choice.object("delta");
            delta.get("content").into_iter().for_each(|text| show(Delta::Text(text)));
            delta
                .get("reasoning_content")
                .or(delta.get("reasoning"))
                .into_iter()
                .for_each(|text| show(Delta::Thinking(text)));
            for (key, json) in delta.members() {
                match key {
                    "tool_calls" => json::items(json).into_iter().for_each(|piece| self.call(&json::object(piece))),
                    // Groq's mark on each delta, which is no part of the message.
                    "channel" => {}
                    _ => self.message.add(key, json),
                }
            }
            // A reason that stops the calls from running is never replaced by one that lets them.
            if self.finish_reason.as_deref().is_none_or(|reason| matches!(reason, "" | "stop" | "tool_calls")) {
                let reason =
                    choice.string("finish_reason").filter(|reason| !reason.is_empty() || self.finish_reason.is_none());
                self.finish_reason = reason.map(String::from).or(self.finish_reason.take());
            }
        }
        Ok(false)
    }

    fn mark_end(&mut self) {
        self.has_end_marker = true;
    }

    fn finish(&mut self) -> Option<String> {
        // Some servers put a blank reason on every chunk, so it does not show that the stream is whole.
        let reason = self.finish_reason.as_ref().filter(|reason| !reason.is_empty() || self.has_end_marker)?;
        let calls: Vec<_> = self.calls.iter().map(|call| call.json.finish()).collect();
        self.message.set("tool_calls", &json::array(&calls));
        let choice = Object::new().with("message", self.message.finish()).with_string("finish_reason", reason);
        let usage = self.usage.as_deref().unwrap_or("null");
        Some(Object::new().with("choices", json::array(&[choice.finish()])).with("usage", usage).finish())
    }
}

impl Assembler {
    fn call(&mut self, piece: &Object) {
        let (index, id) = (piece.has("index").then(|| piece.count("index")), piece.word("id").into_owned());
        let function = piece.object("function");
        let latest = self.places.get(&(index, String::new())).copied().or(self
            .calls
            .len()
            .checked_sub(1)
            .filter(|_| index.is_none()));
        let known = match latest {
            Some(place) if !id.is_empty() && self.calls[place].json.label("id").is_empty() => Some(place),
            _ if !id.is_empty() => self.places.get(&(index, id.clone())).copied(),
            place => place,
        };
        let place = known.filter(|place| !self.calls[*place].ends_before(&function)).unwrap_or_else(|| {
            self.calls.push(Call::default());
            self.calls.len() - 1
        });
        self.places.extend([((index, id), place), ((index, String::new()), place)]);
        for (key, json) in piece.members().filter(|(key, _)| !["index", "function"].contains(key)) {
            self.calls[place].json.add(key, json);
        }
        // Arguments that come as an object are taken as their text.
        let mut function = function.clone();
        if let Some(arguments) =
            function.get("arguments").filter(|arguments| !arguments.starts_with('"')).map(json::quote)
        {
            function.set("arguments", arguments);
        }
        self.calls[place].extend(&function);
    }
}

impl Call {
    fn extend(&mut self, function: &Object) {
        self.json.add("function", &function.finish());
        let arguments = json::well_formed(function.get("arguments").unwrap_or_default());
        for byte in json::unquote(&arguments).unwrap_or_default().bytes().filter(|byte| !byte.is_ascii_whitespace()) {
            match byte {
                _ if self.in_escape => self.in_escape = false,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.in_escape = byte == b'\\',
                b'{' => self.depth += 1,
                b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.is_whole = byte == b'}' && self.depth == 0;
        }
    }

    /// Whether a piece that neither id nor index sets apart is a new call all the same: it has a name,
    /// and that is another name or it follows arguments that are already whole.
    fn ends_before(&self, function: &Object) -> bool {
        let (name, own) = (function.word("name"), self.json.get("function").map_or("", |own| own.label("name")));
        let opens = || function.word("arguments").starts_with('{') || function.object("arguments").len() > 0;
        !name.is_empty() && !own.is_empty() && (name != own || (self.is_whole && opens()))
    }
}
