//! Assembling a Chat Completions stream, with the habits of compatible servers.

use std::collections::HashMap;

use crate::Error;
use crate::json::{self, Object};
use crate::wire::delta::Growing;
use crate::wire::reply::{bounded, limit_blocks};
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
    /// Every member but `function`.
    json: Growing,
    function: Growing,
    /// Where the arguments so far leave off, kept as they come so that none is read twice.
    depth: usize,
    in_string: bool,
    in_escape: bool,
    is_whole: bool,
}

impl Assemble for Assembler {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        self.usage = event.get("usage").map(String::from).or(self.usage.take());
        let choices = objects(event.get("choices").unwrap_or("[]"))?.into_iter();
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
                    "tool_calls" => objects(json)?.iter().for_each(|piece| self.call(piece)),
                    // Groq's mark on each delta, which is no part of the message.
                    "channel" => {}
                    _ => self.message.add(key, json),
                }
            }
            limit_blocks(self.calls.len())?;
            // A reason that stops the calls from running is never replaced by one that lets them.
            if self.finish_reason.as_deref().is_none_or(|reason| super::reply::FINISHED.contains(&reason)) {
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
        let calls: Vec<_> = self.calls.iter_mut().map(Call::finish).collect();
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
            // A new id without a name, in the middle of arguments, is a server's id for the piece.
            _ if !id.is_empty() => (self.places.get(&(index, id.clone())).copied())
                .or(latest.filter(|place| self.calls[*place].depth > 0 && function.word("name").is_empty())),
            place => place,
        };
        let place = known.filter(|place| !self.calls[*place].ends_before(&function)).unwrap_or_else(|| {
            self.calls.push(Call::default());
            self.calls.len() - 1
        });
        if !id.is_empty() {
            self.places.insert((index, id), place);
        }
        if latest != Some(place) || index.is_none() {
            self.places.insert((index, String::new()), place);
        }
        self.calls[place].extend(piece, &function);
    }
}

/// The objects in a list, read in one pass unless it holds something else too.
fn objects(list: &str) -> Result<Vec<Object<'_>>, Error> {
    let one_by_one = |_| json::items(list).into_iter().map(json::object).collect();
    Ok(serde_json::from_str(bounded(list)?).unwrap_or_else(one_by_one))
}

impl Call {
    fn extend(&mut self, piece: &Object, function: &Object) {
        for (key, json) in piece.members().filter(|(key, _)| !["index", "function"].contains(key)) {
            self.json.add(key, json);
        }
        for (key, json) in function.members() {
            match key {
                "arguments" if json.starts_with('"') => self.extend_arguments(json),
                // Arguments that come as an object are taken as their text.
                "arguments" if json != "null" => self.extend_arguments(&json::quote(json)),
                _ => self.function.add(key, json),
            }
        }
    }

    fn extend_arguments(&mut self, json: &str) {
        self.function.add("arguments", json);
        let arguments = json::well_formed(json);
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

    fn finish(&mut self) -> String {
        self.json.set("function", &self.function.finish());
        self.json.finish()
    }

    /// Whether a piece that neither id nor index sets apart is a new call all the same: it has a name,
    /// and that is another name or it follows arguments that are already whole.
    fn ends_before(&self, function: &Object) -> bool {
        let (name, own) = (function.word("name"), self.function.label("name"));
        let opens = || function.word("arguments").starts_with('{') || function.object("arguments").len() > 0;
        !name.is_empty() && !own.is_empty() && (name != own || (self.is_whole && opens()))
    }
}
