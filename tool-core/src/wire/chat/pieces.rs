//! Sorting the pieces in a stream's `tool_calls` into calls, where indexes and ids may be missing or repeated.
//!
//! A call that is sent again comes out as a second call with the same id and name, which the reader merges.

use std::collections::HashMap;

use crate::Error;
use crate::json::{self, Object};
use crate::wire::delta::{Growing, lost_events, string_content};
use crate::wire::reply::limit_blocks;

#[derive(Default)]
pub(super) struct PartialCalls {
    calls: Vec<PartialCall>,
    /// The latest call with each index and id, with each index alone, and with each id alone.
    places: HashMap<(Option<u64>, String), usize>,
}

#[derive(Default)]
struct PartialCall {
    /// Every member but `function`, and the members of that but the name and the arguments.
    json: Growing,
    function: Growing,
    /// The contents of two JSON strings, with their escapes.
    name: String,
    arguments: String,
    /// Where the arguments so far leave off, kept as they come so that none is read twice.
    depth: usize,
    in_string: bool,
    in_escape: bool,
    is_whole: bool,
}

/// What a piece is to the call that its index and id point at.
enum Relation {
    Continues,
    Repeats,
    /// It opens another call, on a server whose indexes and ids do not tell calls apart.
    Follows,
}

impl PartialCalls {
    pub fn len(&self) -> usize {
        self.calls.len()
    }

    pub fn push(&mut self, piece: &Object) -> Result<(), Error> {
        let (index, id) = (piece.has("index").then(|| piece.count("index")), piece.word("id").into_owned());
        let function = piece.object("function");
        let name = function.get("name").filter(|name| name.starts_with('"')).map(string_content).unwrap_or_default();
        let arguments = function.get("arguments").map(string_content).unwrap_or_default();

        let last = self.calls.len().checked_sub(1).filter(|_| index.is_none());
        let latest = self.places.get(&(index, String::new())).copied().or(last);
        let known = match latest {
            Some(place) if !id.is_empty() && self.calls[place].json.label("id").is_empty() => Some(place),
            _ if !id.is_empty() => self.places.get(&(index, id.clone())).copied().or_else(|| {
                // A new id without a name, in the middle of arguments, is a server's id for the piece.
                let open = latest.filter(|place| self.calls[*place].depth > 0);
                self.places.get(&(None, id.clone())).copied().or(open).filter(|_| name.is_empty())
            }),
            place => place,
        };
        let place = match known.map(|place| (place, self.calls[place].relation(&id, &name, &arguments))) {
            Some((place, Relation::Continues)) => place,
            Some((place, Relation::Repeats)) => {
                let again = self.calls[place].repeat(&id);
                self.add(again)?
            }
            Some((_, Relation::Follows)) | None => self.add(PartialCall::default())?,
        };
        // More arguments for a call that was whole before a later one began are likely to be the later one's.
        if self.calls[place].is_whole && place + 1 < self.calls.len() && !arguments.replace("\\n", "").trim().is_empty()
        {
            return Err(lost_events());
        }
        if latest != Some(place) || index.is_none() {
            self.places.insert((index, String::new()), place);
        }
        if !id.is_empty() {
            self.places.extend([((index, id.clone()), place), ((None, id), place)]);
        }
        self.calls[place].extend(piece, &function, &name, &arguments);
        Ok(())
    }

    fn add(&mut self, call: PartialCall) -> Result<usize, Error> {
        limit_blocks(self.calls.len() + 1)?;
        self.calls.push(call);
        Ok(self.calls.len() - 1)
    }

    pub fn finish(&mut self) -> Result<Vec<String>, Error> {
        self.calls.iter_mut().map(PartialCall::finish).collect()
    }
}

impl PartialCall {
    fn relation(&self, id: &str, name: &str, arguments: &str) -> Relation {
        // Groq writes `null` for no arguments.
        let is_whole = self.is_whole || self.arguments == "null";
        let opens = arguments.trim_start().starts_with('{') || arguments == "null";
        if self.name.is_empty() {
            Relation::Continues
        } else if !name.is_empty() && name != self.name {
            // Until the arguments are whole or begin anew, another name is more of the same name.
            let begins_anew = arguments.trim_start().starts_with('{') && !self.arguments.is_empty();
            if is_whole || begins_anew { Relation::Follows } else { Relation::Continues }
        } else if !is_whole {
            Relation::Continues
        } else if id.is_empty() && self.json.label("id").is_empty() {
            if opens && !name.is_empty() { Relation::Follows } else { Relation::Continues }
        } else {
            let is_announced_again = !name.is_empty() && arguments.is_empty();
            let is_labelled = !name.is_empty() || !id.is_empty();
            let is_again = opens && (is_labelled || self.arguments == "{}" || self.arguments == arguments);
            if is_announced_again || is_again { Relation::Repeats } else { Relation::Continues }
        }
    }

    /// A call with the same id and name, and no arguments yet. If this one has no id, both get `id`.
    fn repeat(&mut self, id: &str) -> Self {
        if self.json.label("id").is_empty() {
            self.json.set("id", &json::quote(id));
        }
        let mut call = Self { name: self.name.clone(), ..Self::default() };
        call.json.set("id", &format!("\"{}\"", self.json.label("id")));
        call
    }

    fn extend(&mut self, piece: &Object, function: &Object, name: &str, arguments: &str) {
        for (key, json) in piece.members().filter(|(key, _)| !["index", "function"].contains(key)) {
            self.json.add(key, json);
        }
        for (key, json) in function.members().filter(|(key, _)| !["name", "arguments"].contains(key)) {
            self.function.add(key, json);
        }
        // A piece may repeat the name so far.
        self.name.push_str(name.strip_prefix(&*self.name).unwrap_or(name));
        self.arguments.push_str(arguments);
        if arguments.contains('\\') {
            self.follow(&json::unquote(&json::well_formed(&format!("\"{arguments}\""))).unwrap_or_default());
        } else {
            self.follow(arguments);
        }
    }

    /// Moves past more of the arguments' text.
    fn follow(&mut self, text: &str) {
        for byte in text.bytes().filter(|byte| !byte.is_ascii_whitespace()) {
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

    /// Fails for pieces whose call never began.
    fn finish(&mut self) -> Result<String, Error> {
        if self.name.is_empty() && self.json.label("id").is_empty() {
            return Err(lost_events());
        }
        self.function.set("name", &format!("\"{}\"", self.name));
        self.function.set("arguments", &format!("\"{}\"", self.arguments));
        self.json.set("function", &self.function.finish());
        Ok(self.json.finish())
    }
}
