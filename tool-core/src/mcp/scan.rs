//! Finding the JSON objects in a line that may hold other text, or broken JSON.

use crate::json;

/// How many broken objects in one line are tried. Each may cost a pass over the rest of the line.
const MAX_BROKEN: usize = 16;

/// An object that was found, whole or not.
pub(super) struct Found<'a> {
    /// Its text, with `NaN` and the infinities quoted and control characters escaped. `None` if that is not JSON.
    pub json: Option<String>,
    /// Each key that could be read, with the first token of its value.
    members: Vec<(&'a str, &'a str)>,
}

impl<'a> Found<'a> {
    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.members.iter().map(|(key, _)| *key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.members.iter().any(|(name, value)| *name == key && *value != "null")
    }

    /// Whether it has a result or an error, as a reply does.
    pub fn has_outcome(&self) -> bool {
        self.has("result") || self.has("error")
    }

    /// The JSON text of its `id`, if that is a string or a number.
    pub fn id(&self) -> Option<&'a str> {
        let (_, id) = self.members.iter().rfind(|(key, _)| *key == "id")?;
        (!id.starts_with(char::is_alphabetic) && json::validate(id).is_ok()).then_some(id)
    }
}

/// The outermost objects in a line, in order.
pub(super) fn objects(mut line: &str) -> Vec<Found<'_>> {
    let (mut found, mut broken) = (Vec::new(), 0);
    while broken < MAX_BROKEN
        && let Some(start) = next_object(line)
    {
        let (object, rest) = read_object(&line[start..]);
        if object.json.is_none() {
            // It may be a stray print, with a whole message right behind it.
            (line, broken) = (&line[start + 1..], broken + 1);
            found.push(object);
            continue;
        }
        // An object in the middle of a broken one is that one's data, and not a message.
        if broken == 0 || rest.trim().is_empty() {
            found.push(object);
        }
        line = rest;
    }
    found
}

fn next_object(text: &str) -> Option<usize> {
    text.match_indices('{').map(|(at, _)| at).find(|at| text[at + 1..].trim_start().starts_with('"'))
}

/// Reads from an opening brace to the one that closes it, and gives the text that follows.
fn read_object(mut text: &str) -> (Found<'_>, &str) {
    let (mut json, mut members) = (String::new(), Vec::new());
    let (mut depth, mut previous) = (0_usize, ["", ""]);
    while !text.is_empty() {
        let token;
        (token, text) = text.split_at(token_length(text));
        // A value at the very end may have been cut short.
        if let ([key, ":"], 1, false) = (previous, depth, text.is_empty()) {
            members.push((key.trim_matches('"'), token));
        }
        match token {
            "NaN" | "Infinity" | "-Infinity" => json.push_str(&json::quote(token)),
            _ => push_escaped(&mut json, token),
        }
        match token {
            "{" | "[" => depth += 1,
            "}" | "]" if depth <= 1 => break,
            "}" | "]" => depth -= 1,
            _ => {}
        }
        (previous, text) = ([previous[1], token], text.trim_start());
    }
    (Found { json: json::validate(&json).is_ok().then_some(json), members }, text)
}

/// The length of the string, word or punctuation mark that `text` starts with.
fn token_length(text: &str) -> usize {
    if !text.starts_with('"') {
        return text.find(|c: char| "{}[]:,\"".contains(c) || c.is_whitespace()).unwrap_or(text.len()).max(1);
    }
    let is_escaped = |at: usize| text[..at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    text.match_indices('"').skip(1).find(|(at, _)| !is_escaped(*at)).map_or(text.len(), |(at, _)| at + 1)
}

fn push_escaped(json: &mut String, mut token: &str) {
    while let Some(at) = token.bytes().position(|byte| byte < b' ') {
        json.extend([&token[..at], &format!("\\u{:04x}", token.as_bytes()[at])]);
        token = &token[at + 1..];
    }
    json.push_str(token);
}
