//! Merging the copies of a call that a server sends more than once. Copies have the same id and name.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::audit::CallKey;
use crate::json::{self, Object};
use crate::{Error, text};

/// How deep two copies of arguments may differ in layout and still be found equal.
const DEPTH: usize = 16;

/// One copy of a call, in any API's spelling.
pub(super) struct CallCopy<'a> {
    outer: &'a Object<'a>,
    /// The object that holds the name and the arguments, if the block itself does not.
    inner: Option<Object<'a>>,
}

impl<'a> CallCopy<'a> {
    pub fn of(outer: &'a Object<'a>) -> Self {
        let keys = ["function", "custom", "functionCall", "function_call", "toolUse"];
        Self { outer, inner: keys.into_iter().find(|key| outer.has(key)).map(|key| outer.object(key)) }
    }

    fn member(&self, key: &str) -> Option<&str> {
        self.inner.as_ref().and_then(|inner| inner.get(key)).or_else(|| self.outer.get(key))
    }

    /// The first of these members that is a string and not empty.
    fn word(&self, keys: &[&str]) -> String {
        let mut words = keys.iter().filter_map(|key| json::unquote(self.member(key)?));
        words.find(|word| !word.is_empty()).unwrap_or_default().into()
    }

    fn id(&self) -> String {
        self.word(&["call_id", "toolUseId", "id"])
    }

    /// Its id and name, unless it has no id.
    pub fn identity(&self) -> Option<(String, String)> {
        Some((self.id(), self.word(&["name"]))).filter(|(id, _)| !id.trim().is_empty())
    }

    pub fn keys(&self) -> [CallKey; 2] {
        CallKey::all(&self.id(), &self.word(&["name"]), self.member("args").unwrap_or_default())
    }

    pub fn arguments(&self) -> ArgumentsCopy {
        ArgumentsCopy::new(
            ["arguments", "input", "args"].into_iter().find_map(|key| self.member(key)).unwrap_or("\"\""),
        )
    }
}

/// One copy of a call's arguments.
pub(super) struct ArgumentsCopy {
    /// An object, or a string that holds one.
    pub json: String,
    canonical: OnceCell<Option<String>>,
}

impl ArgumentsCopy {
    pub fn new(json: &str) -> Self {
        Self { json: json.into(), canonical: OnceCell::new() }
    }

    /// Whether it is blank, `{}` or `null`, which servers also send in place of arguments that come elsewhere.
    pub fn is_placeholder(&self) -> bool {
        self.json.len() < 32 && matches!(&*json::text(&self.json).replace(char::is_whitespace, ""), "" | "{}" | "null")
    }

    /// Whether a later copy says nothing that this one does not.
    pub fn covers(&self, later: &Self) -> bool {
        later.is_placeholder()
            || self.json == later.json
            || (self.canonical().is_some() && self.canonical() == later.canonical())
    }

    /// `None` if the arguments are not a whole object.
    fn canonical(&self) -> Option<&String> {
        let compute = || {
            let text = json::text(&self.json);
            Object::parse(&text).is_ok().then(|| canonical(text.trim(), DEPTH))
        };
        self.canonical.get_or_init(compute).as_ref()
    }
}

/// The same text for JSON that differs only in layout, escapes and the order of keys. Numbers keep their digits.
fn canonical(json: &str, depth: usize) -> String {
    let inner = |json| canonical(json, depth - 1);
    match json.as_bytes().first() {
        Some(b'{') if depth > 0 => {
            let Ok(object) = Object::parse(json) else { return json.into() };
            let mut members = BTreeMap::<_, Vec<_>>::new();
            for (key, json) in object.members() {
                members.entry(key).or_default().push(canonical(json, depth - 1));
            }
            let members = members.iter().map(|(key, values)| format!("{}:{}", json::quote(key), values.join(",")));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        Some(b'[') if depth > 0 => json::array(&json::items(json).into_iter().map(inner).collect::<Vec<_>>()),
        _ => json::unquote(json).map_or_else(|| json.into(), |text| json::quote(&text)),
    }
}

/// Leaves one block for each call, in the place of its first copy.
///
/// Arguments that are broken cannot be compared, so their block stays a call of its own, which is refused.
pub(super) fn merge(blocks: &mut Vec<Object>, is_call: impl Fn(&Object) -> bool) -> Result<(), Error> {
    if blocks.iter().filter(|block| is_call(block)).count() < 2 {
        return Ok(());
    }
    let (mut known, mut repeats) = (HashMap::<_, (usize, ArgumentsCopy)>::new(), HashSet::new());
    for place in 0..blocks.len() {
        let call = CallCopy::of(&blocks[place]);
        let Some(identity) = call.identity().filter(|_| is_call(&blocks[place])) else { continue };
        let later = call.arguments();
        let Some((first, earlier)) = known.get_mut(&identity) else {
            known.insert(identity, (place, later));
            continue;
        };
        if earlier.covers(&later) {
            repeats.insert(place);
        } else if earlier.is_placeholder() {
            // The first block may have members that the later one lacks, such as a signature.
            let mut joined = blocks[*first].clone();
            joined.extend(blocks[place].members());
            (blocks[*first], *earlier) = (joined.distinct().into_owned(), later);
            repeats.insert(place);
        } else if later.canonical().is_some() {
            if earlier.canonical().is_some() {
                return Err(conflict(&identity.1));
            }
            (*first, *earlier) = (place, later);
        }
    }
    let mut places = 0..;
    blocks.retain(|_| places.next().is_some_and(|place| !repeats.contains(&place)));
    Ok(())
}

pub(super) fn conflict(name: &str) -> Error {
    Error::Reply(format!("it states one call to `{}` twice, with different arguments", text::excerpt(name, 200)))
}
