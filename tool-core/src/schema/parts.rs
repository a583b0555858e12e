//! The schema objects that apply to one value at once, through `$ref`, `allOf` and unions.
//!
//! Reading them together is what copies a parent's fields into each branch of a union.

use serde_json::{Map, Value};

use crate::text;

/// Keywords that say nothing about which values are valid, or that only lead to other parts.
const PASSIVE: [&str; 14] = [
    "$comment",
    "$defs",
    "$id",
    "$ref",
    "$schema",
    "allOf",
    "default",
    "definitions",
    "deprecated",
    "description",
    "examples",
    "readOnly",
    "title",
    "writeOnly",
];
const UNIONS: [&str; 2] = ["anyOf", "oneOf"];
const MAX_PARTS: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub keywords: &'a Map<String, Value>,
    /// For each of [`UNIONS`], whether a branch of it is already among the parts.
    chosen: [bool; 2],
    /// Whether its description and default belong to the node being read, and to no outer one.
    pub annotates: bool,
    /// Whether it was reached through a `$ref`.
    pub referred: bool,
}

#[derive(Clone, Default)]
pub(super) struct Parts<'a> {
    pub list: Vec<Part<'a>>,
    /// Whether one of them is the schema `false`.
    pub impossible: bool,
    /// The first `$ref` that was followed.
    pub reference: Option<&'a str>,
    /// The bytes of each `$ref` and the members of each `allOf` that were followed.
    pub followed: usize,
}

/// The same for two sets of parts that constrain a value in the same way.
pub(super) type Identity = Vec<(*const Map<String, Value>, [bool; 2])>;

impl<'a> Parts<'a> {
    /// Adds a schema, with all that it refers to in `document`.
    pub fn add(&mut self, schema: &'a Value, document: &'a Value, referred: bool) -> Result<(), String> {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(possible) => {
                self.impossible |= !possible;
                return Ok(());
            }
            _ => return Err("a schema must be an object or a boolean".into()),
        };
        // zod writes `undefined` and `never` in this way.
        self.impossible |=
            keywords.get("not").is_some_and(|not| not == true || not.as_object().is_some_and(Map::is_empty));
        if self.list.len() == MAX_PARTS {
            return Err(format!("`$ref` and `allOf` form a loop, or join more than {MAX_PARTS} schemas"));
        }
        self.list.push(Part { keywords, chosen: [false; 2], annotates: true, referred });
        if let Some(reference) = keywords.get("$ref") {
            let pointer = reference.as_str().and_then(|text| text.strip_prefix('#'));
            let pointer = pointer.and_then(|text| percent_encoding::percent_decode_str(text).decode_utf8().ok());
            let target = pointer.and_then(|pointer| document.pointer(&pointer));
            let target = target.ok_or_else(|| {
                format!("`$ref` {} names nothing in this schema", text::excerpt(&reference.to_string(), 200))
            })?;
            self.reference = self.reference.or(reference.as_str());
            self.followed += reference.as_str().map_or(0, str::len);
            self.add(target, document, true)?;
        }
        for member in keywords.get("allOf").map(|all| list("allOf", all)).transpose()?.unwrap_or_default() {
            self.followed += 1;
            self.add(member, document, referred)?;
        }
        Ok(())
    }

    /// Takes out the first union that has no branch chosen: its keyword and its branches.
    pub fn take_union(&mut self) -> Result<Option<(&'static str, &'a [Value])>, String> {
        for part in &mut self.list {
            for (keyword, chosen) in UNIONS.into_iter().zip(&mut part.chosen) {
                if let Some(branches) = part.keywords.get(keyword).filter(|_| !*chosen) {
                    *chosen = true;
                    return Ok(Some((keyword, list(keyword, branches)?)));
                }
            }
        }
        Ok(None)
    }

    pub fn identity(&self) -> Identity {
        let constrains = |part: &&Part| {
            let settled = |key: &str| UNIONS.iter().zip(part.chosen).any(|(union, chosen)| chosen && *union == key);
            part.keywords.keys().any(|key| !PASSIVE.contains(&key.as_str()) && !settled(key))
        };
        self.list.iter().filter(constrains).map(|part| (std::ptr::from_ref(part.keywords), part.chosen)).collect()
    }

    /// Each part's value for a keyword.
    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.list.iter().filter_map(move |part| part.keywords.get(keyword))
    }

    pub fn has(&self, keyword: &'static str) -> bool {
        self.all(keyword).next().is_some()
    }
}

pub(super) fn list<'a>(keyword: &str, value: &'a Value) -> Result<&'a [Value], String> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| format!("`{keyword}` must be a list"))
}
